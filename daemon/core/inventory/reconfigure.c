#include "core/inventory/reconfigure.h"

#include "core/health/ports/ports.h"
#include <string.h>

#define GONE N_PROBES

static ProbeId new_place(const TextList *before, const TextList *after, ProbeId probe)
{
    ProbeId place = probe;
    if (probe < PROBE_COMMAND)
        return probe;
    return (size_t)(probe - PROBE_COMMAND) < before->count &&
                   probe_from_name(after, probe_name(before, probe), &place)
               ? place
               : GONE;
}

const char *reconfigure_obstacle(const Node *node, const Policy *fresh)
{
    const TextList *commands = &node->policy->commands;
    for (ProbeId probe = PROBE_COMMAND; probe < PROBE_COMMAND + commands->count; probe++) {
        bool in_use = work_runs(node->self->work, probe);
        for (const RunRequest *run = node->run_requests; run; run = run->next)
            in_use |= run->state == RUN_RUNNING && run->probes.chosen[probe];
        if (in_use && new_place(commands, &fresh->commands, probe) == GONE)
            return probe_name(commands, probe);
    }
    return NULL;
}

static void move_states(Component *self, const ProbeId places[N_PROBES])
{
    AUTO_FREE ProbeState *states = xmemdup(self->probes, N_PROBES, sizeof *states);
    memset(self->probes, 0, sizeof self->probes);
    for (ProbeId probe = 0; probe < N_PROBES; probe++)
        if (places[probe] == GONE)
            result_clear(&states[probe].last);
        else
            self->probes[places[probe]] = states[probe];

    for (size_t i = self->n_faults; i-- > 0;) {
        Fault *fault = &self->faults[i];
        if (fault->source < N_PROBES && places[fault->source] == GONE)
            fault_remove_at(self, i);
        else if (fault->source < N_PROBES)
            fault->source = places[fault->source];
    }
    if (self->work) /* reconfigure_obstacle() has seen to it that its probe remains */
        self->work->job.probe = places[self->work->job.probe];
}

static void move_steps(RunRequest *run, const ProbeId places[N_PROBES])
{
    size_t kept = 0;
    for (size_t i = 0; i < run->n_steps; i++) {
        Step step = run->steps[i];
        step.probe = places[step.probe];
        if (step.probe == GONE)
            result_clear(&step.result);
        else
            run->steps[kept++] = step;
    }
    run->n_steps = kept;
    const ProbeChoice before = run->probes;
    run->probes = (ProbeChoice){0};
    for (ProbeId probe = 0; probe < N_PROBES; probe++)
        if (places[probe] != GONE) {
            run->probes.chosen[places[probe]] = before.chosen[probe];
            run->probes.named[places[probe]] = before.named[probe];
        }
}

void reconfigure_commands(Node *node, const TextList *before)
{
    ProbeId places[N_PROBES];
    for (ProbeId probe = 0; probe < N_PROBES; probe++)
        places[probe] = new_place(before, &node->policy->commands, probe);
    move_states(node->self, places);
    for (RunRequest *run = node->run_requests; run; run = run->next)
        move_steps(run, places);
}

/* A heavy probe keeps to its new interval. A light one may be due sooner, for a follow-up. */
static void follow_interval(ProbeState *state, ProbeId probe, uint64_t interval_usec, Instant now)
{
    const uint64_t ago_usec = now.wall_usec - MIN(state->ran_wall_usec, now.wall_usec);
    const uint64_t due_usec = now.boot_usec + interval_usec - MIN(ago_usec, interval_usec);
    state->due_usec = probe_has(probe, PROBE_IS_LIGHT) ? MIN(state->due_usec, due_usec) : due_usec;
}

static void follow_intervals(const Policy *policy, const Policy *before, Component *owner,
                             Instant now)
{
    for (ProbeId probe = 0; probe < N_PROBES; probe++) {
        const ProbeId old = new_place(&policy->commands, &before->commands, probe);
        const uint64_t interval_usec = policy->probes[probe].interval_usec;
        if (old != GONE && interval_usec != before->probes[old].interval_usec &&
            interval_usec != USEC_NEVER)
            follow_interval(&owner->probes[probe], probe, interval_usec, now);
    }
}

void reconfigure_node(Node *node, const Policy *before, Instant now)
{
    const Policy *policy = node->policy;
    reconfigure_commands(node, &before->commands);
    follow_intervals(policy, before, node->self, now);
    ports_judge(node, now);
    for (size_t i = 0; i < node->n_known; i++) {
        Device *device = node->devices[i];
        follow_intervals(policy, before, &device->base, now);
        if (policy->telemetry_usec < before->telemetry_usec)
            device->sensing.due_usec = 0;
        else if (policy->telemetry_usec == USEC_NEVER && before->telemetry_usec != USEC_NEVER)
            device_forget_readings(device, now);
        /* Idle time that the old interval allowed must not make it stale under the new. */
        if (policy->probes[PROBE_CORRECTNESS].interval_usec <
            before->probes[PROBE_CORRECTNESS].interval_usec) {
            device_update_activity(device, now);
            device->idle_unchecked_usec = 0;
        }
    }
}
