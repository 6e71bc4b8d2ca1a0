/* The page as a whole: the verdict, holds, sources and events. */

import {devicesView, resultsView} from "./devices.js";
import {h} from "./dom.js";
import {portsView} from "./ports.js";
import {reasonView, stepView} from "./reasons.js";
import {state} from "./state.js";
import {hasDrill, icon, isLive, nameDevices, toneOf} from "./status.js";
import {ago, clock, duration, nodeTime} from "./words.js";

const FEW_EVENTS = 8;

/** @param {string} key @param {string} heading @param {(Child | Child[])[]} children */
function card(key, heading, ...children) {
    return h(`section.card.${key}`, {"data-key": key}, h("h2", {}, heading), ...children);
}

/** @param {?Snapshot} snapshot */
function headerView(snapshot) {
    const system = snapshot?.system;
    const facts = system ? [
        system.machine,
        system.driver_version && `driver ${system.driver_version}`,
        system.cuda_version && `CUDA ${system.cuda_version}`,
        system.rocm_version && `ROCm ${system.rocm_version}`,
        `gpuwatchd ${system.gpuwatchd_version}`,
    ] : [];
    return h("header", {},
        h("h1", {}, system?.hostname || location.hostname),
        h("p.dim.system", {}, facts.filter(Boolean).join(" · ")),
        h("p.dim.updated", {}, snapshot && `Updated ${clock(nodeTime())} UTC`),
        h("button.button", {id: "refresh"}, "Refresh"));
}

/** @param {string} tone @param {string} headline @param {string} summary @param {Child} [aside] */
function bannerView(tone, headline, summary, aside) {
    return h("div.banner", {}, icon(tone),
        h("div.words", {}, h("h2.headline", {role: "status"}, headline), h("p.summary", {}, summary)),
        aside);
}

/** @param {?Snapshot} snapshot */
function silenceView(snapshot) {
    const known = snapshot ? `All below is from its last answer, ${ago(0)}, and may be untrue now.`
        : "Nothing is known of this node's GPUs.";
    return h(`section.card.verdict.neutral${state.failure ? ".silent" : ""}`, {"data-key": "verdict"},
        bannerView("neutral", state.failure ? "gpuwatchd is not answering" : "Asking gpuwatchd…",
            known),
        state.failure && h("div.reason", {},
            h("p.cause", {}, `${state.failure}. This page keeps trying.`),
            h("div.next", {}, h("b", {}, "Next"),
                h("ul", {}, stepView(["On the node", "systemctl status gpuwatchd"])))));
}

/** Every device in the order of the bus, so that a pattern among neighbours shows.
 * @param {Device[]} devices */
function mapView(devices) {
    return h("nav.map", {"aria-label": "Devices in PCI order"}, devices.map(({id, index, status}) =>
        h(`button.${toneOf(status)}`, {"data-key": id, "data-show": id,
            title: `#${index} ${status}`, "aria-label": `Device ${index}, ${status}`},
        icon(toneOf(status)), String(index))));
}

/** @param {Snapshot} snapshot */
function verdictView(snapshot) {
    const {status, devices} = snapshot;
    const drilled = nameDevices(snapshot, devices.filter(hasDrill).map((device) => device.id));
    return h(`section.card.verdict.${toneOf(status)}`, {"data-key": "verdict"},
        bannerView(toneOf(status), status[0].toUpperCase() + status.slice(1), snapshot.summary,
            mapView(devices)),
        drilled && h("p.drill-note", {}, h("span.drill", {}, "drill"),
            `An operator is testing alerts on ${drilled}. Any other reason is real.`),
        snapshot.reasons.map((reason) => reasonView(reason, null, snapshot.ports)));
}

/** @param {Snapshot} snapshot */
function holdsView(snapshot) {
    const holds = [...snapshot.pauses, ...snapshot.holds];
    return holds.length > 0 && card("holds", "Holds and pauses", h("ul.rows", {}, holds.map((hold) =>
        h("li", {"data-key": hold.name || `pause ${hold.devices}`},
            h("b", {}, hold.name ? `hold ${hold.name}` : "pause"),
            h("span", {}, hold.whole_node ? "whole node" : nameDevices(snapshot, hold.devices)),
            h("span.dim", {}, `ends in ${duration(hold.expires_in_seconds)}`),
            h("span.message", {}, hold.reason)))));
}

/** @param {System} system */
function sourcesView(system) {
    const down = system.sources.filter((source) => source.up === false);
    return down.length > 0 && card("sources", "Sources that are down", h("ul.rows", {}, down.map(
        ({name, message}) =>
            h("li", {"data-key": name}, h("b", {}, name), h("span.message", {}, message)))));
}

/** @param {Snapshot} snapshot */
function warningsView({warnings}) {
    return warnings && card("sources.warnings", "Warnings", h("ul.rows", {}, warnings.map(
        ({code, message}) =>
            h("li", {"data-key": message}, h("b", {}, code), h("span.message", {}, message)))));
}

/** @param {Snapshot} snapshot @param {NodeEvent} event */
function eventView(snapshot, event) {
    const plain = ["reason", "status", "operator", "inventory"].includes(event.source);
    return h("li", {"data-key": event.id},
        h("time.dim", {datetime: event.at}, event.at.slice(0, 19).replace("T", " ")),
        h("span", {title: event.device || ""},
            event.device ? nameDevices(snapshot, [event.device]) : "node"),
        h("span.what", {}, icon(toneOf(event.class)),
            plain ? event.code : `${event.source} ${event.code} (${event.class})`),
        h("span.message", {}, event.message));
}

/** @param {Snapshot} snapshot */
function eventsView(snapshot) {
    const events = snapshot.events || [], all = state.opened.has("events");
    const shown = all ? events : events.slice(0, FEW_EVENTS);
    return card("events", "Recent events, in UTC",
        events.length === 0 && h("p.empty", {},
            snapshot.events ? "None yet." : `They cannot be read: ${snapshot.events_error}`),
        h("ul.rows", {}, shown.map((event) => eventView(snapshot, event))),
        events.length > FEW_EVENTS && h("button.more", {"data-toggle": "events", "aria-expanded": all},
            all ? "Show fewer" : `Show ${events.length - FEW_EVENTS} more`));
}

/** @param {?Snapshot} snapshot @returns {Child[]} */
export function pageView(snapshot) {
    if (!snapshot)
        return [headerView(null), silenceView(null)];
    return [
        headerView(snapshot),
        isLive() ? verdictView(snapshot) : silenceView(snapshot),
        devicesView(snapshot.devices),
        snapshot.ports.length > 0 && card("ports", "RDMA ports", portsView(snapshot.ports)),
        Object.keys(snapshot.probes).length > 0 &&
            card("node-probes", "Node-wide probes", resultsView(snapshot.probes)),
        holdsView(snapshot),
        warningsView(snapshot) || null,
        sourcesView(snapshot.system),
        eventsView(snapshot),
    ];
}
