/* Each device's row and details. */

import {h} from "./dom.js";
import {activityOf} from "./jobs.js";
import {fabricSummary, linksSummary, linksView} from "./links.js";
import {figuresView, plotView} from "./plots.js";
import {hasLinkReason, reasonView, stepView} from "./reasons.js";
import {onCommonScale, plotsOf, temperatureOf} from "./series.js";
import {state} from "./state.js";
import {badge, hasDrill, isLive, isMissing, lookOf, toneOf, worstFirst} from "./status.js";
import {ago, amount, celsius, clock, size, speed, UNKNOWN} from "./words.js";

const OLD_READING_SECONDS = 120;
const OLD_SPEED_SECONDS = 3600;
const ROW_PLOT_HOURS = 6;

/** @param {Record<string, Result>} probes */
export function resultsView(probes) {
    return h("ul.rows.results", {}, Object.entries(probes).map(([name, result]) =>
        h("li", {"data-key": name}, h("b", {}, name), badge(result.outcome),
            h("time.dim", {datetime: result.finished_at}, ago(result.age_seconds)),
            h("span.message", {}, result.message))));
}

/** What is not known is left out.
 * @param {Device} device */
function factsView(device) {
    const sensors = device.telemetry;
    const of = (/** @type {string} */ part, /** @type {string} */ whole) =>
        part === UNKNOWN || whole === UNKNOWN ? part : `${part} of ${whole}`;
    const facts = Object.entries({
        "PCI address": device.pci && device.pci + (device.pci_is_guess ? " (a guess)" : ""),
        "Last passed check": device.last_pass_at && `${clock(Date.parse(device.last_pass_at))} UTC`,
        "MIG instance of": device.parent,
        "Serial number": device.serial,
        "Part number": device.part_number,
        "VBIOS": device.vbios,
        "Architecture": device.arch,
        "Driver": device.driver,
        "Compute units": amount(device.compute_units, ""),
        "Memory": size(device.memory_bytes),
        "Memory in use": size(sensors.memory_used_bytes),
        "Memory with no owner": sensors.memory_unowned_bytes != null &&
            device.reasons.some(({code}) => code === "memory_leaked") && size(sensors.memory_unowned_bytes),
        "Power": of(amount(sensors.power_watts, "W"), amount(sensors.power_limit_watts, "W")),
        "Clock": amount(sensors.clock_hertz, "MHz", 1e6),
        "Held back by": (sensors.throttle_reasons || []).join(", "),
        "Memory temperature": celsius(sensors.memory_temperature_celsius),
        "Hotspot temperature": celsius(sensors.hotspot_temperature_celsius),
        "Fan": sensors.fan_rpm != null ? amount(sensors.fan_rpm, "rpm")
            : amount(sensors.fan_speed_ratio, "%", 0.01),
        "Corrected errors": amount(sensors.corrected_errors, ""),
        "Uncorrected errors": amount(sensors.uncorrected_errors, ""),
        "PCIe under load": sensors.pcie_lanes != null && sensors.pcie_transfers_per_second != null &&
            `${amount(sensors.pcie_transfers_per_second, "GT/s", 1e9)} ×${sensors.pcie_lanes}`,
        "Links": linksSummary(device.links),
        "Fabric": fabricSummary(device.fabric),
        "Sensors read": sensors.age_seconds != null && ago(sensors.age_seconds),
        "Sensor trouble": sensors.error,
        "Id": device.id,
        "Capabilities": device.capabilities.join(" "),
    });
    return h("dl.facts", {}, facts.filter(([, value]) => value && value !== UNKNOWN).map(
        ([name, value]) => h("div", {"data-key": name}, h("dt", {}, name), h("dd", {}, value))));
}

/** @param {Device} device */
function detailsView(device) {
    const replays = device.reasons.flatMap(({evidence}) => evidence?.replay || []);
    return h("div.details", {"data-key": "details"},
        figuresView(device),
        resultsView(device.probes),
        replays.map((replay) => h("ul.replay", {}, stepView(["To replay the mismatch", replay]))),
        !hasLinkReason(device) && linksView(device.links),
        factsView(device));
}

/** @param {string} name @param {Child} main @param {Child} note @param {?Plot} [plot] */
function cell(name, main, note, plot) {
    const text = h("div.lines", {}, h("div.main", {}, main), h("div.dim.message", {}, note));
    return h(`div.cell.${name}`, {}, text, plot && plotView(plot));
}

/** An old figure must not pass for the present.
 * @param {Device} device @returns {[string, string]} */
function speedOf(device) {
    const result = device.probes.throughput;
    if (!result || result.outcome !== "pass")
        return [UNKNOWN, result ? `last probe: ${result.outcome}` : "not measured"];
    const {gflops, baseline_ratio: ratio} = result.values;
    if (isMissing(device) || device.activity === "paused" || result.age_seconds > OLD_SPEED_SECONDS)
        return [UNKNOWN, `${speed(gflops)} ${ago(result.age_seconds)}`];
    return [speed(gflops), ratio == null ? "no baseline yet" : `${Math.round(100 * ratio)}% of baseline`];
}

/** @param {Device} device @returns {[string, Child]} */
function sensorsOf(device) {
    const {asleep, age_seconds: age, power_watts: watts} = device.telemetry;
    const temperature = celsius(temperatureOf(device));
    if (age != null && (isMissing(device) || device.activity === "paused" || age > OLD_READING_SECONDS))
        return [UNKNOWN, temperature !== UNKNOWN && `${temperature} ${ago(age)}`];
    return [temperature, asleep ? "asleep" : watts != null && amount(watts, "W")];
}

/** @param {Snapshot} snapshot @param {Device} device */
function rowView(snapshot, device) {
    const {id, status, pci} = device, look = lookOf(device);
    const check = device.probes.correctness;
    const plots = state.visible.has(id) ? plotsOf(device, ROW_PLOT_HOURS) : null;
    return h("div.row", {"data-toggle": id},
        h("button.index", {"aria-expanded": state.opened.has(id),
            "aria-label": `Details of device ${device.index}`}, `#${device.index}`),
        cell("identity", device.name || "Unnamed device", h("span", {},
            pci && h("code.pci", {}, pci + (device.pci_is_guess ? "?" : "")), h("code.id", {}, id))),
        cell("status", badge(look, isLive() && look === status ? status : `was ${status}`),
            hasDrill(device) && h("span.drill", {}, "drill")),
        cell("activity", ...activityOf(snapshot, device)),
        cell("check", check?.outcome === "fail" ? badge("fail") : check?.outcome || UNKNOWN,
            check ? ago(check.age_seconds) : "not checked"),
        cell("speed", ...speedOf(device), plots?.speed),
        cell("temperature", ...sensorsOf(device), plots && onCommonScale(plots.temperature)));
}

/** @param {Snapshot} snapshot @param {Device} device */
function deviceView(snapshot, device) {
    return h(`article.device.${toneOf(lookOf(device))}`, {"data-key": device.id},
        rowView(snapshot, device),
        device.reasons.map((reason) => reasonView(reason, device)),
        state.opened.has(device.id) && detailsView(device));
}

/** @param {Snapshot} snapshot */
export function devicesView(snapshot) {
    const columns = ["", "Device", "Status", "Activity", "Correctness", "Speed", "Temperature"];
    return snapshot.devices.length > 0 && h("section.card.devices", {"data-key": "devices"},
        h("h2.unseen", {}, "Devices, worst first"),
        h("div.columns", {"aria-hidden": true}, columns.map((name) => h("span", {}, name))),
        worstFirst(snapshot.devices).map((device) => deviceView(snapshot, device)));
}
