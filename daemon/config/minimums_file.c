#include "config/minimums_file.h"

#include "base/quantity.h"
#include "base/strbuf.h"
#include "config/ini_file.h"
#include "model/probe.h"

#include <limits.h>
#include <string.h>

#define MAX_MINIMUMS 4096
#define BLANKS " \t"

static bool fail_with_nearest_rate(const char *key, Error *error)
{
    char nearest[96] = "", name[96];
    unsigned least = UINT_MAX;
    for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++)
        for (const RateSpec *rate = probe_spec(probe)->rates; rate->name; rate++) {
            TEXT_FORMAT(name, "%s.%s", probe_spec(probe)->name, rate->name);
            const unsigned distance = text_distance(key, strchr(key, '.') ? name : rate->name);
            if (distance < least)
                TEXT_COPY(nearest, name);
            least = MIN(least, distance);
        }
    return FAIL(error, "there is no rate \"%.80s\"; did you mean %s?", key, nearest);
}

static bool parse_rate(const char *key, Minimum *minimum, Error *error)
{
    AUTO_FREE char *probe = xstrdup(key);
    char *rate = probe;
    strsep(&rate, ".");
    if (rate && probe_from_name(NULL, probe, &minimum->probe))
        for (const RateSpec *rates = probe_spec(minimum->probe)->rates; rates[minimum->rate].name;
             minimum->rate++)
            if (strcasecmp(rates[minimum->rate].name, rate) == 0)
                return true;
    return fail_with_nearest_rate(key, error);
}

/* Cuts the next word out of `*rest`, in place. Empty at the end. */
static char *take_word(char **rest)
{
    char *word = *rest + strspn(*rest, BLANKS);
    *rest = word + strcspn(word, BLANKS);
    if (**rest)
        *(*rest)++ = '\0';
    return word;
}

static bool parse_key(const char *text, size_t length, ConditionKey *ret, Error *error)
{
    AUTO_STRBUF StrBuf names = {0};
    for (*ret = 0; *ret < N_CONDITION_KEYS; ++*ret) {
        const char *name = condition_key_names[*ret];
        if (strlen(name) == length && strncasecmp(name, text, length) == 0)
            return true;
        strbuf_printf(&names, "%s%s", names.length ? ", " : "", name);
    }
    return FAIL(error, "there is no condition \"%.*s\"; use one of %s", (int)MIN(length, 40), text,
                strbuf_text(&names));
}

/* A misspelled word would switch the floor off in silence. Engines and inputs are left open. */
static bool check_word(const Condition *condition, Error *error)
{
    static const char *const words[N_CONDITION_KEYS] = {
        [CONDITION_BACKEND] = "opencl, cuda, nccl, rccl",
        [CONDITION_FORMAT] = "fp64, fp32, tf32, fp16, bf16, int8, fp8, fp8_ocp, fp8_fnuz",
        [CONDITION_LIBRARY] = "cuBLASLt, hipBLASLt, CLBlast",
        [CONDITION_LOAD] = "mixed, fp32, matrix, pulse",
        [CONDITION_PATH] = "direct, host",
    };
    if (!words[condition->key])
        return true;
    AUTO_TEXT_LIST TextList choices = {0};
    text_list_split(&choices, words[condition->key], ",");
    for (size_t i = 0; i < choices.count; i++)
        if (strcasecmp(choices.items[i], condition->text) == 0)
            return true;
    return FAIL(error, "there is no %s \"%s\"; use one of %s", condition_key_names[condition->key],
                condition->text, words[condition->key]);
}

