/* What the instruction tests share. The host puts unit.cl before this file and one test after it,
 * and sets LANES, the size of a work-group, and SHARED_WORDS.
 *
 * Every work-group runs the test on the same inputs. A test passes each result to note(), which
 * folds it into the lane's digest by a step that is one-to-one, so no single error can vanish.
 *
 *     operand w of round r = inputs[(r * OPERANDS + w) * LANES + lane]
 *     outputs[group * LANES + lane] = (the digest of the first `limit` results, result `sampled`)
 *
 * Those two let the host search for the first wrong result with the very code that went wrong. */
#pragma OPENCL FP_CONTRACT OFF

#if defined(__NVPTX__) || defined(__NV_CL_C_VERSION) || defined(cl_nv_pragma_unroll)
#define IS_PTX
#endif

#define OPERANDS 8
#define SCRATCH_WORDS (8 * LANES) /* for each work-group */
#define INLINE static inline __attribute__((always_inline))

typedef struct Trace {
    uint digest, sample, count, limit, sampled;
} Trace;

INLINE void note(Trace *trace, uint result)
{
    const uint mixed = (trace->digest ^ result) * 0x9e3779b1u;
    trace->digest = trace->count < trace->limit ? mixed << 13 | mixed >> 19 : trace->digest;
    trace->sample = trace->count++ == trace->sampled ? result : trace->sample;
}

INLINE void note_wide(Trace *trace, ulong result)
{
    note(trace, (uint)result);
    note(trace, (uint)(result >> 32));
}

#define OPERAND(w) inputs[(round * OPERANDS + (w)) * LANES + lane]
#define WIDE_OPERAND(w) upsample(OPERAND((w) + 1), OPERAND(w))
#define EACH_ROUND for (uint round = 0; round < rounds; round++)

#define TEST                                                                                \
    INLINE void test(Trace *trace, const __global uint *inputs, uint n_inputs, uint rounds, \
                     uint lane, __local uint *shared, __global uint *scratch)
TEST;

#if defined(SUB_GROUPS) && defined(cl_intel_required_subgroup_size)
#define SUB_GROUP_ATTRIBUTE __attribute__((intel_reqd_sub_group_size(32)))
#elif defined(SUB_GROUP) /* half as many threads on Intel's GPUs, with 256 registers each */
#define SUB_GROUP_ATTRIBUTE \
    __attribute__((intel_reqd_sub_group_size(SUB_GROUP), annotate("num-thread-per-eu 4")))
#else
#define SUB_GROUP_ATTRIBUTE
#endif

/* The digests of all passes are added. `zero` keeps the compiler from doing only one. */
__kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) SUB_GROUP_ATTRIBUTE void
instructions(uint n_inputs, uint rounds, uint passes, uint zero, uint limit, uint sampled,
             const __global uint *inputs, __global uint2 *outputs, __global uint *scratch,
             __global uint *units)
{
    __local uint shared[SHARED_WORDS];
    const uint group = get_group_id(0), lane = get_local_id(0);
    unit_enter(units, group);
    uint2 output = 0;
    for (uint pass = 0; pass < passes; pass++) {
        Trace trace = {1, 0, 0, limit, sampled};
        test(&trace, inputs + pass * zero, n_inputs, rounds, lane, shared,
             scratch + (size_t)group * SCRATCH_WORDS);
        output = (uint2)(output.x + trace.digest, trace.sample);
    }
    outputs[(size_t)group * LANES + lane] = output;
    unit_leave(units, group);
}
