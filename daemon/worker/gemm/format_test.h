/* The matrix kernel in one format: its launches, and what a wrong one means.
 *
 * Screening gives every work-group the same tile: of integers, of full mantissas, and then of lines
 * in different exponent bands. A wrong lane layout or a compiler's bug spoils all those tiles
 * alike, and a faulty unit only its own, which is how the two are told apart. Full-size products
 * follow: exact ones of integers, and then the timed ones, of full mantissas, on which the
 * work-groups vote. */
#pragma once

#include "worker/gemm/series.h"
#include "worker/harness/measure.h"
#include "worker/harness/qualification.h"

#define FORMAT_TEST_SMALLEST_SIZE 256 /* that the probe chooses */

/* Recorded seeds depend on these numbers. */
typedef enum Phase {
    PHASE_SAME_INTEGERS,
    PHASE_SAME_MANTISSAS,
    PHASE_INTEGERS,
    PHASE_SAME_BANDS,
    PHASE_MANTISSAS,
    N_PHASES,
} Phase;

/* Set the first four, and zero the rest. */
typedef struct FormatTest {
    Format format;
    Series *series;  /* which formats may share */
    uint32_t size;   /* of the full-size products; 0 until it is chosen */
    bool is_partial; /* it leaves out a phase, so it must not qualify the kernel for others */

    MatrixEngine engine;
    Gemm *gemm;
    Part part;
    Phase phase;
    bool has_launched;
    uint64_t mismatches;
    double screening_flops_per_second; /* a low estimate */
    Measurement measurement;
    double gflops;
} FormatTest;

/* These do nothing for a format that is no longer a pass. They return false if the whole probe must
 * end, as in run.h. The first failure concludes the run, but the other formats may go on, to show
 * whether the fault is in one precision only. */
bool format_test_build(FormatTest *test);
bool format_test_screen(FormatTest *test);

/* After screening: the full-size products, as `step` of the probe's `n_steps`. */
bool format_test_time(FormatTest *test, uint32_t step, uint32_t n_steps);

/* After screening: whether a full-size product would fit, and take at most that long. */
bool format_test_suits(const FormatTest *test, uint32_t size, double seconds);

/* In place of all that, for a kernel that has qualified: one exact launch over the exponent bands,
 * and full mantissas for that long, or for the job's iterations. */
bool format_test_sample(FormatTest *test, double seconds);

/* For a loop of the caller's own, after screening. The first begins the full mantissas on the run's
 * seed, and may be called again. The second makes up to `room` launches, and returns how many. Both
 * give 0, with the format concluded, unless all was right. */
bool format_test_draw(FormatTest *test);
uint32_t format_test_queue(FormatTest *test, uint32_t room, Timings *timings);
