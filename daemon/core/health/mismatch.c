#include "core/health/mismatch.h"

static void qualify(Node *node, Component *owner, uint64_t fingerprint)
{
    if (!fingerprint || fingerprints_contain(&owner->qualified, fingerprint))
        return;
    fingerprints_add(&owner->qualified, fingerprint);

    /* Where this code failed on a sibling, the compiler can no longer be blamed. */
    for (size_t i = 0; i < node->n_listed && !node->policy->once; i++)
        for (ProbeId probe = 0; probe < N_PROBES; probe++) {
            ProbeState *other = &node->devices[i]->base.probes[probe];
            if (other->last.outcome == OUTCOME_FAIL && other->last.fingerprint == fingerprint)
                other->due_usec = 0;
        }
}

void mismatch_note_code(Node *node, const Work *work, const Result *result)
{
    const FingerprintSet qualified = fingerprints_from_json(result->qualified);
    for (uint32_t i = 0; i < qualified.count; i++)
        qualify(node, work->owner, qualified.items[i]);
    if (result->outcome == OUTCOME_PASS)
        qualify(node, work->owner, result->fingerprint);
    if (result->disabled)
        fingerprints_add(&work->owner->disabled, result->disabled);
}

bool mismatch_blames_software(const Node *node, const Component *owner, const Result *result)
{
    const FingerprintSet qualified = node_qualified(node, owner);
    const Mismatch mismatch = mismatch_read(result->evidence);
    return qualification_blames_software(&qualified, result->fingerprint,
                                         mismatch.is_systematic || mismatch.is_untried);
}

/* A burn takes a new seed every few seconds, and its iterations count the launches of one engine.
 */
static void narrow_load(Job *replay, const Mismatch *mismatch)
{
    replay->seed = mismatch->seed;
    if (!mismatch->is_of_matrix_kernel)
        return;
    AUTO_JSON json_t *shared = replay->options;
    replay->options = json_copy(shared);
    json_put_text(replay->options, "load", burn_load_names[BURN_MATRIX]);
}

/* The job that reaches the launch that went wrong, on the same inputs. The caller clears it. */
static Job replay_job(const Job *job, const Result *result)
{
    const Mismatch mismatch = mismatch_read(result->evidence);
    Job replay = job_copy(job);
    if (job->probe != PROBE_CORRECTNESS) {
        replay.size = mismatch.size;
        replay.size_is_pinned = true;
    }
    if (job->probe != PROBE_CORRECTNESS || job->duration_usec)
        replay.iterations = mismatch.launch + 1;
    if (probe_has(job->probe, PROBE_FILLS_DURATION))
        narrow_load(&replay, &mismatch);
    if (probe_has(job->probe, PROBE_IS_TILED)) {
        replay.tiling = mismatch.tiling;
        replay.tiling_is_pinned = replay.tiling != NULL;
        replay.tuning_usec = 0;
    }
    return replay;
}

char *mismatch_replay_command(const Device *device, const Job *job, const Result *result)
{
    Job replay = replay_job(job, result);
    AUTO_FREE char *command = job_replay_command(&replay, device->base.id);
    job_clear(&replay);
    return xasprintf("%s%s", command,
                     device->facts.type == DEVICE_CPU ? " --set devices.types=all" : "");
}

/* One mismatch, and what is made of it. */
typedef struct Case {
    Device *device;
    ProbeId probe;
    const char *message;
    json_t *evidence;
    Instant now;
} Case;

static void raise_fault(const Case *found, ReasonCode code, const char *conclusion)
{
    fault_set_evidence(fault_raise(&found->device->base, code, found->probe, found->now,
                                   "%s: %s; %s", probe_spec(found->probe)->name, found->message,
                                   conclusion),
                       found->evidence);
}

static void blame_device(const Case *found, const char *conclusion)
{
    raise_fault(found, REASON_WRONG_RESULT, conclusion);
    reason_drop(&found->device->base, REASON_SUSPECT_RESULT);
    reason_drop(&found->device->base, REASON_CANNOT_PROBE);
}

static void suspect_device(const Case *found, const char *conclusion)
{
    raise_fault(found, REASON_SUSPECT_RESULT, conclusion);
    found->device->clean_usec = 0;
}

static void blame_compiler(const Case *found)
{
    raise_fault(found, REASON_CANNOT_PROBE,
                mismatch_read(found->evidence).is_systematic
                    ? "it is wrong in the same way everywhere and has never passed with this "
                      "driver, so suspect the compiler first and try another driver version"
                    : "it has never passed through CUDA with this driver, so either the compiler "
                      "or the device is at fault; try another card, or devices.backend=opencl");
}

static void judge_first(const Node *node, const Case *found, const Job *job, const Result *result)
{
    Device *device = found->device;
    const bool blames_compiler = mismatch_blames_software(node, &device->base, result);
    if (device_has(device, REASON_WRONG_RESULT))
        return;
    if (!blames_compiler && device_has(device, REASON_SUSPECT_RESULT)) {
        blame_device(found, "it is the second mismatch within 7 days, so do not use this device");
        return;
    }

    device->rerun = (Rerun){
        .pending = true,
        .job = replay_job(job, result),
        .blames_compiler = blames_compiler,
        .fingerprint = result->fingerprint,
        .evidence = json_incref(result->evidence),
    };
    TEXT_COPY(device->rerun.message, result->message);
    if (blames_compiler)
        blame_compiler(found);
    else
        suspect_device(found, "it is being run again");
}

static void judge_rerun(const Node *node, const Case *found, const Result *result)
{
    Device *device = found->device;
    const Rerun *rerun = &device->rerun;
    const Case first = {device, rerun->job.probe, rerun->message, rerun->evidence, found->now};
    if (result->outcome == OUTCOME_PASS)
        suspect_device(&first,
                       "it did not repeat on the same inputs; one more condemns the device");
    else if (result->outcome != OUTCOME_FAIL) {
        if (!rerun->blames_compiler)
            suspect_device(&first, "it could not be run again; one more condemns the device");
    } else if (rerun->blames_compiler && mismatch_blames_software(node, &device->base, result) &&
               (mismatch_read(result->evidence).is_untried ||
                text_equal(mismatch_read(rerun->evidence).signature,
                           mismatch_read(result->evidence).signature)))
        blame_compiler(found);
    else
        blame_device(found, "it went wrong again in a fresh process, so do not use this device");
    device_cancel_rerun(device);
}

void mismatch_judge(const Node *node, Device *device, const Job *job, const Result *result,
                    Instant now)
{
    const Case found = {device, job->probe, result->message, result->evidence, now};
    /* Under another compiler, the re-run says nothing about what the first one did. */
    if (device->rerun.blames_compiler && result->fingerprint != device->rerun.fingerprint)
        device_cancel_rerun(device);
    if (device->rerun.pending)
        judge_rerun(node, &found, result);
    else if (result->outcome == OUTCOME_FAIL)
        judge_first(node, &found, job, result);
}
