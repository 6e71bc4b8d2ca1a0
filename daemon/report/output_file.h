/* The file that --output names. */
#pragma once

#include "base/error.h"

typedef enum OutputFormat {
    OUTPUT_JSON,
    OUTPUT_CSV,
    OUTPUT_MARKDOWN,
    OUTPUT_HTML,
} OutputFormat;

/* By the path's ending, in any letter case. JSON if it is none that we know. */
OutputFormat output_format_of(const char *path);

/* `pattern` with the host's name for each %h. The caller frees it. */
char *output_path_for(const char *pattern, const char *host);

/* For asking before a long run. */
bool output_check(const char *path, Error *error);

/* Whole or not at all. */
bool output_save(const char *path, const char *text, Error *error);
