/* The gemm probe: our kernel beside the platform's library, over a list of shapes. */
#include "model/acceptance/coverage.h"
#include "worker/channel.h"
#include "worker/probes/gemm/comparison.h"

#include <math.h>

/* For the default shapes. An operator's own get the whole timeout. */
#define BUDGET_SECONDS 60.0
#define SHARED_BUDGET_SECONDS 6.0 /* on a device that is also the host's processor or memory */

static const ShapeList default_shapes = {9,
                                         {
                                             {1024, 1024, 1024},
                                             {2048, 2048, 2048},
                                             {4096, 4096, 4096},
                                             {8192, 8192, 8192},
                                             {16384, 16384, 16384},
                                             {32768, 32768, 32768},
                                             {1024, 2145, 1024},
                                             {6144, 12288, 12288},
                                             {802816, 192, 768},
                                         }};

/* A pinned size keeps the shapes with that many rows, or else stands for a cube. */
static ShapeList shapes_of(const Job *job)
{
    ShapeList given;
    Error error;
    const ShapeList *all = shapes_parse(json_get_text(job->options, "shapes"), &given, &error)
                               ? &given
                               : &default_shapes;
    if (!job->size || !job->size_is_pinned)
        return *all;
    const uint32_t size = (uint32_t)job->size;
    ShapeList kept = {0};
    for (uint32_t i = 0; i < all->count; i++)
        if (all->items[i].m == size)
            kept.items[kept.count++] = all->items[i];
    return kept.count ? kept : (ShapeList){1, {shape_cube(size)}};
}

static double flops_of(const ShapeResult *entry)
{
    return shape_flops(entry->product.shape);
}

static ShapeListText name_of(const ShapeResult *entry)
{
    return shapes_format(&(ShapeList){1, {entry->product.shape}});
}

/* The smallest first, so that each one's speed says whether the next fits the time. */
static void order_by_work(ShapeResult *entries, size_t count, ShapeResult **out)
{
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at > 0 && flops_of(out[at - 1]) > flops_of(&entries[i]); at--)
            out[at] = out[at - 1];
        out[at] = &entries[i];
    }
}

static json_t *entry_to_json(const ShapeResult *entry)
{
    json_t *json = json_object();
    json_put_text(json, "shape", name_of(entry).text);
    json_put_text(json, "outcome", outcome_names[entry->outcome]);
    json_put_text(json, "format", format_names[entry->product.format]);
    json_put_text(json, "kernel", entry->kernel);
    json_put_real(json, "gflops", flops_of(entry) / entry->seconds / 1e9);
    json_put_text(json, "library", entry->library);
    json_put_real(json, "library_gflops", flops_of(entry) / entry->library_seconds / 1e9);
    json_put_real(json, "seconds", entry->seconds);
    json_put_real(json, "library_seconds", entry->library_seconds);
    json_put_real(json, "speedup", entry->library_seconds / entry->seconds);
    json_put_real(json, "max_abs_error", entry->difference.max);
    json_put_real(json, "mean_abs_error", entry->difference.mean);
    json_put_text(json, "message", entry->message);
    return json;
}

static bool was_measured(const ShapeResult *entry)
{
    return !isnan(entry->seconds) || !isnan(entry->library_seconds);
}

/* A remembered size comes first, or a slowed device would change baseline. Next, one that gives
 * both sides a baseline. */
static int rank_of(const ShapeResult *entry, uint64_t size)
{
    return 2 * (entry->product.shape.m == size) + !isnan(entry->seconds + entry->library_seconds);
}

/* The largest that ran, of the best rank. */
static const ShapeResult *headline_of(ShapeResult *const *ordered, size_t count, uint64_t size)
{
    const ShapeResult *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (was_measured(ordered[i]) && (!best || rank_of(ordered[i], size) >= rank_of(best, size)))
            best = ordered[i];
    return best;
}

/* CLBlast is only a yardstick, since no training job uses it. */
static void note_gaps(Run *run, ShapeResult *const *ordered, size_t count,
                      const ShapeResult *headline)
{
    bool library_ran = false;
    for (size_t i = 0; i < count; i++) {
        library_ran |= !isnan(ordered[i]->library_seconds);
        if (ordered[i]->outcome == OUTCOME_UNSUPPORTED)
            coverage_note_gap(&run->result, "%s: %s", name_of(ordered[i]).text,
                              ordered[i]->message);
    }
    if (!library_ran && session_native_kind(run->facts) != NATIVE_NONE)
        coverage_note_gap(&run->result, "the vendor's library: %s", headline->message);
    if (headline->product.format == FORMAT_FP32 && facts_have_matrix_engine(run->facts))
        coverage_note_gap(&run->result, "the matrix engine: the products ran in fp32");
}

