/* One line a message on stderr, with its priority attached when stderr is the journal. */
#pragma once

#include "base/util.h"

#include <stdbool.h>

typedef enum LogLevel {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG,
    N_LOG_LEVELS,
} LogLevel;

extern const char *const log_level_names[N_LOG_LEVELS];

/* Call before any thread starts. */
void log_set_level(LogLevel level);

void log_at(LogLevel level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_error(...) log_at(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_at(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)
