/* Every setting: its name, type, bounds and default. docs/settings.md describes them. */
#pragma once

#include "base/error.h"
#include "base/log.h"
#include "config/receiver.h"
#include "core/state/node.h"
#include "store/tables.h"

#define MAX_GENERAL_SETTINGS 64
#define MAX_SETTINGS (MAX_GENERAL_SETTINGS + PROBE_COMMAND * (3 + MAX_OPTIONS))
#define N_COMMAND_SETTINGS 6
#define N_RECEIVER_SETTINGS 6

typedef struct Settings {
    TextList listen;
    char *socket, *state_dir, *token_file, *tls_cert, *tls_key; /* NULL unless set */
    LogLevel log_level;
    uint64_t rescan_usec, startup_timeout_usec;
    Retention retention;
    char *sysfs, *procfs, *kmsg;
    TextList libraries;
    bool accepts_user_lines;
    char *minimums; /* the path of the file of floors, or NULL */
    Receiver receivers[MAX_RECEIVERS];
    size_t n_receivers;
    Policy policy;
    json_t *changed; /* see settings_changed() */
} Settings;

/* One place that settings come from, such as the file or the command line. Its first value for a
 * list replaces what an earlier layer gave, and its later ones add to it. Start it zeroed. */
typedef struct Layer {
    bool seen[MAX_SETTINGS];
    bool seen_commands[MAX_COMMANDS][N_COMMAND_SETTINGS];
    bool seen_receivers[MAX_RECEIVERS][N_RECEIVER_SETTINGS];
    bool seen_xids[MAX_XID + 1];
    bool refuse_repeats; /* of anything but a list */
} Layer;

void settings_init(Settings *settings);
void settings_done(Settings *settings);

/* `name` is SECTION.KEY, in any letter case. */
bool settings_set(Settings *settings, Layer *layer, const char *name, const char *value,
                  Error *error);

/* Whether the value is words, each of which may have quotes of its own. */
bool settings_takes_words(const char *name);

/* Where the value starts, if this word of a command line sets a receiver's URL or command; else
 * NULL. */
char *settings_find_secret(char *word);

/* What can be known only once every layer has been read. */
bool settings_check(const Settings *settings, Error *error);

/* Exchanges what only a restart can change, so that `fresh` has what is running. Returns the names
 * of those that differed, and the caller clears the list. */
TextList settings_keep_fixed(Settings *fresh, Settings *running);

/* An object of the settings that differ from their defaults, each with its value as it was
 * written, such as {"health.slow_percent": "10"}. What could hold a secret is left out. The caller
 * releases it. */
json_t *settings_changed(const Settings *settings);

/* An object of every setting's default, which is null if it has none. */
json_t *settings_defaults(void);
