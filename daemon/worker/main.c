/* gpuwatch-worker: the only process that loads a GPU library. It does one job and exits.
 *
 *     gpuwatch-worker SYSFS PROCFS discover SOURCE
 *     gpuwatch-worker SYSFS PROCFS sense DEVICE_JSON JOB_JSON
 *     gpuwatch-worker SYSFS PROCFS probe DEVICE_JSON JOB_JSON */
#include "worker/channel.h"
#include "worker/enumerate.h"
#include "worker/probe/run.h"
#include "worker/sensor/nvml.h"
#include "worker/stop.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sysexits.h>

#define WORKER_NICE 10
#define UNPINNED "GPUWATCH_WORKER_UNPINNED"

static void write_setting(const char *path, const char *value)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "%s", value);
}

/* Yield to jobs for the CPU and for memory, leave no cores, and never outlive the supervisor. Had
 * it died before this call, our first message would end us. */
static void become_harmless(void)
{
    stop_defer();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), WORKER_NICE));
    write_setting("/proc/self/oom_score_adj", "1000");
    write_setting("/proc/self/coredump_filter",
                  "0"); /* a core handler on a pipe ignores the limit */
}

/* Runtimes start linkers, which must not keep our descriptors open after we are gone. */
static void set_descriptor_flags(int flags)
{
    fcntl(WORKER_CHANNEL_FD, F_SETFD, flags);
    fcntl(WORKER_CLAIM_FD, F_SETFD, flags);
}

static void send_units(Units units)
{
    for (size_t i = 0; i < units.count; i++)
        channel_send(&(Message){.kind = MESSAGE_DEVICE, .device = units.items[i]});
    channel_send(&(Message){.kind = MESSAGE_LISTED, .listed = units.listing});
    free(units.items);
}

static Units opencl_list(void)
{
    const Enumeration found = enumerate();
    const Units units = {found.listing, xcalloc(found.count, sizeof(DeviceFacts)), found.count};
    for (size_t i = 0; i < found.count; i++)
        units.items[i] = found.devices[i].facts;
    free(found.devices);
    return units;
}

static void discover(Roots roots, const char *source)
{
    channel_stage(STAGE_ENUMERATE);
    send_units(text_equal(source, SOURCE_NVML)  ? nvml_list()
               : text_equal(source, SOURCE_KFD) ? kfd_list(roots.sysfs)
               : text_equal(source, SOURCE_HSA) ? hsa_list()
                                                : opencl_list());
}

static Readings report_readings(Sensors *sensors, Moment moment)
{
    channel_stage(STAGE_SENSE);
    const Readings readings = sensors ? sensors_read(sensors, moment) : (Readings){0};
    channel_send(&(Message){.kind = MESSAGE_READINGS, .readings = readings});
    return readings;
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
    const Readings readings = report_readings(sensors, MOMENT_BEFORE_PROBE);
    if (job->yields && readings.occupancy == OCCUPANCY_IN_USE)
        return decline(OUTCOME_SKIPPED, "the device is in use", readings.user);
    if (job->skips_exclusive && readings.exclusive)
        return decline(OUTCOME_SKIPPED, "the device is in exclusive mode",
                       "a probe could keep a job from starting; set probes.when_exclusive=run if "
                       "jobs cannot start unannounced");
    return true;
}

/* Asks the runtime to open only this device, so that a hung or busy neighbour is left alone.
 * Returns the variable that was set, if any. */
static const char *pin_to(const DeviceFacts *device)
{
    const bool is_rocm = text_starts_with(device->platform, "AMD Accelerated");
    const char *variable = NULL;
    if (text_starts_with(device->platform, "NVIDIA") && *device->uuid)
        setenv(variable = "CUDA_VISIBLE_DEVICES", device->uuid, 1);
    else if (is_rocm && *device->uuid && !device->partition) /* partitions may share theirs */
        setenv(variable = "ROCR_VISIBLE_DEVICES", device->uuid, 1);
    else if (is_rocm)
        setenv(variable = "GPU_DEVICE_ORDINAL", format_u64(device->ordinal).text, 1);
    return variable;
}

/* A runtime reads its environment once, so undoing a pin that it did not take needs a new image. */
static void restart_unpinned(const char *pin, char *const argv[])
{
    unsetenv(pin);
    setenv(UNPINNED, "1", 1);
    set_descriptor_flags(0);
    execv("/proc/self/exe", argv);
}

static void probe(Roots roots, const DeviceFacts *wanted, const Job *job, Sensors *sensors,
                  char *const argv[])
{
    if (!may_start(sensors, job))
        return;
    channel_stage(STAGE_ENUMERATE);
    const char *pin = getenv(UNPINNED) ? NULL : pin_to(wanted);
    const Enumeration found = enumerate();
    const FoundDevice *device = enumeration_find(&found, wanted, pin != NULL);
    if (device) {
        channel_send(&(Message){.kind = MESSAGE_DEVICE, .device = device->facts});
        const Site site = {device->handle, &device->facts, .roots = roots};
        run_probe(&site, job, watch_start(sensors));
    } else {
        if (pin && !wanted->position_is_guess)
            restart_unpinned(pin, argv);
        decline(OUTCOME_ERROR, wanted->icd,
                found.listing.ok ? "it no longer lists this device; check the kernel log"
                                 : found.listing.text);
    }
    free(found.devices);
}

static int work_on_device(Roots roots, char *const argv[])
{
    AUTO_JSON json_t *device_json = json_loads(argv[4], 0, NULL);
    AUTO_JSON json_t *job_json = json_loads(argv[5], 0, NULL);
    DeviceFacts device;
    Job job;
    if (!facts_from_json(device_json, &device) || !job_from_json(job_json, &job)) {
        fputs("the job is not understood; restart gpuwatchd after an upgrade\n", stderr);
        return EX_USAGE;
    }
    Sensors *sensors = job.blind ? NULL : sensors_new(roots, &device, job.discount_load);
    if (text_equal(argv[3], "sense"))
        report_readings(sensors, MOMENT_TELEMETRY);
    else
        probe(roots, &device, &job, sensors, argv);
    sensors_free(sensors);
    return EXIT_SUCCESS;
}

int main(int argc, char *argv[])
{
    const bool discovers = argc == 5 && text_equal(argv[3], "discover");
    if ((!discovers && argc != 6) || fcntl(WORKER_CHANNEL_FD, F_GETFD) < 0) {
        fputs("gpuwatch-worker is started by gpuwatchd; try gpuwatchd --once\n", stderr);
        return EX_USAGE;
    }
    become_harmless();
    set_descriptor_flags(FD_CLOEXEC);
    channel_stage(STAGE_START);

    const Roots roots = {argv[1], argv[2]};
    if (discovers)
        discover(roots, argv[4]);
    /* Not exit(): drivers hang and crash in their destructors, and the kernel frees it all. */
    _exit(discovers ? EXIT_SUCCESS : work_on_device(roots, argv));
}
