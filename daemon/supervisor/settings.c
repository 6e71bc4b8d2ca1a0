#include "supervisor/settings.h"

#include "core/selector.h"
#include "supervisor/listen.h"

#include <assert.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#define MAX_SOCKET_PATH 107
#define MAX_MATRIX_SIZE 32768

typedef struct Setting Setting;

/* Writes the field only on success. The error need not name the setting. */
typedef bool Parser(const Setting *setting, const char *text, void *field, Error *error);

struct Setting {
    const char *name;
    Parser *parse;
    size_t offset;
    const char *initial;
    uint64_t min, max;
    const char *word; /* for "not set": 0 in a number, never in a duration */
};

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

static bool as_duration(const Setting *setting, const char *text, void *field, Error *error)
{
    uint64_t usec = USEC_NEVER;
    if (!is_word(setting, text) &&
        (!parse_duration(text, &usec) || usec < setting->min || usec > setting->max))
        return refuse_range(setting, "a duration such as 90s, 1h30m or 7d,", format_duration,
                            error);
    *(uint64_t *)field = usec;
    return true;
}

static bool as_size(const Setting *setting, const char *text, void *field, Error *error)
{
    uint64_t bytes = 0;
    if (!is_word(setting, text) &&
        (!parse_size(text, &bytes) || bytes < setting->min || bytes > setting->max))
        return refuse_range(setting, "a size such as 512MiB or 40GB,", format_size, error);
    *(uint64_t *)field = bytes;
    return true;
}

static bool as_count(const Setting *setting, const char *text, void *field, Error *error)
{
    uint64_t count = 0;
    if (!is_word(setting, text) &&
        (!parse_u64(text, &count) || count < setting->min || count > setting->max))
        return refuse_range(setting, "a whole number", format_u64, error);
    *(uint32_t *)field = (uint32_t)count;
    return true;
}

/* A count in a field that other probes use for bytes. */
static bool as_length(const Setting *setting, const char *text, void *field, Error *error)
{
    uint32_t count;
    if (!as_count(setting, text, &count, error))
        return false;
    *(uint64_t *)field = count;
    return true;
}

static bool as_number(const Setting *setting, const char *text, void *field, Error *error)
{
    double number = 0;
    if (!is_word(setting, text) && (!parse_decimal(text, &number) ||
                                    number < (double)setting->min || number > (double)setting->max))
        return refuse_range(setting, "a number such as 12.5,", format_u64, error);
    *(double *)field = number;
    return true;
}

static bool as_path(const Setting *setting, const char *text, void *field, Error *error)
{
    const size_t limit = setting->max ? setting->max : PATH_MAX - 1;
    if (!*text || *text == '~' || strlen(text) > limit)
        return FAIL(error, "use a path of at most %zu bytes, with no ~", limit);
    free(*(char **)field);
    *(char **)field = xstrdup(text);
    return true;
}

static int find_choice(const char *const *names, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(names[i], text) == 0)
            return (int)i;
    return -1;
}

static bool as_log_level(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    const int level = find_choice(log_level_names, N_LOG_LEVELS, text);
    if (level < 0)
        return FAIL(error, "use error, warning, info or debug");
    *(LogLevel *)field = (LogLevel)level;
    return true;
}

static bool as_types(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    static const char *const names[N_DEVICE_TYPE_CHOICES] = {"auto", "gpu", "all"};
    const int types = find_choice(names, ARRAY_SIZE(names), text);
    if (types < 0)
        return FAIL(error, "use auto, gpu or all");
    *(DeviceTypes *)field = (DeviceTypes)types;
    return true;
}

/* Two words: the default, for false, and `word`, for true. */
static bool as_switch(const Setting *setting, const char *text, void *field, Error *error)
{
    if (!is_word(setting, text) && strcasecmp(text, setting->initial) != 0)
        return FAIL(error, "use %s or %s", setting->initial, setting->word);
    *(bool *)field = is_word(setting, text);
    return true;
}

static bool as_selectors(const Setting *setting, const char *text, void *field, Error *error)
{
    (void)setting;
    return selectors_parse(text, field, error);
}

static bool as_addresses(const Setting *setting, const char *text, void *field, Error *error)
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

