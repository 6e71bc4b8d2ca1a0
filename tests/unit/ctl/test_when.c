/* Times as people type them. */
#include "suites.h"

#include "ctl/common/when.h"

#include <string.h>

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define NOW "2026-03-30T01:30:00Z" /* 03:30 there, a day after the clocks went forward */

static bool parse(const char *since, const char *until, TimeSpan *span, Error *error)
{
    uint64_t now_usec = 0;
    setenv("TZ", BERLIN, true);
    ck_assert(parse_time(NOW, &now_usec));
    return when_parse_span(since, until, now_usec, span, error);
}

START_TEST(since_takes_times_of_day_dates_and_durations)
{
    static const char *const cases[][2] = {
        {"03:12", "2026-03-30T01:12:00.000Z"},
        {" 3:12:07 ", "2026-03-30T01:12:07.000Z"},
        {"03:31", "2026-03-29T01:31:00.000Z"},
        {"3am", "2026-03-30T01:00:00.000Z"},
        {"11:15 PM", "2026-03-29T21:15:00.000Z"},
        {"01:12 UTC", "2026-03-30T01:12:00.000Z"},
        {"01:12Z", "2026-03-30T01:12:00.000Z"},
        {"today", "2026-03-29T22:00:00.000Z"},
        {"Yesterday", "2026-03-28T23:00:00.000Z"},
        {"yesterday 14:00", "2026-03-29T12:00:00.000Z"},
        {"2026-01-31", "2026-01-30T23:00:00.000Z"},
        {"2026-01-31 UTC", "2026-01-31T00:00:00.000Z"},
        {"2026-01-31T03:12", "2026-01-31T02:12:00.000Z"},
        {"2026-01-31 03:12:07 CET", "2026-01-31T02:12:07.000Z"},
        {"2026-01-31 03:12 -0500", "2026-01-31T08:12:00.000Z"},
        {"2026-01-31T03:12:07.250Z", "2026-01-31T03:12:07.250Z"},
        {"Jan 31 03:12:07", "2026-01-31T02:12:07.000Z"},
        {"Dec  1", "2025-11-30T23:00:00.000Z"},
        {"@1769829127", "2026-01-31T03:12:07.000Z"},
        {"1h30m", "2026-03-30T00:00:00.000Z"},
        {"-1h", "2026-03-30T00:30:00.000Z"},
        {"10 minutes ago", "2026-03-30T01:20:00.000Z"},
        {"2w", "2026-03-16T01:30:00.000Z"},
        {"now", "2026-03-30T01:30:00.000Z"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        TimeSpan span;
        Error error;
        ck_assert_msg(parse(cases[i][0], NULL, &span, &error), "%s", error.text);
        const ShortText found = format_time(span.since_usec);
        ck_assert_msg(text_equal(found.text, cases[i][1]), "%s is %s", cases[i][0], found.text);
    }
}

START_TEST(until_includes_what_it_names_and_follows_since)
{
    static const char *const cases[][3] = {
        {"03:12", "03:12", "2026-03-30T01:12:59.999Z"},
        {"03:00", "04:00", "2026-03-30T02:00:59.999Z"},
        {"23:50", "00:10", "2026-03-29T22:10:59.999Z"},
        {"2026-01-31 03:00", "04:00:00", "2026-01-31T03:00:00.999Z"},
        {"yesterday", "yesterday", "2026-03-29T21:59:59.999Z"},
        {"7d", "03:00", "2026-03-30T01:00:59.999Z"},
        {NULL, "04:00", "2026-03-29T02:00:59.999Z"},
        {"2h", "1h", "2026-03-30T00:30:00.000Z"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        TimeSpan span;
        Error error;
        ck_assert_msg(parse(cases[i][0], cases[i][1], &span, &error), "%s", error.text);
        const ShortText found = format_time(span.until_usec);
        ck_assert_msg(text_equal(found.text, cases[i][2]), "%s is %s", cases[i][1], found.text);
    }
}

START_TEST(what_could_mean_two_things_is_refused)
{
    static const char *const bad[] = {
        "",           "3",
        "2026",       "25:00",
        "03:61",      "2026-02-30",
        "01/02/2026", "26-01-31",
        "1M",         "13pm",
        "Feb 30",     "03:12 EST",
        "tomorrow",   "yesterdayish",
        "@-1",        "min",
        "\xff",       "99999999999999999999 weeks",
    };
    TimeSpan span;
    Error error;
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        ck_assert_msg(!parse(bad[i], NULL, &span, &error), "took \"%s\"", bad[i]);
        ck_assert_contains(error.text, "--since takes a time such as 03:12");
    }
    ck_assert(!parse("today", "yesterday", &span, &error));
    ck_assert_contains(error.text, "before --since");
}

TCase *when_tests(void)
{
    TCase *tests = tcase_create("when");
    tcase_add_test(tests, since_takes_times_of_day_dates_and_durations);
    tcase_add_test(tests, until_includes_what_it_names_and_follows_since);
    tcase_add_test(tests, what_could_mean_two_things_is_refused);
    return tests;
}
