#include "supervisor/cluster/findings.h"

#include "base/strbuf.h"

#define MAX_NAMED 3 /* in the message; the values have them all */

Findings findings_make(const Ranks *ranks)
{
    return (Findings){ranks, xcalloc(ranks->count, sizeof(NodeFinding)), json_array(), json_array(),
                      .not_tested = json_array()};
}

void findings_clear(Findings *findings)
{
    for (size_t i = 0; i < findings->ranks->count; i++) {
        free(findings->nodes[i].message);
        json_decref(findings->nodes[i].ports);
    }
    free(findings->nodes);
    json_decref(findings->pairs);
    json_decref(findings->tests);
    json_decref(findings->not_tested);
}

static Outcome worse(Outcome a, Outcome b)
{
    return a == OUTCOME_FAIL || b == OUTCOME_FAIL   ? OUTCOME_FAIL
           : a == OUTCOME_PASS && b == OUTCOME_PASS ? OUTCOME_PASS
                                                    : OUTCOME_ERROR;
}

void findings_blame(Findings *findings, const RemoteRank *rank, Outcome outcome, const char *port,
                    const char *format, ...)
{
    char text[MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    text_vformat(text, sizeof text, format, args);
    va_end(args);

    NodeFinding *node = &findings->nodes[rank->number];
    AUTO_FREE char *earlier = node->message;
    node->message = earlier ? xasprintf("%s. Also: %s", earlier, text) : xstrdup(text);
    node->outcome = worse(node->outcome, outcome);
    if (port && !node->ports)
        node->ports = json_array();
    if (port)
        json_array_append_new(node->ports, json_string(port));
}

void findings_blame_no_node(Findings *findings, Outcome outcome, const char *format, ...)
{
    Result *result = &findings->of_no_node;
    if (worse(result->outcome, outcome) == result->outcome)
        return;
    result->outcome = worse(result->outcome, outcome);
    va_list args;
    va_start(args, format);
    text_vformat(result->message, sizeof result->message, format, args);
    va_end(args);
}

static json_t *describe_nodes(const Findings *findings)
{
    json_t *nodes = json_array();
    for (uint32_t i = 0; i < findings->ranks->count; i++) {
        const NodeFinding *node = &findings->nodes[i];
        json_t *json = json_object();
        json_put_u64(json, "rank", i);
        json_put_text(json, "host", findings->ranks->items[i].host);
        json_put_text(json, "outcome", outcome_names[node->outcome]);
        json_put_text(json, "message", node->message ? node->message : "");
        json_put(json, "ports", node->ports ? json_incref(node->ports) : json_array());
        json_array_append_new(nodes, json);
    }
    return nodes;
}

/* Returns how many have that outcome. */
static size_t name_nodes(const Findings *findings, Outcome outcome, const char *heading,
                         StrBuf *out)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->ranks->count; i++) {
        if (findings->nodes[i].outcome != outcome || count++ >= MAX_NAMED)
            continue;
        strbuf_printf(out, "%s%s", count == 1 ? heading : ", ",
                      rank_name(&findings->ranks->items[i]).text);
        const json_t *port = json_array_get(findings->nodes[i].ports, 0);
        if (port)
            strbuf_printf(out, " port %s", json_string_value(port));
    }
    if (count > MAX_NAMED)
        strbuf_printf(out, " and %zu more", count - MAX_NAMED);
    return count;
}

static void summarise_links(const Findings *findings, StrBuf *out)
{
    if (*findings->of_no_node.message)
        strbuf_printf(out, "; %s", findings->of_no_node.message);
    if (findings->n_summed)
        strbuf_printf(out, "; %.3g GB/s bus bandwidth over %zu nodes", findings->bus_gb_per_second,
                      findings->n_summed);
    if (findings->n_unexplained)
        strbuf_printf(out,
                      "; %zu pairs went wrong though both nodes passed with others, so check the "
                      "switches between them",
                      findings->n_unexplained);
    if (json_array_size(findings->pairs) == 0)
        strbuf_add(out, "; the links were not tested");
    else if (json_array_size(findings->not_tested))
        strbuf_add(out, "; some links were not tested");
}

Result findings_conclude(Findings *findings)
{
    const Ranks *ranks = findings->ranks;
    for (const RemoteRank *rank = ranks->items; rank < ranks->items + ranks->count; rank++)
        if (rank->state == STATE_LOST)
            findings_blame(findings, rank, OUTCOME_ERROR, NULL, "%s", rank->result.message);

    AUTO_STRBUF StrBuf text = {0};
    const size_t n_failed = name_nodes(findings, OUTCOME_FAIL, "; at fault: ", &text);
    const size_t n_unknown = name_nodes(findings, OUTCOME_ERROR, "; not passed: ", &text);
    summarise_links(findings, &text);
    const Outcome of_nodes = n_failed ? OUTCOME_FAIL : n_unknown ? OUTCOME_ERROR : OUTCOME_PASS;
    Result result = result_make(worse(of_nodes, findings->of_no_node.outcome), BLAME_SETUP,
                                "%zu of %zu nodes passed%s", ranks->count - n_failed - n_unknown,
                                ranks->count, strbuf_text(&text));
    result.values = json_object();
    json_put(result.values, "nodes", describe_nodes(findings));
    json_put_shared(result.values, "pairs", findings->pairs);
    json_put_shared(result.values, "tests", findings->tests);
    json_put_shared(result.values, "not_tested", findings->not_tested);
    json_put_u64(result.values, "rounds", findings->n_rounds);
    json_put(result.values, "bus_gb_per_second",
             findings->n_summed ? json_real(findings->bus_gb_per_second) : NULL);
    return result;
}
