/* Reading lines of the kernel log. */
#include "suites.h"

#include "base/file.h"
#include "base/rng.h"
#include "base/text.h"
#include "core/state/kernel_line.h"

#include <string.h>

#define RESPACINGS 50

typedef void (*RowCheck)(const char *text, char *const *row, void *context);

static const XidOverrides no_overrides;

/* A row that is a whole record goes through the record's parser first. */
static void each_row(RowCheck check, void *context)
{
    AUTO_STRBUF StrBuf file = {0};
    ck_assert_int_eq(file_read(SOURCE_DIR "/tests/fixtures/kernel-lines.tsv", MIB, &file), 0);
    size_t rows = 0;
    for (char *rest = file.data; rest && *rest;) {
        AUTO_TEXT_LIST TextList row = {0};
        text_list_split(&row, strsep(&rest, "\n"), "\t");
        if (row.count != 5)
            continue;
        KernelRecord record = {.from_kernel = true, .text = row.items[0]};
        kernel_record_parse(row.items[0], &record);
        check(record.from_kernel ? record.text : "", row.items, context);
        rows++;
    }
    ck_assert_uint_gt(rows, 200);
}

static void check_labels(const char *text, char *const *row, void *context)
{
    (void)context;
    const KernelLine line = kernel_line_read(text, &no_overrides);
    char found[128], expected[128];
    TEXT_FORMAT(found, "%s %s %s %s", line.pci.known ? pci_format(line.pci).text : "-",
                line.source ? line.source : "none", *line.code ? line.code : "-",
                line_class_names[line.class]);
    TEXT_FORMAT(expected, "%s %s %s %s", row[1], row[2], row[3], row[4]);
    if (!text_equal(found, expected))
        ck_abort_msg("%s: read as %s", text, found);
}

static void check_labels_and_cuts(const char *text, char *const *row, void *context)
{
    check_labels(text, row, context);
    for (size_t cut = strlen(text); cut-- > 0;) { /* for the sanitizers */
        AUTO_FREE char *part = xasprintf("%.*s", (int)cut, text);
        kernel_line_read(part, &no_overrides);
    }
}

START_TEST(every_line_reads_as_labelled)
{
    each_row(check_labels_and_cuts, NULL);
}

/* Pads each gap, and may close one that follows punctuation, or open one at a comma or bracket. */
static char *respace(const char *text, Rng *rng)
{
    static const char *const gaps[] = {"", " ", "  ", "\t", "\\x09", "          ", "\n"};
    StrBuf out = {0};
    strbuf_add(&out, gaps[rng_next(rng) % ARRAY_SIZE(gaps)]);
    for (const char *at = text; *at; at++) {
        const char *gap = gaps[rng_next(rng) % ARRAY_SIZE(gaps)];
        if (*at == ' ')
            strbuf_add(&out, *gap || (at > text && strchr(",:)]}", at[-1])) ? gap : " ");
        else
            strbuf_printf(&out, "%c%s", *at, strchr(",()[]{}=", *at) ? gap : "");
    }
    strbuf_add(&out, gaps[rng_next(rng) % ARRAY_SIZE(gaps)]);
    return strbuf_take(&out);
}

static void check_respaced(const char *text, char *const *row, void *rng)
{
    const KernelLine line = kernel_line_read(text, &no_overrides);
    for (int i = 0; i < RESPACINGS; i++) {
        AUTO_FREE char *respaced = respace(text, rng);
        check_labels(respaced, row, NULL);
        const KernelLine again = kernel_line_read(respaced, &no_overrides);
        if (again.rule != line.rule || again.corrected != line.corrected ||
            again.aer_bits != line.aer_bits || !text_equal(again.block, line.block))
            ck_abort_msg("%s: read differently", respaced);
    }
}

START_TEST(no_rule_depends_on_spacing)
{
    each_row(check_respaced, &(Rng){1});
}

typedef struct RuleSearch {
    const Rule *rule;
    bool is_found;
} RuleSearch;

static void look_for_rule(const char *text, char *const *row, void *context)
{
    (void)row;
    RuleSearch *search = context;
    search->is_found =
        search->is_found || kernel_line_read(text, &no_overrides).rule == search->rule;
}

START_TEST(every_rule_decides_a_line_of_the_table)
{
    const RuleSet *const sets[] = {&nvrm_rules, &sxid_rules, &amdgpu_rules, &i915_rules,
                                   &xe_rules,   &aer_rules,  &pci_rules,    &mlx5_rules};
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        for (size_t j = 0; j < sets[i]->n_rules; j++) {
            RuleSearch search = {&sets[i]->rules[j], false};
            each_row(look_for_rule, &search);
            ck_assert_msg(search.is_found, "%s: %s", sets[i]->source, search.rule->pattern);
        }
}

/* "| `class` | 8, 39-41 |" */
static void read_documented_xids(const char *page, LineClass class, LineClass *classes)
{
    AUTO_FREE char *head = xasprintf("\n| `%s` | ", line_class_names[class]);
    const char *row = strstr(page, head);
    if (!row)
        return;
    for (const char *at = row + strlen(head); *at != '|';) {
        char *end;
        const uint64_t first = strtoull(at, &end, 10);
        const uint64_t last = *end == '-' ? strtoull(end + 1, &end, 10) : first;
        ck_assert(first > 0 && last <= MAX_XID);
        for (uint64_t xid = first; xid <= last; xid++)
            classes[xid] = class;
        at = end + strspn(end, ", ");
    }
}

START_TEST(every_xid_has_the_class_that_the_manual_gives)
{
    AUTO_STRBUF StrBuf file = {0};
    ck_assert_int_eq(file_read(SOURCE_DIR "/docs/kernel-log.md", MIB, &file), 0);
    LineClass classes[MAX_XID + 1];
    for (size_t xid = 0; xid <= MAX_XID; xid++)
        classes[xid] = LINE_WARN;
    for (LineClass class = 0; class < N_LINE_CLASSES; class ++)
        read_documented_xids(strstr(file.data, "## Xid classes"), class, classes);
    for (size_t xid = 0; xid <= MAX_XID; xid++) {
        AUTO_FREE char *text = xasprintf("NVRM: Xid (PCI:0000:01:00): %zu, pid=1, name=a", xid);
        ck_assert_msg(kernel_line_read(text, &no_overrides).class == classes[xid], "%zu", xid);
    }
}

TCase *kernel_line_tests(void)
{
    TCase *tests = tcase_create("kernel_line");
    tcase_add_test(tests, every_line_reads_as_labelled);
    tcase_add_test(tests, no_rule_depends_on_spacing);
    tcase_add_test(tests, every_rule_decides_a_line_of_the_table);
    tcase_add_test(tests, every_xid_has_the_class_that_the_manual_gives);
    return tests;
}
