/* The exact check: runs a GEMM on a pattern, in any format, and compares every bit of its output.
 *
 * A series is launches at one shape. Its n-th launch depends only on the pattern and on n, which is
 * what lets a mismatch be replayed. Failures follow run.h. */
#pragma once

#include "worker/gemm/gemm.h"
#include "worker/gemm/pattern.h"
#include "worker/verify/rows.h"
#include "worker/verify/verify.h"

/* What only queued launches need: see queue.h. */
typedef struct QueueState {
    Timings alone;    /* of the first launches that were not queued */
    Scratch c, units; /* the second of each, for the launch that runs while the first is checked */
    Pinned digests;   /* of two launches */
    size_t pinned_rows; /* of one */
    uint64_t launches;  /* in all series */
} QueueState;

typedef struct Series {
    Run *run;
    Rows *rows;
    uint64_t memory_bytes; /* for series_fits() */
    Gemm *gemm;            /* borrowed; the caller sets it, and may change it between series */

    Pattern *pattern;
    Shape shape;
    double max_launch_flops; /* see GemmProblem */
    uint64_t *weights;
    uint32_t launches;
    bool is_redrawn;          /* so an earlier pattern of this kind and shape was right */
    ExpectedProduct expected; /* of the last launch */
    const uint64_t *digests;  /* likewise, if it was queued and they have been read */
    uint64_t announced_bytes; /* to the sensors */
    QueueState queue;
} Series;

/* Part of the run's start-up. The run owns the result. */
Series *series_build(Run *run, uint64_t memory_bytes);

/* Whether the product's buffers fit the allocation limit and `share` of the memory. */
bool series_fits(const Series *series, Format format, Shape shape, double share);

/* Begins another series, and takes over the pattern. */
bool series_begin(Series *series, Pattern *pattern, Shape shape, double max_launch_flops);

/* Begins again at the same shape, on another pattern of the same kind. */
bool series_redraw(Series *series, Pattern *pattern);

/* Fills the inputs and multiplies them. `timings` may be NULL. */
bool series_launch(Series *series, Timings *timings);

/* For verify(), after each launch. */
Check series_check(Series *series);

/* For queue.c: queues the filling of the next launch's inputs, and says what to multiply. */
bool series_fill_next(Series *series, DeviceEvent *ret_event, GemmProblem *ret);
size_t series_row_bytes(const Series *series); /* of C */

/* Holds a pattern's vote on up to `count` rows of its first product, and at least one period. */
bool series_vote(Pattern *pattern, Session *session, DeviceBuffer c, Shape shape, size_t count);
