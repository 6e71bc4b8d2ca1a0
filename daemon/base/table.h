/* Text laid out for people: aligned columns, by libsmartcols, and wrapped lines. A `width` is in
 * columns of a terminal. With a width of 0 nothing is wrapped or left out. */
#pragma once

#include "base/strbuf.h"
#include "base/text.h"

/* 0 if it is no terminal, so that a pipe or a file gets whole lines. */
size_t terminal_width(int fd);

/* Appends clean text and a newline, broken between words. The first line follows `indent`, and the
 * others `hanging`. */
void wrap_text(StrBuf *out, const char *indent, const char *hanging, size_t width,
               const char *text);

/* The same for a shell command. Its lines are joined by backslashes, so it can still be pasted. */
void wrap_command(StrBuf *out, const char *indent, const char *hanging, size_t width,
                  const char *command);

#define TABLE_MAX_OPTIONAL 4

/* Set `columns` and zero the rest. */
typedef struct Table {
    size_t columns, n_cells;
    struct TableCell *cells;
    bool has_heading;
    size_t optional[TABLE_MAX_OPTIONAL], n_optional;
} Table;

/* Or start one with a heading, which has tabs between its columns. */
Table table_new(const char *heading);

/* Lets a narrow terminal do without the column that has this heading. The first named goes first.
 */
void table_may_omit(Table *table, const char *name);

/* Each fills the next cell, row by row. A command belongs in the last column. */
void table_add(Table *table, const char *format, ...) PRINTF_LIKE(2, 3);
void table_add_command(Table *table, const char *command);

/* Gives the cell that was just added a terminal colour, such as "31", which must outlive it. */
void table_paint(Table *table, const char *colour);

/* Appends the rows, each after `indent`, and empties the table. */
void table_flush(Table *table, const char *indent, StrBuf *out);

/* The same within `width`. It takes the first of these that fits: wrapping the wide columns; moving
 * a last column of prose below its row; omitting optional columns; and printing the columns in
 * several parts, each of which repeats the first. No cell is cut. */
void table_flush_within(Table *table, const char *indent, size_t width, StrBuf *out);