#define AT(field) offsetof(Settings, field)
#define DURATION(from) (from), MAX_DURATION_USEC
#define OF(probe, field) AT(policy.probes[PROBE_##probe].field)
#define BRIEF (10 * USEC_PER_MSEC)

/* clang-format off */
static const Setting table[] = {
    {"daemon.listen",                as_addresses, AT(listen),                  .initial = "127.0.0.1:10447"},
    {"daemon.socket",                as_path,      AT(socket),                  .max = MAX_SOCKET_PATH},
    {"daemon.state_dir",             as_path,      AT(state_dir),               .initial = NULL},
    {"daemon.token_file",            as_path,      AT(token_file),              .initial = NULL},
    {"daemon.log_level",             as_log_level, AT(log_level),               .initial = "info"},
    {"devices.types",                as_types,     AT(policy.types),            .initial = "auto"},
    {"devices.include",              as_selectors, AT(policy.include),          .initial = NULL},
    {"devices.exclude",              as_selectors, AT(policy.exclude),          .initial = NULL},
    {"devices.expect",               as_count,     AT(policy.expect),           "off",    0, 4096, "off"},
    {"devices.rescan",               as_duration,  AT(rescan_usec),             "60s",    DURATION(BRIEF), "off"},
    {"probes.startup_timeout",       as_duration,  AT(startup_timeout_usec),    "2m",     DURATION(BRIEF), NULL},
    {"probes.when_busy",             as_switch,    AT(policy.checks_when_busy), "skip",   .word = "correctness"},
    {"probes.when_exclusive",        as_switch,    AT(policy.runs_when_exclusive), "skip", .word = "run"},
    {"probe.correctness.interval",   as_duration,  OF(CORRECTNESS, interval_usec), "5m", DURATION(BRIEF), "off"},
    {"probe.correctness.timeout",    as_duration,  OF(CORRECTNESS, timeout_usec),  "1m", DURATION(BRIEF), NULL},
    {"probe.correctness.size",       as_length,    OF(CORRECTNESS, size),          "auto", 1, MAX_MATRIX_SIZE, "auto"},
    {"probe.throughput.interval",    as_duration,  OF(THROUGHPUT, interval_usec),  "15m", DURATION(BRIEF), "off"},
    {"probe.throughput.timeout",     as_duration,  OF(THROUGHPUT, timeout_usec),   "2m", DURATION(BRIEF), NULL},
    {"probe.throughput.size",        as_length,    OF(THROUGHPUT, size),           "auto", 1, MAX_MATRIX_SIZE, "auto"},
    {"probe.throughput.iterations",  as_count,     OF(THROUGHPUT, iterations),     "auto", 1, 1000000, "auto"},
    {"probe.bandwidth.interval",     as_duration,  OF(BANDWIDTH, interval_usec),   "1h", DURATION(BRIEF), "off"},
    {"probe.bandwidth.timeout",      as_duration,  OF(BANDWIDTH, timeout_usec),    "2m", DURATION(BRIEF), NULL},
    {"probe.bandwidth.size",         as_size,      OF(BANDWIDTH, size),            "auto", 64 * KIB, 16 * GIB, "auto"},
    {"probe.bandwidth.iterations",   as_count,     OF(BANDWIDTH, iterations),      "auto", 1, 1000000, "auto"},
    {"probe.transfer.interval",      as_duration,  OF(TRANSFER, interval_usec),    "1h", DURATION(BRIEF), "off"},
    {"probe.transfer.timeout",       as_duration,  OF(TRANSFER, timeout_usec),     "2m", DURATION(BRIEF), NULL},
    {"probe.transfer.size",          as_size,      OF(TRANSFER, size),             "auto", 64 * KIB, 4 * GIB, "auto"},
    {"probe.transfer.iterations",    as_count,     OF(TRANSFER, iterations),       "auto", 1, 1000000, "auto"},
    {"probe.memory.interval",        as_duration,  OF(MEMORY, interval_usec),      "off", DURATION(BRIEF), "off"},
    {"probe.memory.timeout",         as_duration,  OF(MEMORY, timeout_usec),       "10m", DURATION(BRIEF), NULL},
    {"probe.memory.size",            as_size,      OF(MEMORY, size),               "auto", 64 * KIB, 1024 * GIB, "auto"},
    {"probe.memory.percent",         as_count,     OF(MEMORY, percent),            "90", 1, 100, NULL},
    {"probe.attention.interval",     as_duration,  OF(ATTENTION, interval_usec),   "off", DURATION(BRIEF), "off"},
    {"probe.attention.timeout",      as_duration,  OF(ATTENTION, timeout_usec),    "5m", DURATION(BRIEF), NULL},
    {"probe.attention.size",         as_length,    OF(ATTENTION, size),            "auto", 1, 65536, "auto"},
    {"probe.attention.iterations",   as_count,     OF(ATTENTION, iterations),      "auto", 1, 1000000, "auto"},
    {"probe.llm.interval",           as_duration,  OF(LLM, interval_usec),         "off", DURATION(BRIEF), "off"},
    {"probe.llm.timeout",            as_duration,  OF(LLM, timeout_usec),          "10m", DURATION(BRIEF), NULL},
    {"probe.llm.size",               as_length,    OF(LLM, size),                  "auto", 1, 4096, "auto"},
    {"probe.llm.iterations",         as_count,     OF(LLM, iterations),            "auto", 1, 1000000, "auto"},
    {"probe.burn.interval",          as_duration,  OF(BURN, interval_usec),        "off", DURATION(BRIEF), "off"},
    {"probe.burn.timeout",           as_duration,  OF(BURN, timeout_usec),         "2m", DURATION(BRIEF), NULL},
    {"probe.burn.size",              as_length,    OF(BURN, size),                 "auto", 1, MAX_MATRIX_SIZE, "auto"},
    {"probe.burn.duration",          as_duration,  OF(BURN, duration_usec),        "10m", BRIEF, 7 * USEC_PER_DAY, NULL},
    {"probe.allreduce.interval",     as_duration,  OF(ALLREDUCE, interval_usec),   "off", DURATION(BRIEF), "off"},
    {"probe.allreduce.timeout",      as_duration,  OF(ALLREDUCE, timeout_usec),    "5m", DURATION(BRIEF), NULL},
    {"probe.allreduce.size",         as_size,      OF(ALLREDUCE, size),            "auto", 4 * KIB, 8 * GIB, "auto"},
    {"probe.allreduce.iterations",   as_count,     OF(ALLREDUCE, iterations),      "auto", 1, 1000000, "auto"},
    {"probe.storage.interval",       as_duration,  OF(STORAGE, interval_usec),     "off", DURATION(BRIEF), "off"},
    {"probe.storage.timeout",        as_duration,  OF(STORAGE, timeout_usec),      "5m", DURATION(BRIEF), NULL},
    {"probe.storage.size",           as_size,      OF(STORAGE, size),              "256MiB", MIB, 1024 * GIB, NULL},
    {"probe.storage.duration",       as_duration,  OF(STORAGE, duration_usec),     "5s", BRIEF, 7 * USEC_PER_DAY, NULL},
    {"preflight.max_age",            as_duration,  AT(policy.max_age_usec),     "1h",     DURATION(BRIEF), NULL},
    {"preflight.ttl",                as_duration,  AT(policy.hold_ttl_usec),    "24h",    DURATION(BRIEF), NULL},
    {"health.baseline_samples",      as_count,     AT(policy.baseline_samples), "30",     1, BASELINE_MAX_SAMPLES, NULL},
    {"health.slow_percent",          as_number,    AT(policy.slow_percent),     "5",      1, 99, NULL},
    {"health.peer_percent",          as_number,    AT(policy.peer_percent),     "15",     1, 99, NULL},
    {"health.min_gflops",            as_number,    AT(policy.min_gflops),       "off",    0, 1000000000000, "off"},
    {"telemetry.interval",           as_duration,  AT(policy.telemetry_usec),   "30s",    DURATION(BRIEF), "off"},
    {"kernel_log.user_lines",        as_switch,    AT(accepts_user_lines),      "ignore", .word = "accept"},
    {"history.keep",                 as_duration,  AT(keep_usec),               "90d",    DURATION(USEC_PER_HOUR), NULL},
    {"history.max_size",             as_size,      AT(max_size_bytes),          "256MiB", 256 * KIB, 1024 * GIB, NULL},
    {"paths.sysfs",                  as_path,      AT(sysfs),                   .initial = "/sys"},
    {"paths.procfs",                 as_path,      AT(procfs),                  .initial = "/proc"},
    {"paths.kmsg",                   as_path,      AT(kmsg),                    .initial = "/dev/kmsg"},
};
/* clang-format on */

