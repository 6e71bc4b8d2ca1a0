/* The one table of matrix instructions: which a device has for a format, and how the matrix kernel
 * is tiled round it. kernels/matrix_layout.cl and matrix.cl define the terms. */
#pragma once

#include "model/facts.h"
#include "worker/backend/session.h"
#include "worker/verify/format.h"

#define MATRIX_SLAB_BYTES 64 /* as SLAB in matrix_layout.cl */

/* Ends the kernel's name. It changes with the kernel's speed, so that baselines start afresh. */
#define MATRIX_REVISION "-v2"

typedef struct MatrixEngine {
    Format format;
    const char *name; /* of the hardware that really does the work, such as "mma.sync-fp16" */
    bool is_inexact;  /* or not known to be exact, even on small integers */
    bool is_widened;  /* the instruction turns its operands into a wider format */
    uint32_t tile_rows, tile_columns;
    uint32_t group; /* work-items */
    char options[200];
} MatrixEngine;

/* False if the device has no way to multiply in that format within its limits. */
bool matrix_engine_choose(const Session *session, const DeviceFacts *facts, Format format,
                          MatrixEngine *ret);

/* Whether it runs on the ordinary vector units. */
bool matrix_engine_is_vector(const MatrixEngine *engine);

/* As format_exact_range(), for this engine. */
uint32_t matrix_engine_range(const MatrixEngine *engine, uint32_t k);

/* Of a row of A or a column of B, which the kernel takes in whole slabs. */
size_t matrix_line_bytes(Format format, uint32_t k);
