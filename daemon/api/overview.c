#include "api/overview.h"

#include "base/table.h"

#include <ctype.h>

static void add_heading(Table *table)
{
    static const char *const fixed[] = {"INDEX", "ID", "NAME", "STATUS", "ACTIVITY"};
    table->columns = ARRAY_SIZE(fixed) + N_PROBES;
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
        table_add(table, "%s", fixed[i]);
    for (ProbeKind probe = 0; probe < N_PROBES; probe++) {
        AUTO_FREE char *name = xstrdup(probe_table[probe].name);
        for (char *c = name; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        table_add(table, "%s", name);
    }
}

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

static void add_reasons(const char *owner, const Reasons *reasons, StrBuf *out)
{
    for (ReasonCode code = 0; code < N_REASONS; code++)
        if (reasons_shows(reasons, code))
            strbuf_printf(out, "\n%s: %s (action: %s)\n    %s\n", owner, reason_table[code].code,
                          action_names[reason_table[code].action], reasons->of[code].message);
}

void overview_render(const Node *node, Instant now, StrBuf *out)
{
    char summary[MESSAGE_SIZE];
    node_summary(node, summary, sizeof summary);
    strbuf_printf(out, "%s: %s\n", status_names[node_status(node)], summary);

    Table table = {0};
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        if (i == 0) {
            strbuf_add(out, "\n");
            add_heading(&table);
        }
        table_add(&table, "%u", device->index);
        table_add(&table, "%s", device->id);
        table_add(&table, "%s", device->facts.name);
        table_add(&table, "%s", status_names[device_status(device)]);
        table_add(&table, "%s", activity_names[device->activity]);
        for (ProbeKind probe = 0; probe < N_PROBES; probe++)
            add_result(&table, &device->probes[probe], now);
    }
    table_flush(&table, "", out);

    add_reasons("node", &node->reasons, out);
    for (size_t i = 0; i < node->n_listed; i++)
        add_reasons(node->devices[i]->id, &node->devices[i]->reasons, out);
}
