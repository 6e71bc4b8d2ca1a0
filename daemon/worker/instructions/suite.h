/* All the instruction tests on one device. The instructions probe runs each at length, and burn and
 * the check between jobs take a few launches of each. Failures follow run.h. */
#pragma once

#include "base/strbuf.h"
#include "worker/instructions/launch.h"

#define SUITE_USUAL_SIZE 512

typedef struct Suite {
    Workspace space;
    uint32_t count;
    TestRun runs[];
} Suite;

#define EACH_TEST(each, suite) \
    for (TestRun * (each) = (suite)->runs; (each) < (suite)->runs + (suite)->count; (each)++)

/* Part of the run's start-up. A test that the device cannot do is concluded, and the functions
 * below pass over it. The run owns the result. */
Suite *suite_build(Run *run, uint32_t size);

/* The steps of that. A test that is not built must be concluded. False if the probe cannot go on.
 */
Suite *suite_new(Run *run, uint32_t size);
bool suite_build_test(TestRun *each);

/* Before each turn through the tests: writes the inputs that are to wait in memory meanwhile. */
bool suite_begin(Suite *suite);

/* One checked launch on new inputs from the run's seed. It sets the next one's length to `seconds`.
 * False unless all was right. Call it between suite_enter() and suite_leave(). */
bool suite_launch(TestRun *each, uint32_t launch, double seconds);

/* The first is false if the test is not to run, and the second if the probe cannot go on. */
bool suite_enter(TestRun *each);
bool suite_leave(TestRun *each, bool has_passed);

/* All three, for that many launches. */
bool suite_sample(TestRun *each, uint32_t launches, double seconds);

/* How many tests have run and are a pass. */
uint32_t suite_count_passed(const Suite *suite);

/* Adds "; left out NAME: CAUSE" for each test that was launched and then put down to the software.
 */
void suite_name_left_out(const Suite *suite, StrBuf *text);

/* Notes in the run's result each test that did not run though the device has its instructions. */
void suite_note_gaps(const Suite *suite);
