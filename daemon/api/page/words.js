/* Amounts, times and ages, for people. */

import {state} from "./state.js";

export const UNKNOWN = "–";

/** @param {number | null | undefined} value @param {string} unit */
export function amount(value, unit, scale = 1) {
    if (value == null)
        return UNKNOWN;
    const scaled = value / scale;
    return `${scaled >= 100 ? Math.round(scaled) : Number(scaled.toPrecision(3))} ${unit}`.trim();
}

/** @param {number | null | undefined} gflops */
export function speed(gflops) {
    return gflops && gflops >= 1000 ? amount(gflops, "TFLOP/s", 1000) : amount(gflops, "GFLOP/s");
}

/** @param {?number} bytes */
export function size(bytes) {
    return bytes && bytes >= 2 ** 30 ? amount(bytes, "GiB", 2 ** 30) : amount(bytes, "MiB", 2 ** 20);
}

/** @param {?number} value */
export function celsius(value) {
    return amount(value, "°C");
}

/** @param {number} seconds */
export function duration(seconds) {
    const whole = Math.max(0, Math.floor(seconds));
    const [days, hours] = [Math.floor(whole / 86400), Math.floor(whole / 3600) % 24];
    const minutes = Math.floor(whole / 60) % 60;
    if (days)
        return `${days}d ${hours}h`;
    return hours ? `${hours}h ${minutes}m` : minutes ? `${minutes}m` : `${whole}s`;
}

/** The node's clock at the last answer. */
export function nodeTime() {
    return state.snapshot ? Date.parse(state.snapshot.generated_at) : Date.now();
}

/** In UTC, like the logs and the API, with the date unless it is today's.
 * @param {number} at */
export function clock(at) {
    const [day, time] = new Date(at).toISOString().split(/[T.]/);
    return new Date(nodeTime()).toISOString().startsWith(day) ? time : `${day} ${time}`;
}

/** Ages go on growing while the daemon is silent.
 * @param {number} seconds at the last answer */
export function ago(seconds) {
    return `${duration(seconds + (Date.now() - state.answeredAt) / 1000)} ago`;
}

/** @param {string} time in RFC 3339 */
export function since(time) {
    return ago((nodeTime() - Date.parse(time)) / 1000);
}

/** @param {string} word */
export function shellQuote(word) {
    return /^[\w.:@+-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}
