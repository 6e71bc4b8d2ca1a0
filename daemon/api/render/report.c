#include "api/render/report.h"

#include "api/render/cluster_report.h"
#include "api/render/documents.h"
#include "api/render/ports.h"
#include "base/table.h"
#include "core/state/decision.h"

static bool tests_devices(const Node *node)
{
    return choice_tests_devices(&node->policy->choice);
}

bool report_covers(const Node *node, const Component *owner)
{
    return owner == node->self || device_is_monitored(device_of(owner));
}

Decision report_decide(const Node *node)
{
    Decision decision = DECISION_GO;
    for (size_t i = 0; i <= node->n_listed; i++)
        if (report_covers(node, node_component(node, i)))
            decision = decision_worse(decision, decision_of_once(node, node_component(node, i)));
    return decision;
}

static Status report_status(const Node *node)
{
    const Decision decision = report_decide(node);
    return decision == DECISION_NO_GO         ? STATUS_UNHEALTHY
           : decision == DECISION_CANNOT_TELL ? STATUS_UNKNOWN
           : tests_devices(node)              ? node_status(node)
                                              : component_status(node->self);
}

/* Of a run across nodes, the other nodes matter as much as this one. */
static void summarise(const Node *node, Instant now, char *out, size_t size)
{
    const ProbeState *across_nodes = &node->self->probes[probe_that_spans_nodes()];
    if (across_nodes->has_result)
        text_format(out, size, "%s", across_nodes->last.message);
    else
        node_summary(node, now, out, size);
}

void report_headline(const Node *node, char *out, size_t size)
{
    summarise(node, (Instant){0}, out, size); /* a single run's summary gives no ages */
    if (!tests_devices(node) && report_decide(node) == DECISION_GO)
        text_format(out, size, "the node's probes passed, and no device was checked by itself");
    text_format(out, size, "%s: %s", status_names[report_status(node)], out);
}

ReportRow *report_rows(const Node *node, size_t *ret_count)
{
    ReportRow *rows = xcalloc((node->n_listed + 1) * N_PROBES, sizeof *rows);
    *ret_count = 0;
    for (size_t i = 0; i <= node->n_listed; i++)
        for (ProbeId probe = 0; probe < N_PROBES; probe++) {
            const Component *owner = node_component(node, i);
            const ProbeState *state = &owner->probes[probe];
            if (report_covers(node, owner) && node_schedules(node, owner, probe))
                rows[(*ret_count)++] =
                    (ReportRow){owner,
                                device_of(owner) ? device_of(owner)->facts.name : "",
                                node_probe_name(node, probe),
                                state->has_result ? outcome_names[state->last.outcome] : "not run",
                                state->last.message,
                                state->last.values,
                                probe};
        }
    return rows;
}

json_t *report_to_json(const Node *node, json_t *host, Instant now)
{
    char summary[MESSAGE_SIZE];
    summarise(node, now, summary, sizeof summary);
    json_t *json = json_object(), *devices = json_array();
    for (size_t i = 0; i < node->n_listed; i++)
        if (device_has_status(node->devices[i]))
            json_array_append_new(devices, document_device(node->devices[i], now));
    json_put_text(json, "status", status_names[report_status(node)]);
    json_put_text(json, "summary", summary);
    json_put(json, "reasons", document_reasons(node->self, now));
    json_put(json, "system", document_system(node, host));
    json_put(json, "devices", devices);
    if (node->ports.count)
        json_put(json, "ports", document_ports(node, now));
    json_put(json, "probes", document_node_probes(node, now));
    return json;
}

static void add_row(Table *table, const char *label, const char *text)
{
    if (!*text)
        return;
    table_add(table, "%s", label);
    table_add(table, "%s", text);
}

static void render_host(const Node *node, json_t *host, StrBuf *out)
{
    static const char *const rows[][2] = {
        {"host", "hostname"}, {"system", "os"},         {"kernel", "kernel"},
        {"cpu", "cpu_model"}, {"cuda", "cuda_version"}, {"rocm", "rocm_version"},
    };
    AUTO_JSON json_t *system = document_system(node, host);
    Table table = {.columns = 2};
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        add_row(&table, rows[i][0], json_get_text(system, rows[i][1]));
    for (size_t i = 0; i < node->n_sources; i++)
        add_row(&table, node->sources[i].name, node->sources[i].message);
    strbuf_add(out, "gpuwatchd " PACKAGE_VERSION "\n");
    table_flush(&table, "  ", out);
}

static void add_details(Table *table, ProbeId probe, const Result *result)
{
    if (json_is_number(json_object_get(result->values, "mean_abs_error"))) {
        table_add(table, "%s", probe_spec(probe)->name);
        table_add(table, "error against float64: maximum %.2e, mean %.2e",
                  json_get_real(result->values, "max_abs_error"),
                  json_get_real(result->values, "mean_abs_error"));
    }
    add_row(table, "replay", json_get_text(result->evidence, "replay"));
}

static void add_reasons(Table *table, const Component *component)
{
    EACH_REASON (reason, component)
        add_row(table, reason_table[reason.code].code, reason.message);
}

static void render_device(const Node *node, const Device *device, StrBuf *out)
{
    static const char *const advice[] = {
        [DECISION_GO] = "ready for use",
        [DECISION_NO_GO] = "do not use this device",
        [DECISION_CANNOT_TELL] = "it could not be tested",
    };
    const DeviceFacts *facts = &device->facts;
    strbuf_printf(out, "\n%s: %s\n", device->base.id, facts->name);

    Table table = {.columns = 2};
    if (facts->compute_units && facts->memory_bytes) {
        table_add(&table, "device");
        table_add(&table, "%s, %u compute units, %s", device_type_names[facts->type],
                  facts->compute_units, format_size(facts->memory_bytes).text);
    }
    add_row(&table, "driver", facts->driver);
    add_row(&table, "pci", pci_format(facts->pci).text);
    for (ProbeId probe = 0; probe < N_PROBES; probe++)
        if (device->base.probes[probe].has_result)
            add_details(&table, probe, &device->base.probes[probe].last);
    add_reasons(&table, &device->base);
    if (tests_devices(node))
        add_row(&table, "verdict", advice[decision_of_once(node, &device->base)]);
    table_flush(&table, "  ", out);
}

static void render_results(const Node *node, StrBuf *out)
{
    size_t count;
    AUTO_FREE ReportRow *rows = report_rows(node, &count);
    if (count == 0)
        return;
    Table table = table_new("DEVICE\tPROBE\tOUTCOME\tFIGURES");
    for (const ReportRow *row = rows; row < rows + count; row++) {
        table_add(&table, "%s", row->owner->id);
        table_add(&table, "%s", row->probe);
        table_add(&table, "%s", row->outcome);
        table_add(&table, "%s", row->message);
    }
    strbuf_add(out, "\n");
    table_flush(&table, "", out);
}

void report_render(const Node *node, json_t *host, StrBuf *out)
{
    render_host(node, host, out);
    for (size_t i = 0; i < node->n_listed; i++)
        if (device_is_monitored(node->devices[i]))
            render_device(node, node->devices[i], out);

    render_results(node, out);
    cluster_report_render(node, "", out);

    char headline[MESSAGE_SIZE];
    report_headline(node, headline, sizeof headline);
    strbuf_printf(out, "\n%s\n", headline);
    Table table = {.columns = 2};
    add_reasons(&table, node->self);
    table_flush(&table, "  ", out);
}
