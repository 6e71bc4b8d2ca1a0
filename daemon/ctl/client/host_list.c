#include "ctl/client/host_list.h"

#include "base/file.h"
#include "base/json.h"
#include "base/quantity.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define MAX_FILE_BYTES (8 * MIB)
#define MAX_DIGITS 18
#define MAX_PORT 65535
#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"
#define SEPARATORS ",; \t\r\n"

typedef struct Expansion {
    TextList *hosts;
    json_t *seen;
    size_t n_named;    /* with repeats, which cost time too */
    const char *entry; /* for errors */
    Error *error;
} Expansion;

const char *host_port(const char *host)
{
    const char *bracket = strchr(host, ']');
    return strchr(bracket ? bracket : host, ':');
}

static bool begins_with_ipv6(const char *text)
{
    AUTO_FREE char *inside = xasprintf("%.*s", (int)strcspn(text + 1, "]"), text + 1);
    struct in6_addr address;
    return *text == '[' && strchr(text, ']') && inet_pton(AF_INET6, inside, &address) == 1;
}

/* The bytes at its start that are a host's name or address. */
static size_t name_length(const char *host)
{
    return *host && begins_with_ipv6(host) ? strcspn(host, "]") + 1 : strspn(host, NAME_CHARACTERS);
}

static bool refuse_count(const Expansion *expansion)
{
    return FAIL(expansion->error, "\"%.80s\" takes the list past the limit of %d hosts",
                expansion->entry, MAX_HOSTS);
}

static bool add_host(Expansion *expansion, const char *host)
{
    const char *rest = host + name_length(host);
    uint64_t port;
    if (++expansion->n_named > MAX_HOSTS)
        return refuse_count(expansion);
    if (rest == host || strlen(host) > MAX_HOST_BYTES ||
        (*rest && !(*rest == ':' && parse_u64(rest + 1, &port) && port >= 1 && port <= MAX_PORT)))
        return FAIL(expansion->error,
                    "\"%.80s\" is not a host; write node7, node7:10500, gpu[001-256] or [::1]",
                    expansion->entry);
    if (!json_object_get(expansion->seen, host))
        text_list_add(expansion->hosts, host);
    json_put_bool(expansion->seen, host, true);
    return true;
}

/* "7" or "001-256". The first number's digits are the least that each has. */
static bool parse_range(char *text, uint64_t *ret_first, uint64_t *ret_last, int *ret_width)
{
    const char *first = text_trim(strsep(&text, "-")), *last = text ? text_trim(text) : first;
    *ret_width = (int)strlen(first);
    return strlen(first) <= MAX_DIGITS && strlen(last) <= MAX_DIGITS &&
           parse_u64(first, ret_first) && parse_u64(last, ret_last) && *ret_first <= *ret_last;
}

/* Adds the hosts that `done` followed by `rest` stands for. */
static bool expand(Expansion *expansion, const char *done, // NOLINT(misc-no-recursion)
                   const char *rest)
{
    const char *open = strchr(rest, '['), *close = open ? strchr(open, ']') : NULL;
    if (!close || strlen(done) > MAX_HOST_BYTES) {
        AUTO_FREE char *host = xasprintf("%s%s", done, rest);
        return add_host(expansion, host);
    }
    AUTO_FREE char *ranges = xasprintf("%.*s", (int)(close - open - 1), open + 1);
    for (char *unread = ranges; unread;) {
        uint64_t first, last;
        int width;
        if (!parse_range(strsep(&unread, ","), &first, &last, &width))
            return FAIL(expansion->error,
                        "\"%.80s\" has a bad range; write rising numbers, as in gpu[001-064,070]",
                        expansion->entry);
        if (last - first >= MAX_HOSTS)
            return refuse_count(expansion);
        for (uint64_t number = first; number <= last; number++) {
            AUTO_FREE char *longer =
                xasprintf("%s%.*s%0*" PRIu64, done, (int)(open - rest), rest, width, number);
            if (!expand(expansion, longer, close + 1))
                return false;
        }
    }
    return true;
}

static bool expand_list(Expansion *expansion, const char *list)
{
    while (*(list += strspn(list, SEPARATORS))) {
        size_t length = 0;
        for (bool is_inside = false; list[length]; length++) {
            if (!is_inside && strchr(SEPARATORS, list[length]))
                break;
            is_inside = list[length] == '[' || (is_inside && list[length] != ']');
        }
        AUTO_FREE char *entry = xasprintf("%.*s", (int)length, list);
        expansion->entry = entry;
        const bool ok =
            begins_with_ipv6(entry) ? add_host(expansion, entry) : expand(expansion, "", entry);
        expansion->entry = "";
        if (!ok)
            return false;
        list += length;
    }
    return true;
}

