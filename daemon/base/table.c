#include "base/table.h"

#include <libsmartcols.h>
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistr.h>
#include <uniwidth.h>

#define DEFAULT_WIDTH 80 /* of a serial console, which reports none */
#define MIN_WIDTH 40
#define GAP "  "
#define BELOW "    " /* before a cell that was moved below its row */
#define CONTINUATION " \\"
#define MIN_WRAPPED_WIDTH 24 /* a narrower column is never wrapped */
#define MIN_PROSE_WIDTH 36   /* of a last column that is wrapped */
#define MAX_WORD_WIDTH 44    /* a device's id and its punctuation stay on one line */

typedef struct TableCell {
    char *text;
    const char *colour;
    bool is_command;
} TableCell;

typedef struct Column {
    size_t index;
    size_t width, min_width; /* what it has, and how far wrapping may narrow it */
} Column;

/* The columns that are printed side by side, and the one that follows below each row. */
typedef struct Layout {
    Column *columns;
    size_t count;
    const Column *below; /* may be NULL */
} Layout;

size_t terminal_width(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        return 0;
    return size.ws_col ? MAX((size_t)size.ws_col, MIN_WIDTH) : DEFAULT_WIDTH;
}

static size_t width_of(const char *text, size_t length)
{
    return (size_t)u8_width((const uint8_t *)text, length, "UTF-8");
}

/* How many bytes of `text` go on a line: up to a blank, or else a comma, or else whatever fits. */
static size_t find_break(const char *text, size_t width)
{
    size_t at = 0, blank = 0, comma = 0;
    for (size_t used = 0; text[at];) {
        const size_t bytes = (size_t)MAX(u8_strmblen((const uint8_t *)text + at), 1);
        blank = text[at] == ' ' ? at : blank;
        used += width_of(text + at, bytes);
        if (used > width && at > 0)
            return blank ? blank : comma ? comma : at;
        comma = text[at] == ',' ? at + 1 : comma;
        at += bytes;
    }
    return at;
}

/* The same for a command, whose words stay whole even if they do not fit. */
static size_t find_command_break(const char *command, size_t width)
{
    if (width_of(command, strlen(command)) <= width)
        return strlen(command);
    size_t at = 0, blank = 0;
    for (char quote = 0; command[at]; at++) {
        if (command[at] == quote)
            quote = 0;
        else if (!quote && strchr("'\"", command[at]))
            quote = command[at];
        if (command[at] != ' ' || quote)
            continue;
        if (width_of(command, at) + strlen(CONTINUATION) > width)
            return blank ? blank : at;
        /* A flag and its value read best together. */
        blank = blank && command[blank + 1] == '-' && command[at + 1] != '-' ? blank : at;
    }
    return blank ? blank : at;
}

/* Returns the first line, which the caller frees, and moves `rest` to the next. */
static char *take_line(const char **rest, bool is_command, size_t width)
{
    const char *text = *rest;
    const size_t length = width == 0   ? strlen(text)
                          : is_command ? find_command_break(text, width)
                                       : find_break(text, width);
    *rest = text + length + strspn(text + length, " ");
    return xasprintf("%.*s%s", (int)length, text, is_command && **rest ? CONTINUATION : "");
}

/* What is left of `width` after `indent`. */
static size_t room_after(const char *indent, size_t width)
{
    return width ? width - MIN(width_of(indent, strlen(indent)), width - 1) : 0;
}

static void wrap(StrBuf *out, const char *indent, const char *hanging, size_t width,
                 const char *text, bool is_command)
{
    do {
        AUTO_FREE char *line = take_line(&text, is_command, room_after(indent, width));
        strbuf_printf(out, "%s%s\n", indent, line);
        indent = hanging;
    } while (*text);
}

void wrap_text(StrBuf *out, const char *indent, const char *hanging, size_t width, const char *text)
{
    wrap(out, indent, hanging, width, text, false);
}

void wrap_command(StrBuf *out, const char *indent, const char *hanging, size_t width,
                  const char *command)
{
    wrap(out, indent, hanging, width, command, true);
}

Table table_new(const char *heading)
{
    AUTO_TEXT_LIST TextList names = {0};
    text_list_split(&names, heading, "\t");
    Table table = {.columns = names.count, .has_heading = true};
    for (size_t i = 0; i < names.count; i++)
        table_add(&table, "%s", names.items[i]);
    return table;
}

