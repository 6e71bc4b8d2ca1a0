#include "api/render/cluster_report.h"

#include "base/table.h"

#define MAX_ROWS 32 /* of nodes that passed, and of pairs that did not; the JSON has them all */

static bool has_passed(const json_t *entry)
{
    return text_equal(json_get_text(entry, "outcome"), outcome_names[OUTCOME_PASS]);
}

static void add_test_name(Table *table, const json_t *entry)
{
    table_add(table, "%s %s", json_get_text(entry, "test"), json_get_text(entry, "port"));
}

static void flush(Table *table, size_t n_left_out, const char *what, const char *indent,
                  StrBuf *out)
{
    strbuf_add(out, "\n");
    table_flush(table, indent, out);
    if (n_left_out)
        strbuf_printf(out, "%s%zu more %s; --json lists them\n", indent, n_left_out, what);
}

static void render_nodes(const json_t *nodes, const char *indent, StrBuf *out)
{
    Table table = table_new("RANK\tHOST\tOUTCOME\tFINDING");
    size_t n_left_out = 0;
    JSON_EACH (node, nodes) {
        if (has_passed(node) && json_array_size(nodes) > MAX_ROWS) {
            n_left_out++;
            continue;
        }
        const char *host = json_get_text(node, "host");
        table_add(&table, "%u", json_get_u32(node, "rank"));
        table_add(&table, "%s", *host ? host : "-");
        table_add(&table, "%s", json_get_text(node, "outcome"));
        table_add(&table, "%s", json_get_text(node, "message"));
    }
    flush(&table, n_left_out, "nodes passed", indent, out);
}

static void render_tests(const json_t *tests, const char *indent, StrBuf *out)
{
    static const char *const counts[] = {"nodes", "rounds", "pairs", "failed_pairs"};
    if (json_array_size(tests) == 0)
        return;
    Table table = table_new("TEST\tNODES\tROUNDS\tPAIRS\tFAILED\tUSUAL GB/s");
    JSON_EACH (test, tests) {
        add_test_name(&table, test);
        for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
            table_add(&table, "%u", json_get_u32(test, counts[i]));
        table_add(&table, "%.3g", json_get_real(test, "gb_per_second"));
    }
    flush(&table, 0, "", indent, out);
}

static void render_failed_pairs(const json_t *pairs, const char *indent, StrBuf *out)
{
    Table table = {0};
    size_t count = 0;
    JSON_EACH (pair, pairs) {
        if (has_passed(pair) || count++ >= MAX_ROWS)
            continue;
        if (count == 1)
            table = table_new("TEST\tROUND\tRANKS\tOUTCOME\tFINDING");
        const json_t *ranks = json_object_get(pair, "ranks");
        add_test_name(&table, pair);
        table_add(&table, "%u", json_get_u32(pair, "round"));
        table_add(&table, "%.0f, %.0f", json_number_value(json_array_get(ranks, 0)),
                  json_number_value(json_array_get(ranks, 1)));
        table_add(&table, "%s", json_get_text(pair, "outcome"));
        table_add(&table, "%s", json_get_text(pair, "message"));
    }
    if (count)
        flush(&table, count - MIN(count, MAX_ROWS), "pairs did not pass", indent, out);
}

void cluster_report_render(const Node *node, const char *indent, StrBuf *out)
{
    const ProbeId probe = probe_that_spans_nodes();
    const ProbeState *state = &node->self->probes[probe];
    if (!state->has_result)
        return;
    const Result *result = &state->last;
    render_nodes(json_object_get(result->values, "nodes"), indent, out);
    render_tests(json_object_get(result->values, "tests"), indent, out);
    render_failed_pairs(json_object_get(result->values, "pairs"), indent, out);
    strbuf_add(out, "\n");
    JSON_EACH (note, json_object_get(result->values, "not_tested"))
        strbuf_printf(out, "%snot tested: %s\n", indent, json_string_value(note));
    strbuf_printf(out, "%sended at %s, with seed %s\n", indent,
                  format_time(result->finished.wall_usec).text, format_u64(result->seed).text);
}
