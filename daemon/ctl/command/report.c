/* report: what a vendor needs to accept a return, as plain text to paste into a ticket. */
#include "ctl/command/commands.h"
#include "ctl/common/detail.h"
#include "ctl/common/output.h"

#include <stdio.h>

static const Flag flags[] = {{FLAG_SINCE}, {FLAG_LIMIT}, {0}};

/* Keeps the items whose `key` is this id, or empty, as it is for the node's own. */
static void keep_only_device(json_t *array, const char *key, const char *id)
{
    for (size_t i = json_array_size(array); i-- > 0;) {
        const char *owner = json_get_text(json_array_get(array, i), key);
        if (*owner && !text_equal(owner, id))
            json_array_remove(array, i);
    }
}

static void print_findings(const json_t *devices)
{
    JSON_EACH (device, devices)
        JSON_EACH (reason, json_object_get(device, "reasons")) {
            const char *replay = json_get_text(json_get_object(reason, "evidence"), "replay");
            say("\n%s at %s, serial %s, %s: %s", json_get_text(device, "name"),
                text_or_dash(device, "pci"), text_or_dash(device, "serial"),
                json_get_text(device, "id"), json_get_text(reason, "code"));
            say("  %s", json_get_text(reason, "message"));
            if (*json_get_text(device, "part_number") || *json_get_text(device, "vbios"))
                say("  Part number %s, VBIOS %s", text_or_dash(device, "part_number"),
                    text_or_dash(device, "vbios"));
            if (*replay)
                say("  To reproduce: %s", replay);
        }
}

static void print_report(const json_t *report)
{
    json_t *system = json_get_object(report, "system");
    AUTO_JSON json_t *devices = output_worst_first(json_object_get(report, "devices"));
    say("GPU report for %s, %s", json_get_text(system, "hostname"),
        json_get_text(report, "generated_at"));
    say("%s: %s", json_get_text(report, "status"), json_get_text(report, "summary"));
    print_findings(devices);

    puts("\n== System");
    print_fields(system, "  ");
    JSON_EACH (reason, json_object_get(report, "reasons"))
        print_reason(reason);
    print_results(json_get_object(report, "probes"));
    JSON_EACH (device, devices) {
        fputs("\n== ", stdout);
        print_device(device);
    }
    JSON_EACH (port, json_object_get(report, "ports"))
        if (json_array_size(json_object_get(port, "reasons"))) {
            say("\n== Port %s", json_get_text(port, "id"));
            print_fields(port, "  ");
            print_fields(json_get_object(port, "counters"), "    ");
        }
    puts("\n== Events");
    print_events(json_object_get(report, "events"));
    if (*json_get_text(report, "events_error"))
        say("They cannot be read: %s", json_get_text(report, "events_error"));
}

static int run(Ctl *ctl)
{
    const char *selector = ctl_operand(ctl, 0);
    AUTO_JSON json_t *device =
        selector ? ctl_call_on(ctl, "GET", "devices", selector, "", NULL) : NULL;
    AUTO_JSON json_t *report =
        ctl->failure ? NULL : ctl_call(ctl, "GET", "/v1/report", ctl->parameters);
    if (report && device) {
        keep_only_device(json_object_get(report, "devices"), "id", json_get_text(device, "id"));
        keep_only_device(json_object_get(report, "events"), "device", json_get_text(device, "id"));
    }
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
    .run = run,
};
