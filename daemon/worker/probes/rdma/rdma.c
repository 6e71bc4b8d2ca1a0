/* Runs perftest in loopback on each RDMA port that is up, which tests the adapter and its PCIe
 * link, and then between adapters, which tests the cables and the switch too. */
#include "model/acceptance/coverage.h"
#include "model/telemetry/order.h"
#include "sysinfo/rdma_ports.h"
#include "sysinfo/topology.h"
#include "worker/channel.h"
#include "worker/harness/run.h"
#include "worker/host/perftest.h"

#include <string.h>

#define MAX_PORTS 32 /* their figures must fit one line of the channel */
#define MAX_GPUS 64
#define PAIR_GRACE_USEC (30 * USEC_PER_SEC)

typedef struct Rdma {
    Run *run;
    Perftest perftest;
    Topology topology;
    DeviceFacts gpus[MAX_GPUS];
    size_t n_gpus;
    PerftestEnd ends[MAX_PORTS];
    size_t n_ends;

    json_t *entries;
    double slowest_loopback, slowest_pair;
    const char *slowest_port;
    size_t n_in_gpu_memory, n_pairs, n_pairs_failed;
    Error pair_failure; /* the first */
} Rdma;

static const PciEndpoint *find_endpoint(const Topology *topology, PciAddress pci)
{
    for (size_t i = 0; i < topology->count; i++)
        if (pci_equal(topology->items[i].pci, pci))
            return &topology->items[i];
    return NULL;
}

static const DeviceFacts *find_nearest_gpu(const Rdma *rdma, const PortFacts *port)
{
    const PciEndpoint *adapter = find_endpoint(&rdma->topology, port->pci);
    const DeviceFacts *nearest = NULL;
    PciePath shortest = N_PCIE_PATHS;
    for (const DeviceFacts *gpu = rdma->gpus; adapter && gpu < rdma->gpus + rdma->n_gpus; gpu++) {
        const PciEndpoint *card = find_endpoint(&rdma->topology, gpu->pci);
        if (card && topology_path(adapter, card) < shortest) {
            nearest = gpu;
            shortest = topology_path(adapter, card);
        }
    }
    return nearest;
}

/* The arguments are the devices that the daemon keeps idle for us. */
static void take_gpus(Rdma *rdma)
{
    DeviceOrder order;
    for (char *const *each = rdma->run->arguments; *each && rdma->n_gpus < MAX_GPUS; each++)
        if (device_order_parse(*each, &order) && order.facts.pci.known && !order.facts.mig &&
            !facts_are_of_instance(&order.facts))
            rdma->gpus[rdma->n_gpus++] = order.facts;
}

static void take_ports(Rdma *rdma, const PortList *ports)
{
    json_t *left_out = json_array();
    for (const PortFacts *port = ports->items; port < ports->items + ports->count; port++) {
        if (!perftest_may_test(rdma->run->job, port))
            continue;
        const char *obstacle = rdma->n_ends == MAX_PORTS
                                   ? "there are too many ports"
                                   : perftest_obstacle(rdma->run->roots.sysfs, port);
        if (!obstacle)
            rdma->ends[rdma->n_ends++] = (PerftestEnd){port, .gpu = find_nearest_gpu(rdma, port)};
        else if (json_array_size(left_out) < MAX_PORTS)
            json_array_append_new(left_out, json_sprintf("%s: %s", port->id, obstacle));
    }
    json_put(rdma->run->result.values, "not_tested", left_out);
}

static PerftestReport write_between(const Rdma *rdma, const PerftestEnd *client,
                                    const PerftestEnd *server, uint64_t limit_usec)
{
    return perftest_run(&rdma->perftest, &(PerftestPlan){server, client, "127.0.0.1",
                                                         perftest_choose_tcp_port(), limit_usec});
}

