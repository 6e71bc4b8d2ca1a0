/* The instructions probe: small tests of what a GEMM hardly uses, each on every compute unit. */
#include "worker/harness/measure.h"
#include "worker/instructions/suite.h"

#include <inttypes.h>

#define TEST_SECONDS 0.08
#define LAUNCH_SECONDS 0.005 /* the host needs about as long to draw inputs and predict */

static bool iterate(void *each, Measurement *measurement)
{
    return suite_launch(each, measurement->launches, LAUNCH_SECONDS);
}

/* False if the probe cannot go on. */
static bool run_test(Suite *suite, uint32_t step)
{
    TestRun *each = &suite->runs[step];
    Run *run = suite->space.run;
    if (each->part.outcome == OUTCOME_PASS && run_seconds_left(run) <= 0)
        part_conclude(&each->part, OUTCOME_SKIPPED, "there was no time; %s",
                      run_timeout_advice(run).text);
    const MeasurePlan plan = {
        iterate,
        each,
        .iterations = each->test->flags & TEST_IS_WRITTEN_EARLY ? 1 : run->job->iterations,
        .seconds = TEST_SECONDS,
        .limit_seconds = run_seconds_left(run) / (suite->count - step),
        .step = step,
        .n_steps = suite->count};
    AUTO_MEASUREMENT Measurement measurement = {0};
    return !suite_enter(each) || suite_leave(each, measure(run, &plan, &measurement));
}

static void report_tests(Suite *suite)
{
    json_t *list = json_array();
    EACH_TEST (each, suite) {
        if (each->part.outcome == OUTCOME_PASS && !each->operations)
            part_conclude(&each->part, OUTCOME_SKIPPED, "the probe ended before this test");
        json_t *entry = json_object();
        json_put_text(entry, "name", each->test->name);
        json_put_text(entry, "outcome", outcome_names[each->part.outcome]);
        json_put_u64(entry, "operations",
                     each->part.outcome == OUTCOME_PASS ? each->operations : 0);
        json_put_text(entry, "message", each->part.message);
        json_array_append_new(list, entry);
    }
    json_put(suite->space.run->result.values, "tests", list);
    json_put_u64(suite->space.run->result.values, "size", suite->space.size);
}

static void conclude(Suite *suite)
{
    Run *run = suite->space.run;
    AUTO_TEXT_LIST TextList others = {0};
    const ComputeUnits *least_covered = NULL;
    uint64_t operations = 0;
    EACH_TEST (each, suite) {
        if (each->part.outcome != OUTCOME_PASS) {
            text_list_add(&others, each->test->name);
            continue;
        }
        operations += each->operations;
        if (!least_covered || each->units.n_covered < least_covered->n_covered)
            least_covered = &each->units;
    }
    if (!least_covered) {
        run_conclude(run, suite->runs->part.outcome, "no test could run; %s: %s",
                     suite->runs->test->name, suite->runs->part.message);
        return;
    }
    AUTO_FREE char *names = text_list_join(&others, ", ");
    run_conclude(run, OUTCOME_PASS, "all %" PRIu64 " results of %u tests were right%s%s",
                 operations, suite_count_passed(suite), others.count ? "; not tested: " : "",
                 names);
    suite_note_gaps(suite);
    units_report_pass(least_covered, &run->result);
}

void probe_instructions(Run *run)
{
    Suite *suite = suite_build(run, run->job->size ? (uint32_t)run->job->size : SUITE_USUAL_SIZE);
    if (!suite)
        return;
    run_start(run, "instructions");
    bool goes_on = suite_begin(suite);
    for (uint32_t step = 0; goes_on && step < suite->count; step++)
        goes_on = run_test(suite, step);
    report_tests(suite);
    if (goes_on)
        conclude(suite);
}
