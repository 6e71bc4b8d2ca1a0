/* gpuwatch-worker: the only process that loads a GPU library. It does one job and exits.
 *
 *     gpuwatch-worker SYSFS PROCFS discover SOURCE
 *     gpuwatch-worker SYSFS PROCFS sense DEVICE_JSON...
 *     gpuwatch-worker SYSFS PROCFS ports ORDER_JSON
 *     gpuwatch-worker SYSFS PROCFS probe DEVICE_JSON JOB_JSON [PEER_JSON]...
 *     gpuwatch-worker SYSFS PROCFS host JOB_JSON [DEVICE_JSON... | ARGUMENT...] */
#include "sysinfo/numa.h"
#include "sysinfo/topology.h"
#include "worker/backend/cuda/enumerate.h"
#include "worker/backend/opencl/enumerate.h"
#include "worker/channel.h"
#include "worker/job_devices.h"
#include "worker/stop.h"
#include "worker/telemetry/confidential.h"
#include "worker/telemetry/nvml.h"
#include "worker/telemetry/ports.h"
#include "worker/telemetry/sense.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sysexits.h>

#define WORKER_NICE 10
#define ROOM_BESIDE_A_JOB_BYTES GIB /* for the check, and for the driver's context */
#define UNPINNED "GPUWATCH_WORKER_UNPINNED"

#define PROBE_FUNCTION(upper, lower) [PROBE_##upper] = probe_##lower,
static void (*const probes[PROBE_COMMAND + 1])(Run *run) = {EACH_PROBE(PROBE_FUNCTION)
                                                                PROBE_FUNCTION(COMMAND, command)};

static void run_job(const Run *inputs)
{
    run_execute(inputs, probes[MIN(inputs->job->probe, PROBE_COMMAND)]);
}

static void write_setting(const char *path, const char *value)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "%s", value);
}

/* Yield to jobs for the CPU and for memory, leave no cores, and never outlive the supervisor. Had
 * it died before this call, our first message would end us. */
static void lower_priority(void)
{
    stop_defer();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), WORKER_NICE));
    write_setting("/proc/self/oom_score_adj", "1000");
    write_setting("/proc/self/coredump_filter",
                  "0"); /* a core handler on a pipe ignores the limit */
}

/* Keeps NCCL's sockets off the network. It is done here because setenv() is safe only until a
 * driver starts its threads. */
static void confine_nccl(const Job *job)
{
    if (!probe_spans_nodes(job->probe)) /* the ranks meet by TCP, even within one process */
        setenv("NCCL_SOCKET_IFNAME", "lo", 0);
    setenv("NCCL_RAS_ENABLE", "0", 0); /* it listens on a fixed port, which a job may want */
}

/* On gfx942 and gfx950 with older HIP or firmware, RCCL refuses to start without this. */
static void prepare_rccl(const JobDevices *devices, const Job *job)
{
    if (probe_is_node_wide(job->probe) && devices->members[0].facts.vendor_id == PCI_VENDOR_AMD)
        setenv("HSA_NO_SCRATCH_RECLAIM", "1", 0);
}

/* jansson would quietly leave out of a message whatever it could not allocate. */
static void *allocate_or_end(size_t bytes)
{
    return xcalloc(1, bytes);
}

/* Runtimes start linkers, which must not keep our descriptors open after we are gone. */
static void set_descriptor_flags(int flags)
{
    fcntl(WORKER_CHANNEL_FD, F_SETFD, flags);
    fcntl(WORKER_LOCK_FD, F_SETFD, flags);
}

static Enumeration enumerate_in(Backend backend, Roots roots)
{
    return backend == BACKEND_CUDA ? cuda_enumerate(roots.sysfs) : enumerate();
}

static DeviceList runtime_list(const char *source, Roots roots)
{
    const Enumeration found =
        enumerate_in(text_equal(source, SOURCE_CUDA) ? BACKEND_CUDA : BACKEND_OPENCL, roots);
    const DeviceList list = {found.listing, xcalloc(found.count, sizeof(DeviceFacts)), found.count};
    for (size_t i = 0; i < found.count; i++)
        list.items[i] = found.devices[i].facts;
    free(found.devices);
    return list;
}

static bool opens_nvidia_gpus(const char *source)
{
    return text_equal(source, SOURCE_NVML) || strcasestr(source, "nvidia") ||
           strcasestr(source, "cuda");
}

