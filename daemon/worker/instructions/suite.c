#include "worker/instructions/suite.h"

#include "model/acceptance/coverage.h"
#include "model/capability.h"
#include "worker/gemm/build.h"
#include "worker/harness/sources.h"
#include "worker/instructions/check.h"

#include <fnmatch.h>
#include <math.h>

#define GROUPS_PER_UNIT 8 /* as many as a unit holds at once, so that every unit gets some */
#define FEWEST_LANES 64U
#define SHARED_WORDS 2048
#define LARGE_WORDS_A_SIZE 2048 /* 4 MiB by default: more than L1, and within most L2s */
#define SCRATCH_WORDS 8         /* for each lane */
#define MAX_PASSES 1023

/* Those that field reports support best come first, and `retention` has to be last. */
static const InstructionTest *const tests[] = {&test_bands_fp32,
                                               &test_bands_fp64,
                                               &test_integer,
                                               &test_routing,
                                               &test_special,
                                               &test_tanh,
                                               &test_divide,
                                               &test_norms,
                                               &test_conversions,
                                               &test_bf16,
                                               &test_fp8,
                                               &test_packed_half,
                                               &test_mixed,
                                               &test_mixed_matrix,
                                               &test_shuffles,
                                               &test_atomics,
                                               &test_float_atomics,
                                               &test_local_memory,
                                               &test_registers,
                                               &test_caches,
                                               &test_constant_memory,
                                               &test_instruction_cache,
                                               &test_retention};

static bool has_sub_groups(const Run *run)
{
    return run->session->limits.smallest_sub_group != 0;
}

/* A prime, and at least 1 KiB short of the limit, since a compiler may take some for itself. */
static uint32_t most_shared_words(const DeviceLimits *limits)
{
    return limits->local_bytes >= 64 * KIB   ? 16127
           : limits->local_bytes >= 48 * KIB ? 12007
           : limits->local_bytes >= 32 * KIB ? 7933
                                             : 3833;
}

static void set_up(TestRun *each, const InstructionTest *test, Workspace *space)
{
    const Run *run = space->run;
    const uint32_t rounds = DIV_ROUND_UP(space->size * test->rounds, SUITE_USUAL_SIZE);
    *each = (TestRun){test, space, .passes = 1};
    each->inputs = (Inputs){.n_words = test->flags & TEST_HAS_ONE_INPUT ? 1
                                       : test->flags & TEST_HAS_LARGE_INPUTS
                                           ? space->size * LARGE_WORDS_A_SIZE
                                           : rounds * OPERANDS * space->lanes,
                            .rounds = rounds,
                            .lanes = space->lanes,
                            .shared_words = test->flags & TEST_FILLS_LOCAL_MEMORY
                                                ? most_shared_words(&run->session->limits)
                                                : SHARED_WORDS,
                            .is_for_amd = run->facts->vendor_id == PCI_VENDOR_AMD};
    run_init_units(run, &each->units);
}

/* NULL if the device has what it tests. */
static const char *why_absent(const TestRun *each)
{
    const Run *run = each->space->run;
    const uint32_t flags = each->test->flags;
    if (flags & TEST_NEEDS_FP64 && !(facts_capabilities(run->facts) & 1U << CAPABILITY_FP64))
        return "the device has no fp64";
    if (flags & TEST_NEEDS_FP16 && !(facts_capabilities(run->facts) & 1U << CAPABILITY_FP16))
        return "the device has no fp16";
    if (each->test->targets &&
        fnmatch(each->test->targets, has_sub_groups(run) ? "intel" : run->facts->arch,
                FNM_EXTMATCH) != 0)
        return "we know of no such instruction on this kind of device";
    return NULL;
}

/* NULL if it is supported. */
static const char *why_unsupported(const TestRun *each)
{
    const DeviceLimits *limits = &each->space->run->session->limits;
    const uint32_t flags = each->test->flags;
    if (limits->max_work_group < FEWEST_LANES)
        return "the device's work-groups are too small";
    if (flags & TEST_NEEDS_ROUNDING && !limits->rounds_to_nearest)
        return "the device does not round to nearest";
    if (why_absent(each))
        return why_absent(each);
    if (flags & TEST_VOTES && (each->units.why_no_ids || limits->compute_units < VOTERS_NEEDED))
        return "a vote needs three compute units that can be told apart";
    return NULL;
}

static bool compile(void *context)
{
    TestRun *each = context;
    Run *run = each->space->run;
    AUTO_FREE char *parts =
        xasprintf("%s%s%s", kernel_source_trace, each->test->targets ? kernel_source_vendor : "",
                  each->test->source);
    AUTO_FREE char *source = units_source(parts);
    const char *own =
        each->test->targets && has_sub_groups(run) ? "-DSUB_GROUPS" : each->test->options;
    const char *sub_group =
        each->test->flags & TEST_FILLS_REGISTERS ? sub_group_option(&run->session->limits) : "";
    AUTO_FREE char *options = xasprintf("-DLANES=%u -DSHARED_WORDS=%u%s %s%s%s", each->space->lanes,
                                        each->inputs.shared_words, sub_group, own ? own : "",
                                        own ? " " : "", unit_options(each->units.kind));
    each->fingerprint = FINGERPRINT_OF(run, source, options);
    if (!qualification_begin(run, each->fingerprint))
        return false;
    each->kernel = run_kernel(run, run_build(run, source, options), "instructions");
    qualification_end();
    return each->kernel != NULL;
}

