#include "supervisor/log_reader.h"

#include "base/clock.h"
#include "base/timer.h"
#include "core/health/kernel_log.h"
#include "supervisor/journal.h"
#include "supervisor/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_RECORD_BYTES 8192
#define POLL_USEC (250 * USEC_PER_MSEC) /* for a plain file, which epoll cannot watch */
#define CATCH_UP_USEC (5 * USEC_PER_SEC)
#define CHECK_USEC (10 * USEC_PER_SEC) /* for a log that failed, or could not be opened */

struct LogReader {
    sd_event *event;
    const Settings *settings;
    Node *node;
    void (*changed)(void *context);
    void *context;
    sd_event_source *timer;
    Lines *lines;
    bool is_file;
    bool has_backlog; /* it is reading what was logged before it opened the log */
    Journal *journal;
};

/* The log's clock is close to CLOCK_MONOTONIC, but drifts from it, so it dates only old lines. */
static uint64_t age_usec(const LogReader *reader)
{
    const uint64_t stamp_usec = reader->node->kernel_log.position.usec;
    const uint64_t now_usec = reader->has_backlog && stamp_usec ? clock_usec(CLOCK_MONOTONIC) : 0;
    return now_usec - MIN(stamp_usec, now_usec);
}

/* A single run cannot know what was done about an old line, so it judges those only if it is told
 * to. */
static bool ignores_line(const LogReader *reader)
{
    const Policy *policy = &reader->settings->policy;
    return reader->has_backlog && policy->once && !policy->is_strict;
}

static void on_text(const char *text, void *context)
{
    LogReader *reader = context;
    if (!ignores_line(reader) &&
        kernel_log_record_old(reader->node, text, age_usec(reader), clock_now()))
        reader->changed(reader->context);
}

static void on_record(const char *line, size_t length, bool whole, void *context)
{
    (void)length, (void)whole;
    LogReader *reader = context;
    const uint64_t lost = reader->node->kernel_log.lost;
    KernelRecord record;
    if (ignores_line(reader) || !kernel_record_parse(line, &record) ||
        !kernel_log_advance(reader->node, &record, clock_now()))
        return;
    if (reader->node->kernel_log.lost != lost)
        reader->changed(reader->context);
    if (record.from_kernel || reader->settings->accepts_user_lines)
        on_text(record.text, reader);
}

static void set_state(LogReader *reader, SourceState state, const char *message)
{
    Source *source = &reader->node->kernel_log.source;
    if (text_equal(source->message, message))
        return;
    *source = (Source){.name = "kernel_log", .state = state};
    TEXT_COPY(source->message, message);
    if (!reader->settings->policy.once) /* whose report says it */
        log_at(state == SOURCE_UP ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING, "kernel log: %s", message);
    reader->changed(reader->context);
}

/* Returns a negative errno on failure. */
static int open_records(LogReader *reader, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    /* Holding a FIFO's other end keeps it from ending whenever a writer leaves. */
    const int fd =
        open(path, (S_ISFIFO(status.st_mode) ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    reader->is_file = !watch_is_possible(fd);
    reader->lines =
        lines_new(reader->is_file ? NULL : reader->event, fd, MAX_RECORD_BYTES, on_record, reader);
    return 0;
}

static void report_failure(LogReader *reader, int code)
{
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message,
                "cannot read %s: %s, so Xid and driver errors go unseen; %s "
                "or the systemd-journal group, or set paths.kmsg=off",
                reader->settings->kmsg, strerror(code),
                reader->settings->policy.once ? "run it with root" : "give the daemon CAP_SYSLOG");
    set_state(reader, SOURCE_DOWN, message);
}

static void try_to_open(LogReader *reader)
{
    const char *path = reader->settings->kmsg;
    reader->has_backlog = true;
    const int r = open_records(reader, path);
    if (r < 0 && text_equal(path, "/dev/kmsg"))
        reader->journal = journal_open(reader->event, reader->node->boot_id,
                                       &reader->node->kernel_log.position, on_text, reader);
    AUTO_FREE char *message = xasprintf("reading %s", reader->journal ? "the journal" : path);
    if (reader->lines || reader->journal)
        set_state(reader, SOURCE_UP, message);
    else
        report_failure(reader, -r);
}

/* Returns whether there is more to read now. */
static bool read_some(LogReader *reader)
{
    if (!reader->lines && !reader->journal)
        try_to_open(reader);
    const bool more = reader->lines ? lines_catch_up(reader->lines)
                                    : reader->journal && journal_catch_up(reader->journal);
    if (reader->lines && lines_error(reader->lines)) {
        report_failure(reader, lines_error(reader->lines));
        lines_free(reader->lines);
        reader->lines = NULL;
    }
    reader->has_backlog &= more;
    if (!more && reader->node->kernel_log.is_behind) {
        reader->node->kernel_log.is_behind = false;
        reader->changed(reader->context);
    }
    return more;
}

static int on_timer(sd_event_source *source, uint64_t usec, void *context)
{
    (void)usec;
    LogReader *reader = context;
    const bool more = read_some(reader);
    timer_start(source, more ? 0 : reader->lines && reader->is_file ? POLL_USEC : CHECK_USEC);
    return 0;
}

static bool is_off(const LogReader *reader)
{
    return strcasecmp(reader->settings->kmsg, "off") == 0;
}

LogReader *log_reader_start(sd_event *event, const Settings *settings, Node *node,
                            void (*changed)(void *context), void *context)
{
    LogReader *reader = xcalloc(1, sizeof *reader);
    *reader = (LogReader){event,   settings,
                          node,    changed,
                          context, .timer = timer_new(event, CLOCK_MONOTONIC, on_timer, reader)};
    if (!is_off(reader))
        timer_start(reader->timer, 0);
    else {
        node->kernel_log.is_behind = false;
        changed(context);
    }
    return reader;
}

void log_reader_catch_up(LogReader *reader)
{
    const uint64_t end_usec = clock_usec(CLOCK_MONOTONIC) + CATCH_UP_USEC;
    while (reader && !is_off(reader) && read_some(reader))
        if (clock_usec(CLOCK_MONOTONIC) > end_usec) {
            set_state(reader, SOURCE_DOWN, "there was no time to read it to its end");
            return;
        }
}

void log_reader_free(LogReader *reader)
{
    if (!reader)
        return;
    sd_event_source_disable_unref(reader->timer);
    lines_free(reader->lines);
    journal_free(reader->journal);
    free(reader);
}
