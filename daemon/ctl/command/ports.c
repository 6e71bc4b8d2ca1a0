/* ports: the RDMA ports, and what is wrong with them. */
#include "ctl/command/commands.h"
#include "ctl/common/detail.h"
#include "ctl/common/listing.h"

static void add_row(Table *table, const json_t *port)
{
    const double gbps = json_get_real(port, "rate_gbps");
    table_add(table, "%s", json_get_text(port, "id"));
    table_add(table, "%s", text_or_dash(port, "pci"));
    table_add(table, "%s", json_get_text(port, "link_layer"));
    table_add(table, "%s", json_get_text(port, "role"));
    table_add(table, "%s", json_get_bool(port, "present") ? json_get_text(port, "state") : "gone");
    if (gbps > 0)
        table_add(table, "%g Gb/s", gbps);
    else
        table_add(table, "-");
    table_add(table, "%s", json_get_bool(port, "expected") ? "yes" : "no");
    output_state(table, json_get_text(port, "status"));
    table_add(table, "%s",
              text_or_dash(json_array_get(json_object_get(port, "reasons"), 0), "code"));
}

/* A counter is often stuck on every port, so each has one line. */
static void print_saturated(const json_t *ports)
{
    AUTO_JSON json_t *by_counter = json_object();
    JSON_EACH (port, ports)
        JSON_EACH (name, json_object_get(port, "saturated")) {
            if (!json_is_string(name))
                continue;
            if (!json_object_get(by_counter, json_string_value(name)))
                json_put(by_counter, json_string_value(name), json_array());
            json_array_append(json_object_get(by_counter, json_string_value(name)),
                              json_object_get(port, "id"));
        }
    if (json_object_size(by_counter))
        say("\nThese counters are at their maximum, and show no new errors until perfquery -R "
            "resets them:");
    const char *counter;
    json_t *ids;
    json_object_foreach (by_counter, counter, ids) {
        AUTO_FREE char *list = output_list(ids);
        say("  %s: %s", counter, list);
    }
}

static void print_ports(const json_t *ports)
{
    Table table = table_new("PORT\tPCI\tLINK\tROLE\tSTATE\tRATE\tEXPECTED\tSTATUS\tREASON");
    table_may_omit(&table, "REASON"); /* each is given in full below */
    table_may_omit(&table, "ROLE");
    JSON_EACH (port, ports)
        add_row(&table, port);
    output_table(&table, "");
    JSON_EACH (port, ports)
        JSON_EACH (reason, json_object_get(port, "reasons"))
            print_owners_reason(json_get_text(port, "id"), reason);
    print_saturated(ports);
}

static int run(Ctl *ctl)
{
    AUTO_JSON json_t *answer = ctl_call(ctl, "GET", "/v1/ports", NULL);
    if (!answer || ctl_print_json(ctl, answer))
        return ctl->failure;
    const json_t *ports = json_object_get(answer, "ports");
    print_title(ctl, "RDMA ports", false);
    if (json_array_size(ports))
        print_ports(ports);
    else
        say("the daemon has read no RDMA port");
    return EXIT_SUCCESS;
}

const Subcommand command_ports = {
    .name = "ports",
    .operands = "",
    .summary = "list the InfiniBand, RoCE and EFA ports, and their faults",
    .examples = (const Example[]){{"", "See which port is down or slow."}, {0}},
    .run = run,
};
