#include "config/settings.h"

#include "config/setting_types.h"
#include "model/telemetry/port_reading.h"

#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#define COMMAND_PREFIX "command."
#define RECEIVER_PREFIX "notify."
#define MAX_SOCKET_PATH 107

#define AT(field) offsetof(Settings, field)
#define DURATION(from) (from), MAX_DURATION_USEC
#define BRIEF (10 * USEC_PER_MSEC)

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* clang-format off */
static const Setting table[] = {
    {"daemon.listen",                as_addresses, AT(listen),                  .initial = "127.0.0.1:10447"},
    {"daemon.socket",                as_path,      AT(socket),                  .max = MAX_SOCKET_PATH},
    {"daemon.state_dir",             as_path,      AT(state_dir),               .initial = NULL},
    {"daemon.token_file",            as_path,      AT(token_file),              .is_secret = true},
    {"daemon.tls_cert",              as_path,      AT(tls_cert),                .initial = NULL},
    {"daemon.tls_key",               as_path,      AT(tls_key),                 .is_secret = true},
    {"daemon.log_level",             as_log_level, AT(log_level),               .initial = "info"},
    {"devices.types",                as_types,     AT(policy.types),            .initial = "auto"},
    {"devices.backend",              as_backend,   AT(policy.backend),          .initial = "auto"},
    {"devices.include",              as_selectors, AT(policy.include),          .initial = NULL},
    {"devices.exclude",              as_selectors, AT(policy.exclude),          .initial = NULL},
    {"devices.expect",               as_count,     AT(policy.expect),           "off",    0, 4096, "off"},
    {"devices.rescan",               as_duration,  AT(rescan_usec),             "60s",    DURATION(BRIEF), "off"},
    {"ports.expect",                 as_count,     AT(policy.expected_ports),   "off",    0, MAX_WATCHED_PORTS, "off"},
    {"ports.exclude",                as_ports,     AT(policy.excluded_ports),   .initial = NULL},
    {"probes.startup_timeout",       as_duration,  AT(startup_timeout_usec),    "2m",     DURATION(BRIEF), NULL},
    {"probes.when_busy",             as_switch,    AT(policy.checks_when_busy), "skip",   .word = "correctness"},
    {"probes.when_exclusive",        as_switch,    AT(policy.runs_when_exclusive), "skip", .word = "run"},
    {"probes.unit_ids",              as_switch,    AT(policy.omits_unit_ids),   "on",     .word = "off"},
    {"probes.after_job",             as_duration,  AT(policy.after_job_usec),   "200ms",  10 * USEC_PER_MSEC, 5 * USEC_PER_SEC, "off"},
    {"preflight.max_age",            as_duration,  AT(policy.max_age_usec),     "1h",     DURATION(BRIEF), NULL},
    {"preflight.ttl",                as_duration,  AT(policy.hold_ttl_usec),    "24h",    DURATION(BRIEF), NULL},
    {"health.baseline_samples",      as_count,     AT(policy.baseline_samples), "30",     1, BASELINE_MAX_SAMPLES, NULL},
    {"health.slow_percent",          as_number,    AT(policy.slow_percent),     "5",      1, 99, NULL},
    {"health.peer_percent",          as_number,    AT(policy.peer_percent),     "15",     1, 99, NULL},
    {"health.min_gflops",            as_number,    AT(policy.min_gflops),       "off",    0, 1000000000000, "off"},
    {"health.min_power_percent",     as_number,    AT(policy.min_power_percent), "90",    0, 100, "off"},
    {"health.minimums",              as_path,      AT(minimums),                .initial = NULL},
    {"health.max_unchecked",         as_duration,  AT(policy.max_unchecked_usec), "7d",   DURATION(BRIEF), "off"},
    {"health.fabric",                as_switch,    AT(policy.fabric_is_optional), "required", .word = "optional"},
    {"telemetry.interval",           as_duration,  AT(policy.telemetry_usec),   "30s",    DURATION(BRIEF), "off"},
    {"telemetry.profiling",          as_switch,    AT(policy.omits_profiling),  "on",     .word = "off"},
    {"kernel_log.user_lines",        as_switch,    AT(accepts_user_lines),      "ignore", .word = "accept"},
    {"history.keep",                 as_duration,  AT(retention.keep_usec),     "90d",    DURATION(USEC_PER_HOUR), NULL},
    {"history.max_size",             as_size,      AT(retention.max_bytes),     "256MiB", 256 * KIB, 1024 * GIB, NULL},
    {"paths.sysfs",                  as_path,      AT(sysfs),                   .initial = "/sys"},
    {"paths.procfs",                 as_path,      AT(procfs),                  .initial = "/proc"},
    {"paths.kmsg",                   as_path,      AT(kmsg),                    .initial = "/dev/kmsg"},
    {"paths.libraries",              as_folders,   AT(libraries),               .initial = NULL},
};

