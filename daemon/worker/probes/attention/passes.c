#include "worker/probes/attention/passes.h"

#include "worker/harness/sources.h"

/* Ends the GPU kernels' name. It changes with their speed, so that baselines start afresh. */
#define GPU_REVISION "-v2"

enum {
    CPU_VECTORS = 3, /* with 4 rows, a tile and its operands fill AVX2's 16 registers */
    CPU_BLOCK = 128,
    GROUPS_PER_UNIT = 8,
    MIN_HEADS = 2, /* so that each has another to agree with */
    MAX_HEADS = 64,
    MAX_SCORES_BYTES = 512 << 20,
};

/* Work-items along each side of a work-group, best first. */
static const uint32_t gpu_sides[] = {16, 8, 4, 1};

/* The size of Shared in attention_gpu.cl, at the larger head size. */
static uint64_t gpu_local_bytes(uint64_t side)
{
    const uint64_t pitch = side + 1, slices = MAX(side, 4) * MAX(2 * pitch, 128 / 4);
    return 4 * sizeof(float) * (slices + 5 * side * pitch);
}

static bool build_program(const AttentionKernels *kernels, uint32_t head_size,
                          AttentionProgram *ret)
{
    Run *run = kernels->run;
    char options[96];
    if (kernels->for_cpu)
        TEXT_FORMAT(options, "-DHEAD=%u -DLANES=%u -DVECTORS=%d -DPASSING=%d", head_size,
                    kernels->own / CPU_VECTORS, CPU_VECTORS, CPU_BLOCK);
    else
        TEXT_FORMAT(options, "-DHEAD=%u -DSIDE=%u%s", head_size, kernels->side,
                    sub_group_option(&run->session->limits));
    Program program = run_build(
        run, kernels->for_cpu ? kernel_source_attention_cpu : kernel_source_attention_gpu, options);
    *ret = (AttentionProgram){run_kernel(run, program, "attention_forward"),
                              run_kernel(run, program, "attention_backward_q"),
                              run_kernel(run, program, "attention_backward_kv"),
                              run_kernel(run, program, "attention_softmax")};
    return session_ok(run->session);
}

static bool build_programs(AttentionKernels *kernels)
{
    TEXT_FORMAT(kernels->name, "%s-%ux%u%s", kernels->for_cpu ? "cpu" : "gpu", kernels->own,
                kernels->block, kernels->for_cpu ? "" : GPU_REVISION);
    return build_program(kernels, 64, &kernels->for_64) &&
           build_program(kernels, 128, &kernels->for_128);
}

/* The registers that a kernel takes can lower the device's limit. 0 after an error. */
static size_t max_work_items(Session *session, const AttentionProgram *program)
{
    const Kernel all[] = {program->forward, program->backward_q, program->backward_kv,
                          program->softmax};
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
        const size_t items = session_kernel_max_work_group(session, all[i]);
        least = MIN(least, items);
    }
    return least;
}

static bool build_for_gpu(AttentionKernels *kernels)
{
    Session *session = kernels->run->session;
    for (size_t i = 0; i < ARRAY_SIZE(gpu_sides); i++) {
        const uint32_t side = gpu_sides[i], items = side * side;
        if (items > session->limits.max_work_group ||
            gpu_local_bytes(side) > session->limits.local_bytes)
            continue;
        kernels->side = side;
        kernels->own = kernels->block = 4 * side;
        if (!build_programs(kernels))
            return false;
        if (items <= max_work_items(session, &kernels->for_64) &&
            items <= max_work_items(session, &kernels->for_128))
            return true;
    }
    run_conclude(kernels->run, OUTCOME_UNSUPPORTED,
                 "the device has too little local memory for the kernels; leave this probe out");
    return false;
}

static bool build_for_cpu(AttentionKernels *kernels)
{
    const uint32_t native = kernels->run->session->limits.native_float_lanes;
    kernels->side = 1;
    kernels->own = CPU_VECTORS * (native >= 16 ? 16 : native >= 8 ? 8 : 4);
    kernels->block = CPU_BLOCK;
    return build_programs(kernels);
}

bool attention_build(AttentionKernels *kernels, Run *run)
{
    *kernels = (AttentionKernels){.run = run, .for_cpu = run->session->limits.is_vector_cpu};
    if (!(kernels->for_cpu ? build_for_cpu(kernels) : build_for_gpu(kernels)))
        return false;
    kernels->gemm = run_build_gemm(run);
    return kernels->gemm != NULL;
}

static size_t head_bytes(AttentionShape shape, Tensor tensor)
{
    return sizeof(float) * shape.length * tensor_columns(tensor, shape);
}

