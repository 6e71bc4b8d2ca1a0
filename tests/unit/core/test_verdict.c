/* Scenarios for the rules in docs/verdicts.md, on a simulated clock. */
#include "sim.h"
#include "suites.h"

#include "core/health/verdict.h"
#include "core/schedule/hold.h"
#include "core/schedule/schedule.h"

#include <string.h>

/* One GPU that has just passed, with correctness its only probe. */
static Sim *qualified(void)
{
    Sim *sim = sim_new(1);
    sim->settings.policy.probes[PROBE_THROUGHPUT].interval_usec = USEC_NEVER;
    ck_assert_str_eq(sim_reasons(sim, 0), "not_probed");
    sim_step(sim);
    ck_assert_int_eq(node_status(sim->node), STATUS_HEALTHY);
    return sim;
}

static void steps(Sim *sim, Behaviour behaviour, uint32_t count, const char *reasons)
{
    sim->gpus[0].behaviour = behaviour;
    while (count--)
        sim_step(sim);
    ck_assert_str_eq(sim_reasons(sim, 0), reasons);
}

START_TEST(a_mismatch_is_run_again_at_once_on_the_same_inputs)
{
    Sim *sim = qualified();
    const uint64_t healthy_seed = sim->gpus[0].last_job.seed;
    steps(sim, WRONG, 1, "suspect_result");
    const uint64_t seed = sim->gpus[0].last_job.seed, at_usec = sim->now.boot_usec;
    steps(sim, WRONG, 1, "wrong_result");
    ck_assert(sim->gpus[0].last_job.seed == seed && seed != healthy_seed);
    ck_assert_uint_eq(sim->now.boot_usec, at_usec);
    ck_assert_uint_eq(sim->node->devices[0]->base.probes[PROBE_CORRECTNESS].mismatches, 6 * GIB);
    sim_free(sim);
}

START_TEST(a_timed_mismatch_is_run_again_up_to_its_launch_even_after_a_reboot)
{
    Sim *sim = sim_new(1);
    sim_step(sim);
    steps(sim, WRONG, 1, "suspect_result");
    const uint64_t seed = sim->gpus[0].last_job.seed;
    sim_reboot(sim);
    steps(sim, WRONG, 1, "wrong_result");
    const Job *job = &sim->gpus[0].last_job;
    ck_assert(job->probe == PROBE_THROUGHPUT && job->seed == seed);
    ck_assert(job->size == 4096 && job->iterations == 7);
    sim_free(sim);
}

START_TEST(a_wrong_result_outlasts_a_year_of_passes_and_reboots)
{
    Sim *sim = qualified();
    steps(sim, WRONG, 2, "wrong_result");
    sim->gpus[0].behaviour = WORKS;
    for (int month = 0; month < 12; month++) {
        sim_reboot(sim);
        sim_run(sim, 30 * USEC_PER_DAY);
        ck_assert_str_eq(sim_reasons(sim, 0), "wrong_result");
    }
    sim_command(sim, COMMAND_CLEAR_DEVICE, 0, false);
    ck_assert_str_eq(sim_reasons(sim, 0), "not_probed");
    steps(sim, WORKS, 1, "");
    sim_free(sim);
}

START_TEST(a_suspect_needs_seven_clean_days_however_the_wall_clock_steps)
{
    Sim *sim = qualified();
    steps(sim, WRONG, 1, "suspect_result");
    steps(sim, WORKS, 1, "suspect_result");
    sim->now.wall_usec += 400 * USEC_PER_DAY;
    sim_run(sim, 4 * USEC_PER_DAY);
    sim_reboot(sim);
    sim->now.wall_usec -= 4000 * USEC_PER_DAY;
    sim_run(sim, 3 * USEC_PER_DAY - USEC_PER_HOUR);
    ck_assert_str_eq(sim_reasons(sim, 0), "suspect_result");
    sim_run(sim, 2 * USEC_PER_HOUR);
    ck_assert_str_eq(sim_reasons(sim, 0), "");
    ck_assert(sim_only_ever(sim, 1U << REASON_SUSPECT_RESULT));
    sim_free(sim);
}