static void record(Rdma *rdma, const PerftestEnd *client, const PerftestEnd *server,
                   const PerftestReport *report)
{
    const bool passed = report->outcome == OUTCOME_PASS;
    json_t *entry = json_object();
    json_put_text(entry, "port", client->port->id);
    json_put_text(entry, "peer", server->port->id);
    json_put_text(entry, "memory", client->memory == MEMORY_HOST ? "host" : "gpu");
    json_put_text(entry, "outcome", outcome_names[report->outcome]);
    json_put(entry, "gb_per_second", passed ? json_real(report->gb_per_second) : NULL);
    json_array_append_new(rdma->entries, entry);
    if (passed)
        run_count_checked(rdma->run, report->writes);
    const size_t n_steps = rdma->n_ends + rdma->n_ends / 2, n_done = json_array_size(rdma->entries);
    channel_progress(MIN((double)n_done / (double)n_steps, 1));
}

/* Only trying shows whether the driver lets an adapter reach a GPU's memory. */
static PerftestReport write_in_loopback(Rdma *rdma, PerftestEnd *end)
{
    PerftestReport report = {0};
    for (end->memory = 0; end->memory < MEMORY_HOST; end->memory++)
        if (perftest_offers(&rdma->perftest, end) &&
            (report = write_between(rdma, end, end, 0)).outcome == OUTCOME_PASS)
            return report;
    if (report.outcome != OUTCOME_PASS)
        json_put(rdma->run->result.values, "fallback",
                 json_sprintf("%s: %s", end->port->id, report.cause.text));
    return write_between(rdma, end, end, 0);
}

static void conclude_from_loopback(Run *run, const PortFacts *port, const PerftestReport *report)
{
    if (run->result.outcome == OUTCOME_FAIL)
        return;
    const bool failed = report->outcome == OUTCOME_FAIL;
    run_conclude(run, report->outcome, "%s in loopback: %s%s", port->id, report->cause.text,
                 failed ? "; check the adapter and the kernel log" : "");
    if (!failed)
        return;
    run->result.evidence = json_pack("{s:s, s:s}", "port", port->id, "output", report->cause.text);
    run_report_provisionally(run);
}

static void test_each_port(Rdma *rdma)
{
    for (PerftestEnd *end = rdma->ends; end < rdma->ends + rdma->n_ends; end++) {
        const PerftestReport report = write_in_loopback(rdma, end);
        record(rdma, end, end, &report);
        rdma->n_in_gpu_memory += end->memory != MEMORY_HOST;
        if (report.outcome != OUTCOME_PASS)
            conclude_from_loopback(rdma->run, end->port, &report);
        else if (!rdma->slowest_port || report.gb_per_second < rdma->slowest_loopback) {
            rdma->slowest_loopback = report.gb_per_second;
            rdma->slowest_port = end->port->id;
        }
    }
}

/* Ports that differ are usually on different networks, such as one for storage. */
static bool are_peers(const PortFacts *a, const PortFacts *b)
{
    return !text_equal(a->device, b->device) && a->link_layer == b->link_layer &&
           text_equal(a->board, b->board);
}

/* A failure is no fault, since a node's adapters need have no route to each other. */
static void test_pair(Rdma *rdma, const PerftestEnd *client, const PerftestEnd *server)
{
    const uint64_t limit_usec = rdma->perftest.duration_usec + PAIR_GRACE_USEC;
    const PerftestReport report =
        run_seconds_left(rdma->run) > usec_to_seconds(limit_usec)
            ? write_between(rdma, client, server, limit_usec)
            : (PerftestReport){OUTCOME_SKIPPED,
                               .cause = {"no time was left; raise probe.rdma.timeout"}};
    record(rdma, client, server, &report);
    rdma->n_pairs++;
    if (report.outcome == OUTCOME_PASS)
        rdma->slowest_pair = rdma->slowest_pair > 0 ? MIN(rdma->slowest_pair, report.gb_per_second)
                                                    : report.gb_per_second;
    else if (rdma->n_pairs_failed++ == 0)
        TEXT_FORMAT(rdma->pair_failure.text, "%s to %s: %s", client->port->id, server->port->id,
                    report.cause.text);
}

