#include "config/options.h"

#include "base/table.h"
#include "config/minimums_file.h"
#include "config/settings_file.h"
#include "core/admission/preflight.h"
#include "core/state/selector.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>

#define DEFAULT_CONFIG SYSCONFDIR "/gpuwatchd.conf"

static const char help_before_probes[] =
    "Usage: gpuwatchd [OPTION]...\n"
    "       gpuwatchd --once [PROBE]... [OPTION]...\n"
    "\n"
    "Checks that each GPU multiplies matrices exactly, and how fast, and serves the\n"
    "results as JSON and Prometheus metrics.\n"
    "\n"
    "  --config FILE            settings; default " DEFAULT_CONFIG "\n"
    "  --set SECTION.KEY=VALUE  override one setting; may be repeated\n"
    "  --listen HOST:PORT       default 127.0.0.1:10447; may be repeated\n"
    "  --socket PATH            the control socket\n"
    "  --state-dir DIR          where faults, baselines and history are kept\n"
    "  --check-config           check the settings, token and certificate, and exit\n"
    "  --version, --help\n"
    "\n"
    "--once runs the probes, prints a report, and exits with 0 for go, 1 for no-go,\n"
    "2 if it cannot tell, or 64 for bad usage. Name any of these, your own commands,\n"
    "or all:\n"
    "\n";

static const char help_after_probes[] =
    "\n"
    "  --strict                 to accept hardware: degraded is no-go, this boot's\n"
    "                           kernel log counts, and anything untested exits with 2\n"
    "  --devices SELECTORS      ids, PCI addresses, indices, name:TEXT, arch:NAME, or\n"
    "                           visible for what CUDA_VISIBLE_DEVICES allows\n"
    "  --json                   print the report as JSON\n"
    "  --output FILE            also save it, as .json, .csv, .md or .html; %h is the\n"
    "                           node's name; may be repeated\n"
    "  --duration DURATION      how long burn runs\n"
    "  --deadline DURATION      end by then; what did not finish is no pass\n"
    "  --seed N                 replay an earlier run's inputs\n"
    "  --count N                pick N good, free devices; exit with 0 if there are\n"
    "  --min-free-memory SIZE   a device must have this much memory free\n"
    "  --ids                    print only the chosen ids, for CUDA_VISIBLE_DEVICES\n"
    "\n"
    "Examples:\n"
    "    gpuwatchd --once\n"
    "    gpuwatchd --once --strict all burn --output %h.html\n"
    "    gpuwatchd --once --devices visible --deadline 60s --count 4 --ids\n";

char *options_help(void)
{
    StrBuf help = {0};
    strbuf_add(&help, help_before_probes);
    Table probes = {.columns = 2};
    for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++) {
        table_add(&probes, "%s", probe_spec(probe)->name);
        table_add(&probes, "%s%s", probe_spec(probe)->summary,
                  probe_has(probe, PROBE_IS_DEFAULT)      ? " (default)"
                  : probe_has(probe, PROBE_IS_NOT_IN_ALL) ? " (not in all)"
                                                          : "");
    }
    table_flush_within(&probes, "  ", terminal_width(STDOUT_FILENO), &help);
    strbuf_add(&help, help_after_probes);
    return strbuf_take(&help);
}

typedef enum Flag {
    FLAG_CONFIG = 256,
    FLAG_SET,
    FLAG_LISTEN,
    FLAG_SOCKET,
    FLAG_STATE_DIR,
    FLAG_CHECK_CONFIG,
    FLAG_VERSION,
    FLAG_ONCE,
    FLAG_DEVICES,
    FLAG_SEED,
    FLAG_JSON,
    FLAG_OUTPUT,
    FLAG_DEADLINE,
    FLAG_COUNT,
    FLAG_MIN_FREE_MEMORY,
    FLAG_IDS,
    FLAG_STRICT,
    FLAG_DURATION,
} Flag;

static const struct option flags[] = {
    {"config", required_argument, NULL, FLAG_CONFIG},
    {"set", required_argument, NULL, FLAG_SET},
    {"listen", required_argument, NULL, FLAG_LISTEN},
    {"socket", required_argument, NULL, FLAG_SOCKET},
    {"state-dir", required_argument, NULL, FLAG_STATE_DIR},
    {"check-config", no_argument, NULL, FLAG_CHECK_CONFIG},
    {"version", no_argument, NULL, FLAG_VERSION},
    {"help", no_argument, NULL, 'h'},
    {"once", no_argument, NULL, FLAG_ONCE},
    {"devices", required_argument, NULL, FLAG_DEVICES},
    {"seed", required_argument, NULL, FLAG_SEED},
    {"json", no_argument, NULL, FLAG_JSON},
    {"output", required_argument, NULL, FLAG_OUTPUT},
    {"deadline", required_argument, NULL, FLAG_DEADLINE},
    {"count", required_argument, NULL, FLAG_COUNT},
    {"min-free-memory", required_argument, NULL, FLAG_MIN_FREE_MEMORY},
    {"ids", no_argument, NULL, FLAG_IDS},
    {"strict", no_argument, NULL, FLAG_STRICT},
    {"duration", required_argument, NULL, FLAG_DURATION},
    {0},
};

