#include "model/probe.h"

#include "base/strbuf.h"

#include <strings.h>

const ProbeInfo probe_table[N_PROBES] = {
    [PROBE_CORRECTNESS] = {.name = "correctness"},
    [PROBE_THROUGHPUT] = {.name = "throughput", .timed = true},
    [PROBE_BANDWIDTH] = {.name = "bandwidth"},
    [PROBE_TRANSFER] = {.name = "transfer"},
    [PROBE_MEMORY] = {.name = "memory"},
    [PROBE_ATTENTION] = {.name = "attention"},
    [PROBE_LLM] = {.name = "llm"},
    [PROBE_BURN] = {.name = "burn"},
    [PROBE_ALLREDUCE] = {.name = "allreduce"},
    [PROBE_STORAGE] = {.name = "storage"},
    [PROBE_COMMAND] = {.name = "command"},
};

bool probe_from_name(const char *name, ProbeKind *ret)
{
    for (ProbeKind probe = 0; probe < N_PROBES; probe++)
        if (strcasecmp(probe_table[probe].name, name) == 0) {
            *ret = probe;
            return true;
        }
    return false;
}

char *probe_names(void)
{
    StrBuf names = {0};
    for (ProbeKind probe = 0; probe < N_PROBES; probe++)
        strbuf_printf(&names, "%s%s", probe ? ", " : "", probe_table[probe].name);
    return strbuf_take(&names);
}

bool probe_parse(const char *name, ProbeKind *ret, Error *error)
{
    if (probe_from_name(name, ret))
        return true;
    AUTO_FREE char *names = probe_names();
    return FAIL(error, "there is no probe \"%.80s\"; choose from %s", name, names);
}

bool probe_choose(const TextList *names, ProbeChoice *ret, Error *error)
{
    ProbeChoice choice = {.named =
                              names->count ? 0 : 1U << PROBE_CORRECTNESS | 1U << PROBE_THROUGHPUT};
    for (size_t i = 0; i < names->count; i++) {
        ProbeKind probe;
        if (strcasecmp(names->items[i], "all") == 0)
            choice.chosen = (1U << N_PROBES) - 1;
        else if (probe_parse(names->items[i], &probe, error))
            choice.named |= 1U << probe;
        else
            return FAIL(error, "%s or all", error->text);
    }
    choice.chosen |= choice.named;
    *ret = choice;
    return true;
}

bool probe_is_chosen(ProbeChoice choice, ProbeKind probe)
{
    return choice.chosen & (1U << probe);
}

Decision probe_decision(ProbeChoice choice, ProbeKind probe, Outcome outcome)
{
    /* A device that cannot be checked at all must not pass for that. */
    const bool is_needed = probe == PROBE_CORRECTNESS || (choice.named & (1U << probe));
    if (outcome == OUTCOME_PASS || (outcome == OUTCOME_UNSUPPORTED && !is_needed))
        return DECISION_GO;
    return outcome == OUTCOME_FAIL ? DECISION_NO_GO : DECISION_CANNOT_TELL;
}

json_t *job_to_json(const Job *job)
{
    json_t *json = json_object();
    json_put_text(json, "probe", probe_table[job->probe].name);
    json_put_u64_string(json, "seed", job->seed);
    json_put_u64(json, "size", job->size);
    json_put_u64(json, "iterations", job->iterations);
    json_put_bool(json, "size_is_pinned", job->size_is_pinned);
    json_put_u64(json, "percent", job->percent);
    json_put_u64(json, "duration_usec", job->duration_usec);
    json_put_u64(json, "timeout_usec", job->timeout_usec);
    json_put_bool(json, "yields", job->yields);
    json_put_bool(json, "skips_exclusive", job->skips_exclusive);
    json_put_bool(json, "discount_load", job->discount_load);
    json_put_bool(json, "blind", job->blind);
    return json;
}

bool job_from_json(const json_t *json, Job *ret)
{
    ProbeKind probe;
    if (!probe_from_name(json_get_text(json, "probe"), &probe))
        return false;
    *ret = (Job){
        .probe = probe,
        .seed = json_get_u64_string(json, "seed"),
        .size = json_get_u64(json, "size"),
        .percent = json_get_u32(json, "percent"),
        .duration_usec = json_get_u64(json, "duration_usec"),
        .iterations = json_get_u32(json, "iterations"),
        .size_is_pinned = json_get_bool(json, "size_is_pinned"),
        .timeout_usec = json_get_u64(json, "timeout_usec"),
        .yields = json_get_bool(json, "yields"),
        .skips_exclusive = json_get_bool(json, "skips_exclusive"),
        .discount_load = json_get_bool(json, "discount_load"),
        .blind = json_get_bool(json, "blind"),
    };
    return true;
}
