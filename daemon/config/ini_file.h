/* Reads a file of [sections] and "key = value" lines that a person wrote. A file either means what
 * it appears to, or is refused with its line. */
#pragma once

#include "base/error.h"

typedef struct IniPair {
    const char *section; /* empty before the first heading */
    const char *key;
    char *value; /* the handler may change it */
    bool has_semicolon_comment;
} IniPair;

typedef bool (*IniHandler)(const IniPair *pair, void *context, Error *error);

/* `named_by` is the flag or setting that gave the path. */
bool ini_read_file(const char *path, const char *named_by, IniHandler handler, void *context,
                   Error *error);
