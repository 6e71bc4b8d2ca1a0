/* The number formats that matrix engines take, and their bit patterns. Nothing here touches a
 * device. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum Format {
    FORMAT_FP64,
    FORMAT_FP32,
    FORMAT_TF32, /* stored as fp32, with the low 13 bits clear */
    FORMAT_FP16,
    FORMAT_BF16,
    FORMAT_INT8,
    FORMAT_FP8_OCP,  /* e4m3fn */
    FORMAT_FP8_FNUZ, /* e4m3fnuz: the same bits mean half as much, and -0 is NaN */
    N_FORMATS,
} Format;

/* As the capabilities are spelled. */
extern const char *const format_names[N_FORMATS];

size_t format_bytes(Format format);

/* Of a product's outputs: double for fp64, int32_t for int8, and float for the rest. */
size_t format_sum_bytes(Format format);

/* `capabilities` has a bit for each Capability. Every device has fp32. */
bool format_is_among(Format format, uint32_t capabilities);

/* The format holds every integer from minus this to this. */
uint64_t format_largest_integer(Format format);

/* The largest x for which a sum of `k` products of integers from -x to x is exact in any order, on
 * every known matrix engine but gfx11's floating-point one. 0 if `k` is too long even for 1. For
 * FP8 it allows for Ada's and Hopper's accumulators, which keep 14 bits. */
uint32_t format_exact_range(Format format, uint32_t k);

/* The exponents of a float format's binades that hold only normal numbers. */
int format_least_exponent(Format format);
int format_most_exponent(Format format);

/* Rounds to nearest, ties to even. What is too large becomes infinity, or NaN in FP8, which has
 * none; int8 saturates, and takes NaN as 0. */
uint64_t format_encode(Format format, double value);
double format_decode(Format format, uint64_t bits);

/* The same for a product's outputs. An int8 product's sum must fit an int32_t. */
uint64_t format_encode_sum(Format format, double sum);
double format_decode_sum(Format format, uint64_t bits);

/* The bits of element `index` in an array of a product's outputs. */
uint64_t format_load_sum(Format format, const void *array, size_t index);
void format_store_sum(Format format, void *array, size_t index, uint64_t bits);

/* Encodes `value` as element `index` of a packed, little-endian array. */
void format_store(Format format, void *array, size_t index, double value);
