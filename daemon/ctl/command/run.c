/* run: probes on demand, with a progress bar. Ctrl-C cancels, and shows what had finished. */
#include "base/clock.h"
#include "base/log.h"
#include "base/progress.h"
#include "ctl/command/commands.h"
#include "ctl/common/listing.h"
#include "report/node_report.h"

#include <stdio.h>
#include <string.h>

#define POLL_USEC (100 * USEC_PER_MSEC)

static const Flag flags[] = {
    {FLAG_DEVICES},
    {"strict", NULL, "degraded is no-go, and anything left untested exits with 2", false},
    {"duration", "DURATION", "how long burn runs", false},
    {"output", "FILE", "save a report, as .json, .csv, .md or .html; %h is the node's name", true},
    {"seed", "N", "replay an earlier run's inputs", false},
    {"wait", "DURATION", "after this long, leave it running and exit with 2", true},
    {"follow", "ID", "wait for that run instead of starting one", true},
    {"cancel", "ID", "cancel that run", true},
    {0},
};

static const Example examples[] = {
    {"", "Check every GPU's arithmetic and speed now."},
    {"burn --duration 5m --devices 3", "Load one GPU for five minutes."},
    {"all --strict --output %h.html", "Accept a repaired node, and keep the report."},
    {0},
};

static void add_device(Table *table, const json_t *row, const json_t *devices)
{
    AUTO_FREE char *name = name_device(json_get_text(row, "device"), devices);
    table_add(table, "%s", name);
}

static void print_remarks(const json_t *remarks, const char *heading, const char *subject,
                          const json_t *devices)
{
    if (json_array_size(remarks) == 0)
        return;
    Table table = {.columns = 3};
    JSON_EACH (remark, remarks) {
        add_device(&table, remark, devices);
        table_add(&table, "%s", text_or_dash(remark, subject));
        table_add(&table, "%s", json_get_text(remark, "message"));
    }
    say("\n%s:", heading);
    output_table(&table, "  ");
}

static void print_run(Ctl *ctl, const json_t *run)
{
    AUTO_JSON json_t *devices = fetch_indices(ctl);
    print_title(ctl, "Run", false);
    const json_t *results = json_object_get(run, "results");
    Table table = table_new("DEVICE\tPROBE\tOUTCOME\tTOOK\tMESSAGE");
    size_t passed = 0;
    JSON_EACH (result, results) {
        add_device(&table, result, devices);
        table_add(&table, "%s", json_get_text(result, "probe"));
        output_state(&table, json_get_text(result, "outcome"));
        table_add(&table, "%s", output_seconds(result, "duration_seconds").text);
        table_add(&table, "%s", json_get_text(result, "message"));
        passed += text_equal(json_get_text(result, "outcome"), "pass");
    }
    output_table(&table, "");
    print_remarks(json_object_get(run, "findings"), "Findings", "code", devices);
    print_remarks(json_object_get(run, "untested"), "Not tested", "probe", devices);
    putchar('\n');

    const char *id = json_get_text(run, "id"), *state = json_get_text(run, "state");
    const uint32_t steps = json_get_u32(run, "steps");
    if (text_equal(state, "running"))
        say("still running; see gpuwatchctl run --follow %s, or --cancel %s", id, id);
    else
        say("%s: %zu of %u passed%s", json_get_text(run, "verdict"), passed, steps,
            text_equal(state, "cancelled")                      ? ", and it was cancelled"
            : ctl_decision(run) == DECISION_NO_GO               ? "; see gpuwatchctl status"
            : json_array_size(json_object_get(run, "untested")) ? ", and parts were not tested"
                                                                : "");
}