/* The unfused form stacks the queries of several heads, as a batched GEMM would, so that it too
 * fills a GPU. A CPU is faster with the one head that its cache may hold. */
static uint32_t unfused_rows(const Heads *heads, uint64_t scores_bytes)
{
    const uint32_t length = heads->shape.length;
    const double in_a_launch = run_launch_flops(heads->kernels->run) / 2 / heads->shape.head_size;
    const uint64_t scores = MIN(scores_bytes / sizeof(float), (uint64_t)in_a_launch);
    const uint64_t rows = MAX(scores / length, 1);
    if (rows < length)
        return (uint32_t)rows;
    return length * (heads->kernels->for_cpu ? 1 : (uint32_t)MIN(rows / length, heads->count));
}

bool heads_plan(const AttentionKernels *kernels, AttentionShape shape, uint64_t memory_bytes,
                Heads *ret)
{
    const DeviceLimits *limits = &kernels->run->session->limits;
    const uint64_t groups = DIV_ROUND_UP(shape.length, kernels->own);
    const uint64_t wanted = DIV_ROUND_UP(GROUPS_PER_UNIT * (uint64_t)limits->compute_units, groups);
    /* Half is left for the scores and for the GEMM's packed copy of them. */
    const uint64_t room =
        MIN(memory_bytes / 2 / N_TENSORS, limits->max_alloc_bytes) / head_bytes(shape, TENSOR_Q);
    if (room < MIN_HEADS)
        return false;
    *ret = (Heads){.kernels = kernels,
                   .shape = shape,
                   .count = (uint32_t)MIN(MIN(MAX(wanted, MIN_HEADS), MAX_HEADS), room)};
    ret->unfused_rows = unfused_rows(
        ret, MIN(MIN(memory_bytes / 4, limits->max_alloc_bytes / 2), MAX_SCORES_BYTES));
    return true;
}

static bool write_input(const Heads *heads, Tensor tensor, const float *input)
{
    Session *session = heads->kernels->run->session;
    const size_t bytes = head_bytes(heads->shape, tensor);
    DeviceBuffer buffer = heads->tensors[tensor];
    bool ok = session_write(session, buffer, input, bytes);
    for (size_t head = 1; ok && head < heads->count; head++)
        ok = session_start_copy(session, (Copy){buffer, buffer, 0, head * bytes, .bytes = bytes},
                                NULL);
    return ok;
}

/* Our GEMM cannot transpose, and the unfused form is not charged for that. */
static bool write_transposed_keys(const Heads *heads, const float *keys)
{
    const size_t n = heads->shape.length, width = heads->shape.head_size;
    AUTO_FREE float *transposed = xcalloc(n * width, sizeof *transposed);
    for (size_t i = 0; i < n * width; i++)
        transposed[i % width * n + i / width] = keys[i];
    return session_write(heads->kernels->run->session, heads->transposed_keys, transposed,
                         n * width * sizeof *transposed);
}

bool heads_load(Heads *heads, const AttentionReference *reference)
{
    sensor_thread_expect_memory(heads->kernels->run->sensor_thread,
                                N_TENSORS * (uint64_t)heads->count *
                                        head_bytes(heads->shape, TENSOR_Q) +
                                    2 * sizeof(float) * heads->unfused_rows * heads->shape.length);
    Session *session = heads->kernels->run->session;
    const AttentionShape shape = heads->shape;
    for (Tensor tensor = 0; tensor < N_TENSORS; tensor++)
        heads->tensors[tensor] = session_buffer(session, heads->count * head_bytes(shape, tensor));
    heads->transposed_keys = session_buffer(session, head_bytes(shape, TENSOR_K));
    heads->scores = session_buffer(session, sizeof(float) * heads->unfused_rows * shape.length);

    bool ok = session_ok(session);
    for (Tensor tensor = 0; ok && tensor < FIRST_OUTPUT; tensor++)
        ok = write_input(heads, tensor, reference->inputs[tensor]);
    return ok && write_transposed_keys(heads, reference->inputs[TENSOR_K]);
}

void heads_unload(Heads *heads)
{
    const Session *session = heads->kernels ? heads->kernels->run->session : NULL;
    for (Tensor tensor = 0; tensor < N_TENSORS; tensor++)
        session_release_buffer(session, heads->tensors[tensor]);
    session_release_buffer(session, heads->transposed_keys);
    session_release_buffer(session, heads->scores);
}

DeviceTensor heads_tensor(const Heads *heads, Pass pass, Tensor tensor)
{
    const uint32_t length = heads->shape.length;
    const uint32_t rows = pass == PASS_UNFUSED ? heads->unfused_rows : heads->count * length;
    return (DeviceTensor){tensor_names[tensor], heads->tensors[tensor], MAX(rows / length, 1),
                          MIN(rows, length), tensor_columns(tensor, heads->shape)};
}

