/* The page as a whole, and the node's verdict. */

import {devicesView, resultsView} from "./devices.js";
import {h} from "./dom.js";
import {eventsView} from "./events.js";
import {usersRows} from "./jobs.js";
import {portsView} from "./ports.js";
import {reasonView, stepsView} from "./reasons.js";
import {state} from "./state.js";
import {hasDrill, icon, isLive, lookOf, lookOfNode, nameDevices, toneOf} from "./status.js";
import {ago, clock, duration, nodeTime} from "./words.js";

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

/** The banner stays on the screen, so it has only the cause. The rest scrolls away.
 * @param {?Snapshot} snapshot */
function silenceView(snapshot) {
    const known = snapshot ? `All below is from its last answer, ${ago(0)}, and may be untrue now.`
        : "Nothing is known of this node's GPUs.";
    return [
        h(`section.card.verdict.neutral${state.failure ? ".silent" : ""}`, {"data-key": "verdict"},
            state.failure ? bannerView("neutral", "gpuwatchd is not answering", `${state.failure}.`)
                : bannerView("neutral", "Asking gpuwatchd…", known)),
        state.failure && h("section.outage", {"data-key": "outage"},
            h("p", {}, `${known} This page keeps trying.`),
            stepsView([["On the node", "systemctl status gpuwatchd"]])),
    ];
}

/** Every device in the order of the bus, so that a pattern among neighbours shows.
 * @param {Device[]} devices */
function mapView(devices) {
    return h("nav.map", {"aria-label": "Devices in PCI order"}, devices.map((device) => {
        const look = lookOf(device);
        return h(`button.${toneOf(look)}`, {"data-key": device.id, "data-show": device.id,
            title: `#${device.index} ${look}`, "aria-label": `Device ${device.index}, ${look}`},
        icon(toneOf(look)), String(device.index));
    }));
}

/** A person looks for a card by its place, not by its UUID.
 * @param {Snapshot} snapshot */
function summaryOf({summary, devices}) {
    return summary.split(/([\s;,]|:(?=\s))/).map((word) => {
        const device = devices.find(({id}) => id === word);
        return device ? `#${device.index}${device.pci ? ` at ${device.pci}` : ""}` : word;
    }).join("");
}

/** @param {Snapshot} snapshot @param {Hold} pause */
function pauseView(snapshot, pause) {
    const what = pause.whole_node ? "The whole node" : nameDevices(snapshot, pause.devices);
    const indices = snapshot.devices.filter(({id}) => pause.devices.includes(id)).map(({index}) => index);
    return h("div.reason.paused", {"data-key": `pause ${pause.devices}`},
        h("p.cause", {}, h("code.code", {}, "paused"), " ",
            `${what}: no probe runs and no sensor is read for another ${duration(pause.expires_in_seconds)}.`,
            pause.reason && " Reason: ", h("span.message", {}, pause.reason)),
        stepsView([["When the work is done",
            `gpuwatchctl resume${pause.whole_node ? "" : ` --devices ${indices.join(",")}`}`]]));
}

/** @param {Snapshot} snapshot */
function verdictView(snapshot) {
    const {devices} = snapshot, look = lookOfNode(snapshot);
    const drilled = nameDevices(snapshot, devices.filter(hasDrill).map((device) => device.id));
    const headline = look === "paused" && devices.some(({activity}) => activity !== "paused")
        ? "Partly paused" : look[0].toUpperCase() + look.slice(1);
    return h(`section.card.verdict.${toneOf(look)}`, {"data-key": "verdict"},
        bannerView(toneOf(look), headline, summaryOf(snapshot), mapView(devices)),
        drilled && h("p.drill-note", {}, h("span.drill", {}, "drill"),
            `An operator is testing alerts on ${drilled}. Any other reason is real.`),
        snapshot.pauses.map((pause) => pauseView(snapshot, pause)),
        snapshot.reasons.map((reason) => reasonView(reason, null, snapshot.ports)));
}

/** @param {Snapshot} snapshot */
function usersView(snapshot) {
    const rows = usersRows(snapshot);
    return rows.length > 0 && card("holds", "Jobs, holds and pauses", h("ul.rows", {}, rows));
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

/** @param {?Snapshot} snapshot @returns {Child[]} */
export function pageView(snapshot) {
    if (!snapshot)
        return [headerView(null), ...silenceView(null)];
    return [
        headerView(snapshot),
        ...isLive() ? [verdictView(snapshot)] : silenceView(snapshot),
        devicesView(snapshot),
        snapshot.ports.length > 0 && card("ports", "RDMA ports", portsView(snapshot.ports)),
        Object.keys(snapshot.probes).length > 0 &&
            card("node-probes", "Node-wide probes", resultsView(snapshot.probes)),
        usersView(snapshot),
        warningsView(snapshot) || null,
        sourcesView(snapshot.system),
        card("events", "Recent events, in UTC", eventsView(snapshot)),
    ];
}
