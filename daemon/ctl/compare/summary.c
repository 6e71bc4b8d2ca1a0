#include "ctl/compare/summary.h"

#include "base/markup.h"
#include "ctl/client/host_list.h"
#include "ctl/compare/gaps.h"
#include "ctl/compare/outliers.h"
#include "ctl/compare/plot.h"

#include <string.h>

#define MAX_HOSTS_BYTES_IN_CELL 48

static const Tone tones[N_VERDICTS] = {TONE_GOOD, TONE_WARNING, TONE_BAD};

char *summary_headline(const Comparison *comparison)
{
    static const char *const words[N_VERDICTS] = {"accepted", "incomplete", "rejected"};
    StrBuf text = {0};
    strbuf_printf(&text, "%zu node%s", comparison->n_reports,
                  comparison->n_reports == 1 ? "" : "s");
    const char *separator = ": ";
    for (Verdict verdict = N_VERDICTS; verdict-- > 0;)
        if (comparison_count(comparison, verdict)) {
            strbuf_printf(&text, "%s%zu %s", separator, comparison_count(comparison, verdict),
                          words[verdict]);
            separator = ", ";
        }
    return strbuf_take(&text);
}

/* A list is for copying, so it is neither cut nor wrapped, however long it is. */
static void write_hosts(Writer *writer, const Comparison *comparison, Verdict verdict)
{
    static const char *const labels[N_VERDICTS] = {"Accepted", "Test again", "Send back"};
    static const char *const formats[] = {
        [SYNTAX_TEXT] = "%s: %s\n",
        [SYNTAX_MARKDOWN] = "\n%s: `%s`\n",
        [SYNTAX_HTML] = "<div class=\"hosts\"><span>%s</span> <code>%s</code></div>\n"};
    AUTO_FREE char *hosts = comparison_hosts(comparison, verdict); /* which needs no escapes */
    writer_end_table(writer);
    if (*hosts)
        strbuf_printf(writer->out, formats[writer->syntax], labels[verdict], hosts);
}

/* A long list ends in a count, since the JSON and the CSV have every name. */
static void write_hosts_cell(Writer *writer, const char *hosts, size_t count)
{
    if (strlen(hosts) <= MAX_HOSTS_BYTES_IN_CELL)
        writer_cell(writer, TONE_PLAIN, hosts);
    else
        writer_cellf(writer, TONE_PLAIN, "%.*s... (%zu)", MAX_HOSTS_BYTES_IN_CELL - 12, hosts,
                     count);
}

static void write_finding(Writer *writer, const Report *report, const Finding *finding,
                          const json_t *hosts)
{
    const Owner *device = finding->device;
    AUTO_TEXT_LIST TextList names = json_to_texts(hosts);
    AUTO_FREE char *folded = host_list_fold(&names, FOLD_FOR_SLURM);
    if (names.count > 1)
        write_hosts_cell(writer, folded, names.count);
    else
        writer_cell(writer, TONE_PLAIN, report_name(report));
    writer_cell(writer, tones[report_verdict(report)], verdict_names[report_verdict(report)]);
    writer_cell(writer, TONE_PLAIN, device ? format_u64(device->index).text : "-");
    if (writer->syntax != SYNTAX_TEXT)
        writer_cell(writer, TONE_PLAIN,
                    !device           ? "-"
                    : *device->serial ? device->serial
                                      : device->id);
    writer_cellf(writer, TONE_PLAIN, "%s: %s", finding->code, finding->message);
}

/* Equal for findings that share a row: the same words about the whole of different nodes. */
static char *row_key(const Report *report, const Finding *finding)
{
    return finding->device || !*report->host
               ? xasprintf("%p", (const void *)finding)
               : xasprintf("%d %s %s", report_verdict(report), finding->code, finding->message);
}

static void write_findings(Writer *writer, const Comparison *comparison)
{
    AUTO_JSON json_t *hosts_by_row = json_object();
    EACH_REPORT (report, comparison)
        for (size_t i = 0; i < report->n_findings; i++) {
            AUTO_FREE char *key = row_key(report, &report->findings[i]);
            json_append_to(hosts_by_row, key, json_string(report->host));
        }

    writer_table(writer, NULL,
                 writer->syntax == SYNTAX_TEXT ? "Node\tVerdict\tGPU\tReason"
                                               : "Node\tVerdict\tGPU\tSerial\tReason");
    EACH_REPORT (report, comparison)
        for (size_t i = 0; i < report->n_findings; i++) {
            AUTO_FREE char *key = row_key(report, &report->findings[i]);
            if (json_object_get(hosts_by_row, key))
                write_finding(writer, report, &report->findings[i],
                              json_object_get(hosts_by_row, key));
            json_object_del(hosts_by_row, key);
        }
}

