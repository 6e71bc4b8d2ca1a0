/* compare: from many nodes' reports, the nodes to reject and why. It needs no daemon. */
#include "base/file.h"
#include "base/log.h"
#include "ctl/client/host_list.h"
#include "ctl/command/commands.h"
#include "ctl/common/output.h"
#include "ctl/compare/data.h"
#include "ctl/compare/differences.h"
#include "ctl/compare/floors.h"
#include "ctl/compare/gaps.h"
#include "ctl/compare/outliers.h"
#include "ctl/compare/report_file.h"
#include "ctl/compare/slots.h"
#include "ctl/compare/summary.h"
#include "report/output_file.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_TOLERANCE 50

static const Flag flags[] = {
    {"output", "FILE", "also write the result there, as .json, .csv, .md or .html with plots",
     true},
    {"write-minimums", "FILE", "write floors learned from the good nodes, for health.minimums",
     true},
    {"expect", "HOSTS", "a host list or @FILE; a host that has no report is incomplete", true},
    {"list", "VERDICT", "print only the host list of one verdict: reject, incomplete or accept",
     true},
    {"tolerance", "PERCENT", "a result this close to the median is never slow; default 10", true},
    {0},
};

static const Example examples[] = {
    {"reports/ --output delivery.html",
     "Judge every report in a folder, and write a page with each rate's spread."},
    {"reports/ --expect 'gpu[001-064]' --list reject",
     "Print the nodes to send back, as a host list."},
    {"reports/ --write-minimums floors.conf", "Learn floors for later runs from the good nodes."},
    {0},
};

typedef struct Request {
    TextList paths, expected;
    const char *output, *minimums;
    int listed; /* a Verdict, or -1 */
    double tolerance_percent;
} Request;

static void request_clear(Request *request)
{
    text_list_clear(&request->paths);
    text_list_clear(&request->expected);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat left, right;
    return b && stat(b, &right) == 0 && stat(a, &left) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

/* The result of an earlier comparison may lie among the reports. Any other file is the user's. */
static bool add_path(Request *request, const char *path, Error *error)
{
    if (is_same_file(path, request->output) && report_file_is_comparison(path))
        return true;
    if (is_same_file(path, request->output) || is_same_file(path, request->minimums))
        return FAIL(error, "%.200s is one of the reports; write to another file", path);
    text_list_add(&request->paths, path);
    return true;
}

/* A folder stands for its .json files. */
static bool add_operand(Request *request, const char *operand, Error *error)
{
    AUTO_TEXT_LIST TextList names = {0};
    if (folder_list(operand, &names) < 0)
        return add_path(request, operand, error);
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        const char *ending = strrchr(names.items[i], '.');
        if (!ending || strcasecmp(ending, ".json") != 0)
            continue;
        AUTO_FREE char *path =
            xasprintf("%s%s%s", operand, text_ends_with(operand, "/") ? "" : "/", names.items[i]);
        if (!add_path(request, path, error))
            return false;
        count++;
    }
    if (count == 0)
        text_list_add(&request->paths, operand); /* which is then named as unreadable */
    return true;
}

static bool read_request(const Ctl *ctl, Request *request, Error *error)
{
    const char *list = ctl_option(ctl, "list");
    AUTO_TEXT_LIST TextList expect = {0};
    if (ctl_option(ctl, "expect"))
        text_list_add(&expect, ctl_option(ctl, "expect"));
    AUTO_FREE char *tolerance =
        xstrdup(ctl_option_or(ctl, "tolerance", format_u64(DEFAULT_TOLERANCE_PERCENT).text));
    if (text_ends_with(tolerance, "%"))
        tolerance[strlen(tolerance) - 1] = '\0';
    request->output = ctl_option(ctl, "output");
    request->minimums = ctl_option(ctl, "write_minimums");
    request->listed = NAME_LOOKUP(verdict_names, list);

    if (list && request->listed < 0)
        return FAIL(error, "--list takes reject, incomplete or accept");
    if (list && ctl->json)
        return FAIL(error, "give --list or --json, not both; the JSON has the lists as \"hosts\"");
    if (!parse_decimal(tolerance, &request->tolerance_percent) || request->tolerance_percent < 1 ||
        request->tolerance_percent > MAX_TOLERANCE)
        return FAIL(error, "--tolerance takes a percentage from 1 to %d", MAX_TOLERANCE);
    if (request->output && request->minimums && text_equal(request->output, request->minimums))
        return FAIL(error, "--output and --write-minimums name the same file");
    const int r = request->minimums ? file_can_replace(request->minimums) : 0;
    if (r < 0)
        return FAIL(error, "cannot write \"%s\": %s; choose another --write-minimums",
                    request->minimums, strerror(-r));
    if ((request->output && !output_check(request->output, error)) ||
        !host_list_expand(&expect, &request->expected, error))
        return false;
    for (size_t i = 0; i < ctl->operands.count; i++)
        if (!add_operand(request, ctl->operands.items[i], error))
            return false;
    return request->paths.count || FAIL(error, "there is no report to compare");
}