/* Takes over `run`, and returns its last state. */
static json_t *follow(Ctl *ctl, json_t *run, uint64_t wait_usec)
{
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    AUTO_FREE char *id = xstrdup(json_get_text(run, "id"));
    ProgressBar bar = progress_new();
    while (text_equal(json_get_text(run, "state"), "running") &&
           clock_usec(CLOCK_MONOTONIC) - start_usec < wait_usec) {
        AUTO_FREE char *label =
            xasprintf("%zu of %u", json_array_size(json_object_get(run, "results")),
                      json_get_u32(run, "steps"));
        progress_draw(&bar, json_get_real(run, "progress"), label);
        const bool interrupted = !ctl_sleep(POLL_USEC);
        if (interrupted && ctl_option(ctl, "follow")) /* it is someone else's */
            break;
        json_decref(run);
        run = ctl_call_on(ctl, interrupted ? "DELETE" : "GET", "runs", id, "", NULL);
    }
    progress_erase(&bar);
    return run;
}

static json_t *start(Ctl *ctl)
{
    AUTO_FREE char *probes = text_list_join(&ctl->operands, ",");
    char clean[1024];
    TEXT_COPY(clean, probes);
    if (ctl->operands.count)
        json_put(ctl->parameters, "probes", json_string(clean));
    if (!ctl_sleep(0)) /* so that Ctrl-C cannot fall between the start and the first poll */
        return NULL;
    return ctl_call(ctl, "POST", "/v1/runs", ctl->parameters);
}

/* Asks for the node's name only if the path has it. NULL once the error is reported. */
static char *find_output_path(Ctl *ctl, const char *pattern)
{
    AUTO_JSON json_t *system =
        strstr(pattern, "%h") ? ctl_call(ctl, "GET", "/v1/system", NULL) : json_object();
    if (!system)
        return NULL;
    char *path = output_path_for(pattern, json_get_text(system, "hostname"));
    Error error;
    if (output_check(path, &error))
        return path;
    ctl_misuse(ctl, "%s", error.text);
    free(path);
    return NULL;
}

/* False once the error is reported. */
static bool save_report(Ctl *ctl, const char *id, const char *path)
{
    AUTO_JSON json_t *parameters = json_pack("{s:s}", "report", "true");
    AUTO_JSON json_t *run = ctl_call_on(ctl, "GET", "runs", id, "", parameters);
    const json_t *report = json_get_object(run, "report");
    Error error;
    if (report && node_report_save(report, path, &error))
        return true;
    if (run)
        log_error("%s", report ? error.text : "the run has not ended, so no report was saved");
    return false;
}

static int run(Ctl *ctl)
{
    const char *cancelled = ctl_option(ctl, "cancel"), *followed = ctl_option(ctl, "follow");
    uint64_t wait_usec = USEC_NEVER;
    if (!ctl_duration(ctl, "wait", ctl_option(ctl, "wait"), 0, MAX_DURATION_USEC, &wait_usec))
        return ctl->failure;
    if ((cancelled != NULL) + (followed != NULL) +
            (ctl->operands.count + json_object_size(ctl->parameters) > 0) >
        1)
        return ctl_misuse(ctl, "start a run, --follow one or --cancel one, but only one of these");

    const char *output = ctl_option(ctl, "output");
    AUTO_FREE char *path = output ? find_output_path(ctl, output) : NULL;
    if (output && !path)
        return ctl->failure;

    json_t *first = cancelled  ? ctl_call_on(ctl, "DELETE", "runs", cancelled, "", NULL)
                    : followed ? ctl_call_on(ctl, "GET", "runs", followed, "", NULL)
                               : start(ctl);
    AUTO_JSON json_t *last = follow(ctl, first, wait_usec);
    if (!last)
        return ctl->failure ? ctl->failure : DECISION_CANNOT_TELL;
    if (!ctl_print_json(ctl, last))
        print_run(ctl, last);
    if (path && !save_report(ctl, json_get_text(last, "id"), path))
        return (int)decision_worse(ctl_decision(last), DECISION_CANNOT_TELL);
    return cancelled ? EXIT_SUCCESS : (int)ctl_decision(last);
}

const Subcommand command_run = {
    .name = "run",
    .operands = "[PROBE]...",
    .max_operands = SIZE_MAX,
    .summary = "run probes now; by default correctness and throughput",
    .flags = flags,
    .examples = examples,
    .run = run,
};
