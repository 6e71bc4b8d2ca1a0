/* How the fake devices go wrong. Besides those in layer.h, a fault is {"do": ACTION, ...}:
 *
 *   at a place, "at": enumerate, context, build, buffer, launch, wait, read, read-back or exit
 *     error (code), hang (orphan: outlive the daemon), crash, exit, kill, say (text, repeat, fd)
 *     pause (while: PATH), for as long as that file exists
 *     at build, "options": TEXT spares the programs whose options lack it
 *   to a buffer, "in": a (after it is filled), c (before it is digested) or digests
 *     xor (mask), set (value), swap (each word with the one `distance` on); over `count` words
 *     from `word`, or from a random one
 *
 * "from": N spares the products before the N-th. "token": PATH strikes only in the process that
 * removes that file. Apart from faults, a device's "mflops" makes each GEMM launch take as long as
 * that speed implies ("mflops_of_tile": {"64x128": N} makes exceptions), and its "timestamps":
 * "dummy" spoils the profiling events. Its "exclusive": PATH is its lock: see exclusive.h. */
#include "layer.h"

#include "exclusive.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define POLL_USEC 5000
#define MAX_POLLS 60000 /* should a test die first */

#define MAX_LOCKS 64

static int64_t products;                  /* begun so far */
static cl_context lock_owners[MAX_LOCKS]; /* by descriptor */

const json_t *faults_of(const json_t *device)
{
    const json_t *own = json_object_get(device, "fault");
    const json_t *fault = own ? own : json_object_get(layer.config, "fault");
    return products - 1 >= number_of(fault, "from", -1) ? fault : NULL;
}

bool faults_have_token(const json_t *fault)
{
    static bool taken;
    taken = taken || !json_object_get(fault, "token") || unlink(text_of(fault, "token")) == 0;
    return taken;
}

void faults_note(const char *what, double number)
{
    const int fd = open(text_of(layer.config, "log"), O_WRONLY | O_APPEND | O_CREAT, 0666);
    if (fd < 0)
        return;
    dprintf(fd, "%d %s %g\n", getpid(), what, number);
    close(fd);
}

void faults_wait(const char *what, bool (*condition)(const json_t *fault), const json_t *fault)
{
    faults_note(what, 0);
    for (int i = 0; i < MAX_POLLS && !condition(fault); i++)
        usleep(POLL_USEC);
}

static bool pause_is_over(const json_t *fault)
{
    return access(text_of(fault, "while"), F_OK) != 0;
}

static _Noreturn void hang(const json_t *fault)
{
    if (json_is_true(json_object_get(fault, "orphan"))) {
        prctl(PR_SET_PDEATHSIG, 0);
        dup2(open("/dev/null", O_WRONLY), 3); /* or its next message would end it */
    }
    faults_note("hang", 0);
    for (int seconds = 0; seconds < 300; seconds++) /* bounded, should a test die first */
        sleep(1);
    _exit(EXIT_FAILURE);
}

