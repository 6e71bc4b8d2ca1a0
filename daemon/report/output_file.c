#include "report/output_file.h"

#include "base/file.h"

#include <string.h>

OutputFormat output_format_of(const char *path)
{
    static const struct {
        const char *ending;
        OutputFormat format;
    } endings[] = {{".csv", OUTPUT_CSV},
                   {".md", OUTPUT_MARKDOWN},
                   {".markdown", OUTPUT_MARKDOWN},
                   {".html", OUTPUT_HTML},
                   {".htm", OUTPUT_HTML}};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < ARRAY_SIZE(endings); i++)
        if (strcasecmp(dot, endings[i].ending) == 0)
            return endings[i].format;
    return OUTPUT_JSON;
}

char *output_path_for(const char *pattern, const char *host)
{
    /* The name may be another machine's word, and must not choose the folder. */
    char name[256];
    TEXT_COPY(name, *host ? host : "unnamed");
    for (char *c = name; *c; c++)
        if (*c == '/' || (*c == '.' && c == name))
            *c = '_';

    StrBuf path = {0};
    for (const char *mark; (mark = strstr(pattern, "%h")); pattern = mark + strlen("%h"))
        strbuf_printf(&path, "%.*s%s", (int)(mark - pattern), pattern, name);
    strbuf_add(&path, pattern);
    return strbuf_take(&path);
}

bool output_check(const char *path, Error *error)
{
    const int r = file_can_replace(path);
    return r == 0 ||
           FAIL(error, "cannot write \"%s\": %s; choose another --output", path, strerror(-r));
}

bool output_save(const char *path, const char *text, Error *error)
{
    const int r = file_replace(path, text);
    return r == 0 || FAIL(error, "cannot write %s: %s", path, strerror(-r));
}
