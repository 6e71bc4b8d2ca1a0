#include "ctl/compare/floors.h"

#include "ctl/compare/outliers.h"
#include "ctl/compare/slots.h"
#include "model/acceptance/minimums.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define MAX_HEADING_BYTES 100
#define MAX_CONDITION_BYTES ((int)sizeof(Condition){0}.text - 1)

/* The bytes at its start that the file's syntax can hold: letters, digits and `others`. */
static int plain_length(const char *text, const char *others, int limit)
{
    int length = 0;
    while (length < limit && text[length] &&
           (isalnum((unsigned char)text[length]) || strchr(others, text[length])))
        length++;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return length;
}

/* A floor may have only a few, so those that change a rate most come first. A text is cut to its
 * first word, so that the floor outlasts a library's version. */
static void write_conditions(const json_t *conditions, StrBuf *out)
{
    static const ConditionKey keys[] = {CONDITION_LIBRARY, CONDITION_ENGINE,  CONDITION_LOAD,
                                        CONDITION_PATH,    CONDITION_DEVICES, CONDITION_SIZE,
                                        CONDITION_FORMAT,  CONDITION_BACKEND, CONDITION_INPUTS};
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(keys) && count < MAX_CONDITIONS; i++) {
        const char *key = condition_key_names[keys[i]], *joint = count ? "and" : "if";
        const char *text = json_get_text(conditions, key);
        const int length = plain_length(text, "_.-", MAX_CONDITION_BYTES);
        const uint64_t number = json_get_u64(conditions, key);
        if (number)
            strbuf_printf(out, " %s %s >= %s", joint, key, format_u64(number).text);
        else if (length)
            strbuf_printf(out, " %s %s = %.*s", joint, key, length, text);
        count += number || length;
    }
}

/* The limit that the good nodes give by themselves, and never so high that one of them would fail.
 */
static bool write_floor(const Comparison *comparison, const Series *series, StrBuf *out)
{
    AUTO_FREE Point *good = xcalloc(series->n_points + 1, sizeof *good);
    AUTO_FREE double *values = xcalloc(series->n_points + 1, sizeof *values);
    size_t count = 0;
    double slowest = INFINITY;
    for (size_t i = 0; i < series->n_points; i++) {
        const Sample *sample = point_sample(series->points[i]);
        const Owner *owner = series->points[i].owner;
        /* A MIG instance has its card's name, so its floor would apply to whole cards. */
        if (report_verdict(owner->report) == VERDICT_REJECT || owner->is_instance ||
            sample_is_far_below_the_fast(sample))
            continue;
        good[count] = series->points[i];
        values[count++] = sample->value;
        slowest = fmin(slowest, sample->value);
    }
    if (!points_are_enough(good, count))
        return false;

    double median, limit;
    outliers_measure(comparison, values, count, &median, &limit);
    const int exponent = (int)floor(log10(fmin(limit, slowest))) - 2; /* for three digits */
    const double step = pow(10, exponent);
    strbuf_printf(out, "# %zu results, with a median of %s\n%s = %.*f", count,
                  series_format(series, median).text, series->name, MAX(-exponent, 0),
                  floor(fmin(limit, slowest) / step) * step);
    write_conditions(series->conditions, out);
    strbuf_add(out, "\n");
    return true;
}

/* Of the series of one rate, which begin at `first`: the largest. But a floor cannot name a slot,
 * so if some slots are slower, it must suit the slowest. */
static const Series *choose_series(const Comparison *comparison, size_t first)
{
    const Series *chosen = comparison->series[first];
    for (size_t i = first + 1;
         i < comparison->n_series && series_share_rate(comparison->series[i], chosen); i++)
        if (json_object_get(comparison->series[i]->conditions, CONDITION_SLOT) &&
            comparison->series[i]->median < chosen->median)
            chosen = comparison->series[i];
    return chosen;
}

size_t floors_write(const Comparison *comparison, StrBuf *out)
{
    strbuf_add(out,
               "# Floors that gpuwatchctl compare learned from the nodes that it did not reject.\n"
               "# To apply them, set health.minimums to this file.\n");
    const char *model = NULL;
    size_t count = 0;
    for (size_t i = 0; i < comparison->n_series; i++) {
        const Series *series = comparison->series[i];
        const int heading = plain_length(series->model, " _.,:+-()/@", MAX_HEADING_BYTES);
        AUTO_STRBUF StrBuf lines = {0};
        if ((i && series_share_rate(comparison->series[i - 1], series)) || heading == 0 ||
            !write_floor(comparison, choose_series(comparison, i), &lines))
            continue;
        if (series->model != model)
            strbuf_printf(out, "\n[%.*s]\n", heading, series->model);
        strbuf_add(out, strbuf_text(&lines));
        model = series->model;
        count++;
    }
    return count;
}