static void write_differences(Writer *writer, const Comparison *comparison)
{
    writer_table(writer, "Where the nodes differ", "Model\tWhat\tValue\tNodes\tHosts");
    JSON_EACH (difference, comparison->differences)
        JSON_EACH (value, json_object_get(difference, "values")) {
            writer_cell(writer, TONE_PLAIN, json_get_text(difference, "model"));
            writer_cell(writer, TONE_PLAIN, json_get_text(difference, "fact"));
            writer_cell(writer, value_at ? TONE_WARNING : TONE_PLAIN,
                        json_get_text(value, "value"));
            writer_cell(writer, TONE_NUMBER, format_u64(json_get_u64(value, "nodes")).text);
            write_hosts_cell(writer, json_get_text(value, "hosts"), json_get_u64(value, "nodes"));
        }
}

/* Its name, and what tells it from the largest other series of that rate. The caller frees it. */
static char *title_of(const Comparison *comparison, const Series *series)
{
    for (size_t i = 0; i < comparison->n_series; i++) {
        const Series *other = comparison->series[i];
        if (other != series && other->n_points && series_share_rate(other, series)) {
            AUTO_FREE char *conditions = series_unlike(series, other);
            return xasprintf("%s (%s)", series->name, conditions);
        }
    }
    return xstrdup(series->name);
}

static void write_plots(Writer *writer, const Comparison *comparison)
{
    const char *model = NULL;
    for (size_t i = 0; i < comparison->n_series; i++) {
        const Series *series = comparison->series[i];
        if (series->limit == 0)
            continue;
        if (series->model != model) {
            strbuf_add(writer->out, model ? "</div>\n" : "");
            writer_heading(writer, series->model);
            strbuf_add(writer->out, model ? "" : plot_legend);
            strbuf_add(writer->out, "<div class=\"plots\">\n");
        }
        model = series->model;
        AUTO_FREE char *title = title_of(comparison, series);
        plot_write(series, title, writer->out);
    }
    strbuf_add(writer->out, model ? "</div>\n" : "");
}

static void write_rates(Writer *writer, const Comparison *comparison)
{
    const char *model = NULL;
    for (size_t i = 0; i < comparison->n_series; i++) {
        const Series *series = comparison->series[i];
        if (series->n_points == 0)
            continue;
        AUTO_FREE char *heading = xasprintf("Rates of %s", series->model);
        if (series->model != model)
            writer_table(writer, heading, "Rate\tResults\tSlowest\tMedian\tFastest\tLimit");
        model = series->model;
        AUTO_FREE char *title = title_of(comparison, series);
        writer_cell(writer, TONE_PLAIN, title);
        writer_cell(writer, TONE_NUMBER, format_u64(series->n_points).text);
        writer_cell(writer, TONE_NUMBER, series_format(series, series->slowest).text);
        writer_cell(writer, TONE_NUMBER, series_format(series, series->median).text);
        writer_cell(writer, TONE_NUMBER, series_format(series, series->fastest).text);
        writer_cell(writer, TONE_NUMBER,
                    series->limit > 0 ? series_format(series, series->limit).text : "too few");
    }
}

void summary_write(const Comparison *comparison, Syntax syntax, size_t width, StrBuf *out)
{
    Writer writer = writer_begin(syntax, "Comparison of nodes", plot_style, out);
    writer.width = width;
    AUTO_FREE char *headline = summary_headline(comparison);
    const Tone tone = tones[report_verdict(comparison->reports[0])];
    if (syntax == SYNTAX_TEXT) /* where the last lines are the ones that stay on the screen */
        write_findings(&writer, comparison);
    writer_paragraph(&writer, tone, "%s", headline);
    write_hosts(&writer, comparison, VERDICT_REJECT);
    write_hosts(&writer, comparison, VERDICT_INCOMPLETE);
    if (syntax != SYNTAX_TEXT) {
        write_hosts(&writer, comparison, VERDICT_ACCEPT);
        write_findings(&writer, comparison);
        if (syntax == SYNTAX_HTML)
            write_plots(&writer, comparison);
        write_differences(&writer, comparison);
        write_rates(&writer, comparison);
        writer_paragraph(&writer, TONE_PLAIN,
                         "Made by gpuwatchctl " PACKAGE_VERSION ", with a tolerance of %g%%.",
                         100 * comparison->tolerance);
    }
    writer_end(&writer);
}
