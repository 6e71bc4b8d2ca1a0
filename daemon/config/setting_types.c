#include "config/setting_types.h"

#include "base/log.h"
#include "base/strbuf.h"
#include "config/endpoint.h"
#include "core/state/selector.h"
#include "model/job.h"
#include "model/llm_shape.h"
#include "model/shapes.h"
#include "model/telemetry/port.h"
#include "model/tiling.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static bool is_word(const Setting *setting, const char *text)
{
    return setting->word && strcasecmp(text, setting->word) == 0;
}

static bool refuse_range(const Setting *setting, const char *what, ShortText (*format)(uint64_t),
                         Error *error)
{
    return FAIL(error, "use %s from %s to %s%s%s", what, format(setting->min).text,
                format(setting->max).text, setting->word ? ", or " : "",
                setting->word ? setting->word : "");
}

bool as_duration(const Setting *setting, const char *text, void *field, Error *error)
{
    uint64_t usec = USEC_NEVER;
    if (isdigit((unsigned char)*text) && strchr(text, 'M'))
        return FAIL(error, "M could mean months; write m for minutes, or d for days");
    if (!is_word(setting, text) &&
        (!parse_duration(text, &usec) || usec < setting->min || usec > setting->max))
        return refuse_range(setting, "a duration such as 90s, 1h30m or 7d,", format_duration,
                            error);
    *(uint64_t *)field = usec;
    return true;
}

bool as_size(const Setting *setting, const char *text, void *field, Error *error)
{
    uint64_t bytes = 0;
    if (!is_word(setting, text) &&
        (!parse_size(text, &bytes) || bytes < setting->min || bytes > setting->max))
        return refuse_range(setting, "a size such as 512MiB or 40GB,", format_size, error);
    *(uint64_t *)field = bytes;
    return true;
}

bool as_count(const Setting *setting, const char *text, void *field, Error *error)
{
    uint64_t count = 0;
    if (!is_word(setting, text) &&
        (!parse_u64(text, &count) || count < setting->min || count > setting->max))
        return refuse_range(setting, "a whole number", format_u64, error);
    *(uint32_t *)field = (uint32_t)count;
    return true;
}

bool as_number(const Setting *setting, const char *text, void *field, Error *error)
{
    double number = 0;
    if (!is_word(setting, text) && (!parse_decimal(text, &number) ||
                                    number < (double)setting->min || number > (double)setting->max))
        return refuse_range(setting, "a number such as 12.5,", format_u64, error);
    *(double *)field = number;
    return true;
}

bool as_path(const Setting *setting, const char *text, void *field, Error *error)
{
    const size_t limit = setting->max ? setting->max : PATH_MAX - 1;
    if (!*text || *text == '~' || strlen(text) > limit)
        return FAIL(error, "use a path of at most %zu bytes, with no ~", limit);
    if (*text == '$' || strstr(text, "/$") || strstr(text, "${"))
        return FAIL(error, "variables are not expanded; write the path out");
    free(*(char **)field);
    *(char **)field = xstrdup(text);
    return true;
}

bool as_folders(const Setting *setting, const char *text, void *field, Error *error)
{
    AUTO_TEXT_LIST TextList pieces = {0};
    text_list_split(&pieces, text, ",:");
    for (size_t i = 0; i < pieces.count; i++) {
        const char *piece = pieces.items[i];
        AUTO_FREE char *path = NULL;
        if (*piece && !as_path(setting, piece, &path, error))
            return false;
        if (*piece != '/' || strstr(piece, " /") || strpbrk(piece, ";*\"'"))
            return FAIL(error, "use whole paths of folders, such as /opt/rocm/lib, with commas or "
                               "colons between several, and no quotes or * in them");
    }
    for (size_t i = 0; i < pieces.count; i++)
        text_list_add(field, pieces.items[i]);
    return true;
}

