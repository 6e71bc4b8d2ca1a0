/* Stands in for the CUDA driver, HIP, NCCL and RCCL, in host memory. It is as strict as they are
 * about which device is current and whose memory an address is, and does queued work only when its
 * stream is polled a second time. It reads the JSON file named by $FAKE_NATIVE at the first call:
 *
 *     {"devices": [BUS_ID, ...], "isolated": [ORDINAL, ...], "visible": TEXT, "fault": FAULT}
 *
 * With `visible`, CUDA starts only if that is its CUDA_VISIBLE_DEVICES. An isolated device has no
 * peer access. "refuse_bytes": N fails allocations of just that size. A fault is {"in": FUNCTION,
 * "after": N, "do": ACTION}, and spares that function's first N calls. The actions are error
 * (code), abort, hang, and for the functions that move data between devices: skip, flip (one bit on
 * the last device) and delay (usec). "EventCreate" can be delayed too.
 *
 * "exclusive": [PATH, ...] has each device's lock: see exclusive.h. With "environment": {NAME:
 * TEXT}, NCCL starts only if those variables are so. network.h has the sums between processes. */
#include "native.h"

#include "exclusive.h"
#include "network.h"

#include "worker/backend/cuda/cuda_abi.h"
#include "worker/backend/hip/hip_abi.h"
#include "worker/reduce/nccl_abi.h"

#include <assert.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_DEVICES 8
#define MAX_BLOCKS 64
#define MAX_EVENTS 64
#define OUT_OF_MEMORY 2

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define DECLARE(name, parameters) unsigned name parameters;
CUDA_FUNCTIONS(DECLARE)
CUDA_NEWER_FUNCTIONS(DECLARE)
HIP_FUNCTIONS(DECLARE)
NCCL_FUNCTIONS(DECLARE)
HipErrorName hipGetErrorName;
NcclErrorText ncclGetErrorString;

/* A device is also its own context, stream and communicator. */
typedef struct Device {
    bool maps[MAX_DEVICES];
    bool has_rank;
    int polls_left;
    int lock_fd;        /* in exclusive mode */
    const float *input; /* of a queued sum */
    float *output;
    unsigned failure; /* of a kernel, which every later poll reports */
} Device;

typedef struct Block {
    char *start;
    size_t bytes;
    const Device *owner;
} Block;

static Device devices[MAX_DEVICES], *current;
static Block blocks[MAX_BLOCKS];
static size_t n_blocks, queued_words;
static bool in_group;
static const json_t *queued_fault;

json_t *config(const char *key)
{
    static json_t *json;
    if (!json && getenv("FAKE_NATIVE"))
        json = json_load_file(getenv("FAKE_NATIVE"), 0, NULL);
    return json_object_get(json, key);
}

json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool says(const json_t *fault, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(fault, key));
    return value && strcmp(value, text) == 0;
}

const json_t *fault_in(const char *function)
{
    static json_int_t calls;
    const json_t *fault = config("fault");
    if (!says(fault, "in", function) || calls++ < number(fault, "after"))
        return NULL;
    if (says(fault, "do", "abort"))
        abort();
    while (says(fault, "do", "hang"))
        pause();
    return fault;
}

static void assert_owns(const Device *device, const void *address, size_t bytes)
{
    bool owns = false;
    for (const Block *block = blocks; block < blocks + n_blocks; block++)
        owns |= block->owner == device && (const char *)address >= block->start &&
                (const char *)address + bytes <= block->start + block->bytes;
    assert(owns);
}