#define IN_PROBE(field) offsetof(ProbePolicy, field)

static const Setting command_table[N_COMMAND_SETTINGS] = {
    {"command.NAME.run",        as_words,             IN_PROBE(arguments),     .initial = NULL},
    {"command.NAME.interval",   as_duration,          IN_PROBE(interval_usec), "off",      DURATION(BRIEF), "off"},
    {"command.NAME.timeout",    as_duration,          IN_PROBE(timeout_usec),  "10m",      DURATION(BRIEF), NULL},
    {"command.NAME.window",     as_window,            IN_PROBE(window),        "any",      .word = "any"},
    {"command.NAME.on_failure", as_switch,            IN_PROBE(condemns),      "degraded", .word = "unhealthy"},
    {"command.NAME.devices",    as_selectors_or_none, IN_PROBE(devices),       "all",      .word = "none"},
};

#define IN_RECEIVER(field) offsetof(Receiver, field)

/* A command's arguments may well hold a URL or a password too. */
static const Setting receiver_table[N_RECEIVER_SETTINGS] = {
    {"notify.NAME.url",        as_url,        IN_RECEIVER(url),          .is_secret = true},
    {"notify.NAME.url_file",   as_path,       IN_RECEIVER(url_file),     .is_secret = true},
    {"notify.NAME.run",        as_words,      IN_RECEIVER(arguments),    .is_secret = true},
    {"notify.NAME.min_status", as_min_status, IN_RECEIVER(min_status),   .initial = "unhealthy"},
    {"notify.NAME.repeat",     as_duration,   IN_RECEIVER(repeat_usec),  "24h", DURATION(BRIEF), "off"},
    {"notify.NAME.timeout",    as_duration,   IN_RECEIVER(timeout_usec), "30s", BRIEF, 10 * USEC_PER_MINUTE, NULL},
};
/* clang-format on */

static_assert(ARRAY_SIZE(table) <= MAX_GENERAL_SETTINGS, "Layer.seen has a place for each");

typedef struct SettingList {
    Setting rows[MAX_SETTINGS];
    size_t count;
} SettingList;

static void add_probe_setting(SettingList *list, ProbeId probe, const char *key, Setting row)
{
    row.offset += AT(policy.probes) + probe * sizeof(ProbePolicy);
    TEXT_FORMAT(row.name, "probe.%s.%s", probe_spec(probe)->name, key);
    list->rows[list->count++] = row;
}

/* The table, and then what the probes declare. The caller frees it. */
static SettingList *list_settings(void)
{
    SettingList *list = xcalloc(1, sizeof *list);
    memcpy(list->rows, table, sizeof table);
    list->count = ARRAY_SIZE(table);
    for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++) {
        const ProbeSpec *spec = probe_spec(probe);
        if (!probe_spans_nodes(probe)) {
            add_probe_setting(list, probe, "interval",
                              (Setting){"", as_duration, IN_PROBE(interval_usec), spec->interval,
                                        DURATION(BRIEF), "off"});
            add_probe_setting(list, probe, "window",
                              (Setting){"", as_window, IN_PROBE(window), "any", .word = "any"});
        }
        add_probe_setting(list, probe, "timeout",
                          (Setting){"", as_duration, IN_PROBE(timeout_usec), spec->timeout,
                                    DURATION(BRIEF), NULL});
        for (const OptionSpec *o = spec->options; o->key; o++)
            add_probe_setting(list, probe, o->key,
                              (Setting){"", as_option, IN_PROBE(options), o->initial, o->min,
                                        o->max, o->word, o});
    }
    return list;
}

static bool is_list(const Setting *setting)
{
    return setting->parse == as_addresses || setting->parse == as_folders ||
           setting->parse == as_selectors || setting->parse == as_selectors_or_none ||
           setting->parse == as_ports ||
           (setting->option && setting->option->type == OPTION_SHAPES);
}

static void *field_of(void *base, const Setting *setting)
{
    return (char *)base + setting->offset;
}

