/* devices: what is in the node, or all that is known about one device. */
#include "ctl/command/commands.h"
#include "ctl/common/detail.h"

static const Flag flags[] = {
    {"facts", NULL, "with --json and no selector, add what discovery found", false},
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

static int run(Ctl *ctl)
{
    const char *selector = ctl_operand(ctl, 0);
    AUTO_JSON json_t *answer =
        selector ? ctl_call_on(ctl, "GET", "devices", selector, "", ctl->parameters)
                 : ctl_call(ctl, "GET", "/v1/devices", ctl->parameters);
    if (!answer || ctl_print_json(ctl, answer))
        return ctl->failure;
    if (selector)
        print_device(answer);
    else
        print_list(json_object_get(answer, "devices"));
    return EXIT_SUCCESS;
}

const Subcommand command_devices = {
    .name = "devices",
    .operands = "[SELECTOR]",
    .max_operands = 1,
    .summary = "list the devices, or show all that is known about one",
    .flags = flags,
    .run = run,
};