static void *pointer(CudaAddress address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static int ordinal_of(const void *device)
{
    return (int)((const Device *)device - devices);
}

static bool is_isolated(int ordinal)
{
    for (size_t i = 0; i < json_array_size(config("isolated")); i++)
        if (json_integer_value(json_array_get(config("isolated"), i)) == ordinal)
            return true;
    return false;
}

/* A peer copy is a sum over one input. */
static void do_queued_work(void)
{
    const json_t *fault = queued_fault;
    float *last = NULL;
    for (Device *to = devices; to < devices + MAX_DEVICES && !says(fault, "do", "skip"); to++) {
        bool is_first = true;
        for (Device *from = devices; to->output && from < devices + MAX_DEVICES; from++) {
            if (from->input && is_first)
                memcpy(last = to->output, from->input, queued_words * sizeof(float));
            for (size_t i = 0; from->input && !is_first && i < queued_words; i++)
                to->output[i] += from->input[i];
            is_first &= !from->input;
        }
    }
    if (last)
        network_sum(last, queued_words);
    for (Device *to = devices; last && to < devices + MAX_DEVICES; to++)
        if (to->output && to->output != last)
            memcpy(to->output, last, queued_words * sizeof(float));
    if (last && says(fault, "do", "flip"))
        *(char *)(last + queued_words / 2) ^= 1;
    usleep((useconds_t)number(fault, "usec"));
    for (Device *device = devices; device < devices + MAX_DEVICES; device++)
        device->input = device->output = NULL;
}

static unsigned query(void *stream)
{
    Device *device = stream;
    assert(device == current);
    if (device->failure)
        return device->failure;
    if (device->polls_left > 0 && --device->polls_left == 0)
        do_queued_work();
    return device->polls_left ? CUDA_STATUS_NOT_READY : 0;
}

static unsigned queue_copy(void *to, Device *peer, const void *from, Device *device, size_t bytes,
                           const json_t *fault)
{
    assert(device->maps[ordinal_of(peer)]); /* the real ones would go through the host */
    assert_owns(device, from, bytes);
    assert_owns(peer, to, bytes);
    device->input = from;
    device->polls_left = 2;
    peer->output = to;
    queued_words = bytes / sizeof(float);
    queued_fault = fault;
    return (unsigned)number(fault, "code");
}

static unsigned allocate(void **out, size_t bytes, unsigned status)
{
    assert(current && n_blocks < MAX_BLOCKS);
    if ((json_int_t)bytes == json_integer_value(config("refuse_bytes")))
        return OUT_OF_MEMORY;
    if (status == 0)
        blocks[n_blocks++] = (Block){ *out = calloc(bytes, 1), bytes, current};
    return status;
}

static unsigned move(void *to, const void *from, size_t bytes, bool to_device)
{
    assert_owns(current, to_device ? to : from, bytes);
    memcpy(to, from, bytes);
    return 0;
}

static unsigned release(void *start)
{
    Block *block = blocks;
    assert_owns(current, start, 1);
    while (block->start != start)
        block++;
    free(start);
    *block = blocks[--n_blocks];
    return 0;
}

void assert_on_stream(const void *stream, const void *address, size_t bytes)
{
    assert(stream == current);
    assert_owns(current, address, bytes);
}

void fail_stream(void *stream, unsigned status)
{
    ((Device *)stream)->failure = status;
}

static unsigned copy_within(void *to, const void *from, size_t bytes, void *stream,
                            const json_t *fault)
{
    assert_on_stream(stream, to, bytes);
    assert_on_stream(stream, from, bytes);
    assert((char *)to >= (const char *)from + bytes || (const char *)from >= (char *)to + bytes);
    if (!says(fault, "do", "skip"))
        memcpy(to, from, bytes);
    return (unsigned)number(fault, "code");
}

/* An event is the time of its recording, in milliseconds. */
static void *new_event(void)
{
    static double events[MAX_EVENTS];
    static size_t count;
    assert(current && count < MAX_EVENTS);
    usleep((useconds_t)number(fault_in("EventCreate"), "usec"));
    return &events[count++];
}

static unsigned record(void *event, void *stream)
{
    struct timespec now;
    assert(stream == current);
    clock_gettime(CLOCK_MONOTONIC, &now);
    *(double *)event = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
    return 0;
}

static unsigned elapsed(float *out, const void *start, const void *end)
{
    *out = (float)(*(const double *)end - *(const double *)start);
    return 0;
}

static unsigned enable_peer(int peer, unsigned status)
{
    assert(!is_isolated(peer) && peer != ordinal_of(current));
    current->maps[peer] = status == 0;
    return status;
}

static unsigned bus_id(char *out, int size, int ordinal)
{
    const json_t *text = json_array_get(config("devices"), (size_t)ordinal);
    return snprintf(out, (size_t)size, "%s", json_string_value(text)) >= size;
}

unsigned cuInit(unsigned flags)
{
    const char *wanted = json_string_value(config("visible")),
               *pin = getenv("CUDA_VISIBLE_DEVICES");
    return flags | STATUS | (wanted && (!pin || strcmp(pin, wanted) != 0));
}

unsigned cuDevicePrimaryCtxRetain(CudaContext *out, int ordinal)
{
    const char *lock = json_string_value(json_array_get(config("exclusive"), (size_t)ordinal));
    if (lock && (devices[ordinal].lock_fd = exclusive_take(lock)) < 0)
        return CUDA_STATUS_DEVICE_UNAVAILABLE;
    *out = (CudaContext)&devices[ordinal];
    return STATUS;
}

unsigned cuDevicePrimaryCtxRelease_v2(int ordinal)
{
    return config("exclusive") && close(devices[ordinal].lock_fd) < 0;
}

unsigned ncclCommInitAll(NcclComm *comms, int count, const int *ordinals)
{
    assert(getenv("NCCL_SOCKET_IFNAME") && getenv("NCCL_RAS_ENABLE"));
    const char *name;
    json_t *wanted;
    json_object_foreach (config("environment"), name, wanted) {
        const char *value = getenv(name);
        assert(value && strcmp(value, json_string_value(wanted)) == 0);
    }
    for (int i = 0; i < count; i++)
        comms[i] = (NcclComm)&devices[ordinals[i]];
    return STATUS;
}

unsigned ncclGetUniqueId(NcclUniqueId *id)
{
    network_make_id(id);
    return STATUS;
}

/* Outside a group, the first of a process's ranks would wait for the second for ever. */
unsigned ncclCommInitRank(NcclComm *comm, int n_ranks, NcclUniqueId id, int rank)
{
    assert(in_group && current && !current->has_rank);
    current->has_rank = true;
    network_add_rank(&id, rank, n_ranks);
    *comm = (NcclComm)current;
    return STATUS;
}

unsigned ncclAllReduce(const void *input, void *output, size_t words, unsigned type,
                       unsigned operation, NcclComm comm, void *stream)
{
    Device *device = (Device *)comm;
    assert(in_group && stream == device && type == NCCL_FLOAT32 && operation == NCCL_SUM);
    assert_owns(device, input, words * sizeof(float));
    assert_owns(device, output, words * sizeof(float));
    device->input = input;
    device->output = output;
    device->polls_left = 2;
    queued_words = words;
    return STATUS;
}

unsigned ncclGroupEnd(void)
{
    in_group = false;
    queued_fault = fault_in(__func__);
    return (unsigned)number(queued_fault, "code") | network_connect();
}

/* clang-format off */
unsigned ncclGroupStart(void) { in_group = true; return 0; }
unsigned ncclGetVersion(int *out) { *out = 22809; return 0; }
unsigned ncclCommAbort(NcclComm comm) { ((Device *)comm)->polls_left = 0; return 0; }
unsigned ncclCommGetAsyncError(NcclComm comm, unsigned *out) { *out = STATUS; return !comm; }
const char *ncclGetErrorString(unsigned status) { return status ? "fake error" : "no error"; }

unsigned cuGetErrorName(unsigned status, const char **out) { *out = hipGetErrorName(status); return 0; }
unsigned cuDeviceGetCount(int *out) { return hipGetDeviceCount(out); }
unsigned cuDeviceGet(int *out, int ordinal) { *out = ordinal; return 0; }
unsigned cuDeviceGetPCIBusId(char *out, int size, int ordinal) { return bus_id(out, size, ordinal); }
unsigned cuCtxSetCurrent(CudaContext context) { current = (Device *)context; return !context; }
unsigned cuCtxSynchronize(void) { return 0; }
unsigned cuStreamCreate(CudaStream *out, unsigned flags) { *out = (CudaStream)current; return flags; }
unsigned cuStreamQuery(CudaStream stream) { return query(stream); }
unsigned cuMemAlloc_v2(CudaAddress *out, size_t bytes) { void *start = NULL; const unsigned status = allocate(&start, bytes, STATUS); *out = (uintptr_t)start; return status; }
unsigned cuMemFree_v2(CudaAddress address) { return release(pointer(address)); }
unsigned cuEventCreate(CudaEvent *out, unsigned flags) { *out = new_event(); return flags; }
unsigned cuEventRecord(CudaEvent event, CudaStream stream) { return record(event, stream); }
unsigned cuEventElapsedTime(float *out, CudaEvent start, CudaEvent end) { return elapsed(out, start, end); }
unsigned cuMemcpyDtoDAsync_v2(CudaAddress to, CudaAddress from, size_t bytes, CudaStream stream) { return copy_within(pointer(to), pointer(from), bytes, stream, fault_in(__func__)); }
unsigned cuMemcpyHtoD_v2(CudaAddress to, const void *from, size_t bytes) { return move(pointer(to), from, bytes, true); }
unsigned cuMemcpyDtoH_v2(void *to, CudaAddress from, size_t bytes) { return move(to, pointer(from), bytes, false); }
unsigned cuDeviceCanAccessPeer(int *out, int device, int peer) { return hipDeviceCanAccessPeer(out, device, peer); }
unsigned cuCtxEnablePeerAccess(CudaContext peer, unsigned flags) { return enable_peer(ordinal_of(peer), flags | STATUS); }
unsigned cuMemcpyPeerAsync(CudaAddress to, CudaContext peer, CudaAddress from, CudaContext device, size_t bytes, CudaStream stream) { assert((void *)stream == device); return queue_copy(pointer(to), (Device *)peer, pointer(from), (Device *)device, bytes, fault_in(__func__)); }

const char *hipGetErrorName(unsigned status) { return status ? "FAKE_ERROR" : "SUCCESS"; }
unsigned hipGetDeviceCount(int *out) { *out = (int)json_array_size(config("devices")); return *out ? 0 : 100; }
unsigned hipDeviceGetPCIBusId(char *out, int size, int ordinal) { return bus_id(out, size, ordinal); }
unsigned hipSetDevice(int ordinal) { current = &devices[ordinal]; return 0; }
unsigned hipDeviceSynchronize(void) { return 0; }
unsigned hipStreamCreate(HipStream *out) { *out = (HipStream)current; return 0; }
unsigned hipStreamQuery(HipStream stream) { return query(stream); }
unsigned hipMalloc(void **out, size_t bytes) { return allocate(out, bytes, STATUS); }
unsigned hipFree(void *start) { return release(start); }
unsigned hipEventCreate(HipEvent *out) { *out = new_event(); return 0; }
unsigned hipEventRecord(HipEvent event, HipStream stream) { return record(event, stream); }
unsigned hipEventElapsedTime(float *out, HipEvent start, HipEvent end) { return elapsed(out, start, end); }
unsigned hipMemcpyAsync(void *to, const void *from, size_t bytes, unsigned kind, HipStream stream) { assert(kind == HIP_DEVICE_TO_DEVICE); return copy_within(to, from, bytes, stream, fault_in(__func__)); }
unsigned hipMemcpy(void *to, const void *from, size_t bytes, unsigned kind) { return move(to, from, bytes, kind == HIP_HOST_TO_DEVICE); }
unsigned hipDeviceCanAccessPeer(int *out, int device, int peer) { *out = !is_isolated(device) && !is_isolated(peer); return 0; }
unsigned hipDeviceEnablePeerAccess(int peer, unsigned flags) { return enable_peer(peer, flags | STATUS); }
unsigned hipMemcpyPeerAsync(void *to, int peer, const void *from, int device, size_t bytes, HipStream stream) { assert(ordinal_of(stream) == device); return queue_copy(to, &devices[peer], from, &devices[device], bytes, fault_in(__func__)); }
/* clang-format on */