void table_may_omit(Table *table, const char *name)
{
    for (size_t i = 0; i < table->columns && table->n_optional < TABLE_MAX_OPTIONAL; i++)
        if (text_equal(table->cells[i].text, name))
            table->optional[table->n_optional++] = i;
}

void table_add(Table *table, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    text_vformat(text, sizeof text, format, args);
    va_end(args);
    table->cells = xreallocarray(table->cells, table->n_cells + 1, sizeof *table->cells);
    table->cells[table->n_cells++] = (TableCell){.text = xstrdup(text)};
}

void table_add_command(Table *table, const char *command)
{
    table_add(table, "%s", command);
    table->cells[table->n_cells - 1].is_command = true;
}

void table_paint(Table *table, const char *colour)
{
    table->cells[table->n_cells - 1].colour = colour;
}

static Column measure(const Table *table, size_t index)
{
    size_t width = 1, word = 0; /* libsmartcols gives an empty column one blank */
    for (size_t i = index; i < table->n_cells; i += table->columns) {
        const TableCell *cell = &table->cells[i];
        const size_t extra = cell->is_command ? strlen(CONTINUATION) : 0;
        width = MAX(width, width_of(cell->text, strlen(cell->text)));
        for (const char *at = cell->text; *at; at += strspn(at, " ")) {
            const size_t length = strcspn(at, " ");
            word = MAX(word, width_of(at, length) + extra);
            at += length;
        }
    }
    const size_t least = index + 1 == table->columns ? MIN_PROSE_WIDTH : MIN_WRAPPED_WIDTH;
    return (Column){index, width, MIN(width, MAX(least, MIN(word, MAX_WORD_WIDTH)))};
}

static bool can_fit(const Column *columns, size_t count, size_t room)
{
    size_t needed = (count - 1) * strlen(GAP);
    for (size_t i = 0; i < count; i++)
        needed += columns[i].min_width;
    return room == 0 || needed <= room;
}

/* Takes from the widest column each time, and goes below a `min_width` only if nothing else helps.
 */
static void narrow(const Layout *layout, size_t room)
{
    size_t total = (layout->count - 1) * strlen(GAP);
    for (size_t i = 0; i < layout->count; i++)
        total += layout->columns[i].width;
    const bool is_forced = !can_fit(layout->columns, layout->count, room);
    for (; room && total > room; total--) {
        Column *widest = NULL;
        for (Column *column = layout->columns; column < layout->columns + layout->count; column++)
            if (column->width > (is_forced ? 1 : column->min_width) &&
                (!widest || column->width > widest->width))
                widest = column;
        if (widest)
            widest->width--;
    }
}

/* libsmartcols fails only for lack of memory. */
static void must(bool ok)
{
    if (!ok)
        abort();
}

static const TableCell *cell_at(const Table *table, size_t row, const Column *column)
{
    static char nothing[] = "";
    static const TableCell empty = {.text = nothing};
    const size_t position = row * table->columns + column->index;
    return position < table->n_cells ? &table->cells[position] : &empty;
}

/* Returns how many lines the row took. */
static size_t add_row(struct libscols_table *lines, const Table *table, size_t row,
                      const Layout *layout)
{
    AUTO_FREE const char **rests = xcalloc(layout->count, sizeof *rests);
    size_t count = 0;
    for (bool has_more = true; has_more; count++) {
        struct libscols_line *line = scols_table_new_line(lines, NULL);
        has_more = false;
        for (size_t i = 0; i < layout->count; i++) {
            const TableCell *cell = cell_at(table, row, &layout->columns[i]);
            rests[i] = count ? rests[i] : cell->text;
            char *text = take_line(&rests[i], cell->is_command, layout->columns[i].width);
            if (cell->colour && *text) {
                AUTO_FREE char *sequence = xasprintf("\033[%sm", cell->colour);
                scols_cell_set_color(scols_line_get_cell(line, i), sequence);
            }
            must(scols_line_refer_data(line, i, text) == 0);
            has_more |= *rests[i] != '\0';
        }
    }
    return count;
}