static void set_defaults(void *base, const Setting *rows, size_t count)
{
    Error error;
    for (const Setting *s = rows; s < rows + count; s++)
        if (s->initial && !s->parse(s, s->initial, field_of(base, s), &error))
            abort();
}

void settings_init(Settings *settings)
{
    *settings = (Settings){.changed = json_object()};
    AUTO_FREE SettingList *list = list_settings();
    set_defaults(settings, list->rows, list->count);
    settings->policy.probes[probe_that_spans_nodes()].interval_usec = USEC_NEVER;
    for (ProbeId probe = PROBE_COMMAND; probe < N_PROBES; probe++)
        set_defaults(&settings->policy.probes[probe], command_table, ARRAY_SIZE(command_table));
}

void settings_done(Settings *settings)
{
    for (const Setting *s = table; s < table + ARRAY_SIZE(table); s++)
        if (is_list(s))
            text_list_clear(field_of(settings, s));
        else if (s->parse == as_path)
            free(*(char **)field_of(settings, s));
    for (ProbeId probe = 0; probe < N_PROBES; probe++) {
        json_decref(settings->policy.probes[probe].options);
        text_list_clear(&settings->policy.probes[probe].arguments);
        text_list_clear(&settings->policy.probes[probe].devices);
    }
    text_list_clear(&settings->policy.commands);
    for (size_t i = 0; i < settings->n_receivers; i++)
        receiver_clear(&settings->receivers[i]);
    json_decref(settings->changed);
}

static const char *key_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* The key counts for more than the section: a right key is often put under the wrong heading. */
static const Setting *find_nearest(const Setting *rows, size_t count, const char *name)
{
    const Setting *nearest = rows;
    unsigned least = UINT_MAX;
    for (const Setting *s = rows; s < rows + count; s++) {
        const unsigned distance =
            text_distance(name, s->name) + 3 * text_distance(key_of(name), key_of(s->name));
        if (distance < least) {
            least = distance;
            nearest = s;
        }
    }
    return nearest;
}

/* A section whose keys are the operator's to choose. */
static bool set_xid(Settings *settings, Layer *layer, const char *code, const char *value,
                    Error *error)
{
    XidOverrides *xids = &settings->policy.xids;
    uint64_t xid;
    const int class = setting_find_choice(line_class_names, N_LINE_CLASSES, value);
    if (!parse_u64(code, &xid) || xid > MAX_XID)
        return FAIL(error, "a key of [xid] is a number up to %d, not \"%.80s\"", MAX_XID, code);
    if (class < 0)
        return FAIL(error,
                    "xid.%s cannot be \"%.80s\": use ignore, info, app, warn, hang, reset, "
                    "reboot, replace or recovered",
                    code, value);
    if (layer->seen_xids[xid] && layer->refuse_repeats)
        return FAIL(error, "xid.%s is set twice; remove one", code);
    layer->seen_xids[xid] = xids->is_set[xid] = true;
    xids->classes[xid] = (LineClass) class;
    AUTO_FREE char *name = xasprintf("xid.%s", format_u64(xid).text);
    json_put_text(settings->changed, name, line_class_names[class]);
    return true;
}

/* By what it means, so that 300s is the same as 5m. `text` is a valid value. */
static bool is_default(const Setting *setting, const char *text)
{
    if (!setting->initial || is_list(setting) || setting->parse == as_path)
        return setting->initial && text_equal(text, setting->initial);
    union {
        uint64_t bits; /* as wide as any other type of value */
        json_t *options;
    } given = {0}, initial = {0};
    Error error;
    setting->parse(setting, text, &given, &error);
    setting->parse(setting, setting->initial, &initial, &error);
    if (!setting->option)
        return given.bits == initial.bits;
    AUTO_JSON json_t *given_options = given.options, *initial_options = initial.options;
    return json_equal(given_options, initial_options);
}

static void note_change(json_t *changed, const Setting *setting, const char *name,
                        const char *value, bool adds)
{
    const char *earlier = json_get_text(changed, name);
    AUTO_FREE char *whole =
        adds ? xasprintf("%s, %s", *earlier ? earlier : setting->initial, value) : xstrdup(value);
    const bool is_left_out = setting->is_secret || is_default(setting, whole);
    text_format(whole, strlen(whole) + 1, "%s", whole);
    if (is_left_out)
        json_object_del(changed, name);
    else
        json_put_text(changed, name, whole);
}

/* In an error. A URL may have been given to the wrong key. */
static bool may_show(const Setting *setting, const char *value)
{
    return !text_starts_with(setting->name, RECEIVER_PREFIX) ||
           (!setting->is_secret && !strchr(value, '/'));
}

