/* Scenarios for slow-downs, on a simulated clock. */
#include "sim.h"
#include "suites.h"

#include <string.h>

/* With 1% noise, one run in ten an outlier, and their baselines learned. */
static Sim *noisy(size_t n_gpus)
{
    Sim *sim = sim_new(n_gpus);
    for (size_t i = 0; i < n_gpus; i++) {
        sim->gpus[i].noise = 0.01;
        sim->gpus[i].outliers = 0.1;
    }
    sim_run(sim, 20 * USEC_PER_MINUTE);
    ck_assert_double_eq_tol(sim->node->devices[0]->base.baselines[0].speed, 40000, 500);
    return sim;
}

START_TEST(a_year_of_noise_with_outliers_raises_nothing)
{
    Sim *sim = noisy(4);
    sim->settings.policy.min_gflops = 37000;
    sim->settings.policy.probes[PROBE_CORRECTNESS].interval_usec = USEC_PER_DAY;
    sim_run(sim, 365 * USEC_PER_DAY);
    ck_assert(sim_only_ever(sim, 0U));
    sim_free(sim);
}

START_TEST(a_drop_of_ten_percent_is_caught_within_the_hour_and_stands_until_it_ends)
{
    Sim *sim = noisy(1);
    sim_run(sim, 60 * USEC_PER_DAY);
    sim->gpus[0].gflops *= 0.9;
    sim_run(sim, 25 * USEC_PER_MINUTE);
    ck_assert_str_eq(sim_reasons(sim, 0), "");
    sim_run(sim, 30 * USEC_PER_MINUTE);
    ck_assert_str_eq(sim_reasons(sim, 0), "slow");

    sim_reboot(sim);
    sim_run(sim, 60 * USEC_PER_DAY);
    ck_assert_str_eq(sim_reasons(sim, 0), "slow");
    sim->gpus[0].gflops = 40000;
    sim->gpus[0].outliers = 0;
    const uint64_t before = sim->gpus[0].runs[PROBE_THROUGHPUT];
    while (*sim_reasons(sim, 0))
        sim_step(sim);
    ck_assert_uint_eq(sim->gpus[0].runs[PROBE_THROUGHPUT] - before, 3);
    sim_free(sim);
}

START_TEST(a_drift_of_a_tenth_of_a_percent_a_day_is_caught)
{
    Sim *sim = noisy(1);
    int day = 0;
    for (; !*sim_reasons(sim, 0) && day < 365; day++) {
        sim->gpus[0].gflops -= 40;
        sim_run(sim, USEC_PER_DAY);
    }
    ck_assert_msg(day > 40 && day < 70, "caught on day %d", day);
    sim_free(sim);
}

START_TEST(the_threshold_widens_with_a_devices_own_noise)
{
    Sim *sim = sim_new(1);
    sim->gpus[0].noise = 0.05;
    sim_run(sim, 90 * USEC_PER_DAY);
    const json_t *values = sim->node->devices[0]->base.probes[PROBE_THROUGHPUT].last.values;
    ck_assert_double_eq_tol(json_get_real(values, "slow_below_gflops"), 34000, 2500);
    ck_assert(sim_only_ever(sim, 0U));
    sim_free(sim);
}

START_TEST(a_new_driver_is_named_and_judged_by_the_old_baseline_until_told_otherwise)
{
    Sim *sim = noisy(1);
    TEXT_COPY(sim->gpus[0].facts.driver, "570");
    sim->gpus[0].gflops /= 2;
    sim->gpus[0].size = 2048; /* what it would now choose, if it were asked */
    sim_reboot(sim);
    sim_run(sim, USEC_PER_HOUR);
    ck_assert_contains(sim_message(sim, 0, REASON_SLOW), "565 (now 570)");

    for (int relearn = 0; relearn <= 1; relearn++) {
        sim_command(sim, COMMAND_CLEAR_DEVICE, 0, relearn);
        sim_run(sim, USEC_PER_DAY);
        ck_assert_str_eq(sim_reasons(sim, 0), relearn ? "" : "slow");
    }
    sim_free(sim);
}

START_TEST(a_pinned_size_gets_its_own_baseline_and_the_old_one_is_kept)
{
    Sim *sim = noisy(1);
    json_put_u64(sim->settings.policy.probes[PROBE_THROUGHPUT].options, "size", 512);
    sim->gpus[0].gflops = 9000;
    sim_run(sim, USEC_PER_DAY);
    ck_assert_str_eq(sim_reasons(sim, 0), "");
    json_put_u64(sim->settings.policy.probes[PROBE_THROUGHPUT].options, "size", 0);
    sim_run(sim, USEC_PER_HOUR);
    ck_assert_str_eq(sim_reasons(sim, 0), "slow");
    sim_free(sim);
}

