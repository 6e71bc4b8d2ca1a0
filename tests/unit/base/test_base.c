#include "suites.h"

#include "base/json.h"
#include "base/quantity.h"
#include "base/rng.h"
#include "base/stats.h"
#include "base/table.h"

#include <string.h>

typedef struct Reading {
    const char *text;
    uint64_t value;
} Reading;

static void check_parser(bool (*parse)(const char *, uint64_t *), const Reading *good,
                         const char *const *bad)
{
    uint64_t value = 0;
    for (; good->text; good++) {
        ck_assert_msg(parse(good->text, &value), "refused %s", good->text);
        ck_assert_uint_eq(value, good->value);
    }
    for (value = 7; *bad; bad++)
        ck_assert_msg(!parse(*bad, &value) && value == 7, "took \"%s\"", *bad);
}

START_TEST(durations)
{
    check_parser(parse_duration,
                 (const Reading[]){{"500ms", 500000},
                                   {"90s", 90000000},
                                   {"1h30m", 5400000000},
                                   {"1h 30 m", 5400000000},
                                   {"7D", 604800000000},
                                   {"2", 2000000},
                                   {"0.1", 100000},
                                   {"1.5m", 90000000},
                                   {0}},
                 (const char *[]){"",
                                  "m",
                                  "-1s",
                                  "1x",
                                  "1h30",
                                  "1,5s",
                                  "1.s",
                                  "1e3",
                                  "0x10",
                                  "inf",
                                  "1.",
                                  ".5",
                                  "1.2.3s",
                                  "1e3s",
                                  "+1",
                                  " 1",
                                  "nan",
                                  "5 minutes",
                                  "99999999999999999999d",
                                  NULL});
    ck_assert_str_eq(format_duration(5400000000).text, "1h30m");
    ck_assert_str_eq(format_duration(2 * USEC_PER_MINUTE).text, "2m");
    ck_assert_str_eq(format_duration(1999999).text, "1s");
    ck_assert_str_eq(format_duration(0).text, "0ms");
}

START_TEST(sizes_and_numbers)
{
    check_parser(
        parse_size,
        (const Reading[]){
            {"512MiB", 512 * MIB}, {"40GB", 40000000000}, {"1.5 kib", 1536}, {"100", 100}, {0}},
        (const char *[]){"", "1M", "1.5", "-1B", "1MiB1KiB", "99999999999TiB", NULL});
    check_parser(parse_u64,
                 (const Reading[]){{"18446744073709551615", UINT64_MAX}, {"010", 10}, {0}},
                 (const char *[]){"", "-1", "+1", " 1", "1 ", "18446744073709551616", NULL});
    ck_assert_str_eq(format_size(1536 * MIB).text, "1.5GiB");
    ck_assert_str_eq(format_size(0).text, "0B");
}

START_TEST(times)
{
    check_parser(parse_time,
                 (const Reading[]){{"2001-09-09T01:46:40Z", 1000000000000000},
                                   {"2001-09-09T03:46:40.25+02:00", 1000000000250000},
                                   {0}},
                 (const char *[]){"2001-09-09", "2001-09-09T01:46:40", "2001-02-30T00:00:00Z",
                                  "1969-01-01T00:00:00Z", "2001-09-09T01:46:40Zx",
                                  "9999-12-31T23:59:59-01:00", NULL});
    ck_assert_str_eq(format_time(1000000000250999).text, "2001-09-09T01:46:40.250Z");
}

START_TEST(cleaning_keeps_text_and_nothing_else)
{
    char out[12];
    text_clean(out, sizeof out, " a\0b\x1b\xc2\x9b\xffz\n", 10);
    ck_assert_str_eq(out, "a b  ?z");
    TEXT_COPY(out, "1234567\xe2\x82\xac\xe2\x82\xac");
    ck_assert_str_eq(out, "1234567\xe2\x82\xac");
    TEXT_COPY(out, "\xc0\xaf\xed\xa0\x80"); /* an overlong slash and a surrogate */
    ck_assert_str_eq(out, "?????");
}

