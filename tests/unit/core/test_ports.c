/* RDMA ports, from readings and log lines to reasons. */
#include "sim.h"
#include "suites.h"

#include "core/health/kernel_log.h"
#include "core/health/ports/ports.h"
#include "core/health/ports/record.h"

#include <string.h>

#define INTERVAL_USEC (30 * USEC_PER_SEC)

static Sim *sim;
static PortReading readings[16];
static size_t n_readings;

static void start(void)
{
    sim = sim_new(0);
    sim->settings.policy.telemetry_usec = INTERVAL_USEC;
    reason_drop(sim->node->self, REASON_NO_DEVICES);
    sim_wait(sim, USEC_PER_HOUR);
}

static void end(void)
{
    sim_free(sim);
}

static void set_state(size_t i, PortState state)
{
    readings[i].facts.state = state;
    readings[i].facts.rate_gbps = state == PORT_UP ? 400 : 0;
}

/* A letter for each port, with spaces between cards: u is up, d down, i in init, and s up at half
 * the rate. A capital is on another kind of board. */
static void install(const char *layout)
{
    PciAddress pci = {true, 0, 0x10, 0, 0};
    for (n_readings = 0; *layout; layout++) {
        if (*layout == ' ') {
            pci = (PciAddress){true, 0, (uint8_t)(pci.bus + 1), 0, 0};
            continue;
        }
        const char letter = (char)(*layout | ' ');
        readings[n_readings] =
            (PortReading){.facts = {.number = 1, .pci = pci, .link_layer = LINK_LAYER_INFINIBAND}};
        PortFacts *facts = &readings[n_readings].facts;
        TEXT_FORMAT(facts->device, "mlx5_%zu", n_readings);
        TEXT_FORMAT(facts->id, "%s/1", facts->device);
        TEXT_COPY(facts->board, letter == *layout ? "MT_0000000838" : "MT_0000000884");
        set_state(n_readings++, letter == 'd' ? PORT_DOWN : letter == 'i' ? PORT_INIT : PORT_UP);
        facts->rate_gbps /= letter == 's' ? 2 : 1;
        pci.function++;
    }
}

/* Such as "mlx5_1/1 link_down". Valid until the next call. */
static const char *faults(void)
{
    static char text[512];
    text[0] = '\0';
    EACH_PORT (port, sim->node)
        EACH_REASON (reason, &port->base) {
            TEXT_FORMAT(text, "%s %s %s", text, port->base.id, reason_table[reason.code].code);
            ck_assert_contains(reason_describe(sim->node->self, reason.code).message,
                               port->base.id);
        }
    ck_assert(*text || sim->settings.policy.expected_ports || !sim->node->self->n_faults);
    return text;
}

static const char *read_ports(void)
{
    sim_wait(sim, INTERVAL_USEC);
    ports_record(sim->node, readings, n_readings, true, sim->now);
    return faults();
}

static void reboot(void)
{
    sim_reboot(sim);
    reason_drop(sim->node->self, REASON_NO_DEVICES);
}

static CommandStatus command(CommandKind kind, const char *id, bool accepts)
{
    Command command = {.kind = kind, .relearn_baseline = accepts};
    TEXT_COPY(command.device, id);
    AUTO_JSON json_t *answer = NULL;
    return command_apply(sim->node, &command, sim->now, &answer);
}

static void set_counter(size_t i, const char *name, uint64_t value)
{
    for (size_t counter = 0; counter < N_PORT_COUNTERS; counter++)
        if (text_equal(port_counter_table[counter].name, name))
            port_counter_set(&readings[i].counters, counter, value);
}

static const char *log_line(size_t i, const char *rest)
{
    AUTO_FREE char *line =
        xasprintf("mlx5_core %s%s", pci_format(readings[i].facts.pci).text, rest);
    kernel_log_record(sim->node, line, sim->now);
    ports_tick(sim->node, sim->now);
    return faults();
}

