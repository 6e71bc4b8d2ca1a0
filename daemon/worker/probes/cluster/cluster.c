/* One rank's part in one test across nodes. supervisor/cluster decides which, and with whom. */
#include "model/cluster/task.h"
#include "sysinfo/rdma_ports.h"
#include "worker/channel.h"
#include "worker/host/perftest.h"
#include "worker/probes/cluster/sum.h"

#define MAX_PORTS 64

/* Each is "up" if perftest can use it, and "down" if its link is not up. A node with none
 * passes too, since only rank 0 can tell whether it should have some. */
static void list_ports(Run *run, const PortList *ports)
{
    json_t *up = json_array(), *down = json_array();
    for (const PortFacts *port = ports->items; port < ports->items + ports->count; port++) {
        json_t *list = !perftest_obstacle(run->roots.sysfs, port) ? up
                       : port->state != PORT_UP                   ? down
                                                                  : NULL;
        if (list && perftest_may_test(run->job, port) && json_array_size(list) < MAX_PORTS)
            json_array_append_new(list, json_string(port->id));
    }
    json_put(run->result.values, "up", up);
    json_put(run->result.values, "down", down);
}

static void conclude_from_perftest(Run *run, const PerftestReport *report)
{
    run_conclude(run, report->outcome, "%s", report->cause.text);
    if (report->outcome == OUTCOME_FAIL)
        run->result.evidence = json_object();
    if (report->outcome != OUTCOME_PASS)
        return;
    run_count_checked(run, report->writes);
    json_put_real(run->result.values, "gb_per_second", report->gb_per_second);
}

/* From the host's memory, so that every pair's rate can be compared. */
static void run_perftest(Run *run, const Task *task, Perftest *perftest, const PortFacts *port)
{
    const PerftestEnd end = {port, MEMORY_HOST, NULL};
    PerftestPlan plan = {.server_ip = task->leader_ip};
    perftest_read_help(perftest);
    if (!perftest_can_meet_at(perftest, plan.server_ip)) {
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "this perftest cannot meet over IPv6; install a newer one, or give "
                     "MASTER_ADDR an IPv4 address");
        return;
    }
    if (*task->address) {
        plan.client = &end;
        plan.tcp_port = (uint16_t)strtoul(task->address, NULL, 16);
    } else {
        plan.server = &end;
        plan.tcp_port = perftest_choose_tcp_port();
        Message message = {.kind = MESSAGE_ADDRESS};
        TEXT_FORMAT(message.address, "%x", plan.tcp_port);
        channel_send(&message);
    }
    perftest->message_bytes = task->message_bytes;
    perftest->duration_usec = task->duration_usec;
    const PerftestReport report = perftest_run(perftest, &plan);
    conclude_from_perftest(run, &report);
}

static void work_on_ports(Run *run, const Task *task)
{
    AUTO_PORT_LIST PortList ports = rdma_ports_list(run->roots.sysfs, run->roots.procfs);
    AUTO_PERFTEST Perftest perftest = perftest_find(run->roots.sysfs);
    const PortFacts *port = NULL;
    for (size_t i = 0; i < ports.count; i++)
        if (text_equal(ports.items[i].id, task->port))
            port = &ports.items[i];

    if (ports.count && !perftest.path)
        run_conclude(run, OUTCOME_UNSUPPORTED, PERFTEST_IS_MISSING);
    else if (task->kind == TASK_LIST_PORTS)
        list_ports(run, &ports);
    else if (port)
        run_perftest(run, task, &perftest, port);
    else
        run_conclude(run, OUTCOME_ERROR, "%s is gone; check the kernel log", task->port);
}

void probe_cluster(Run *run)
{
    Task task;
    if (!task_from_json(json_object_get(run->job->options, "task"), &task))
        run_conclude(run, OUTCOME_ERROR, "the worker does not understand its task");
    else if (task.kind == TASK_SUM)
        sum_across_nodes(run, &task);
    else
        work_on_ports(run, &task);
}
