#include "report/cluster_tables.h"

#include "model/probe.h"

#define MAX_ROWS 32 /* of nodes that passed, and of pairs that did not; the JSON has them all */

static bool has_passed(const json_t *entry)
{
    return text_equal(json_get_text(entry, "outcome"), outcome_names[OUTCOME_PASS]);
}

static void add_test_name(Writer *writer, const json_t *entry)
{
    writer_cellf(writer, TONE_PLAIN, "%s %s", json_get_text(entry, "test"),
                 json_get_text(entry, "port"));
}

static void add_finding(Writer *writer, const json_t *entry)
{
    writer_cell(writer, has_passed(entry) ? TONE_GOOD : TONE_BAD, json_get_text(entry, "outcome"));
    writer_cell(writer, TONE_PLAIN, json_get_text(entry, "message"));
}

static void write_nodes(Writer *writer, const json_t *nodes)
{
    writer_table(writer, NULL, "Rank\tHost\tOutcome\tFinding");
    size_t n_left_out = 0;
    JSON_EACH (node, nodes) {
        if (has_passed(node) && json_array_size(nodes) > MAX_ROWS) {
            n_left_out++;
            continue;
        }
        const char *host = json_get_text(node, "host");
        writer_cellf(writer, TONE_NUMBER, "%u", json_get_u32(node, "rank"));
        writer_cell(writer, TONE_PLAIN, *host ? host : "-");
        add_finding(writer, node);
    }
    if (n_left_out)
        writer_paragraph(writer, TONE_PLAIN, "%zu more nodes passed; --json lists them",
                         n_left_out);
}

static void write_tests(Writer *writer, const json_t *tests)
{
    writer_table(writer, NULL, "Test\tNodes\tRounds\tPairs\tFailed\tUsual rate");
    JSON_EACH (test, tests) {
        add_test_name(writer, test);
        for (const char *const *key = TEXTS("nodes", "rounds", "pairs", "failed_pairs"); *key;
             key++)
            writer_cellf(writer, TONE_NUMBER, "%u", json_get_u32(test, *key));
        writer_cellf(writer, TONE_NUMBER, "%.3g GB/s", json_get_real(test, "gb_per_second"));
    }
}

static void write_failed_pairs(Writer *writer, const json_t *pairs)
{
    writer_table(writer, NULL, "Test\tRound\tRanks\tOutcome\tFinding");
    size_t count = 0;
    JSON_EACH (pair, pairs) {
        if (has_passed(pair) || count++ >= MAX_ROWS)
            continue;
        const json_t *ranks = json_object_get(pair, "ranks");
        add_test_name(writer, pair);
        writer_cellf(writer, TONE_NUMBER, "%u", json_get_u32(pair, "round"));
        writer_cellf(writer, TONE_PLAIN, "%.0f, %.0f", json_number_value(json_array_get(ranks, 0)),
                     json_number_value(json_array_get(ranks, 1)));
        add_finding(writer, pair);
    }
    if (count > MAX_ROWS)
        writer_paragraph(writer, TONE_PLAIN, "%zu more pairs did not pass; --json lists them",
                         count - MAX_ROWS);
}

void cluster_tables_write(Writer *writer, const json_t *report)
{
    const json_t *result = json_get_object(json_get_object(report, "probes"),
                                           probe_name(NULL, probe_that_spans_nodes()));
    if (!result)
        return;
    const json_t *values = json_get_object(result, "values");
    writer_heading(writer, "The cluster");
    write_nodes(writer, json_object_get(values, "nodes"));
    write_tests(writer, json_object_get(values, "tests"));
    write_failed_pairs(writer, json_object_get(values, "pairs"));
    /* After a pass, the report has them among its other gaps. */
    JSON_EACH (note, has_passed(result) ? NULL : json_object_get(values, "not_tested"))
        writer_paragraph(writer, TONE_PLAIN, "not tested: %s", json_string_value(note));
    writer_paragraph(writer, TONE_PLAIN, "ended at %s, with seed %s",
                     json_get_text(result, "finished_at"), json_get_text(result, "seed"));
}
