#include "core/schedule/job_verdict.h"

#define MAX_LISTED_JOBS 10

/* A drill is no fault, and a card that is only degraded still gives right answers. */
static bool is_faulty(const Device *device)
{
    return device_status(device) == STATUS_UNHEALTHY;
}

/* Keeps the newest `count`. */
static void list_cut(JobList *list, uint64_t count)
{
    AUTO_JSON json_t *shared = list->newest;
    *list = (JobList){count ? json_array() : NULL, count};
    for (size_t i = 0; i < MIN(count, MAX_LISTED_JOBS); i++)
        json_array_append(list->newest, json_array_get(shared, i));
}

static void list_add(JobList *list, json_t *job)
{
    AUTO_JSON json_t *shared = list->newest;
    list->newest = json_pack("[O]", job);
    json_array_extend(list->newest, shared);
    list_cut(list, list->count + 1);
}

static bool list_has(const JobList *list, const json_t *job)
{
    JSON_EACH (each, list->newest)
        if (json_get_u64(each, "id") == json_get_u64(job, "id"))
            return true;
    return false;
}

/* A job may have had several instances of one card. It is counted once if both lists show it. */
static void list_merge(JobList *list, const JobList *newer)
{
    const JobList older = {json_incref(list->newest), list->count};
    list->count += newer->count - json_array_size(newer->newest);
    for (size_t i = json_array_size(newer->newest); i-- > 0;)
        if (!list_has(&older, json_array_get(newer->newest, i)))
            list_add(list, json_array_get(newer->newest, i));
    json_decref(older.newest);
}

static void list_update(JobList *list, const char *key, const json_t *value, json_t *fields)
{
    for (size_t i = 0; i < json_array_size(list->newest); i++) {
        if (!json_equal(json_object_get(json_array_get(list->newest, i), key), value))
            continue;
        AUTO_JSON json_t *shared = list->newest;
        json_t *job = json_copy(json_array_get(shared, i));
        json_object_update(job, fields);
        list->newest = json_copy(shared);
        json_array_set_new(list->newest, i, job);
    }
}

void job_verdict_update_lists(const Node *node, const char *key, const json_t *value,
                              json_t *fields)
{
    for (size_t i = 0; i < node->n_known; i++) {
        list_update(&node->devices[i]->jobs.awaiting, key, value, fields);
        list_update(&node->devices[i]->jobs.suspects, key, value, fields);
    }
}

void job_verdict_begin_use(const Node *node, Workload *workload, const Device *device, uint32_t pid,
                           const char *container_id)
{
    const Device *card = node_find_card(node, device);
    DeviceUse use = {.had_passed = device->inherits_pass || !device_has(device, REASON_NOT_PROBED),
                     .pid = pid};
    TEXT_COPY(use.device, device->base.id);
    TEXT_COPY(use.card, card ? card->base.id : "");
    TEXT_COPY(use.container_id, container_id);
    workload->began_on_fault |= is_faulty(device);

    /* It takes the place of one that has ended, or a pod that starts many would grow for ever. */
    size_t at = 0;
    while (at < workload->n_uses && (workload->uses[at].state == USE_RUNNING ||
                                     !text_equal(workload->uses[at].device, use.device)))
        at++;
    if (at < workload->n_uses)
        use.had_passed &= workload->uses[at].had_passed;
    else
        workload->uses = xreallocarray(workload->uses, ++workload->n_uses, sizeof use);
    workload->uses[at] = use;
}

/* When the check that is computing on the device began, or 0. A probe first looks for processes. */
static uint64_t running_check_usec(const Device *device)
{
    const Work *work = device ? device->base.work : NULL;
    return work_runs(work, PROBE_CORRECTNESS) && work->stage > STAGE_SENSE ? work->since_usec : 0;
}

void job_verdict_end_use(const Node *node, DeviceUse *use)
{
    use->state = USE_AWAITS_PASS;
    use->missed_check_usec = running_check_usec(node_find(node, use->device));
}

static bool has_fault_of(const Workload *workload, const char *device)
{
    JSON_EACH (fault, workload->faults)
        if (text_equal(json_get_text(fault, "device"), device))
            return true;
    return false;
}

/* The id of the device whose checks judge it. A card stands in for its destroyed instances. */
static const char *judge_of(const Node *node, const DeviceUse *use)
{
    const Device *device = node_find(node, use->device);
    return *use->card && !(device && device->listed) ? use->card : use->device;
}

static bool is_undecided(const Node *node, const Workload *workload, const DeviceUse *use)
{
    return use->state != USE_SETTLED && !has_fault_of(workload, use->device) &&
           !has_fault_of(workload, judge_of(node, use));
}

