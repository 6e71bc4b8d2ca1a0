/* Times a folder's storage with fio, on a file that has no name and so cannot be left behind. */
#include "base/quantity.h"
#include "model/acceptance/coverage.h"
#include "worker/channel.h"
#include "worker/host/program.h"
#include "worker/probes/storage/fio.h"
#include "worker/stop.h"
#include "worker/verify/verify.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#define DEFAULT_BYTES (256 * MIB)
#define DEFAULT_DURATION_USEC (2 * USEC_PER_SEC)
#define MAX_SHARE_OF_FREE 0.5 /* jobs may be writing there too */
#define TIMEOUT_SHARES 6      /* one for each job, and two for starting and flushing */

enum {
    SEQUENTIAL_WRITE,
    SEQUENTIAL_READ,
    RANDOM_WRITE,
    RANDOM_READ,
    N_JOBS
};

/* Each read verifies the write before it. A block's header records its size, so a random write
 * that was lost cannot pass on the strength of the sequential one. */
static const FioJob jobs[N_JOBS] = {
    [SEQUENTIAL_WRITE] = {"sequential_write", true, false, MIB, 16},
    [SEQUENTIAL_READ] = {"sequential_read", false, false, MIB, 16},
    [RANDOM_WRITE] = {"random_write", true, true, 4 * KIB, 32},
    [RANDOM_READ] = {"random_read", false, true, 4 * KIB, 32},
};

typedef struct Storage {
    Run *run;
    FioTarget target;
    uint64_t bytes; /* of the file */
    FioReport reports[N_JOBS];
    size_t current; /* the job */
} Storage;

/* With direct I/O, the block layer's own errors come through: ENODATA is a bad sector, and the
 * others are a drive, or the way to it, that is gone or does not answer. */
static bool is_io_error(int error)
{
    return error == EIO || error == ENODATA || error == EREMOTEIO || error == ENOLINK ||
           error == ETIMEDOUT || error == ENODEV;
}