static const struct {
    const char *layout, *faults;
} first_sights[] = {
    {"d", ""},
    {"u d", ""},
    {"d d d", ""},
    {"i i i", ""},
    {"u u d d", ""},
    {"ud ud du", ""},
    {"u u u D", ""},
    {"u u u S", ""},
    {"u u s s", ""},
    {"u u d", "mlx5_2/1 link_down"},
    {"u i u", "mlx5_1/1 link_down"},
    {"ud ud dd", "mlx5_4/1 link_down"},
    {"uu uu ud", "mlx5_5/1 link_down"},
    {"u s u", "mlx5_1/1 link_degraded"},
};

START_TEST(siblings_show_what_a_port_should_be)
{
    install(first_sights[_i].layout);
    ck_assert_str_eq(read_ports(), first_sights[_i].faults);
}

START_TEST(a_port_has_time_to_come_up_after_a_boot_and_is_no_pass_meanwhile)
{
    install("u");
    read_ports();
    reboot();
    ck_assert_str_eq(faults(), "mlx5_0/1 not_probed");
    install("");
    ck_assert_str_eq(read_ports(), "mlx5_0/1 not_probed");
    install("i");
    ck_assert_str_eq(read_ports(), "mlx5_0/1 not_probed");
    ck_assert_int_eq(node_status(sim->node), STATUS_UNKNOWN);
    sim_wait(sim, PORT_TRAINING_USEC);
    ck_assert_str_eq(read_ports(), "mlx5_0/1 link_down");

    reboot();
    ck_assert_str_eq(read_ports(), "mlx5_0/1 link_down");
    install("s");
    ck_assert_str_eq(read_ports(), "mlx5_0/1 link_degraded");
    install("d"); /* it has had its training */
    ck_assert_str_eq(read_ports(), "mlx5_0/1 link_down");
}

START_TEST(the_adapter_that_is_gone_is_named_though_the_others_are_renumbered)
{
    install("u u u");
    read_ports();
    install("u  u");
    ck_assert_str_eq(read_ports(), "0000:11:00.0/1 link_down");
    install("u u u");
    ck_assert_str_eq(read_ports(), "");
    install("   u u u"); /* a new card has moved them all on the bus */
    ck_assert_str_eq(read_ports(), "");
    ck_assert_uint_eq(sim->node->ports.count, 3);
}

START_TEST(bonding_two_ports_loses_none)
{
    install("uu");
    read_ports();
    install("u");
    TEXT_COPY(readings[0].facts.device, "mlx5_bond_0");
    TEXT_COPY(readings[0].facts.id, "mlx5_bond_0/1");
    ck_assert_str_eq(read_ports(), "");
}

START_TEST(an_operator_can_accept_a_port_as_it_is)
{
    install("u u u u u");
    read_ports();
    install("d s u u u");
    read_ports();
    ck_assert_int_eq(command(COMMAND_FORGET_PORT, "mlx5_1/1", false), COMMAND_STILL_PRESENT);
    ck_assert_int_eq(command(COMMAND_CLEAR_PORT, "mlx5_9/1", false), COMMAND_NO_DEVICE);
    command(COMMAND_CLEAR_NODE, "", true);
    command(COMMAND_CLEAR_PORT, "mlx5_0/1", false);
    ck_assert_str_eq(faults(), "mlx5_0/1 link_down mlx5_1/1 link_degraded");
    command(COMMAND_FORGET_PORT, "mlx5_0/1", false);
    command(COMMAND_CLEAR_PORT, "mlx5_1/1", true);
    ck_assert_str_eq(faults(), "");
    reboot();
    sim_wait(sim, PORT_TRAINING_USEC);
    ck_assert_str_eq(read_ports(), "");
    set_state(0, PORT_UP);
    read_ports();
    set_state(0, PORT_DOWN);
    ck_assert_str_eq(read_ports(), "mlx5_0/1 link_down");
}

