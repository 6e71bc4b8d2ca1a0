#include "worker/probes/correctness/beyond_fp32.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "worker/channel.h"

#define BUILD_SECONDS 0.4
#define SUITE_SIZE 128   /* so that the host's share is a millisecond or two a launch */
#define TEST_LAUNCHES 3U /* the first is short, and shows how long to make the others */

/* fp32's pass stands, and the next job should not wait for more. */
static void forgive_lack_of_memory(BeyondFp32 *beyond)
{
    if (!session_lacks_memory(beyond->run->session))
        return;
    session_forget_error(beyond->run->session);
    beyond->shortage = "memory";
}

static void add_format(BeyondFp32 *beyond, Format format, Series *series)
{
    FormatTest test = {format, .series = series};
    if (format != FORMAT_FP32 && format_is_among(format, facts_capabilities(beyond->run->facts)) &&
        format_test_build(&test) && test.part.outcome == OUTCOME_PASS)
        beyond->formats[beyond->n_formats++] = test;
}

/* A driver with no cache of compiled kernels would keep the next job waiting, so the check after a
 * job builds only what it has time for. Each run starts elsewhere in the list. */
void beyond_fp32_build(BeyondFp32 *beyond, Series *series)
{
    Run *run = beyond->run = series->run;
    beyond->suite = suite_new(run, SUITE_SIZE);

    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    const uint32_t count = N_FORMATS + beyond->suite->count;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t at = (uint32_t)((run->seed % count + i) % count);
        if (!beyond->shortage && run->job->keeps_to_qualified &&
            clock_seconds_since(start_usec) > BUILD_SECONDS)
            beyond->shortage = "time to build them";
        if (at >= N_FORMATS) {
            TestRun *test = &beyond->suite->runs[at - N_FORMATS];
            if (beyond->shortage || !suite_build_test(test))
                test->part.outcome = OUTCOME_SKIPPED;
        } else if (!beyond->shortage)
            add_format(beyond, (Format)at, series);
        forgive_lack_of_memory(beyond);
    }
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
    forgive_lack_of_memory(beyond);

    AUTO_STRBUF StrBuf left_out = {0};
    uint32_t formats = 0;
    for (const FormatTest *test = beyond->formats; test < beyond->formats + beyond->n_formats;
         test++)
        if (test->part.outcome != OUTCOME_PASS)
            strbuf_printf(&left_out, "; left out %s: %.100s", format_names[test->format],
                          test->part.message);
        else
            formats += test->has_launched;
    suite_name_left_out(beyond->suite, &left_out);
    if (beyond->shortage)
        strbuf_printf(&left_out, "; the rest lacked %s", beyond->shortage);
    const uint32_t tests = suite_count_passed(beyond->suite);
    json_put_u64(run->result.values, "formats_checked", formats);
    json_put_u64(run->result.values, "tests_checked", tests);
    if (run->result.outcome == OUTCOME_PASS && (formats || tests || left_out.length))
        run_conclude(run, OUTCOME_PASS,
                     "%s; %u other formats and %u instruction tests passed too%s",
                     run->result.message, formats, tests, strbuf_text(&left_out));
}
