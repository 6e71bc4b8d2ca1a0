/* compare's statistics on seeded fleets, its skimming, and host lists. `make bench` prints the
 * counts. */
#include "base/rng.h"
#include "ctl/client/host_list.h"
#include "ctl/compare/outliers.h"
#include "ctl/compare/skim.h"
#include "suites.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define SLOW_SHARE 0.85
#define ONE_NODE_IN 10 /* has a slow GPU */
#define BIT(probe) (1U << PROBE_##probe)
#define ARITHMETIC (BIT(THROUGHPUT) | BIT(PRECISION) | BIT(GEMM) | BIT(ATTENTION) | BIT(BURN))
#define EVERY_PROBE (ARITHMETIC | BIT(BANDWIDTH) | BIT(TRANSFER))

typedef struct Scenario {
    const char *name;
    uint32_t fleets, nodes, gpus;
    uint32_t probes, slow_in;
    double node_sigma;
    double least_found; /* of the slow GPUs */
} Scenario;

static const Scenario scenarios[] = {
    {"2,000 nodes, slow in everything", 1, 2000, 8, EVERY_PROBE, EVERY_PROBE, 0.01, 1},
    {"64 nodes, slow in arithmetic", 32, 64, 8, EVERY_PROBE, ARITHMETIC, 0.01, 1},
    {"64 nodes, slow in memory only", 32, 64, 8, EVERY_PROBE, BIT(BANDWIDTH), 0.01, 1},
    {"8 nodes, slow in arithmetic", 256, 8, 8, EVERY_PROBE, ARITHMETIC, 0.01, 1},
    {"64 nodes of 1 GPU, slow in arithmetic", 64, 64, 1, EVERY_PROBE, ARITHMETIC, 0.01, 1},
    /* In these, some slow GPUs measure as fast as some good ones. */
    {"64 nodes, with offsets of 2%", 32, 64, 8, EVERY_PROBE, ARITHMETIC, 0.02, 0.95},
    {"64 nodes, slow in 1 rate of 24", 32, 64, 8, EVERY_PROBE, BIT(THROUGHPUT), 0.01, 0.95},
    {"64 nodes, with throughput alone", 256, 64, 8, BIT(THROUGHPUT), EVERY_PROBE, 0.01, 0.95},
};

typedef struct Tally {
    uint32_t slow, found, good, refused;
} Tally;

static double normal(Rng *rng, double sigma)
{
    const double radius = sqrt(-2 * log(rng_unit(rng)));
    return sigma * radius * cos(2 * M_PI * rng_unit(rng));
}

static double exponential(Rng *rng, double mean)
{
    return -mean * log(rng_unit(rng));
}

/* Each result has 2% of noise. The skew to the slow side is exponential, with a mean of 1% for the
 * GPU and of 0.5% more for each result. */
static void measure_gpu(const Comparison *comparison, Owner *gpu, double speed, uint32_t slow_in,
                        Rng *rng)
{
    speed *= 1 - exponential(rng, 0.01);
    for (size_t i = 0; i < comparison->n_series; i++) {
        Series *series = comparison->series[i];
        double value = speed * (1 + normal(rng, 0.02));
        value -= exponential(rng, 0.005);
        value *= slow_in >> series->probe & 1 ? SLOW_SHARE : 1;
        APPEND(gpu->samples, gpu->n_samples, (Sample){.series = series, .value = value});
    }
}

static bool has_slow_gpu(const Scenario *scenario, uint32_t fleet, size_t node)
{
    return ((size_t)fleet * scenario->nodes + node) % ONE_NODE_IN == 0;
}

