/* How each status looks, and the order of the devices. */

import {h} from "./dom.js";
import {state, TRUSTED_MS} from "./state.js";

const WORST_FIRST = ["unhealthy", "unknown", "degraded", "healthy", "unmonitored"];
const CIRCLE = "M8 .5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 0 0 0-15z";

/** Each status has a shape and a mark as well as a colour, which here is for the tab's icon.
 * @type {Record<string, {shape: string, mark: string, colour: string}>} */
const ICONS = {
    healthy: {shape: CIRCLE, mark: "M4.6 8.3l2.3 2.3l4.5-4.9", colour: "#1a7f45"},
    degraded: {shape: "M8 .6l7.8 14H.2z", mark: "M8 6v3.4M8 12.2v.1", colour: "#b87700"},
    unhealthy: {shape: "M4.9.5h6.2l4.4 4.4v6.2l-4.4 4.4H4.9L.5 11.1V4.9z",
        mark: "M5.4 5.4l5.2 5.2m0-5.2l-5.2 5.2", colour: "#d1242f"},
    unknown: {shape: "M3 1h10l2 2v10l-2 2H3l-2-2V3z",
        mark: "M5.9 6a2.1 2.1 0 1 1 3.2 1.8L8 8.9M8 11.8v.1", colour: "#7250c9"},
    paused: {shape: CIRCLE, mark: "M6.2 5.2v5.6M9.8 5.2v5.6", colour: "#1f63c6"},
    neutral: {shape: CIRCLE, mark: "M5 8h6", colour: "#6b7380"},
};

/** A cleared reason has no colour, since a worse one may have taken its place.
 * @type {Record<string, string>} the status that an outcome or an event's class looks like */
const TONES = {
    pass: "healthy", recovered: "healthy", warn: "degraded", hang: "degraded",
    error: "unknown", fail: "unhealthy", reset: "unhealthy", reboot: "unhealthy",
    replace: "unhealthy",
};

export function isLive() {
    return !state.failure && !document.hidden && Date.now() - state.answeredAt < TRUSTED_MS;
}

/** Without a fresh answer nothing keeps its colour.
 * @param {string} word a status, an outcome or an event's class */
export function toneOf(word) {
    const tone = TONES[word] || word;
    return isLive() && tone in ICONS ? tone : "neutral";
}

/** @param {string} tone */
export function icon(tone) {
    return h(`svg.icon.${tone}`, {viewBox: "0 0 16 16", "aria-hidden": true},
        h("path.shape", {d: ICONS[tone].shape}), h("path.mark", {d: ICONS[tone].mark}));
}

/** @param {string} tone */
export function tabIcon(tone) {
    const {shape, mark, colour} = ICONS[tone];
    return "data:image/svg+xml," + encodeURIComponent(
        `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="${shape}"
         fill="${colour}"/><path d="${mark}" fill="none" stroke="#fff" stroke-width="1.8"
         stroke-linecap="round"/></svg>`);
}

/** @param {string} word */
export function badge(word, text = word) {
    return h(`span.badge.${toneOf(word)}`, {}, icon(toneOf(word)), text);
}

/** @param {Device} device */
export function hasDrill(device) {
    return device.reasons.some((reason) => reason.code === "drill");
}

/** @param {Device} device */
export function isMissing(device) {
    return device.reasons.some((reason) => reason.code === "missing");
}

/** Nothing watches a paused device, so it must not look healthy. A fault still shows.
 * @param {Device} device */
export function lookOf({status, activity}) {
    return activity === "paused" && status === "healthy" ? "paused" : status;
}

/** @param {Snapshot} snapshot */
export function lookOfNode({status, pauses}) {
    return pauses.length > 0 && status === "healthy" ? "paused" : status;
}

/** A real fault comes before a drill.
 * @param {Device[]} devices */
export function worstFirst(devices) {
    const rank = (/** @type {Device} */ device) => WORST_FIRST.indexOf(device.status) +
        (hasDrill(device) && device.reasons.length === 1 ? 0.5 : 0);
    return [...devices].sort((a, b) => rank(a) - rank(b) || a.index - b.index);
}

/** @param {Snapshot} snapshot @param {string[]} ids */
export function nameDevices(snapshot, ids) {
    return ids.map((id) => {
        const device = snapshot.devices.find((listed) => listed.id === id);
        return device ? `#${device.index}` : id;
    }).join(", ");
}