static void discover(Roots roots, const char *source)
{
    if (opens_nvidia_gpus(source) && confidential_forbids_opening(roots)) {
        channel_send(&(Message){.kind = MESSAGE_LISTED, .listed.text = CONFIDENTIAL_ADVICE});
        return;
    }
    channel_stage(STAGE_ENUMERATE);
    const DeviceList list = text_equal(source, SOURCE_NVML)     ? nvml_list()
                            : text_equal(source, SOURCE_KFD)    ? kfd_list(roots.sysfs)
                            : text_equal(source, SOURCE_MINORS) ? nvidia_minors_list(roots.procfs)
                            : text_equal(source, SOURCE_HSA)    ? hsa_list()
                                                                : runtime_list(source, roots);
    for (size_t i = 0; i < list.count; i++)
        channel_send(&(Message){.kind = MESSAGE_DEVICE, .device = list.items[i]});
    channel_send(&(Message){.kind = MESSAGE_LISTED, .listed = list.listing});
    free(list.items);
}

static void report_absence(const Member *device, const Listing *listing)
{
    Result result = result_make(OUTCOME_ERROR, BLAME_SETUP, "%s: %s", device->facts.icd,
                                listing->ok ? "it no longer lists this device; check the kernel log"
                                            : listing->text);
    result.runtime_fault = listing->runtime_fault;
    TEXT_COPY(result.runtime_device, listing->runtime_fault ? device->id : "");
    channel_send(&(Message){.kind = MESSAGE_RESULT, .result = result});
}

static bool decline(Outcome outcome, const char *cause, const char *detail)
{
    const Result result = result_make(outcome, BLAME_SETUP, "%s: %s", cause, detail);
    channel_send(&(Message){.kind = MESSAGE_RESULT, .result = result});
    return false;
}

/* Asked before any runtime is loaded, since merely opening a device costs a job memory. */
static bool may_start(Sensors *sensors, const Job *job)
{
    channel_stage(STAGE_SENSE);
    const Readings readings = sensors ? sensors_read(sensors, MOMENT_BEFORE_PROBE) : (Readings){0};
    channel_send(&(Message){.kind = MESSAGE_READINGS, .readings = readings});
    if (job->yields && readings.occupancy == OCCUPANCY_IN_USE)
        return decline(OUTCOME_SKIPPED, "the device is in use", readings.user);
    if (readings.needs_persistence)
        return decline(OUTCOME_ERROR, "it was not opened", CONFIDENTIAL_ADVICE);
    if (readings.occupancy == OCCUPANCY_IN_USE &&
        readings_get(&readings, GAUGE_MEMORY_FREE) < (double)ROOM_BESIDE_A_JOB_BYTES)
        return decline(OUTCOME_ERROR, "the job leaves under 1GiB of memory free",
                       "a check could make it run out; let the job take less");
    if (job->skips_exclusive && readings.exclusive)
        return decline(OUTCOME_SKIPPED, SKIPPED_AS_EXCLUSIVE,
                       "a probe could keep a job from starting; set probes.when_exclusive=run if "
                       "jobs cannot start unannounced");
    return true;
}

/* A runtime reads its environment once, so undoing a pin that it did not take needs a new image. */
static void restart_unpinned(const char *pin, char *const argv[])
{
    unsetenv(pin);
    setenv(UNPINNED, "1", 1);
    set_descriptor_flags(0);
    execv("/proc/self/exe", argv);
}

/* Whether the runtime failed to show a device that can also be found without the pin. */
static bool pin_was_refused(const JobDevices *devices, const Enumeration *found)
{
    bool lacks_one = false;
    for (size_t i = 0; i < devices->count; i++)
        lacks_one |= !devices->members[i].facts.position_is_guess &&
                     !job_devices_find(devices, i, found, true);
    return lacks_one && !devices->members[0].facts.position_is_guess;
}

/* Before any runtime starts its threads, since they may be the ones to touch pinned memory first.
 * Returns the NUMA node, or -1 if the worker stays where it is. */