static void print(const Ctl *ctl, const Request *request, const Comparison *comparison)
{
    if (request->listed >= 0) {
        AUTO_FREE char *hosts = comparison_hosts(comparison, (Verdict)request->listed);
        printf("%s%s", hosts, *hosts ? "\n" : "");
    } else if (ctl->json) {
        AUTO_JSON json_t *json = comparison_to_json(comparison);
        ctl_print_json(ctl, json);
    } else {
        AUTO_STRBUF StrBuf text = {0};
        summary_write(comparison, SYNTAX_TEXT, output_width(), &text);
        fputs(strbuf_text(&text), stdout);
    }
    fflush(stdout); /* before any error about the files */
}

static bool save(const char *path, const StrBuf *text)
{
    Error error;
    const bool saved = output_save(path, strbuf_text(text), &error);
    if (!saved)
        log_error("%s", error.text);
    return saved;
}

static bool save_output(const char *path, const Comparison *comparison)
{
    const OutputFormat format = output_format_of(path);
    AUTO_STRBUF StrBuf text = {0};
    if (format == OUTPUT_JSON) {
        AUTO_JSON json_t *json = comparison_to_json(comparison);
        AUTO_FREE char *dumped = json_dumps(json, JSON_INDENT(2) | JSON_DIGITS);
        strbuf_printf(&text, "%s\n", dumped);
    } else if (format == OUTPUT_CSV)
        comparison_to_csv(comparison, &text);
    else
        summary_write(comparison, format == OUTPUT_HTML ? SYNTAX_HTML : SYNTAX_MARKDOWN, 0, &text);
    return save(path, &text);
}

static bool save_floors(const char *path, const Comparison *comparison)
{
    AUTO_STRBUF StrBuf text = {0};
    if (floors_write(comparison, &text))
        return save(path, &text);
    log_error("%s was not written: a floor needs at least %d like results from %d good nodes", path,
              MIN_RESULTS, MIN_NODES);
    return false;
}

static int run(Ctl *ctl)
{
    __attribute__((cleanup(request_clear))) Request request = {0};
    Error error;
    if (!read_request(ctl, &request, &error))
        return ctl_misuse(ctl, "%s", error.text);

    AUTO_COMPARISON Comparison comparison = comparison_new(request.tolerance_percent / 100);
    reports_read(&comparison, &request.paths);
    reports_expect(&comparison, &request.expected);
    slots_separate(&comparison);
    outliers_find(&comparison);
    differences_find(&comparison);
    comparison_sort_series(&comparison);
    gaps_find(&comparison);
    comparison_sort_reports(&comparison);

    print(ctl, &request, &comparison);
    bool saved = !request.output || save_output(request.output, &comparison);
    saved &= !request.minimums || save_floors(request.minimums, &comparison);
    const Verdict worst = report_verdict(comparison.reports[0]);
    return worst == VERDICT_REJECT            ? DECISION_NO_GO
           : worst == VERDICT_ACCEPT && saved ? DECISION_GO
                                              : DECISION_CANNOT_TELL;
}

const Subcommand command_compare = {
    .name = "compare",
    .operands = "REPORT...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "find the nodes to reject, from JSON reports or folders of them",
    .flags = flags,
    .examples = examples,
    .run = run,
};
