#include "worker/probes/gemm/comparison.h"

#include "base/quantity.h"
#include "model/capability.h"
#include "worker/harness/qualification.h"
#include "worker/stop.h"

#include <math.h>

#define MEMORY_SHARE 0.8 /* of what is free */
/* What a library may hold for as long as it is open: a context, its kernels and a workspace. */
#define RESIDENT_BYTES (768 * MIB)
#define FIRST_CALIBRATION_SIZE 256
#define LAST_CALIBRATION_SIZE 4096
#define CALIBRATION_SECONDS 0.01   /* a shorter launch says little about the device's speed */
#define QUICK_SECONDS 0.25         /* a shape that seems to take no more needs no better estimate */
#define LIBRARY_LAUNCH_SECONDS 1.0 /* drivers kill long launches, and a library's cannot be cut */

/* The fastest first. */
static const Format engine_formats[] = {FORMAT_FP8_OCP, FORMAT_FP8_FNUZ, FORMAT_INT8,
                                        FORMAT_BF16,    FORMAT_FP16,     FORMAT_FP32};

/* Around a library's start and its choice of kernels. That code never qualifies, since its
 * fingerprint cannot name the version. */
static bool begin_library_start_up(const Run *run)
{
    return qualification_begin(run, FINGERPRINT_OF(run, "gemm", "starting the library"));
}

/* For a product that the side has not planned before. Ours qualifies its builds by itself. */
static bool plan_anew(const Run *run, Implementation *implementation, Product product)
{
    if (!implementation->gemm)
        begin_library_start_up(run); /* it was opened, so it is not disabled */
    const bool ok = implementation_plan(implementation, product);
    qualification_end();
    return ok;
}

Comparison comparison_open(Run *run)
{
    Comparison comparison = {
        .run = run,
        .no_library = {"the library: " QUALIFICATION_DISABLED_TEXT},
        .memory_bytes = (uint64_t)(MEMORY_SHARE * (double)run_memory_bytes(run)),
        .host_bytes = run_host_memory_bytes(run),
    };
    run_enter_stage(run, STAGE_BUILD);
    sensor_thread_expect_memory(run->sensor_thread, RESIDENT_BYTES);
    if (begin_library_start_up(run))
        comparison.sides[SIDE_LIBRARY].implementation =
            session_native_kind(&run->members[0].facts) == NATIVE_NONE
                ? clblast_open(run, &comparison.no_library)
                : lt_open(run, &comparison.no_library);
    qualification_end();
    /* Last, since the library may reopen the run's device. */
    comparison.sides[SIDE_OWN].implementation = own_open(run);
    return comparison;
}

static void note(ShapeResult *entry, const Implementation *about, const char *text)
{
    TEXT_FORMAT(entry->message, "%s%s%s%s%s", entry->message, *entry->message ? "; " : "",
                about ? implementation_label(about) : "", about ? ": " : "", text);
}

static bool is_worth_trying(const Run *run, Product product)
{
    const uint32_t capabilities = facts_capabilities(run->facts);
    return format_exact_range(product.format, product.shape.k) > 0 &&
           (product.format == FORMAT_FP32 || (facts_have_matrix_engine(run->facts) &&
                                              format_is_among(product.format, capabilities)));
}

/* The fastest format that both can check exactly; failing that, the fastest that ours can. */
ShapeResult comparison_plan(Comparison *comparison, Shape shape)
{
    Implementation *own = comparison->sides[SIDE_OWN].implementation;
    Implementation *library = comparison->sides[SIDE_LIBRARY].implementation;
    ShapeResult refusals = {{shape, FORMAT_FP32},
                            OUTCOME_UNSUPPORTED,
                            .seconds = NAN,
                            .library_seconds = NAN,
                            .difference = {NAN, NAN}};
    ShapeResult alone = refusals;
    for (size_t i = 0; i < ARRAY_SIZE(engine_formats); i++) {
        const Product product = {shape, engine_formats[i]};
        stop_if_asked();
        if (!is_worth_trying(comparison->run, product))
            continue;
        if (!implementation_plan(own, product)) {
            TEXT_FORMAT(refusals.message, "our %s kernel: %.200s", format_names[product.format],
                        own->session.error_text);
            continue;
        }
        if (own->gemm->engine.is_inexact)
            continue;
        ShapeResult entry = refusals;
        entry.product = product;
        entry.outcome = OUTCOME_PASS;
        if (library && plan_anew(comparison->run, library, product)) {
            TEXT_COPY(entry.library, library->name);
            return entry;
        }
        if (alone.outcome != OUTCOME_PASS) {
            alone = entry;
            note(&alone, library,
                 library ? library->session.error_text : comparison->no_library.text);
        }
        if (!library)
            break;
    }
    if (!*refusals.message)
        TEXT_COPY(refusals.message, "no format keeps so long a sum exact; lower K");
    return alone.outcome == OUTCOME_PASS ? alone : refusals;
}