static int32_t move_near(Roots roots, const DeviceFacts *facts, const Job *job)
{
    if (!probe_has(job->probe, PROBE_RUNS_NEAR_DEVICE) || !facts->pci.known || facts->pci_is_guess)
        return -1;
    AUTO_FREE char *folder = topology_folder(roots.sysfs, facts->pci);
    const int32_t node = numa_node_of(folder);
    return node >= 0 && numa_run_near(folder) ? node : -1;
}

static void probe(Roots roots, JobDevices *devices, const Job *job, char *const argv[])
{
    confine_nccl(job);
    prepare_rccl(devices, job);
    if (!may_start(devices->members[0].sensors, job))
        return;
    job_devices_leave_out_busy_peers(devices, job);
    const int32_t numa_node = move_near(roots, &devices->members[0].facts, job);
    channel_stage(STAGE_ENUMERATE);
    const char *pin = getenv(UNPINNED) ? NULL : job_devices_pin(devices);
    const Enumeration found = enumerate_in(devices->members[0].facts.backend, roots);
    if (pin && pin_was_refused(devices, &found))
        restart_unpinned(pin, argv);

    const FoundDevice *device = job_devices_find(devices, 0, &found, pin != NULL);
    if (device) {
        channel_send(&(Message){.kind = MESSAGE_DEVICE, .device = device->facts});
        job_devices_keep_found(devices, &found, pin != NULL);
        Run inputs = {job, &device->facts, devices->members, devices->count, .roots = roots};
        inputs.is_near_device = numa_node >= 0;
        inputs.numa_node = numa_node;
        const int r = sensor_thread_start(devices->members, devices->count, job->yields,
                                          &inputs.sensor_thread);
        if (r == 0)
            run_job(&inputs);
        else
            decline(OUTCOME_ERROR, strerror(-r),
                    "the worker cannot start the thread that watches for jobs; raise the "
                    "service's limits on tasks and memory");
    } else
        report_absence(&devices->members[0], &found.listing);
    free(found.devices);
}

static bool parse_job(const char *text, Job *ret)
{
    AUTO_JSON json_t *json = json_loads(text, 0, NULL);
    return job_from_json(json, ret);
}

/* These two return false if they do not understand their arguments. */
static bool work_on_devices(Roots roots, char *const argv[])
{
    JobDevices devices = {0};
    Job job;
    bool ok = parse_job(argv[5], &job) && job_devices_add(&devices, argv[4], roots, &job);
    for (char *const *peer = &argv[6]; ok && *peer; peer++)
        ok = job_devices_add(&devices, *peer, roots, &job);
    if (ok)
        probe(roots, &devices, &job, argv);
    return ok;
}

static bool work_on_host(Roots roots, const char *job_text, char *const arguments[])
{
    Job job;
    if (!parse_job(job_text, &job) || probe_spec(job.probe)->scope < SCOPE_HOST)
        return false;
    run_job(&(Run){.job = &job, .roots = roots, .arguments = arguments});
    return true;
}

static bool work(int argc, char *const argv[])
{
    const Roots roots = {argv[1], argv[2]};
    if (text_equal(argv[3], "discover")) {
        discover(roots, argv[4]);
        return true;
    }
    if (text_equal(argv[3], "sense"))
        return sense_devices(roots, &argv[4]);
    if (text_equal(argv[3], "ports"))
        return ports_read(roots, argv[4]);
    if (text_equal(argv[3], "host"))
        return work_on_host(roots, argv[4], &argv[5]);
    return argc > 5 && work_on_devices(roots, argv);
}

int main(int argc, char *argv[])
{
    if (argc < 5 || fcntl(WORKER_CHANNEL_FD, F_GETFD) < 0) {
        fputs("gpuwatch-worker is started by gpuwatchd; try gpuwatchd --once\n", stderr);
        return EX_USAGE;
    }
    prctl(PR_SET_NAME, WORKER_NAME); /* after restart_unpinned() it would be "exe" */
    lower_priority();
    stop_on_lack_of_memory();
    json_set_alloc_funcs(allocate_or_end, free);
    set_descriptor_flags(FD_CLOEXEC);
    channel_stage(STAGE_START);

    const bool understood = work(argc, argv);
    if (!understood)
        fputs("the job is not understood; restart gpuwatchd after an upgrade\n", stderr);
    /* Not exit(): drivers hang and crash in their destructors, and the kernel frees it all. */
    _exit(understood ? EXIT_SUCCESS : EX_USAGE);
}
