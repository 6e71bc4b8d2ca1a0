/* The time that a device's two large plots give their figures for. Keys, a mouse or a finger move it. */

import {plotsOf} from "./series.js";
import {state} from "./state.js";

export const FIGURE_HOURS = 24;

/** @param {Point[]} points @param {number} at */
function nearest(points, at) {
    return points.reduce((best, point) => Math.abs(point.at - at) < Math.abs(best.at - at) ? point : best);
}

/** The newest, until the cursor has been moved. Null if nothing was measured near the cursor.
 * @param {Device} device @param {Plot} plot @returns {?Point} */
export function pointAtCursor(device, {points, maxGapMs}) {
    const at = state.cursors.get(device.id);
    if (at == null)
        return points[points.length - 1];
    const point = nearest(points, at);
    return Math.abs(point.at - at) <= maxGapMs / 2 ? point : null;
}

/** @param {Element} slider */
function plotUnder(slider) {
    const id = slider.closest(".device")?.getAttribute("data-key");
    const device = state.snapshot?.devices.find((each) => each.id === id);
    const plots = device && plotsOf(device, FIGURE_HOURS);
    const plot = slider.getAttribute("data-plot") === "speed" ? plots?.speed : plots?.temperature;
    return device && plot ? {device, plot} : null;
}

/** Returns whether the key is one that moves it.
 * @param {Element} slider @param {string} key */
export function moveByKey(slider, key) {
    /** @type {Record<string, number>} */
    const steps = {ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity};
    const found = plotUnder(slider);
    if (!found || !(key in steps))
        return false;
    const {device, plot: {points, span}} = found;
    const position = points.indexOf(nearest(points, state.cursors.get(device.id) ?? span.last)) + steps[key];
    if (position >= points.length)
        state.cursors.delete(device.id); /* so that it follows new measurements again */
    else
        state.cursors.set(device.id, points[Math.max(0, position)].at);
    return true;
}

/** Returns whether it moved.
 * @param {Element} slider @param {number} x in the viewport */
export function moveToPointer(slider, x) {
    const found = plotUnder(slider);
    if (!found)
        return false;
    const {device, plot: {points, span}} = found, box = slider.getBoundingClientRect();
    const {at} = nearest(points, span.first + (x - box.left) / box.width * (span.last - span.first));
    const before = state.cursors.get(device.id);
    state.cursors.set(device.id, at);
    return at !== before;
}
