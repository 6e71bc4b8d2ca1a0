#include "api/render/export.h"

#include "api/render/cluster_report.h"
#include "api/render/report.h"
#include "model/values.h"

#include <ctype.h>
#include <string.h>

typedef struct CsvRow {
    StrBuf *out;
    const char *lead; /* the cells that every row of one result shares */
    bool written;
} CsvRow;

/* A spreadsheet would run a cell that starts with one of these as a formula. */
static void add_csv_cell(StrBuf *out, const char *text)
{
    strbuf_add(out, *text && strchr("=+-@", *text) ? "\"'" : "\"");
    for (; *text; text++)
        strbuf_add_bytes(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    strbuf_add(out, "\",");
}

static void add_csv_value(const char *name, const char *item, double number, void *context)
{
    CsvRow *row = context;
    strbuf_add(row->out, row->lead);
    add_csv_cell(row->out, name);
    add_csv_cell(row->out, item);
    strbuf_printf(row->out, "%.12g\r\n", number);
    row->written = true;
}

void export_csv(const Node *node, StrBuf *out)
{
    strbuf_add(out, "device,name,probe,outcome,message,figure,item,value\r\n");
    size_t count;
    AUTO_FREE ReportRow *rows = report_rows(node, &count);
    for (const ReportRow *row = rows; row < rows + count; row++) {
        const char *const cells[] = {row->owner->id, row->owner_name, row->probe, row->outcome,
                                     row->message};
        AUTO_STRBUF StrBuf lead = {0};
        for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
            add_csv_cell(&lead, cells[i]);
        CsvRow csv = {out, strbuf_text(&lead), false};
        values_each(row->probe_id, row->values, add_csv_value, &csv);
        if (!csv.written)
            strbuf_printf(out, "%s,,\r\n", csv.lead);
    }
}

static void add_markdown_text(StrBuf *out, const char *text)
{
    for (const char *c = text; *c; c++) {
        /* The colon and the dot are for addresses, which would become links. */
        const bool links = text_starts_with(c, "://") ||
                           (*c == '.' && c - text >= 3 && text_starts_with(c - 3, "www"));
        const bool is_inside_word =
            *c == '_' && c > text && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
        if (links || (strchr("\\`*_[]<>|&~$!@#", *c) && !is_inside_word))
            strbuf_add(out, "\\");
        strbuf_add_bytes(out, c, 1);
    }
}

static void add_markdown_row(StrBuf *out, const char *const *cells)
{
    for (; *cells; cells++) {
        strbuf_add(out, "| ");
        add_markdown_text(out, *cells);
        strbuf_add(out, " ");
    }
    strbuf_add(out, "|\n");
}

static void add_markdown_reasons(const Node *node, StrBuf *out)
{
    const char *heading = "\n| device | reason | message |\n|---|---|---|\n";
    for (size_t i = 0; i <= node->n_listed; i++) {
        const Component *owner = node_component(node, i);
        if (!report_covers(node, owner))
            continue;
        EACH_REASON (reason, owner) {
            strbuf_add(out, heading);
            heading = "";
            add_markdown_row(out, TEXTS(owner->id, reason_table[reason.code].code, reason.message));
        }
    }
}

void export_markdown(const Node *node, json_t *system, StrBuf *out)
{
    char headline[MESSAGE_SIZE];
    report_headline(node, headline, sizeof headline);
    strbuf_add(out, "# ");
    add_markdown_text(out, headline);

    strbuf_add(out, "\n\n| device | name | probe | outcome | figures |\n|---|---|---|---|---|\n");
    size_t count;
    AUTO_FREE ReportRow *rows = report_rows(node, &count);
    for (const ReportRow *row = rows; row < rows + count; row++)
        add_markdown_row(
            out, TEXTS(row->owner->id, row->owner_name, row->probe, row->outcome, row->message));
    add_markdown_reasons(node, out);
    cluster_report_render(node, "    ", out);

    strbuf_add(out, "\n| system | |\n|---|---|\n");
    const char *key;
    json_t *value;
    json_object_foreach (system, key, value)
        if (json_is_string(value))
            add_markdown_row(out, TEXTS(key, json_string_value(value)));
}