START_TEST(days_without_a_test_are_not_clean_and_a_second_mismatch_condemns)
{
    Sim *sim = qualified();
    steps(sim, WRONG, 1, "suspect_result");
    sim->gpus[0].behaviour = WILL_NOT_START;
    sim_run(sim, 60 * USEC_PER_DAY);
    steps(sim, WORKS, 2, "suspect_result");
    steps(sim, WRONG, 1, "wrong_result");
    sim_free(sim);
}

START_TEST(a_week_under_a_hold_is_not_a_clean_week)
{
    Sim *sim = qualified();
    steps(sim, WRONG, 1, "suspect_result");
    steps(sim, WORKS, 1, "suspect_result");
    hold_take(sim->node,
              &(HoldOrder){.name = "job", .ttl_usec = 8 * USEC_PER_DAY, .caller = "test"},
              sim->now);
    sim_run(sim, 9 * USEC_PER_DAY);
    ck_assert_str_eq(sim_reasons(sim, 0), "suspect_result");
    sim_run(sim, 7 * USEC_PER_DAY);
    ck_assert_str_eq(sim_reasons(sim, 0), "");
    sim_free(sim);
}

START_TEST(a_failure_never_ages_into_a_pass)
{
    Sim *sim = qualified();
    sim->gpus[0].behaviour = (Behaviour)_i;
    sim_run(sim, 10 * USEC_PER_MINUTE);
    for (int day = 0; day < 180; day++) {
        ck_assert_int_ge(node_status(sim->node), STATUS_UNKNOWN);
        if (day == 90) { /* and then nothing runs at all */
            sim->settings.policy.probes[PROBE_CORRECTNESS].interval_usec = USEC_NEVER;
            sim_reboot(sim);
        }
        sim_run(sim, USEC_PER_DAY);
    }
    sim_free(sim);
}

START_TEST(an_unqualified_path_that_is_wrong_everywhere_condemns_nothing)
{
    Sim *sim = sim_new(8);
    sim_run(sim, USEC_PER_DAY);
    for (size_t i = 0; i < 8; i++) {
        TEXT_COPY(sim->gpus[i].facts.driver, "570");
        sim->gpus[i].behaviour = WRONG_EVERYWHERE;
    }
    sim_reboot(sim);
    sim_run(sim, 30 * USEC_PER_DAY);
    ck_assert(sim_only_ever(sim, 1U << REASON_CANNOT_PROBE));
    ck_assert_int_eq(node_status(sim->node), STATUS_UNKNOWN);

    for (size_t i = 1; i < 8; i++) /* now it is absent on identical siblings */
        sim->gpus[i].behaviour = WORKS;
    sim_run(sim, USEC_PER_HOUR + USEC_PER_HOUR / 2);
    ck_assert_str_eq(sim_reasons(sim, 0), "wrong_result");
    ck_assert_str_eq(sim_reasons(sim, 1), "");
    sim_free(sim);
}

START_TEST(wrong_everywhere_is_hardware_if_new_erratic_or_intermittent)
{
    Sim *sim = qualified();
    sim_reboot(sim);
    steps(sim, WRONG_EVERYWHERE, 2, "wrong_result");
    sim_free(sim);

    sim = sim_new(1);
    steps(sim, WRONG_ERRATICALLY, 2, "wrong_result");
    sim_free(sim);

    sim = sim_new(1);
    steps(sim, WRONG_EVERYWHERE, 1, "cannot_probe");
    steps(sim, WORKS, 1, "suspect_result");
    sim_free(sim);
}

START_TEST(a_rerun_under_another_driver_is_no_rerun)
{
    Sim *sim = sim_new(1);
    steps(sim, WRONG_EVERYWHERE, 1, "cannot_probe");
    TEXT_COPY(sim->gpus[0].facts.driver, "570");
    sim_reboot(sim);
    steps(sim, WRONG_ERRATICALLY, 1, "cannot_probe");
    TEXT_COPY(sim->gpus[0].facts.driver, "575");
    steps(sim, WORKS, 1, "");
    sim_free(sim);
}

