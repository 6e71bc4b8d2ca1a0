#include "config/settings_file.h"

#include "config/ini_file.h"
#include "config/setting_types.h"

#include <string.h>

typedef struct Reader {
    Settings *settings;
    Layer layer;
} Reader;

static bool take_pair(const IniPair *pair, void *context, Error *error)
{
    Reader *reader = context;
    AUTO_FREE char *name = xasprintf("%s%s%s", pair->section, *pair->section ? "." : "", pair->key);
    char *value = pair->value;
    const size_t length = strlen(value);
    if (settings_takes_words(name) && pair->has_semicolon_comment)
        return FAIL(error, "the ; starts a comment, so what follows it would never run; write "
                           "sh -c 'first; second' for two commands, or # for a comment");
    if (settings_takes_words(name)) /* each has quotes of its own */
        return settings_set(reader->settings, &reader->layer, name, value, error);

    const bool opens = length > 0 && strchr("\"'", *value);
    if (opens ? strchr(value + 1, *value) != value + length - 1
              : length > 0 && strchr("\"'", value[length - 1]))
        return FAIL(error, "quotes must enclose the whole value, with no comment sign inside");
    if (!opens && !setting_check_unquoted(value, length, error))
        return false;
    value[length - opens] = '\0';
    return settings_set(reader->settings, &reader->layer, name, value + opens, error);
}

bool settings_read_file(Settings *settings, const char *path, Error *error)
{
    Reader reader = {settings, {.refuse_repeats = true}};
    return ini_read_file(path, "--config", take_pair, &reader, error);
}
