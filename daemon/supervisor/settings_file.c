#include "supervisor/settings_file.h"

#include "base/file.h"

#include <errno.h>
#include <ini.h>
#include <string.h>

#define MAX_FILE_BYTES (256 * KIB)
#define MAX_LINE_BYTES 4096
#define NO_BREAK_SPACE "\xc2\xa0"
#define UTF8_BOM "\xef\xbb\xbf"

typedef struct Reader {
    Settings *settings;
    Layer layer;
    const char *rest;
    int line;
    int failed_line; /* the first that we refused; 0 if none */
    Error error;
} Reader;

#define REFUSE(reader, ...) \
    ((reader)->failed_line = (reader)->line, TEXT_FORMAT((reader)->error.text, __VA_ARGS__))

/* inih knows only ";" as an inline comment, and would keep "# ..." as part of a path. */
static size_t length_before_comment(const char *line, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (strchr("#;", line[i]) && (i == 0 || strchr(" \t", line[i - 1])))
            return i;
    return length;
}

/* Hands inih one line at a time, so that we know the line number, and without its indent, which
 * inih would take for the continuation of the value above. */
static char *read_line(char *out, int size, void *context)
{
    Reader *reader = context;
    if (!*reader->rest || reader->failed_line)
        return NULL;
    reader->line++;
    const char *line = reader->rest + strspn(reader->rest, " \t");
    const char *end = line + strcspn(line, "\r\n");
    reader->rest = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');

    const size_t length = length_before_comment(line, (size_t)(end - line));
    if (length >= (size_t)size) {
        REFUSE(reader, "the line is over %d bytes; a list can go on by repeating its key",
               size - 1);
        return NULL;
    }
    memcpy(out, line, length);
    out[length] = '\0';
    if (*out == '[' && !text_ends_with(text_trim(out), "]")) {
        REFUSE(reader, "a heading is [section], alone on its line");
        return NULL;
    }
    return out;
}

static int on_pair(void *context, const char *section, const char *key, const char *value)
{
    Reader *reader = context;
    AUTO_FREE char *heading = xstrdup(section), *text = xstrdup(value ? value : "");
    AUTO_FREE char *name = xasprintf("%s%s%s", text_trim(heading), *section ? "." : "", key);

    const size_t length = strlen(text);
    const bool quoted = length > 0 && strchr("\"'", text[0]) && !settings_takes_words(name);
    if (quoted && (length < 2 || strchr(text + 1, text[0]) != text + length - 1)) {
        REFUSE(reader, "quotes must enclose the whole value, with no comment sign inside");
        return 1;
    }
    text[length - quoted] = '\0';
    if (!settings_set(reader->settings, &reader->layer, name, text + quoted, &reader->error))
        reader->failed_line = reader->line;
    return 1;
}

/* Text pasted from a web page has these, and they look just like spaces. */
static void replace_no_break_spaces(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        const bool is_no_break = text_starts_with(in, NO_BREAK_SPACE);
        *out++ = *(is_no_break ? " " : in);
        in += is_no_break;
    }
    *out = '\0';
}

bool settings_read_file(Settings *settings, const char *path, Error *error)
{
    AUTO_STRBUF StrBuf content = {0};
    const int r = file_read(path, MAX_FILE_BYTES, &content);
    const char *text = strbuf_text(&content);
    if (r == -EFBIG)
        return FAIL(error, "%s is over %s; check that it is the settings file", path,
                    format_size(MAX_FILE_BYTES).text);
    if (r < 0)
        return FAIL(error, "cannot read %s: %s; check the path given to --config", path,
                    strerror(-r));
    if (strlen(text) != content.length)
        return FAIL(error, "%s is UTF-16, or not text; save it as UTF-8", path);
    if (content.data)
        replace_no_break_spaces(content.data);

#ifdef HAVE_INI_MAX_LINE /* Debian's inih lets us lift its limit of 200 bytes */
    ini_max_line = MAX_LINE_BYTES;
#endif
    Reader reader = {
        .settings = settings,
        .layer = {.refuse_repeats = true},
        .rest = text + (text_starts_with(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0),
    };
    const int bad_line = ini_parse_stream(read_line, &reader, on_pair, &reader);
    if (bad_line)
        return FAIL(error, "%s:%d: expected \"key = value\", \"[section]\" or a # comment", path,
                    bad_line);
    return !reader.failed_line ||
           FAIL(error, "%s:%d: %s", path, reader.failed_line, reader.error.text);
}