static int open_nameless(const char *directory)
{
    int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;
    /* Network file systems lack O_TMPFILE. */
    AUTO_FREE char *path = xasprintf("%s/.gpuwatch-XXXXXX", directory);
    fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static bool fail_with_errno(FioReport *report, const char *advice)
{
    report->error = errno;
    return FAIL(&report->cause, "%s%s", strerror(errno), is_io_error(errno) ? "" : advice);
}

/* Returns false, with the error and its cause, if the jobs cannot run in this folder. */
static bool prepare_file(int fd, uint64_t bytes, FioReport *report)
{
    struct statvfs space;
    if (fd < 0 || fstatvfs(fd, &space) < 0)
        return fail_with_errno(
            report, "; set probe.storage.directory to a folder that this user may write");
    const uint64_t free_bytes = (uint64_t)space.f_bavail * space.f_frsize;
    if ((double)bytes > MAX_SHARE_OF_FREE * (double)free_bytes)
        return FAIL(&report->cause, "%s is over half of the %s free; lower probe.storage.size",
                    format_size(bytes).text, format_size(free_bytes).text);
    if (fcntl(fd, F_SETFL, O_DIRECT) < 0)
        return FAIL(&report->cause,
                    "its file system has no direct I/O; set probe.storage.directory to a "
                    "folder on a disk");
    /* fio would replace a file that is too short. */
    if (fallocate(fd, 0, 0, (off_t)bytes) < 0 &&
        (errno != EOPNOTSUPP || ftruncate(fd, (off_t)bytes) < 0))
        return fail_with_errno(report, "; lower probe.storage.size");
    return true;
}

static json_t *job_to_values(const FioJob *job, const FioReport *report)
{
    json_t *json = json_object();
    json_put_text(json, "name", job->name);
    json_put_u64(json, "block_bytes", job->block_bytes);
    json_put_u64(json, "queue_depth", job->depth);
    json_put_u64(json, "bytes", report->bytes);
    json_put_real(json, "seconds", report->seconds);
    json_put_real(json, "gb_per_second", report->bytes_per_second / 1e9);
    json_put_real(json, "iops", report->iops);
    json_put_real(json, "mean_latency_seconds", report->mean_latency_seconds);
    json_put_real(json, "p99_latency_seconds", report->p99_latency_seconds);
    return json;
}

static void conclude_as_pass(const Storage *storage)
{
    const FioReport *reports = storage->reports;
    const double read_rate = reports[SEQUENTIAL_READ].bytes_per_second / 1e9,
                 write_rate = reports[SEQUENTIAL_WRITE].bytes_per_second / 1e9;
    run_conclude(storage->run, OUTCOME_PASS,
                 "sequential %.2f GB/s read, %.2f GB/s write; random %.0f reads/s, %.0f writes/s",
                 read_rate, write_rate, reports[RANDOM_READ].iops, reports[RANDOM_WRITE].iops);
    json_t *values = storage->run->result.values, *details = json_array();
    for (size_t i = 0; i < N_JOBS; i++)
        json_array_append_new(details, job_to_values(&jobs[i], &reports[i]));
    json_put_real(values, "sequential_read_gb_per_second", read_rate);
    json_put_real(values, "sequential_write_gb_per_second", write_rate);
    json_put_real(values, "random_read_iops", reports[RANDOM_READ].iops);
    json_put_real(values, "random_write_iops", reports[RANDOM_WRITE].iops);
    json_put(values, "jobs", details);
    json_put_u64(values, "size", storage->bytes);
    json_put(values, "kernel", json_sprintf("fio-%s", storage->target.engine));
}

static void put_step(json_t *evidence, const char *step, const FioReport *report)
{
    json_put_text(evidence, "job", step);
    json_put_text(evidence, "output", report->cause.text);
}

static void conclude_from_error(const Storage *storage, const char *step, const FioReport *report)
{
    Run *run = storage->run;
    if (!is_io_error(report->error)) {
        run_conclude(run, OUTCOME_ERROR,
                     "fio could not run %s: %s; check fio, and the folder's space and quota", step,
                     report->cause.text);
        return;
    }
    run_conclude(run, OUTCOME_FAIL, "%s hit an I/O error (%s); check the kernel log", step,
                 report->cause.text);
    json_put_u64(run->result.values, "mismatches", 0);
    json_t *evidence = run->result.evidence = json_object();
    put_step(evidence, step, report);
    json_put_u64(evidence, "size", storage->bytes);
    json_put_u64_string(evidence, "seed", run->job->seed);
}

/* fio has compared the checksums, and stops at the first block that is wrong. */
static bool take_mismatch(void *context, Finding *finding)
{
    const Storage *storage = context;
    const FioReport *report = &storage->reports[storage->current];
    const char *step = jobs[storage->current].name;
    if (report->error != EILSEQ)
        return !*report->cause.text;
    finding->mismatches = 1;
    TEXT_FORMAT(finding->message, "%s did not get what was written (%s); check the kernel log",
                step, report->cause.text);
    put_step(finding_details(finding), step, report);
    return true;
}

/* fio times the job itself, so measure() has no part here. */
static bool run_current_job(Storage *storage)
{
    const size_t index = storage->current;
    const FioJob *job = &jobs[index];
    FioReport *report = &storage->reports[index];
    const uint64_t written = index > 0 ? storage->reports[index - 1].bytes : 0;
    if (!fio_run(&storage->target, job, written, report) && index == SEQUENTIAL_WRITE &&
        !is_io_error(report->error)) {
        /* Some distributions package libaio's engine apart, and some sandboxes forbid its calls. */
        storage->target.engine = "psync";
        fio_run(&storage->target, job, written, report);
    }
    const Check check = {.compare = take_mismatch,
                         .context = storage,
                         .outputs = job->writes ? 0 : report->bytes / job->block_bytes,
                         .size = storage->bytes};
    const CheckOutcome outcome = verify(storage->run, &check, NULL);
    if (outcome != CHECK_WRONG && !is_io_error(report->error))
        stop_if_asked(); /* it may have cut the job short */
    if (outcome == CHECK_DEVICE_ERROR)
        conclude_from_error(storage, job->name, report);
    return outcome == CHECK_RIGHT;
}

static void run_jobs(Storage *storage)
{
    for (; storage->current < N_JOBS; storage->current++) {
        if (!run_current_job(storage))
            return;
        /* Blocks that were never written are not read from the disk at all. */
        storage->target.region_bytes =
            MIN(storage->bytes, storage->reports[SEQUENTIAL_WRITE].bytes);
        channel_progress((double)(storage->current + 1) / N_JOBS);
    }
    conclude_as_pass(storage);
}

static void test_folder(Run *run, const char *directory, const char *program)
{
    const Job *job = run->job;
    const uint64_t bytes = job->size ? MAX(job->size / MIB, 1) * MIB : DEFAULT_BYTES;
    uint64_t duration_usec = job->duration_usec ? job->duration_usec : DEFAULT_DURATION_USEC;
    if (job->timeout_usec)
        duration_usec = MIN(duration_usec, job->timeout_usec / TIMEOUT_SHARES);

    run_enter_stage(run, STAGE_RUN);
    AUTO_CLOSE int fd = open_nameless(directory);
    Storage storage = {
        run, {program, "libaio", fd, bytes, job->seed, duration_usec}, .bytes = bytes};
    FioReport report = {0};
    if (prepare_file(fd, bytes, &report))
        run_jobs(&storage);
    else if (is_io_error(report.error))
        conclude_from_error(&storage, "create", &report);
    else
        run_conclude(run, OUTCOME_UNSUPPORTED, "cannot test %.200s: %s", directory,
                     report.cause.text);
}

void probe_storage(Run *run)
{
    const char *directory = json_get_text(run->job->options, "directory");
    AUTO_FREE char *program = program_find("fio");
    if (!*directory) {
        coverage_note_nothing_to_test(&run->result);
        run_conclude(
            run, OUTCOME_UNSUPPORTED,
            "no folder is configured; set probe.storage.directory to one on the storage to test");
    } else if (!program)
        run_conclude(run, OUTCOME_UNSUPPORTED, "fio is not installed; install the fio package");
    else
        test_folder(run, directory, program);
}
