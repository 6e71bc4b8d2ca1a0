#include "model/measurement.h"

#include "base/util.h"

static const json_t *find_item(const ProbeSpec *spec, const RateSpec *rate, const json_t *values)
{
    for (const ListSpec *list = spec->lists; list->name; list++)
        JSON_EACH (entry, json_object_get(values, list->name))
            if (text_equal(list->name, rate->list) &&
                text_equal(json_get_text(entry, list->keys[0]), rate->item))
                return entry;
    return NULL;
}

static const json_t *find_slowest(const RateSpec *rate, const json_t *values)
{
    const json_t *slowest = NULL;
    JSON_EACH (entry, json_object_get(values, rate->list))
        if (!slowest || json_get_real(entry, rate->field) < json_get_real(slowest, rate->field))
            slowest = entry;
    return slowest;
}

const json_t *rate_find_entry(ProbeId probe, size_t rate, const json_t *values)
{
    const RateSpec *declared = &probe_spec(probe)->rates[rate];
    return !declared->list  ? NULL
           : declared->item ? find_item(probe_spec(probe), declared, values)
                            : find_slowest(declared, values);
}

MeasuredRates rates_read(ProbeId probe, const Result *result, bool has_every_peer)
{
    const ProbeSpec *spec = probe_spec(probe);
    const json_t *values = result->values;
    MeasuredRates measurement = {result, .size = json_get_u64(values, "size")};
    TEXT_COPY(measurement.kernel, json_get_text(values, "kernel"));
    for (size_t i = 0; spec->rates[i].name; i++) {
        const RateSpec *declared = &spec->rates[i];
        const json_t *item = rate_find_entry(probe, i, values);
        Rate *rate = &measurement.rates[i];
        rate->speed = !declared->list                    ? json_get_real(values, declared->name)
                      : declared->item || has_every_peer ? json_get_real(item, declared->field)
                                                         : 0;
        /* An item may have an engine and a size of its own. */
        rate->size = json_get_u64(item, "size") ? json_get_u64(item, "size") : measurement.size;
        TEXT_FORMAT(rate->kernel, "%s %s", json_get_text(item, "engine"), measurement.kernel);
        if (declared->condition && json_object_get(values, declared->condition))
            TEXT_FORMAT(rate->kernel, "%s %s", rate->kernel,
                        json_get_text(values, declared->condition));
        if (result->backend != BACKEND_OPENCL) /* whose stored baselines name no back end */
            TEXT_FORMAT(rate->kernel, "%s: %s", backend_names[result->backend], rate->kernel);
    }
    return measurement;
}

bool rates_are_empty(const MeasuredRates *measurement)
{
    for (size_t i = 0; i < MAX_RATES; i++)
        if (measurement->rates[i].speed > 0)
            return false;
    return true;
}

bool result_has_member(const Result *result, const char *device_id)
{
    JSON_EACH (peer, json_object_get(result->values, "peers"))
        if (text_equal(json_get_text(peer, "device"), device_id))
            return true;
    AUTO_TEXT_LIST TextList ranks = json_to_texts(json_object_get(result->values, "devices"));
    return text_list_contains(&ranks, device_id);
}

uint64_t result_count_mismatches(const Result *result)
{
    return result->outcome == OUTCOME_FAIL ? json_get_u64(result->values, "mismatches") : 0;
}

Mismatch mismatch_read(const json_t *evidence)
{
    return (Mismatch){
        .seed = json_get_u64_string(evidence, "seed"),
        .size = json_get_u64(evidence, "size"),
        .launch = json_get_u32(evidence, "launch"),
        .tiling = tiling_named(json_get_text(evidence, "kernel")),
        .is_of_matrix_kernel = json_object_get(evidence, "engine") != NULL,
        .is_systematic = json_get_bool(evidence, "systematic"),
        .is_untried = json_get_bool(evidence, "first_cuda_launch"),
        .is_shared = json_get_bool(evidence, "shared"),
        .signature = json_get_text(evidence, "signature"),
    };
}