/* What has to wait until the file has been read, or every flag seen. */
typedef struct Pending {
    TextList assignments;
    bool once, check_config, has_duration;
    const char *once_flag;
} Pending;

static bool defer_setting(Pending *pending, const char *name, const char *value)
{
    AUTO_FREE char *assignment = xasprintf("%s=%s", name, value);
    text_list_add(&pending->assignments, assignment);
    return true;
}

static bool take_once_flag(Options *options, Pending *pending, Flag flag, Error *error)
{
    Policy *policy = &options->settings.policy;
    switch (flag) {
    case FLAG_DEVICES:
        pending->once_flag = "--devices";
        return selectors_parse(optarg, &options->devices, error) ||
               FAIL(error, "--devices: %s", error->text);
    case FLAG_SEED:
        pending->once_flag = "--seed";
        policy->has_seed = true;
        return parse_u64(optarg, &policy->seed) ||
               FAIL(error, "--seed takes a whole number below 2^64, not \"%.80s\"", optarg);
    case FLAG_JSON:
        pending->once_flag = "--json";
        options->json = true;
        return true;
    case FLAG_DEADLINE:
        pending->once_flag = "--deadline";
        return (parse_duration(optarg, &options->deadline_usec) && options->deadline_usec > 0 &&
                options->deadline_usec <= MAX_DURATION_USEC) ||
               FAIL(error, "--deadline takes a duration over 0, such as 90s, not \"%.80s\"",
                    optarg);
    case FLAG_COUNT:
        pending->once_flag = "--count";
        options->picks = true;
        return (parse_u64(optarg, &options->count) && options->count > 0 &&
                options->count <= PREFLIGHT_MAX_COUNT) ||
               FAIL(error, "--count takes a number from 1 to %d, not \"%.80s\"",
                    PREFLIGHT_MAX_COUNT, optarg);
    case FLAG_MIN_FREE_MEMORY:
        pending->once_flag = "--min-free-memory";
        options->picks = true;
        return parse_size(optarg, &options->min_free_bytes) ||
               FAIL(error, "--min-free-memory takes a size, such as 20GiB, not \"%.80s\"", optarg);
    case FLAG_IDS:
        pending->once_flag = "--ids";
        options->picks = options->ids = true;
        return true;
    case FLAG_STRICT:
        pending->once_flag = "--strict";
        policy->is_strict = true;
        return true;
    case FLAG_DURATION: {
        AUTO_FREE char *name =
            xasprintf("probe.%s.duration", probe_name(NULL, probe_that_fills_duration()));
        pending->once_flag = "--duration";
        pending->has_duration = true;
        return defer_setting(pending, name, optarg);
    }
    default:
        pending->once_flag = "--output";
        text_list_add(&options->outputs, optarg);
        return true;
    }
}

static bool take_flag(Options *options, Pending *pending, int flag, const char *word, Error *error)
{
    switch (flag) {
    case FLAG_CONFIG:
        options->config = optarg;
        return true;
    case FLAG_SET:
        text_list_add(&pending->assignments, optarg);
        return true;
    case FLAG_LISTEN:
        return defer_setting(pending, "daemon.listen", optarg);
    case FLAG_SOCKET:
        return defer_setting(pending, "daemon.socket", optarg);
    case FLAG_STATE_DIR:
        return defer_setting(pending, "daemon.state_dir", optarg);
    case FLAG_CHECK_CONFIG:
        pending->check_config = true;
        return true;
    case FLAG_ONCE:
        pending->once = true;
        return true;
    case FLAG_VERSION:
    case 'h':
        options->mode = flag == 'h' ? MODE_HELP : MODE_VERSION;
        return true;
    case ':':
        return FAIL(error, "%s needs a value; see --help", word);
    case '?':
        if (optopt > 0 && optopt < FLAG_CONFIG)
            return FAIL(error, "-%c is not an option; see --help", optopt);
        return FAIL(error, "%.*s is not an option; see --help", (int)MIN(strcspn(word, "="), 80),
                    word);
    default:
        return take_once_flag(options, pending, (Flag)flag, error);
    }
}

