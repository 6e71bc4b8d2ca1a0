#include "ctl/compare/comparison.h"

#include "ctl/client/host_list.h"
#include "model/result.h"

#include <string.h>

const char *const verdict_names[N_VERDICTS] = {"accept", "incomplete", "reject"};

void *array_grow(void *array, size_t count, size_t size)
{
    const bool is_full = (count & (count - 1)) == 0;
    return is_full ? xreallocarray(array, MAX(2 * count, 1), size) : array;
}

Comparison comparison_new(double tolerance)
{
    return (Comparison){.tolerance = tolerance,
                        .texts = json_object(),
                        .series_by_key = json_object(),
                        .differences = json_array()};
}

void comparison_clear(Comparison *comparison)
{
    EACH_REPORT (report, comparison) {
        EACH_OWNER (owner, report)
            free(owner->samples);
        free(report->owners);
        free(report->findings);
        free(report);
    }
    for (size_t i = 0; i < comparison->n_series; i++) {
        json_decref(comparison->series[i]->conditions);
        free(comparison->series[i]->points);
        free(comparison->series[i]);
    }
    free(comparison->reports);
    free(comparison->series);
    json_decref(comparison->texts);
    json_decref(comparison->series_by_key);
    json_decref(comparison->differences);
}

const char *comparison_intern(Comparison *comparison, const char *text)
{
    char clean[2 * MESSAGE_SIZE];
    text_clean(clean, sizeof clean, text, strlen(text));
    if (!json_object_get(comparison->texts, clean))
        json_put(comparison->texts, clean, NULL);
    return json_object_iter_key(json_object_iter_at(comparison->texts, clean));
}

Report *comparison_add_report(Comparison *comparison, const char *file)
{
    Report *report = xcalloc(1, sizeof *report);
    *report = (Report){.file = file, .host = ""};
    APPEND(comparison->reports, comparison->n_reports, report);
    return report;
}

Series *comparison_series(Comparison *comparison, const char *model, ProbeId probe, size_t rate,
                          json_t *conditions)
{
    AUTO_FREE char *dumped = json_dumps(conditions, JSON_COMPACT);
    AUTO_FREE char *key = xasprintf("%d %zu %s %s", probe, rate, dumped, model);
    const json_t *known = json_object_get(comparison->series_by_key, key);
    if (known)
        return comparison->series[json_integer_value(known)];

    const ProbeSpec *spec = probe_spec(probe);
    AUTO_FREE char *name = xasprintf("%s.%s", spec->name, spec->rates[rate].name);
    Series *series = xcalloc(1, sizeof *series);
    *series = (Series){.model = model,
                       .name = comparison_intern(comparison, name),
                       .probe = probe,
                       .rate = rate,
                       .conditions = json_incref(conditions)};
    json_put_u64(comparison->series_by_key, key, comparison->n_series);
    series->key = comparison_intern(comparison, key);
    APPEND(comparison->series, comparison->n_series, series);
    return series;
}

void report_add_finding(Comparison *comparison, Report *report, const Owner *owner, Verdict verdict,
                        const char *code, const char *format, ...)
{
    char message[2 * MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    text_vformat(message, sizeof message, format, args);
    va_end(args);
    const Finding finding = {verdict, owner && !owner->is_node ? owner : NULL,
                             comparison_intern(comparison, code),
                             comparison_intern(comparison, message)};

    /* Worst first, and otherwise in the order that they were found. */
    APPEND(report->findings, report->n_findings, finding);
    for (size_t i = report->n_findings - 1; i > 0 && report->findings[i - 1].verdict < verdict; i--)
        SWAP(report->findings[i - 1], report->findings[i]);
}

Verdict report_verdict(const Report *report)
{
    return report->n_findings ? report->findings[0].verdict : VERDICT_ACCEPT;
}

const char *report_name(const Report *report)
{
    return *report->host ? report->host : report->file;
}

static int compare_reports(const void *left, const void *right)
{
    const Report *a = *(Report *const *)left, *b = *(Report *const *)right;
    const int verdict = (int)report_verdict(b) - (int)report_verdict(a);
    const int name = strverscmp(report_name(a), report_name(b));
    return verdict ? verdict : name ? name : strverscmp(a->file, b->file);
}

static int compare_series(const void *left, const void *right)
{
    const Series *a = *(Series *const *)left, *b = *(Series *const *)right;
    /* The last makes the order the same whichever report was read first. */
    return a->model != b->model         ? strcmp(a->model, b->model)
           : a->probe != b->probe       ? (int)a->probe - (int)b->probe
           : a->rate != b->rate         ? (int)a->rate - (int)b->rate
           : a->n_points != b->n_points ? (a->n_points < b->n_points) - (a->n_points > b->n_points)
                                        : strverscmp(b->key, a->key);
}

void comparison_sort_reports(Comparison *comparison)
{
    if (comparison->n_reports)
        qsort(comparison->reports, comparison->n_reports, sizeof(Report *), compare_reports);
}

void comparison_sort_series(Comparison *comparison)
{
    if (comparison->n_series)
        qsort(comparison->series, comparison->n_series, sizeof(Series *), compare_series);
    json_object_clear(comparison->series_by_key);
}

size_t comparison_count(const Comparison *comparison, Verdict verdict)
{
    size_t count = 0;
    EACH_REPORT (report, comparison)
        count += report_verdict(report) == verdict;
    return count;
}

char *comparison_hosts(const Comparison *comparison, Verdict verdict)
{
    /* A host may have a file that cannot be read beside one that can. */
    AUTO_JSON json_t *has_worse = json_object();
    EACH_REPORT (report, comparison)
        if (!report->is_repeat && report_verdict(report) > verdict)
            json_put_bool(has_worse, report->host, true);
    AUTO_TEXT_LIST TextList hosts = {0};
    EACH_REPORT (report, comparison)
        if (*report->host && !report->is_repeat && report_verdict(report) == verdict &&
            !json_get_bool(has_worse, report->host))
            text_list_add(&hosts, report->host);
    return host_list_fold(&hosts, FOLD_FOR_SLURM);
}
