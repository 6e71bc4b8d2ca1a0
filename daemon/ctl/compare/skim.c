#include "ctl/compare/skim.h"

#include <string.h>

/* Each pass_*() returns what follows the thing at `at`, or `end` if that comes first. */
static const char *pass_spaces(const char *at, const char *end)
{
    static const char indent[] = "    "; /* of which half a report consists */
    const size_t step = strlen(indent);
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        for (at++; (size_t)(end - at) >= step && memcmp(at, indent, step) == 0;)
            at += step;
    return at;
}

static const char *pass_string(const char *at, const char *end)
{
    for (at++; at < end; at++)
        if (*at == '"')
            return at + 1;
        else if (*at == '\\' && at + 1 < end)
            at++;
    return end;
}

/* Stops at the comma or the brace that ends a member. */
static const char *pass_value(const char *at, const char *end)
{
    for (size_t depth = 0; (at = pass_spaces(at, end)) < end;) {
        const bool closes = *at == ']' || *at == '}';
        if (depth == 0 && (closes || *at == ','))
            break;
        depth += *at == '[' || *at == '{';
        depth -= closes;
        at = *at == '"' ? pass_string(at, end) : at + 1;
    }
    return at;
}

typedef struct Key {
    const char *text;
    size_t length;
} Key;

static int compare_key(const void *left, const void *right)
{
    const Key *key = left;
    const char *name = *(char *const *)right;
    const int order = strncmp(key->text, name, key->length);
    return order ? order : -(strlen(name) > key->length);
}

size_t json_skim(const char *text, size_t length, const TextList *wanted, char *out)
{
    const char *const end = text + length;
    size_t used = 0;
    for (const char *at = pass_spaces(text, end); at < end;) {
        const char *after = *at == '"' ? pass_string(at, end) : at + 1;
        const char *next = pass_spaces(after, end);
        const size_t bytes = (size_t)(after - at);
        const bool is_key = *at == '"' && next < end && *next == ':';
        if (is_key && !bsearch(&(Key){at + 1, bytes - 2}, wanted->items, wanted->count,
                               sizeof *wanted->items, compare_key)) {
            next = pass_value(next, end);
            if (next < end && *next == ',')
                next = pass_spaces(next + 1, end);
            else if (used && out[used - 1] == ',')
                used--;
        } else {
            memcpy(out + used, at, bytes);
            used += bytes;
            if (next > after && *at >= '-' && *at <= '9') /* two numbers must not become one */
                out[used++] = ' ';
        }
        at = next;
    }
    return used;
}
