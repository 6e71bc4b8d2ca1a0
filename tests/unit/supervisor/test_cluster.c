/* The parts of a run across nodes that need no network. */
#include "cluster_sim.h"
#include "suites.h"
#include "supervisor/cluster/placement.h"
#include "worker/host/perftest.h"

static void assert_perfect(PairingScore score)
{
    ck_assert_uint_eq(score.n_missed + score.n_wrongly_blamed + score.n_unjudged, 0);
}

START_TEST(one_bad_unit_is_found_wherever_it_is)
{
    Rng rng = rng_stream(1, 0);
    for (size_t n = 3; n <= 17; n++)
        for (size_t bad = 0; bad < n; bad++) {
            UnitFault faults[17] = {UNIT_HEALTHY};
            faults[bad] = (UnitFault)_i;
            assert_perfect(sim_pair_up(faults, n, &rng));
        }
}
END_TEST

START_TEST(a_twentieth_of_a_large_cluster_is_found_in_three_rounds)
{
    Rng rng = rng_stream(2, 0);
    for (size_t n = 20; n <= 16384; n = 3 * n + 1) {
        AUTO_FREE UnitFault *faults = sim_break_units(n, n / 20, _i, &rng);
        const PairingScore score = sim_pair_up(faults, n, &rng);
        assert_perfect(score);
        ck_assert_uint_le(score.n_rounds, 3);
    }
}
END_TEST

START_TEST(no_healthy_unit_is_blamed_however_many_are_bad)
{
    Rng rng = rng_stream(3, 0);
    for (size_t n = 1; n <= 8; n++) {
        size_t n_cases = 1;
        for (size_t i = 0; i < n; i++)
            n_cases *= 3;
        for (size_t each = 0; each < n_cases; each++) {
            UnitFault faults[8];
            for (size_t i = 0, rest = each; i < n; i++, rest /= 3)
                faults[i] = (UnitFault)(rest % 3);
            if (sim_pair_up(faults, n, &rng).n_wrongly_blamed)
                ck_abort_msg("case %zu of %zu units", each, n);
        }
    }
}
END_TEST

START_TEST(a_healthy_cluster_takes_one_round_and_one_more_if_it_is_odd)
{
    Rng rng = rng_stream(4, 0);
    const UnitFault faults[101] = {UNIT_HEALTHY};
    ck_assert_uint_eq(sim_pair_up(faults, 100, &rng).n_rounds, 1);
    ck_assert_uint_eq(sim_pair_up(faults, 101, &rng).n_rounds, 2);
}
END_TEST

START_TEST(the_partner_of_a_lost_unit_is_tested_with_another)
{
    AUTO_PAIRING Pairing pairing = pairing_make(4, SIM_MIN_SHARE);
    ck_assert_uint_eq(pairing_next_round(&pairing), 2);
    pairing.units[1].is_withdrawn = true;
    pairing.pairs[1].outcome = PAIR_COMPLETED;
    ck_assert_uint_eq(pairing_next_round(&pairing), 1);
    ck_assert(pairing.pairs[2].units[0] == 0 && pairing.pairs[2].units[1] == 2);
    pairing.pairs[2].outcome = PAIR_COMPLETED;
    ck_assert_uint_eq(pairing_next_round(&pairing), 0);
    ck_assert_int_eq(pairing.units[0].standing, STANDING_GOOD);
    ck_assert_int_eq(pairing.units[1].standing, STANDING_UNTESTED);
}
END_TEST

START_TEST(rank_0_is_the_first_in_slurms_list)
{
    static const char *const lists[][2] = {{"gpu7", "gpu7"},
                                           {"a,b", "a"},
                                           {"gpu[007-009,012],login1", "gpu007"},
                                           {"r[1-2]n[03,05]-ib", "r1n03-ib"},
                                           {"", NULL},
                                           {"gpu[1-2", NULL},
                                           {"gpu[]", NULL},
                                           {"gpu1]", NULL},
                                           {"a-name-that-is-far-too-long", NULL}};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        char host[16];
        const bool found = placement_first_host(lists[i][0], host, sizeof host);
        ck_assert_pstr_eq(found ? host : NULL, lists[i][1]);
    }
}
END_TEST

START_TEST(perftests_table_is_read_in_each_of_its_units)
{
    PerftestReport report = {0};
    ck_assert(perftest_parse(
        " #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]\n"
        "Conflicting CPU frequency values detected: 1500.000000 != 2450.000000.\n"
        " 8388608    20000            24057.50            24056.74\t\t   0.003007\n",
        &report));
    ck_assert_uint_eq(report.writes, 20000);
    ck_assert_double_eq_tol(report.gb_per_second, 25.22532, 1e-5);
    ck_assert(perftest_parse(
        " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
        " 1048576    93000            0.00               390.00 \t\t   0.046492\n",
        &report));
    ck_assert_double_eq(report.gb_per_second, 48.75);
    ck_assert(!perftest_parse("BW average[MiB/sec]\n 65536 0 0.00 -nan -nan\n", &report));
    ck_assert(!perftest_parse(" 65536 5000 1.00 1.00 0.1\n", &report));
}
END_TEST

TCase *cluster_tests(void)
{
    TCase *tests = tcase_create("cluster");
    tcase_add_loop_test(tests, one_bad_unit_is_found_wherever_it_is, UNIT_FAILS, UNIT_IS_SLOW + 1);
    tcase_add_loop_test(tests, a_twentieth_of_a_large_cluster_is_found_in_three_rounds, 0, 2);
    tcase_add_test(tests, no_healthy_unit_is_blamed_however_many_are_bad);
    tcase_add_test(tests, a_healthy_cluster_takes_one_round_and_one_more_if_it_is_odd);
    tcase_add_test(tests, the_partner_of_a_lost_unit_is_tested_with_another);
    tcase_add_test(tests, rank_0_is_the_first_in_slurms_list);
    tcase_add_test(tests, perftests_table_is_read_in_each_of_its_units);
    return tests;
}