static void add_change(Node *node, const Workload *workload, json_t *job, uint64_t ended_wall_usec,
                       const TextList *awaited)
{
    bool may_pass = !workload->was_found_late;
    for (size_t i = 0; i < workload->n_uses; i++)
        may_pass &= workload->uses[i].had_passed;
    json_t *detail = json_pack("{s:O}", "job", job);
    json_put_u64(detail, "started_usec", workload->started_wall_usec);
    json_put_nonzero(detail, "ended_usec", ended_wall_usec);
    json_put_bool(detail, "may_pass", may_pass);
    json_put_bool(detail, "began_on_fault", workload->began_on_fault);
    json_put(detail, "awaits", json_from_texts(awaited));
    workloads_add_change(&node->workloads, CHANGE_OF_JOB, "", detail);
    job_verdict_update_lists(node, "id", json_object_get(job, "id"), job);
}

void job_verdict_save(Node *node, Workload *workload)
{
    AUTO_JSON json_t *job = workload_to_json(workload, 0);
    workload->revision++;
    add_change(node, workload, job, 0, &(TextList){0});
}

/* Those that are too late for a check are the newest, so any that follows one counts as late. */
static void await_pass(Device *device, const DeviceUse *use, json_t *job)
{
    DeviceJobs *jobs = &device->jobs;
    const uint64_t check_usec = running_check_usec(device);
    if (jobs->check_usec != check_usec)
        jobs->n_too_late = 0;
    jobs->check_usec = check_usec;
    jobs->n_too_late += check_usec && (use->missed_check_usec == check_usec || jobs->n_too_late);
    list_add(&jobs->awaiting, job);
}

void job_verdict_finish(Node *node, Workload *workload, uint64_t wall_usec)
{
    const uint64_t ended_usec = MAX(wall_usec, workload->started_wall_usec);
    AUTO_JSON json_t *job = workload_to_json(workload, ended_usec);
    AUTO_TEXT_LIST TextList awaited = {0};
    for (DeviceUse *use = workload->uses; use < workload->uses + workload->n_uses; use++) {
        if (use->state == USE_RUNNING)
            job_verdict_end_use(node, use);
        const char *judge = judge_of(node, use);
        if (!is_undecided(node, workload, use) || text_list_contains(&awaited, judge))
            continue;
        text_list_add(&awaited, judge);
        Device *device = node_find(node, judge);
        if (device)
            await_pass(device, use, job);
    }
    add_change(node, workload, job, ended_usec, &awaited);
    workloads_remove(&node->workloads, workload);
}

/* No later check is known to cover the instance's share of the card, so none can vouch for them. */
void job_verdict_leave_to_card(Node *node, Device *instance, Device *card, Instant now)
{
    card->jobs.instance_lost_usec = now.boot_usec;
    if (instance->jobs.awaiting.count)
        workloads_add_change(&node->workloads, CHANGE_BY_LOST_INSTANCE, instance->base.id,
                             json_pack("{s:s}", "card", card->base.id));
    list_merge(&card->jobs.awaiting, &instance->jobs.awaiting);
    list_cut(&instance->jobs.awaiting, 0);
    for (size_t i = 0; i < node->workloads.count; i++) {
        Workload *workload = &node->workloads.items[i];
        for (DeviceUse *use = workload->uses; use < workload->uses + workload->n_uses; use++)
            if (use->state != USE_SETTLED && text_equal(use->device, instance->base.id)) {
                use->had_passed = false;
                workload->revision++;
            }
    }
}

/* A new array. `faults` may be NULL. */
static json_t *with_fault(json_t *faults, json_t *fault)
{
    json_t *all = json_array();
    json_array_extend(all, faults);
    json_array_append(all, fault);
    return all;
}

/* Returns the jobs that it has made suspect. */
static JobList mark_awaiting(Node *node, Device *device, json_t *fault)
{
    DeviceJobs *jobs = &device->jobs;
    JobList marked = {0};
    workloads_add_change(&node->workloads, CHANGE_BY_FAULT, device->base.id, json_incref(fault));
    for (size_t i = json_array_size(jobs->awaiting.newest); i-- > 0;) {
        AUTO_JSON json_t *job = json_copy(json_array_get(jobs->awaiting.newest, i));
        json_put_text(job, "verdict", job_verdict_names[JOB_SUSPECT]);
        json_put(job, "faults", with_fault(json_object_get(job, "faults"), fault));
        list_add(&marked, job);
    }
    marked.count = jobs->awaiting.count;
    jobs->n_too_late = 0;
    list_cut(&jobs->awaiting, 0);
    return marked;
}

static bool is_exposed(const Node *node, const Workload *workload, const char *device)
{
    for (const DeviceUse *use = workload->uses; use < workload->uses + workload->n_uses; use++)
        if (text_equal(judge_of(node, use), device) && is_undecided(node, workload, use))
            return true;
    return false;
}