/* Each port is in one pair, or in two if another would be left over. */
static void test_between_adapters(Rdma *rdma)
{
    const size_t n = rdma->n_ends;
    bool is_paired[MAX_PORTS] = {false};
    for (size_t i = 0; i < n; i++) {
        size_t peer = n;
        for (size_t distance = 1; !is_paired[i] && distance < n; distance++) {
            const size_t other = (i + distance) % n;
            if (are_peers(rdma->ends[i].port, rdma->ends[other].port) &&
                (peer == n || (is_paired[peer] && !is_paired[other])))
                peer = other;
        }
        if (peer == n)
            continue;
        is_paired[i] = is_paired[peer] = true;
        test_pair(rdma, &rdma->ends[i], &rdma->ends[peer]);
    }
}

static void conclude_as_pass(const Rdma *rdma)
{
    Run *run = rdma->run;
    json_t *values = run->result.values;
    json_put_real(values, "loopback_gb_per_second", rdma->slowest_loopback);
    json_put_u64(values, "size", rdma->perftest.message_bytes);
    /* A baseline is of one set of ports and memories. */
    json_put(values, "kernel",
             json_sprintf("ib_write_bw-%zu-gpu%zu", rdma->n_ends, rdma->n_in_gpu_memory));

    AUTO_STRBUF StrBuf text = {0};
    strbuf_printf(&text, "%.3g GB/s in loopback on %s", rdma->slowest_loopback, rdma->slowest_port);
    if (rdma->n_ends > 1)
        strbuf_printf(&text, ", the slowest of %zu ports", rdma->n_ends);
    strbuf_add(&text, rdma->n_in_gpu_memory == rdma->n_ends ? ", from GPU memory"
                      : rdma->n_in_gpu_memory               ? ", partly from GPU memory"
                                                            : ", from host memory");
    if (*json_get_text(values, "fallback"))
        strbuf_add(&text, ", since GPUDirect failed; see gpuwatchctl doctor");
    if (rdma->n_pairs_failed)
        strbuf_printf(&text,
                      "; %zu of %zu pairs of adapters moved no data, so check their cables unless "
                      "they are on separate networks (%s)",
                      rdma->n_pairs_failed, rdma->n_pairs, rdma->pair_failure.text);
    else if (rdma->n_pairs) {
        json_put_real(values, "between_adapters_gb_per_second", rdma->slowest_pair);
        strbuf_printf(&text, "; at least %.3g GB/s between adapters", rdma->slowest_pair);
    }
    run_conclude(run, OUTCOME_PASS, "%s", strbuf_text(&text));
    if (rdma->n_pairs_failed)
        coverage_note_gap(&run->result, "the cables: %zu of %zu pairs of adapters moved no data",
                          rdma->n_pairs_failed, rdma->n_pairs);
}

static void test_ports(Rdma *rdma)
{
    Run *run = rdma->run;
    rdma->perftest.message_bytes = run->job->size;
    rdma->perftest.duration_usec = run->job->duration_usec;
    json_put(run->result.values, "ports", rdma->entries = json_array());
    run_start(run, "ib_write_bw");
    perftest_read_help(&rdma->perftest);
    test_each_port(rdma);
    if (run->result.outcome != OUTCOME_PASS)
        return;
    test_between_adapters(rdma);
    conclude_as_pass(rdma);
}

void probe_rdma(Run *run)
{
    AUTO_PORT_LIST PortList ports = rdma_ports_list(run->roots.sysfs, run->roots.procfs);
    AUTO_FREE Rdma *rdma = xcalloc(1, sizeof *rdma);
    rdma->run = run;
    rdma->perftest = perftest_find(run->roots.sysfs);
    rdma->topology = topology_take(run->roots.sysfs);
    take_gpus(rdma);
    take_ports(rdma, &ports);
    const json_t *left_out = json_array_get(json_object_get(run->result.values, "not_tested"), 0);
    if (!rdma->n_ends && !left_out)
        coverage_note_nothing_to_test(&run->result);
    if (!rdma->perftest.path)
        run_conclude(run, OUTCOME_UNSUPPORTED, PERFTEST_IS_MISSING);
    else if (rdma->n_ends)
        test_ports(rdma);
    else if (left_out)
        run_conclude(run, OUTCOME_UNSUPPORTED, "no RDMA port can be tested (%s)",
                     json_string_value(left_out));
    else
        run_conclude(run, OUTCOME_UNSUPPORTED, "this node has no RDMA port");
    perftest_clear(&rdma->perftest);
    free(rdma->topology.items);
}
