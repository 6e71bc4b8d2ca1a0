/* Printing for people. Everything goes through text_clean(), so a server's text stays text. */
#pragma once

#include "base/json.h"
#include "base/quantity.h"
#include "base/table.h"

/* The width that all of these keep within: the terminal's, or 0 if stdout is none. */
size_t output_width(void);

/* A paragraph on stdout, after any blank lines and indentation that `format` begins with. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);

/* A command to paste into a shell. */
void say_command(const char *indent, const char *format, ...) PRINTF_LIKE(2, 3);

void output_table(Table *table, const char *indent);

/* A cell with a status, an outcome or a class, in its colour on a terminal. */
void output_state(Table *table, const char *state);

/* "-" for what is not known. */
const char *text_or_dash(const json_t *object, const char *key);
ShortText output_seconds(const json_t *object, const char *key);
ShortText output_amount(const json_t *object, const char *key, const char *unit);

/* How long ago an RFC 3339 time was. */
ShortText output_since(const json_t *object, const char *key);

/* The first two are local on a terminal, and RFC 3339 in a pipe. */
typedef enum TimeStyle {
    TIME_IN_TABLE, /* whose title gives the zone */
    TIME_WITH_ZONE,
    TIME_IN_UTC, /* for a reader elsewhere */
} TimeStyle;

ShortText output_time(const json_t *object, const char *key, TimeStyle style);

/* The strings of an array, with commas between. The caller frees it. */
char *output_list(const json_t *array);

/* A copy of an array of devices, worst first. The caller releases it. */
json_t *output_worst_first(const json_t *devices);
