#include "worker/harness/qualification.h"

#include "base/rng.h"
#include "worker/channel.h"

const char *qualification_mismatch_text(const Run *run)
{
    return backend_is_untried(run->facts->backend)
               ? "it is wrong from its first launch and has never passed through CUDA with this "
                 "driver, so suspect the software and try another version"
               : "it is wrong in the same way everywhere and has never passed with this driver, so "
                 "suspect the software and try another version";
}

uint64_t qualification_fingerprint(const Run *run, const char *const *texts)
{
    uint64_t hash = HASH_START;
    for (; *texts; texts++)
        hash = hash_text(hash, *texts);
    return run_fingerprint(run, hash);
}

bool qualification_excuses(const Run *run, uint64_t fingerprint, bool is_systematic)
{
    return qualification_blames_software(&run->job->qualified, fingerprint, is_systematic) &&
           qualification_blames_software(&run->qualified, fingerprint, is_systematic);
}

bool qualification_excuses_error(Run *run, uint64_t fingerprint, bool is_systematic)
{
    if (!run->result.disabled && qualification_excuses(run, fingerprint, is_systematic))
        run->result.disabled = fingerprint;
    return run->result.disabled != 0;
}

void part_conclude(Part *part, Outcome outcome, const char *format, ...)
{
    part->outcome = outcome;
    va_list args;
    va_start(args, format);
    text_vformat(part->message, sizeof part->message, format, args);
    va_end(args);
}

bool part_survives_error(Part *part, Run *run, uint64_t fingerprint, bool is_systematic)
{
    const char *cause = run->session->error_text;
    const bool follows_another = run->result.disabled != 0;
    if (session_lacks_memory(run->session) ||
        !qualification_excuses_error(run, fingerprint, is_systematic)) {
        part_conclude(part, OUTCOME_ERROR, "%s", cause);
        return false;
    }
    if (follows_another)
        part_conclude(part, OUTCOME_SKIPPED, "after another kernel's error, %s", cause);
    else
        part_conclude(part, OUTCOME_UNSUPPORTED, "its kernel does not run; try another driver: %s",
                      cause);
    session_forget_error(run->session);
    return true;
}

void qualification_announce(const Run *run, uint64_t fingerprint)
{
    if (qualification_excuses(run, fingerprint, true))
        channel_send(&(Message){.kind = MESSAGE_QUALIFYING, .qualifying = fingerprint});
}

bool qualification_begin(const Run *run, uint64_t fingerprint)
{
    if (qualification_excuses(run, fingerprint, true) &&
        (run->job->keeps_to_qualified || fingerprints_contain(&run->job->disabled, fingerprint)))
        return false;
    qualification_announce(run, fingerprint);
    return true;
}

void qualification_end(void)
{
    channel_send(&(Message){.kind = MESSAGE_QUALIFYING});
}

void qualification_grant(Run *run, uint64_t fingerprint)
{
    if (fingerprints_contain(&run->qualified, fingerprint))
        return;
    fingerprints_add(&run->qualified, fingerprint);
    json_decref(run->result.qualified);
    run->result.qualified = fingerprints_to_json(&run->qualified);
}

bool qualification_start_probe(Run *run, const char *kernel_name)
{
    run_start(run, kernel_name);
    run->is_qualifying = true;
    if (qualification_begin(run, run->result.fingerprint))
        return true;
    run_conclude(run, OUTCOME_UNSUPPORTED, "its kernel %s: " QUALIFICATION_DISABLED_TEXT,
                 kernel_name);
    return false;
}

void qualification_grant_probe(Run *run)
{
    if (!run->is_qualifying)
        return;
    run->is_qualifying = false;
    qualification_grant(run, run->result.fingerprint);
    qualification_end();
}