START_TEST(an_old_drivers_paths_do_not_crowd_out_a_siblings)
{
    Sim *sim = sim_new(2);
    for (uint64_t path = 1; path <= MAX_FINGERPRINTS; path++)
        fingerprints_add(&sim->node->devices[0]->base.qualified, path);
    for (size_t i = 0; i < 2; i++)
        TEXT_COPY(sim->gpus[i].facts.driver, "570");
    sim_discover(sim);
    fingerprints_add(&sim->node->devices[1]->base.qualified, MAX_FINGERPRINTS + 1);
    sim_run(sim, USEC_PER_MINUTE);
    ck_assert(fingerprints_contain(&sim->gpus[0].last_job.qualified, MAX_FINGERPRINTS + 1));
    sim_free(sim);
}

START_TEST(two_errors_in_a_row_condemn_and_three_passes_in_a_row_clear)
{
    Sim *sim = qualified();
    steps(sim, CRASHES, 1, "");
    steps(sim, WORKS, 1, "");
    steps(sim, CRASHES, 1, "");
    steps(sim, CRASHES, 1, "device_error");
    steps(sim, WORKS, 2, "device_error");
    steps(sim, CRASHES, 1, "device_error");
    sim_reboot(sim);
    steps(sim, WORKS, 2, "device_error");
    steps(sim, WORKS, 1, "");
    sim_free(sim);
}

START_TEST(a_hang_is_cleared_only_by_the_probe_that_hung)
{
    Sim *sim = sim_new(1);
    sim_step(sim);
    steps(sim, HANGS, 1, "hung");
    sim->settings.policy.probes[PROBE_THROUGHPUT].interval_usec = USEC_NEVER;
    sim_reboot(sim);
    steps(sim, WORKS, 10, "hung");
    sim->settings.policy.probes[PROBE_THROUGHPUT].interval_usec = USEC_PER_HOUR;
    sim_run(sim, 2 * USEC_PER_MINUTE);
    ck_assert_str_eq(sim_reasons(sim, 0), "");
    sim_free(sim);
}

START_TEST(a_stuck_worker_blocks_the_device_and_cannot_be_cleared)
{
    Sim *sim = sim_new(1);
    Device *device = sim->node->devices[0];
    ck_assert(schedule_take(sim->node, &device->base, sim->now));
    verdict_worker_stuck(device->base.work, sim->now);
    sim_command(sim, COMMAND_CLEAR_DEVICE, 0, false);
    sim_run(sim, 30 * USEC_PER_DAY);
    ck_assert_str_eq(sim_reasons(sim, 0), "hung");
    ck_assert_uint_eq(sim->gpus[0].runs[PROBE_CORRECTNESS], 0);
    schedule_release(device->base.work, sim->now);
    sim_run(sim, 2 * USEC_PER_MINUTE);
    ck_assert_str_eq(sim_reasons(sim, 0), "");
    sim_free(sim);
}

START_TEST(what_cannot_be_tested_backs_off_is_never_condemned_and_recovers)
{
    Sim *sim = qualified();
    steps(sim, (Behaviour)_i, 1, "cannot_probe");
    sim_run(sim, USEC_PER_DAY);
    const uint64_t runs = sim->gpus[0].runs[PROBE_CORRECTNESS];
    ck_assert_msg(runs > 70 && runs < 90, "%d runs: about one in 20 minutes is due", (int)runs);
    ck_assert_str_eq(sim_reasons(sim, 0), "cannot_probe stale");
    steps(sim, WORKS, 1, "");
    sim_free(sim);
}

START_TEST(a_result_goes_stale_after_three_intervals_of_idle_time)
{
    Sim *sim = qualified();
    Device *device = sim->node->devices[0];
    sim->now.boot_usec += 15 * USEC_PER_MINUTE - 1; /* as after a suspend */
    verdict_tick(sim->node, sim->now);
    ck_assert(schedule_take(sim->node, &device->base, sim->now));
    sim->now.boot_usec += USEC_PER_HOUR;
    schedule_release(device->base.work, sim->now);
    verdict_tick(sim->node, sim->now);
    ck_assert_str_eq(sim_reasons(sim, 0), "");

    sim->now.boot_usec++;
    verdict_tick(sim->node, sim->now);
    ck_assert_str_eq(sim_reasons(sim, 0), "stale");
    sim_free(sim);
}

