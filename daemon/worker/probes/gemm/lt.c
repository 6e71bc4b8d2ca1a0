/* cuBLASLt and hipBLASLt. They are column-major, so we ask for C' = B' A' with our B first. That
 * one is transposed and the other is not, which is the only form that FP8 and int8 allow. */
#include "base/library.h"
#include "base/quantity.h"
#include "sysinfo/vendor_library.h"
#include "worker/backend/native.h"
#include "worker/harness/native_runtime.h"
#include "worker/probes/gemm/implementation.h"
#include "worker/probes/gemm/lt_abi.h"

#define WORKSPACE_BYTES (64 * MIB)
#define LINE_ALIGNMENT 16 /* elements: the matrix engines' kernels need 16 bytes */

typedef struct LtTable {
    LT_FUNCTIONS(LIBRARY_POINTER)
    CublasLtVersion *cublas_version;
    LIBRARY_POINTER(hipblas_version, HIPBLAS_LT_VERSION_PARAMETERS)
} LtTable;

typedef struct Dialect {
    const char *name, *package;
    const char *const *sonames;
    const Symbol *symbols;
    unsigned alloc_failed, execution_failed, transa;
    int32_t transpose;
    unsigned sum_f32, sum_i32;
    uint64_t operand_limit_bytes; /* 0 for none */
} Dialect;

#define CUBLAS_SYMBOL(name, parameters) {"cublasLt" #name, offsetof(LtTable, name), false},
static const Dialect cublas = {
    .name = "cuBLASLt",
    .package = "libcublas, from the CUDA toolkit",
    .sonames = TEXTS(SONAMES_CUBLASLT),
    .symbols = (const Symbol[]){LT_FUNCTIONS(CUBLAS_SYMBOL){
                                    "cublasLtGetVersion", offsetof(LtTable, cublas_version), false},
                                {0}},
    .alloc_failed = CUBLAS_LT_ALLOC_FAILED,
    .execution_failed = CUBLAS_LT_EXECUTION_FAILED,
    .transa = CUBLAS_LT_TRANSA,
    .transpose = CUBLAS_LT_TRANSPOSE,
    .sum_f32 = CUBLAS_LT_SUM_F32,
    .sum_i32 = CUBLAS_LT_SUM_I32,
};

#define HIPBLAS_SYMBOL(name, parameters) {"hipblasLt" #name, offsetof(LtTable, name), false},
static const Dialect hipblas = {
    .name = "hipBLASLt",
    .package = "hipblaslt, from ROCm 6 or later",
    .sonames = TEXTS(SONAMES_HIPBLASLT),
    .symbols =
        (const Symbol[]){LT_FUNCTIONS(HIPBLAS_SYMBOL){"hipblasLtGetVersion",
                                                      offsetof(LtTable, hipblas_version), false},
                         {0}},
    .alloc_failed = HIPBLAS_LT_ALLOC_FAILED,
    .execution_failed = HIPBLAS_LT_EXECUTION_FAILED,
    .transa = HIPBLAS_LT_TRANSA,
    .transpose = HIPBLAS_LT_TRANSPOSE,
    .sum_f32 = HIPBLAS_LT_SUM_F32,
    .sum_i32 = HIPBLAS_LT_SUM_I32,
    /* Some of its kernels have 32-bit offsets, and drop the stores beyond them with no error. */
    .operand_limit_bytes = UINT64_C(2) << 30,
};

static const unsigned input_types[N_FORMATS] = {
    [FORMAT_FP32] = LT_F32, [FORMAT_FP16] = LT_F16,     [FORMAT_BF16] = LT_BF16,
    [FORMAT_INT8] = LT_I8,  [FORMAT_FP8_OCP] = LT_E4M3, [FORMAT_FP8_FNUZ] = HIPBLAS_LT_E4M3_FNUZ,
};

/* The handle, the preference and the workspace last as long as the process. */
typedef struct Lt {
    Implementation self;
    const Dialect *dialect;
    LtTable table;
    void *handle, *preference;
    DeviceBuffer workspace;

    void *description, *layouts[N_OPERANDS];
    LtChoice choice;
} Lt;

static bool check(Lt *lt, const char *function, unsigned status)
{
    const SessionFailure failure = status == lt->dialect->alloc_failed       ? SESSION_NO_MEMORY
                                   : status == lt->dialect->execution_failed ? SESSION_FAILED
                                                                             : SESSION_INVALID_CALL;
    return status == 0 || session_fail(&lt->self.session, failure, "its %s failed with status %u",
                                       function, status);
}

#define CALL(lt, name, ...) check(lt, #name, (lt)->table.name(__VA_ARGS__))

static void drop_plan(Lt *lt)
{
    if (lt->description)
        lt->table.MatmulDescDestroy(lt->description);
    lt->description = NULL;
    for (Operand operand = 0; operand < N_OPERANDS; operand++) {
        if (lt->layouts[operand])
            lt->table.MatrixLayoutDestroy(lt->layouts[operand]);
        lt->layouts[operand] = NULL;
    }
}

