/* A row of the settings' table, and the parsers that its types of value have. */
#pragma once

#include "base/error.h"
#include "model/probe_spec.h"

typedef struct Setting Setting;

/* Writes the field only on success. The error need not name the setting. */
typedef bool Parser(const Setting *setting, const char *text, void *field, Error *error);

struct Setting {
    char name[64];
    Parser *parse;
    size_t offset;
    const char *initial;
    uint64_t min, max;
    const char *word;         /* for "not set": 0 in a number, never in a duration */
    const OptionSpec *option; /* for as_option */
    bool is_secret;           /* no report shows its value */
};

Parser as_duration, as_size; /* uint64_t */
Parser as_option;            /* json_t *: a probe's options, as Job has them */
Parser as_count;             /* uint32_t */
Parser as_number;            /* double */
Parser as_switch;            /* bool */
Parser as_path;              /* char * */
Parser as_window;            /* Window */
Parser as_backend, as_log_level, as_types;

/* TextList. These add to it. */
Parser as_selectors, as_selectors_or_none, as_addresses, as_folders, as_ports;

/* TextList. This replaces it. */
Parser as_words;

/* Refuses what looks like a quote or a comment and would be taken for neither, if it starts in the
 * first `length` bytes. */
bool setting_check_unquoted(const char *text, size_t length, Error *error);

/* Ignores letter case. -1 if there is none. */
int setting_find_choice(const char *const *names, size_t count, const char *text);
