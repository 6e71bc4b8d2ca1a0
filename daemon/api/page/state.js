/* What the page knows, and for how long it trusts that. */

export const POLL_MS = 5000;
export const REPORT_TIMEOUT_MS = 3000;
export const TIMEOUT_MS = 5000;
export const TRUSTED_MS = POLL_MS + REPORT_TIMEOUT_MS + TIMEOUT_MS; /* how long an answer speaks for now */
export const MINUTE_MS = 60000;
export const HOUR_MS = 60 * MINUTE_MS;

export const state = {
    /** @type {?Snapshot} */
    snapshot: null,
    answeredAt: 0, /* by the browser's clock, which may differ from the node's */
    /** @type {?string} why the last poll failed */
    failure: null,
    polling: false,
    timer: 0,
    /** @type {Set<string>} the ids of the devices whose details are open, and "events" */
    opened: new Set(),
    /** @type {Set<string>} only the devices near the screen are plotted */
    visible: new Set(),
    /** @type {Map<string, Series>} by URL */
    series: new Map(),
    /** @type {Set<string>} */
    loading: new Set(),
    /** @type {Map<string, number>} by device, the time that its plots give the figures for */
    cursors: new Map(),
};
