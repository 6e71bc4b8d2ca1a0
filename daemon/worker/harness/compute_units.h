/* The host's side of kernels/unit.cl: which physical units ran a kernel's work-groups, and which
 * of them a wrong output came from.
 *
 *     units_init(&units, session, kind);
 *     units_build(), which compiles units_source(kernel) with unit_options(units.kind)
 *     for each launch: units_prepare(); launch with `units.buffer.memory`; units_collect()
 *     on a pass: units_report()
 *     on a mismatch: units_blame() for each wrong output; units_explain()
 *
 * Ids that make no sense are dropped, with the cause. */
#pragma once

#include "model/result.h"
#include "worker/backend/session.h"

typedef enum UnitKind {
    UNIT_NONE,
    UNIT_SMID,
    UNIT_GCN,
    UNIT_XCC,
    UNIT_RDNA,
    N_UNIT_KINDS,
} UnitKind;

/* `arch` is as in DeviceFacts. */
UnitKind unit_kind_of(const char *arch);

/* Such as "-DUNIT_SMID", or "". */
const char *unit_options(UnitKind kind);

/* kernels/unit.cl, followed by the kernel. The caller frees it. */
char *units_source(const char *kernel_source);

typedef struct UnitRecord {
    uint32_t entered, left;
} UnitRecord;

typedef struct ComputeUnits {
    Session *session;
    UnitKind kind;
    const char *why_no_ids; /* why there are no ids; static, or NULL while there are */
    bool is_inert;          /* the compiler has left the vendor's code out */
    Scratch buffer;         /* for unit_enter() and unit_leave(), after units_prepare() */

    /* Of the last launch, for each work-group. */
    size_t n_groups;
    UnitRecord *records;
    uint64_t *wrong_outputs;

    /* The distinct ids of all launches, in ascending order. */
    uint32_t n_covered;
    uint32_t *covered;
} ComputeUnits;

/* Clearing suits a zeroed one too. */
void units_init(ComputeUnits *units, Session *session, UnitKind kind);
void units_clear(ComputeUnits *units);

/* Makes the kind UNIT_NONE. `why` is static, and completes "there are no unit ids, as ...". */
void units_give_up(ComputeUnits *units, const char *why);

/* Calls `compile`, and if that fails with ids, gives them up and calls it again. */
bool units_build(ComputeUnits *units, bool (*compile)(void *context), void *context);

/* Before and after a launch whose work-groups number themselves from 0. Both wait for the queue,
 * so keep them out of what is timed. False if the device reported an error. */
bool units_prepare(ComputeUnits *units, size_t n_groups);
bool units_collect(ComputeUnits *units);

/* Sets `units`, `units_covered` (null without ids) and `no_unit_ids` (the cause, or null). The
 * second also adds "; 130 of 132 SMs took part" to the message, if there are ids. */
void units_report(const ComputeUnits *units, json_t *values);
void units_report_pass(const ComputeUnits *units, Result *result);

/* How many distinct units ran those work-groups of the last launch that are marked. */
uint32_t units_count_among(const ComputeUnits *units, const bool *is_marked);

/* Counts wrong outputs against a work-group of the last launch. units_collect() zeroes the counts.
 */
void units_blame(ComputeUnits *units, size_t group, uint64_t outputs);

/* After units_blame(): whether the damage is as wide as a wrong lane layout or a compiler's bug
 * makes it, and wider than one unit could. The counts are of what has been compared. */
bool units_all_went_wrong(const ComputeUnits *units, size_t n_groups, uint64_t n_outputs);

/* For a failed result that has its evidence. Adds "; all 37 wrong outputs came from SM 41" to the
 * message, and to the evidence: `attribution` (those words), `units` and `work_groups` (the worst
 * few of each, with their `wrong_outputs`), `wrong_units`, `wrong_work_groups` and `no_unit_ids`.
 */
void units_explain(const ComputeUnits *units, Result *result);