static const struct {
    size_t n_gpus;
    DeviceType type;
    const char *last_name;
    double share; /* of the others' speed */
    const char *reasons;
} families[] = {
    {3, DEVICE_GPU, "H100", 0.8, "slower_than_peers"},
    {2, DEVICE_GPU, "H100", 0.55, ""},
    {2, DEVICE_GPU, "H100", 0.45, "slower_than_peers"},
    {2, DEVICE_GPU, "H100", 1 / 30.0, "slower_than_peers"},
    {3, DEVICE_GPU, "B200", 0.8, ""},
    {3, DEVICE_CPU, "H100", 1 / 30.0, ""},
};

START_TEST(a_device_slow_from_birth_shows_against_two_siblings_or_at_half_of_one)
{
    Sim *sim = sim_new(0);
    sim->settings.policy.types = TYPES_ALL;
    sim->n_gpus = families[_i].n_gpus;
    for (size_t i = 0; i < sim->n_gpus; i++)
        sim->gpus[i].facts.type = families[_i].type;
    TEXT_COPY(sim->gpus[sim->n_gpus - 1].facts.name, families[_i].last_name);
    sim->gpus[0].gflops *= families[_i].share;
    sim->gpus[0].size = 2048;
    sim_discover(sim);
    sim_run(sim, USEC_PER_DAY);
    ck_assert_str_eq(sim_reasons(sim, 0), families[_i].reasons);
    ck_assert_str_eq(sim_reasons(sim, 1), "");
    ck_assert_uint_eq(sim->node->devices[1]->base.baselines[0].size, 2048);
    sim_free(sim);
}

START_TEST(the_floor_holds_from_the_start)
{
    Sim *sim = sim_new(1);
    sim->settings.policy.min_gflops = 50000;
    sim_run(sim, 10 * USEC_PER_MINUTE);
    ck_assert_str_eq(sim_reasons(sim, 0), "below_minimum");
    ck_assert_int_eq(node_status(sim->node), STATUS_DEGRADED);
    sim_free(sim);
}

START_TEST(a_floor_for_the_model_raises_and_ends_below_minimum)
{
    Sim *sim = sim_new(1);
    Minimums *minimums = &sim->settings.policy.minimums;
    text_list_add(&minimums->headings, sim->gpus[0].facts.name);
    minimums->items =
        xmemdup(&(Minimum){.probe = PROBE_THROUGHPUT, .value = 50000}, 1, sizeof(Minimum));
    minimums->count = 1;
    sim_run(sim, 10 * USEC_PER_MINUTE);
    ck_assert_str_eq(sim_reasons(sim, 0), "below_minimum");
    minimums_clear(minimums);
    sim_run(sim, USEC_PER_HOUR);
    ck_assert_str_eq(sim_reasons(sim, 0), "");
    sim_free(sim);
}

START_TEST(a_new_baseline_gets_a_new_size_if_the_old_one_does_not_fit)
{
    Sim *sim = noisy((size_t)_i + 1);
    SimGpu *gpu = &sim->gpus[0];
    ck_assert_uint_eq(sim->node->devices[0]->base.baselines[0].size, 4096);
    gpu->size = gpu->largest_size = 1024;
    sim_command(sim, COMMAND_CLEAR_DEVICE, 0, true);
    sim_reboot(sim);
    sim_run(sim, USEC_PER_HOUR);
    ck_assert_uint_eq(sim->node->devices[0]->base.baselines[0].size, 1024);
    ck_assert(sim_only_ever(sim, 0U));
    sim_free(sim);
}

TCase *speed_tests(void)
{
    TCase *tests = tcase_create("speed");
    tcase_add_test(tests, a_year_of_noise_with_outliers_raises_nothing);
    tcase_add_test(tests, a_drop_of_ten_percent_is_caught_within_the_hour_and_stands_until_it_ends);
    tcase_add_test(tests, a_drift_of_a_tenth_of_a_percent_a_day_is_caught);
    tcase_add_test(tests, the_threshold_widens_with_a_devices_own_noise);
    tcase_add_test(tests,
                   a_new_driver_is_named_and_judged_by_the_old_baseline_until_told_otherwise);
    tcase_add_test(tests, a_pinned_size_gets_its_own_baseline_and_the_old_one_is_kept);
    tcase_add_loop_test(tests,
                        a_device_slow_from_birth_shows_against_two_siblings_or_at_half_of_one, 0,
                        ARRAY_SIZE(families));
    tcase_add_test(tests, the_floor_holds_from_the_start);
    tcase_add_test(tests, a_floor_for_the_model_raises_and_ends_below_minimum);
    tcase_add_loop_test(tests, a_new_baseline_gets_a_new_size_if_the_old_one_does_not_fit, 0, 2);
    return tests;
}