static bool plan(Implementation *self)
{
    Lt *lt = (Lt *)self;
    const Dialect *dialect = lt->dialect;
    const Shape shape = self->product.shape;
    const Format format = self->product.format;
    const unsigned input = input_types[format], output = format == FORMAT_INT8 ? LT_I32 : LT_F32;
    /* Plain fp32 sums keep TF32 off. */
    const unsigned sum = format == FORMAT_INT8 ? dialect->sum_i32 : dialect->sum_f32;
    const uint32_t stride = DIV_ROUND_UP(shape.k, LINE_ALIGNMENT) * LINE_ALIGNMENT;
    self->k_stride = stride;
    void **layouts = lt->layouts;
    int found = 0;
    drop_plan(lt);
    for (Operand operand = 0; dialect->operand_limit_bytes && operand < N_OPERANDS; operand++)
        if (implementation_bytes(self, operand) >= dialect->operand_limit_bytes)
            return session_fail(&self->session, SESSION_INVALID_CALL,
                                "left out, since some versions go wrong on so large a matrix");
    return CALL(lt, MatmulDescCreate, &lt->description, sum, output) &&
           CALL(lt, MatmulDescSetAttribute, lt->description, dialect->transa, &dialect->transpose,
                sizeof dialect->transpose) &&
           CALL(lt, MatrixLayoutCreate, &layouts[OPERAND_B], input, shape.k, shape.n, stride) &&
           CALL(lt, MatrixLayoutCreate, &layouts[OPERAND_A], input, shape.k, shape.m, stride) &&
           CALL(lt, MatrixLayoutCreate, &layouts[OPERAND_C], output, shape.n, shape.m, shape.n) &&
           CALL(lt, MatmulAlgoGetHeuristic, lt->handle, lt->description, layouts[OPERAND_B],
                layouts[OPERAND_A], layouts[OPERAND_C], layouts[OPERAND_C], lt->preference, 1,
                &lt->choice, &found) &&
           (found > 0 || session_fail(&self->session, SESSION_INVALID_CALL,
                                      "it has no %s kernel for this shape", format_names[format]));
}

static bool enqueue(Implementation *self)
{
    static const float one_f32 = 1, zero = 0; /* zero is the same bits in each type */
    static const int32_t one_i32 = 1;
    Lt *lt = (Lt *)self;
    const void *one = self->product.format == FORMAT_INT8 ? (const void *)&one_i32 : &one_f32;
    void *const *layouts = lt->layouts;
    const DeviceBuffer *buffers = self->buffers;
    Session *session = &self->session;
    if (!lt->workspace && !(lt->workspace = session_buffer(session, WORKSPACE_BYTES)))
        return false;
    return CALL(lt, Matmul, lt->handle, lt->description, one, buffers[OPERAND_B],
                layouts[OPERAND_B], buffers[OPERAND_A], layouts[OPERAND_A], &zero,
                buffers[OPERAND_C], layouts[OPERAND_C], buffers[OPERAND_C], layouts[OPERAND_C],
                &lt->choice, lt->workspace, WORKSPACE_BYTES, session->queue);
}

static void lt_free(void *object)
{
    Lt *lt = object;
    drop_plan(lt);
    session_close(&lt->self.session);
    free(lt);
}

static void name_with_version(Lt *lt)
{
    int version = 0;
    if (lt->table.cublas_version)
        version = (int)lt->table.cublas_version();
    else
        lt->table.hipblas_version(lt->handle, &version);
    const int major = lt->table.cublas_version ? 10000 : 100000;
    TEXT_FORMAT(lt->self.name, "%s %d.%d.%d", lt->dialect->name, version / major,
                version % major / 100, version % 100);
}

/* The comparison needs both contexts at once. The run's own is the one to keep if only one opens.
 */
static bool open_beside_run(Lt *lt, Run *run)
{
    Session *session = &lt->self.session;
    run_close_for_native(run);
    const bool is_open = member_open_native(&run->members[0], session);
    if (run_blames_runtime(run, &run->members[0], session) || run_reopen(run) || !is_open)
        return session_ok(session) && session_ok(run->session);
    session_close(session);
    session_close(run->session);
    run_reopen(run);
    return session_fail(session, SESSION_DEVICE_BUSY,
                        "the device takes one context at a time, as in exclusive mode; set "
                        "devices.backend=cuda to share one");
}

/* The library comes first: without it, a context would cost memory for nothing. */
static bool start(Lt *lt, Run *run, Error *error)
{
    const Dialect *dialect = lt->dialect;
    if (!library_load(dialect->sonames, dialect->symbols, &lt->table, error))
        return FAIL(error, "install %s (%s) to compare with it: %s", dialect->name,
                    dialect->package, error->text);
    const uint64_t workspace_bytes = WORKSPACE_BYTES;
    if (!open_beside_run(lt, run))
        return FAIL(error, "%s did not start: %s", dialect->name, lt->self.session.error_text);
    if (!CALL(lt, Create, &lt->handle) || !CALL(lt, MatmulPreferenceCreate, &lt->preference) ||
        !CALL(lt, MatmulPreferenceSetAttribute, lt->preference, LT_MAX_WORKSPACE_BYTES,
              &workspace_bytes, sizeof workspace_bytes))
        return FAIL(error, "%s did not start; check that it suits the driver: %s", dialect->name,
                    lt->self.session.error_text);
    name_with_version(lt);
    return true;
}

Implementation *lt_open(Run *run, Error *error)
{
    const DeviceFacts *facts = &run->members[0].facts;
    Lt *lt = run_own(run, xcalloc(1, sizeof *lt), lt_free);
    lt->self =
        (Implementation){plan, enqueue, .b_is_transposed = true, .scratch_bytes = WORKSPACE_BYTES};
    lt->dialect = session_native_kind(facts) == NATIVE_CUDA ? &cublas : &hipblas;
    return start(lt, run, error) ? &lt->self : NULL;
}
