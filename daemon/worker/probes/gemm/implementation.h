/* One way to multiply on a device: our kernels, or the platform's library. Each has a session and
 * buffers of its own, since CUDA and HIP take no OpenCL buffer. A failure is recorded in that
 * session, where it decides nothing by itself; SESSION_INVALID_CALL means that it does not do this
 * product, or not on this device.
 *
 * A and C are row-major. plan() says how B lies, and how far apart lines of k elements are. */
#pragma once

#include "base/error.h"
#include "worker/gemm/gemm.h"
#include "worker/harness/run.h"

typedef struct Product {
    Shape shape;
    Format format;
} Product;

typedef enum Operand {
    OPERAND_A,
    OPERAND_B,
    OPERAND_C,
    N_OPERANDS,
} Operand;

typedef struct Implementation Implementation;

/* The first member of each one's own state. */
struct Implementation {
    /* Builds or chooses the kernel for `product`, and describes it below. */
    bool (*plan)(Implementation *self);
    /* Queues one product, and does not wait. */
    bool (*enqueue)(Implementation *self);
    Session session;
    DeviceBuffer buffers[N_OPERANDS];

    /* Of the planned product. */
    Product product;
    char name[48];          /* the kernel's, or the library's with its version */
    uint64_t identity;      /* a hash of the source, where the name does not vouch for it */
    Gemm *gemm;             /* NULL for a library, which does not say which units ran its work */
    bool b_is_transposed;   /* n lines of k, rather than k lines of n */
    uint32_t k_stride;      /* in elements; the rest of each line is zero */
    uint64_t scratch_bytes; /* what it may take besides the operands */

    double flops_per_second; /* the best seen, or 0; the caller's to set */
};

/* The run owns these. Ours builds a format's kernel when it first plans one, which belongs to the
 * run's start-up. */
Implementation *own_open(Run *run);

/* cuBLASLt on NVIDIA and hipBLASLt on AMD, and CLBlast. NULL, with what to do in `error`. */
Implementation *lt_open(Run *run, Error *error);
Implementation *clblast_open(Run *run, Error *error);

/* Forgets any earlier failure. */
bool implementation_plan(Implementation *self, Product product);

/* Queues `count` products, waits for them, and adds the time of one. Several follow one more that
 * is not timed, so that the device is already at work while the host makes the first call. */
bool implementation_multiply(Implementation *self, uint32_t count, Timings *timings);

size_t implementation_bytes(const Implementation *self, Operand operand);
uint64_t implementation_total_bytes(const Implementation *self);

/* The buffers of the planned product. Releasing is due whether or not allocating succeeded. */
bool implementation_allocate(Implementation *self);
void implementation_release(Implementation *self);

/* For messages. */
static inline const char *implementation_label(const Implementation *self)
{
    return self->gemm ? "our kernel" : self->name;
}
