/* The RDMA ports. Their reasons are among the node's own, in the verdict. */

import {h} from "./dom.js";
import {badge} from "./status.js";

/** @param {Port} port */
function linkOf(port) {
    if (!port.present)
        return "gone";
    return port.rate_gbps ? `${port.rate_gbps} Gb/s` : port.state;
}

/** @param {Port} port */
function notesOf(port) {
    const counts = Object.entries(port.counters).filter(([, count]) => count).map(([name, count]) =>
        `${name}: ${count}${port.saturated.includes(name) ? " (its maximum)" : ""}`);
    const role = port.role === "data" ? [] : [port.role];
    return [...port.reasons.map((reason) => reason.code), ...role, ...counts].join(", ");
}

/** @param {Port[]} ports */
export function portsView(ports) {
    return h("ul.rows", {}, ports.map((port) =>
        h("li", {"data-key": port.id}, h("span", {}, h("b", {}, port.id), " ", h("code.dim", {}, port.pci)),
            badge(port.status), h("span", {}, linkOf(port)), h("span.message", {}, notesOf(port)))));
}
