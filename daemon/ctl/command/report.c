/* report: what a vendor needs to accept a return, as plain text to paste into a ticket. */
#include "ctl/command/commands.h"
#include "ctl/common/detail.h"
#include "ctl/common/fields.h"
#include "ctl/common/listing.h"

#include <string.h>

static const Flag flags[] = {
    {FLAG_SINCE},
    {FLAG_UNTIL},
    {"limit", "N", "the newest N events, up to 1000; default 100", false},
    {0},
};

static const Example examples[] = {
    {"1 >ticket.txt", "Write the ticket for GPU 1. A retired card goes by its full id."},
    {"--since 7d", "Report on the whole node, with the last week's events."},
    {0},
};

static void print_identity(const json_t *device)
{
    const bool is_retired = *json_get_text(device, "retired_at") != '\0';
    const bool has_passed = *json_get_text(device, "last_pass_at") != '\0';
    const ShortText last_pass = output_time(device, "last_pass_at", TIME_IN_UTC);
    AUTO_FREE char *status =
        xasprintf("%s%s%s", json_get_text(device, "status"), is_retired ? "; taken out by " : "",
                  is_retired ? output_time(device, "retired_at", TIME_IN_UTC).text : "");
    const char *const rows[][2] = {
        {"Serial number", json_get_text(device, "serial")},
        {"Part number", json_get_text(device, "part_number")},
        {"VBIOS", json_get_text(device, "vbios")},
        {"Id", json_get_text(device, "id")},
        {json_get_bool(device, "pci_is_guess") ? "PCI address, guessed" : "PCI address",
         json_get_text(device, "pci")},
        {"Driver", json_get_text(device, "driver")},
        {"Status", status},
        {"Last passed check", has_passed ? last_pass.text : "none on record"},
    };
    Table table = {.columns = 2};
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        table_add(&table, "%s", rows[i][0]);
        table_add(&table, "%s", *rows[i][1] ? rows[i][1] : "not known");
    }
    output_table(&table, "  ");
}

static void print_suspect_jobs(const json_t *report, const char *id)
{
    Table table = {.columns = 3};
    JSON_EACH (job, json_object_get(report, "suspect_jobs")) {
        AUTO_TEXT_LIST TextList cards = json_to_texts(json_object_get(job, "cards"));
        bool is_of_device = text_list_contains(&cards, id);
        JSON_EACH (fault, json_object_get(job, "faults"))
            is_of_device |= text_equal(json_get_text(fault, "device"), id);
        if (!is_of_device)
            continue;
        if (table.n_cells == 0) {
            say("\n  Suspect jobs, whose results it may have spoiled");
            table = table_new("JOB\tSTARTED\tENDED");
        }
        AUTO_FREE char *name = name_job(job);
        table_add(&table, "%s", name);
        table_add(&table, "%s", output_time(job, "started_at", TIME_IN_UTC).text);
        table_add(&table, "%s", output_time(job, "ended_at", TIME_IN_UTC).text);
    }
    output_table(&table, "    ");
}

static void print_device(const json_t *report, const json_t *device)
{
    if (*json_get_text(device, "retired_at"))
        say("\n== Retired card: %s", text_or_dash(device, "name"));
    else
        say("\n== Device %u: %s", json_get_u32(device, "index"), text_or_dash(device, "name"));
    print_identity(device);
    print_reasons(device, TIME_IN_UTC);
    print_suspect_jobs(report, json_get_text(device, "id"));
    print_results(device, TIME_IN_UTC, false);
    print_readings(device);
}

static void print_ports(const json_t *ports)
{
    JSON_EACH (port, ports)
        if (json_array_size(json_object_get(port, "reasons"))) {
            say("\n== Port %s", json_get_text(port, "id"));
            print_fields(port, "  ", TEXTS("id", "reasons", "counters"));
            say("  Counters:");
            print_fields(json_get_object(port, "counters"), "    ", NULL);
        }
}

/* How much of an event's message print_reasons() has given, up to the end of a clause. */
static size_t count_repeated(const json_t *event, const json_t *devices)
{
    const char *message = json_get_text(event, "message");
    size_t longest = 0;
    JSON_EACH (device, devices) {
        if (!text_equal(json_get_text(event, "device"), json_get_text(device, "id")))
            continue;
        JSON_EACH (reason, json_object_get(device, "reasons")) {
            const char *given = json_get_text(reason, "message");
            for (size_t at = 1; message[at - 1] && message[at - 1] == given[at - 1]; at++)
                if (strchr(";", message[at]) && strchr(";", given[at]))
                    longest = MAX(longest, at);
        }
    }
    return text_equal(json_get_text(event, "source"), "reason") ? longest : 0;
}

static void print_event(const json_t *event, const json_t *devices)
{
    const char *id = json_get_text(event, "device"), *message = json_get_text(event, "message");
    const char *code = json_get_text(event, "code"), *class = json_get_text(event, "class");
    AUTO_FREE char *name = name_device(id, devices);
    AUTO_FREE char *owner = text_equal(name, id)            ? xasprintf("%s: ", *id ? id : "node")
                            : json_array_size(devices) == 1 ? xstrdup("")
                                                            : xasprintf("device %s: ", name);
    const bool adds_class = !text_equal(code, class);
    say("  %s  %s%s %s%s%s", output_time(event, "at", TIME_IN_UTC).text, owner,
        json_get_text(event, "source"), code, adds_class ? ": " : "", adds_class ? class : "");
    const size_t repeated = count_repeated(event, devices);
    if (*message && !text_equal(message, class))
        say("      %s%s", repeated ? "as above" : "", message + repeated);
}

static void print_log(const json_t *report)
{
    const json_t *events = json_object_get(report, "events");
    say("\n== Events, oldest first");
    if (*json_get_text(report, "events_error"))
        say("  They cannot be read: %s", json_get_text(report, "events_error"));
    if (json_get_bool(report, "has_more_events"))
        say("  Older ones are left out. --limit 1000 gives more, and --until gives earlier ones.");
    for (size_t i = json_array_size(events); i-- > 0;)
        print_event(json_array_get(events, i), json_object_get(report, "devices"));
}

static void print_report(const json_t *report)
{
    json_t *system = json_get_object(report, "system");
    AUTO_JSON json_t *devices = output_worst_first(json_object_get(report, "devices"));
    say("GPU report for %s, %s", json_get_text(system, "hostname"),
        output_time(report, "generated_at", TIME_IN_UTC).text);
    say("The node is %s: %s", json_get_text(report, "status"), json_get_text(report, "summary"));
    JSON_EACH (device, devices)
        print_device(report, device);
    print_ports(json_object_get(report, "ports"));
    say("\n== System");
    print_fields(system, "  ", NULL);
    print_reasons(report, TIME_IN_UTC);
    print_results(report, TIME_IN_UTC, false);
    print_log(report);
    note_dropped_jobs(report);
}

static int run(Ctl *ctl)
{
    const char *selector = ctl_operand(ctl, 0);
    if (selector && json_object_set_new(ctl->parameters, "devices", json_string(selector)) != 0)
        return ctl_misuse(ctl, "the selector is not UTF-8");
    AUTO_JSON json_t *report = ctl_call(ctl, "GET", "/v1/report", ctl->parameters);
    if (report && !ctl_print_json(ctl, report))
        print_report(report);
    return ctl->failure;
}

const Subcommand command_report = {
    .name = "report",
    .operands = "[SELECTOR]",
    .max_operands = 1,
    .summary = "write up the evidence for a vendor's ticket",
    .flags = flags,
    .examples = examples,
    .run = run,
};
