/* Compares every tiling of both GEMM kernels, bit for bit, with fmaf() on the host. It runs on the
 * first OpenCL device. The case "small" is sized for Oclgrind. */
#include "base/rng.h"
#include "base/text.h"
#include "base/util.h"
#include "worker/backend/opencl/enumerate.h"
#include "worker/gemm/gemm.h"
#include "worker/harness/timing.h"

#include <check.h>
#include <math.h>
#include <string.h>

enum {
    GUARD_WORDS = 64
};
static const uint32_t poison_bits = 0x7fc0dead; /* a NaN */

/* The limits that lead gemm_new_variant() to one tiling. 0 keeps the device's own. */
typedef struct Setup {
    const char *name;
    GemmKernel kernel;
    uint32_t lanes;
    size_t max_work_group;
    uint64_t local_bytes;
    bool is_by_name; /* only the tuner or a setting leads to it */
} Setup;

enum {
    CPU_AVX512,
    CPU_AVX2,
    CPU_FOUR_LANES,
    CPU_SCALAR,
    GPU_128,
    GPU_64,
    GPU_32,
    GPU_8,
    GPU_DEEP,
    GPU_TALL,
    GPU_WIDE,
    N_SETUPS
};

static const Setup setups[N_SETUPS] = {
    [CPU_AVX512] = {"cpu-12x32", GEMM_KERNEL_CPU, .lanes = 16},
    [CPU_AVX2] = {"cpu-6x16", GEMM_KERNEL_CPU, .lanes = 8},
    [CPU_FOUR_LANES] = {"cpu-8x12", GEMM_KERNEL_CPU, .lanes = 4},
    [CPU_SCALAR] = {"cpu-4x4", GEMM_KERNEL_CPU, .lanes = 1},
    [GPU_128] = {"gpu-128x128-v2", GEMM_KERNEL_GPU, .max_work_group = 256, .local_bytes = 32768},
    [GPU_64] = {"gpu-64x64-v2", GEMM_KERNEL_GPU, .local_bytes = 16384},
    [GPU_32] = {"gpu-32x32-v2", GEMM_KERNEL_GPU, .max_work_group = 63},
    [GPU_8] = {"gpu-8x8-v2", GEMM_KERNEL_GPU, .max_work_group = 1},
    [GPU_DEEP] = {"gpu-128x128x16-v2", GEMM_KERNEL_GPU, .is_by_name = true},
    [GPU_TALL] = {"gpu-128x64-v2", GEMM_KERNEL_GPU, .is_by_name = true},
    [GPU_WIDE] = {"gpu-64x128-v2", GEMM_KERNEL_GPU, .is_by_name = true},
};

typedef struct Fixture {
    Session session;
    Gemm *gemm;
    Rng rng;
    bool is_llvmpipe;
    double max_launch_flops;
} Fixture;

#define assert_done(fixture, step) ck_assert_msg(step, "%s", (fixture)->session.error_text)

static DeviceFacts open_first_device(Session *session)
{
    const Enumeration found = enumerate();
    ck_assert_msg(found.count > 0, "no OpenCL device");
    ck_assert_msg(session_open(session, found.devices[0].handle), "%s", session->error_text);
    const DeviceFacts facts = found.devices[0].facts;
    free(found.devices);
    return facts;
}

static void fixture_open(Fixture *fixture, int setup_index)
{
    const Setup *setup = &setups[setup_index];
    *fixture = (Fixture){.rng = {(uint64_t)setup_index}};
    const DeviceFacts facts = open_first_device(&fixture->session);

    /* llvmpipe's limits on loops and work-groups rule out most tilings, so it runs its own. */
    fixture->is_llvmpipe = text_starts_with(facts.name, "llvmpipe");

    DeviceLimits *limits = &fixture->session.limits;
    if (setup->lanes && !fixture->is_llvmpipe)
        limits->native_float_lanes = setup->lanes;
    if (setup->max_work_group)
        limits->max_work_group = setup->max_work_group;
    if (setup->local_bytes)
        limits->local_bytes = setup->local_bytes;

    const Tiling *named =
        setup->is_by_name && !fixture->is_llvmpipe ? tiling_named(setup->name) : NULL;
    fixture->gemm =
        gemm_new_variant(&fixture->session, (GemmVariant){setup->kernel, .tiling = named});
    assert_done(fixture, fixture->gemm != NULL);
    if (!fixture->is_llvmpipe)
        ck_assert_str_eq(fixture->gemm->name, setup->name);
}

static void fixture_close(Fixture *fixture)
{
    gemm_free(fixture->gemm);
    session_close(&fixture->session);
}

static uint32_t random_below(Fixture *fixture, uint32_t bound)
{
    return (uint32_t)(rng_next(&fixture->rng) % bound);
}

/* Full mantissas in [-1, 1), so that any other order of summation shows. */
static float *random_matrix(Fixture *fixture, size_t count)
{
    float *matrix = xcalloc(count, sizeof *matrix);
    for (size_t i = 0; i < count; i++)
        matrix[i] = (float)((int32_t)random_below(fixture, 1U << 25) - (1 << 24)) * 0x1p-24F;
    return matrix;
}