static size_t count_sides(const ShapeResult *entry)
{
    return *entry->library ? N_SIDES : 1;
}

/* For the planned product. */
static bool fits(const Comparison *comparison, const Implementation *implementation)
{
    for (Operand operand = 0; operand < N_OPERANDS; operand++)
        if (implementation_bytes(implementation, operand) >
            implementation->session.limits.max_alloc_bytes)
            return false;
    return implementation_total_bytes(implementation) <= comparison->memory_bytes &&
           operands_host_bytes(implementation->product) <= comparison->host_bytes;
}

/* A library picks its kernel by the shape, so one that passed at another vouches for nothing. */
static uint64_t fingerprint_of(const Run *run, const Implementation *implementation)
{
    const Product product = implementation->product;
    const ShapeList shape = {implementation->gemm ? 0 : 1, {product.shape}};
    return FINGERPRINT_OF(run, "gemm", implementation->name,
                          format_u64(implementation->identity).text, format_names[product.format],
                          shapes_format(&shape).text);
}

/* Runs the side's planned product, and learns its speed. False if it is disabled. */
static bool execute(Run *run, Side *side, TimedRun *timed, double limit_seconds)
{
    Implementation *implementation = side->implementation;
    timed->run = run;
    timed->implementation = implementation;
    timed->fingerprint = fingerprint_of(run, implementation);
    if (!qualification_begin(run, timed->fingerprint))
        return false;
    const uint64_t bytes = implementation_total_bytes(implementation);
    sensor_thread_expect_memory(run->sensor_thread, RESIDENT_BYTES + bytes);
    if (timed_run_execute(timed, limit_seconds) != CHECK_DEVICE_ERROR) {
        const double per_byte = timed->host_seconds / (double)bytes;
        const double speed = shape_flops(implementation->product.shape) / timed->seconds;
        implementation->flops_per_second = fmax(implementation->flops_per_second, speed);
        if (side->host_seconds_per_byte == 0 || per_byte < side->host_seconds_per_byte)
            side->host_seconds_per_byte = per_byte;
    }
    qualification_end();
    return true;
}

static Outcome judge_error(const TimedRun *timed)
{
    const Session *session = &timed->implementation->session;
    if (session_lacks_memory(session))
        return OUTCOME_SKIPPED;
    if ((session->failure != SESSION_FAILED && session->failure != SESSION_NO_RESOURCES) ||
        qualification_excuses_error(timed->run, timed->fingerprint, true))
        return OUTCOME_UNSUPPORTED;
    session_fail(timed->run->session, SESSION_FAILED, "%s: %s",
                 implementation_label(timed->implementation), session->error_text);
    return OUTCOME_ERROR;
}

/* A right cube qualifies a library for that cube. Ours qualifies for all shapes at once, which
 * takes a listed one. */
static void calibrate(Comparison *comparison, Side *side, Format format, uint32_t size)
{
    Run *run = comparison->run;
    const Product product = {shape_cube(size), format};
    side->calibration_size = size;
    side->calibration_seconds = INFINITY;
    if (!session_ok(run->session) || !plan_anew(run, side->implementation, product) ||
        !fits(comparison, side->implementation))
        return;
    AUTO_OPERANDS Operands operands = operands_make(product, run->job->seed);
    TimedRun timed = {.operands = &operands, .is_calibration = true};
    if (!execute(run, side, &timed, INFINITY))
        return;
    if (timed.outcome == CHECK_DEVICE_ERROR)
        judge_error(&timed);
    if (timed.outcome != CHECK_RIGHT)
        return;
    side->calibration_seconds = timed.seconds;
    if (!side->implementation->gemm)
        qualification_grant(run, timed.fingerprint);
}

void comparison_calibrate(Comparison *comparison, const ShapeResult *entry)
{
    const uint32_t size = (uint32_t)ceil(cbrt(shape_flops(entry->product.shape) / 2));
    for (size_t i = 0; i < count_sides(entry); i++)
        if (entry->outcome == OUTCOME_PASS && !comparison->sides[i].calibration_size)
            calibrate(comparison, &comparison->sides[i], entry->product.format,
                      MIN(size, FIRST_CALIBRATION_SIZE));
}

static double launch_seconds(const Implementation *implementation)
{
    const double speed = implementation->flops_per_second;
    return speed > 0 ? shape_flops(implementation->product.shape) / speed : 0;
}

/* One exact launch and one timed one. A small product understates a fast device, so before it calls
 * a shape too long it tries larger ones. Leaves the product planned. */
