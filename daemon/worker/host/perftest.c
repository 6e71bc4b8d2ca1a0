#include "worker/host/perftest.h"

#include "base/clock.h"
#include "sysinfo/numa.h"
#include "sysinfo/rdma_ports.h"
#include "sysinfo/topology.h"
#include "worker/host/program.h"
#include "worker/stop.h"

#include <math.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define POLL_MSEC 10
#define RETRY_MSEC 100
#define CONNECT_USEC (30 * USEC_PER_SEC) /* for the server to open its adapter and listen */
#define KEPT_BYTES (64 * KIB)

/* What perftest prints. */
#define SAYS_NO_SERVER "Couldn't connect to"
#define SAYS_WRITE_FAILED "Completion with error"
#define SAYS_STATUS "Failed status"
#define SAYS_NO_ADAPTER "Unable to find the Infiniband/RoCE device"
#define SAYS_NO_REGISTRATION "Couldn't allocate MR"

Perftest perftest_find(const char *sysfs)
{
    return (Perftest){.path = program_find("ib_write_bw"), .sysfs = sysfs};
}

void perftest_clear(Perftest *perftest)
{
    free(perftest->path);
    free(perftest->help);
}

void perftest_read_help(Perftest *perftest)
{
    AUTO_SUBPROCESS Subprocess process = {0};
    program_run(perftest->path, (char *const *)TEXTS(perftest->path, "--help"), -1, &process);
    stop_if_asked();
    perftest->help = xstrdup(strbuf_text(&process.output));
}

bool perftest_may_test(const Job *job, const PortFacts *port)
{
    AUTO_TEXT_LIST TextList excluded =
        json_to_texts(json_object_get(job->options, "excluded_ports"));
    for (size_t i = 0; i < excluded.count; i++)
        if (port_has_name(port, excluded.items[i]))
            return false;
    return port->role == PORT_DATA;
}

const char *perftest_obstacle(const char *sysfs, const PortFacts *port)
{
    if (port->state != PORT_UP)
        return "it is not up";
    if (port->link_layer == LINK_LAYER_UNKNOWN)
        return "it is neither InfiniBand nor RoCE";
    if (port->link_layer == LINK_LAYER_ETHERNET && rdma_port_gid_index(sysfs, port) < 0)
        return "its interface has no IP address";
    return NULL;
}

bool perftest_offers(const Perftest *perftest, const PerftestEnd *end)
{
    if (end->memory == MEMORY_HOST)
        return true;
    if (!end->gpu || !perftest->help)
        return false;
    const bool is_dmabuf = end->memory == MEMORY_GPU_DMABUF;
    if (end->gpu->vendor_id == PCI_VENDOR_NVIDIA)
        return strstr(perftest->help, is_dmabuf ? "--use_cuda_dmabuf" : "--use_cuda_bus_id");
    return end->gpu->vendor_id == PCI_VENDOR_AMD &&
           strstr(perftest->help, is_dmabuf ? "--use_rocm_dmabuf" : "--use_rocm");
}

bool perftest_can_meet_at(const Perftest *perftest, const char *server_ip)
{
    return !strchr(server_ip, ':') || strstr(perftest->help, "--ipv6-addr");
}

uint16_t perftest_choose_tcp_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t length = sizeof address;
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return bind(fd, (struct sockaddr *)&address, length) == 0 &&
                   getsockname(fd, (struct sockaddr *)&address, &length) == 0
               ? ntohs(address.sin_port)
               : 0;
}

static void add_option(TextList *arguments, const char *name, const char *value)
{
    AUTO_FREE char *option = xasprintf("--%s=%s", name, value);
    text_list_add(arguments, option);
}

static void add_memory_options(TextList *arguments, const PerftestEnd *end)
{
    const bool is_nvidia = end->gpu->vendor_id == PCI_VENDOR_NVIDIA;
    if (is_nvidia)
        add_option(arguments, "use_cuda_bus_id", pci_format(end->gpu->pci).text);
    else
        add_option(arguments, "use_rocm", format_u64(end->gpu->ordinal).text);
    if (end->memory == MEMORY_GPU_DMABUF)
        text_list_add(arguments, is_nvidia ? "--use_cuda_dmabuf" : "--use_rocm_dmabuf");
}