static void judge_fleet(const Scenario *scenario, uint32_t fleet, Rng *rng, Tally *tally)
{
    AUTO_COMPARISON Comparison comparison = comparison_new(DEFAULT_TOLERANCE_PERCENT / 100.0);
    AUTO_JSON json_t *conditions = json_object();
    const char *model = comparison_intern(&comparison, "H100");
    for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++)
        for (size_t rate = 0; scenario->probes >> probe & 1 && probe_spec(probe)->rates[rate].name;
             rate++)
            comparison_series(&comparison, model, probe, rate, conditions);

    for (uint32_t node = 0; node < scenario->nodes; node++) {
        Report *report = comparison_add_report(&comparison, "");
        report->is_compared = true;
        report->n_owners = scenario->gpus;
        report->owners = xcalloc(scenario->gpus, sizeof *report->owners);
        const double speed = 1 + normal(rng, scenario->node_sigma);
        EACH_OWNER (gpu, report) {
            *gpu = (Owner){.report = report, .model = model};
            const bool is_slow = gpu == report->owners && has_slow_gpu(scenario, fleet, node);
            measure_gpu(&comparison, gpu, speed, is_slow ? scenario->slow_in : 0, rng);
        }
    }
    outliers_find(&comparison);
    EACH_REPORT (report, &comparison)
        if (has_slow_gpu(scenario, fleet, report_at)) {
            tally->slow++;
            tally->found += report_verdict(report) == VERDICT_REJECT &&
                            report->findings[0].device == report->owners;
        } else {
            tally->good++;
            tally->refused += report_verdict(report) != VERDICT_ACCEPT;
        }
}

START_TEST(gpus_that_are_15_percent_slow_are_found_and_under_1_good_node_in_1000_is_refused)
{
    const char *times = getenv("GPUWATCH_FLEETS_TIMES");
    const uint64_t scale = times ? strtoull(times, NULL, 10) : 1;
    Tally all = {0};
    for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
        const Scenario *scenario = &scenarios[i];
        Rng rng = rng_stream(19, i);
        Tally tally = {0};
        for (uint32_t fleet = 0; fleet < scenario->fleets * scale; fleet++)
            judge_fleet(scenario, fleet, &rng, &tally);
        char counts[256];
        TEXT_FORMAT(counts, "%s: found %u of %u slow GPUs, and refused %u of %u good nodes",
                    scenario->name, tally.found, tally.slow, tally.refused, tally.good);
        if (times)
            fprintf(stderr, "%s\n", counts);
        /* One scenario alone has too few nodes to measure 1 in 1,000. */
        ck_assert_msg(tally.found >= scenario->least_found * tally.slow &&
                          tally.refused < tally.good / 400.0,
                      "%s", counts);
        all.good += tally.good;
        all.refused += tally.refused;
    }
    ck_assert_uint_lt(all.refused, all.good / 1000);
}
END_TEST

static void drop_unwanted(json_t *json, const TextList *wanted) // NOLINT(misc-no-recursion)
{
    JSON_EACH (item, json)
        drop_unwanted(item, wanted);
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(json, next, key, value)
    {
        if (text_list_contains(wanted, key))
            drop_unwanted(value, wanted);
        else
            json_object_del(json, key);
    }
}

/* From a copy of just that length, so that a sanitizer sees any step past it. */
static json_t *skim_and_parse(const char *text, size_t length, const TextList *wanted)
{
    AUTO_FREE char *in = xmemdup(text, length, 1), *out = xcalloc(length, 1);
    return json_loadb(out, json_skim(in, length, wanted, out), 0, NULL);
}

START_TEST(skimming_keeps_just_what_is_wanted_and_never_mends_a_report_that_is_cut_short)
{
    AUTO_JSON json_t *report =
        json_load_file(SOURCE_DIR "/tests/fixtures/released/report.json", 0, NULL);
    json_put(report, "odd", json_pack("{s:[s, {}], s:s}", "a\":", "]}\\", "name", "\", {\\"));
    Rng rng = {19};
    for (int round = 0; round < 100; round++) {
        AUTO_TEXT_LIST TextList wanted = {0};
        text_list_add(&wanted, "devices");
        for (const char *const *key = TEXTS("odd", "name", "status", "system", "probes", "transfer",
                                            "values", "peers", "device", "id", "index", "size");
             *key; key++)
            if (rng_between(&rng, 0, 3))
                text_list_add(&wanted, *key);
        text_list_sort(&wanted);
        AUTO_FREE char *text = json_dumps(report, round % 2 ? JSON_INDENT(2) : JSON_COMPACT);
        AUTO_JSON json_t *expected = json_deep_copy(report);
        drop_unwanted(expected, &wanted);
        AUTO_JSON json_t *skimmed = skim_and_parse(text, strlen(text), &wanted);
        ck_assert(json_equal(skimmed, expected));
        ck_assert_ptr_null(skim_and_parse(text, strlen(text) - 1 - (size_t)round, &wanted));
        ck_assert_ptr_null(
            skim_and_parse(text, (size_t)rng_between(&rng, 1, (int)strlen(text) - 1), &wanted));
    }
}
END_TEST

