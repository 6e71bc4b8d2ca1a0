/* Headings, paragraphs and tables, written as plain text, Markdown or one self-contained HTML page.
 * Whatever it is given stays text. */
#pragma once

#include "base/table.h"

typedef enum Syntax {
    SYNTAX_TEXT,
    SYNTAX_MARKDOWN,
    SYNTAX_HTML,
} Syntax;

/* The colour of a banner or a cell in HTML, where it is also the class. The words must say the
 * same. */
typedef enum Tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_WARNING,
    TONE_BAD,
    TONE_NUMBER, /* aligned to the right */
} Tone;

typedef struct Writer {
    Syntax syntax;
    StrBuf *out;
    size_t width;                  /* of the terminal that plain text goes to; else 0 */
    const char *heading, *columns; /* of the next table, until its first cell is written */
    size_t n_columns, n_cells;
    Table table;
} Writer;

/* In HTML and Markdown it begins with the title. `css` adds to the page's style, which has the
 * colours --ink, --dim, --rule, --card, --good, --warning and --bad. */
Writer writer_begin(Syntax syntax, const char *title, const char *css, StrBuf *out);
void writer_end(Writer *writer);

void writer_heading(Writer *writer, const char *text);

/* Any tone but TONE_PLAIN makes it a banner. */
void writer_paragraph(Writer *writer, Tone tone, const char *format, ...) PRINTF_LIKE(3, 4);

/* Begins a table, which the next heading, paragraph, table or writer_end_table() ends. With no
 * cells, neither it nor its heading is written. `heading` may be NULL, and `columns` has tabs
 * between the names. Both must last until the first cell. */
void writer_table(Writer *writer, const char *heading, const char *columns);
void writer_cell(Writer *writer, Tone tone, const char *text);
void writer_cellf(Writer *writer, Tone tone, const char *format, ...) PRINTF_LIKE(3, 4);

/* Needed only before adding to `out` directly. */
void writer_end_table(Writer *writer);
