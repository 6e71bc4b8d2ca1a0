/* Our kernels as an implementation: the throughput probe's for fp32, and the matrix kernel for the
 * other formats. */
#include "base/rng.h"
#include "worker/gemm/build.h"
#include "worker/harness/qualification.h"
#include "worker/probes/gemm/implementation.h"

#define PACKING_PADDING 32     /* the CPU kernel copies A and B into whole tiles */
#define BLIND_LAUNCH_FLOPS 2e9 /* while the speed is not known */

typedef struct Own {
    Implementation self;
    Run *run;
    Gemm *built[N_FORMATS];
    Error failures[N_FORMATS]; /* why one was not built, so that it is tried only once */
} Own;

static Gemm *build(Own *own, Format format)
{
    Session *session = &own->self.session;
    MatrixEngine engine;
    if (format == FORMAT_FP32)
        return gemm_new_variant(session, run_gemm_variant(own->run));
    if (matrix_engine_choose(session, own->run->facts, format, &engine))
        return gemm_new_matrix(own->run, session, &engine, "gemm");
    session_fail(session, SESSION_INVALID_CALL, "it has no %s kernel for this device",
                 format_names[format]);
    return NULL;
}

static bool plan(Implementation *self)
{
    Own *own = (Own *)self;
    const Format format = self->product.format;
    const Shape shape = self->product.shape;
    char *failure = own->failures[format].text;
    if (!own->built[format] && !*failure &&
        !(own->built[format] = run_own_gemm(own->run, build(own, format))))
        TEXT_COPY(own->failures[format].text, session_ok(&self->session)
                                                  ? QUALIFICATION_DISABLED_TEXT
                                                  : self->session.error_text);
    if (*failure)
        return session_fail(&self->session, SESSION_INVALID_CALL, "%s", failure);

    const Gemm *gemm = self->gemm = own->built[format];
    const bool is_matrix = gemm->variant.kernel == GEMM_KERNEL_MATRIX;
    TEXT_COPY(self->name, gemm->name);
    self->identity =
        is_matrix ? gemm->fingerprint : hash_text(HASH_START, gemm->source) + gemm->variant.units;
    self->b_is_transposed = is_matrix;
    if (is_matrix)
        self->k_stride = (uint32_t)(matrix_line_bytes(format, shape.k) / format_bytes(format));
    self->scratch_bytes = gemm->variant.kernel == GEMM_KERNEL_CPU
                              ? sizeof(float) * shape.k * (shape.m + shape.n + 2 * PACKING_PADDING)
                              : 0;
    return true;
}

static bool enqueue(Implementation *self)
{
    const double speed = self->flops_per_second;
    const GemmProblem problem = {self->product.shape, self->buffers[OPERAND_A],
                                 self->buffers[OPERAND_B], self->buffers[OPERAND_C],
                                 .max_launch_flops =
                                     speed > 0 ? speed * MAX_LAUNCH_SECONDS : BLIND_LAUNCH_FLOPS};
    AUTO_BATCH Batch batch = {.session = &self->session};
    return gemm_enqueue(self->gemm, &problem, &batch);
}

Implementation *own_open(Run *run)
{
    const Own own = {{plan, enqueue, .session = *run->session}, .run = run};
    return run_own(run, xmemdup(&own, 1, sizeof own), free);
}