START_TEST(a_single_run_tries_at_most_twice)
{
    Sim *sim = sim_new(1);
    sim->settings.policy.once = true;
    sim->settings.policy.probes[PROBE_THROUGHPUT].interval_usec = USEC_NEVER;
    steps(sim, CRASHES, 1, "not_probed");
    steps(sim, WILL_NOT_START, 1, "cannot_probe");
    ck_assert_uint_eq(verdict_tick(sim->node, sim->now), USEC_NEVER);
    sim_free(sim);
}

START_TEST(probes_keep_their_intervals_with_jitter)
{
    Sim *sim = sim_new(2);
    sim_run(sim, 10 * USEC_PER_DAY);
    ck_assert_double_eq_tol((double)sim->gpus[0].runs[PROBE_CORRECTNESS], 2880, 15);
    ck_assert_double_eq_tol((double)sim->gpus[0].runs[PROBE_THROUGHPUT], 960 + 29, 10);
    ck_assert_uint_ne(sim->node->devices[0]->base.probes[0].due_usec,
                      sim->node->devices[1]->base.probes[0].due_usec);
    ck_assert(sim_only_ever(sim, 0U));
    sim_free(sim);
}

START_TEST(two_probes_that_hang_each_raise_and_clear_their_own_fault)
{
    Sim *sim = qualified();
    ProbePolicy *memory = &sim->settings.policy.probes[PROBE_MEMORY];
    memory->interval_usec = USEC_PER_DAY;
    steps(sim, HANGS, 1, "hung");
    ck_assert_int_eq(sim->gpus[0].last_job.probe, PROBE_MEMORY);
    memory->interval_usec = USEC_NEVER;
    steps(sim, HANGS, 1, "hung");
    ck_assert_contains(sim_message(sim, 0, REASON_HUNG), "correctness: ");
    steps(sim, WORKS, 3, "hung");
    sim_reboot(sim);
    ck_assert_str_eq(sim_message(sim, 0, REASON_HUNG),
                     "memory: simulated; this clears after 3 passes of memory in a row, or with "
                     "gpuwatchctl clear GPU-0");
    sim_free(sim);
}

TCase *verdict_tests(void)
{
    TCase *tests = tcase_create("verdict");
    tcase_add_test(tests, a_mismatch_is_run_again_at_once_on_the_same_inputs);
    tcase_add_test(tests, a_timed_mismatch_is_run_again_up_to_its_launch_even_after_a_reboot);
    tcase_add_test(tests, a_wrong_result_outlasts_a_year_of_passes_and_reboots);
    tcase_add_test(tests, a_suspect_needs_seven_clean_days_however_the_wall_clock_steps);
    tcase_add_test(tests, a_week_under_a_hold_is_not_a_clean_week);
    tcase_add_test(tests, days_without_a_test_are_not_clean_and_a_second_mismatch_condemns);
    tcase_add_loop_test(tests, a_failure_never_ages_into_a_pass, WRONG, REFUSES + 1);
    tcase_add_test(tests, an_unqualified_path_that_is_wrong_everywhere_condemns_nothing);
    tcase_add_test(tests, wrong_everywhere_is_hardware_if_new_erratic_or_intermittent);
    tcase_add_test(tests, a_rerun_under_another_driver_is_no_rerun);
    tcase_add_test(tests, an_old_drivers_paths_do_not_crowd_out_a_siblings);
    tcase_add_test(tests, two_errors_in_a_row_condemn_and_three_passes_in_a_row_clear);
    tcase_add_test(tests, a_hang_is_cleared_only_by_the_probe_that_hung);
    tcase_add_test(tests, a_stuck_worker_blocks_the_device_and_cannot_be_cleared);
    tcase_add_loop_test(tests, what_cannot_be_tested_backs_off_is_never_condemned_and_recovers,
                        WILL_NOT_START, REFUSES + 1);
    tcase_add_test(tests, a_result_goes_stale_after_three_intervals_of_idle_time);
    tcase_add_test(tests, a_single_run_tries_at_most_twice);
    tcase_add_test(tests, probes_keep_their_intervals_with_jitter);
    tcase_add_test(tests, two_probes_that_hang_each_raise_and_clear_their_own_fault);
    return tests;
}
