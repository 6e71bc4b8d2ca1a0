#include "ctl/common/detail.h"

#include "ctl/common/fields.h"

#include <stdio.h>

static void print_evidence(json_t *evidence)
{
    const char *replay = json_get_text(evidence, "replay");
    if (*replay && output_width()) {
        say("    To reproduce:");
        say_command("      ", "%s", replay);
    } else if (*replay)
        say("    To reproduce: %s", replay);
    if (json_object_size(evidence))
        say("    Evidence:");
    /* The message has the attribution. */
    print_fields(evidence, "      ", TEXTS("replay", "attribution", "no_unit_ids"));
}

void print_reasons(const json_t *owner, TimeStyle style)
{
    JSON_EACH (reason, json_object_get(owner, "reasons")) {
        say("\n  %s, since %s", json_get_text(reason, "code"),
            output_time(reason, "since", style).text);
        say("    %s", json_get_text(reason, "message"));
        print_evidence(json_get_object(reason, "evidence"));
    }
}

void print_results(const json_t *owner, TimeStyle style, bool in_full)
{
    bool has_given_evidence = false;
    JSON_EACH (reason, json_object_get(owner, "reasons"))
        has_given_evidence |= json_get_object(reason, "evidence") != NULL;
    const char *probe;
    json_t *result, *probes = json_get_object(owner, "probes");
    json_object_foreach (probes, probe, result) {
        say("\n  Last %s probe: %s, at %s", probe, json_get_text(result, "outcome"),
            output_time(result, "finished_at", style).text);
        say("    %s", json_get_text(result, "message"));
        if (in_full)
            print_fields(json_get_object(result, "values"), "    ", NULL);
        if (!has_given_evidence)
            print_evidence(json_get_object(result, "evidence"));
    }
}

/* Drivers give different counters, so only those that some link has get a column. */
static void print_links(const json_t *links)
{
    AUTO_JSON json_t *rows = json_array();
    JSON_EACH (link, links) {
        json_t *row = json_pack(
            "{s:o}", "link",
            json_sprintf("%s %u", json_get_text(link, "kind"), json_get_u32(link, "index")));
        json_object_update(row, link);
        json_object_del(row, "kind");
        json_object_del(row, "index");
        json_array_append_new(rows, row);
    }
    puts("\n  Links");
    print_objects(rows, "    ");
}

void print_readings(const json_t *device)
{
    json_t *telemetry = json_get_object(device, "telemetry");
    if (json_is_number(json_object_get(telemetry, "age_seconds"))) {
        say("\n  Sensors, read %s ago", output_seconds(telemetry, "age_seconds").text);
        print_fields(telemetry, "    ", TEXTS("age_seconds"));
    }
    if (json_get_object(device, "fabric")) {
        puts("\n  Fabric");
        print_fields(json_get_object(device, "fabric"), "    ", NULL);
    }
    if (json_array_size(json_object_get(device, "links")))
        print_links(json_object_get(device, "links"));
}

void print_device_table(const json_t *devices, const char *heading, const char *const *keys)
{
    Table table = table_new(heading);
    JSON_EACH (device, devices) {
        table_add(&table, "%u", json_get_u32(device, "index"));
        for (const char *const *key = keys; *key; key++)
            table_add(&table, "%s", text_or_dash(device, *key));
        output_state(&table, json_get_text(device, "status"));
    }
    output_table(&table, "");
}

void print_owners_reason(const char *owner, const json_t *reason)
{
    say("\n%s: %s, for %s", owner, json_get_text(reason, "code"),
        output_since(reason, "since").text);
    say("  %s", json_get_text(reason, "message"));
}
