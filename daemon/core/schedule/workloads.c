#include "core/schedule/workloads.h"

#include "core/schedule/job_verdict.h"

#include <inttypes.h>

static Workload *start(Node *node, WorkloadKind kind, const char *name, const char *user,
                       uint64_t wall_usec)
{
    const Workload workload = {.id = node->workloads.last_id + 1,
                               .kind = kind,
                               .started_wall_usec = wall_usec,
                               .labels = json_pack("{s:s, s:s}", "name", name, "user", user)};
    return workloads_add(&node->workloads, &workload);
}

static Workload *find_by_label(const Node *node, WorkloadKind kind, const char *key,
                               const char *value)
{
    for (size_t i = 0; i < node->workloads.count; i++) {
        Workload *workload = &node->workloads.items[i];
        if (workload->kind == kind && text_equal(json_get_text(workload->labels, key), value))
            return workload;
    }
    return NULL;
}

/* A hold of the whole node also covers cards that no job can have. On a card that has instances,
 * jobs and checks run on those. */
static bool is_given_to_job(const Node *node, const Hold *hold, const Device *device)
{
    const Device *card = node_find_card(node, device);
    if (hold->devices.whole_node && (device->gone || !device_is_monitored(device)))
        return false;
    return !node_has_instances(node, device) &&
           (device_set_has(&hold->devices, device->base.id) ||
            (card && device_set_has(&hold->devices, card->base.id)));
}

/* Returns whether anything changed. */
static bool update_held_uses(const Node *node, Workload *workload, const Hold *hold)
{
    bool has_changed = false;
    for (DeviceUse *use = workload->uses; use < workload->uses + workload->n_uses; use++) {
        const Device *device = node_find(node, use->device);
        if (use->state == USE_RUNNING && !(device && is_given_to_job(node, hold, device))) {
            job_verdict_end_use(node, use);
            has_changed = true;
        }
    }
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        if (!workload_uses(workload, device->base.id) && is_given_to_job(node, hold, device)) {
            job_verdict_begin_use(node, workload, device, 0, "");
            has_changed = true;
        }
    }
    return has_changed;
}

void workloads_follow_hold(Node *node, const char *name, const Hold *hold, const JobNotes *notes,
                           Instant now)
{
    Workload *workload = find_by_label(node, WORKLOAD_HOLD, "name", name);
    if (workload && !hold)
        job_verdict_finish(node, workload, now.wall_usec);
    if (!hold || !*name || hold->is_tentative || hold->is_no_job || node->policy->once)
        return;
    const bool is_new = !workload;
    if (is_new) {
        workload =
            start(node, WORKLOAD_HOLD, name, notes ? notes->user : "", hold->since_wall_usec);
        workload->was_found_late = notes && notes->is_late;
    }
    if (update_held_uses(node, workload, hold) || is_new)
        job_verdict_save(node, workload);
}

/* After some of the uses of a job of processes have ended. */
static void save_or_finish(Node *node, Workload *workload, Instant now)
{
    for (size_t i = 0; i < workload->n_uses; i++)
        if (workload->uses[i].state == USE_RUNNING) {
            job_verdict_save(node, workload);
            return;
        }
    job_verdict_finish(node, workload, now.wall_usec);
}

static void end_processes(Node *node, bool (*has_ended)(const DeviceUse *use, const void *context),
                          const void *context, Instant now)
{
    for (size_t i = node->workloads.count; i-- > 0;) {
        Workload *workload = &node->workloads.items[i];
        bool has_changed = false;
        for (size_t j = 0; workload->kind != WORKLOAD_HOLD && j < workload->n_uses; j++)
            if (workload->uses[j].state == USE_RUNNING && has_ended(&workload->uses[j], context)) {
                job_verdict_end_use(node, &workload->uses[j]);
                has_changed = true;
            }
        if (has_changed)
            save_or_finish(node, workload, now);
    }
}

/* No reading will come to show its end. */
static bool is_out_of_sight(const DeviceUse *use, const void *node)
{
    const Device *device = node_find(node, use->device);
    return !device || device->gone || !device_is_monitored(device);
}

void workloads_follow_devices(Node *node, Instant now)
{
    for (size_t i = 0; i < node->n_holds; i++)
        workloads_follow_hold(node, node->holds[i].name, &node->holds[i], NULL, now);
    end_processes(node, is_out_of_sight, node, now);
}

static bool has_process(const Workload *workload, const char *device, uint32_t pid)
{
    for (const DeviceUse *use = workload->uses; use < workload->uses + workload->n_uses; use++)
        if (use->pid == pid && use->state == USE_RUNNING &&
            (!device || text_equal(use->device, device)))
            return true;
    return false;
}