static void conclude(Run *run, ShapeResult *const *ordered, size_t count)
{
    const ShapeResult *headline = headline_of(ordered, count, run->job->size);
    if (!headline) {
        const ShapeResult *cause = NULL;
        for (size_t i = count; i-- > 0;)
            if (ordered[i]->outcome == OUTCOME_UNSUPPORTED || (i == 0 && !cause))
                cause = ordered[i];
        if (cause)
            run_conclude(run, cause->outcome, "no shape ran; at %s, %s", name_of(cause).text,
                         cause->message);
        return;
    }
    const char *format = format_names[headline->product.format];
    const double gflops = flops_of(headline) / headline->seconds / 1e9;
    const double library_gflops = flops_of(headline) / headline->library_seconds / 1e9;
    json_t *values = run->result.values;
    json_put(values, "kernel",
             json_sprintf("%s/%s/%s", name_of(headline).text, format, headline->kernel));
    json_put_text(values, "inputs", "fractions");
    json_put_text(values, "format", format);
    json_put_text(values, "library", headline->library);
    json_put_u64(values, "size", headline->product.shape.m);
    json_put_real(values, "gflops", gflops);
    json_put_real(values, "library_gflops", library_gflops);

    size_t n_passed = 0;
    const ShapeResult *noted = headline;
    for (size_t i = 0; i < count; i++) {
        n_passed += ordered[i]->outcome == OUTCOME_PASS;
        if (!*noted->message && ordered[i]->outcome == OUTCOME_UNSUPPORTED)
            noted = ordered[i];
    }
    char own[48] = "", library[96] = "";
    if (!isnan(gflops))
        TEXT_FORMAT(own, ", ours %.1f GFLOP/s", gflops);
    if (!isnan(library_gflops))
        TEXT_FORMAT(library, ", %s %.1f GFLOP/s", headline->library, library_gflops);
    run_conclude(run, OUTCOME_PASS, "%zu of %zu shapes exact; at %s in %s%s%s%s%s", n_passed, count,
                 name_of(headline).text, format, own, library, *noted->message ? "; " : "",
                 noted->message);
    note_gaps(run, ordered, count, headline);
}

static double seconds_for(const Run *run, const ShapeResult *entry)
{
    const Job *job = run->job;
    if (*json_get_text(job->options, "shapes") || entry->product.shape.m == job->size)
        return run_seconds_left(run);
    const double budget =
        run->session->limits.shares_host_memory ? SHARED_BUDGET_SECONDS : BUDGET_SECONDS;
    return MIN(budget - run_seconds(run), run_seconds_left(run));
}

static void run_shapes(Comparison *comparison, ShapeResult *const *ordered, size_t count)
{
    bool goes_on = true;
    for (size_t i = 0; i < count; i++) {
        ShapeResult *entry = ordered[i];
        if (!goes_on) {
            entry->outcome = OUTCOME_SKIPPED;
            TEXT_COPY(entry->message, "an earlier shape ended the probe");
            continue;
        }
        /* However slow the device, the smallest shape gets what the timeout allows. */
        goes_on = comparison_run(comparison, entry,
                                 i == 0 ? run_seconds_left(comparison->run)
                                        : seconds_for(comparison->run, entry));
        channel_progress((double)(i + 1) / (double)count);
    }
}

void probe_gemm(Run *run)
{
    const ShapeList shapes = shapes_of(run->job);
    ShapeResult entries[MAX_SHAPES], *ordered[MAX_SHAPES] = {0};
    Comparison comparison = comparison_open(run);
    if (run->result.outcome != OUTCOME_PASS || !session_ok(run->session))
        return;
    for (size_t i = 0; i < shapes.count; i++)
        entries[i] = comparison_plan(&comparison, shapes.items[i]);
    order_by_work(entries, shapes.count, ordered);
    for (size_t i = 0; i < shapes.count; i++)
        comparison_calibrate(&comparison, ordered[i]);

    run_start(run, comparison.sides[SIDE_OWN].implementation->name);
    run_shapes(&comparison, ordered, shapes.count);

    json_t *list = json_array();
    for (size_t i = 0; i < shapes.count; i++)
        json_array_append_new(list, entry_to_json(&entries[i]));
    json_put(run->result.values, "shapes", list);
    if (run->result.outcome == OUTCOME_PASS && session_ok(run->session))
        conclude(run, ordered, shapes.count);
}