static double least_seconds(Comparison *comparison, Side *side, Product product, double allowed)
{
    for (Implementation *implementation = side->implementation;;) {
        implementation_plan(implementation, product);
        const double bytes = (double)implementation_total_bytes(implementation);
        const double seconds =
            2 * (launch_seconds(implementation) + side->host_seconds_per_byte * bytes);
        if (seconds <= MIN(allowed, QUICK_SECONDS) ||
            side->calibration_seconds > CALIBRATION_SECONDS ||
            side->calibration_size >= LAST_CALIBRATION_SIZE)
            return seconds;
        calibrate(comparison, side, product.format,
                  MAX(2 * side->calibration_size, FIRST_CALIBRATION_SIZE));
    }
}

static bool may_run(Comparison *comparison, ShapeResult *entry, double seconds)
{
    for (size_t i = 0; i < count_sides(entry); i++) {
        Implementation *implementation = comparison->sides[i].implementation;
        implementation_plan(implementation, entry->product);
        if (!fits(comparison, implementation)) {
            TEXT_FORMAT(entry->message, "its %s do not fit the free memory or the largest buffer",
                        format_size(implementation_total_bytes(implementation)).text);
            return false;
        }
    }
    double needed = 0;
    for (size_t i = 0; i < count_sides(entry); i++)
        needed += least_seconds(comparison, &comparison->sides[i], entry->product, seconds);
    if (needed > seconds) {
        TEXT_FORMAT(entry->message,
                    "it would take about %.0f s, with %.0f s of the time budget left; name it in "
                    "probe.gemm.shapes, or raise probe.gemm.timeout",
                    ceil(needed), fmax(floor(seconds), 0));
        return false;
    }
    const Implementation *library = comparison->sides[SIDE_LIBRARY].implementation;
    if (*entry->library && !comparison->run->session->limits.is_cpu &&
        launch_seconds(library) > LIBRARY_LAUNCH_SECONDS) {
        note(entry, library, "left out, since a driver may end so long a launch");
        *entry->library = '\0';
    }
    return true;
}

static Outcome run_side(Run *run, Side *side, ShapeResult *entry, TimedRun *timed, double seconds)
{
    if (!execute(run, side, timed, seconds)) {
        note(entry, side->implementation, QUALIFICATION_DISABLED_TEXT);
        return OUTCOME_UNSUPPORTED;
    }
    switch (timed->outcome) {
    case CHECK_RIGHT:
        qualification_grant(run, timed->fingerprint);
        if (timed->was_cut_short && run->job->iterations)
            note(entry, side->implementation, "stopped early to stay within the timeout");
        return OUTCOME_PASS;
    case CHECK_WRONG:
        TEXT_COPY(entry->message, run->result.message);
        return OUTCOME_FAIL;
    case CHECK_EXCUSED:
        note(entry, side->implementation, qualification_mismatch_text(run));
        return OUTCOME_UNSUPPORTED;
    case CHECK_HOST_UNSURE:
        return OUTCOME_ERROR;
    default:
        note(entry, side->implementation, side->implementation->session.error_text);
        return judge_error(timed);
    }
}

static bool ends_probe(Outcome outcome)
{
    return outcome == OUTCOME_FAIL || outcome == OUTCOME_ERROR;
}

bool comparison_run(Comparison *comparison, ShapeResult *entry, double seconds)
{
    Run *run = comparison->run;
    const double deadline = run_seconds(run) + seconds;
    if (entry->outcome == OUTCOME_PASS && !may_run(comparison, entry, seconds))
        entry->outcome = OUTCOME_SKIPPED;
    if (!session_ok(run->session)) { /* in a calibration */
        entry->outcome = OUTCOME_ERROR;
        TEXT_COPY(entry->message, run->session->error_text);
    }
    if (entry->outcome != OUTCOME_PASS)
        return !ends_probe(entry->outcome);

    AUTO_OPERANDS Operands operands = operands_make(entry->product, run->job->seed);
    TimedRun own = {.operands = &operands}, library = {.operands = &operands};
    TEXT_COPY(entry->kernel, comparison->sides[SIDE_OWN].implementation->name);
    entry->outcome = run_side(run, &comparison->sides[SIDE_OWN], entry, &own,
                              (deadline - run_seconds(run)) / (double)count_sides(entry));
    if (entry->outcome == OUTCOME_PASS) {
        entry->seconds = own.seconds;
        units_report(&own.implementation->gemm->units, run->result.values);
    }
    if (ends_probe(entry->outcome) || entry->outcome == OUTCOME_SKIPPED || !*entry->library)
        return !ends_probe(entry->outcome);

    const Outcome outcome = run_side(run, &comparison->sides[SIDE_LIBRARY], entry, &library,
                                     deadline - run_seconds(run));
    if (outcome == OUTCOME_PASS)
        entry->library_seconds = library.seconds;
    else if (outcome != OUTCOME_SKIPPED)
        entry->outcome = outcome;
    if (outcome == OUTCOME_PASS && entry->outcome == OUTCOME_PASS)
        entry->difference = timed_run_difference(&own, &library);
    return !ends_probe(outcome);
}
