/* What native.c needs of one vendor's runtime. Each function returns the vendor's status, 0 for
 * success. HIP numbers those that we test for as CUDA does. */
#pragma once

#include "base/library.h"
#include "base/quantity.h"
#include "worker/backend/native.h"

typedef struct Runtime Runtime;

typedef struct NativeDevice {
    const Runtime *runtime;
    void *table; /* filled from the runtime's `symbols` */
    int ordinal;
    int handle; /* this and the context are CUDA's */
    void *context;
    void *stream;
    void *marks[2]; /* events, made at the start so that no timed interval includes that */
    size_t n_marked;
} NativeDevice;

/* A copy to or from the host is complete on return. Any other is queued on the stream. */
typedef struct NativeCopy {
    void *to;
    const void *from;
    size_t bytes;
    bool is_to_host, is_from_host;
    const NativeDevice *peer; /* that has `to`, or NULL */
} NativeCopy;

struct Runtime {
    const char *name;
    const char *const *sonames;
    const Symbol *symbols;
    size_t table_bytes;

    const char *(*status_name)(const NativeDevice *device, unsigned status);
    unsigned (*start)(const NativeDevice *device, int *ret_count);
    unsigned (*bus_id)(const NativeDevice *device, int ordinal, char *out, int size);
    unsigned (*open)(NativeDevice *device);

    /* HIP has neither of these. */
    unsigned (*uuid)(const NativeDevice *device, int ordinal, uint8_t out[UUID_BYTES]);
    void (*close)(const NativeDevice *device);

    unsigned (*select)(const NativeDevice *device);

    /* These need the device to be selected. */
    unsigned (*allocate)(const NativeDevice *device, size_t bytes, void **ret);
    unsigned (*release)(const NativeDevice *device, void *address);
    unsigned (*copy)(const NativeDevice *device, NativeCopy copy);
    unsigned (*reaches)(const NativeDevice *device, const NativeDevice *peer, int *ret);
    unsigned (*enable_peer)(const NativeDevice *device, const NativeDevice *peer);
    unsigned (*create_event)(const NativeDevice *device, void **ret);
    unsigned (*record_event)(const NativeDevice *device, void *event);
    unsigned (*elapsed)(const NativeDevice *device, void *first, void *last, float *ret_msec);
    unsigned (*poll)(const NativeDevice *device);
};

extern const Runtime runtime_cuda, runtime_hip;

/* What native.c offers the CUDA back end, which adds kernels to it. The session's `context` is a
 * NativeDevice. Start the runtime, set `ordinal`, and open the device. */
extern const BackendOps backend_native;

bool native_start(Session *session, const Runtime *runtime, int *ret_count);
bool native_open(Session *session);

/* True if `status` is 0. Otherwise records that the runtime could not do `what`. */
bool native_check(Session *session, const char *what, unsigned status);
