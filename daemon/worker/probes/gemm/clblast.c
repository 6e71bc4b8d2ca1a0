/* CLBlast, the library for every device that has none from its vendor. */
#include "base/library.h"
#include "worker/backend/opencl/opencl.h"
#include "worker/probes/gemm/clblast_abi.h"
#include "worker/probes/gemm/implementation.h"

#define LIBRARY "libclblast.so.1"
#define PADDING 128 /* it works on copies, each dimension padded to a tile */

typedef struct Clblast {
    Implementation self;
    ClblastSgemm *sgemm;
} Clblast;

/* Its half-precision product also sums in half precision, which is another computation. */
static bool plan(Implementation *self)
{
    const Shape shape = self->product.shape;
    const uint64_t m = shape.m + PADDING, n = shape.n + PADDING, k = shape.k + PADDING;
    self->scratch_bytes = sizeof(float) * (m * k + k * n + m * n);
    return self->product.format == FORMAT_FP32 ||
           session_fail(&self->session, SESSION_INVALID_CALL, "it has no %s product",
                        format_names[self->product.format]);
}

static bool enqueue(Implementation *self)
{
    Session *session = &self->session;
    const Shape shape = self->product.shape;
    cl_command_queue queue = (cl_command_queue)session->queue;
    const cl_int code = ((Clblast *)self)
                            ->sgemm(CLBLAST_ROW_MAJOR, CLBLAST_NO_TRANSPOSE, CLBLAST_NO_TRANSPOSE,
                                    shape.m, shape.n, shape.k, 1, (cl_mem)self->buffers[OPERAND_A],
                                    0, shape.k, (cl_mem)self->buffers[OPERAND_B], 0, shape.n, 0,
                                    (cl_mem)self->buffers[OPERAND_C], 0, shape.n, &queue, NULL);
    if (opencl_check(session, code, "CLBlastSgemm"))
        return true;
    if (!session_lacks_memory(session)) /* it builds its kernels in this call, and may fail to */
        session->failure = SESSION_INVALID_CALL;
    return false;
}

Implementation *clblast_open(Run *run, Error *error)
{
    static const Symbol symbols[] = {{"CLBlastSgemm", offsetof(Clblast, sgemm), false}, {0}};
    Clblast clblast = {.self = {plan, enqueue, *run->session, .name = "CLBlast"}};
    if (!library_load(TEXTS(LIBRARY), symbols, &clblast, error)) {
        TEXT_FORMAT(error->text, "install CLBlast (libclblast1) to compare with it: %s",
                    error->text);
        return NULL;
    }
    clblast.self.identity = library_identity(LIBRARY);
    return run_own(run, xmemdup(&clblast, 1, sizeof clblast), free);
}