static bool parse_condition(char **rest, Condition *condition, Error *error)
{
    *rest += strspn(*rest, BLANKS);
    const size_t length = strcspn(*rest, BLANKS "<>=!");
    if (!parse_key(*rest, length, &condition->key, error))
        return false;
    *rest += length + strspn(*rest + length, BLANKS);
    const bool is_number = condition_is_number(condition->key);
    const char *sign = is_number ? ">=" : "=";
    if (text_starts_with(*rest, sign)) {
        *rest += strlen(sign);
        const char *word = take_word(rest);
        TEXT_COPY(condition->text, word);
        if (*word && strlen(word) < sizeof condition->text && !strpbrk(word, "=\"',") &&
            (!is_number || parse_size(word, &condition->at_least)))
            return check_word(condition, error);
    }
    return FAIL(error, "write the condition as %s %s %s", condition_key_names[condition->key], sign,
                is_number ? "NUMBER, such as 8 or 8GiB" : "WORD, with no quotes");
}

static bool parse_floor(char *rest, Minimum *minimum, Error *error)
{
    const char *unit = probe_unit(probe_spec(minimum->probe)->rates[minimum->rate].name);
    const char *number = take_word(&rest);
    if (strcasecmp(number, "off") != 0 && !parse_decimal(number, &minimum->value))
        return FAIL(error, "a floor is off, or a plain number of %s such as 1905.5, not \"%.40s\"",
                    unit, number);
    for (const char *word; *(word = take_word(&rest)); minimum->n_conditions++) {
        const char *joiner = minimum->n_conditions ? "and" : "if";
        if (strcasecmp(word, joiner) != 0)
            return FAIL(error,
                        "expected \"%s\" or the line's end, not \"%.40s\"; a floor is in %s, and "
                        "written with no unit",
                        joiner, word, unit);
        if (minimum->n_conditions == MAX_CONDITIONS)
            return FAIL(error, "a floor has at most %d conditions", MAX_CONDITIONS);
        if (!parse_condition(&rest, &minimum->conditions[minimum->n_conditions], error))
            return false;
    }
    return true;
}

static size_t find_or_add_section(TextList *headings, const char *heading)
{
    for (size_t i = 0; i < headings->count; i++)
        if (strcasecmp(headings->items[i], heading) == 0)
            return i;
    text_list_add(headings, heading);
    return headings->count - 1;
}

static bool is_repeat(const Minimums *minimums, const Minimum *minimum)
{
    AUTO_FREE char *conditions = minimum_describe_conditions(minimum);
    for (size_t i = 0; i < minimums->count; i++) {
        const Minimum *other = &minimums->items[i];
        if (other->section != minimum->section || other->probe != minimum->probe ||
            other->rate != minimum->rate)
            continue;
        AUTO_FREE char *others = minimum_describe_conditions(other);
        if (strcasecmp(others, conditions) == 0)
            return true;
    }
    return false;
}

static bool take_pair(const IniPair *pair, void *context, Error *error)
{
    Minimums *minimums = context;
    if (!*pair->section)
        return FAIL(error,
                    "a floor goes under a part of a GPU's name, such as [H100 80GB HBM3], or "
                    "under [" MINIMUMS_ANY_MODEL "] for any");
    if (strpbrk(pair->section, "*?\"") && !text_equal(pair->section, MINIMUMS_ANY_MODEL))
        return FAIL(error, "[%s] must be a plain part of a GPU's name, with no quotes or wildcards",
                    pair->section);
    if (minimums->count == MAX_MINIMUMS)
        return FAIL(error, "a file has at most %d floors", MAX_MINIMUMS);
    Minimum minimum = {.section = find_or_add_section(&minimums->headings, pair->section)};
    if (!parse_rate(pair->key, &minimum, error) || !parse_floor(pair->value, &minimum, error))
        return false;
    if (is_repeat(minimums, &minimum))
        return FAIL(error, "%s is set twice under [%s]", pair->key, pair->section);
    minimums->items = xreallocarray(minimums->items, minimums->count + 1, sizeof minimum);
    minimums->items[minimums->count++] = minimum;
    return true;
}

bool minimums_read_file(Minimums *out, const char *path, Error *error)
{
    return ini_read_file(path, "health.minimums", take_pair, out, error) &&
           (out->count ||
            FAIL(error, "%s has no floors; add some, or unset health.minimums", path));
}
