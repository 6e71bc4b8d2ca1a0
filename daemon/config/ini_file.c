#include "config/ini_file.h"

#include "base/file.h"
#include "base/quantity.h"

#include <ini.h>
#include <string.h>
#include <unistr.h>

#define MAX_FILE_BYTES (256 * KIB)
#define MAX_LINE_BYTES 4096
#define MAX_HEADING_BYTES 100
#define BLANKS " \t\f\v" /* all that inih takes for one */

typedef struct Reader {
    IniHandler handler;
    void *context;
    const char *rest;
    char section[MAX_HEADING_BYTES + 1];
    int line;
    bool has_semicolon_comment; /* on that line */
    bool failed;                /* at that line */
    Error error;
} Reader;

/* inih knows only ";" as an inline comment, and would keep "# ..." as part of a path. */
static size_t length_before_comment(const char *line, size_t length)
{
    size_t kept = 0; /* which leaves out the blanks at its end */
    for (size_t i = 0; i < length && !(strchr("#;", line[i]) && (i == 0 || kept < i)); i++)
        if (!strchr(BLANKS, line[i]))
            kept = i + 1;
    return kept;
}

/* An editor shows these as nothing or as a blank. The two joiners are left out: they spell words.
 */
static bool is_invisible(uint32_t code)
{
    static const uint32_t ranges[][2] = {
        {0x00, 0x08},     {0x0e, 0x1f},     {0x7f, 0x9f},     {0xad, 0xad},     {0x2000, 0x200b},
        {0x200e, 0x200f}, {0x2028, 0x202f}, {0x205f, 0x206f}, {0x3000, 0x3000}, {0xfeff, 0xfeff},
    };
    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    return false;
}

/* The comment, from `comment_at` on, may hold anything that does not look like the line's end. */
static bool check_characters(const char *line, size_t length, size_t comment_at, Error *error)
{
    for (size_t at = 0; at < length;) {
        ucs4_t code;
        const int bytes = u8_mbtoucr(&code, (const uint8_t *)line + at, length - at);
        if (code == 0x85 || code == 0x2028 || code == 0x2029)
            return FAIL(error, "U+%04X does not end a line; use a newline", code);
        if (at < comment_at && bytes < 0)
            return FAIL(error, "the byte 0x%02X is not UTF-8; save the file as UTF-8",
                        (uint8_t)line[at]);
        /* A value may be a secret, such as a webhook's URL. */
        const size_t key_length = strcspn(line, "=:" BLANKS);
        if (at < comment_at && is_invisible(code) && *line != '[' && at > key_length)
            return FAIL(
                error,
                "there is an invisible character, U+%04X, in the value of \"%.*s\"; remove it",
                code, (int)MIN(key_length, 80), line);
        if (at < comment_at && is_invisible(code))
            return FAIL(error, "there is an invisible character, U+%04X, after \"%.*s\"; remove it",
                        code, (int)MIN(at, 80), line + at - MIN(at, 80));
        at += (size_t)MAX(bytes, 1);
    }
    return true;
}

/* It leaves inih an empty line, since that would cut a long name and drop whatever follows the
 * first "]", both in silence. */
static bool take_heading(Reader *reader, char *line)
{
    char *end = strchr(line, ']');
    if (!end || end[1])
        return FAIL(&reader->error, "a heading is [section], alone on its line");
    *end = '\0';
    const char *name = text_trim(line + 1);
    if (strlen(name) > MAX_HEADING_BYTES)
        return FAIL(&reader->error, "no section has a name of over %d bytes", MAX_HEADING_BYTES);
    TEXT_COPY(reader->section, name);
    *line = '\0';
    return true;
}

/* Copies the line without its comment. */
static bool take_line(const char *line, size_t whole_length, char *out, size_t size, Error *error)
{
    const size_t length = length_before_comment(line, whole_length);
    if (length >= size)
        return FAIL(error, "the line is over %zu bytes; a list can go on by repeating its key",
                    size - 1);
    if (!check_characters(line, whole_length, length, error))
        return false;
    memcpy(out, line, length);
    out[length] = '\0';
    if (text_ends_with(out, "\\"))
        return FAIL(error, "a backslash does not continue a line; put the value on one line");
    return true;
}

/* Hands inih one line at a time, so that we know the line number, and without its indent, which
 * inih would take for the continuation of the value above. */
static char *read_line(char *out, int size, void *context)
{
    Reader *reader = context;
    if (!*reader->rest || reader->failed)
        return NULL;
    reader->line++;
    const char *line = reader->rest;
    if (text_starts_with(line, UTF8_BOM)) /* where two files were joined */
        line += strlen(UTF8_BOM);
    line += strspn(line, BLANKS);
    const char *end = line + strcspn(line, "\r\n");
    reader->rest = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
    const size_t kept = length_before_comment(line, (size_t)(end - line));
    reader->has_semicolon_comment = line[kept + strspn(line + kept, BLANKS)] == ';';
    reader->failed = !take_line(line, (size_t)(end - line), out, (size_t)size, &reader->error) ||
                     (*out == '[' && !take_heading(reader, out));
    return reader->failed ? NULL : out;
}

static int on_pair(void *context, const char *section, const char *key, const char *value)
{
    (void)section;
    Reader *reader = context;
    if (!*key || strpbrk(key, BLANKS)) /* as in "listen host:port", split at its colon */
        return 0;
    AUTO_FREE char *text = xstrdup(value ? value : "");
    const IniPair pair = {reader->section, key, text, reader->has_semicolon_comment};
    reader->failed = *text == '=' || *text == '>'
                         ? !FAIL(&reader->error, "a single = stands between a key and its value")
                         : !reader->handler(&pair, reader->context, &reader->error);
    return 1;
}

bool ini_read_file(const char *path, const char *named_by, IniHandler handler, void *context,
                   Error *error)
{
    AUTO_FREE char *text = file_read_text(path, MAX_FILE_BYTES, error);
    if (!text)
        return FAIL(error, "cannot read %s: %s; check the path given to %s", path, error->text,
                    named_by);

#ifdef HAVE_INI_MAX_LINE /* Debian's inih lets us lift its limit of 200 bytes */
    ini_max_line = MAX_LINE_BYTES;
#endif
    Reader reader = {handler, context, .rest = text};
    const int bad_line = ini_parse_stream(read_line, &reader, on_pair, &reader);
    if (bad_line)
        return FAIL(error, "%s:%d: expected \"key = value\", \"[section]\" or a # comment", path,
                    bad_line);
    return !reader.failed || FAIL(error, "%s:%d: %s", path, reader.line, reader.error.text);
}
