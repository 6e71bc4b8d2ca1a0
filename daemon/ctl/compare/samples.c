#include "ctl/compare/samples.h"

#include "model/acceptance/minimums.h"

void samples_list_keys(TextList *keys)
{
    text_list_split(keys, "probes outcome values model kernel", " ");
    for (ConditionKey key = 0; key < N_CONDITION_KEYS; key++)
        text_list_add(keys, condition_key_names[key]);
    for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++) {
        const ProbeSpec *spec = probe_spec(probe);
        text_list_add(keys, spec->name);
        for (const ListSpec *list = spec->lists; list->name; list++)
            text_list_add(keys, list->keys[0]);
        for (const RateSpec *rate = spec->rates; rate->name; rate++) {
            text_list_add(keys, rate->list ? rate->list : rate->name);
            if (rate->field)
                text_list_add(keys, rate->field);
        }
    }
}

/* Those that a floor may name, and two more. A GPU's own kernel is none of them, since each GPU
 * picks the tiling that is fastest on it. */
static json_t *conditions_of(ProbeId probe, size_t rate, const Result *result,
                             const DeviceFacts *facts)
{
    json_t *conditions = minimums_conditions_of(probe, rate, result, facts);
    if (*json_get_text(result->values, "model"))
        json_put_text(conditions, "model", json_get_text(result->values, "model"));
    if (probe_spec(probe)->scope == SCOPE_HOST)
        json_put_text(conditions, "kernel", json_get_text(result->values, "kernel"));
    return conditions;
}

void samples_read(Comparison *comparison, Owner *owner, const json_t *document)
{
    const DeviceFacts facts = {.compute_units = json_get_u32(document, "compute_units")};
    for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++) {
        const json_t *json =
            json_get_object(json_get_object(document, "probes"), probe_spec(probe)->name);
        if (!text_equal(json_get_text(json, "outcome"), outcome_names[OUTCOME_PASS]))
            continue;
        /* The first release names no back end, and had only OpenCL. */
        const int backend = NAME_LOOKUP(backend_names, json_get_text(json, "backend"));
        const Result result = {.has_backend = probe_spec(probe)->scope != SCOPE_HOST,
                               .backend = backend < 0 ? BACKEND_OPENCL : (Backend)backend,
                               .values = json_get_object(json, "values")};
        const MeasuredRates measured = rates_read(probe, &result, true);
        for (size_t rate = 0; probe_spec(probe)->rates[rate].name; rate++) {
            if (measured.rates[rate].speed <= 0)
                continue;
            AUTO_JSON json_t *conditions = conditions_of(probe, rate, &result, &facts);
            APPEND(owner->samples, owner->n_samples,
                   (Sample){.series = comparison_series(comparison, owner->model, probe, rate,
                                                        conditions),
                            .value = measured.rates[rate].speed});
        }
    }
}
