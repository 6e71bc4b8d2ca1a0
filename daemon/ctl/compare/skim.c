#include "ctl/compare/skim.h"

#include <stdbool.h>
#include <string.h>

/* `at` is a string's opening quote. Returns what follows its closing one, or `end`. */
static const char *pass_string(const char *at, const char *end)
{
    for (at++; at < end; at++)
        if (*at == '"')
            return at + 1;
        else if (*at == '\\' && at + 1 < end)
            at++;
    return end;
}

/* The same for an array or an object, but NULL if it does not close. */
static const char *pass_container(const char *at, const char *end)
{
    for (size_t depth = 0; at < end;) {
        const char c = *at;
        at = c == '"' ? pass_string(at, end) : at + 1;
        if (c == '[' || c == '{')
            depth++;
        else if ((c == ']' || c == '}') && --depth == 0)
            return at;
    }
    return NULL;
}

static bool is_among(const char *const *keys, const char *quoted, size_t length)
{
    for (; *keys; keys++)
        if (strlen(*keys) + 2 == length && memcmp(*keys, quoted + 1, length - 2) == 0)
            return true;
    return false;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

size_t json_skim(const char *text, size_t length, const char *const *unwanted, char *out)
{
    const char *const end = text + length, *string = text;
    size_t used = 0, string_length = 0;
    for (const char *at = text; at < end;) {
        if (is_space(*at)) {
            /* Two numbers must not become one. */
            if (used && out[used - 1] >= '-' && out[used - 1] <= '9')
                out[used++] = ' ';
            while (at < end && is_space(*at))
                at++;
        } else if (*at == '"') {
            string = at;
            at = pass_string(at, end);
            string_length = (size_t)(at - string);
            memcpy(out + used, string, string_length);
            used += string_length;
        } else if ((*at == '[' || *at == '{') && used && out[used - 1] == ':' &&
                   is_among(unwanted, string, string_length)) {
            if (!(at = pass_container(at, end)))
                break;
            out[used++] = '0';
        } else
            out[used++] = *at++;
    }
    return used;
}