/* `device` is NULL for any. */
static Workload *find_by_pid(const Node *node, const char *device, uint32_t pid)
{
    for (size_t i = 0; i < node->workloads.count; i++) {
        Workload *workload = &node->workloads.items[i];
        if (workload->kind != WORKLOAD_HOLD && has_process(workload, device, pid))
            return workload;
    }
    return NULL;
}

static Workload *find_or_start(Node *node, uint32_t pid, const ProcessFacts *facts, Instant now)
{
    AUTO_FREE char *slurm_name = xasprintf(SLURM_HOLD_PREFIX "%" PRIu64, facts->slurm_job);
    Workload *workload =
        *facts->pod_uid    ? find_by_label(node, WORKLOAD_POD, "pod_uid", facts->pod_uid)
        : facts->slurm_job ? find_by_label(node, WORKLOAD_SLURM, "name", slurm_name)
        : pid              ? find_by_pid(node, NULL, pid)
                           : NULL;
    if (workload)
        return workload;
    if (facts->slurm_job)
        return start(node, WORKLOAD_SLURM, slurm_name, facts->user, now.wall_usec);
    if (!*facts->pod_uid)
        return start(node, WORKLOAD_PROCESS, facts->name, facts->user, now.wall_usec);
    workload = start(node, WORKLOAD_POD, facts->pod_uid, facts->user, now.wall_usec);
    json_put_text(workload->labels, "pod_uid", facts->pod_uid);
    return workload;
}

/* Whether it is a process of the hold that has just ended, and has yet to exit. */
static bool is_left_from_hold(const Device *device, const ProcessFacts *facts, Instant now)
{
    const AfterJob *state = &device->after_job;
    return now.boot_usec < state->linger_until_usec &&
           (facts->started_usec ? facts->started_usec < state->released_usec : !*facts->name);
}

static void note_process(Node *node, const Device *device, uint32_t pid, ProcessLookup lookup,
                         Instant now)
{
    if (device->held || find_by_pid(node, device->base.id, pid))
        return;
    ProcessFacts facts = {0};
    if (pid)
        lookup.describe(lookup.procfs, pid, &facts);
    if (is_left_from_hold(device, &facts, now))
        return;
    Workload *workload = find_or_start(node, pid, &facts, now);
    job_verdict_begin_use(node, workload, device, pid, facts.container_id);
    job_verdict_save(node, workload);
}

typedef struct Sighting {
    const Device *device;
    const Readings *readings;
    ProcessLookup lookup;
} Sighting;

/* A reading that could not list the processes ends only those that have exited. */
static bool has_left(const DeviceUse *use, const void *context)
{
    const Sighting *seen = context;
    const Readings *readings = seen->readings;
    if (!text_equal(use->device, seen->device->base.id))
        return false;
    for (uint32_t i = 0; i < readings->n_pids; i++)
        if (readings->pids[i] == use->pid)
            return false;
    if (readings->occupancy == OCCUPANCY_FREE || readings->n_pids)
        return true;
    return use->pid ? !seen->lookup.describe(seen->lookup.procfs, use->pid, &(ProcessFacts){0})
                    : seen->device->sensing.occupancy != OCCUPANCY_IN_USE;
}

/* New processes come first, so that a pod whose process has been replaced stays one job. */
void workloads_follow_readings(Node *node, const Device *device, const Readings *readings,
                               ProcessLookup lookup, Instant now)
{
    if (node->policy->once || !device_is_monitored(device) || node_has_instances(node, device))
        return;
    for (uint32_t i = 0; i < readings->n_pids; i++)
        note_process(node, device, readings->pids[i], lookup, now);
    if (readings->occupancy == OCCUPANCY_IN_USE && !readings->n_pids)
        note_process(node, device, 0, lookup, now);
    end_processes(node, has_left, &(Sighting){device, readings, lookup}, now);
}

void workloads_name_pod(Node *node, const char *uid, const char *namespace, const char *name,
                        json_t *containers)
{
    json_t *fields =
        json_pack("{s:s, s:s, s:s}", "name", name, "namespace", namespace, "pod", name);
    AUTO_JSON json_t *value = json_string(uid);
    job_verdict_update_lists(node, "pod_uid", value, fields);
    Workload *workload = find_by_label(node, WORKLOAD_POD, "pod_uid", uid);
    if (workload) {
        AUTO_JSON json_t *shared = workload->labels;
        workload->labels = json_copy(shared);
        json_object_update(workload->labels, fields);
        json_put_shared(workload->labels, "containers", containers);
        workload->revision++;
    }
    workloads_add_change(&node->workloads, CHANGE_OF_POD, uid, fields);
}

void workloads_end_all(Node *node, Instant now)
{
    while (node->workloads.count)
        job_verdict_finish(node, node->workloads.items,
                           now.wall_usec - MIN(now.boot_usec, now.wall_usec));
}