static DeviceBuffer upload(Fixture *fixture, const void *data, size_t words)
{
    DeviceBuffer buffer = session_buffer(&fixture->session, words * sizeof(float));
    assert_done(fixture,
                buffer && session_write(&fixture->session, buffer, data, words * sizeof(float)));
    return buffer;
}

/* The bits of C and of the guard words after it. */
static uint32_t *multiply_on_device(Fixture *fixture, Shape shape, const float *a, const float *b)
{
    const size_t words = (size_t)shape.m * shape.n + GUARD_WORDS;
    uint32_t *c = xcalloc(words, sizeof *c);
    for (size_t i = 0; i < words; i++)
        c[i] = poison_bits;

    const GemmProblem problem = {
        .shape = shape,
        .a = upload(fixture, a, (size_t)shape.m * shape.k),
        .b = upload(fixture, b, (size_t)shape.k * shape.n),
        .c = upload(fixture, c, words),
        .max_launch_flops = fixture->max_launch_flops,
    };
    AUTO_BATCH Batch batch = batch_begin(&fixture->session);
    assert_done(fixture, gemm_enqueue(fixture->gemm, &problem, &batch) && batch_end(&batch, NULL) &&
                             session_read(&fixture->session, problem.c, c, words * sizeof *c));
    if (fixture->max_launch_flops > 0)
        ck_assert_msg(batch.first != batch.last, "the product was not split into bands");

    session_release_buffer(&fixture->session, problem.a);
    session_release_buffer(&fixture->session, problem.b);
    session_release_buffer(&fixture->session, problem.c);
    return c;
}

static uint32_t expected_bits(Shape shape, const float *a, const float *b, size_t index)
{
    const size_t i = index / shape.n;
    const size_t j = index % shape.n;
    if (i >= shape.m)
        return poison_bits;

    float sum = 0.0F;
    for (size_t p = 0; p < shape.k; p++)
        sum = fmaf(a[i * shape.k + p], b[p * shape.n + j], sum);
    return float_to_bits(sum);
}

static void check_product(Fixture *fixture, Shape shape, const float *a, const float *b)
{
    uint32_t *c = multiply_on_device(fixture, shape, a, b);
    for (size_t index = 0; index < (size_t)shape.m * shape.n + GUARD_WORDS; index++) {
        const uint32_t expected = expected_bits(shape, a, b, index);
        /* Not ck_assert: Check logs every assertion that passes. */
        if (c[index] != expected)
            ck_abort_msg("%s at %ux%ux%u: C[%zu][%zu] is %08x, not %08x", fixture->gemm->name,
                         shape.m, shape.n, shape.k, index / shape.n, index % shape.n, c[index],
                         expected);
    }
    free(c);
}

static void check_shape(Fixture *fixture, Shape shape)
{
    float *a = random_matrix(fixture, (size_t)shape.m * shape.k);
    float *b = random_matrix(fixture, (size_t)shape.k * shape.n);
    check_product(fixture, shape, a, b);
    free(a);
    free(b);
}

static void check_shapes(int tiling, const Shape *shapes, size_t n_shapes)
{
    Fixture fixture;
    fixture_open(&fixture, tiling);
    for (size_t i = 0; i < n_shapes; i++)
        check_shape(&fixture, shapes[i]);
    fixture_close(&fixture);
}

START_TEST(small_shapes_are_exact)
{
    /* Aligned and unaligned rows, and enough GPU slices that a local buffer is used twice. The
     * largest comes first because Oclgrind's --uninitialized loses track of a buffer that replaces
     * a smaller one, as a growing packing buffer does. */
    static const Shape shapes[] = {{67, 69, 25}, {64, 64, 24}, {13, 36, 7}, {7, 34, 12}, {1, 1, 1}};
    check_shapes(_i, shapes, ARRAY_SIZE(shapes));
}
END_TEST

START_TEST(edge_shapes_are_exact)
{
    static const Shape shapes[] = {
        {1, 1, 4100},   {1, 700, 3},     {700, 1, 3},    {127, 127, 7},  {128, 128, 8},
        {129, 129, 9},  {23, 47, 2047},  {24, 96, 2048}, {25, 49, 2049}, {13, 33, 4096},
        {256, 256, 36}, {1100, 1030, 5}, {2, 3, 1},
    };
    check_shapes(_i, shapes, ARRAY_SIZE(shapes));
}
END_TEST

START_TEST(random_shapes_are_exact)
{
    Fixture fixture;
    fixture_open(&fixture, _i);
    for (int round = 0; round < 20; round++) {
        Shape shape;
        shape.m = 1 + random_below(&fixture, 200);
        shape.n = 1 + random_below(&fixture, 200);
        shape.k = 1 + random_below(&fixture, round == 0 ? 3000 : 100);
        /* The number of compute units decides the size of the CPU kernel's blocks. */
        fixture.session.limits.compute_units = 1U << random_below(&fixture, 7);
        check_shape(&fixture, shape);
    }
    fixture_close(&fixture);
}
END_TEST

