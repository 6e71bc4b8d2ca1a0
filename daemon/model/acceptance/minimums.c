#include "model/acceptance/minimums.h"

#include "base/strbuf.h"

#include <ctype.h>
#include <string.h>

const char *const condition_key_names[N_CONDITION_KEYS] = {
    "backend", "engine", "format", "inputs",  "library",
    "load",    "path",   "size",   "devices", "compute_units",
};

void minimums_clear(Minimums *minimums)
{
    text_list_clear(&minimums->headings);
    free(minimums->items);
    *minimums = (Minimums){0};
}

/* A model's number is never cut, or L4 would match L40S. */
static bool is_part_of_name(const char *part, const char *name)
{
    const size_t length = strlen(part);
    for (const char *at = name; (at = strcasestr(at, part)); at++)
        if (!isdigit((unsigned char)part[length - 1]) || !isdigit((unsigned char)at[length]))
            return true;
    return false;
}

bool minimums_heading_matches(const char *heading, const DeviceFacts *facts)
{
    /* An instance has its card's name, and a fraction of its speed. */
    if (facts && facts_are_of_instance(facts) && !strcasestr(heading, "MIG"))
        return false;
    return text_equal(heading, MINIMUMS_ANY_MODEL) ||
           (facts && is_part_of_name(heading, facts->name));
}

bool minimums_have_section_for(const Minimums *minimums, const DeviceFacts *facts)
{
    for (size_t i = 0; i < minimums->headings.count; i++)
        if (minimums_heading_matches(minimums->headings.items[i], facts))
            return true;
    return false;
}

static uint64_t count_devices(const json_t *values)
{
    const json_t *peers = json_object_get(values, "peers");
    return peers ? json_array_size(peers) + 1 : json_array_size(json_object_get(values, "devices"));
}

json_t *minimums_conditions_of(ProbeId probe, size_t rate, const Result *result,
                               const DeviceFacts *facts)
{
    const json_t *entry = rate_find_entry(probe, rate, result->values);
    json_t *known = json_object();
    if (result->has_backend)
        json_put_text(known, "backend", backend_names[result->backend]);
    for (ConditionKey key = 0; key <= CONDITION_SIZE; key++) {
        const char *name = condition_key_names[key];
        json_t *value = json_object_get(entry, name);
        value = value ? value : json_object_get(result->values, name);
        if (condition_is_number(key) ? json_is_integer(value) : json_is_string(value))
            json_put_shared(known, name, value);
    }
    if (count_devices(result->values))
        json_put_u64(known, "devices", count_devices(result->values));
    if (facts && facts->compute_units)
        json_put_u64(known, "compute_units", facts->compute_units);
    return known;
}

char *minimum_describe_conditions(const Minimum *minimum)
{
    StrBuf text = {0};
    for (size_t i = 0; i < minimum->n_conditions; i++) {
        const Condition *each = &minimum->conditions[i];
        strbuf_printf(&text, "%s%s %s %s", i ? " and " : "", condition_key_names[each->key],
                      condition_is_number(each->key) ? ">=" : "=", each->text);
    }
    return strbuf_take(&text);
}

/* A text may go on after a whole word, as a library's name does with its version. */
static bool holds(const Condition *condition, const json_t *known)
{
    const char *key = condition_key_names[condition->key];
    if (condition_is_number(condition->key))
        return json_get_u64(known, key) >= condition->at_least;
    const char *text = json_get_text(known, key);
    const size_t length = strlen(condition->text);
    return strncasecmp(text, condition->text, length) == 0 && !isalnum((unsigned char)text[length]);
}

static bool all_hold(const Minimum *minimum, const json_t *known)
{
    for (size_t i = 0; i < minimum->n_conditions; i++)
        if (!holds(&minimum->conditions[i], known))
            return false;
    return true;
}

static size_t specificity(const char *heading)
{
    return text_equal(heading, MINIMUMS_ANY_MODEL) ? 0 : strlen(heading);
}

static bool outranks(const Minimums *minimums, MinimumMatch a, MinimumMatch b)
{
    if (!b.minimum || a.applies != b.applies)
        return !b.minimum || a.applies;
    const size_t of_a = specificity(minimums->headings.items[a.minimum->section]);
    const size_t of_b = specificity(minimums->headings.items[b.minimum->section]);
    return of_a != of_b ? of_a > of_b : a.minimum->value > b.minimum->value;
}

MinimumMatch minimums_find(const Minimums *minimums, ProbeId probe, size_t rate,
                           const json_t *known, const DeviceFacts *facts)
{
    MinimumMatch best = {0};
    for (size_t i = 0; i < minimums->count; i++) {
        const Minimum *each = &minimums->items[i];
        if (each->probe != probe || each->rate != rate ||
            !minimums_heading_matches(minimums->headings.items[each->section], facts))
            continue;
        const MinimumMatch match = {each, all_hold(each, known)};
        if (outranks(minimums, match, best))
            best = match;
    }
    return best.minimum && best.minimum->value > 0 ? best : (MinimumMatch){0};
}
