#include "api/render/overview.h"

#include "api/render/redact.h"
#include "base/table.h"
#include "core/state/warning.h"

#include <ctype.h>

static void add_result(Table *table, const ProbeState *state, Instant now)
{
    const Result *result = &state->last;
    const ShortText age = format_duration(now.boot_usec - result->finished.boot_usec);
    const double gflops = json_get_real(result->values, "gflops");
    if (!state->has_result)
        table_add(table, "-");
    else if (gflops > 0)
        table_add(table, "%.1f GFLOP/s, %s ago", gflops, age.text);
    else
        table_add(table, "%s, %s ago", outcome_names[result->outcome], age.text);
}

static void add_other_probes(const Node *node, Instant now, StrBuf *out)
{
    Table table = {.columns = 4};
    for (size_t i = 0; i <= node->n_listed; i++)
        for (ProbeId probe = 0; probe < N_PROBES; probe++) {
            const Component *owner = node_component(node, i);
            const Result *result = &owner->probes[probe].last;
            if (!owner->probes[probe].has_result || probe_has(probe, PROBE_IS_DEFAULT))
                continue;
            table_add(&table, "%s", owner->id);
            table_add(&table, "%s", node_probe_name(node, probe));
            table_add(&table, "%s, %s ago", outcome_names[result->outcome],
                      format_duration(now.boot_usec - result->finished.boot_usec).text);
            AUTO_FREE char *message = redact_text(result->message);
            table_add(&table, "%s", message);
        }
    strbuf_add(out, table.n_cells ? "\n" : "");
    table_flush(&table, "", out);
}

static void add_ports(const Node *node, StrBuf *out)
{
    if (!node->ports.count)
        return;
    Table table = table_new("PORT\tSTATE\tRATE\tSTATUS");
    EACH_PORT (port, node) {
        table_add(&table, "%s", port->base.id);
        table_add(&table, "%s", port->is_gone ? "gone" : port_state_names[port->facts.state]);
        if (port->facts.rate_gbps > 0)
            table_add(&table, "%g Gb/s", port->facts.rate_gbps);
        else
            table_add(&table, "-");
        table_add(&table, "%s", status_names[port_status(port, node->policy)]);
    }
    strbuf_add(out, "\n");
    table_flush(&table, "", out);
}

static void add_reasons(const Component *component, StrBuf *out)
{
    EACH_REASON (reason, component) {
        AUTO_FREE char *message = redact_text(reason.message);
        strbuf_printf(
            out, "\n%s: %s (action: %s)\n    %s\n", component->id, reason_table[reason.code].code,
            action_names[reason_action(reason.code, device_of(component) != NULL)], message);
    }
}

static void add_warnings(const Node *node, StrBuf *out)
{
    const Warnings warnings = warnings_list(node);
    for (size_t i = 0; i < warnings.count; i++)
        strbuf_printf(out, "\nwarning: %s\n    %s\n", warning_names[warnings.items[i].code],
                      warnings.items[i].message);
    free(warnings.items);
}

void overview_render(const Node *node, Instant now, StrBuf *out)
{
    char summary[MESSAGE_SIZE];
    node_summary(node, now, summary, sizeof summary);
    strbuf_printf(out, "%s: %s\n", status_names[node_status(node)], summary);

    AUTO_STRBUF StrBuf headings = {0};
    strbuf_add(&headings, "INDEX\tID\tNAME\tSTATUS\tACTIVITY");
    for (ProbeId probe = 0; probe < N_PROBES; probe++)
        if (probe_has(probe, PROBE_IS_DEFAULT))
            strbuf_printf(&headings, "\t%s", probe_spec(probe)->name);
    for (size_t i = 0; i < headings.length; i++)
        headings.data[i] = (char)toupper(headings.data[i]);
    Table table = node->n_listed ? table_new(strbuf_text(&headings)) : (Table){0};
    strbuf_add(out, node->n_listed ? "\n" : "");
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        table_add(&table, "%u", device->index);
        table_add(&table, "%s", device->base.id);
        table_add(&table, "%s", device->facts.name);
        table_add(&table, "%s", status_names[component_status_shown(&device->base)]);
        table_add(&table, "%s", activity_names[device->activity]);
        for (ProbeId probe = 0; probe < N_PROBES; probe++)
            if (probe_has(probe, PROBE_IS_DEFAULT))
                add_result(&table, &device->base.probes[probe], now);
    }
    table_flush(&table, "", out);
    add_other_probes(node, now, out);
    add_ports(node, out);

    add_reasons(node->self, out);
    for (size_t i = 0; i < node->n_listed; i++)
        add_reasons(&node->devices[i]->base, out);
    add_warnings(node, out);
}
