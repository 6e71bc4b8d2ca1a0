/* What we add to jansson: fields written and read without fuss, and unknown facts as null. */
#pragma once

#include "base/text.h"

#include <jansson.h>
#include <stdint.h>

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* Twelve digits keep a microsecond in a week, and print 0.1 as 0.1. */
#define JSON_DIGITS JSON_REAL_PRECISION(12)

/* Declares `item` for each element of `array`, which may be NULL. `break` does not end it. */
#define JSON_EACH(item, array)                                                  \
    for (size_t item##_at = 0; item##_at < json_array_size(array); item##_at++) \
        for (json_t * (item) = json_array_get(array, item##_at); item; (item) = NULL)

/* json_put() takes over the caller's reference; json_put_shared() adds one. NULL is null. */
void json_put(json_t *object, const char *key, json_t *value);
void json_put_shared(json_t *object, const char *key, json_t *value);
void json_put_text(json_t *object, const char *key, const char *text);   /* "" is null */
void json_put_real(json_t *object, const char *key, double number);      /* so is NaN */
void json_put_nonzero(json_t *object, const char *key, uint64_t number); /* so is 0 */
void json_put_u64(json_t *object, const char *key, uint64_t number);
void json_put_bool(json_t *object, const char *key, bool value);

/* Appends to the array under `key`, which it adds if need be. Takes over the reference. */
void json_append_to(json_t *object, const char *key, json_t *value);

/* A field that is absent, negative or of another type reads as "", 0, false or NULL. */
const char *json_get_text(const json_t *object, const char *key);
uint64_t json_get_u64(const json_t *object, const char *key);
uint32_t json_get_u32(const json_t *object, const char *key);
double json_get_real(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);
json_t *json_get_object(const json_t *object, const char *key);

/* For seeds and hashes, which travel as decimal strings because JSON numbers lose bits. */
void json_put_u64_string(json_t *object, const char *key, uint64_t number);
uint64_t json_get_u64_string(const json_t *object, const char *key);

/* An array of strings, and back. Reading leaves out what is no string, and cleans the rest. */
json_t *json_from_texts(const TextList *texts);
TextList json_to_texts(const json_t *array);

/* An array of names[n] for each bit n that is set. */
json_t *json_names_of_bits(const char *const *names, size_t count, uint32_t bits);
