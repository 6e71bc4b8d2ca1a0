/* The check of a GEMM whose inputs repeat a few rows and columns, in any format. Every output is
 * then a copy of an entry in one small product, the period, which the host has computed:
 *
 *     C[i][j] = period[(i + offsets.row) % period_rows][(j + offsets.column) % period_columns]
 */
#pragma once

#include "base/quantity.h"
#include "model/shapes.h"
#include "worker/verify/finding.h"
#include "worker/verify/format.h"

#define STAGING_BYTES (16 * MIB) /* of a matrix at a time, so that the host needs little memory */

typedef struct Offsets {
    uint32_t row, column;
} Offsets;

/* How a kernel shares out C: its tiles go evenly and in order to work-groups, along each side.
 * Work-groups are numbered row by row. */
typedef struct GemmLayout {
    uint32_t tile_rows, tile_columns;
    uint64_t tiles_down, tiles_across;
    uint64_t groups_down, groups_across;
} GemmLayout;

typedef struct ExpectedProduct {
    Format format;
    Shape shape;
    uint32_t period_rows, period_columns;
    const void *period; /* row-major, format_sum_bytes() each, as C is */
    Offsets offsets;
    bool allows_minus_zero; /* for +0, as a library may give */
    const double *bounds; /* on each entry's error, if the order of summation is unknown; or NULL */

    ComputeUnits
        *units; /* on which to blame wrong outputs; NULL if the work-groups are not known */
    GemmLayout layout;
} ExpectedProduct;

/* Where C[i][j] is in the period. */
size_t product_entry(const ExpectedProduct *product, uint32_t i, uint32_t j);

/* Fills `period_rows` digests: row i of C must have out[(i + offsets.row) % period_rows]. There is
 * a weight for each 32-bit word of a row. */
void product_digests(const ExpectedProduct *product, const uint64_t *weights, uint64_t *out);

/* Compares C with the period, a few rows at a time. */
typedef struct ProductScan ProductScan;

/* `product` must outlive it. The caller frees it with free(). */
ProductScan *product_scan_new(const ExpectedProduct *product);

/* Takes the next `count` rows. Adds their wrong outputs to the finding, and sets its spread and its
 * units from all the rows so far. */
void product_scan_rows(ProductScan *scan, const void *rows, uint32_t count, Finding *finding);

/* Reads C from where the scan has got to, and takes those rows. For a Check's compare(), it handles
 * stop requests and ends with the first piece that has a mismatch. For its examine(), it reads on
 * to the end. False after an error, which leaves the spread unknown. */
bool product_scan_read(ProductScan *scan, Session *session, DeviceBuffer c, bool is_examining,
                       Finding *finding);
