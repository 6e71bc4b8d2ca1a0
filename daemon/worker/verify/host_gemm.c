/* C is made a tile at a time. A tile's sums are independent, and so hide each other's latency. */
#include "worker/verify/host_gemm.h"

#include "base/util.h"

#include <math.h>
#include <string.h>

#define TILE_ROWS 6
#define LANES HOST_PRODUCT_LANES

/* What one tile multiplies. Rows past the edge repeat the last one, and their sums are dropped. */
typedef struct Tile {
    const float *rows[TILE_ROWS];
    const float *columns; /* k x LANES, packed so that they stay in the first cache */
    size_t k;
} Tile;

typedef union Sums {
    float fp32[TILE_ROWS][LANES];
    double fp64[TILE_ROWS][LANES];
} Sums;

/* `sums` starts zeroed. */
typedef void SumTile(Tile tile, Sums *sums);

static void sum_fp32(Tile tile, Sums *restrict sums)
{
    for (size_t x = 0; x < tile.k; x++)
        for (size_t r = 0; r < TILE_ROWS; r++)
            for (size_t j = 0; j < LANES; j++)
                sums->fp32[r][j] =
                    fmaf(tile.rows[r][x], tile.columns[x * LANES + j], sums->fp32[r][j]);
}

static void sum_fp64(Tile tile, Sums *restrict sums)
{
    for (size_t x = 0; x < tile.k; x++)
        for (size_t r = 0; r < TILE_ROWS; r++)
            for (size_t j = 0; j < LANES; j++)
                sums->fp64[r][j] += (double)tile.rows[r][x] * tile.columns[x * LANES + j];
}

#if defined(__x86_64__)
#include <immintrin.h>

WITH_FMA static void sum_fp32_avx2(Tile tile, Sums *sums)
{
    __m256 rows[TILE_ROWS] = {0};
    for (size_t x = 0; x < tile.k; x++) {
        const __m256 b = _mm256_loadu_ps(tile.columns + x * LANES);
#pragma GCC unroll 6
        for (size_t r = 0; r < TILE_ROWS; r++)
            rows[r] = _mm256_fmadd_ps(_mm256_set1_ps(tile.rows[r][x]), b, rows[r]);
    }
#pragma GCC unroll 6
    for (size_t r = 0; r < TILE_ROWS; r++)
        _mm256_storeu_ps(sums->fp32[r], rows[r]);
}

/* A double holds the product of two floats exactly, so fusing changes no bit. */
WITH_FMA static void sum_fp64_avx2(Tile tile, Sums *sums)
{
    __m256d left[TILE_ROWS] = {0}, right[TILE_ROWS] = {0};
    for (size_t x = 0; x < tile.k; x++) {
        const __m256 b = _mm256_loadu_ps(tile.columns + x * LANES);
        const __m256d b_left = _mm256_cvtps_pd(_mm256_castps256_ps128(b));
        const __m256d b_right = _mm256_cvtps_pd(_mm256_extractf128_ps(b, 1));
#pragma GCC unroll 6
        for (size_t r = 0; r < TILE_ROWS; r++) {
            const __m256d a = _mm256_cvtps_pd(_mm_set1_ps(tile.rows[r][x]));
            left[r] = _mm256_fmadd_pd(a, b_left, left[r]);
            right[r] = _mm256_fmadd_pd(a, b_right, right[r]);
        }
    }
#pragma GCC unroll 6
    for (size_t r = 0; r < TILE_ROWS; r++) {
        _mm256_storeu_pd(sums->fp64[r], left[r]);
        _mm256_storeu_pd(sums->fp64[r] + LANES / 2, right[r]);
    }
}
#endif

/* `width` is the size of one sum. */
static void multiply(Factors factors, SumTile *sum_tile, size_t width, char *out)
{
    const Shape shape = factors.shape;
    AUTO_FREE float *packed = xcalloc(shape.k, LANES * sizeof *packed);
    for (size_t j = 0; j < shape.n; j += LANES) {
        for (size_t x = 0; x < shape.k; x++)
            memcpy(packed + x * LANES, factors.b + x * factors.b_stride + j,
                   LANES * sizeof *packed);
        for (size_t i = 0; i < shape.m; i += TILE_ROWS) {
            Tile tile = {.columns = packed, .k = shape.k};
            for (size_t r = 0; r < TILE_ROWS; r++)
                tile.rows[r] = factors.a + MIN(i + r, shape.m - 1) * shape.k;
            Sums sums = {.fp64 = {{0}}};
            sum_tile(tile, &sums);
            for (size_t r = 0; r < MIN(TILE_ROWS, shape.m - i); r++)
                memcpy(out + ((i + r) * shape.n + j) * width,
                       (const char *)&sums + r * LANES * width, MIN(LANES, shape.n - j) * width);
        }
    }
}

void host_product_fp32(Factors factors, uint32_t *out)
{
    multiply(factors, FASTEST(sum_fp32), sizeof *out, (char *)out);
}

void host_product_fp64(Factors factors, double *out)
{
    multiply(factors, FASTEST(sum_fp64), sizeof *out, (char *)out);
}
