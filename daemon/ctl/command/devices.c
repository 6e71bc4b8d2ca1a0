/* devices: what is in the node, or all that is known about one device. */
#include "ctl/command/commands.h"
#include "ctl/common/detail.h"
#include "ctl/common/fields.h"
#include "ctl/common/listing.h"

static const Flag flags[] = {
    {"retired", NULL, "list the cards that were replaced instead", true},
    {"facts", NULL, "with --json and no selector, add what discovery found", false},
    {0},
};

static const Example examples[] = {
    {"", "List the GPUs, with their ids and PCI addresses."},
    {"1", "Show GPU 1's facts, faults, results, sensors and links."},
    {"--retired", "Find the id of a card that has been taken out."},
    {0},
};

static void print_list(const json_t *devices)
{
    JSON_EACH (device, devices) {
        const uint64_t bytes = json_get_u64(device, "memory_bytes");
        json_put_text(device, "memory", bytes ? format_size(bytes).text : "");
    }
    print_device_table(devices, "INDEX\tID\tNAME\tPCI\tARCH\tDRIVER\tMEMORY\tSTATUS",
                       TEXTS("id", "name", "pci", "arch", "driver", "memory"));
}

static void print_retired(const json_t *cards)
{
    if (json_array_size(cards) == 0 && output_width()) {
        say("No card has been replaced.");
        return;
    }
    Table table = table_new("ID\tSERIAL\tRETIRED\tPCI\tNAME");
    JSON_EACH (card, cards) {
        table_add(&table, "%s", json_get_text(card, "id"));
        table_add(&table, "%s", text_or_dash(card, "serial"));
        table_add(&table, "%s", output_time(card, "retired_at", TIME_IN_TABLE).text);
        table_add(&table, "%s", text_or_dash(card, "pci"));
        table_add(&table, "%s", text_or_dash(card, "name"));
    }
    output_table(&table, "");
}

static void print_its_jobs(const json_t *device, const char *key, const char *heading,
                           const json_t *indices)
{
    if (json_array_size(json_object_get(device, key)) == 0)
        return;
    say("\n  %s", heading);
    print_jobs(json_object_get(device, key), indices, TIME_WITH_ZONE, "    ");
}

static void print_device(Ctl *ctl, json_t *device)
{
    AUTO_JSON json_t *indices = fetch_indices(ctl);
    if (output_width())
        print_title(ctl, json_get_text(device, "id"), false);
    else
        say("%s", json_get_text(device, "id"));
    print_fields(device, "  ",
                 TEXTS("id", "reasons", "probes", "telemetry", "fabric", "links", "facts", "jobs",
                       "suspect_jobs", "suspect_job_count"));
    print_reasons(device, TIME_WITH_ZONE);
    print_its_jobs(device, "suspect_jobs", "Suspect jobs", indices);
    print_its_jobs(device, "jobs", "Running jobs", indices);
    print_results(device, TIME_WITH_ZONE, true);
    print_readings(device);
}

static int run(Ctl *ctl)
{
    const char *selector = ctl_operand(ctl, 0);
    const bool lists_retired = ctl_option(ctl, "retired") != NULL;
    if (selector && lists_retired)
        return ctl_misuse(ctl, "give --retired or a device, not both");
    AUTO_JSON json_t *answer =
        selector ? ctl_call_on(ctl, "GET", "devices", selector, "", ctl->parameters)
                 : ctl_call(ctl, "GET", "/v1/devices", ctl->parameters);
    if (!answer || ctl_print_json(ctl, answer))
        return ctl->failure;
    if (selector)
        print_device(ctl, answer);
    else if (lists_retired) {
        print_title(ctl, "Retired cards", true);
        print_retired(json_object_get(answer, "retired"));
    } else {
        print_title(ctl, "Devices", false);
        print_list(json_object_get(answer, "devices"));
    }
    return EXIT_SUCCESS;
}

const Subcommand command_devices = {
    .name = "devices",
    .operands = "[SELECTOR]",
    .max_operands = 1,
    .summary = "list the devices, or show all that is known about one",
    .flags = flags,
    .examples = examples,
    .run = run,
};