static_assert(ARRAY_SIZE(table) <= MAX_SETTINGS, "Layer.seen has a place for each");

static bool is_list(const Setting *setting)
{
    return setting->parse == as_addresses || setting->parse == as_selectors;
}

static void *field_of(Settings *settings, const Setting *setting)
{
    return (char *)settings + setting->offset;
}

void settings_init(Settings *settings)
{
    *settings = (Settings){0};
    settings->policy.probes[PROBE_COMMAND].interval_usec = USEC_NEVER;
    Error error;
    for (const Setting *s = table; s < table + ARRAY_SIZE(table); s++)
        if (s->initial && !s->parse(s, s->initial, field_of(settings, s), &error))
            abort();
}

void settings_done(Settings *settings)
{
    for (const Setting *s = table; s < table + ARRAY_SIZE(table); s++)
        if (is_list(s))
            text_list_clear(field_of(settings, s));
        else if (s->parse == as_path)
            free(*(char **)field_of(settings, s));
}

static const char *key_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* The key counts for more than the section: a right key is often put under the wrong heading. */
static const Setting *find_nearest(const char *name)
{
    const Setting *nearest = table;
    unsigned least = UINT_MAX;
    for (const Setting *s = table; s < table + ARRAY_SIZE(table); s++) {
        const unsigned distance =
            text_distance(name, s->name) + 3 * text_distance(key_of(name), key_of(s->name));
        if (distance < least) {
            least = distance;
            nearest = s;
        }
    }
    return nearest;
}