int setting_find_choice(const char *const *names, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(names[i], text) == 0)
            return (int)i;
    return -1;
}

bool as_log_level(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    const int level = setting_find_choice(log_level_names, N_LOG_LEVELS, text);
    if (level < 0)
        return FAIL(error, "use error, warning, info or debug");
    *(LogLevel *)field = (LogLevel)level;
    return true;
}

bool as_backend(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    static const char *const names[N_BACKEND_CHOICES] = {"auto", "opencl", "cuda"};
    const int choice = setting_find_choice(names, ARRAY_SIZE(names), text);
    if (choice < 0)
        return FAIL(error, "use auto, opencl or cuda");
    *(BackendChoice *)field = (BackendChoice)choice;
    return true;
}

bool as_types(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    static const char *const names[N_DEVICE_TYPE_CHOICES] = {"auto", "gpu", "all"};
    const int types = setting_find_choice(names, ARRAY_SIZE(names), text);
    if (types < 0)
        return FAIL(error, "use auto, gpu or all");
    *(DeviceTypes *)field = (DeviceTypes)types;
    return true;
}

/* Two words: the default, for false, and `word`, for true. */
bool as_switch(const Setting *setting, const char *text, void *field, Error *error)
{
    if (!is_word(setting, text) && strcasecmp(text, setting->initial) != 0)
        return FAIL(error, "use %s or %s", setting->initial, setting->word);
    *(bool *)field = is_word(setting, text);
    return true;
}

/* Returns what follows the time and any blanks, or NULL. */
static const char *parse_time_of_day(const char *text, uint16_t *ret_minute)
{
    struct tm time = {0};
    const bool is_end_of_day = text_starts_with(text + strspn(text, " \t"), "24:00");
    const char *rest = strptime(text, is_end_of_day ? " 24:00 " : " %H:%M ", &time);
    *ret_minute = (uint16_t)(60 * time.tm_hour + time.tm_min);
    return rest;
}

bool as_window(const Setting *setting, const char *text, void *field, Error *error)
{
    Window window = {0};
    const char *rest = parse_time_of_day(text, &window.opens);
    rest = rest && *rest == '-' ? parse_time_of_day(rest + 1, &window.closes) : NULL;
    if (!is_word(setting, text) && (!rest || *rest || window.opens == window.closes))
        return FAIL(error, "use two different local times, such as 02:00-05:00, or %s",
                    setting->word);
    *(Window *)field = window;
    return true;
}

bool as_selectors(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    return selectors_parse_setting(text, field, error);
}

static bool could_name_port(const char *text)
{
    const size_t name_length = strspn(text, "abcdefghijklmnopqrstuvwxyz"
                                            "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");
    PciAddress address;
    return pci_parse(text, &address) ||
           (isalpha((unsigned char)*text) && name_length < RDMA_DEVICE_SIZE &&
            (!text[name_length] || (text[name_length] == '/' && port_id_is_valid(text))));
}

bool as_ports(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    AUTO_TEXT_LIST TextList pieces = {0};
    text_list_split(&pieces, text, ",");
    for (size_t i = 0; i < pieces.count; i++)
        if (!could_name_port(pieces.items[i]))
            return FAIL(error, "use ports' ids such as mlx5_2/1, devices' names or PCI addresses, "
                               "with commas between several");
    for (size_t i = 0; i < pieces.count; i++)
        text_list_add(field, pieces.items[i]);
    return true;
}

bool as_addresses(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    TextList pieces = {0};
    text_list_split(&pieces, text, ",");
    bool ok = true;
    for (size_t i = 0; ok && i < pieces.count; i++) {
        Endpoint endpoint;
        ok = endpoint_parse(pieces.items[i], &endpoint);
        if (ok && !text_list_contains(field, pieces.items[i]))
            text_list_add(field, pieces.items[i]);
    }
    text_list_clear(&pieces);
    return ok || FAIL(error, "use HOST:PORT, such as 127.0.0.1:10447 or [::1]:10447, with commas "
                             "between several");
}

