#include "worker/instructions/check.h"

#include "worker/verify/verify.h"

#include <inttypes.h>

#define NO_LIMIT UINT32_MAX

typedef struct Comparison {
    TestRun *test_run;
    uint32_t lane, n_results; /* of the first wrong output */
} Comparison;

static void count_wrong(Comparison *comparison, Finding *finding)
{
    TestRun *test_run = comparison->test_run;
    const Workspace *space = test_run->space;
    bool copies_differ = false;
    for (uint32_t group = 0; group < space->groups; group++)
        for (uint32_t lane = 0; lane < space->lanes; lane++) {
            const Output *output = &space->outputs[(size_t)group * space->lanes + lane];
            copies_differ |= memcmp(output, &space->outputs[lane], sizeof *output) != 0;
            if (!launch_is_wrong(test_run, group, lane))
                continue;
            comparison->lane = finding->mismatches ? comparison->lane : lane;
            units_blame(&test_run->units, group, 1);
            /* A digest depends on the number of passes, which a replay need not repeat. */
            json_t *sample = finding_add(finding, (uint64_t)group * space->lanes + lane, 0);
            if (sample) {
                json_put_u64(sample, "work_group", group);
                json_put_u64(sample, "lane", lane);
                sample_put_bits(sample, sizeof(uint32_t), space->expected[lane].digest,
                                output->digest);
            }
        }
    finding->spread =
        (Spread){copies_differ ? COPIES_DIFFER : COPIES_AGREE,
                 .compared = (uint64_t)space->groups * space->lanes, .wrong = finding->mismatches};
    comparison->n_results = space->traces[comparison->lane].count;
}

static bool compare(void *context, Finding *finding)
{
    Comparison *comparison = context;
    count_wrong(comparison, finding);
    finding->units = &comparison->test_run->units;
    json_put_text(finding_details(finding), "test", comparison->test_run->test->name);
    json_put_u64(finding_details(finding), "lane", comparison->lane);
    json_put(finding_details(finding), "operation", NULL);
    TEXT_FORMAT(finding->message,
                "%" PRIu64 " of %" PRIu64 " digests were wrong, the first in lane %u",
                finding->mismatches, finding->spread.compared, comparison->lane);
    return true;
}

static bool reference_holds(void *context)
{
    const TestRun *test_run = ((const Comparison *)context)->test_run;
    const Trace *first = test_run->space->traces;
    AUTO_FREE Trace *again = xcalloc(MAX_LANES, sizeof *again);
    test_predict(test_run->test, &test_run->inputs, NO_LIMIT, test_run->sampled, again);
    for (uint32_t lane = 0; lane < test_run->space->lanes; lane++)
        if (again[lane].digest != first[lane].digest ||
            again[lane].sample.result != first[lane].sample.result)
            return false;
    return true;
}

/* Launches as far as that result. Returns the lane's first output that is wrong by then, or NULL.
 */
static const Output *find_wrong_by(TestRun *test_run, uint32_t lane, uint32_t result)
{
    const Workspace *space = test_run->space;
    if (!session_ok(space->run->session) || !launch_run(test_run, result + 1, result) ||
        !launch_expect(test_run, result + 1, result))
        return NULL;
    for (uint32_t group = 0; group < space->groups; group++)
        if (launch_is_wrong(test_run, group, lane))
            return &space->outputs[(size_t)group * space->lanes + lane];
    return NULL;
}

static void name_operation(Finding *finding, const Operation *operation, uint32_t expected,
                           uint32_t actual)
{
    json_t *json = json_object(), *operands = json_array();
    TEXT_FORMAT(finding->message, "%s, where %s (", finding->message, operation->name);
    for (size_t i = 0; i < operation->n_operands; i++) {
        const uint64_t bits = operation->operands[i];
        json_array_append_new(operands, bits_to_json(bits, bits >> 32 ? 8 : 4));
        TEXT_FORMAT(finding->message, "%s%s0x%" PRIx64, finding->message, i ? ", " : "", bits);
    }
    TEXT_FORMAT(finding->message, "%s) gave 0x%08x instead of 0x%08x", finding->message, actual,
                expected);
    json_put_text(json, "name", operation->name);
    json_put(json, "operands", operands);
    sample_put_bits(json, sizeof actual, expected, actual);
    json_put(finding_details(finding), "operation", json);
}