static TextList make_arguments(const Perftest *perftest, const PerftestPlan *plan, bool is_client)
{
    const PerftestEnd *end = is_client ? plan->client : plan->server;
    TextList arguments = {0};
    text_list_add(&arguments, perftest->path);
    add_option(&arguments, "ib-dev", end->port->device);
    add_option(&arguments, "ib-port", format_u64(end->port->number).text);
    const int32_t gid_index = rdma_port_gid_index(perftest->sysfs, end->port);
    if (gid_index >= 0)
        add_option(&arguments, "gid-index", format_u64((uint64_t)gid_index).text);
    add_option(&arguments, "port", format_u64(plan->tcp_port).text);
    add_option(&arguments, "size", format_u64(perftest->message_bytes).text);
    add_option(&arguments, "duration",
               format_u64(DIV_ROUND_UP(perftest->duration_usec, USEC_PER_SEC)).text);
    text_list_add(&arguments, "--CPU-freq"); /* or it warns of any frequency scaling */
    if (end->memory != MEMORY_HOST)
        add_memory_options(&arguments, end);
    if (strchr(plan->server_ip, ':'))
        text_list_add(&arguments, "--ipv6-addr");
    if (is_client)
        text_list_add(&arguments, plan->server_ip);
    else if (plan->client && perftest->help && strstr(perftest->help, "--bind_source_ip"))
        add_option(&arguments, "bind_source_ip", plan->server_ip);
    return arguments;
}

static bool start(const Perftest *perftest, const PerftestPlan *plan, bool is_client,
                  Subprocess *process, Error *error)
{
    AUTO_TEXT_LIST TextList arguments = make_arguments(perftest, plan, is_client);
    subprocess_clear(process);
    *process = (Subprocess){0};
    /* It inherits our CPUs. Memory on the other socket would make a healthy port look slow. */
    AUTO_FREE char *adapter =
        topology_folder(perftest->sysfs, (is_client ? plan->client : plan->server)->port->pci);
    cpu_set_t cpus;
    const bool has_moved = sched_getaffinity(0, sizeof cpus, &cpus) == 0 && numa_run_near(adapter);
    const int r = subprocess_start(
        process,
        &(SubprocessPlan){perftest->path, (const char *const *)arguments.items,
                          (const char *const *)environ, KEPT_BYTES, .dies_with_caller = true});
    if (has_moved)
        sched_setaffinity(0, sizeof cpus, &cpus);
    return r == 0 || FAIL(error, "cannot run %.200s: %s", perftest->path, strerror(-r));
}

static void attend(Subprocess *process, int timeout_msec)
{
    int status;
    if (!process->pid)
        return;
    subprocess_read(process, -1, timeout_msec);
    if (waitpid(process->pid, &status, WNOHANG) <= 0)
        return;
    subprocess_set_status(process, status);
    for (int reads = 0; reads < 64 && subprocess_read(process, -1, 0);)
        reads++;
}

static void end_process(Subprocess *process)
{
    if (process->pid && kill(process->pid, SIGKILL) == 0)
        waitpid(process->pid, NULL, 0);
}

static bool has_said(const Subprocess *process, const char *words)
{
    return strstr(strbuf_text(&process->errors), words) != NULL;
}

static bool has_failed(const Subprocess *process)
{
    return !process->pid && process->exit_code != 0;
}

/* The server's output is buffered, so only the client can tell when it listens. */
static bool follow(const Perftest *perftest, const PerftestPlan *plan, Subprocess *server,
                   Subprocess *client, Error *error)
{
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    if ((plan->server && !start(perftest, plan, false, server, error)) ||
        (plan->client && !start(perftest, plan, true, client, error)))
        return false;
    while (plan->client ? client->pid : server->pid) {
        const uint64_t spent_usec = clock_usec(CLOCK_MONOTONIC) - start_usec;
        if (stop_is_pending() || (plan->limit_usec && spent_usec > plan->limit_usec))
            return FAIL(error, "ib_write_bw did not finish in %s",
                        format_duration(plan->limit_usec).text);
        attend(server, plan->client ? 0 : POLL_MSEC);
        attend(client, POLL_MSEC);
        if (!has_failed(client) || !has_said(client, SAYS_NO_SERVER) || spent_usec > CONNECT_USEC)
            continue;
        usleep(RETRY_MSEC * USEC_PER_MSEC);
        attend(server, 0);
        if (!has_failed(server) && !start(perftest, plan, true, client, error))
            return false;
    }
    attend(server, has_failed(client) ? RETRY_MSEC : 0);
    return true;
}

