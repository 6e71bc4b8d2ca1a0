#include "worker/instructions/launch.h"

#include "worker/harness/measure.h"

#include <math.h>

/* OpenCL promises nothing of the native functions, but all do far better. */
#define TOLERANCE 0.01

bool launch_write_inputs(TestRun *test_run, uint32_t launch)
{
    Session *session = test_run->space->run->session;
    Inputs *inputs = &test_run->inputs;
    const size_t bytes = inputs->n_words * sizeof *inputs->words;
    inputs->seed = test_run->space->run->seed;
    inputs->launch = launch;
    inputs->words = xreallocarray(inputs->words, inputs->n_words, sizeof *inputs->words);
    test_draw(test_run->test, inputs);
    return scratch_reserve(&test_run->input_buffer, session, bytes) &&
           session_write(session, test_run->input_buffer.memory, inputs->words, bytes);
}

bool launch_run(TestRun *test_run, uint32_t limit, uint32_t sampled)
{
    Workspace *space = test_run->space;
    Session *session = space->run->session;
    if (!units_prepare(&test_run->units, space->groups))
        return false;
    const uint32_t zero = 0;
    const KernelArg args[] = {ARG_UINT(test_run->inputs.n_words),
                              ARG_UINT(test_run->inputs.rounds),
                              ARG_UINT(test_run->passes),
                              ARG_UINT(zero),
                              ARG_UINT(limit),
                              ARG_UINT(sampled),
                              ARG_BUFFER(test_run->input_buffer.memory),
                              ARG_BUFFER(space->output_buffer),
                              ARG_BUFFER(space->scratch),
                              ARG_BUFFER(test_run->units.buffer.memory)};
    const Grid grid = {{space->groups, 1}, {space->lanes, 1}};
    AUTO_MEASUREMENT Measurement once = {0};
    AUTO_BATCH Batch batch = batch_begin(session);
    if (!batch_launch(&batch, test_run->kernel, args, ARRAY_SIZE(args), grid) ||
        !batch_end(&batch, once.timers))
        return false;
    test_run->seconds = timings_shortest(once.timers);
    return units_collect(&test_run->units) &&
           session_read(session, space->output_buffer, space->outputs,
                        (size_t)space->groups * space->lanes * sizeof(Output));
}

static const Output *outputs_of(const Workspace *space, uint32_t group)
{
    return space->outputs + (size_t)group * space->lanes;
}

static bool groups_agree(const Workspace *space, uint32_t a, uint32_t b)
{
    return memcmp(outputs_of(space, a), outputs_of(space, b), space->lanes * sizeof(Output)) == 0;
}

/* Boyer and Moore's: a work-group of the majority, if there is one. */
static uint32_t find_candidate(const Workspace *space)
{
    uint32_t candidate = 0;
    for (uint32_t group = 0, lead = 0; group < space->groups; group++) {
        candidate = lead ? candidate : group;
        lead = groups_agree(space, candidate, group) ? lead + 1 : lead - 1;
    }
    return candidate;
}

static bool vote(TestRun *test_run)
{
    Workspace *space = test_run->space;
    const uint32_t candidate = find_candidate(space);
    AUTO_FREE bool *agrees = xcalloc(space->groups, sizeof *agrees);
    uint32_t votes = 0;
    for (uint32_t group = 0; group < space->groups; group++)
        votes += agrees[group] = groups_agree(space, candidate, group);
    memcpy(space->expected, outputs_of(space, candidate), space->lanes * sizeof(Output));
    return 2 * votes > space->groups &&
           units_count_among(&test_run->units, agrees) >= VOTERS_NEEDED;
}

bool launch_expect(TestRun *test_run, uint32_t limit, uint32_t sampled)
{
    Workspace *space = test_run->space;
    test_predict(test_run->test, &test_run->inputs, limit, sampled, space->traces);
    if (test_run->test->flags & TEST_VOTES)
        return vote(test_run);
    for (uint32_t lane = 0; lane < space->lanes; lane++)
        space->expected[lane] = (Output){space->traces[lane].digest * test_run->passes,
                                         space->traces[lane].sample.result};
    return true;
}

bool launch_is_wrong(const TestRun *test_run, uint32_t group, uint32_t lane)
{
    const Workspace *space = test_run->space;
    const Output actual = outputs_of(space, group)[lane], expected = space->expected[lane];
    if (actual.digest != expected.digest || actual.sample != expected.sample)
        return true;
    const double exact = as_float(space->traces[lane].sample.result);
    return test_run->test->flags & TEST_VOTES &&
           !(fabs(as_float(actual.sample) - exact) <= TOLERANCE * (fabs(exact) + 0.1));
}
