/* Why something failed, as one line for a person: what went wrong and what to do next. */
#pragma once

#include "base/text.h"

typedef struct Error {
    char text[512];
} Error;

/* Sets the text and yields false, for `return FAIL(error, ...)`. */
#define FAIL(error, ...) (TEXT_FORMAT((error)->text, __VA_ARGS__), false)