/* Halves the results until one is left. If the fault comes and goes, that one may be right, and
 * then none is named. */
static void examine(void *context, Finding *finding)
{
    const Comparison *comparison = context;
    const Workspace *space = comparison->test_run->space;
    const uint32_t lane = comparison->lane;
    TestRun search = *comparison->test_run; /* the finding refers to the first launch's units */
    units_init(&search.units, space->run->session, comparison->test_run->units.kind);
    uint32_t first = 0;
    for (uint32_t last = comparison->n_results - 1; first < last;) {
        const uint32_t middle = first + (last - first) / 2;
        if (find_wrong_by(&search, lane, middle))
            last = middle;
        else
            first = middle + 1;
    }
    const Output *wrong = find_wrong_by(&search, lane, first);
    const Operation *operation = &space->traces[lane].sample;
    const Output expected = space->expected[lane];
    if (wrong && wrong->sample != expected.sample)
        name_operation(finding, operation, expected.sample, wrong->sample);
    else if (wrong && wrong->digest == expected.digest) /* the majority is out of bounds */
        name_operation(finding, operation, operation->result, wrong->sample);
    units_clear(&search.units);
}

static uint64_t count_results(const Workspace *space)
{
    uint64_t count = 0;
    for (uint32_t lane = 0; lane < space->lanes; lane++)
        count += space->traces[lane].count;
    return count * space->groups;
}

static void conclude(TestRun *test_run, CheckOutcome outcome, const Finding *finding)
{
    if (outcome == CHECK_WRONG) {
        test_run->mismatches = finding->mismatches;
        part_conclude(&test_run->part, OUTCOME_FAIL, "%s", finding->message);
    } else if (outcome == CHECK_EXCUSED)
        part_conclude(&test_run->part, OUTCOME_UNSUPPORTED, "%s: %s",
                      finding->spread.copies == COPIES_AGREE
                          ? "it is wrong in the same way everywhere, so suspect the software"
                          : qualification_mismatch_text(test_run->space->run),
                      finding->message);
    else if (outcome == CHECK_HOST_UNSURE)
        part_conclude(&test_run->part, OUTCOME_ERROR, "the host's reference is in doubt");
}

bool check_launch(TestRun *test_run)
{
    Workspace *space = test_run->space;
    Rng rng = rng_stream(test_run->inputs.seed, test_run->inputs.launch);
    /* A vote is bounded by its sample, which may be any of its results. */
    const uint64_t n_sampled =
        (uint64_t)MAX(test_run->test->voted_results, 1) * test_run->inputs.rounds;
    test_run->sampled = (uint32_t)(rng_next(&rng) % n_sampled);
    if (!launch_run(test_run, NO_LIMIT, test_run->sampled))
        return false;
    if (!launch_expect(test_run, NO_LIMIT, test_run->sampled)) {
        part_conclude(&test_run->part, OUTCOME_UNSUPPORTED,
                      "no majority of %d compute units could vote%s%s", VOTERS_NEEDED,
                      test_run->units.why_no_ids ? ": there are no unit ids, as " : "",
                      test_run->units.why_no_ids ? test_run->units.why_no_ids : "");
        return false;
    }
    const uint64_t operations = count_results(space) * test_run->passes;
    test_run->operations += operations;
    Comparison comparison = {.test_run = test_run};
    /* Each launch has new operands, so code that has passed may yet meet a compiler's bug. In a
     * test of memory, though, all work-groups share a fault too. */
    const Check check = {compare,
                         reference_holds,
                         examine,
                         &comparison,
                         .outputs = operations,
                         .size = space->replay_size,
                         .launch = test_run->inputs.launch,
                         .subject = test_run->test->name,
                         .is_first_launch = true,
                         .part = test_run->fingerprint,
                         .never_qualifies = !(test_run->test->flags & TEST_HAS_LARGE_INPUTS)};
    AUTO_FINDING Finding finding = {0};
    const CheckOutcome outcome = verify(space->run, &check, &finding);
    conclude(test_run, outcome, &finding);
    return outcome == CHECK_RIGHT;
}