START_TEST(any_bytes_clean_to_one_line_that_json_takes)
{
    Rng rng = {1};
    for (int round = 0; round < 20000; round++) {
        char in[16], out[16], again[16];
        for (size_t i = 0; i < sizeof in; i++)
            in[i] = (char)(rng_next(&rng) | (round % 2 ? 0x80 : 0));
        text_clean(out, 1 + rng_next(&rng) % sizeof out, in, sizeof in);
        TEXT_COPY(again, out);
        AUTO_JSON json_t *json = json_string(out);
        if (!json || strpbrk(out, "\n\r\x1b") || !text_equal(out, again))
            ck_abort_msg("round %d", round);
    }
}

START_TEST(statistics)
{
    const double values[] = {5, 1, 1000, 3, 2};
    ck_assert_double_eq(stats_median(values, 5), 3);
    ck_assert_double_eq(stats_median(values, 4), 4);
    ck_assert_double_eq(stats_quantile(values, 5, 0.25), 2);
    ck_assert_double_eq(stats_quantile(values, 1, 1), 5);
    ck_assert_double_eq(stats_sigma(values, 5), 2 * 1.4826);
}

START_TEST(tables_align_by_characters)
{
    Table table = {.columns = 2};
    const char *const cells[] = {"\xc3\xa9", "1", "long", "2"};
    for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
        table_add(&table, "%s", cells[i]);
    AUTO_STRBUF StrBuf out = {0};
    table_flush(&table, ">", &out);
    ck_assert_str_eq(out.data, ">\xc3\xa9     1\n>long  2\n");
}

START_TEST(tables_align_wide_and_coloured_cells_and_end_no_line_in_blanks)
{
    Table table = table_new("A\tB\tC");
    const char *const cells[] = {"\xe6\x97\xa5\xe6\x9c\xac", "a\\x", "", "", "pass", "\033[2J"};
    for (size_t i = 0; i < ARRAY_SIZE(cells); i++) {
        table_add(&table, "%s", cells[i]);
        if (text_equal(cells[i], "pass"))
            table_paint(&table, "32");
    }
    AUTO_STRBUF StrBuf out = {0};
    table_flush(&table, "", &out);
    table_flush(&table, "", &out); /* it is empty now */
    ck_assert_str_eq(out.data, "A     B     C\n"
                               "\xe6\x97\xa5\xe6\x9c\xac  a\\x\n"
                               "      \033[32mpass\033[0m  [2J\n");
}

static void check_layout(const char *heading, const char *cells, const char *optional, size_t width,
                         const char *expected)
{
    Table table = table_new(heading);
    AUTO_TEXT_LIST TextList texts = {0};
    text_list_split(&texts, cells, "\t");
    table_may_omit(&table, optional);
    for (size_t i = 0; i < texts.count; i++)
        table_add(&table, "%s", texts.items[i]);
    AUTO_STRBUF StrBuf out = {0};
    table_flush_within(&table, "", width, &out);
    ck_assert_str_eq(out.data, expected);
}

START_TEST(a_narrow_table_wraps_then_moves_prose_below_then_omits_then_splits)
{
    const char *heading = "ID\tPCI\tMESSAGE";
    const char *cells = "GPU-0a0a\t0000:10:00.0\tthe driver asks for a reset, after Xid 48";
    check_layout(heading, cells, "", 0,
                 "ID        PCI           MESSAGE\n"
                 "GPU-0a0a  0000:10:00.0  the driver asks for a reset, after Xid 48\n");
    check_layout(heading, cells, "PCI", 60,
                 "ID        PCI           MESSAGE\n"
                 "GPU-0a0a  0000:10:00.0  the driver asks for a reset, after\n"
                 "                        Xid 48\n");
    check_layout(heading, cells, "PCI", 40,
                 "ID        PCI\n"
                 "GPU-0a0a  0000:10:00.0\n"
                 "    the driver asks for a reset, after\n"
                 "    Xid 48\n");
    check_layout("N\tPCI\tSTATUS", "0\t0000:10:00.0\thealthy", "PCI", 20,
                 "N  STATUS\n0  healthy\n");
    check_layout("N\tPCI\tSTATUS", "0\t0000:10:00.0\thealthy", "", 20,
                 "N  PCI\n0  0000:10:00.0\n\nN  STATUS\n0  healthy\n");
}

