/* Allocation that cannot fail, scope-bound cleanup, and a few arithmetic helpers. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define DIV_ROUND_UP(a, b) (((a) + (b)-1) / (b))
#define SWAP(a, b)                         \
    do {                                   \
        const __typeof__(a) swapped = (a); \
        (a) = (b);                         \
        (b) = swapped;                     \
    } while (0)
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* A list of strings, up to a NULL. */
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define AUTO_FREE __attribute__((cleanup(free_indirect)))
#define AUTO_CLOSE __attribute__((cleanup(close_indirect)))

static inline void free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_indirect(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

typedef union FloatBits {
    float value;
    uint32_t bits;
} FloatBits;

static inline uint32_t float_to_bits(float value)
{
    return (FloatBits){.value = value}.bits;
}

static inline float float_from_bits(uint32_t bits)
{
    return (FloatBits){.bits = bits}.value;
}

/* These end the process when memory runs out: every size is bounded, so no caller could do
 * better than a restart. */
void *xcalloc(size_t count, size_t size);
void *xreallocarray(void *array, size_t count, size_t size);
void *xmemdup(const void *array, size_t count, size_t size);
char *xstrdup(const char *text);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

/* The position of `name` in `names`, or -1. `name` may be NULL. */
int name_lookup(const char *const *names, size_t count, const char *name);
#define NAME_LOOKUP(names, name) name_lookup(names, ARRAY_SIZE(names), name)
