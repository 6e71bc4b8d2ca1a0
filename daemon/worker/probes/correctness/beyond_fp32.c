#include "worker/probes/correctness/beyond_fp32.h"

#include "base/quantity.h"
#include "worker/channel.h"

#define SUITE_SIZE 128   /* so that the host's share is a millisecond or two a launch */
#define TEST_LAUNCHES 3U /* the first is short, and shows how long to make the others */

bool beyond_fp32_build(BeyondFp32 *beyond, Series *series)
{
    Run *run = beyond->run = series->run;
    for (Format format = 0; format < N_FORMATS; format++) {
        FormatTest *test = &beyond->formats[beyond->n_formats];
        *test = (FormatTest){format, .series = series};
        if (format == FORMAT_FP32 || !format_is_among(format, facts_capabilities(run->facts)))
            continue;
        if (!format_test_build(test))
            return false;
        beyond->n_formats += test->part.outcome == OUTCOME_PASS;
    }
    beyond->suite = suite_build(run, SUITE_SIZE);
    return beyond->suite != NULL;
}

static uint32_t count_built(const Suite *suite)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < suite->count; i++)
        count += suite->runs[i].part.outcome == OUTCOME_PASS;
    return count;
}

/* The time goes half to each, or all to the one that there is. */
static void sample(BeyondFp32 *beyond)
{
    Run *run = beyond->run;
    const uint32_t n_tests = count_built(beyond->suite),
                   n_steps = beyond->n_formats + beyond->suite->count;
    const double seconds =
        usec_to_seconds(run->job->duration_usec) / (n_tests && beyond->n_formats ? 2 : 1);
    bool goes_on = !n_tests || suite_begin(beyond->suite);
    for (uint32_t step = 0; goes_on && step < n_steps; step++) {
        goes_on = step < beyond->n_formats
                      ? format_test_sample(&beyond->formats[step], seconds / beyond->n_formats)
                      : suite_sample(&beyond->suite->runs[step - beyond->n_formats], TEST_LAUNCHES,
                                     seconds / MAX(n_tests, 1) / (TEST_LAUNCHES - 1));
        goes_on &= run->result.outcome == OUTCOME_PASS;
        channel_progress(0.5 + 0.5 * (step + 1) / n_steps);
    }
}

void beyond_fp32_run(BeyondFp32 *beyond)
{
    Run *run = beyond->run;
    sample(beyond);
    const bool lacks_memory = session_lacks_memory(run->session);
    if (lacks_memory) /* fp32's pass stands, and the next job should not wait for more */
        session_forget_error(run->session);

    uint32_t formats = 0;
    for (uint32_t i = 0; i < beyond->n_formats; i++)
        formats +=
            beyond->formats[i].has_launched && beyond->formats[i].part.outcome == OUTCOME_PASS;
    const uint32_t tests = suite_count_passed(beyond->suite);
    json_put_u64(run->result.values, "formats_checked", formats);
    json_put_u64(run->result.values, "tests_checked", tests);
    if (run->result.outcome == OUTCOME_PASS && (formats || tests || lacks_memory))
        run_conclude(run, OUTCOME_PASS,
                     "%s; %u other formats and %u instruction tests passed too%s",
                     run->result.message, formats, tests,
                     lacks_memory ? ", and the rest lacked memory" : "");
}
