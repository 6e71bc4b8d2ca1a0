#include "core/health/minimum.h"

const DeviceFacts *minimum_model_of(const Node *node, const Component *owner)
{
    if (device_of(owner))
        return &device_of(owner)->facts;
    for (size_t i = 0; i < node->n_listed; i++)
        if (device_is_monitored(node->devices[i]) &&
            !facts_are_of_instance(&node->devices[i]->facts))
            return &node->devices[i]->facts;
    return NULL;
}

static double min_gflops_for(const Node *node, ProbeId probe, size_t rate)
{
    return probe_has(probe, PROBE_RATES_DEVICE) && rate == 0 ? node->policy->min_gflops : 0;
}

/* A slow device picks a smaller product or model by itself. Sizes in bytes do not go by speed. */
static bool chooses_size_by_speed(const Node *node, ProbeId probe)
{
    bool has_size = false;
    for (const OptionSpec *option = probe_spec(probe)->options; option->key; option++) {
        if (!text_equal(option->key, "size") && option->type != OPTION_SHAPES)
            continue;
        const json_t *set = json_object_get(node->policy->probes[probe].options, option->key);
        if (option->type == OPTION_BYTES || (set && !json_is_null(set)))
            return false;
        has_size = true;
    }
    return has_size;
}

Floor minimum_find(const Node *node, const Component *owner, ProbeId probe, size_t rate,
                   const Result *result)
{
    const Minimums *minimums = &node->policy->minimums;
    const DeviceFacts *model = minimum_model_of(node, owner);
    AUTO_JSON json_t *known = minimums_conditions_of(probe, rate, result, model);
    Floor floor = {.match = minimums_find(minimums, probe, rate, known, model)};
    if (chooses_size_by_speed(node, probe)) {
        json_put_u64(known, condition_key_names[CONDITION_SIZE], UINT32_MAX);
        const MinimumMatch at_any_size = minimums_find(minimums, probe, rate, known, model);
        floor.is_for_larger_size =
            at_any_size.applies &&
            (at_any_size.minimum != floor.match.minimum || !floor.match.applies);
        floor.match = at_any_size;
    }
    floor.value = MAX(floor.match.applies ? floor.match.minimum->value : 0,
                      min_gflops_for(node, probe, rate));
    return floor;
}

bool minimum_is_missed(const Node *node, const Component *owner, ProbeId probe, size_t rate,
                       const MeasuredRates *measured, char message[MESSAGE_SIZE])
{
    const double speed = measured->rates[rate].speed;
    if (speed <= 0)
        return false;
    const Floor floor = minimum_find(node, owner, probe, rate, measured->result);
    if (speed >= floor.value)
        return false;
    const char *name = probe_spec(probe)->rates[rate].name;
    if (floor.value == min_gflops_for(node, probe, rate))
        text_format(message, MESSAGE_SIZE, "%s GFLOP/s is below health.min_gflops, %.10g",
                    format_rate(speed).text, floor.value);
    else
        text_format(message, MESSAGE_SIZE, "%s.%s is %s %s, below the floor of %.10g for [%s]",
                    probe_spec(probe)->name, name, format_rate(speed).text, probe_unit(name),
                    floor.value,
                    node->policy->minimums.headings.items[floor.match.minimum->section]);
    return true;
}

TextList minimum_unmatched_sections(const Node *node)
{
    const TextList *headings = &node->policy->minimums.headings;
    TextList unmatched = {0};
    for (size_t i = 0; i < headings->count; i++) {
        bool matches = minimums_heading_matches(headings->items[i], NULL);
        for (size_t j = 0; j < node->n_listed; j++)
            matches |= minimums_heading_matches(headings->items[i], &node->devices[j]->facts);
        if (!matches)
            text_list_add(&unmatched, headings->items[i]);
    }
    return unmatched;
}