/* The rows as aligned lines, which the caller frees. `heights` gets each row's count of them. */
static char *align(const Table *table, const Layout *layout, size_t n_rows, size_t *heights)
{
    struct libscols_table *lines = scols_new_table();
    must(lines && scols_table_set_column_separator(lines, GAP) == 0);
    scols_table_enable_noheadings(lines, true);
    scols_table_enable_colors(lines, true);
    scols_table_enable_noencoding(lines, true); /* table_add() has cleaned the text */
    scols_table_set_termforce(lines, SCOLS_TERMFORCE_NEVER);
    for (size_t i = 0; i < layout->count; i++)
        must(scols_table_new_column(lines, "", 0, 0));
    for (size_t row = 0; row < n_rows; row++)
        heights[row] = add_row(lines, table, row, layout);

    /* Widths are measured in the locale's encoding, and our text is UTF-8 in any locale. */
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    char *text = NULL;
    must(scols_print_table_to_string(lines, &text) == 0);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    scols_unref_table(lines);
    return text;
}

static void render(const Table *table, const Layout *layout, const char *indent, size_t width,
                   StrBuf *out)
{
    const size_t n_rows = DIV_ROUND_UP(table->n_cells, table->columns);
    AUTO_FREE size_t *heights = xcalloc(n_rows, sizeof *heights);
    AUTO_FREE char *deeper = xasprintf("%s" BELOW, indent);
    narrow(layout, room_after(indent, width));
    AUTO_FREE char *text = align(table, layout, n_rows, heights);
    char *rest = text;
    for (size_t row = 0; row < n_rows; row++) {
        for (size_t i = 0; i < heights[row] && rest; i++) {
            const char *line = strsep(&rest, "\n");
            size_t length = strlen(line);
            while (length > 0 && line[length - 1] == ' ') /* before empty cells */
                length--;
            strbuf_printf(out, "%s%.*s\n", indent, (int)length, line);
        }
        const TableCell *cell = layout->below ? cell_at(table, row, layout->below) : NULL;
        if (cell && (row > 0 || !table->has_heading) && *cell->text && !text_equal(cell->text, "-"))
            wrap(out, deeper, deeper, width, cell->text, cell->is_command);
    }
}

static void omit(Layout *layout, size_t index)
{
    size_t kept = 0;
    for (size_t i = 0; i < layout->count; i++)
        if (layout->columns[i].index != index)
            layout->columns[kept++] = layout->columns[i];
    layout->count = kept;
}

/* Returns whether it fits, having moved the last column below if that is what it takes. */
static bool try_to_fit(Layout *layout, size_t room)
{
    if (layout->count == 1 || can_fit(layout->columns, layout->count, room))
        return true;
    const Column *last = &layout->columns[layout->count - 1];
    if (last->width <= MIN_WRAPPED_WIDTH || !can_fit(layout->columns, layout->count - 1, room))
        return false;
    layout->below = last;
    layout->count--;
    return true;
}

static void render_in_parts(const Table *table, const Layout *whole, const char *indent,
                            size_t width, StrBuf *out)
{
    AUTO_FREE Column *columns = xcalloc(whole->count, sizeof *columns);
    for (size_t next = 1; next < whole->count;) {
        strbuf_add(out, next > 1 ? "\n" : "");
        Layout part = {columns, .count = 1};
        columns[0] = whole->columns[0];
        for (; next < whole->count; next++, part.count++) {
            columns[part.count] = whole->columns[next];
            if (part.count > 1 && !can_fit(columns, part.count + 1, room_after(indent, width)))
                break;
        }
        render(table, &part, indent, width, out);
    }
}

void table_flush_within(Table *table, const char *indent, size_t width, StrBuf *out)
{
    if (table->n_cells == 0 || table->columns == 0)
        return;
    AUTO_FREE Column *columns = xcalloc(table->columns, sizeof *columns);
    Layout layout = {columns, .count = table->columns};
    for (size_t i = 0; i < table->columns; i++)
        columns[i] = measure(table, i);
    bool fits = try_to_fit(&layout, room_after(indent, width));
    for (size_t i = 0; !fits && i < table->n_optional; i++) {
        omit(&layout, table->optional[i]);
        fits = try_to_fit(&layout, room_after(indent, width));
    }
    if (fits)
        render(table, &layout, indent, width, out);
    else
        render_in_parts(table, &layout, indent, width, out);

    for (size_t i = 0; i < table->n_cells; i++)
        free(table->cells[i].text);
    free(table->cells);
    *table = (Table){.columns = table->columns};
}

void table_flush(Table *table, const char *indent, StrBuf *out)
{
    table_flush_within(table, indent, 0, out);
}
