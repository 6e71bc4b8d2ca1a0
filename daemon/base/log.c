#include "base/log.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>

const char *const log_level_names[N_LOG_LEVELS] = {"error", "warning", "info", "debug"};

/* The one mutable global: handing a logger to every function would cost more than it explains. */
static LogLevel threshold = LOG_LEVEL_INFO;

void log_set_level(LogLevel level)
{
    threshold = level;
}

/* systemd names the journal's stream by device and inode, so a redirected stderr differs. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    char ours[48];
    TEXT_FORMAT(ours, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return text_equal(stream, ours);
}

void log_at(LogLevel level, const char *format, ...)
{
    static const int priorities[N_LOG_LEVELS] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};
    if (level > threshold)
        return;

    char line[1024];
    va_list args;
    va_start(args, format);
    text_vformat(line, sizeof line, format, args);
    va_end(args);

    if (stderr_is_journal())
        fprintf(stderr, "<%d>%s\n", priorities[level], line);
    else
        fprintf(stderr, "%s: %s\n", log_level_names[level], line);
}
