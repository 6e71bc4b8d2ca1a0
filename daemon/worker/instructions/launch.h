/* One instruction test on one device: its launches, and what they should have given. */
#pragma once

#include "worker/harness/compute_units.h"
#include "worker/harness/qualification.h"
#include "worker/instructions/test.h"

#define VOTERS_NEEDED 3 /* distinct compute units */

/* Of one lane of one work-group. */
typedef struct Output {
    uint32_t digest, sample;
} Output;

/* What the tests of a run use in turn. */
typedef struct Workspace {
    Run *run;
    uint32_t size, lanes, groups;
    uint32_t replay_size; /* the probe's own `size`, for the evidence */
    DeviceBuffer output_buffer, scratch;
    Output *outputs;            /* of the last launch */
    Trace traces[MAX_LANES];    /* the host's answer to it */
    Output expected[MAX_LANES]; /* the same, or the majority's */
} Workspace;

typedef struct TestRun {
    const InstructionTest *test;
    Workspace *space;
    Part part;
    Kernel kernel;
    uint64_t fingerprint;
    ComputeUnits units;
    Inputs inputs;
    Scratch input_buffer;
    uint32_t passes; /* odd, so that adding their digests loses nothing */
    uint32_t sampled;
    double seconds; /* of the last launch */
    uint64_t operations, mismatches;
} TestRun;

/* These two are false if the device reported an error. */
bool launch_write_inputs(TestRun *test_run, uint32_t launch);

/* Reads the outputs last, so that a mismatch can be reported without another wait. */
bool launch_run(TestRun *test_run, uint32_t limit, uint32_t sampled);

/* Sets `traces` and `expected` for that launch. False if a vote has no majority. */
bool launch_expect(TestRun *test_run, uint32_t limit, uint32_t sampled);

/* Of the last launch. A vote misses what all units share, so the host's answer bounds it too. */
bool launch_is_wrong(const TestRun *test_run, uint32_t group, uint32_t lane);