static void die_of(int signal_number)
{
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

cl_int faults_strike(const char *place)
{
    const json_t *fault = faults_of(layer.device);
    if (!is(fault, "at", place) || !faults_have_token(fault))
        return CL_SUCCESS;
    for (int64_t i = 0; i < number_of(fault, "repeat", 1); i++)
        dprintf((int)number_of(fault, "fd", STDERR_FILENO), "%s", text_of(fault, "text"));
    if (is(fault, "do", "hang"))
        hang(fault);
    if (is(fault, "do", "pause") && !pause_is_over(fault))
        faults_wait("pause", pause_is_over, fault);
    if (is(fault, "do", "crash"))
        die_of(SIGSEGV);
    if (is(fault, "do", "kill"))
        die_of(SIGKILL);
    if (is(fault, "do", "exit"))
        _exit(EXIT_SUCCESS);
    return (cl_int)number_of(fault, "code", CL_SUCCESS);
}

static void corrupt(cl_command_queue queue, const char *name, size_t argument, size_t words)
{
    const json_t *fault = faults_of(layer.device);
    if (is(fault, "in", name) && faults_have_token(fault))
        commands_corrupt(fault, queue, commands_argument(argument).buffer, 0, 4 * words);
}

/* A work-item of the GPU kernel computes 8 x 8 outputs. */
static void take_time(const size_t *global, const size_t *local)
{
    char shape[48];
    snprintf(shape, sizeof shape, "%zux%zu", 8 * local[1], 8 * local[0]);
    const int64_t mflops = number_of(json_object_get(layer.device, "mflops_of_tile"), shape,
                                     number_of(layer.device, "mflops", INT64_MAX));
    const double flops =
        2.0 * 64 * (double)global[0] * (double)global[1] * commands_argument(2).number;
    const double seconds = flops / 1e6 / (double)mflops;
    faults_note("seconds", seconds);
    usleep((useconds_t)(seconds * 1e6));
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                     const size_t *offset, const size_t *global, const size_t *local,
                     cl_uint n_wait, const cl_event *wait, cl_event *event)
{
    char name[64] = "";
    layer.next->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    products += strcmp(name, "poison") == 0;
    const bool is_gemm = starts_with(name, "gemm_"), is_digest = strcmp(name, "digest") == 0;
    const size_t rows = global[0] / local[0], words = rows * commands_argument(0).number;
    if ((int64_t)(local[0] * local[1]) > number_of(layer.device, "max_work_group", INT64_MAX))
        return CL_INVALID_WORK_GROUP_SIZE;

    cl_int code = is_gemm ? faults_strike("launch") : CL_SUCCESS;
    if (code != CL_SUCCESS)
        return code;
    if (is_gemm && json_object_get(layer.device, "mflops"))
        take_time(global, local);
    if (is_digest)
        corrupt(queue, "c", 1, words);

    code = commands_launch(name, queue, kernel, dimensions, offset, global, local, n_wait, wait,
                           event);
    if (is_digest)
        corrupt(queue, "digests", 3, 2 * rows);
    if (strcmp(name, "fill_a") == 0)
        corrupt(queue, "a", 4, words);
    return code;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *data, cl_int *ret_code)
{
    layer.device = identity_of(devices[0]);
    faults_note(getenv("CUDA_VISIBLE_DEVICES") ? "pinned" : "context", 0);
    *ret_code = faults_strike("context");
    const char *lock = text_of(layer.device, "exclusive");
    const int fd = *lock && !*ret_code ? exclusive_take(lock) : 0;
    if (fd < 0)
        *ret_code = CL_INVALID_DEVICE;
    if (*ret_code)
        return NULL;
    cl_context context =
        layer.next->clCreateContext(properties, count, devices, notify, data, ret_code);
    if (fd > 0 && fd < MAX_LOCKS)
        lock_owners[fd] = context;
    return context;
}

/* Frees `source`. */
static char *apply_edit(char *source, const json_t *edit)
{
    const char *old = text_of(edit, "old"), *found = strstr(source, old);
    if (!found) /* the kernel has changed, and the test would prove nothing */
        abort();
    char *edited;
    if (asprintf(&edited, "%.*s%s%s", (int)(found - source), source, text_of(edit, "new"),
                 found + strlen(old)) < 0)
        abort();
    free(source);
    return edited;
}

static cl_program create_program(cl_context context, cl_uint count, const char **sources,
                                 const size_t *lengths, cl_int *ret_code)
{
    const json_t *fault = faults_of(layer.device);
    const char *marker = *text_of(fault, "source") ? text_of(fault, "source") : "gemm_";
    const bool is_edited = is(fault, "do", "edit") && strstr(sources[0], marker);
    const char *stand_in = strstr(sources[0], "\ngemm_gpu(") ? getenv("FAKE_GEMM") : NULL;
    if (!is_edited && stand_in)
        return layer.next->clCreateProgramWithSource(context, 1, &stand_in, NULL, ret_code);
    if (!is_edited)
        return layer.next->clCreateProgramWithSource(context, count, sources, lengths, ret_code);

    char *edited = strdup(sources[0]);
    for (const json_t *edit = fault; edit; edit = json_object_get(edit, "and"))
        edited = apply_edit(edited, edit);
    cl_program program =
        layer.next->clCreateProgramWithSource(context, 1, (const char *[]){edited}, NULL, ret_code);
    free(edited);
    return program;
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices,
                            const char *options, void (*notify)(cl_program, void *), void *data)
{
    const char *wanted = text_of(faults_of(layer.device), "options");
    const cl_int code =
        strstr(options ? options : "", wanted) ? faults_strike("build") : CL_SUCCESS;
    if (count != 1 || notify || data) /* the product never does so */
        abort();
    return code ? code : programs_build(program, devices[0], options ? options : "");
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *ret_code)
{
    const bool too_large = (int64_t)size > number_of(layer.device, "max_alloc", INT64_MAX);
    *ret_code = too_large ? CL_INVALID_BUFFER_SIZE : faults_strike("buffer");
    cl_mem buffer =
        *ret_code ? NULL : layer.next->clCreateBuffer(context, flags, size, host, ret_code);
    miscompile_note_buffer(buffer);
    return buffer;
}

static cl_int get_event_info(cl_event event, cl_event_info name, size_t size, void *value,
                             size_t *ret_size)
{
    const cl_int code = layer.next->clGetEventInfo(event, name, size, value, ret_size);
    const cl_int status = *(cl_int *)value == CL_COMPLETE ? faults_strike("wait") : CL_SUCCESS;
    if (status != CL_SUCCESS)
        *(cl_int *)value = status;
    return code;
}

static cl_int get_profiling_info(cl_event event, cl_profiling_info name, size_t size, void *value,
                                 size_t *ret_size)
{
    if (!is(layer.device, "timestamps", "dummy"))
        return layer.next->clGetEventProfilingInfo(event, name, size, value, ret_size);
    *(cl_ulong *)value = name - CL_PROFILING_COMMAND_QUEUED;
    return CL_SUCCESS;
}

static cl_int release_context(cl_context context)
{
    faults_strike("exit");
    for (int fd = 0; fd < MAX_LOCKS; fd++)
        if (lock_owners[fd] == context && close(fd) == 0)
            lock_owners[fd] = NULL;
    return layer.next->clReleaseContext(context);
}

void faults_install(cl_icd_dispatch *dispatch)
{
    dispatch->clCreateContext = create_context;
    dispatch->clCreateProgramWithSource = create_program;
    dispatch->clBuildProgram = build_program;
    dispatch->clCreateBuffer = create_buffer;
    dispatch->clEnqueueNDRangeKernel = launch;
    dispatch->clGetEventInfo = get_event_info;
    dispatch->clGetEventProfilingInfo = get_profiling_info;
    dispatch->clReleaseContext = release_context;
}
