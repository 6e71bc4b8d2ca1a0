#include "worker/probe/evidence.h"

static void put_bits(json_t *object, const char *key, uint32_t bits)
{
    json_put(object, key, json_sprintf("0x%08x", bits));
}

static json_t *samples_to_json(const Mismatch *mismatch)
{
    json_t *samples = json_array();
    for (size_t i = 0; mismatch && i < MIN(mismatch->count, MISMATCH_SAMPLES); i++) {
        const WrongOutput *wrong = &mismatch->first[i];
        json_t *sample = json_object();
        json_put_u64(sample, "row", wrong->row);
        json_put_u64(sample, "column", wrong->column);
        put_bits(sample, "expected", wrong->expected);
        put_bits(sample, "actual", wrong->actual);
        json_array_append_new(samples, sample);
    }
    return samples;
}

/* Whether a compiler could be the cause: wrong in the same way everywhere, and from the first
 * launch at this shape. Over a clean C, that means every digest. */
static bool is_systematic(const Run *run, const Launch *launch, const Mismatch *mismatch)
{
    if (!mismatch || launch->index > 0)
        return false;
    return mismatch->count ? mismatch->uniform : launch->wrong_rows == run->series.shape.m;
}

json_t *evidence_new(const Run *run, const Launch *launch, const Mismatch *mismatch)
{
    const Shape shape = run->series.shape;
    json_t *evidence = json_object();
    json_put_u64_string(evidence, "seed", run->series.seed);
    json_put_text(evidence, "pattern", pattern_names[run->series.kind]);
    json_put_u64(evidence, "size", shape.m);
    json_put_u64(evidence, "depth", shape.k);
    json_put_u64(evidence, "launch", launch->index);
    json_put(
        evidence, "offsets",
        json_pack("[I, I]", (json_int_t)launch->offsets.row, (json_int_t)launch->offsets.column));
    json_put_text(evidence, "kernel", gemm_name(exact_gemm(run->exact)));
    json_put_u64(evidence, "wrong_rows", launch->wrong_rows);
    json_put(evidence, "wrong_outputs",
             mismatch ? json_integer((json_int_t)mismatch->count) : NULL);
    json_put(evidence, "first", samples_to_json(mismatch));
    json_put_bool(evidence, "systematic", is_systematic(run, launch, mismatch));
    json_put_u64_string(evidence, "signature", mismatch ? mismatch->signature : 0);
    return evidence;
}
