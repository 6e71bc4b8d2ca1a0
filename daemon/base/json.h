/* What we add to jansson: unknown facts as null, and fields read without fuss. */
#pragma once

#include "base/text.h"

#include <jansson.h>
#include <stdint.h>

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* Twelve digits keep a microsecond in a week, and print 0.1 as 0.1. */
#define JSON_DIGITS JSON_REAL_PRECISION(12)

/* null for empty text, for 0, and for a number that is not finite. */
json_t *json_text_or_null(const char *text);
json_t *json_count_or_null(uint64_t count);
json_t *json_real_or_null(double number);

/* A field that is absent, negative or of another type reads as "", 0 or false. */
const char *json_get_text(const json_t *object, const char *key);
uint64_t json_get_u64(const json_t *object, const char *key);
uint32_t json_get_u32(const json_t *object, const char *key);
double json_get_real(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);

/* For seeds and hashes, which travel as decimal strings because JSON numbers lose bits. */
json_t *json_u64_string(uint64_t number);
uint64_t json_get_u64_string(const json_t *object, const char *key);