static bool load_settings(Options *options, const TextList *assignments, Error *error)
{
    if (!options->config && (access(DEFAULT_CONFIG, F_OK) == 0 || errno != ENOENT))
        options->config = DEFAULT_CONFIG;
    if (options->config && !settings_read_file(&options->settings, options->config, error))
        return false;

    Layer layer = {0};
    for (size_t i = 0; i < assignments->count; i++) {
        char *value = assignments->items[i];
        char *name = strsep(&value, "=");
        if (!value)
            return FAIL(error, "--set takes SECTION.KEY=VALUE, not \"%.80s\"", name);
        if (!settings_set(&options->settings, &layer, text_trim(name), text_trim(value), error))
            return FAIL(error, "on the command line: %s", error->text);
    }
    Settings *settings = &options->settings;
    settings->policy.as_written = settings_changed(settings);
    return settings_check(settings, error) &&
           (!settings->minimums ||
            minimums_read_file(&settings->policy.minimums, settings->minimums, error));
}

/* A single run is a schedule on which the chosen probes are on and the others off. */
static bool plan_once(Options *options, const TextList *names, bool has_duration, Error *error)
{
    Policy *policy = &options->settings.policy;
    if (!probe_choose(&policy->commands, names, &policy->choice, error))
        return false;
    if (has_duration && !policy->choice.chosen[probe_that_fills_duration()])
        return FAIL(error,
                    "--duration is the length of %s, so name that probe too; --deadline "
                    "limits the whole run",
                    probe_name(NULL, probe_that_fills_duration()));
    if (options->ids && options->json)
        return FAIL(error, "--ids prints only the ids; for the report too, use --output FILE");
    options->is_rank = policy->choice.chosen[probe_that_spans_nodes()];
    if (options->is_rank && options->picks)
        return FAIL(error,
                    "--count, --ids and --min-free-memory pick among one node's devices, so they "
                    "do not go with %s",
                    probe_name(NULL, probe_that_spans_nodes()));
    /* As for any pre-flight. */
    policy->choice.chosen[PROBE_CORRECTNESS] |= options->picks || options->is_rank;
    policy->once = policy->runs_when_exclusive = true;
    for (ProbeId probe = 0; probe < N_PROBES; probe++)
        policy->probes[probe].interval_usec =
            policy->choice.chosen[probe] && !probe_spans_nodes(probe) ? 0 : USEC_NEVER;
    if (options->devices.count)
        text_list_clear(&policy->include);
    for (size_t i = 0; i < options->devices.count; i++)
        text_list_add(&policy->include, options->devices.items[i]);
    return true;
}

static bool parse(Options *options, Pending *pending, int argc, char *argv[], Error *error)
{
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;)
        if (!take_flag(options, pending, flag, argv[optind - 1], error))
            return false;
    if (options->mode != MODE_DAEMON)
        return true;
    for (int i = optind; i < argc; i++)
        if (strstr(argv[i], "://")) /* which is not quoted, since a webhook's is a secret */
            return FAIL(error, "a URL is no argument; did you mean --set SECTION.KEY=URL?");
    if (!pending->once && optind < argc)
        return FAIL(error, "unknown argument \"%.80s\"; did you mean --once%s%.80s?", argv[optind],
                    text_equal(argv[optind], "once") ? "" : " ",
                    text_equal(argv[optind], "once") ? "" : argv[optind]);
    if (!pending->once && pending->once_flag)
        return FAIL(error, "%s goes with --once; see --help", pending->once_flag);

    options->mode = pending->check_config ? MODE_CHECK_CONFIG
                    : pending->once       ? MODE_ONCE
                                          : MODE_DAEMON;
    const TextList probes = {argv + optind, (size_t)(argc - optind)};
    return load_settings(options, &pending->assignments, error) &&
           (!pending->once || plan_once(options, &probes, pending->has_duration, error));
}

bool options_parse(Options *options, int argc, char *argv[], Error *error)
{
    *options = (Options){.argc = argc, .argv = argv};
    settings_init(&options->settings);
    Pending pending = {0};
    const bool ok = parse(options, &pending, argc, argv, error);
    text_list_clear(&pending.assignments);
    return ok;
}

void options_done(Options *options)
{
    minimums_clear(&options->settings.policy.minimums);
    json_decref(options->settings.policy.as_written);
    settings_done(&options->settings);
    text_list_clear(&options->devices);
    text_list_clear(&options->outputs);
}
