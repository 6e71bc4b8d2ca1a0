/* The precision probe: a checked and timed product in each number format that the device has, on
 * its matrix engine if there is one. */
#include "base/strbuf.h"
#include "model/acceptance/coverage.h"
#include "worker/gemm/format_test.h"

#define LARGEST_CHOSEN_SIZE 4096
#define PRODUCT_SECONDS 0.1 /* at the chosen size, in the slowest format */

typedef struct Precision {
    Run *run;
    uint32_t count;
    FormatTest tests[N_FORMATS];
} Precision;

#define EACH_TEST(test, probe) \
    for (FormatTest * (test) = (probe)->tests; (test) < (probe)->tests + (probe)->count; (test)++)

static uint32_t choose_size(Precision *probe)
{
    uint32_t size = FORMAT_TEST_SMALLEST_SIZE;
    for (; size < LARGEST_CHOSEN_SIZE; size *= 2)
        EACH_TEST (test, probe)
            if (test->part.outcome == OUTCOME_PASS &&
                !format_test_suits(test, 2 * size, PRODUCT_SECONDS))
                return size;
    return size;
}

static bool test_formats(Precision *probe)
{
    Run *run = probe->run;
    Series *series = series_build(run, run_memory_bytes(run));
    EACH_TEST (test, probe) {
        test->series = series;
        if (!series || !format_test_build(test))
            return false;
    }
    run_start(run, "matrix" MATRIX_REVISION);
    EACH_TEST (test, probe)
        if (!format_test_screen(test))
            return false;
    const uint32_t size = run->job->size ? (uint32_t)run->job->size : choose_size(probe);
    EACH_TEST (test, probe) {
        test->size = size;
        if (!format_test_time(test, (uint32_t)(test - probe->tests), probe->count))
            return false;
    }
    return true;
}

static json_t *test_to_json(const FormatTest *test)
{
    const MatrixEngine *engine = &test->engine;
    const bool passed = test->part.outcome == OUTCOME_PASS;
    json_t *entry = json_object();
    json_put_text(entry, "format", format_names[test->format]);
    json_put_text(entry, "outcome", outcome_names[test->part.outcome]);
    json_put_text(entry, "engine", engine->name ? engine->name : "");
    json_put(entry, "tile",
             engine->name ? json_sprintf("%ux%u", engine->tile_rows, engine->tile_columns) : NULL);
    json_put(entry, "gflops", passed ? json_real(test->gflops) : NULL);
    json_put_text(entry, "timer", passed ? timings_timer(test->measurement.timers) : "");
    json_put_u64(entry, "iterations", test->measurement.timers->count);
    json_put_u64(entry, "mismatches", test->mismatches);
    json_put_nonzero(entry, "units_covered", test->gemm ? test->gemm->units.n_covered : 0);
    json_put_text(entry, "message", test->part.message);
    return entry;
}

static void report_formats(Precision *probe)
{
    json_t *formats = json_array();
    EACH_TEST (test, probe) {
        if (test->part.outcome == OUTCOME_PASS && test->gflops == 0)
            part_conclude(&test->part, OUTCOME_SKIPPED,
                          "the probe ended before this format was done");
        json_array_append_new(formats, test_to_json(test));
    }
    json_put(probe->run->result.values, "formats", formats);
    if (probe->tests->series)
        json_put_u64(probe->run->result.values, "queued_launches",
                     probe->tests->series->queue.launches);
    json_put_text(probe->run->result.values, "inputs", "full_mantissa");
    json_put_nonzero(probe->run->result.values, "size", probe->tests->size);
}

static FormatTest *first_with(Precision *probe, Outcome outcome)
{
    EACH_TEST (test, probe)
        if (test->part.outcome == outcome)
            return test;
    return NULL;
}

/* Adds such as "; unsupported: bf16, int8" to the message, or nothing. */
static void name_formats(Precision *probe, Outcome outcome, const char *label)
{
    Result *result = &probe->run->result;
    const FormatTest *first = first_with(probe, outcome);
    if (first)
        TEXT_FORMAT(result->message, "%s; %s:", result->message, label);
    EACH_TEST (test, probe)
        if (test->part.outcome == outcome)
            TEXT_FORMAT(result->message, "%s%s %s", result->message, test == first ? "" : ",",
                        format_names[test->format]);
}

static void note_gaps(Precision *probe)
{
    Run *run = probe->run;
    bool used_engine = false;
    EACH_TEST (test, probe) {
        if (test->part.outcome != OUTCOME_PASS) {
            coverage_note_gap(&run->result, "%s: %s", format_names[test->format],
                              test->part.message);
            continue;
        }
        used_engine |= !matrix_engine_is_vector(&test->engine);
        if (test->engine.is_widened)
            coverage_note_widened(&run->result, format_names[test->format]);
    }
    if (!used_engine && facts_have_matrix_engine(run->facts))
        coverage_note_gap(&run->result, "the matrix engine: no format ran on it");
}

static void conclude_as_pass(Precision *probe)
{
    const ComputeUnits *least_covered = &first_with(probe, OUTCOME_PASS)->gemm->units;
    AUTO_STRBUF StrBuf speeds = {0};
    bool was_cut_short = false;
    EACH_TEST (test, probe) {
        if (test->part.outcome != OUTCOME_PASS)
            continue;
        strbuf_printf(&speeds, "%s%s %.1f (%s)", speeds.length ? ", " : "",
                      format_names[test->format], test->gflops, test->engine.name);
        was_cut_short |= test->measurement.was_cut_short;
        if (test->gemm->units.n_covered < least_covered->n_covered)
            least_covered = &test->gemm->units;
    }
    run_conclude(probe->run, OUTCOME_PASS, "GFLOP/s of checked products of size %u: %s%s",
                 probe->tests->size, strbuf_text(&speeds), was_cut_short ? MEASURE_CUT_SHORT : "");
    units_report_pass(least_covered, &probe->run->result);
    name_formats(probe, OUTCOME_UNSUPPORTED, "unsupported");
    name_formats(probe, OUTCOME_SKIPPED, "skipped");
    note_gaps(probe);
}

static void conclude(Precision *probe)
{
    Run *run = probe->run;
    if (run->result.outcome == OUTCOME_FAIL) {
        name_formats(probe, OUTCOME_FAIL, "failed");
        name_formats(probe, OUTCOME_PASS, "passed");
    } else if (first_with(probe, OUTCOME_PASS))
        conclude_as_pass(probe);
    else {
        const FormatTest *skipped =
            run->result.disabled ? NULL : first_with(probe, OUTCOME_SKIPPED);
        const FormatTest *cause = skipped ? skipped : probe->tests;
        run_conclude(run, cause->part.outcome, "no format could be tested; %s: %s",
                     format_names[cause->format], cause->part.message);
    }
}

void probe_precision(Run *run)
{
    Precision probe = {.run = run};
    for (Format format = 0; format < N_FORMATS; format++)
        if (format != FORMAT_FP32 && format_is_among(format, facts_capabilities(run->facts)))
            probe.tests[probe.count++] = (FormatTest){format, .size = (uint32_t)run->job->size};
    if (probe.count == 0) {
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "this device is not known to have any format but fp32, which the correctness "
                     "probe checks; set probe.precision.interval to off");
        if (!facts_have_matrix_engine(run->facts))
            coverage_note_nothing_to_test(&run->result);
        return;
    }

    const bool finished = test_formats(&probe);
    report_formats(&probe);
    if (finished)
        conclude(&probe);
    EACH_TEST (test, &probe)
        measurement_clear(&test->measurement);
}