START_TEST(a_wrapped_command_can_be_pasted)
{
    AUTO_STRBUF StrBuf out = {0};
    wrap_command(&out, "", "  ", 34,
                 "gpuwatchctl clear 0 --baseline --reason 'a new card, at last'");
    wrap_command(&out, "", "  ", 10, "ls /a/path/that/is/too/long");
    ck_assert_str_eq(out.data, "gpuwatchctl clear 0 --baseline \\\n"
                               "  --reason 'a new card, at last'\n"
                               "ls \\\n  /a/path/that/is/too/long\n");
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

START_TEST(any_table_fits_any_width_and_loses_nothing)
{
    static const char *const pieces[] = {"x", "x", "x", "xxxxxxxxxxxx", " ", ",", "\xe6\x97\xa5"};
    Rng rng = {20};
    for (unsigned round = 0; round < 300; round++) {
        Table table = {.columns = 1 + rng_next(&rng) % 9};
        size_t letters = 0;
        for (size_t i = 0; i < 3 * table.columns; i++) {
            AUTO_STRBUF StrBuf cell = {0};
            for (uint64_t n = rng_next(&rng) % (UINT64_C(1) << rng_next(&rng) % 8); n > 0; n--)
                strbuf_add(&cell, pieces[rng_next(&rng) % ARRAY_SIZE(pieces)]);
            const bool may_repeat = i % table.columns == 0;
            letters += may_repeat ? 0 : count_of(strbuf_text(&cell), "x");
            for (size_t at = 0; may_repeat && at < cell.length; at++)
                if (cell.data[at] == 'x')
                    cell.data[at] = 'y';
            table_add(&table, "%s", strbuf_text(&cell));
        }
        const size_t width = 40 + rng_next(&rng) % 80;
        AUTO_STRBUF StrBuf out = {0};
        table_flush_within(&table, "  ", width, &out);
        ck_assert_uint_eq(count_of(strbuf_text(&out), "x"), letters);
        for (char *rest = out.data; rest;) {
            const char *line = strsep(&rest, "\n"); /* the wide character has 3 bytes */
            ck_assert_uint_le(strlen(line) - count_of(line, "\xe6"), width);
        }
    }
}

/* Recorded seeds, stored fingerprints and worker locks all depend on these. The values are the
 * published ones.
 */
START_TEST(the_generator_and_the_hash_never_change)
{
    ck_assert_uint_eq(rng_next(&(Rng){1234567}), UINT64_C(6457827717110365317));
    ck_assert_uint_eq(hash_text(HASH_START, ""), UINT64_C(0xaf63bd4c8601b7df));
}

TCase *base_tests(void)
{
    TCase *tests = tcase_create("base");
    tcase_add_test(tests, durations);
    tcase_add_test(tests, sizes_and_numbers);
    tcase_add_test(tests, times);
    tcase_add_test(tests, cleaning_keeps_text_and_nothing_else);
    tcase_add_test(tests, any_bytes_clean_to_one_line_that_json_takes);
    tcase_add_test(tests, statistics);
    tcase_add_test(tests, tables_align_by_characters);
    tcase_add_test(tests, tables_align_wide_and_coloured_cells_and_end_no_line_in_blanks);
    tcase_add_test(tests, a_narrow_table_wraps_then_moves_prose_below_then_omits_then_splits);
    tcase_add_test(tests, a_wrapped_command_can_be_pasted);
    tcase_add_test(tests, any_table_fits_any_width_and_loses_nothing);
    tcase_add_test(tests, the_generator_and_the_hash_never_change);
    return tests;
}
