/* gpuwatch-worker: the only process that loads a GPU library. It does one job and exits.
 *
 *     gpuwatch-worker discover
 *     gpuwatch-worker probe DEVICE_JSON JOB_JSON */
#include "worker/channel.h"
#include "worker/enumerate.h"
#include "worker/probe/run.h"
#include "worker/stop.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sysexits.h>

#define WORKER_NICE 10
#define UNPINNED "unpinned"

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

static int discover(void)
{
    const Enumeration found = enumerate();
    for (size_t i = 0; found.listing.ok && i < found.count; i++)
        channel_send(&(Message){.kind = MESSAGE_DEVICE, .device = found.devices[i].facts});
    channel_send(&(Message){.kind = MESSAGE_LISTED, .listed = found.listing});
    free(found.devices);
    return EXIT_SUCCESS;
}

/* Asks the runtime to open only this device, so that a hung or busy neighbour is left alone.
 * Returns the variable that was set, if any. */
static const char *pin_to(const DeviceFacts *device)
{
    const char *variable = NULL;
    if (text_starts_with(device->platform, "NVIDIA") && *device->uuid)
        setenv(variable = "CUDA_VISIBLE_DEVICES", device->uuid, 1);
    else if (text_starts_with(device->platform, "AMD Accelerated"))
        setenv(variable = "GPU_DEVICE_ORDINAL", format_u64(device->ordinal).text, 1);
    return variable;
}

/* A runtime reads its environment once, so undoing a pin that it did not take needs a new image. */
static void restart_unpinned(const char *pin, char *const argv[])
{
    unsetenv(pin);
    set_descriptor_flags(0);
    execl("/proc/self/exe", argv[0], argv[1], argv[2], argv[3], UNPINNED, NULL);
}

static int probe(char *const argv[], bool may_pin)
{
    AUTO_JSON json_t *device_json = json_loads(argv[2], 0, NULL);
    AUTO_JSON json_t *job_json = json_loads(argv[3], 0, NULL);
    DeviceFacts wanted;
    Job job;
    if (!facts_from_json(device_json, &wanted) || !job_from_json(job_json, &job)) {
        fputs("the job is not understood; restart gpuwatchd after an upgrade\n", stderr);
        return EX_USAGE;
    }

    const char *pin = may_pin ? pin_to(&wanted) : NULL;
    const Enumeration found = enumerate();
    const FoundDevice *device = enumeration_find(&found, &wanted, pin != NULL);
    if (device) {
        channel_send(&(Message){.kind = MESSAGE_DEVICE, .device = device->facts});
        run_probe(device->handle, &device->facts, &job);
    } else {
        if (pin)
            restart_unpinned(pin, argv);
        const Result result =
            result_make(OUTCOME_ERROR, BLAME_SETUP, "%s: %s", wanted.icd,
                        found.listing.ok ? "it no longer lists this device; check the kernel log"
                                         : found.listing.text);
        channel_send(&(Message){.kind = MESSAGE_RESULT, .result = result});
    }
    free(found.devices);
    return EXIT_SUCCESS;
}

int main(int argc, char *argv[])
{
    const bool discovers = argc == 2 && text_equal(argv[1], "discover");
    const bool probes = (argc == 4 || argc == 5) && text_equal(argv[1], "probe");
    if ((!discovers && !probes) || fcntl(WORKER_CHANNEL_FD, F_GETFD) < 0) {
        fputs("gpuwatch-worker is started by gpuwatchd; try gpuwatchd --once\n", stderr);
        return EX_USAGE;
    }
    become_harmless();
    set_descriptor_flags(FD_CLOEXEC);
    channel_stage(STAGE_ENUMERATE);

    /* Not exit(): drivers hang and crash in their destructors, and the kernel frees it all. */
    _exit(discovers ? discover() : probe(argv, argc == 4));
}
