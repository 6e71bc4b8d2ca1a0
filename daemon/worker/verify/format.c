#include "worker/verify/format.h"

#include "base/util.h"
#include "model/capability.h"

#include <math.h>
#include <string.h>

const char *const format_names[N_FORMATS] = {"fp64", "fp32", "tf32",    "fp16",
                                             "bf16", "int8", "fp8_ocp", "fp8_fnuz"};

typedef struct Encoding {
    size_t bytes;
    Capability capability;
    int sum_bits; /* the significant bits that the poorest accumulator keeps */
    int mantissa_bits;

    /* The rest is for floats of up to 32 bits. The patterns leave out the padding. */
    int exponent_bits, bias, padding_bits;
    uint32_t largest, infinity, nan; /* an infinity of 0 means that there is none */
} Encoding;

static const Encoding encodings[N_FORMATS] = {
    [FORMAT_FP64] = {8, CAPABILITY_FP64, 53, .mantissa_bits = 52, .bias = 1023},
    [FORMAT_FP32] = {4, N_CAPABILITIES, 24, 23, 8, 127, 0, 0x7f7fffff, 0x7f800000, 0x7fc00000},
    [FORMAT_TF32] = {4, CAPABILITY_TF32, 24, 10, 8, 127, 13, 0x3fbff, 0x3fc00, 0x3fe00},
    [FORMAT_FP16] = {2, CAPABILITY_FP16, 24, 10, 5, 15, 0, 0x7bff, 0x7c00, 0x7e00},
    [FORMAT_BF16] = {2, CAPABILITY_BF16, 24, 7, 8, 127, 0, 0x7f7f, 0x7f80, 0x7fc0},
    [FORMAT_INT8] = {1, CAPABILITY_INT8, .sum_bits = 31},
    [FORMAT_FP8_OCP] = {1, CAPABILITY_FP8_OCP, 14, 3, 4, 7, 0, 0x7e, 0, 0x7f},
    [FORMAT_FP8_FNUZ] = {1, CAPABILITY_FP8_FNUZ, 14, 3, 4, 8, 0, 0x7f, 0, 0x80},
};

size_t format_bytes(Format format)
{
    return encodings[format].bytes;
}

size_t format_sum_bytes(Format format)
{
    return format == FORMAT_FP64 ? sizeof(double) : sizeof(float);
}

bool format_is_among(Format format, uint32_t capabilities)
{
    return format == FORMAT_FP32 || (capabilities >> encodings[format].capability & 1);
}

uint64_t format_largest_integer(Format format)
{
    return format == FORMAT_INT8 ? INT8_MAX : UINT64_C(2) << encodings[format].mantissa_bits;
}

uint32_t format_exact_range(Format format, uint32_t k)
{
    const uint64_t largest_product = ((UINT64_C(1) << encodings[format].sum_bits) - 1) / MAX(k, 1);
    uint64_t range = (uint64_t)sqrt((double)largest_product);
    range -= range * range > largest_product;
    return (uint32_t)MIN(range, format_largest_integer(format));
}

int format_least_exponent(Format format)
{
    return 1 - encodings[format].bias;
}

int format_most_exponent(Format format)
{
    return format == FORMAT_FP8_FNUZ ? 7 : encodings[format].bias;
}

static uint32_t sign_bit(const Encoding *encoding)
{
    return 1U << (encoding->exponent_bits + encoding->mantissa_bits);
}

static uint32_t encode_float(const Encoding *encoding, double value)
{
    if (isnan(value))
        return encoding->nan;
    const uint32_t sign = signbit(value) ? sign_bit(encoding) : 0;
    const uint32_t overflow = sign | (encoding->infinity ? encoding->infinity : encoding->nan);
    if (isinf(value))
        return overflow;

    /* Patterns count upwards in steps of one last place, so a mantissa that rounds up carries into
     * the exponent, and subnormals need no case of their own. */
    const int lowest = 1 - encoding->bias;
    const int exponent = value == 0 ? lowest : MAX(ilogb(value), lowest);
    const double steps = nearbyint(ldexp(fabs(value), encoding->mantissa_bits - exponent));
    const uint64_t magnitude =
        ((uint64_t)(exponent - lowest) << encoding->mantissa_bits) + (uint64_t)steps;
    if (magnitude > encoding->largest)
        return overflow;
    const uint32_t bits = sign | (uint32_t)magnitude;
    return bits == encoding->nan ? 0 : bits;
}

static double decode_float(const Encoding *encoding, uint32_t bits)
{
    const uint32_t magnitude = bits & (sign_bit(encoding) - 1);
    const double sign = bits & sign_bit(encoding) ? -1 : 1;
    if (bits == encoding->nan)
        return NAN;
    if (magnitude > encoding->largest)
        return magnitude == encoding->infinity ? sign * INFINITY : NAN;

    const uint32_t above_lowest = MAX(magnitude >> encoding->mantissa_bits, 1) - 1;
    return sign * ldexp(magnitude - (above_lowest << encoding->mantissa_bits),
                        (int)above_lowest + 1 - encoding->bias - encoding->mantissa_bits);
}

uint64_t format_encode(Format format, double value)
{
    if (format == FORMAT_FP64) {
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        return bits;
    }
    if (format == FORMAT_INT8)
        return isnan(value) ? 0 : (uint8_t)(int)nearbyint(fmin(fmax(value, INT8_MIN), INT8_MAX));
    return (uint64_t)encode_float(&encodings[format], value) << encodings[format].padding_bits;
}

double format_decode(Format format, uint64_t bits)
{
    if (format == FORMAT_FP64) {
        double value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    if (format == FORMAT_INT8)
        return (int8_t)bits;
    return decode_float(&encodings[format], (uint32_t)bits >> encodings[format].padding_bits);
}

uint64_t format_encode_sum(Format format, double sum)
{
    if (format == FORMAT_INT8)
        return (uint32_t)(int32_t)sum;
    return format_encode(format == FORMAT_FP64 ? FORMAT_FP64 : FORMAT_FP32, sum);
}

double format_decode_sum(Format format, uint64_t bits)
{
    if (format == FORMAT_INT8)
        return (int32_t)bits;
    return format_decode(format == FORMAT_FP64 ? FORMAT_FP64 : FORMAT_FP32, bits);
}

uint64_t format_load_sum(Format format, const void *array, size_t index)
{
    uint64_t wide;
    uint32_t narrow;
    if (format == FORMAT_FP64) {
        memcpy(&wide, (const char *)array + index * sizeof wide, sizeof wide);
        return wide;
    }
    memcpy(&narrow, (const char *)array + index * sizeof narrow, sizeof narrow);
    return narrow;
}

void format_store_sum(Format format, void *array, size_t index, uint64_t bits)
{
    if (format == FORMAT_FP64)
        ((uint64_t *)array)[index] = bits;
    else
        ((uint32_t *)array)[index] = (uint32_t)bits;
}

void format_store(Format format, void *array, size_t index, double value)
{
    const size_t bytes = format_bytes(format);
    const uint64_t bits = format_encode(format, value);
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)array)[index * bytes + i] = (uint8_t)(bits >> 8 * i);
}
