#include "ctl/common/output.h"

#include "base/clock.h"
#include "base/progress.h"
#include "model/reason.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define RED "1;31"
#define GREEN "32"
#define YELLOW "33"
#define MAGENTA "35"

size_t output_width(void)
{
    return terminal_width(STDOUT_FILENO);
}

void say(const char *format, ...)
{
    /* text_vformat() would trim these. */
    const size_t blank_lines = strspn(format, "\n"), margin = strspn(format + blank_lines, " ");
    char line[2048];
    va_list args;
    va_start(args, format);
    text_vformat(line, sizeof line, format, args);
    va_end(args);
    AUTO_FREE char *indent = xasprintf("%*s", (int)margin, "");
    AUTO_STRBUF StrBuf text = {0};
    wrap_text(&text, indent, indent, output_width(), line);
    printf("%.*s%s", (int)blank_lines, format, strbuf_text(&text));
}

void say_command(const char *indent, const char *format, ...)
{
    char command[2048];
    va_list args;
    va_start(args, format);
    text_vformat(command, sizeof command, format, args);
    va_end(args);
    AUTO_FREE char *hanging = xasprintf("%s    ", indent);
    AUTO_STRBUF StrBuf text = {0};
    wrap_command(&text, indent, hanging, output_width(), command);
    fputs(strbuf_text(&text), stdout);
}

void output_table(Table *table, const char *indent)
{
    AUTO_STRBUF StrBuf text = {0};
    table_flush_within(table, indent, output_width(), &text);
    fputs(strbuf_text(&text), stdout);
}

void output_state(Table *table, const char *state)
{
    static const char *const colours[][2] = {
        {"healthy", GREEN},   {"pass", GREEN},          {"ok", GREEN},    {"passed", GREEN},
        {"degraded", YELLOW}, {"skipped", YELLOW},      {"warn", YELLOW}, {"unknown", MAGENTA},
        {"error", MAGENTA},   {"unhealthy", RED},       {"fail", RED},    {"problem", RED},
        {"down", RED},        {"unreachable", MAGENTA}, {"suspect", RED}, {"unchecked", YELLOW},
    };
    const char *refusal = getenv("NO_COLOR");
    const bool may_paint = !(refusal && *refusal) && terminal_is_capable(STDOUT_FILENO);
    table_add(table, "%s", state);
    for (size_t i = 0; may_paint && i < ARRAY_SIZE(colours); i++)
        if (text_equal(colours[i][0], state))
            table_paint(table, colours[i][1]);
}

const char *text_or_dash(const json_t *object, const char *key)
{
    const char *text = json_get_text(object, key);
    return *text ? text : "-";
}

ShortText output_seconds(const json_t *object, const char *key)
{
    const double seconds = json_get_real(object, key);
    if (!json_is_number(json_object_get(object, key)) || seconds < 0 || seconds > 1e12)
        return (ShortText){"-"};
    return format_duration((uint64_t)(seconds * (double)USEC_PER_SEC));
}

ShortText output_amount(const json_t *object, const char *key, const char *unit)
{
    ShortText out = {"-"};
    if (json_is_number(json_object_get(object, key)))
        TEXT_FORMAT(out.text, "%.0f %s", json_get_real(object, key), unit);
    return out;
}

ShortText output_since(const json_t *object, const char *key)
{
    const uint64_t now_usec = clock_usec(CLOCK_REALTIME);
    uint64_t then_usec;
    return parse_time(json_get_text(object, key), &then_usec)
               ? format_duration(now_usec - MIN(then_usec, now_usec))
               : (ShortText){"-"};
}

static ShortText format_calendar(const json_t *object, const char *key, bool is_local,
                                 bool with_zone)
{
    uint64_t usec;
    if (!parse_time(json_get_text(object, key), &usec))
        return (ShortText){"-"};
    const time_t seconds = (time_t)(usec / USEC_PER_SEC);
    struct tm time;
    ShortText out;
    strftime(out.text, sizeof out.text, "%F %T",
             is_local ? localtime_r(&seconds, &time) : gmtime_r(&seconds, &time));
    if (with_zone)
        TEXT_FORMAT(out.text, "%s %s", out.text, is_local ? time.tm_zone : "UTC");
    return out;
}

ShortText output_time(const json_t *object, const char *key, TimeStyle style)
{
    ShortText given;
    TEXT_COPY(given.text, text_or_dash(object, key));
    return style == TIME_IN_UTC || output_width()
               ? format_calendar(object, key, style != TIME_IN_UTC, style != TIME_IN_TABLE)
               : given;
}

char *output_list(const json_t *array)
{
    AUTO_TEXT_LIST TextList items = json_to_texts(array);
    return text_list_join(&items, ",");
}

json_t *output_worst_first(const json_t *devices)
{
    static const Status order[] = {STATUS_UNHEALTHY, STATUS_UNKNOWN, STATUS_DEGRADED,
                                   STATUS_HEALTHY, STATUS_UNMONITORED};
    json_t *sorted = json_array();
    for (size_t rank = 0; rank < ARRAY_SIZE(order); rank++)
        JSON_EACH (device, devices) {
            const int status = NAME_LOOKUP(status_names, json_get_text(device, "status"));
            if ((status < 0 ? STATUS_UNKNOWN : (Status)status) == order[rank])
                json_array_append(sorted, device);
        }
    return sorted;
}
