#include "model/job.h"

#include "base/strbuf.h"

ShortText option_field(const OptionSpec *option)
{
    ShortText field;
    TEXT_FORMAT(field.text, "%s%s", option->key, option->type == OPTION_DURATION ? "_usec" : "");
    return field;
}

Job job_make(ProbeId probe, json_t *options)
{
    const Tiling *tiling = tiling_named(json_get_text(options, "tiling"));
    return (Job){
        .probe = probe,
        .options = json_incref(options),
        .size = json_get_u64(options, "size"),
        .size_is_pinned = json_get_u64(options, "size") != 0,
        .iterations = json_get_u32(options, "iterations"),
        .duration_usec = json_get_u64(options, "duration_usec"),
        .tiling = tiling,
        .tiling_is_pinned = tiling != NULL,
        .tuning_usec = json_get_u64(options, "tuning_usec"),
    };
}

Job job_copy(const Job *job)
{
    json_incref(job->options);
    return *job;
}

void job_clear(Job *job)
{
    json_decref(job->options);
    job->options = NULL;
}

json_t *job_to_json(const Job *job)
{
    json_t *json = job->options ? json_copy(job->options) : json_object();
    json_put_text(json, "probe", probe_spec(job->probe)->name);
    json_put_u64_string(json, "seed", job->seed);
    json_put_u64(json, "timeout_usec", job->timeout_usec);
    json_put_u64(json, "size", job->size);
    json_put_bool(json, "size_is_pinned", job->size_is_pinned);
    json_put_u64(json, "iterations", job->iterations);
    json_put_u64(json, "duration_usec", job->duration_usec);
    json_put_text(json, "tiling", tiling_name(job->tiling));
    json_put_bool(json, "tiling_is_pinned", job->tiling_is_pinned);
    json_put_u64(json, "tuning_usec", job->tuning_usec);
    json_put_bool(json, "omits_unit_ids", job->omits_unit_ids);
    json_put_bool(json, "keeps_to_qualified", job->keeps_to_qualified);
    json_put_bool(json, "checks_runtime", job->checks_runtime);
    json_put(json, "proven", fingerprints_to_json(&job->qualified));
    json_put(json, "barred", fingerprints_to_json(&job->disabled));
    json_put_bool(json, "yields", job->yields);
    json_put_bool(json, "skips_exclusive", job->skips_exclusive);
    json_put_bool(json, "blind", job->blind);
    return json;
}

bool job_from_json(const json_t *json, Job *ret)
{
    const char *name = json_get_text(json, "probe");
    ProbeId probe = PROBE_COMMAND;
    if (!text_equal(name, probe_spec(probe)->name) && !probe_from_name(NULL, name, &probe))
        return false;
    AUTO_JSON json_t *options = json_deep_copy(json);
    *ret = job_make(probe, options);
    ret->seed = json_get_u64_string(json, "seed");
    ret->timeout_usec = json_get_u64(json, "timeout_usec");
    ret->size_is_pinned = json_get_bool(json, "size_is_pinned");
    ret->tiling_is_pinned = json_get_bool(json, "tiling_is_pinned");
    ret->omits_unit_ids = json_get_bool(json, "omits_unit_ids");
    ret->keeps_to_qualified = json_get_bool(json, "keeps_to_qualified");
    ret->checks_runtime = json_get_bool(json, "checks_runtime");
    ret->qualified = fingerprints_from_json(json_object_get(json, "proven"));
    ret->disabled = fingerprints_from_json(json_object_get(json, "barred"));
    ret->yields = json_get_bool(json, "yields");
    ret->skips_exclusive = json_get_bool(json, "skips_exclusive");
    ret->blind = json_get_bool(json, "blind");
    return true;
}

char *job_replay_command(const Job *job, const char *device_id)
{
    const ProbeSpec *spec = probe_spec(job->probe);
    AUTO_JSON json_t *json = job_to_json(job);
    StrBuf command = {0};
    strbuf_printf(&command, "gpuwatchd --once %s --devices %s --seed %s", spec->name, device_id,
                  format_u64(job->seed).text);
    for (const OptionSpec *option = spec->options; option->key; option++) {
        const ShortText field = option_field(option);
        const char *text = json_get_text(json, field.text);
        const uint64_t number = json_get_u64(json, field.text);
        if (!*text && !number)
            continue;
        strbuf_printf(&command, " --set probe.%s.%s=", spec->name, option->key);
        if (option->type == OPTION_DURATION)
            strbuf_printf(&command, "%sms", format_u64(number / USEC_PER_MSEC).text);
        else
            strbuf_add(&command, *text ? text : format_u64(number).text);
    }
    return strbuf_take(&command);
}
