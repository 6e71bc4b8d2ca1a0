/* Text that must stay text in a file of another syntax. Each appends it as one clean line. */
#pragma once

#include "base/strbuf.h"

/* For an element's content, or an attribute's value in double quotes. Also for SVG. */
void markup_add_html(StrBuf *out, const char *text);

/* For a paragraph, a heading or a table's cell. */
void markup_add_markdown(StrBuf *out, const char *text);

/* One cell, in quotes. If a spreadsheet would take it for a formula, it gets a leading '. */
void markup_add_csv(StrBuf *out, const char *text);
