#include "report/writer.h"

#include "base/markup.h"

#include <ctype.h>

#define MAX_TEXT_BYTES 2048

static const char *const tone_classes[] = {"plain", "good", "warning", "bad", "number"};

static const char html_head[] =
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n";

static const char style[] =
    ":root { --page: #f4f5f7; --card: #fff; --rule: #e0e3e8; --ink: #1b2028; --dim: #5d6673;\n"
    "  --good: #17753f; --warning: #915c00; --bad: #c21f2b }\n"
    "@media (prefers-color-scheme: dark) { :root { --page: #0e1116; --card: #161b22;\n"
    "  --rule: #2a313b; --ink: #e4e8ee; --dim: #98a2b0;\n"
    "  --good: #4cc47f; --warning: #e8b04a; --bad: #ff7d7d } }\n"
    "body { max-width: 1100px; margin: 0 auto; padding: 16px; background: var(--page);\n"
    "  color: var(--ink); font: 14px/1.45 system-ui, sans-serif; overflow-wrap: break-word }\n"
    "h1 { font-size: 22px; margin: 8px 0 }\n"
    "h2 { font-size: 16px; margin: 24px 0 8px; break-after: avoid }\n"
    "p:not(.plain) { padding: 10px 14px; border-left: 4px solid; border-radius: 4px;\n"
    "  background: var(--card); font-size: 16px; font-weight: 600 }\n"
    ".table { overflow-x: auto; margin: 8px 0; border: 1px solid var(--rule); border-radius: 6px "
    "}\n"
    "table { width: 100%; border-collapse: collapse; background: var(--card) }\n"
    "th, td { padding: 5px 10px; text-align: left; vertical-align: top }\n"
    "th { color: var(--dim); font-size: 12px; font-weight: 600 }\n"
    "td { border-top: 1px solid var(--rule) }\n"
    "td:first-child { white-space: nowrap }\n"
    ".number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }\n"
    ".good { color: var(--good) } .warning { color: var(--warning) }\n"
    ".bad { color: var(--bad); font-weight: 600 }\n"
    "@media print { body { background: none; font-size: 11px } tr { break-inside: avoid } }\n";

static void add_text(Writer *writer, const char *before, const char *text, const char *after)
{
    char clean[MAX_TEXT_BYTES];
    strbuf_add(writer->out, before);
    if (writer->syntax == SYNTAX_HTML)
        markup_add_html(writer->out, text);
    else if (writer->syntax == SYNTAX_MARKDOWN)
        markup_add_markdown(writer->out, text);
    else {
        TEXT_COPY(clean, text);
        strbuf_add(writer->out, clean);
    }
    strbuf_add(writer->out, after);
}

static void begin_block(Writer *writer)
{
    if (writer->out->length && writer->syntax != SYNTAX_HTML)
        strbuf_add(writer->out, "\n");
}

Writer writer_begin(Syntax syntax, const char *title, const char *css, StrBuf *out)
{
    Writer writer = {.syntax = syntax, .out = out};
    if (syntax == SYNTAX_MARKDOWN)
        add_text(&writer, "# ", title, "\n");
    else if (syntax == SYNTAX_HTML) {
        strbuf_printf(out, "%s<style>\n%s%s</style>\n", html_head, style, css);
        add_text(&writer, "<title>", title, "</title>\n");
        add_text(&writer, "<main>\n<h1>", title, "</h1>\n");
    }
    return writer;
}

void writer_end(Writer *writer)
{
    writer_end_table(writer);
    if (writer->syntax == SYNTAX_HTML)
        strbuf_add(writer->out, "</main>\n</html>\n");
}

static void add_heading(Writer *writer, const char *text)
{
    static const char *const around[][2] = {[SYNTAX_TEXT] = {"", ":\n"},
                                            [SYNTAX_MARKDOWN] = {"## ", "\n"},
                                            [SYNTAX_HTML] = {"<h2>", "</h2>\n"}};
    begin_block(writer);
    add_text(writer, around[writer->syntax][0], text, around[writer->syntax][1]);
}