static TextList expand(const char *text)
{
    AUTO_TEXT_LIST TextList lists = {0};
    text_list_add(&lists, text);
    TextList hosts = {0};
    Error error;
    ck_assert_msg(host_list_expand(&lists, &hosts, &error), "%s", error.text);
    return hosts;
}

START_TEST(host_lists_fold_as_people_write_them)
{
    static const char *const cases[][3] = {
        /* given, for Slurm, for people */
        {"gpu003 gpu001,gpu002,gpu010,login", "gpu[001-003,010],login"},
        {"n[8-11],n08,n09", "n[8-9,08-11]"},
        {"n[98-101]", "n[98-101]"},
        {"r[1-2]n[1-2]", "r1n[1-2],r2n[1-2]"},
        {"n[1-2].lab2:10500", "n1.lab2:10500,n2.lab2:10500", "n[1-2].lab2:10500"},
        {"n[1-2]-ib", "n1-ib,n2-ib", "n[1-2]-ib"},
        {"127.0.0.[1-2]:80", "127.0.0.1:80,127.0.0.2:80", "127.0.0.[1-2]:80"},
        {"[::1]:10500,[::1]", "_::1_,_::1_:10500", "[::1],[::1]:10500"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_TEXT_LIST TextList hosts = expand(cases[i][0]);
        AUTO_FREE char *for_slurm = host_list_fold(&hosts, FOLD_FOR_SLURM);
        AUTO_FREE char *for_people = host_list_fold(&hosts, FOLD_FOR_PEOPLE);
        ck_assert_str_eq(for_slurm, cases[i][1]);
        ck_assert_str_eq(for_people, cases[i][cases[i][2] ? 2 : 1]);
    }
}
END_TEST

START_TEST(a_folded_list_expands_to_the_same_hosts)
{
    static const char *const prefixes[] = {"n", "n0", "r1n", "gpu-", ""};
    static const char *const suffixes[] = {"", "", "-ib", ".lab", ":80", ".lab7:81"};
    Rng rng = {19};
    for (int round = 0; round < 400; round++) {
        AUTO_TEXT_LIST TextList hosts = {0};
        for (int i = rng_between(&rng, 1, 60); i > 0; i--) {
            AUTO_FREE char *host =
                xasprintf("%s%0*d%s", prefixes[rng_between(&rng, 0, round % 5)],
                          rng_between(&rng, 1, 3), rng_between(&rng, 5, 14) + round % 2 * 90,
                          suffixes[rng_between(&rng, 0, round % 6)]);
            if (!text_list_contains(&hosts, host))
                text_list_add(&hosts, host);
        }
        text_list_sort(&hosts);
        AUTO_FREE char *given = text_list_join(&hosts, ",");
        for (Folding folding = FOLD_FOR_SLURM; folding <= FOLD_FOR_PEOPLE; folding++) {
            AUTO_FREE char *folded = host_list_fold(&hosts, folding);
            AUTO_TEXT_LIST TextList again = expand(folded);
            text_list_sort(&again);
            AUTO_FREE char *expanded = text_list_join(&again, ",");
            ck_assert_str_eq(expanded, given);
        }
    }
}
END_TEST

TCase *compare_tests(void)
{
    TCase *tests = tcase_create("compare");
    tcase_add_test(
        tests, gpus_that_are_15_percent_slow_are_found_and_under_1_good_node_in_1000_is_refused);
    tcase_add_test(tests,
                   skimming_keeps_just_what_is_wanted_and_never_mends_a_report_that_is_cut_short);
    tcase_add_test(tests, host_lists_fold_as_people_write_them);
    tcase_add_test(tests, a_folded_list_expands_to_the_same_hosts);
    return tests;
}
