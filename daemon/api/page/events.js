/* The recent events. */

import {h} from "./dom.js";
import {state} from "./state.js";
import {icon, nameDevices, toneOf} from "./status.js";

const FEW_EVENTS = 8;

/** A reason that ended just as a fault was raised has not gone away: it has become that fault.
 * @param {NodeEvent} event @param {NodeEvent[]} events */
function messageOf(event, events) {
    const worse = event.class === "cleared" && events.find(({at, device, source, class: status}) =>
        at === event.at && device === event.device && source === "reason" && status === "unhealthy");
    return worse ? `replaced by ${worse.code}` : event.message;
}

/** @param {Snapshot} snapshot @param {NodeEvent} event */
function eventView(snapshot, event) {
    const plain = ["reason", "status", "operator", "inventory"].includes(event.source);
    const owner = event.device ? nameDevices(snapshot, [event.device]) : "node";
    return h("li", {"data-key": event.id},
        h("time.dim", {datetime: event.at}, event.at.slice(0, 19).replace("T", " ")),
        h("span", {}, owner),
        h("span.what", {}, icon(toneOf(event.class)),
            plain ? event.code : `${event.source} ${event.code} (${event.class})`),
        h("span.message", {}, messageOf(event, snapshot.events || [])));
}

/** @param {Snapshot} snapshot @returns {Child[]} */
export function eventsView(snapshot) {
    const events = snapshot.events || [], all = state.opened.has("events");
    const shown = all ? events : events.slice(0, FEW_EVENTS);
    return [
        events.length === 0 && h("p.empty", {},
            snapshot.events ? "None yet." : `They cannot be read: ${snapshot.events_error}`),
        h("ul.rows", {}, shown.map((event) => eventView(snapshot, event))),
        events.length > FEW_EVENTS && h("button.more", {"data-toggle": "events", "aria-expanded": all},
            all ? "Show fewer" : `Show ${events.length - FEW_EVENTS} more`),
    ];
}
