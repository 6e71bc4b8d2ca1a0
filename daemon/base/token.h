/* The bearer token that grants control access over TCP. */
#pragma once

#include "base/error.h"

/* Never empty. The caller frees it. NULL on failure. */
char *token_read(const char *path, Error *error);
