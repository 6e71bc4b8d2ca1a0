/* status: what is wrong, worst first, and what to do about it. */
#include "ctl/command/commands.h"
#include "ctl/common/detail.h"
#include "ctl/common/output.h"

#include <stdio.h>

static void add_check(Table *table, const json_t *result)
{
    if (result)
        table_add(table, "%s, %s ago", json_get_text(result, "outcome"),
                  output_seconds(result, "age_seconds").text);
    else
        table_add(table, "-");
}

static void add_speed(Table *table, const json_t *values)
{
    const double ratio = json_get_real(values, "baseline_ratio");
    const ShortText speed = output_amount(values, "gflops", "GFLOP/s");
    if (ratio > 0)
        table_add(table, "%s (%.0f%%)", speed.text, 100 * ratio);
    else
        table_add(table, "%s", speed.text);
}

static void print_table(const json_t *devices)
{
    Table table = table_new("INDEX\tID\tSTATUS\tACTIVITY\tCORRECTNESS\tSPEED\tTEMP\tREASON");
    JSON_EACH (device, devices) {
        const json_t *probes = json_get_object(device, "probes");
        table_add(&table, "%u", json_get_u32(device, "index"));
        table_add(&table, "%s", json_get_text(device, "id"));
        output_state(&table, json_get_text(device, "status"));
        table_add(&table, "%s", json_get_text(device, "activity"));
        add_check(&table, json_get_object(probes, "correctness"));
        add_speed(&table, json_get_object(json_get_object(probes, "throughput"), "values"));
        table_add(
            &table, "%s",
            output_amount(json_get_object(device, "telemetry"), "temperature_celsius", "C").text);
        table_add(&table, "%s",
                  text_or_dash(json_array_get(json_object_get(device, "reasons"), 0), "code"));
    }
    putchar('\n');
    output_table(&table, "");
}

static void print_reasons(const char *owner, const json_t *reasons)
{
    JSON_EACH (reason, reasons) {
        const char *action = json_get_text(reason, "action");
        print_owners_reason(owner, reason);
        /* The node has these only from its ports, and the usual steps are for a GPU. */
        if (text_equal(owner, "node") && text_starts_with(json_get_text(reason, "code"), "link_"))
            say("  next: gpuwatchctl ports");
        else if (!text_equal(action, action_names[ACTION_NONE]))
            say("  next: %s", output_next_step(action));
    }
}

static void print_status(const json_t *health)
{
    const json_t *listed = json_object_get(health, "devices");
    AUTO_JSON json_t *devices = output_worst_first(listed);
    Table headline = {.columns = 2};
    output_state(&headline, json_get_text(health, "status"));
    table_add(&headline, "%s", json_get_text(health, "summary"));
    output_table(&headline, "");
    if (json_array_size(devices))
        print_table(devices);

    AUTO_JSON json_t *holds = json_array();
    json_array_extend(holds, json_object_get(health, "pauses"));
    json_array_extend(holds, json_object_get(health, "holds"));
    if (json_array_size(holds)) {
        putchar('\n');
        print_holds(holds, listed);
    }
    print_reasons("node", json_object_get(health, "reasons"));
    JSON_EACH (device, devices)
        print_reasons(json_get_text(device, "id"), json_object_get(device, "reasons"));
    JSON_EACH (warning, json_object_get(health, "warnings")) {
        say("\nwarning: %s", json_get_text(warning, "code"));
        say("  %s", json_get_text(warning, "message"));
    }
}

static int run(Ctl *ctl)
{
    static const char *const paths[] = {"/v1/health", "/v1/devices", "/v1/holds", "/v1/pause"};
    AUTO_JSON json_t *all = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        AUTO_JSON json_t *part = ctl_call(ctl, "GET", paths[i], NULL);
        if (!part)
            return ctl->failure;
        json_object_update(all, part);
    }
    if (!ctl_print_json(ctl, all))
        print_status(all);
    return EXIT_SUCCESS;
}

const Subcommand command_status = {
    .name = "status",
    .operands = "",
    .summary = "show each device's health, worst first, and what to do next",
    .run = run,
};
