/* Reasons, and the next steps for each. */

import {h} from "./dom.js";
import {suspectJobsCommand, suspectJobsView} from "./jobs.js";
import {linksView} from "./links.js";
import {clock, shellQuote, since} from "./words.js";

/** @typedef {[string, string?]} Step what to do, and the command that does it */

/** A guessed address may be another card's, so it is never offered to a reset.
 * @param {?Device} device @returns {Step[]} */
function resetSteps(device) {
    const devices = device ? ` --devices ${shellQuote(device.id)}` : "";
    const [pause, resume] = [`gpuwatchctl pause${devices}`, `gpuwatchctl resume${devices}`];
    /** @type {Step} */
    const clear = ["If the fault stays after that",
        device ? `gpuwatchctl clear ${shellQuote(device.id)}` : "gpuwatchctl clear"];
    if (device?.vendor === "NVIDIA" && device.pci && !device.pci_is_guess)
        return [["Once no job is using it, reset it",
            `${pause} && nvidia-smi --gpu-reset -i ${device.pci} && ${resume}`], clear];
    return [["Once no job is running, pause", pause], ["Reset the hardware, then resume", resume],
        clear];
}

/** @param {Device} device @returns {Step[]} */
function replaceSteps(device) {
    const id = shellQuote(device.id);
    const where = [device.pci && !device.pci_is_guess && ` at ${device.pci}`,
        device.serial && `, serial ${device.serial}`].filter(Boolean).join("");
    return [
        ["Drain the node, unless the scheduler has"],
        ["Write the vendor's ticket", `gpuwatchctl report ${id}`],
        [`Replace the card${where}`],
        ["If the fault is still listed after the repair", `gpuwatchctl clear ${id}`],
    ];
}

/** @type {Step} */
const log = ["Read what the driver logged", "gpuwatchctl events --since 24h"];

/** By the reason's code, or else by its action.
 * @param {Reason} reason @param {?Device} device null for the node's own @returns {Step[]} */
function nextSteps(reason, device) {
    const id = device ? ` ${shellQuote(device.id)}` : "";
    /** @type {Step} */
    const reboot = ["Drain the node and reboot it"];
    /** @type {Step} */
    const trend = ["Keep an eye on it", `gpuwatchctl history${id}`];
    /** @type {Step[]} */
    const sensors = [["Check its cooling, power and seating", `gpuwatchctl devices${id}`]];
    /** @type {Step[]} */
    const links = [["See which link it is, and reseat it at the next drain", `gpuwatchctl devices${id}`]];
    /** @type {Record<string, Step[]>} */
    const steps = {
        drill: [["Nothing needs mending. To end it early", `gpuwatchctl drill --end --devices${id}`]],
        missing: [reboot, ["Or, if it was removed on purpose", `gpuwatchctl forget${id}`]],
        stale: [["Probe it now", `gpuwatchctl run correctness --devices${id}`]],
        unchecked: [["Leave it free for a moment between jobs; it is then checked by itself"]],
        slow: [trend, ["If the new speed is right", `gpuwatchctl clear${id} --baseline`]],
        throttled: sensors,
        link_degraded: sensors,
        link_errors: links,
        link_flapping: links,
        fabric_error: [["Check the fabric manager", "systemctl status nvidia-fabricmanager"],
            ...resetSteps(device)],
        runtime_error: [["Check that the libraries suit the kernel driver", "gpuwatchctl doctor"], log],
        memory_leaked: [["Look for a process that cannot exit", "fuser -v /dev/nvidia* /dev/kfd"],
            ...resetSteps(device)],
        sensors_silent: [log, ...resetSteps(device).slice(0, -1)],
        driver_warning: [log],
        state_lost: [["Earlier faults may be forgotten. To accept that", "gpuwatchctl clear"]],
        store_error: [["Make the state folder's disk writable; the daemon tries again by itself"]],

        watch: [trend],
        check_software: [["Check the drivers and permissions", "gpuwatchctl doctor"]],
        reset: resetSteps(device),
        reboot: [reboot],
        replace: device ? replaceSteps(device) : [],
    };
    return steps[reason.code] || steps[reason.action] || [];
}

/** For a reason of the node's own that comes from its ports, or from their count. Otherwise null.
 * @param {Reason} reason @param {Port[]} ports @returns {?Step[]} */
function portSteps(reason, ports) {
    const isOfPort = ports.some((port) => port.reasons.some(({code}) => code === reason.code));
    if (!reason.code.startsWith("link_") && !(isOfPort && reason.action !== "reboot"))
        return null;
    return [["See each port's state and reasons", "gpuwatchctl ports"]];
}

/** Steps for a lesser reason would compete with those of the repair. Reasons come worst first.
 * @param {Reason} reason @param {Device} device */
function isOverruled(reason, {reasons}) {
    const worse = reasons.slice(0, reasons.indexOf(reason));
    return reason.code !== "drill" && worse.some(({code, action}) =>
        ["wrong_result", "replace_required"].includes(code) ||
        (reason.action === "watch" && ["reset", "reboot", "replace"].includes(action)));
}

/** @param {Reason} reason */
function isOfLink({code}) {
    return ["link_down", "link_errors", "link_flapping"].includes(code);
}

/** The keyboard can reach a command, which is then selected for copying.
 * @param {Step} step */
export function stepView([text, command]) {
    const words = (command || "").split(/( )/).map((word) => word === " " ? word : h("span", {}, word));
    return h("li", {}, command ? `${text}: ` : `${text}.`,
        command && h("code.command", {tabindex: 0}, words));
}

/** @param {Step[]} steps */
export function stepsView(steps) {
    return steps.length > 0 && h("div.next", {}, h("b", {}, "Next"),
        h(steps.length > 2 ? "ol" : "ul", {}, steps.map(stepView)));
}

/** @param {Reason} reason @param {?Device} device @param {Port[]} ports the node's, for its own */
export function reasonView(reason, device, ports = []) {
    const isMinor = device != null && isOverruled(reason, device);
    const steps = isMinor ? [] : (!device && portSteps(reason, ports)) || nextSteps(reason, device);
    const suspects = device?.reasons[0] === reason && suspectJobsView(device);
    if (device && suspects)
        steps.unshift(["Tell the owners of the suspect jobs", suspectJobsCommand(device)]);
    const isOfLinks = reason === device?.reasons.find(isOfLink);
    return h(`div.reason${isMinor ? ".minor" : ""}`, {"data-key": reason.code},
        h("p.cause", {}, h("code.code", {}, reason.code), " ",
            h("span.message", {}, reason.message), " ",
            h("time.dim", {datetime: reason.since},
                `raised ${clock(Date.parse(reason.since))} UTC, ${since(reason.since)}`)),
        device && isOfLinks && linksView(device.links),
        suspects,
        stepsView(steps));
}

/** Whether one of its reasons already lists its links.
 * @param {Device} device */
export function hasLinkReason(device) {
    return device.reasons.some(isOfLink);
}