static bool parse_llm_shape(const char *text, uint64_t *ret_width, Error *error)
{
    const LlmShape *shape =
        parse_u64(text, ret_width) ? llm_shape_of_width(*ret_width) : llm_shape_named(text);
    *ret_width = shape ? shape->hidden : 0;
    return shape || FAIL(error, "use auto, or a name or width of these: %s", llm_shape_list().text);
}

static json_t *parse_tiling(const char *text, Error *error)
{
    if (tiling_named(text))
        return json_string(tiling_named(text)->name);
    AUTO_STRBUF StrBuf names = {0};
    for (size_t i = 0; i < N_TILINGS; i++)
        strbuf_printf(&names, ", %s", tilings[i].name);
    (void)FAIL(error, "use one of auto%s", strbuf_text(&names));
    return NULL;
}

static json_t *parse_choice(const char *const *choices, const char *text, Error *error)
{
    AUTO_STRBUF StrBuf names = {0};
    for (; *choices; choices++) {
        if (strcasecmp(text, *choices) == 0)
            return json_string(*choices);
        strbuf_printf(&names, "%s%s", names.length ? ", " : "", *choices);
    }
    (void)FAIL(error, "use one of %s", strbuf_text(&names));
    return NULL;
}

static json_t *parse_more_shapes(const char *earlier, const char *text, Error *error)
{
    AUTO_FREE char *all = xasprintf("%s%s%s", earlier, *earlier ? ", " : "", text);
    ShapeList shapes;
    return shapes_parse(all, &shapes, error) ? json_string(shapes_format(&shapes).text) : NULL;
}

static json_t *parse_option(const Setting *setting, const char *earlier, const char *text,
                            Error *error)
{
    uint64_t number = 0;
    uint32_t count = 0;
    AUTO_FREE char *path = NULL;
    switch (setting->option->type) {
    case OPTION_COUNT:
        return as_count(setting, text, &count, error) ? json_integer(count) : NULL;
    case OPTION_BYTES:
        return as_size(setting, text, &number, error) ? json_integer((json_int_t)number) : NULL;
    case OPTION_DURATION:
        return as_duration(setting, text, &number, error) ? json_integer((json_int_t)number) : NULL;
    case OPTION_LLM_SHAPE:
        return parse_llm_shape(text, &number, error) ? json_integer((json_int_t)number) : NULL;
    case OPTION_TILING:
        return parse_tiling(text, error);
    case OPTION_CHOICE:
        return parse_choice(setting->option->choices, text, error);
    case OPTION_SHAPES:
        return parse_more_shapes(earlier, text, error);
    case OPTION_PATH:
        (void)FAIL(error, "use a path that is valid UTF-8"); /* if json_string() fails */
        return as_path(setting, text, &path, error) ? json_string(path) : NULL;
    }
    return NULL;
}

bool as_option(const Setting *setting, const char *text, void *field, Error *error)
{
    json_t **options = field;
    const ShortText key = option_field(setting->option);
    json_t *value = is_word(setting, text)
                        ? json_null()
                        : parse_option(setting, json_get_text(*options, key.text), text, error);
    if (!*options)
        *options = json_object();
    if (value)
        json_put(*options, key.text, value);
    return value != NULL;
}

bool as_selectors_or_none(const Setting *setting, const char *text, void *field, Error *error)
{
    if (!is_word(setting, text))
        return selectors_parse_setting(text, field, error);
    return ((const TextList *)field)->count == 0 ||
           FAIL(error, "an earlier line names devices; remove one of the two");
}

/* A comment that lacks the blank before it, a statement's end, or another language's comment. */
static bool starts_like_comment(const char *text, bool after_blank)
{
    return (strchr("#;", *text) && strchr(" \t", text[1])) ||
           (text_starts_with(text, "// ") && after_blank);
}

