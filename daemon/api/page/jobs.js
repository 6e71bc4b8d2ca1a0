/* Who is using each device, and whose results a fault may have spoiled. */

import {h} from "./dom.js";
import {isMissing, nameDevices} from "./status.js";
import {clock, duration, shellQuote, since} from "./words.js";

/** A program's name needs control access, which the page never has.
 * @param {Job} job */
function nameOf({name, namespace, pid}) {
    if (name)
        return namespace ? `${namespace}/${name}` : name;
    return pid ? `process ${pid}` : "an unknown process";
}

/** @param {Hold[]} holds @param {Device} device */
function holdsOn(holds, device) {
    return holds.filter((hold) => hold.whole_node || hold.devices.includes(device.id));
}

/** @param {Hold} hold */
function endOf(hold) {
    return `ends in ${duration(hold.expires_in_seconds)}`;
}

/** What the device is doing, and for whom or why.
 * @param {Snapshot} snapshot @param {Device} device @returns {[string, ?string]} */
export function activityOf(snapshot, device) {
    const {activity, jobs} = device;
    const holds = holdsOn(activity === "paused" ? snapshot.pauses : snapshot.holds, device);
    const why = holds.map((hold) => hold.reason || endOf(hold)).join("; ");
    if (activity === "paused")
        return ["paused", why];
    if (holds.length > 0)
        return [`held by ${holds.map((hold) => hold.name).join(", ")}`, why];
    if (isMissing(device))
        return ["missing", null];
    if (activity === "busy")
        return ["busy", jobs.map(nameOf).join(", ") || device.used_by];
    return [activity, null];
}

/** @param {Job} job */
function suspectView(job) {
    const end = job.ended_at ? `to ${clock(Date.parse(job.ended_at))} UTC` : "UTC, and still running";
    return h("li", {"data-key": job.id}, h("b.message", {}, nameOf(job)), " ",
        h("span.dim", {}, `${clock(Date.parse(job.started_at))} ${end}`));
}

/** @param {Device} device */
export function suspectJobsView({suspect_jobs: jobs, suspect_job_count: count}) {
    return jobs.length > 0 && h("div.next.suspects", {}, h("b", {}, "Suspect jobs"),
        h("ul", {}, jobs.map(suspectView),
            count > jobs.length && h("li.dim", {}, `and ${count - jobs.length} more`)));
}

/** @param {Device} device */
export function suspectJobsCommand(device) {
    return `gpuwatchctl jobs --verdict suspect --devices ${shellQuote(device.id)}`;
}

/** A row for each pause, each hold, and each running job that took no hold.
 * @param {Snapshot} snapshot */
export function usersRows(snapshot) {
    const row = (/** @type {string} */ key, /** @type {(?string)[]} */ [name, devices, age, note]) =>
        h("li", {"data-key": key}, h("b.message", {}, name), h("span", {}, devices),
            h("span.dim", {}, age), h("span.message", {}, note));
    const unheld = new Map(snapshot.devices.flatMap((device) => device.jobs)
        .filter((job) => ["pod", "process"].includes(job.kind)).map((job) => [job.id, job]));
    return [
        ...[...snapshot.pauses, ...snapshot.holds].map((hold) => row(hold.name || `pause ${hold.devices}`, [
            hold.name ? `hold ${hold.name}` : "pause",
            hold.whole_node ? "whole node" : nameDevices(snapshot, hold.devices), endOf(hold), hold.reason])),
        ...[...unheld.values()].map((job) => row(`job ${job.id}`, [
            job.kind === "pod" ? `pod ${nameOf(job)}` : nameOf(job), nameDevices(snapshot, job.devices),
            `began ${since(job.started_at)}`, null])),
    ];
}
