/* history: each probe's trend as a sparkline, and one device's results. */
#include "ctl/command/commands.h"
#include "ctl/common/listing.h"
#include "ctl/common/selection.h"
#include "model/probe.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>

#define SPARK_WIDTH 40
#define MIN_SPARK_WIDTH 16
#define OTHER_COLUMNS_WIDTH 72 /* what a row usually takes besides its sparkline */
#define SPARK_LEVELS 8
#define LEAST_RANGE 0.1 /* of the top speed, so that noise does not look like a cliff */

static const Flag flags[] = {
    {"probe", "NAME", "only this probe", false}, {FLAG_SINCE}, {FLAG_UNTIL}, {FLAG_LIMIT}, {0},
};

static const Example examples[] = {
    {"", "Compare the GPUs' trends."},
    {"1 --probe throughput --since 7d", "List GPU 1's speeds of the last week."},
    {0},
};

/* The newest results of one probe on one device, newest first. */
typedef struct Trend {
    const json_t *results[SPARK_WIDTH];
    size_t count, passes;
    double low, high; /* of the speeds; `high` is 0 if there are none */
} Trend;

/* The name of its probe's headline rate, or "". */
static const char *rate_of(const json_t *result)
{
    ProbeId probe;
    return probe_from_name(NULL, json_get_text(result, "probe"), &probe) && probe_is_timed(probe)
               ? probe_spec(probe)->rates[0].name
               : "";
}

static double speed_of(const json_t *result)
{
    return json_get_real(json_get_object(result, "values"), rate_of(result));
}

static Outcome outcome_of(const json_t *result)
{
    const int outcome = NAME_LOOKUP(outcome_names, json_get_text(result, "outcome"));
    return outcome < 0 ? OUTCOME_ERROR : (Outcome)outcome;
}

static Trend find_trend(const json_t *results, const char *probe)
{
    const size_t room = output_width() - MIN(output_width(), OTHER_COLUMNS_WIDTH);
    const size_t most = output_width() ? MIN(MAX(room, MIN_SPARK_WIDTH), SPARK_WIDTH) : SPARK_WIDTH;
    Trend trend = {.low = INFINITY};
    JSON_EACH (result, results) {
        if (trend.count == most || !text_equal(json_get_text(result, "probe"), probe))
            continue;
        const double speed = speed_of(result);
        trend.results[trend.count++] = result;
        trend.passes += outcome_of(result) == OUTCOME_PASS;
        trend.high = fmax(trend.high, speed);
        trend.low = speed > 0 ? fmin(trend.low, speed) : trend.low;
    }
    return trend;
}

