#include "ctl/compare/gaps.h"

#include "base/strbuf.h"
#include "ctl/compare/outliers.h"
#include "model/probe.h"

/* A kind of gap in one report: its first case, and how many rates have it. */
typedef struct Gap {
    const Owner *owner;   /* of the first case */
    const Series *series; /* likewise */
    const Series *usual;  /* the largest series of that rate and model */
    double value;
    size_t n_rates;
    bool is_of_several; /* owners */
    const Series *last_usual;
} Gap;

typedef struct Gaps {
    Gap too_few, unlike, missing;
} Gaps;

char *series_unlike(const Series *series, const Series *other)
{
    AUTO_JSON json_t *all = json_copy(other->conditions);
    json_object_update(all, series->conditions);
    StrBuf text = {0};
    const char *key;
    json_t *either;
    json_object_foreach (all, key, either) {
        const json_t *value = json_object_get(series->conditions, key);
        if (!json_equal(value, json_object_get(other->conditions, key)))
            strbuf_printf(&text, "%s%s %s", text.length ? ", " : "", key,
                          json_is_integer(value)  ? format_u64(json_get_u64(all, key)).text
                          : json_is_string(value) ? json_string_value(value)
                                                  : "none");
    }
    return strbuf_take(&text);
}

static void note(Gap *gap, const Owner *owner, const Sample *sample, const Series *usual)
{
    if (gap->n_rates == 0)
        *gap = (Gap){.owner = owner,
                     .series = sample ? sample->series : usual,
                     .usual = usual,
                     .value = sample ? sample->value : 0};
    gap->n_rates += gap->last_usual != usual;
    gap->is_of_several |= gap->owner != owner;
    gap->last_usual = usual;
}

static const Sample *find_sample(const Owner *owner, const Series *like)
{
    for (size_t i = 0; i < owner->n_samples; i++)
        if (owner->samples[i].series->name == like->name)
            return &owner->samples[i];
    return NULL;
}

static bool could_have(const Owner *owner, const Series *series)
{
    return owner->report->is_compared && !owner->is_unmonitored && owner->model == series->model &&
           owner->is_node == probe_is_node_wide(series->probe);
}

static bool most_have(const Comparison *comparison, const Series *like)
{
    size_t owners = 0, having = 0;
    EACH_REPORT (report, comparison)
        EACH_OWNER (owner, report)
            if (could_have(owner, like)) {
                owners++;
                having += find_sample(owner, like) != NULL;
            }
    return 2 * having >= owners;
}

/* `usual` is the largest series of its rate and model. `gaps` has an element for each report. */
static void check_rate(const Comparison *comparison, const Series *usual, Gaps *gaps)
{
    const bool is_expected = most_have(comparison, usual);
    for (size_t i = 0; i < comparison->n_reports; i++)
        EACH_OWNER (owner, comparison->reports[i]) {
            if (!could_have(owner, usual))
                continue;
            const Sample *sample = find_sample(owner, usual);
            if (!sample && is_expected)
                note(&gaps[i].missing, owner, NULL, usual);
            else if (sample && sample->series->limit == 0)
                note(usual->limit > 0 ? &gaps[i].unlike : &gaps[i].too_few, owner, sample, usual);
        }
}

static void add_gap(Comparison *comparison, const Gap *gap, const char *code, const char *text)
{
    char others[64] = "";
    if (gap->n_rates > 1)
        TEXT_FORMAT(others, "; likewise %zu more rate%s", gap->n_rates - 1,
                    gap->n_rates > 2 ? "s" : "");
    report_add_finding(comparison, gap->owner->report, gap->is_of_several ? NULL : gap->owner,
                       VERDICT_INCOMPLETE, code, "%s%s", text, others);
}

static void add_gaps(Comparison *comparison, const Gaps *gaps)
{
    char text[MESSAGE_SIZE];
    const Gap *gap = &gaps->too_few;
    if (gap->n_rates) {
        TEXT_FORMAT(text,
                    "too few nodes to judge: %s of %s has %zu like result%s from %zu node%s, and "
                    "needs at least %d from %d nodes",
                    gap->series->name, gap->series->model, gap->series->n_points,
                    gap->series->n_points == 1 ? "" : "s", gap->series->n_nodes,
                    gap->series->n_nodes == 1 ? "" : "s", MIN_RESULTS, MIN_NODES);
        add_gap(comparison, gap, "too_few", text);
    }
    if ((gap = &gaps->unlike)->n_rates) {
        AUTO_FREE char *own = series_unlike(gap->series, gap->usual);
        AUTO_FREE char *usual = series_unlike(gap->usual, gap->series);
        TEXT_FORMAT(text, "%s cannot be compared: it was %s with %s, and most nodes' is %s with %s",
                    gap->series->name, series_format(gap->series, gap->value).text, own,
                    series_format(gap->usual, gap->usual->median).text, usual);
        add_gap(comparison, gap, "unlike_run", text);
    }
    if ((gap = &gaps->missing)->n_rates) {
        TEXT_FORMAT(text, "%s was measured on the other nodes, and not here", gap->series->name);
        add_gap(comparison, gap, "not_measured", text);
    }
}

static bool has_rates(const Report *report)
{
    EACH_OWNER (owner, report)
        if (owner->n_samples)
            return true;
    return false;
}

/* A card in MIG mode is tested through its instances. */
static void add_unprobed_cards(Comparison *comparison, Report *report)
{
    EACH_OWNER (owner, report)
        if (owner->is_instance)
            return;
    EACH_OWNER (owner, report)
        if (owner->is_unmonitored)
            report_add_finding(comparison, report, owner, VERDICT_INCOMPLETE, "not_measured",
                               "it was not probed; is it in MIG mode?");
}

void gaps_find(Comparison *comparison)
{
    AUTO_FREE Gaps *gaps = xcalloc(comparison->n_reports + 1, sizeof *gaps);
    for (size_t i = 0; i < comparison->n_series; i++)
        if (i == 0 || !series_share_rate(comparison->series[i - 1], comparison->series[i]))
            check_rate(comparison, comparison->series[i], gaps);
    for (size_t i = 0; i < comparison->n_reports; i++) {
        Report *report = comparison->reports[i];
        /* A GPU that failed has no rates, and saying so again helps nobody. */
        if (!report->is_compared || report_verdict(report) == VERDICT_REJECT)
            continue;
        add_unprobed_cards(comparison, report);
        if (has_rates(report))
            add_gaps(comparison, &gaps[i]);
        else
            report_add_finding(comparison, report, NULL, VERDICT_INCOMPLETE, "not_measured",
                               "it has no rate to compare; run a timed probe, such as throughput");
    }
}