/* Those that the device judges. An instance's card lists them too. */
static void mark_own_suspects(Node *node, Device *device, ReasonCode code, Instant now)
{
    AUTO_JSON json_t *fault =
        json_pack("{s:s, s:s, s:s}", "device", device->base.id, "code", reason_table[code].code,
                  "at", format_time(now.wall_usec).text);
    JobList marked =
        device->jobs.awaiting.count ? mark_awaiting(node, device, fault) : (JobList){0};
    for (size_t i = 0; i < node->workloads.count; i++) {
        Workload *workload = &node->workloads.items[i];
        if (!is_exposed(node, workload, device->base.id))
            continue;
        AUTO_JSON json_t *shared = workload->faults;
        workload->faults = with_fault(shared, fault);
        job_verdict_save(node, workload);
        AUTO_JSON json_t *job = workload_to_json(workload, 0);
        list_add(&marked, job);
    }
    Device *card = node_find_card(node, device);
    list_merge(&device->jobs.suspects, &marked);
    if (card)
        list_merge(&card->jobs.suspects, &marked);
    json_decref(marked.newest);
}

/* An instance may have the share of its card that a destroyed one had. */
static void mark_suspects(Node *node, Device *device, ReasonCode code, Instant now)
{
    Device *card = node_find_card(node, device);
    mark_own_suspects(node, device, code, now);
    if (card)
        mark_own_suspects(node, card, code, now);
}

/* No probe starts under a hold but the check that its answer waits for, so a pass then is still
 * before the job. */
static void apply_pass_to_running(const Node *node, Workload *workload, const Device *device,
                                  uint64_t began_usec)
{
    for (DeviceUse *use = workload->uses; use < workload->uses + workload->n_uses; use++) {
        if (!text_equal(judge_of(node, use), device->base.id))
            continue;
        if (use->state == USE_AWAITS_PASS && use->missed_check_usec != began_usec)
            use->state = USE_SETTLED;
        else if (use->state == USE_RUNNING && workload->kind == WORKLOAD_HOLD)
            use->had_passed = true;
        else
            continue;
        workload->revision++;
    }
}

static void apply_pass(Node *node, Device *device, uint64_t began_usec)
{
    DeviceJobs *jobs = &device->jobs;
    const uint64_t n_too_late = jobs->check_usec == began_usec ? jobs->n_too_late : 0;
    if (jobs->awaiting.count > n_too_late) {
        workloads_add_change(&node->workloads, CHANGE_BY_PASS, device->base.id,
                             json_pack("{s:I}", "n_too_late", (json_int_t)n_too_late));
        list_cut(&jobs->awaiting, n_too_late);
    }
    for (size_t i = 0; i < node->workloads.count; i++)
        apply_pass_to_running(node, &node->workloads.items[i], device, began_usec);
}

/* A card in MIG mode is never probed. It has passed once each of its present instances has. */
static bool completes_card(const Node *node, const Device *card, const Work *pass)
{
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *each = node->devices[i];
        const uint64_t began_usec =
            pass->owner == &each->base ? pass->since_usec : each->after_job.pass_began_usec;
        if (node_find_card(node, each) == card && device_is_monitored(each) &&
            began_usec <= card->jobs.instance_lost_usec)
            return false;
    }
    return true;
}

void job_verdict_note_result(Node *node, const Work *work, const Result *result, Instant now)
{
    Device *device = device_of(work->owner);
    if (!device)
        return;
    /* One wrong answer casts doubt on the jobs before it, even if it never repeats. */
    if (result->outcome == OUTCOME_FAIL && device->rerun.pending && !device->rerun.blames_compiler)
        mark_suspects(node, device, REASON_WRONG_RESULT, now);
    if (is_faulty(device))
        mark_suspects(node, device, reason_worst(&device->base), now);
    if (result->outcome == OUTCOME_PASS && work_runs(work, PROBE_CORRECTNESS)) {
        device->passed_wall_usec = now.wall_usec;
        apply_pass(node, device, work->since_usec);
        Device *card = node_find_card(node, device);
        if (card && completes_card(node, card, work))
            apply_pass(node, card, work->since_usec);
    }
}

/* Whether it, or one of its instances, has a fault that makes jobs suspect. */
static bool casts_doubt(const Node *node, const Device *device)
{
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *each = node->devices[i];
        if ((each == device || node_find_card(node, each) == device) &&
            (is_faulty(each) || device_has(each, REASON_SUSPECT_RESULT)))
            return true;
    }
    return false;
}

void job_verdict_tick(Node *node, Instant now)
{
    for (size_t i = 0; i < node->n_listed; i++) {
        Device *device = node->devices[i];
        if (is_faulty(device))
            mark_suspects(node, device, reason_worst(&device->base), now);
        else if (node->ready && device->jobs.suspects.count && !casts_doubt(node, device))
            list_cut(&device->jobs.suspects, 0);
    }
}
