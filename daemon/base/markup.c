#include "base/markup.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static char *clean_copy(const char *text)
{
    const size_t length = strlen(text);
    char *copy = xcalloc(length + 1, 1);
    text_clean(copy, length + 1, text, length);
    return copy;
}

void markup_add_html(StrBuf *out, const char *text)
{
    AUTO_FREE char *clean = clean_copy(text);
    for (const char *c = clean; *c; c++)
        if (strchr("&<>\"'", *c))
            strbuf_printf(out, "&#%d;", *c);
        else
            strbuf_add_bytes(out, c, 1);
}

void markup_add_markdown(StrBuf *out, const char *text)
{
    AUTO_FREE char *clean = clean_copy(text);
    for (const char *c = clean; *c; c++) {
        /* The colon and the dot are for addresses, which would become links. */
        const bool links = text_starts_with(c, "://") ||
                           (*c == '.' && c - clean >= 3 && text_starts_with(c - 3, "www"));
        const bool is_inside_word =
            *c == '_' && c > clean && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
        if (links || (strchr("\\`*_[]<>|&~$!@#", *c) && !is_inside_word))
            strbuf_add(out, "\\");
        strbuf_add_bytes(out, c, 1);
    }
}

void markup_add_csv(StrBuf *out, const char *text)
{
    AUTO_FREE char *clean = clean_copy(text);
    strbuf_add(out, *clean && strchr("=+-@", *clean) ? "\"'" : "\"");
    for (const char *c = clean; *c; c++)
        strbuf_add_bytes(out, *c == '"' ? "\"\"" : c, *c == '"' ? 2 : 1);
    strbuf_add(out, "\"");
}