bool suite_build_test(TestRun *each)
{
    Session *session = each->space->run->session;
    if (why_unsupported(each)) {
        part_conclude(&each->part, OUTCOME_UNSUPPORTED, "%s", why_unsupported(each));
        return true;
    }
    const bool ok = units_build(&each->units, compile, each);
    if (session_lacks_memory(session))
        return false;
    if (!session_ok(session))
        part_conclude(&each->part, OUTCOME_UNSUPPORTED, "its kernel does not build: %s",
                      session->error_text);
    else if (!ok)
        part_conclude(&each->part, OUTCOME_UNSUPPORTED, QUALIFICATION_DISABLED_TEXT);
    session_forget_error(session);
    return true;
}

static void release(void *object)
{
    Suite *suite = object;
    EACH_TEST (each, suite) {
        units_clear(&each->units);
        scratch_clear(&each->input_buffer);
        free(each->inputs.words);
    }
    free(suite->space.outputs);
    free(suite);
}

Suite *suite_new(Run *run, uint32_t size)
{
    const DeviceLimits *limits = &run->session->limits;
    Suite *suite =
        run_own(run, xcalloc(1, sizeof *suite + ARRAY_SIZE(tests) * sizeof(TestRun)), release);
    Workspace *space = &suite->space;
    *space = (Workspace){run, size, .replay_size = size,
                         .lanes = limits->max_work_group >= MAX_LANES ? MAX_LANES : FEWEST_LANES,
                         .groups = GROUPS_PER_UNIT * MAX(limits->compute_units, 1)};
    for (; suite->count < ARRAY_SIZE(tests); suite->count++)
        set_up(&suite->runs[suite->count], tests[suite->count], space);
    return suite;
}

Suite *suite_build(Run *run, uint32_t size)
{
    Suite *suite = suite_new(run, size);
    EACH_TEST (each, suite)
        if (!suite_build_test(each))
            return NULL;
    return suite;
}

static bool allocate(Workspace *space)
{
    const size_t all_lanes = (size_t)space->groups * space->lanes;
    space->outputs = xcalloc(all_lanes, sizeof(Output));
    space->output_buffer = run_buffer(space->run, all_lanes * sizeof(Output));
    space->scratch = run_buffer(space->run, all_lanes * SCRATCH_WORDS * sizeof(uint32_t));
    return session_ok(space->run->session);
}

bool suite_begin(Suite *suite)
{
    bool ok = suite->space.outputs || allocate(&suite->space);
    EACH_TEST (each, suite)
        if (ok && each->part.outcome == OUTCOME_PASS && each->test->flags & TEST_IS_WRITTEN_EARLY)
            ok = launch_write_inputs(each, 0);
    return ok;
}

bool suite_launch(TestRun *each, uint32_t launch, double seconds)
{
    if ((!(each->test->flags & TEST_IS_WRITTEN_EARLY) && !launch_write_inputs(each, launch)) ||
        !check_launch(each))
        return false;
    each->passes = (uint32_t)fmin(each->passes * seconds / each->seconds, MAX_PASSES) | 1;
    return true;
}

bool suite_enter(TestRun *each)
{
    return each->part.outcome == OUTCOME_PASS &&
           qualification_begin(each->space->run, each->fingerprint);
}

bool suite_leave(TestRun *each, bool has_passed)
{
    Run *run = each->space->run;
    qualification_end();
    if (has_passed)
        qualification_grant(run, each->fingerprint);
    if (each->part.outcome == OUTCOME_FAIL)
        return false;
    if (!session_ok(run->session))
        return part_survives_error(&each->part, run, each->fingerprint, true);
    scratch_clear(&each->input_buffer);
    return each->part.outcome != OUTCOME_ERROR;
}

bool suite_sample(TestRun *each, uint32_t launches, double seconds)
{
    if (!suite_enter(each))
        return true;
    bool ok = true;
    for (uint32_t launch = 0; ok && launch < launches; launch++)
        ok = suite_launch(each, launch, seconds);
    return suite_leave(each, ok);
}

uint32_t suite_count_passed(const Suite *suite)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < suite->count; i++)
        count += suite->runs[i].part.outcome == OUTCOME_PASS && suite->runs[i].operations;
    return count;
}

void suite_name_left_out(const Suite *suite, StrBuf *text)
{
    for (const TestRun *each = suite->runs; each < suite->runs + suite->count; each++)
        if (each->operations && each->part.outcome != OUTCOME_PASS)
            strbuf_printf(text, "; left out %s: %.100s", each->test->name, each->part.message);
}

void suite_note_gaps(const Suite *suite)
{
    Run *run = suite->space.run;
    for (const TestRun *each = suite->runs; each < suite->runs + suite->count; each++) {
        /* A CPU has no unit ids, and nothing that it could install would give it any. */
        const bool can_never_vote = each->test->flags & TEST_VOTES && run->session->limits.is_cpu;
        if (each->part.outcome != OUTCOME_PASS && !why_absent(each) && !can_never_vote)
            coverage_note_gap(&run->result, "%s: %s", each->test->name, each->part.message);
    }
}
