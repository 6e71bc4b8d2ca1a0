/* Drawing the plots of speed and temperature. */

import {FIGURE_HOURS, pointAtCursor} from "./cursor.js";
import {h} from "./dom.js";
import {lastMeasurement, plotsOf, seriesAt, speedsUrl, temperaturesUrl, valuesOf} from "./series.js";
import {state} from "./state.js";
import {clock, speed} from "./words.js";

/** Positions are percentages, so a plot fits any width without being measured.
 * @param {Plot} plot */
function scalesOf({span: {first, last}, low, high}) {
    const percent = (/** @type {number} */ part) => Math.round(10000 * part) / 100;
    return {
        x: (/** @type {number} */ at) => percent(last > first ? (at - first) / (last - first) : 1),
        y: (/** @type {number} */ value) => percent((high - value) / (high - low)),
    };
}

/** The line joins only measurements that follow each other. One with no neighbour is a dot.
 * @param {Plot} plot */
function pathsOf(plot) {
    const {x, y} = scalesOf(plot);
    const joins = (/** @type {Point=} */ a, /** @type {Point=} */ b) =>
        a?.value != null && b?.value != null && b.at - a.at <= plot.maxGapMs;
    const paths = {line: "", dots: ""};
    plot.points.forEach((point, i, points) => {
        const place = point.value == null ? null : `${x(point.at)} ${y(point.value)}`;
        if (joins(points[i - 1], point))
            paths.line += `L${place}`;
        else if (joins(point, points[i + 1]))
            paths.line += `M${place}`;
        else if (place)
            paths.dots += `M${place}h0`;
    });
    return paths;
}

/** @param {Plot} plot @param {?Point} marked */
export function plotView(plot, marked = plot.points[plot.points.length - 1]) {
    const {x, y} = scalesOf(plot);
    const {points, baseline, slowBelow, format} = plot;
    const values = valuesOf(points), {line, dots} = pathsOf(plot);
    const label = `${plot.label}, from ${format(Math.min(...values))} to ` +
        format(Math.max(...values));
    return h("svg.plot", {role: "img", "aria-label": label},
        h("svg", {viewBox: "0 0 100 100", preserveAspectRatio: "none"},
            slowBelow != null && slowBelow > plot.low &&
                h("path.slow", {d: `M0 ${y(slowBelow)}H100V100H0z`}),
            baseline != null && h("path.baseline", {d: `M0 ${y(baseline)}H100`}),
            marked && h("path.cursor", {d: `M${x(marked.at)} 0V100`}),
            h("path.line", {d: line}), h("path.dots", {d: dots})),
        marked?.value != null &&
            h("circle.marked", {cx: `${x(marked.at)}%`, cy: `${y(marked.value)}%`, r: 3}),
        points.filter((point) => point.value == null).map((point) =>
            h("text.failed", {x: `${x(point.at)}%`, y: "100%"}, "×")));
}

/** @param {Device} device @param {Plot} plot @param {Child[]} legend */
function chartView(device, plot, legend) {
    const {points, span: {first, last}, low, high} = plot, marked = pointAtCursor(device, plot);
    const reading = marked ? `${marked.note} at ${clock(marked.at)}`
        : `not measured at ${clock(state.cursors.get(device.id) || last)}`;
    const labels = (/** @type {string[]} */ texts) => texts.map((text) => h("span", {}, text));
    return {
        caption: [h("span.reading", {}, reading), ...legend],
        chart: h("div.chart", {},
            h("div.y-axis", {}, labels([high, (high + low) / 2, low].map((value) => plot.format(value)))),
            h("div.slider", {"data-plot": plot.label, "tabindex": 0, "role": "slider",
                "aria-label": `Time in the ${plot.label} plot`, "aria-valuetext": reading,
                "aria-valuemin": 0, "aria-valuemax": points.length - 1,
                "aria-valuenow": marked ? points.indexOf(marked) : 0}, plotView(plot, marked)),
            h("div.x-axis", {}, labels([clock(first), clock((first + last) / 2), `${clock(last)} UTC`]))),
    };
}

/** @param {Device} device @param {string} title @param {?Plot} plot @param {Series} series
 * @param {Child[]} legend */
function figureView(device, title, plot, series, ...legend) {
    const parts = plot && chartView(device, plot, legend);
    const lack = series.points.length ? `Not measured in the last ${FIGURE_HOURS} hours.`
        : "Nothing measured yet.";
    return h("figure", {}, h("figcaption", {}, h("h3", {}, title), parts?.caption),
        parts ? parts.chart : h("p.empty", {}, series.error || lack));
}

/** @param {Device} device */
export function figuresView(device) {
    const {baseline_gflops: baseline, slow_below_gflops: slowBelow} = lastMeasurement(device);
    const plots = plotsOf(device, FIGURE_HOURS);
    return h("div.figures", {},
        figureView(device, "Speed", plots.speed, seriesAt(speedsUrl(device)), h("span.legend", {},
            baseline == null ? h("span", {}, "no baseline yet")
                : h("span.key.baseline", {}, `baseline ${speed(baseline)}`),
            slowBelow != null && slowBelow > 0 && h("span.key.slow", {}, `slow below ${speed(slowBelow)}`))),
        figureView(device, "Temperature", plots.temperature, seriesAt(temperaturesUrl(device)),
            h("span.legend", {}, "highest of each minute")));
}
