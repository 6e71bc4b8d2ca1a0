/* Which RDMA ports a sysfs tree shows, and what each is for. */
#include "suites.h"

#include "base/file.h"
#include "base/text.h"
#include "sysinfo/rdma_ports.h"

#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

#define ROUTE_HEADING \
    "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"

static char root[64];

static void make_root(void)
{
    TEXT_COPY(root, "/tmp/gpuwatch-ports-XXXXXX");
    ck_assert(mkdtemp(root));
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

/* A `text` that starts with '@' is the target of a link. */
static PRINTF_LIKE(2, 3) void put(const char *text, const char *format, ...)
{
    char name[200];
    va_list args;
    va_start(args, format);
    text_vformat(name, sizeof name, format, args);
    va_end(args);
    AUTO_FREE char *path = xasprintf("%s/%s", root, name), *parent = xstrdup(path);
    ck_assert_int_eq(folder_create(dirname(parent), 0700), 0);
    ck_assert_int_eq(*text == '@' ? symlink(text + 1, path) : file_replace(path, text), 0);
}

static void put_port(const char *device, const char *pci, const char *layer, const char *state)
{
    put(layer, "class/infiniband/%s/ports/1/link_layer", device);
    put(state, "class/infiniband/%s/ports/1/state", device);
    put("5: LinkUp\n", "class/infiniband/%s/ports/1/phys_state", device);
    put("400 Gb/sec (4X NDR)\n", "class/infiniband/%s/ports/1/rate", device);
    if (!pci)
        return;
    AUTO_FREE char *target = xasprintf("@../../../devices/%s", pci);
    put("1\n", "devices/%s/numa_node", pci);
    put(target, "class/infiniband/%s/device", device);
}

/* The first letter of each port's role. */
static ShortText roles(void)
{
    AUTO_PORT_LIST PortList list = rdma_ports_list(root, root);
    ShortText letters = {""};
    for (size_t i = 0; i < list.count; i++)
        letters.text[i] = *port_role_names[list.items[i].role];
    return letters;
}

START_TEST(ports_are_listed_in_order_with_their_facts)
{
    ck_assert_str_eq(roles().text, "");
    put_port("mlx5_10", "0000:dc:00.0", "InfiniBand\n", "4: ACTIVE\n");
    put_port("mlx5_2", "0000:40:00.0", "InfiniBand\n", "2: INIT\n");
    put_port("rdmap79s0", "0000:4f:00.0", "Unknown\n", "nonsense\n");
    put_port("rxe0", NULL, "Ethernet\n", "1: DOWN\n");
    put("28.41.1000\n", "class/infiniband/mlx5_10/fw_ver");
    put("", "class/infiniband/mlx5_10/ports/first/state");
    AUTO_PORT_LIST PortList list = rdma_ports_list(root, root);
    ck_assert_uint_eq(list.count, 4);
    const PortFacts *waiting = &list.items[0], *up = &list.items[1], *efa = &list.items[2],
                    *soft = &list.items[3];
    ck_assert_str_eq(up->id, "mlx5_10/1");
    ck_assert_str_eq(pci_format(up->pci).text, "0000:dc:00.0");
    ck_assert_str_eq(up->physical_state, "LinkUp");
    ck_assert_str_eq(up->firmware, "28.41.1000");
    ck_assert(up->state == PORT_UP && up->rate_gbps == 400 && up->numa_node == 1);
    ck_assert(waiting->state == PORT_INIT && waiting->rate_gbps == 0);
    ck_assert(efa->state == PORT_UNKNOWN && efa->link_layer == LINK_LAYER_UNKNOWN);
    ck_assert(soft->state == PORT_DOWN && !soft->pci.known && soft->numa_node == -1);
}

START_TEST(virtual_functions_and_switch_managers_are_no_data_ports)
{
    put_port("mlx5_0", "0000:05:00.0", "InfiniBand\n", "4: ACTIVE\n");
    put_port("mlx5_1", "0000:05:00.1", "InfiniBand\n", "4: ACTIVE\n");
    put_port("mlx5_4", "0000:18:00.0", "InfiniBand\n", "4: ACTIVE\n");
    put_port("mlx5_5", "0000:18:00.1", "InfiniBand\n", "4: ACTIVE\n");
    put("@../0000:18:00.0", "devices/0000:18:00.1/physfn");
    ck_assert_str_eq(roles().text, "dddv");
    put("\x82 ConnectX7 VA SMDL=SW_MNG", "devices/0000:05:00.1/vpd");
    ck_assert_str_eq(roles().text, "mmdv");
}

START_TEST(without_its_product_data_a_switch_manager_is_known_by_its_four_functions)
{
    for (unsigned i = 0; i < 4; i++) {
        AUTO_FREE char *device = xasprintf("mlx5_%u", i), *pci = xasprintf("0000:05:00.%u", i);
        put_port(device, pci, "InfiniBand\n", "4: ACTIVE\n");
    }
    ck_assert_str_eq(roles().text, "mmmm");
    for (unsigned i = 0; i < 4; i++)
        put("\x82 ConnectX-8", "devices/0000:05:00.%u/vpd", i);
    ck_assert_str_eq(roles().text, "dddd");
}

START_TEST(the_port_of_the_default_route_is_for_management_unless_it_is_alone)
{
    put_port("mlx5_an0", "7870:00:02.0", "Ethernet\n", "4: ACTIVE\n");
    put("enP30832s1\n", "class/infiniband/mlx5_an0/ports/1/gid_attrs/ndevs/0");
    put("@.", "class/net/eth0/lower_enP30832s1");
    put(ROUTE_HEADING "eth0\t00000000\t0100000A\t0003\t0\t0\t100\t00000000\t0\t0\t0\n"
                      "rail0\t00000000\t0101000A\t0003\t0\t0\t200\t00000000\t0\t0\t0\n",
        "net/route");
    ck_assert_str_eq(roles().text, "d");
    put_port("mlx5_0", "0101:00:00.0", "Ethernet\n", "4: ACTIVE\n");
    put("rail0\n", "class/infiniband/mlx5_0/ports/1/gid_attrs/ndevs/0");
    ck_assert_str_eq(roles().text, "dm");
}

START_TEST(the_gid_is_of_version_2_and_holds_the_best_address)
{
    static const struct {
        const char *gid, *type;
        int32_t chosen; /* once the table is this long */
    } table[] = {
        {"fe80:0000:0000:0000:0ac0:ebff:fe3d:ca54\n", "IB/RoCE v1\n", -1},
        {"fe80:0000:0000:0000:0ac0:ebff:fe3d:ca54\n", "RoCE v2\n", -1},
        {"0000:0000:0000:0000:0000:0000:0000:0000\n", NULL, -1},
        {"fd00:0000:0000:0000:0000:0000:0000:0007\n", "RoCE v2\n", 3},
        {"0000:0000:0000:0000:0000:ffff:0a00:0007\n", "IB/RoCE v1\n", 3},
        {"0000:0000:0000:0000:0000:ffff:0a00:0007\n", "RoCE v2\n", 5},
    };
    PortFacts port = {.device = "mlx5_0", .number = 1, .link_layer = LINK_LAYER_ETHERNET};
    for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
        put(table[i].gid, "class/infiniband/mlx5_0/ports/1/gids/%zu", i);
        if (table[i].type)
            put(table[i].type, "class/infiniband/mlx5_0/ports/1/gid_attrs/types/%zu", i);
        ck_assert_int_eq(rdma_port_gid_index(root, &port), table[i].chosen);
    }
    port.link_layer = LINK_LAYER_INFINIBAND;
    ck_assert_int_eq(rdma_port_gid_index(root, &port), -1);
}

TCase *rdma_port_tests(void)
{
    TCase *tests = tcase_create("rdma_ports");
    tcase_add_checked_fixture(tests, make_root, remove_root);
    tcase_add_test(tests, ports_are_listed_in_order_with_their_facts);
    tcase_add_test(tests, virtual_functions_and_switch_managers_are_no_data_ports);
    tcase_add_test(tests, without_its_product_data_a_switch_manager_is_known_by_its_four_functions);
    tcase_add_test(tests, the_port_of_the_default_route_is_for_management_unless_it_is_alone);
    tcase_add_test(tests, the_gid_is_of_version_2_and_holds_the_best_address);
    return tests;
}