static bool expand_file(Expansion *expansion, const char *path)
{
    Error *error = expansion->error;
    AUTO_FREE char *text = file_read_text(path, MAX_FILE_BYTES, error);
    if (!text)
        return FAIL(error, "cannot read %.200s: %s", path, error->text);
    /* A spreadsheet puts quotes around a cell with a comma in it. */
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = ' ';
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";
    char *unread = text;
    for (size_t number = 1; unread; number++) {
        char *line = strsep(&unread, line_end);
        if (!expand_list(expansion, strsep(&line, "#")))
            return FAIL(error, "%.200s, line %zu: %s", path, number, error->text);
    }
    return true;
}

bool host_list_expand(const TextList *lists, TextList *out, Error *error)
{
    AUTO_JSON json_t *seen = json_object();
    Expansion expansion = {.hosts = out, .seen = seen, .error = error};
    for (size_t i = 0; i < lists->count; i++) {
        const char *text = lists->items[i];
        const size_t before = expansion.n_named;
        if (!(*text == '@' ? expand_file(&expansion, text + 1) : expand_list(&expansion, text)))
            return false;
        if (expansion.n_named == before)
            return FAIL(error, "\"%.200s\" names no host", text);
    }
    return true;
}

/* A name, cut around the number by which it is folded. */
typedef struct NumberedName {
    char *prefix, *suffix;
    uint64_t number;
    int width; /* 0 if it has no such number, and then `prefix` is all of it */
} NumberedName;

static NumberedName cut_name(const char *host, Folding folding)
{
    AUTO_FREE char *name = xstrdup(host);
    const bool is_ipv6 = *name && begins_with_ipv6(name) && folding == FOLD_FOR_PEOPLE;
    for (char *c = name; *c && !is_ipv6; c++)
        if (!strchr(NAME_CHARACTERS ":", *c))
            *c = '_';

    size_t end = strlen(name);
    if (folding == FOLD_FOR_PEOPLE) {
        const size_t address = strspn(name, DIGITS ".");
        end = !name[address] || name[address] == ':' ? address : strcspn(name, ".:");
        while (end > 0 && !isdigit((unsigned char)name[end - 1]))
            end--;
    }
    size_t start = end;
    while (start > 0 && end - start < MAX_DIGITS && isdigit((unsigned char)name[start - 1]))
        start--;
    if (start == end || is_ipv6)
        return (NumberedName){.prefix = xstrdup(name), .suffix = xstrdup("")};
    AUTO_FREE char *digits = xasprintf("%.*s", (int)(end - start), name + start);
    return (NumberedName){xasprintf("%.*s", (int)start, name), xstrdup(name + end),
                          strtoull(digits, NULL, 10), (int)(end - start)};
}

static int compare_names(const void *left, const void *right)
{
    const NumberedName *a = left, *b = right;
    const int prefix = strcmp(a->prefix, b->prefix), suffix = strcmp(a->suffix, b->suffix);
    return prefix                 ? prefix
           : suffix               ? suffix
           : a->width != b->width ? a->width - b->width
                                  : (a->number > b->number) - (a->number < b->number);
}

static bool share_brackets(const NumberedName *a, const NumberedName *b)
{
    return a->width && b->width && text_equal(a->prefix, b->prefix) &&
           text_equal(a->suffix, b->suffix);
}

/* Whether the range that begins at `first` and has reached `last` may take in `next`. */
static bool extends(const NumberedName *first, const NumberedName *last, const NumberedName *next)
{
    return next->number == last->number + 1 &&
           next->width == MAX(first->width, (int)strlen(format_u64(next->number).text));
}

static void add_ranges(StrBuf *out, const NumberedName *names, size_t count)
{
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && extends(&names[first], &names[last], &names[last + 1]))
            last++;
        strbuf_printf(out, "%s%0*" PRIu64, first ? "," : "", names[first].width,
                      names[first].number);
        if (last > first)
            strbuf_printf(out, "-%0*" PRIu64, names[first].width, names[last].number);
    }
}

static void name_clear(NumberedName *name)
{
    free(name->prefix);
    free(name->suffix);
}

/* Returns how many different names there are. */
static size_t sort_names(NumberedName *names, size_t count)
{
    qsort(names, count, sizeof *names, compare_names);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept && compare_names(&names[kept - 1], &names[i]) == 0)
            name_clear(&names[i]);
        else
            names[kept++] = names[i];
    return kept;
}

char *host_list_fold(const TextList *hosts, Folding folding)
{
    AUTO_FREE NumberedName *names = xcalloc(hosts->count + 1, sizeof *names);
    for (size_t i = 0; i < hosts->count; i++)
        names[i] = cut_name(hosts->items[i], folding);
    const size_t count = sort_names(names, hosts->count);

    StrBuf out = {0};
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && share_brackets(&names[first], &names[end]))
            end++;
        const bool has_brackets = end - first > 1;
        strbuf_printf(&out, "%s%s%s", first ? "," : "", names[first].prefix,
                      has_brackets ? "[" : "");
        if (names[first].width)
            add_ranges(&out, &names[first], end - first);
        strbuf_printf(&out, "%s%s", has_brackets ? "]" : "", names[first].suffix);
    }
    for (size_t i = 0; i < count; i++)
        name_clear(&names[i]);
    return strbuf_take(&out);
}