/* Where a value goes. */
typedef struct Target {
    const Setting *setting;
    const char *name; /* in full, and in lower case */
    void *base;
    bool *seen;
} Target;

static bool assign(Settings *settings, Target target, const Layer *layer, const char *value,
                   Error *error)
{
    const Setting *setting = target.setting;
    const char *name = target.name;
    void *base = target.base;
    const bool repeated = *target.seen;
    *target.seen = true;
    if (is_list(setting) && !repeated && setting->option)
        json_object_del(*(json_t **)field_of(base, setting), setting->option->key);
    else if (is_list(setting) && !repeated)
        text_list_clear(field_of(base, setting));
    if (!is_list(setting) && repeated && layer->refuse_repeats)
        return FAIL(error, "%s is set twice; remove one", name);
    if (!setting->parse(setting, value, field_of(base, setting), error))
        return may_show(setting, value)
                   ? FAIL(error, "%s cannot be \"%.80s\": %s", name, value, error->text)
                   : FAIL(error, "%s is not valid: %s", name, error->text);
    note_change(settings->changed, setting, name, value, is_list(setting) && repeated);
    return true;
}

/* A setting of a section that the operator names, such as command.NAME.run. */
typedef struct NamedSetting {
    const Setting *setting;
    char section[PROBE_NAME_SIZE]; /* NAME, in lower case */
    char name[2 * PROBE_NAME_SIZE];
} NamedSetting;

