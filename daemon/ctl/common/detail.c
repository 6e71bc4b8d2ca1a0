#include "ctl/common/detail.h"

#include "ctl/common/output.h"

#include <stdio.h>

void print_fields(json_t *object, const char *indent)
{
    static const char *const shown_elsewhere[] = {"id", "reasons", "links"};
    Table table = {.columns = 2};
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (json_is_null(value) || json_is_object(value) || NAME_LOOKUP(shown_elsewhere, key) >= 0)
            continue;
        const bool is_nested = json_is_object(json_array_get(value, 0));
        for (size_t i = 0; i < (is_nested ? json_array_size(value) : 1); i++) {
            const json_t *item = is_nested ? json_array_get(value, i) : value;
            AUTO_FREE char *text = json_is_string(item) ? xstrdup(json_string_value(item))
                                   : json_is_string(json_array_get(item, 0))
                                       ? output_list(item)
                                       : json_dumps(item, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
            table_add(&table, "%s", i ? "" : key);
            table_add(&table, "%s", text);
        }
    }
    output_table(&table, indent);
}

void print_reason(const json_t *reason)
{
    say("\n  %s since %s: %s", json_get_text(reason, "code"), json_get_text(reason, "since"),
        json_get_text(reason, "message"));
    print_fields(json_get_object(reason, "evidence"), "    ");
}

void print_results(json_t *probes)
{
    const char *probe;
    json_t *result;
    json_object_foreach (probes, probe, result) {
        say("\n  %s at %s: %s: %s", probe, json_get_text(result, "finished_at"),
            json_get_text(result, "outcome"), json_get_text(result, "message"));
        print_fields(json_get_object(result, "values"), "    ");
        print_fields(json_get_object(result, "evidence"), "    ");
    }
}

static void add_number(Table *table, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(4));
    table_add(table, "%s", json_is_number(value) ? text : "-");
}

static void print_links(const json_t *links)
{
    static const char *const numbers[] = {"gb_per_second", "replays",       "recoveries",
                                          "crc_errors",    "packet_errors", "bit_error_rate"};
    Table table = table_new(
        "LINK\tSTATE\tGB/S\tREPLAYS\tRECOVERIES\tCRC ERRORS\tPACKET ERRORS\tBIT ERROR RATE");
    JSON_EACH (link, links) {
        table_add(&table, "%s %u", json_get_text(link, "kind"), json_get_u32(link, "index"));
        output_state(&table, json_get_text(link, "state"));
        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
            add_number(&table, link, numbers[i]);
    }
    puts("\n  links");
    output_table(&table, "    ");
}

void print_device(json_t *device)
{
    json_t *telemetry = json_get_object(device, "telemetry");
    say("%s", json_get_text(device, "id"));
    print_fields(device, "  ");
    JSON_EACH (reason, json_object_get(device, "reasons"))
        print_reason(reason);
    print_results(json_get_object(device, "probes"));
    if (json_is_number(json_object_get(telemetry, "age_seconds"))) {
        puts("\n  telemetry");
        print_fields(telemetry, "    ");
    }
    if (json_get_object(device, "fabric")) {
        puts("\n  fabric");
        print_fields(json_get_object(device, "fabric"), "    ");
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

/* By index where the device is listed, since a row of UUIDs fits no terminal. */
static char *name_devices(const json_t *hold, const json_t *devices)
{
    AUTO_TEXT_LIST TextList names = json_to_texts(json_object_get(hold, "devices"));
    for (size_t i = 0; i < names.count; i++)
        JSON_EACH (device, devices)
            if (text_equal(json_get_text(device, "id"), names.items[i])) {
                free(names.items[i]);
                names.items[i] = xasprintf("%u", json_get_u32(device, "index"));
            }
    return json_get_bool(hold, "whole_node") ? xstrdup("all") : text_list_join(&names, ",");
}

void print_holds(const json_t *holds, const json_t *devices)
{
    Table table = table_new("HOLD\tDEVICES\tAGE\tENDS IN\tREASON");
    JSON_EACH (hold, holds) {
        const char *name = json_get_text(hold, "name");
        AUTO_FREE char *names = name_devices(hold, devices);
        table_add(&table, "%s", *name ? name : "(pause)");
        table_add(&table, "%s", names);
        table_add(&table, "%s", output_since(hold, "since").text);
        table_add(&table, "%s", output_seconds(hold, "expires_in_seconds").text);
        table_add(&table, "%s", text_or_dash(hold, "reason"));
    }
    output_table(&table, "");
}

void print_events(const json_t *events)
{
    Table table = {.columns = 6};
    for (size_t i = json_array_size(events); i-- > 0;) {
        const json_t *event = json_array_get(events, i);
        const char *device = json_get_text(event, "device");
        table_add(&table, "%s", json_get_text(event, "at"));
        table_add(&table, "%s", *device ? device : "node");
        table_add(&table, "%s", json_get_text(event, "source"));
        table_add(&table, "%s", json_get_text(event, "code"));
        output_state(&table, json_get_text(event, "class"));
        table_add(&table, "%s", json_get_text(event, "message"));
    }
    output_table(&table, "");
}

void print_owners_reason(const char *owner, const json_t *reason)
{
    say("\n%s: %s, for %s", owner, json_get_text(reason, "code"),
        output_since(reason, "since").text);
    say("  %s", json_get_text(reason, "message"));
}