bool setting_check_unquoted(const char *text, size_t length, Error *error)
{
    static const char *const false_quotes[] = {"`",      "\u00ab", "\u00b4", "\u00bb",
                                               "\u2018", "\u2019", "\u201a", "\u201c",
                                               "\u201d", "\u201e", "\uff02"};
    for (const char *at = text; at < text + length; at++) {
        if (starts_like_comment(at, at == text || strchr(" \t", at[-1])))
            return FAIL(error,
                        "a comment starts with a blank and then # or ;. Put one there, or quote "
                        "the \"%s\" if it is meant",
                        *at == '#'   ? "#"
                        : *at == ';' ? ";"
                                     : "//");
        /* Within a word it is an apostrophe. */
        const bool starts_word = at == text || strchr(" \t,:=", at[-1]);
        for (size_t i = 0; starts_word && i < ARRAY_SIZE(false_quotes); i++)
            if (text_starts_with(at, false_quotes[i]))
                return FAIL(error, "%s does not quote; use \" or '", false_quotes[i]);
    }
    return true;
}

/* With no shell, "a | b" would run only a, and pass whatever b would have said. */
static bool check_no_operator(const char *text, size_t length, Error *error)
{
    for (const char *at = text; at < text + length; at++) {
        const size_t size = text_starts_with(at, "$(") ? strlen("$(") : strspn(at, "|&;<>");
        if (size)
            return FAIL(error,
                        "there is no shell to act on the operator; write sh -c '...' round the "
                        "whole command, or quote the \"%.*s\" if it is meant as text",
                        (int)size, at);
    }
    return true;
}

/* Adds a run of unquoted text, or one quoted string, to `word` and advances past it. */
static bool take_piece(const char **cursor, StrBuf *word, Error *error)
{
    const char *text = *cursor;
    const bool quoted = strchr("\"'", *text) != NULL;
    const char *end = quoted ? strchr(text + 1, *text) : text + strcspn(text, " \t\"'");
    if (!end)
        return FAIL(error,
                    "close the quote; a # or ; after a blank starts a comment even inside one");
    if (*text != '\'' && end[-1] == '\\')
        return FAIL(error, "a backslash escapes nothing; put single quotes round the word");
    if (!quoted && (!check_no_operator(text, (size_t)(end - text), error) ||
                    !setting_check_unquoted(text, (size_t)(end - text), error)))
        return false;
    strbuf_add_bytes(word, text + quoted, (size_t)(end - text) - quoted);
    *cursor = end + quoted;
    return true;
}

/* Unlike one path that has a blank in it. */
static bool is_whole_command(const char *word)
{
    const char *blank = strchr(word, ' ');
    return blank && (strstr(word, " -") || strstr(word, " /") ||
                     strcspn(word, "/") > (size_t)(blank - word));
}

/* Blanks part the words and quotes join them. Nothing else that a shell would do is done. */
bool as_words(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    AUTO_TEXT_LIST TextList words = {0};
    if (text_starts_with(text, "[\"") || text_starts_with(text, "['"))
        return FAIL(error, "write the words with blanks between, and no brackets or commas");
    while (*(text += strspn(text, " \t"))) {
        if (text_starts_with(text, "\u2013") || text_starts_with(text, "\u2014"))
            return FAIL(error, "a word starts with a typographic dash; use - or --");
        AUTO_STRBUF StrBuf word = {0};
        while (*text && !strchr(" \t", *text))
            if (!take_piece(&text, &word, error))
                return false;
        text_list_add(&words, strbuf_text(&word));
    }
    if (words.count == 1 && is_whole_command(words.items[0]))
        return FAIL(error, "the quotes make it all the program's name; quote single words only");
    if (!words.count || !*words.items[0])
        return FAIL(error, "name a program and its arguments");
    const TextList earlier = *(TextList *)field;
    *(TextList *)field = words;
    words = earlier;
    return true;
}