/* `what` is what such a section describes, as in "command". */
static bool find_named(const Setting *rows, size_t count, const char *what, const char *name,
                       NamedSetting *ret, Error *error)
{
    const char *key = key_of(name), *start = strchr(name, '.') + 1;
    const Setting *setting = find_nearest(rows, count, key);
    if (key == start || strcasecmp(key_of(setting->name), key) != 0)
        return FAIL(error, "there is no setting \"%.80s\"; the nearest is %s", name, setting->name);
    AUTO_FREE char *section = xasprintf("%.*s", (int)(key - 1 - start), start);
    for (char *c = section; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (!isalpha((unsigned char)*section) || strlen(section) >= sizeof ret->section ||
        section[strspn(section, "abcdefghijklmnopqrstuvwxyz0123456789_-")])
        return FAIL(error,
                    "a %s's name is a letter and up to %zu letters, digits, _ or -, not \"%.80s\"",
                    what, sizeof ret->section - 2, section);
    ret->setting = setting;
    TEXT_COPY(ret->section, section);
    TEXT_FORMAT(ret->name, "%.*s%s.%s", (int)(start - name), setting->name, section,
                key_of(setting->name));
    return true;
}

/* Finds the command of that name, or adds it. */
static bool find_command(TextList *commands, const char *name, ProbeId *ret, Error *error)
{
    if (probe_name_is_reserved(name))
        return FAIL(error, "\"%s\" is a name of our own; give the command another", name);
    if (!text_list_contains(commands, name)) {
        if (commands->count == MAX_COMMANDS)
            return FAIL(error, "there can be at most %d commands", MAX_COMMANDS);
        text_list_add(commands, name);
    }
    return probe_parse(commands, name, ret, error);
}

static bool set_command(Settings *settings, Layer *layer, const char *name, const char *value,
                        Error *error)
{
    Policy *policy = &settings->policy;
    NamedSetting found;
    ProbeId probe = PROBE_COMMAND;
    if (!find_named(command_table, ARRAY_SIZE(command_table), "command", name, &found, error) ||
        !find_command(&policy->commands, found.section, &probe, error))
        return false;
    bool *seen = &layer->seen_commands[probe - PROBE_COMMAND][found.setting - command_table];
    return assign(settings, (Target){found.setting, found.name, &policy->probes[probe], seen},
                  layer, value, error);
}

static bool set_receiver(Settings *settings, Layer *layer, const char *name, const char *value,
                         Error *error)
{
    NamedSetting found;
    if (!find_named(receiver_table, ARRAY_SIZE(receiver_table), "receiver", name, &found, error))
        return false;
    size_t i = 0;
    while (i < settings->n_receivers && !text_equal(settings->receivers[i].name, found.section))
        i++;
    if (i == MAX_RECEIVERS)
        return FAIL(error, "there can be at most %d [notify.NAME] sections", MAX_RECEIVERS);
    Receiver *receiver = &settings->receivers[i];
    if (i == settings->n_receivers) {
        settings->n_receivers++;
        TEXT_COPY(receiver->name, found.section);
        set_defaults(receiver, receiver_table, ARRAY_SIZE(receiver_table));
    }
    bool *seen = &layer->seen_receivers[i][found.setting - receiver_table];
    return assign(settings, (Target){found.setting, found.name, receiver, seen}, layer, value,
                  error);
}

static bool is_under(const char *name, const char *prefix)
{
    return strncasecmp(name, prefix, strlen(prefix)) == 0;
}

bool settings_set(Settings *settings, Layer *layer, const char *name, const char *value,
                  Error *error)
{
    if (is_under(name, "xid."))
        return set_xid(settings, layer, name + strlen("xid."), value, error);
    if (is_under(name, COMMAND_PREFIX))
        return set_command(settings, layer, name, value, error);
    if (is_under(name, RECEIVER_PREFIX))
        return set_receiver(settings, layer, name, value, error);
    AUTO_FREE SettingList *list = list_settings();
    const Setting *setting = find_nearest(list->rows, list->count, name);
    if (strcasecmp(setting->name, name) != 0)
        return FAIL(error, "there is no setting \"%.80s\"; the nearest is %s", name, setting->name);
    const Target target = {setting, setting->name, settings, &layer->seen[setting - list->rows]};
    return assign(settings, target, layer, value, error);
}

bool settings_takes_words(const char *name)
{
    return (is_under(name, COMMAND_PREFIX) || is_under(name, RECEIVER_PREFIX)) &&
           strcasecmp(key_of(name), "run") == 0;
}

char *settings_find_secret(char *word)
{
    char *start = strcasestr(word, RECEIVER_PREFIX), *equals = start ? strchr(start, '=') : NULL;
    if (!equals)
        return NULL;
    AUTO_FREE char *name = xasprintf("%.*s", (int)(equals - start), start);
    const char *key = key_of(text_trim(name));
    return strcasecmp(key, "url") == 0 || strcasecmp(key, "run") == 0 ? equals + 1 : NULL;
}

bool settings_check(const Settings *settings, Error *error)
{
    const Policy *policy = &settings->policy;
    if (!settings->tls_cert != !settings->tls_key)
        return FAIL(error, "daemon.tls_cert and daemon.tls_key go together; set both or neither");
    for (size_t i = 0; i < policy->commands.count; i++)
        if (policy->probes[PROBE_COMMAND + i].arguments.count == 0)
            return FAIL(error, "[command.%s] has no \"run\"; say what to run",
                        policy->commands.items[i]);
    for (size_t i = 0; i < settings->n_receivers; i++)
        if (!receiver_check(&settings->receivers[i], error))
            return false;
    return true;
}

TextList settings_keep_fixed(Settings *fresh, Settings *running)
{
    static const char *const paths[] = {"daemon.socket", "daemon.state_dir", "paths.sysfs",
                                        "paths.procfs", "paths.kmsg"};
    TextList changed = {0};
    const TextList wanted = fresh->listen;
    fresh->listen = running->listen;
    running->listen = wanted;
    AUTO_FREE char *before = text_list_join(&fresh->listen, ",");
    AUTO_FREE char *after = text_list_join(&wanted, ",");
    if (!text_equal(before, after))
        text_list_add(&changed, "daemon.listen");

    for (const Setting *s = table; s < table + ARRAY_SIZE(table); s++) {
        if (NAME_LOOKUP(paths, s->name) < 0)
            continue;
        char **ours = field_of(fresh, s), **theirs = field_of(running, s), *path = *ours;
        *ours = *theirs;
        *theirs = path;
        if (!text_equal(path ? path : "", *ours ? *ours : ""))
            text_list_add(&changed, s->name);
    }
    for (size_t i = 0; i < changed.count; i++) {
        json_t *kept = json_object_get(running->changed, changed.items[i]);
        if (kept)
            json_put_shared(fresh->changed, changed.items[i], kept);
        else
            json_object_del(fresh->changed, changed.items[i]);
    }
    return changed;
}

json_t *settings_changed(const Settings *settings)
{
    return json_deep_copy(settings->changed);
}

json_t *settings_defaults(void)
{
    AUTO_FREE SettingList *list = list_settings();
    json_t *defaults = json_object();
    for (size_t i = 0; i < list->count; i++)
        json_put(defaults, list->rows[i].name, json_string(list->rows[i].initial));
    return defaults;
}
