/* topology: the GPUs and RDMA adapters, and what joins each pair. */
#include "sysinfo/topology.h"
#include "ctl/command/commands.h"
#include "ctl/common/listing.h"

#include <stdio.h>

static const Flag flags[] = {
    {"no-daemon", NULL, "read this machine's files, and number the GPUs in bus order", true},
    {"root", "FOLDER", "the same, with sys mounted under this folder", true},
    {0},
};

static const Example examples[] = {
    {"", "See which adapter is nearest to each GPU."},
    {"--no-daemon", "The same on a machine where gpuwatchd is not running."},
    {0},
};

/* The marks are those of nvidia-smi topo, where it has one. */
static const struct {
    const char *name, *mark, *meaning;
} joins[] = {
    {"nvlink", "NVL", "NVLink, direct or through NVSwitches"},
    {"xgmi", "XGMI", "xGMI, in one hive"},
    {"card", "CARD", "functions of one card"},
    {"switch", "PIX", "one PCIe switch"},
    {"switches", "PXB", "several PCIe switches"},
    {"host_bridge", "PHB", "one host bridge of the CPU"},
    {"numa_node", "NODE", "two host bridges of one NUMA node"},
    {"system", "SYS", "the link between NUMA nodes"},
    {"unknown", "?", "the CPU; the firmware gives no NUMA node"},
};

static void print_endpoints(const json_t *endpoints)
{
    Table table = table_new("NAME\tPCI\tNUMA\tCPUS\tROOT PORT\tSWITCHES\tID");
    table_may_omit(&table, "ID");
    JSON_EACH (endpoint, endpoints) {
        AUTO_FREE char *switches = output_list(json_object_get(endpoint, "switches"));
        table_add(&table, "%s", json_get_text(endpoint, "name"));
        table_add(&table, "%s", json_get_text(endpoint, "pci"));
        if (json_is_integer(json_object_get(endpoint, "numa_node")))
            table_add(&table, "%u", json_get_u32(endpoint, "numa_node"));
        else
            table_add(&table, "-");
        table_add(&table, "%s", text_or_dash(endpoint, "cpus"));
        table_add(&table, "%s", text_or_dash(endpoint, "root_port"));
        table_add(&table, "%s", *switches ? switches : "-");
        table_add(&table, "%s", text_or_dash(endpoint, "id"));
    }
    output_table(&table, "");
}

/* Notes the join in `used`, which has a bit for each. */
static const char *find_mark(const json_t *pairs, const char *a, const char *b, uint32_t *used)
{
    const char *join = "";
    JSON_EACH (pair, pairs) {
        const char *first = json_get_text(pair, "a"), *second = json_get_text(pair, "b");
        if ((text_equal(first, a) && text_equal(second, b)) ||
            (text_equal(first, b) && text_equal(second, a)))
            join = json_get_text(pair, *json_get_text(pair, "link") ? "link" : "pcie");
    }
    for (size_t i = 0; i < ARRAY_SIZE(joins); i++)
        if (text_equal(joins[i].name, join)) {
            *used |= 1U << i;
            return joins[i].mark;
        }
    return "-";
}

static void print_matrix(const json_t *endpoints, const json_t *pairs)
{
    Table table = {.columns = json_array_size(endpoints) + 1};
    uint32_t used = 0;
    table_add(&table, "%s", "");
    JSON_EACH (column, endpoints)
        table_add(&table, "%s", json_get_text(column, "name"));
    JSON_EACH (row, endpoints) {
        table_add(&table, "%s", json_get_text(row, "name"));
        JSON_EACH (column, endpoints)
            table_add(
                &table, "%s",
                find_mark(pairs, json_get_text(row, "name"), json_get_text(column, "name"), &used));
    }
    putchar('\n');
    output_table(&table, "");

    Table legend = {.columns = 2};
    for (size_t i = 0; i < ARRAY_SIZE(joins); i++)
        if (used >> i & 1) {
            table_add(&legend, "%s", joins[i].mark);
            table_add(&legend, "%s", joins[i].meaning);
        }
    putchar('\n');
    output_table(&legend, "");
}

static int run(Ctl *ctl)
{
    const bool is_local = ctl_option(ctl, "no_daemon") || ctl_option(ctl, "root");
    if (is_local && ctl->client.url)
        return ctl_misuse(ctl, "--url asks a daemon; drop it, or --no-daemon and --root");
    AUTO_FREE char *sysfs = xasprintf("%s/sys", ctl_option_or(ctl, "root", ""));
    if (is_local && access(sysfs, X_OK) < 0)
        return ctl_misuse(ctl, "cannot read %.200s; --root takes the folder that holds sys", sysfs);
    AUTO_JSON json_t *answer =
        is_local ? topology_describe(sysfs, NULL) : ctl_call(ctl, "GET", "/v1/topology", NULL);
    if (!answer || ctl_print_json(ctl, answer))
        return ctl->failure;
    const json_t *endpoints = json_object_get(answer, "endpoints");
    if (!is_local)
        print_title(ctl, "GPUs and RDMA adapters", false);
    if (json_array_size(endpoints))
        print_endpoints(endpoints);
    else
        say("no GPU or RDMA adapter is on the PCI bus");
    if (json_array_size(endpoints) > 1)
        print_matrix(endpoints, json_object_get(answer, "pairs"));
    return EXIT_SUCCESS;
}

const Subcommand command_topology = {
    .name = "topology",
    .operands = "",
    .summary = "show the GPUs, adapters, switches and NUMA nodes, and what joins each pair",
    .flags = flags,
    .examples = examples,
    .run = run,
};