static void add_sparkline(Table *table, const Trend *trend)
{
    static const char *const blocks[SPARK_LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const digits[SPARK_LEVELS] = {"1", "2", "3", "4", "5", "6", "7", "8"};
    static const char *const marks[N_OUTCOMES] = {".", "X", "-", "-", "!"};
    const char *const *levels = text_equal(nl_langinfo(CODESET), "UTF-8") ? blocks : digits;
    const double bottom = fmin(trend->low, trend->high * (1 - LEAST_RANGE));
    AUTO_STRBUF StrBuf line = {0};
    for (size_t i = trend->count; i-- > 0;) {
        const double speed = speed_of(trend->results[i]);
        const Outcome outcome = outcome_of(trend->results[i]);
        strbuf_add(
            &line,
            outcome == OUTCOME_PASS && speed > 0
                ? levels[lround((speed - bottom) / (trend->high - bottom) * (SPARK_LEVELS - 1))]
                : marks[outcome]);
    }
    table_add(table, "%s", strbuf_text(&line));
}

static void add_trends(Table *table, const char *device, const json_t *results)
{
    AUTO_TEXT_LIST TextList probes = {0};
    JSON_EACH (result, results)
        if (!text_list_contains(&probes, json_get_text(result, "probe")))
            text_list_add(&probes, json_get_text(result, "probe"));
    text_list_sort(&probes);
    for (size_t i = 0; i < probes.count; i++) {
        const Trend trend = find_trend(results, probes.items[i]);
        table_add(table, "%s", device);
        table_add(table, "%s", probes.items[i]);
        add_sparkline(table, &trend);
        table_add(table, "%zu of %zu", trend.passes, trend.count);
        table_add(table, "%s ago", output_seconds(trend.results[0], "age_seconds").text);
        if (trend.high > 0)
            table_add(table, "%.1f to %.1f %s", trend.low, trend.high,
                      probe_unit(rate_of(trend.results[0])));
        else
            table_add(table, "-");
    }
}

static void print_rows(const json_t *results)
{
    Table table = table_new("FINISHED\tAGE\tPROBE\tOUTCOME\tMESSAGE");
    JSON_EACH (result, results) {
        table_add(&table, "%s", output_time(result, "finished_at", TIME_IN_TABLE).text);
        table_add(&table, "%s", output_seconds(result, "age_seconds").text);
        table_add(&table, "%s", json_get_text(result, "probe"));
        output_state(&table, json_get_text(result, "outcome"));
        table_add(&table, "%s", json_get_text(result, "message"));
    }
    putchar('\n');
    output_table(&table, "");
}

/* Each device's id and status, and then the node's. NULL once the error is reported. */
static json_t *fetch_owners(Ctl *ctl)
{
    AUTO_JSON json_t *health = ctl_call(ctl, "GET", "/v1/health", NULL);
    json_array_append_new(
        json_object_get(health, "devices"),
        json_pack("{s:s, s:s}", "id", "node", "status", json_get_text(health, "status")));
    return json_incref(json_object_get(health, "devices"));
}

/* {"devices": [{"id", "status", "results"}]}, or NULL once the error is reported. */
static json_t *fetch_each(Ctl *ctl, const json_t *owners)
{
    AUTO_JSON json_t *all = json_array();
    JSON_EACH (owner, owners) {
        const char *id = json_get_text(owner, "id");
        AUTO_JSON json_t *history =
            ctl_call_on(ctl, "GET", "devices", id, "/history", ctl->parameters);
        if (!history)
            return NULL;
        json_array_append_new(all, json_pack("{s:s, s:s, s:O?}", "id", id, "status",
                                             json_get_text(owner, "status"), "results",
                                             json_object_get(history, "results")));
    }
    return ctl->failure ? NULL : json_pack("{s:O}", "devices", all);
}

static json_t *fetch(Ctl *ctl, const char *selector)
{
    AUTO_JSON json_t *owners = !selector                      ? fetch_owners(ctl)
                               : selection_is_group(selector) ? selection_fetch(ctl, selector)
                                                              : NULL;
    if (selector && !ctl->failure && json_array_size(owners) <= 1)
        return ctl_call_on(ctl, "GET", "devices",
                           owners ? json_get_text(json_array_get(owners, 0), "id") : selector,
                           "/history", ctl->parameters);
    return fetch_each(ctl, owners);
}

static int run(Ctl *ctl)
{
    const char *selector = ctl_operand(ctl, 0);
    AUTO_JSON json_t *answer = fetch(ctl, selector);
    if (!answer || ctl_print_json(ctl, answer))
        return ctl->failure;

    const json_t *results = selector ? json_object_get(answer, "results") : NULL;
    AUTO_JSON json_t *devices = fetch_indices(ctl);
    setlocale(LC_CTYPE, "");
    print_title(ctl, "Probe results", results != NULL);
    Table table = table_new("DEVICE\tPROBE\tOLDEST TO NEWEST\tPASSED\tLAST\tSPEED");
    table_may_omit(&table, "PASSED");
    JSON_EACH (device, json_object_get(answer, "devices")) {
        AUTO_FREE char *name = name_device(json_get_text(device, "id"), devices);
        add_trends(&table, name, json_object_get(device, "results"));
    }
    if (results) {
        AUTO_FREE char *name = name_device(selector, devices);
        add_trends(&table, name, results);
    }
    output_table(&table, "");
    if (results) {
        print_rows(results);
        note_default_limit(ctl, results);
    }
    return EXIT_SUCCESS;
}

const Subcommand command_history = {
    .name = "history",
    .operands = "[SELECTOR]",
    .max_operands = 1,
    .summary = "show each probe's trend, and one device's results",
    .flags = flags,
    .examples = examples,
    .run = run,
};
