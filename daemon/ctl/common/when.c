#include "ctl/common/when.h"

#include <string.h>
#include <strings.h>
#include <time.h>

#define MAX_TEXT_BYTES 64
#define BAD_TIME \
    "--%s takes a time such as 03:12, yesterday, \"2026-01-31 03:12\" or 2h, not \"%.64s\""

/* What a text names: an instant, or a whole second, minute or day. */
typedef struct Period {
    uint64_t first_usec, last_usec;
    bool is_relative;
} Period;

typedef struct Zone {
    bool is_local;
    long offset_sec; /* ahead of UTC */
} Zone;

static bool parse_words(const char *text, uint64_t *ret_usec)
{
    static const char *const units[][2] = {
        {"sec", "s"},  {"second", "s"}, {"min", "m"}, {"minute", "m"}, {"hr", "h"},
        {"hour", "h"}, {"day", "d"},    {"w", "d"},   {"week", "d"},
    };
    const size_t digits = strspn(text, "0123456789.");
    const char *word = text + digits + strspn(text + digits, " ");
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        const size_t length = strlen(units[i][0]);
        if (strncasecmp(word, units[i][0], length) != 0 ||
            (word[length] && strcasecmp(word + length, "s") != 0))
            continue;
        AUTO_FREE char *duration = xasprintf("%.*s%s", (int)digits, text, units[i][1]);
        if (!parse_duration(duration, ret_usec))
            return false;
        *ret_usec *= *units[i][0] == 'w' ? 7 : 1;
        return true;
    }
    return false;
}

/* A bare number is refused, since it could as well be a year or an hour. */
static bool parse_ago(const char *given, uint64_t *ret_usec)
{
    char text[MAX_TEXT_BYTES];
    TEXT_COPY(text, given + (*given == '-'));
    if (text_ends_with(text, " ago"))
        text[strlen(text) - strlen(" ago")] = '\0';
    if (strcasecmp(given, "now") == 0)
        TEXT_COPY(text, "0s");
    return text[strspn(text, "0123456789.")] &&
           (parse_duration(text, ret_usec) || parse_words(text, ret_usec));
}

/* Cuts the zone off the end of `text`. Only one that follows a time of day can be an offset. */
static Zone take_zone(char *text)
{
    char *const word = strrchr(text, ' '), *const colon = strchr(text, ':');
    char *const offset = colon ? strpbrk(colon, "+-Zz") : NULL;
    struct tm zone = {0};
    tzset();
    if (word && (strcasecmp(word + 1, "UTC") == 0 || strcasecmp(word + 1, tzname[0]) == 0 ||
                 strcasecmp(word + 1, tzname[1]) == 0)) {
        *word = '\0';
        return (Zone){.is_local = strcasecmp(word + 1, "UTC") != 0};
    }
    const char *rest = offset ? strptime(offset, "%z", &zone) : NULL;
    if (!rest || *rest)
        return (Zone){.is_local = true};
    *offset = '\0';
    text_trim(text);
    return (Zone){.offset_sec = zone.tm_gmtoff};
}

static struct tm to_calendar(uint64_t usec, Zone zone)
{
    const time_t seconds = (time_t)(usec / USEC_PER_SEC) + zone.offset_sec;
    struct tm time;
    return zone.is_local ? *localtime_r(&seconds, &time) : *gmtime_r(&seconds, &time);
}

/* Days are counted on the calendar, since one with a change of summer time has 23 or 25 hours. */
static uint64_t from_calendar(struct tm time, int more_days, Zone zone)
{
    time.tm_mday += more_days;
    time.tm_isdst = -1;
    const time_t seconds = zone.is_local ? mktime(&time) : timegm(&time) - zone.offset_sec;
    return (uint64_t)MAX(seconds, 0) * USEC_PER_SEC;
}

/* Changes `day` from today to the date that `text` begins with, and returns the rest. NULL if there
 * is none. A date with no year, as syslog writes it, is the latest that has come. */