START_TEST(a_drop_counts_once_however_it_is_seen)
{
    const bool has_counter = _i & 1, has_line = _i & 2, is_long = _i & 4;
    install("u");
    set_counter(0, "link_downed", has_counter ? 0 : 255);
    read_ports();
    for (uint64_t drop = 1; drop <= FLAPS_TO_RAISE; drop++) {
        ck_assert_str_eq(faults(), "");
        sim_wait(sim, USEC_PER_HOUR);
        set_counter(0, "link_downed", has_counter ? drop : 255);
        if (has_line)
            log_line(0, " eth2: Link down");
        set_state(0, is_long ? PORT_DOWN : PORT_UP);
        read_ports();
        set_state(0, PORT_UP);
        read_ports();
    }
    ck_assert_str_eq(faults(), "mlx5_0/1 link_flapping");
    sim_wait(sim, USEC_PER_DAY);
    ck_assert_str_eq(read_ports(), "");
}

static const struct {
    const char *counter;
    uint64_t first, growth; /* at each reading */
    uint32_t readings;      /* after which it is raised; 0 for never */
} growths[] = {
    {"symbol_error", 9000, 0, 0},
    {"symbol_error", 0, 1, 0},
    {"symbol_error", 0, 2, 61},
    {"link_error_recovery", 0, 3, 2},
    {"port_rcv_errors", 14, 300, 0},
    {"port_rcv_errors", 14, 301, 1},
    {"port_xmit_discards", 0, 3001, 1},
    {"excessive_buffer_overrun_errors", 15, 0, 0},
    {"local_link_integrity_errors", 14, 1, 1},
    {"packet_seq_err", 0, 100000, 0},
    {"rx_drops", 0, 101, 1},
};

START_TEST(only_growth_past_the_limit_counts)
{
    install("u");
    uint32_t count = 0;
    for (; count < 200; count++) {
        set_counter(0, growths[_i].counter, growths[_i].first + count * growths[_i].growth);
        if (*read_ports())
            break;
    }
    ck_assert_uint_eq(count, growths[_i].readings ? growths[_i].readings : 200);
    ck_assert_str_eq(faults(), growths[_i].readings ? "mlx5_0/1 link_errors" : "");
}

START_TEST(resets_gaps_and_training_are_no_errors)
{
    install("u");
    set_counter(0, "symbol_error", 9000);
    read_ports();
    set_counter(0, "symbol_error", 0);
    read_ports();
    readings[0].counters = (PortCounters){0};
    read_ports();
    set_counter(0, "symbol_error", 5000);
    read_ports();
    set_state(0, PORT_DOWN);
    read_ports();
    set_state(0, PORT_UP);
    set_counter(0, "symbol_error", 9000);
    ck_assert_str_eq(read_ports(), "");
}

START_TEST(a_port_that_cannot_be_read_neither_goes_down_nor_comes_back)
{
    install("u u");
    read_ports();
    install("u d");
    sim->settings.policy.expected_ports = 2;
    read_ports();
    for (int i = 0; i < 3; i++)
        ports_record_failure(sim->node, sim->now);
    ck_assert_str_eq(faults(),
                     "mlx5_0/1 sensors_silent mlx5_1/1 link_down mlx5_1/1 sensors_silent");
    ck_assert(!fault_find(sim->node->self, REASON_LINK_DOWN, FROM_LINKS));
    install("u u");
    ck_assert_str_eq(read_ports(), "");
    ck_assert_int_eq(node_status(sim->node), STATUS_HEALTHY);
}

START_TEST(the_count_is_of_watched_ports_that_are_up)
{
    install("u d U");
    sim->settings.policy.expected_ports = 2;
    read_ports();
    ck_assert_int_eq(node_status(sim->node), STATUS_HEALTHY);
    text_list_add(&sim->settings.policy.excluded_ports, "mlx5_2");
    read_ports();
    ck_assert_contains(reason_describe(sim->node->self, REASON_LINK_DOWN).message,
                       "ports.expect is 2, and 1 port is known to be up. Not up: mlx5_1/1;");
}

