#include "core/schedule/runs.h"

#include "core/schedule/availability.h"
#include "core/state/decision.h"

#define MAX_KEPT_RUNS 64

/* False if every place is taken by one that is still running. */
static bool make_room(Node *node)
{
    size_t open = 0, all = 0;
    for (const RunRequest *run = node->run_requests; run; run = run->next, all++)
        open += run->state == RUN_RUNNING;
    if (open >= MAX_OPEN_RUNS)
        return false;
    for (RunRequest **link = &node->run_requests; all >= MAX_KEPT_RUNS && *link;
         link = &(*link)->next)
        if ((*link)->state != RUN_RUNNING) {
            *link = run_request_free(*link);
            break;
        }
    return true;
}

static void add_steps(RunRequest *run, const char *device)
{
    for (ProbeId probe = 0; probe < N_PROBES; probe++) {
        if (!run->probes.chosen[probe] || probe_is_node_wide(probe) != text_equal(device, NODE_ID))
            continue;
        run->steps = xreallocarray(run->steps, run->n_steps + 1, sizeof(Step));
        Step *step = &run->steps[run->n_steps++];
        *step = (Step){.probe = probe};
        TEXT_COPY(step->device, device);
    }
}

RunRequest *run_request_start(Node *node, const DeviceSet *devices, ProbeChoice probes,
                              const uint64_t *seed, Instant now)
{
    if (!make_room(node))
        return NULL;
    RunRequest *run = xcalloc(1, sizeof *run), **link = &node->run_requests;
    *run = (RunRequest){
        .started = now, .probes = probes, .has_seed = seed != NULL, .seed = seed ? *seed : 0};
    /* Random, so that an id from before a restart does not name another run. */
    TEXT_FORMAT(run->id, "%012llx", (unsigned long long)(rng_next(&node->rng) >> 16));
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        if (devices->whole_node ? device_is_monitored(device)
                                : device_set_has(devices, device->base.id))
            add_steps(run, device->base.id);
    }
    add_steps(run, NODE_ID);
    run->devices = device_set_copy(devices);
    while (*link)
        link = &(*link)->next;
    *link = run;
    run_requests_tick(node, now);
    return run;
}

RunRequest *run_request_find(const Node *node, const char *id)
{
    RunRequest *run = node->run_requests;
    while (run && !text_equal(run->id, id))
        run = run->next;
    return run;
}

const Component *run_request_step_owner(const Node *node, const Step *step)
{
    const Device *device = node_find(node, step->device);
    return probe_is_node_wide(step->probe) ? node->self : device ? &device->base : NULL;
}

static void skip(Step *step, const char *why, Instant now)
{
    step->done = true;
    step->result = result_make(OUTCOME_SKIPPED, BLAME_SETUP, "%s", why);
    step->result.finished = now;
}

void run_request_cancel(const Node *node, RunRequest *run, Instant now)
{
    if (run->state != RUN_RUNNING)
        return;
    for (size_t i = 0; i < run->n_steps; i++)
        if (!run->steps[i].done)
            skip(&run->steps[i], "the run was cancelled", now);
    run->state = RUN_CANCELLED;
    run->decision = decision_of_run(node, run);
}

/* `work` may be NULL. */
static bool is_wanted(const RunRequest *run, const Step *step, const Work *work)
{
    return !step->done && work_runs(work, step->probe) && work->origin != ORIGIN_RERUN &&
           text_equal(step->device, work->owner->id) &&
           (!probe_is_node_wide(step->probe) || work->origin == ORIGIN_REQUEST) &&
           (!run->duration_usec || !probe_has(step->probe, PROBE_FILLS_DURATION) ||
            run->duration_usec == work->job.duration_usec) &&
           (!run->has_seed || run->seed == work->job.seed);
}

double run_request_progress(const Node *node, const RunRequest *run)
{
    double sum = 0;
    for (const Step *step = run->steps; step < run->steps + run->n_steps; step++) {
        const Component *owner = run_request_step_owner(node, step);
        sum += step->done                                   ? 1
               : owner && is_wanted(run, step, owner->work) ? owner->work->progress
                                                            : 0;
    }
    return run->n_steps ? sum / (double)run->n_steps : 1;
}

const RunRequest *run_requests_next(const Node *node, const Component *owner, ProbeId *ret_probe)
{
    for (const RunRequest *run = node->run_requests; run; run = run->next)
        for (size_t i = 0; run->state == RUN_RUNNING && i < run->n_steps; i++) {
            const Step *step = &run->steps[i];
            if (!step->done && text_equal(step->device, owner->id)) {
                *ret_probe = step->probe;
                return run;
            }
            if (!step->done && owner == node->self)
                break;
        }
    return NULL;
}

bool run_requests_want(const Node *node, const Work *work)
{
    for (const RunRequest *run = node->run_requests; run; run = run->next)
        for (size_t i = 0; run->state == RUN_RUNNING && i < run->n_steps; i++)
            if (is_wanted(run, &run->steps[i], work))
                return true;
    return false;
}

void run_requests_record(Node *node, const Work *work, const Result *result)
{
    const bool was_discarded =
        result->outcome == OUTCOME_PASS && work_state(work)->speed.was_discarded;
    for (RunRequest *run = node->run_requests; run; run = run->next)
        for (Step *step = run->steps; step < run->steps + run->n_steps; step++) {
            if (!is_wanted(run, step, work))
                continue;
            if (run->validates && !step->is_repeated && was_discarded) {
                step->is_repeated = true;
                continue;
            }
            step->done = true;
            step->result = result_copy(result);
        }
}

/* `is_next`: the steps before it are done. */
static const char *step_obstacle(const Node *node, const RunRequest *run, const Step *step,
                                 bool is_next)
{
    const Component *owner = run_request_step_owner(node, step);
    if (owner != node->self)
        return owner ? device_obstacle(device_of(owner)) : "the device is gone";
    return is_next && !is_wanted(run, step, owner->work) ? node_obstacle(node, step->probe, run)
                                                         : NULL;
}

void run_requests_tick(Node *node, Instant now)
{
    for (RunRequest *run = node->run_requests; run; run = run->next) {
        if (run->state != RUN_RUNNING)
            continue;
        bool ended = true;
        for (Step *step = run->steps; step < run->steps + run->n_steps; step++) {
            const char *obstacle = step->done ? NULL : step_obstacle(node, run, step, ended);
            if (obstacle)
                skip(step, obstacle, now);
            ended &= step->done;
        }
        if (ended) {
            run->state = RUN_DONE;
            run->ended_usec = now.boot_usec;
            run->decision = decision_of_run(node, run);
        }
    }
}