static const char *take_date(const char *text, struct tm *day)
{
    if (strncasecmp(text, "today", strlen("today")) == 0)
        return text + strlen("today");
    if (strncasecmp(text, "yesterday", strlen("yesterday")) == 0) {
        day->tm_mday--;
        return text + strlen("yesterday");
    }
    struct tm date = *day;
    const char *rest = strspn(text, "0123456789") == 4 ? strptime(text, "%Y-%m-%d", &date) : NULL;
    if (!rest && (rest = strptime(text, "%b %d", &date))) {
        const int days_ahead = 32 * (date.tm_mon - day->tm_mon) + date.tm_mday - day->tm_mday;
        date.tm_year = day->tm_year - (days_ahead > 0);
    }
    struct tm checked = date;
    timegm(&checked); /* it carries 30 February into March */
    if (!rest || checked.tm_mday != date.tm_mday)
        return NULL;
    *day = date;
    return rest + (*rest == 'T');
}

/* Returns how long the named time lasts, or 0 if it is none. */
static uint64_t take_time_of_day(const char *text, struct tm *day)
{
    static const struct {
        const char *format;
        uint64_t usec;
    } forms[] = {
        {" %H:%M:%S", USEC_PER_SEC},    {" %H:%M", USEC_PER_MINUTE}, {" %I:%M:%S %p", USEC_PER_SEC},
        {" %I:%M %p", USEC_PER_MINUTE}, {" %I %p", USEC_PER_MINUTE},
    };
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        struct tm time = *day;
        const char *rest = strptime(text, forms[i].format, &time);
        if (rest && !*rest) {
            *day = time;
            return forms[i].usec;
        }
    }
    return 0;
}

/* `after` is the start of the span that this ends, or NULL. */
static bool parse_calendar(char *text, uint64_t now_usec, const Period *after, Period *ret)
{
    const Zone zone = take_zone(text);
    struct tm time = to_calendar(now_usec, zone);
    const char *rest = take_date(text, &time);
    if (!rest && after)
        time = to_calendar(after->first_usec, zone);
    time.tm_hour = time.tm_min = time.tm_sec = 0;
    if (rest && !*rest) {
        *ret =
            (Period){from_calendar(time, 0, zone), MAX(from_calendar(time, 1, zone), 1) - 1, false};
        return true;
    }
    const uint64_t length_usec = take_time_of_day(rest ? rest : text, &time);
    const uint64_t same_day_usec = from_calendar(time, 0, zone);
    const int more_days = rest    ? 0
                          : after ? same_day_usec + length_usec <= after->first_usec
                                  : -(same_day_usec > now_usec);
    const uint64_t first_usec = from_calendar(time, more_days, zone);
    *ret = (Period){first_usec, first_usec + length_usec - 1, false};
    return length_usec > 0;
}

static bool parse_period(const char *given, uint64_t now_usec, const Period *after, Period *ret)
{
    char text[MAX_TEXT_BYTES];
    uint64_t usec = 0, seconds = 0;
    if (strlen(given) >= sizeof text)
        return false;
    TEXT_COPY(text, given);
    if (parse_ago(text, &usec))
        *ret = (Period){now_usec - MIN(usec, now_usec), now_usec - MIN(usec, now_usec), true};
    else if (parse_time(text, &usec))
        *ret = (Period){usec, strchr(text, '.') ? usec : usec + USEC_PER_SEC - 1, false};
    else if (*text == '@' && parse_u64(text + 1, &seconds) && seconds <= UINT32_MAX)
        *ret = (Period){seconds * USEC_PER_SEC, (seconds + 1) * USEC_PER_SEC - 1, false};
    else
        return parse_calendar(text, now_usec, after, ret);
    return true;
}

bool when_parse_span(const char *since, const char *until, uint64_t now_usec, TimeSpan *ret,
                     Error *error)
{
    Period first = {0}, last = {.last_usec = USEC_NEVER};
    if (since && !parse_period(since, now_usec, NULL, &first))
        return FAIL(error, BAD_TIME, "since", since);
    if (until && !parse_period(until, now_usec, since && !first.is_relative ? &first : NULL, &last))
        return FAIL(error, BAD_TIME, "until", until);
    if (last.last_usec < first.first_usec)
        return FAIL(error, "--until is %s, which is before --since, %s",
                    format_time(last.last_usec).text, format_time(first.first_usec).text);
    *ret = (TimeSpan){first.first_usec, last.last_usec, first.is_relative, last.is_relative};
    return true;
}