bool perftest_parse(const char *output, PerftestReport *report)
{
    /* Before version 6, "MB" stood for 2^20 bytes too. */
    static const struct {
        const char *heading;
        double gb_per_second;
    } units[] = {{"BW average[MB/sec]", 0x1p20 / 1e9},
                 {"BW average[MiB/sec]", 0x1p20 / 1e9},
                 {"BW average[Gb/sec]", 0.125}};
    enum {
        BYTES,
        ITERATIONS,
        PEAK,
        AVERAGE,
        N_COLUMNS
    };
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        const char *heading = strstr(output, units[i].heading);
        /* Warnings may come between the heading and the figures. */
        for (const char *line = heading; line && (line = strchr(line, '\n')); line++) {
            double columns[N_COLUMNS];
            size_t count = 0;
            for (const char *at = line; count < N_COLUMNS; count++) {
                char *end;
                columns[count] = strtod(at, &end);
                if (end == at || !(columns[count] >= 0 && columns[count] < 0x1p53))
                    break;
                at = end;
            }
            if (count == N_COLUMNS) {
                report->writes = (uint64_t)columns[ITERATIONS];
                report->gb_per_second = columns[AVERAGE] * units[i].gb_per_second;
                return true;
            }
        }
    }
    return false;
}

/* Its first complaint is the cause, and the rest follow from it. */
static void explain(const Subprocess *process, PerftestReport *report)
{
    const char *errors = strbuf_text(&process->errors), *status = strstr(errors, SAYS_STATUS);
    if (has_said(process, SAYS_WRITE_FAILED)) {
        report->outcome = OUTCOME_FAIL;
        TEXT_FORMAT(report->cause.text, "an RDMA write failed (%.*s)",
                    status ? (int)strcspn(status, ":\n") : 0, status ? status : "");
    } else if (has_said(process, SAYS_NO_ADAPTER)) {
        report->outcome = OUTCOME_UNSUPPORTED;
        TEXT_COPY(report->cause.text, "perftest cannot see the adapter; install ibverbs-providers, "
                                      "and give this process /dev/infiniband");
    } else if (process->signal)
        TEXT_FORMAT(report->cause.text, "ib_write_bw crashed (%s)", strsignal(process->signal));
    else
        TEXT_FORMAT(report->cause.text, "ib_write_bw exited with status %d: %.160s%s",
                    process->exit_code, *errors ? errors : "it printed no figure",
                    has_said(process, SAYS_NO_REGISTRATION) ? "; check ulimit -l" : "");
}

PerftestReport perftest_run(const Perftest *perftest, const PerftestPlan *plan)
{
    AUTO_SUBPROCESS Subprocess server = {0}, client = {0};
    PerftestReport report = {.outcome = OUTCOME_ERROR};
    const bool has_ended = follow(perftest, plan, &server, &client, &report.cause);
    end_process(&client);
    end_process(&server);
    stop_if_asked();
    if (!has_ended)
        return report;

    const Subprocess *own = plan->client ? &client : &server;
    const bool server_tells_more = has_failed(&server) && (has_said(own, SAYS_NO_SERVER) ||
                                                           has_said(&server, SAYS_NO_REGISTRATION));
    if (has_failed(own) || !perftest_parse(strbuf_text(&own->output), &report))
        explain(server_tells_more ? &server : own, &report);
    else if (report.writes == 0)
        TEXT_COPY(report.cause.text, "no write completed in the time; lower probe.rdma.size");
    else
        report.outcome = OUTCOME_PASS;
    return report;
}