START_TEST(a_front_end_port_that_has_lost_its_route_is_still_for_management)
{
    install("u U");
    readings[1].facts.role = PORT_MANAGEMENT;
    read_ports();
    reboot();
    sim_wait(sim, PORT_TRAINING_USEC);
    install("u D");
    ck_assert_str_eq(read_ports(), "");
    install("u");
    ck_assert_str_eq(read_ports(), "");
}

START_TEST(a_dead_adapter_needs_a_reboot_unless_it_recovers)
{
    install("u d");
    read_ports();
    ck_assert_str_eq(log_line(1, ": Port module event[error]: module 0, Cable error, Bus stuck"),
                     "");
    ck_assert_str_eq(log_line(0, ": Detected insufficient power on the PCIe slot (27W)."), "");
    ck_assert_str_eq(log_line(0, ": Fatal error 3 detected"), "mlx5_0/1 reboot_required");
    ck_assert_str_eq(log_line(0, ": health recovery succeeded"), "mlx5_0/1 driver_warning");
    log_line(0, ": health recovery failed");
    ck_assert_str_eq(log_line(1, ": health recovery failed"),
                     "mlx5_0/1 reboot_required mlx5_0/1 driver_warning mlx5_1/1 driver_warning");
    reboot();
    ck_assert_str_eq(read_ports(), "");
}

START_TEST(counters_that_the_firmware_keeps_refusing_are_no_longer_read)
{
    static const char line[] =
        ": mlx5_cmd_out_err:838:(pid 7): ACCESS_REG(0x805) op_mod(0x1) failed";
    install("u u");
    read_ports();
    for (int i = 0; i < REFUSALS_TO_STOP; i++) {
        ck_assert(port_wants_counters(sim->node->ports.items[0], sim->node->policy));
        log_line(0, line);
        sim_wait(sim, INTERVAL_USEC / 2);
        log_line(1, line); /* another program's */
        ck_assert_str_eq(read_ports(), "");
    }
    read_ports();
    ck_assert(!port_wants_counters(sim->node->ports.items[0], sim->node->policy));
    ck_assert(port_wants_counters(sim->node->ports.items[1], sim->node->policy));
}

TCase *port_tests(void)
{
    TCase *tests = tcase_create("ports");
    tcase_add_checked_fixture(tests, start, end);
    tcase_add_loop_test(tests, siblings_show_what_a_port_should_be, 0, ARRAY_SIZE(first_sights));
    tcase_add_test(tests, a_port_has_time_to_come_up_after_a_boot_and_is_no_pass_meanwhile);
    tcase_add_test(tests, the_adapter_that_is_gone_is_named_though_the_others_are_renumbered);
    tcase_add_test(tests, bonding_two_ports_loses_none);
    tcase_add_test(tests, an_operator_can_accept_a_port_as_it_is);
    tcase_add_loop_test(tests, a_drop_counts_once_however_it_is_seen, 1, 8);
    tcase_add_loop_test(tests, only_growth_past_the_limit_counts, 0, ARRAY_SIZE(growths));
    tcase_add_test(tests, resets_gaps_and_training_are_no_errors);
    tcase_add_test(tests, a_port_that_cannot_be_read_neither_goes_down_nor_comes_back);
    tcase_add_test(tests, the_count_is_of_watched_ports_that_are_up);
    tcase_add_test(tests, a_front_end_port_that_has_lost_its_route_is_still_for_management);
    tcase_add_test(tests, a_dead_adapter_needs_a_reboot_unless_it_recovers);
    tcase_add_test(tests, counters_that_the_firmware_keeps_refusing_are_no_longer_read);
    return tests;
}