START_TEST(zeros_keep_their_sign)
{
    Fixture fixture;
    fixture_open(&fixture, _i);
    const Shape one = {1, 1, 1};
    const float tiny = 0x1p-100F;
    /* A sum that underflows to -0 survives the padding of k. */
    check_product(&fixture, one, &(const float){-tiny}, &tiny);
    /* A sum starts from +0. llvmpipe's software fma() wrongly gives -0 for -0 * x + 0. */
    if (!fixture.is_llvmpipe)
        check_product(&fixture, one, &(const float){-0.0F}, &tiny);
    fixture_close(&fixture);
}
END_TEST

START_TEST(bands_cover_the_product)
{
    const Shape shape = {300, 21, 10};
    Fixture fixture;
    fixture_open(&fixture, _i);
    fixture.max_launch_flops = 1; /* less than any band */
    check_shape(&fixture, shape);
    fixture.max_launch_flops = 2.0 * 256 * shape.n * shape.k;
    check_shape(&fixture, shape);
    fixture_close(&fixture);
}
END_TEST

START_TEST(modest_sizes_reach_every_core)
{
    Fixture fixture;
    fixture_open(&fixture, _i);
    for (uint32_t units = 1; units <= 256; units++) {
        fixture.session.limits.compute_units = units;
        const uint32_t size = units <= 32 ? 256 : 1024;
        ck_assert_uint_ge(gemm_work_groups(fixture.gemm, (Shape){size, size, 512}),
                          4 * (uint64_t)units);
    }
    fixture_close(&fixture);
}
END_TEST

START_TEST(packing_past_the_allocation_limit_names_the_cause)
{
    const Shape shape = {17, 17, 100};
    Fixture fixture;
    fixture_open(&fixture, CPU_AVX2);
    fixture.session.limits.max_alloc_bytes = sizeof(float) * shape.n * shape.k;
    ck_assert(!gemm_multiply(fixture.gemm, &(GemmProblem){.shape = shape}, NULL));
    ck_assert_ptr_nonnull(strstr(fixture.session.error_text, "allocation limit"));
    fixture_close(&fixture);
}
END_TEST

START_TEST(an_empty_shape_is_refused)
{
    Fixture fixture;
    fixture_open(&fixture, CPU_AVX2);
    ck_assert(!gemm_multiply(fixture.gemm, &(GemmProblem){.shape = {4, 4, 0}}, NULL));
    ck_assert_int_eq(fixture.session.failure, SESSION_INVALID_CALL);
    fixture_close(&fixture);
}
END_TEST

START_TEST(too_little_local_memory_names_the_cause)
{
    Session session;
    open_first_device(&session);
    session.limits.local_bytes = 512;
    ck_assert_ptr_null(gemm_new_variant(&session, (GemmVariant){.kernel = GEMM_KERNEL_GPU}));
    ck_assert_ptr_nonnull(strstr(session.error_text, "local-memory"));
    session_close(&session);
}
END_TEST

START_TEST(a_late_host_does_not_discredit_the_events_but_time_that_they_always_miss_does)
{
    AUTO_TIMINGS Timings late = {0}, missed = {0}, dummy = {0};
    timings_add_waited(&late, 1e-3, 4e-3, 3900);
    timings_add_waited(&missed, 1e-3, 4e-3, 0);
    timings_add_waited(&dummy, 1e-9, 4e-3, 3900);
    ck_assert_str_eq(timings_timer(&late), "device");
    ck_assert_double_eq_tol(timings_rate(&late, 1), 1000, 1e-6);
    ck_assert_double_eq_tol(timings_rate(&missed, 1), 250, 1e-6);
    ck_assert_double_eq_tol(timings_rate(&dummy, 1), 250, 1e-6);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("gemm");

    TCase *small = tcase_create("small");
    tcase_add_loop_test(small, small_shapes_are_exact, 0, N_SETUPS);
    suite_add_tcase(suite, small);

    TCase *shapes = tcase_create("shapes");
    tcase_add_loop_test(shapes, edge_shapes_are_exact, 0, N_SETUPS);
    tcase_add_loop_test(shapes, random_shapes_are_exact, 0, N_SETUPS);
    tcase_add_loop_test(shapes, zeros_keep_their_sign, 0, N_SETUPS);
    tcase_add_loop_test(shapes, bands_cover_the_product, GPU_128, N_SETUPS);
    suite_add_tcase(suite, shapes);

    TCase *limits = tcase_create("limits");
    tcase_add_loop_test(limits, modest_sizes_reach_every_core, 0, GPU_128);
    tcase_add_test(limits, packing_past_the_allocation_limit_names_the_cause);
    tcase_add_test(limits, an_empty_shape_is_refused);
    tcase_add_test(limits, too_little_local_memory_names_the_cause);
    suite_add_tcase(suite, limits);

    TCase *timing = tcase_create("timing");
    tcase_add_test(timing,
                   a_late_host_does_not_discredit_the_events_but_time_that_they_always_miss_does);
    suite_add_tcase(suite, timing);

    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK); /* OpenCL does not survive fork() */
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
