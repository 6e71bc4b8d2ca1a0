/* What native.c, which fakes the runtimes, shares with blas.c, which fakes the libraries on them.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

json_t *config(const char *key);
json_int_t number(const json_t *object, const char *key);
bool says(const json_t *fault, const char *key, const char *text);

/* The fault, if it strikes this call. */
const json_t *fault_in(const char *function);

#define STATUS ((unsigned)number(fault_in(__func__), "code"))

/* Aborts unless the stream is the current device's, and so is that memory. */
void assert_on_stream(const void *stream, const void *address, size_t bytes);

/* As a kernel that faults: the stream reports `status` from now on. */
void fail_stream(void *stream, unsigned status);