double heads_flops(const Heads *heads, Pass pass)
{
    const DeviceTensor out = heads_tensor(heads, pass, TENSOR_OUT);
    const double product = 2.0 * out.copies * out.rows * out.columns * heads->shape.length;
    return product * (pass == PASS_BACKWARD ? 5 : 2) / (heads->shape.causal ? 2 : 1);
}

/* `buffers` follow the three numbers that every fused kernel takes. A long pass is cut into bands
 * of work-groups, since drivers kill long launches. */
static bool enqueue_fused(const Heads *heads, Batch *batch, Kernel kernel, uint32_t products,
                          const Tensor *buffers, size_t n_buffers)
{
    const AttentionKernels *kernels = heads->kernels;
    const AttentionShape shape = heads->shape;
    const uint32_t groups = DIV_ROUND_UP(shape.length, kernels->own);
    const double flops =
        2.0 * products * heads->count * shape.length * shape.length * shape.head_size;
    const uint32_t band =
        DIV_ROUND_UP(groups, (uint32_t)(flops / run_launch_flops(kernels->run)) + 1);

    const uint32_t causal = shape.causal;
    uint32_t first = 0;
    KernelArg args[3 + N_TENSORS] = {ARG_UINT(shape.length), ARG_UINT(causal), ARG_UINT(first)};
    for (size_t i = 0; i < n_buffers; i++)
        args[3 + i] = ARG_BUFFER(heads->tensors[buffers[i]]);
    for (; first < groups; first += band) {
        const Grid grid = {{MIN(band, groups - first), heads->count},
                           {kernels->side, kernels->side}};
        if (!batch_launch(batch, kernel, args, 3 + n_buffers, grid) ||
            !measure_pace(kernels->run, batch))
            return false;
    }
    return true;
}

static bool enqueue_unfused(const Heads *heads, Batch *batch, Kernel softmax)
{
    const AttentionKernels *kernels = heads->kernels;
    const uint32_t rows = heads->unfused_rows, n = heads->shape.length;
    const uint32_t width = heads->shape.head_size;
    const uint32_t causal = heads->shape.causal;
    const KernelArg args[] = {ARG_UINT(n), ARG_UINT(causal), ARG_BUFFER(heads->scores)};
    const DeviceBuffer *tensors = heads->tensors;
    const GemmProblem scores = {{rows, n, width},
                                tensors[TENSOR_Q],
                                heads->transposed_keys,
                                heads->scores,
                                .max_launch_flops = run_launch_flops(kernels->run)};
    const GemmProblem out = {{rows, width, n},
                             heads->scores,
                             tensors[TENSOR_V],
                             tensors[TENSOR_OUT],
                             .max_launch_flops = scores.max_launch_flops};
    const Grid grid = {{rows, 1}, {kernels->side, kernels->side}};
    return gemm_enqueue(kernels->gemm, &scores, batch) &&
           batch_launch(batch, softmax, args, ARRAY_SIZE(args), grid) &&
           gemm_enqueue(kernels->gemm, &out, batch);
}

bool heads_enqueue(const Heads *heads, Pass pass, Batch *batch)
{
    static const Tensor forward[] = {TENSOR_Q, TENSOR_K, TENSOR_V, TENSOR_OUT, TENSOR_LSE};
    static const Tensor backward_q[] = {TENSOR_Q,   TENSOR_K,     TENSOR_V,     TENSOR_OUT,
                                        TENSOR_LSE, TENSOR_D_OUT, TENSOR_DELTA, TENSOR_D_Q};
    static const Tensor backward_kv[] = {TENSOR_Q,     TENSOR_K,     TENSOR_V,   TENSOR_LSE,
                                         TENSOR_D_OUT, TENSOR_DELTA, TENSOR_D_K, TENSOR_D_V};
    const AttentionProgram *program =
        heads->shape.head_size == 64 ? &heads->kernels->for_64 : &heads->kernels->for_128;
    if (pass == PASS_FORWARD)
        return enqueue_fused(heads, batch, program->forward, 2, forward, ARRAY_SIZE(forward));
    if (pass == PASS_UNFUSED)
        return enqueue_unfused(heads, batch, program->softmax);
    return enqueue_fused(heads, batch, program->backward_q, 3, backward_q,
                         ARRAY_SIZE(backward_q)) &&
           enqueue_fused(heads, batch, program->backward_kv, 4, backward_kv,
                         ARRAY_SIZE(backward_kv));
}