void writer_heading(Writer *writer, const char *text)
{
    writer_end_table(writer);
    add_heading(writer, text);
}

void writer_paragraph(Writer *writer, Tone tone, const char *format, ...)
{
    char text[MAX_TEXT_BYTES];
    va_list args;
    va_start(args, format);
    text_vformat(text, sizeof text, format, args);
    va_end(args);
    writer_end_table(writer);
    begin_block(writer);
    if (writer->syntax == SYNTAX_HTML) {
        strbuf_printf(writer->out, "<p class=\"%s\">", tone_classes[tone]);
        add_text(writer, "", text, "</p>\n");
    } else if (writer->syntax == SYNTAX_MARKDOWN && tone != TONE_PLAIN)
        add_text(writer, "**", text, "**\n");
    else if (writer->syntax == SYNTAX_TEXT)
        wrap_text(writer->out, "", "", writer->width, text);
    else
        add_text(writer, "", text, "\n");
}

void writer_table(Writer *writer, const char *heading, const char *columns)
{
    writer_end_table(writer);
    writer->heading = heading;
    writer->columns = columns;
}

static void begin_text_table(Writer *writer)
{
    AUTO_FREE char *columns = xstrdup(writer->columns);
    for (char *c = columns; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    writer->table = table_new(columns);
}

static void begin_table(Writer *writer)
{
    AUTO_TEXT_LIST TextList names = {0};
    text_list_split(&names, writer->columns, "\t");
    writer->n_columns = names.count;
    if (writer->heading)
        add_heading(writer, writer->heading);
    if (!writer->heading || writer->syntax != SYNTAX_TEXT)
        begin_block(writer);
    if (writer->syntax == SYNTAX_TEXT)
        begin_text_table(writer);
    else if (writer->syntax == SYNTAX_HTML) {
        /* It may scroll sideways, so the keyboard must reach it. */
        strbuf_add(writer->out, "<div class=\"table\" tabindex=\"0\"><table>\n<thead><tr>");
        for (size_t i = 0; i < names.count; i++)
            add_text(writer, "<th>", names.items[i], "</th>");
        strbuf_add(writer->out, "</tr></thead>\n");
    } else {
        for (size_t i = 0; i < names.count; i++)
            add_text(writer, "| ", names.items[i], " ");
        strbuf_add(writer->out, "|\n");
        for (size_t i = 0; i < names.count; i++)
            strbuf_add(writer->out, "|---");
        strbuf_add(writer->out, "|\n");
    }
}

void writer_cell(Writer *writer, Tone tone, const char *text)
{
    if (writer->n_cells == 0)
        begin_table(writer);
    const bool is_first = writer->n_cells++ % writer->n_columns == 0;
    const bool is_last = writer->n_cells % writer->n_columns == 0;
    if (writer->syntax == SYNTAX_TEXT)
        table_add(&writer->table, "%s", text);
    else if (writer->syntax == SYNTAX_MARKDOWN)
        add_text(writer, "| ", text, is_last ? " |\n" : " ");
    else {
        strbuf_add(writer->out, is_first ? "<tr><td" : "<td");
        if (tone != TONE_PLAIN)
            strbuf_printf(writer->out, " class=\"%s\"", tone_classes[tone]);
        add_text(writer, ">", text, is_last ? "</td></tr>\n" : "</td>");
    }
}

void writer_cellf(Writer *writer, Tone tone, const char *format, ...)
{
    char text[MAX_TEXT_BYTES];
    va_list args;
    va_start(args, format);
    text_vformat(text, sizeof text, format, args);
    va_end(args);
    writer_cell(writer, tone, text);
}

void writer_end_table(Writer *writer)
{
    if (writer->n_cells && writer->syntax == SYNTAX_TEXT)
        table_flush_within(&writer->table, writer->heading ? "  " : "", writer->width, writer->out);
    else if (writer->n_cells && writer->syntax == SYNTAX_HTML)
        strbuf_add(writer->out, "</table></div>\n");
    writer->n_cells = 0;
}