/* The one section whose keys are the operator's to choose. */
static bool set_xid(XidOverrides *xids, Layer *layer, const char *code, const char *value,
                    Error *error)
{
    uint64_t xid;
    const int class = find_choice(line_class_names, N_LINE_CLASSES, value);
    if (!parse_u64(code, &xid) || xid > MAX_XID)
        return FAIL(error, "a key of [xid] is a number up to %d, not \"%.80s\"", MAX_XID, code);
    if (class < 0)
        return FAIL(error,
                    "xid.%s cannot be \"%.80s\": use ignore, app, warn, hang, reset, reboot, "
                    "replace or recovered",
                    code, value);
    if (layer->seen_xids[xid] && layer->refuse_repeats)
        return FAIL(error, "xid.%s is set twice; remove one", code);
    layer->seen_xids[xid] = xids->is_set[xid] = true;
    xids->classes[xid] = (LineClass) class;
    return true;
}

bool settings_set(Settings *settings, Layer *layer, const char *name, const char *value,
                  Error *error)
{
    if (strncasecmp(name, "xid.", strlen("xid.")) == 0)
        return set_xid(&settings->policy.xids, layer, name + strlen("xid."), value, error);
    const Setting *setting = find_nearest(name);
    if (strcasecmp(setting->name, name) != 0)
        return FAIL(error, "there is no setting \"%.80s\"; the nearest is %s", name, setting->name);

    const bool repeated = layer->seen[setting - table];
    layer->seen[setting - table] = true;
    if (is_list(setting) && !repeated)
        text_list_clear(field_of(settings, setting));
    if (!is_list(setting) && repeated && layer->refuse_repeats)
        return FAIL(error, "%s is set twice; remove one", setting->name);
    return setting->parse(setting, value, field_of(settings, setting), error) ||
           FAIL(error, "%s cannot be \"%.80s\": %s", setting->name, value, error->text);
}

bool settings_describe(size_t i, const char **ret_name, const char **ret_default)
{
    if (i >= ARRAY_SIZE(table))
        return false;
    *ret_name = table[i].name;
    *ret_default = table[i].initial;
    return true;
}
