/* Asking the daemon. */

import {REPORT_TIMEOUT_MS, state, TIMEOUT_MS} from "./state.js";
import {nodeTime} from "./words.js";

const MAX_EVENTS = 100;

/** Throws an Error whose message is fit to show.
 * @param {string} url @returns {Promise<any>} */
export async function get(url, timeoutMs = TIMEOUT_MS) {
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), timeoutMs);
    try {
        const response = await fetch(url, {cache: "no-store", signal: controller.signal});
        const body = await response.json().catch(() => null);
        /* v1/health answers 503 with a whole document when the node is unusable. */
        if (body && (response.ok || body.summary))
            return body;
        throw new Error(body?.error?.message || `${url} gave HTTP ${response.status} and no document`);
    } catch (error) {
        if (controller.signal.aborted)
            throw new Error(`No reply came in ${timeoutMs / 1000} s`);
        throw error instanceof TypeError ? new Error("The connection failed") : error;
    } finally {
        clearTimeout(timer);
    }
}

/** @param {unknown} error */
export function messageOf(error) {
    return error instanceof Error ? error.message : String(error);
}

/** The report is one moment's view, but waits for the disk. These routes answer from memory.
 * @param {unknown} error why there is no report */
async function getWithoutEvents(error) {
    const [health, devices, ports, system] = await Promise.all(
        [get("v1/health"), get("v1/devices"), get("v1/ports"), get("v1/system")]);
    const skew = state.snapshot ? nodeTime() - state.answeredAt : 0;
    return {...health, ...devices, ...ports, system, events: null, events_error: messageOf(error),
        generated_at: new Date(Date.now() + skew).toISOString()};
}

/** @returns {Promise<Snapshot>} */
export async function getSnapshot() {
    const [report, holds, pauses] = await Promise.all([
        get(`v1/report?limit=${MAX_EVENTS}`, REPORT_TIMEOUT_MS).catch(getWithoutEvents),
        get("v1/holds"), get("v1/pause")]);
    return {...report, ...holds, ...pauses};
}
