/* Each device's speeds and temperatures, and the scales that they are plotted on. */

import {HOUR_MS, MINUTE_MS, state} from "./state.js";
import {celsius, nodeTime, speed} from "./words.js";

const MAX_SPEEDS = 96; /* a day's, at the default interval */

/** @param {Device} device @param {string} route */
function deviceUrl(device, route) {
    return `v1/devices/${encodeURIComponent(device.id)}/${route}`;
}

/** @param {Device} device */
export function speedsUrl(device) {
    return deviceUrl(device, `history?probe=throughput&limit=${MAX_SPEEDS}`);
}

/** @param {Device} device */
export function temperaturesUrl(device) {
    return deviceUrl(device, "temperatures");
}

/** A skipped probe measured nothing, and is no failure either.
 * @param {{results: Result[]}} answer @returns {Point[]} */
export function speedPoints({results}) {
    return results.filter((result) => ["pass", "fail", "error"].includes(result.outcome))
        .reverse().map(({outcome, finished_at, values}) => {
            const value = outcome === "pass" && values.gflops || null;
            return {at: Date.parse(finished_at), value, values, note: value ? speed(value) : outcome};
        });
}

/** @param {{samples: {at: string, celsius: number}[]}} answer @returns {Point[]} */
export function temperaturePoints({samples}) {
    return samples.map((sample) =>
        ({at: Date.parse(sample.at), value: sample.celsius, note: celsius(sample.celsius)}));
}

/** @param {string} url @returns {Series} */
export function seriesAt(url) {
    return state.series.get(url) || {version: "", points: []};
}

/** @param {Point[]} points */
export function valuesOf(points) {
    return points.flatMap(({value}) => value == null ? [] : [value]);
}

/** Only a measurement carries the baseline, so the last result may not do.
 * @param {Device} device @returns {Values} */
export function lastMeasurement(device) {
    return seriesAt(speedsUrl(device)).points.filter((point) => point.value).pop()?.values || {};
}

/** AMD's data-centre cards have only the hotspot sensor.
 * @param {Device} device */
export function temperatureOf({telemetry}) {
    return telemetry.temperature_celsius ?? telemetry.hotspot_temperature_celsius;
}

/** Two points further apart than this are not joined, since nothing was measured between them.
 * @param {Point[]} points @param {number} leastMs */
function maxGapOf(points, leastMs) {
    const gaps = points.slice(1).map((point, i) => point.at - points[i].at).sort((a, b) => a - b);
    return Math.min(HOUR_MS, 2.5 * Math.max(leastMs, gaps[(gaps.length - 1) >> 1] || 0));
}

/** The scale spans at least a tenth either way, so that noise does not look like a slow-down.
 * @param {Device} device @param {Point[]} points @param {Span} span @returns {?Plot} */
function speedPlot(device, points, span) {
    const {baseline_gflops: baseline, slow_below_gflops: slowBelow} = lastMeasurement(device);
    const values = valuesOf(points);
    const usual = baseline || values[values.length - 1];
    return values.length === 0 ? null : {
        points, span, baseline, slowBelow, format: speed, label: "speed",
        maxGapMs: maxGapOf(seriesAt(speedsUrl(device)).points, 0),
        low: Math.max(0, Math.min(0.9 * usual, ...values, slowBelow || usual) - 0.05 * usual),
        high: Math.max(1.1 * usual, ...values),
    };
}

/** @param {Point[]} points @param {Span} span @returns {?Plot} */
function temperaturePlot(points, span) {
    const values = valuesOf(points);
    return values.length === 0 ? null : {
        points, span, format: celsius, label: "temperature", maxGapMs: maxGapOf(points, MINUTE_MS),
        low: 10 * Math.floor((Math.min(...values) - 5) / 10),
        high: 10 * Math.ceil((Math.max(...values) + 5) / 10),
    };
}

/** Both cover the same span, which ends now, so that a dip in one lines up with a peak in the other.
 * @param {Device} device @param {number} hours the most to go back
 * @returns {{speed: ?Plot, temperature: ?Plot}} */
export function plotsOf(device, hours) {
    const [speeds, temperatures] = [speedsUrl(device), temperaturesUrl(device)].map((url) =>
        seriesAt(url).points.filter(({at}) => at >= nodeTime() - hours * HOUR_MS));
    const times = [...speeds, ...temperatures].map(({at}) => at);
    const span = {first: Math.min(...times), last: Math.max(nodeTime(), ...times)};
    return {speed: speedPlot(device, speeds, span), temperature: temperaturePlot(temperatures, span)};
}

/** The rows' plots have no axis, so they share one scale, on which a hot card stands out.
 * @param {?Plot} plot @returns {?Plot} */
export function onCommonScale(plot) {
    return plot && {...plot, low: Math.min(plot.low, 20), high: Math.max(plot.high, 90)};
}
