/* The commands that each make one change: hold, release, pause, resume, clear, forget and drill. */
#include "base/log.h"
#include "ctl/command/commands.h"
#include "ctl/common/listing.h"
#include "ctl/common/selection.h"
#include "model/telemetry/port.h"

static const Flag take_flags[] = {{FLAG_DEVICES}, {FLAG_TTL}, {FLAG_REASON}, {0}};
static const Flag release_flags[] = {
    {FLAG_DEVICES},
    {FLAG_REASON},
    {"wait", "DURATION", "wait for the check that follows, and exit with its verdict", false},
    {"upkeep", "PERCENT", "with --wait, also run overdue probes for this share of the time", false},
    {0},
};
static const Flag resume_flags[] = {{FLAG_DEVICES}, {FLAG_REASON}, {0}};
static const Flag forget_flags[] = {{FLAG_REASON}, {0}};
static const Flag clear_flags[] = {
    {FLAG_REASON},
    {"baseline", NULL, "also accept its present speed, links and ECC mode as normal", false},
    {0},
};
static const Flag drill_flags[] = {
    {FLAG_DEVICES},
    {"ttl", "DURATION", "when it ends by itself; default 15m", false},
    {FLAG_REASON},
    {"end", NULL, "end it now", true},
    {0},
};

static void warn_unless_durable(const json_t *answer)
{
    if (!json_get_bool(answer, "durable"))
        log_warning("the daemon could not store this, so a restart would undo it");
}

/* Prints `verb`, and then what the answer has under `key`. Releases the answer. */
static int print_change(Ctl *ctl, json_t *given, const char *verb, const char *key)
{
    AUTO_JSON json_t *answer = given;
    if (!answer)
        return ctl->failure;
    warn_unless_durable(answer);
    if (ctl_print_json(ctl, answer))
        return EXIT_SUCCESS;

    AUTO_FREE char *list = output_list(json_object_get(answer, key));
    const char *what = json_get_bool(answer, "whole_node") ? "the whole node"
                       : *list                             ? list
                                                           : json_get_text(answer, key);
    if (json_object_get(answer, "expires_at"))
        say("%s %s until %s", verb, what, output_time(answer, "expires_at", TIME_WITH_ZONE).text);
    else
        say("%s %s", verb, *what ? what : "nothing");
    return EXIT_SUCCESS;
}

static int list_holds(Ctl *ctl)
{
    if (json_object_size(ctl->parameters))
        return ctl_misuse(ctl, "name the hold, as in: gpuwatchctl hold job-7 --devices 0,1");
    AUTO_JSON json_t *holds = ctl_call(ctl, "GET", "/v1/holds", NULL);
    if (!holds || ctl_print_json(ctl, holds))
        return ctl->failure;
    AUTO_JSON json_t *devices = ctl_call(ctl, "GET", "/v1/devices", NULL);
    print_title(ctl, "Holds", false);
    print_holds(json_object_get(holds, "holds"), json_object_get(devices, "devices"));
    return ctl->failure;
}

static int run_hold(Ctl *ctl)
{
    const char *name = ctl_operand(ctl, 0);
    return name ? print_change(ctl, ctl_call_on(ctl, "PUT", "holds", name, "", ctl->parameters),
                               "holding", "devices")
                : list_holds(ctl);
}

static int run_release(Ctl *ctl)
{
    AUTO_JSON json_t *answer =
        ctl_call_on(ctl, "DELETE", "holds", ctl_operand(ctl, 0), "", ctl->parameters);
    const int code = print_change(ctl, json_incref(answer), "released", "released");
    if (!json_object_get(answer, "verdict"))
        return code;
    if (!ctl->json)
        say("%s", json_get_text(answer, "summary"));
    return (int)ctl_decision(answer);
}

static int run_pause(Ctl *ctl)
{
    return print_change(ctl, ctl_call(ctl, "PUT", "/v1/pause", ctl->parameters), "paused",
                        "devices");
}

static int run_resume(Ctl *ctl)
{
    AUTO_JSON json_t *answer = ctl_call(ctl, "DELETE", "/v1/pause", ctl->parameters);
    const int code = print_change(ctl, json_incref(answer), "resumed", "resumed");
    JSON_EACH (fault, ctl->json ? NULL : json_object_get(answer, "standing")) {
        const char *device = json_get_text(fault, "device");
        const bool is_node = text_equal(device, "node");
        say("%s still has %s: %s", is_node ? "the node" : device, json_get_text(fault, "code"),
            json_get_text(fault, "message"));
        if (text_equal(json_get_text(fault, "action"), action_names[ACTION_RESET]))
            say("if it has been reset and this stays, run: gpuwatchctl clear %s",
                is_node ? "" : device);
    }
    return code;
}

/* `baseline` and `after` end the line, the first only under --baseline. */
static void print_cleared(const Ctl *ctl, const json_t *answer, const char *baseline,
                          const char *after)
{
    const char *device = json_get_text(answer, "device");
    const bool relearns = json_object_get(ctl->parameters, "baseline") != NULL;
    AUTO_FREE char *codes = output_list(json_object_get(answer, "cleared"));
    AUTO_FREE char *faults = *codes     ? xasprintf("cleared %s%s", codes, relearns ? "; " : "")
                             : relearns ? xstrdup("")
                                        : xstrdup("no fault to clear");
    say("%s: %s%s%s", *device ? device : "the node", faults, relearns ? baseline : "", after);
}

static const char *find_condemning_code(const json_t *device)
{
    JSON_EACH (reason, json_object_get(device, "reasons"))
        if (action_from_name(json_get_text(reason, "action")) == ACTION_REPLACE)
            return json_get_text(reason, "code");
    return NULL;
}

/* New baselines for a whole node, as after a driver upgrade, must not put a bad card back to work.
 */
static int clear_devices(Ctl *ctl, const json_t *devices)
{
    AUTO_JSON json_t *answers = json_array();
    bool has_skipped = false;
    JSON_EACH (device, devices) {
        const char *id = json_get_text(device, "id"), *code = find_condemning_code(device);
        if (code && json_object_get(ctl->parameters, "baseline")) {
            log_warning("%s is left as it is, since it has %s; to clear that too, name it alone",
                        id, code);
            has_skipped = true;
            continue;
        }
        json_t *answer = ctl_call_on(ctl, "POST", "devices", id, "/clear", ctl->parameters);
        if (!answer)
            return ctl->failure;
        warn_unless_durable(answer);
        if (!ctl->json)
            print_cleared(ctl, answer, "learning its baselines anew", "; probing it again");
        json_array_append_new(answers, answer);
    }
    AUTO_JSON json_t *all = json_pack("{s:O}", "devices", answers);
    ctl_print_json(ctl, json_array_size(devices) == 1 && !has_skipped ? json_array_get(answers, 0)
                                                                      : all);
    return has_skipped ? DECISION_CANNOT_TELL : EXIT_SUCCESS;
}

static int run_clear(Ctl *ctl)
{
    const char *selector = ctl_operand(ctl, 0);
    if (selector && selection_is_group(selector)) {
        AUTO_JSON json_t *devices = selection_fetch(ctl, selector);
        return devices ? clear_devices(ctl, devices) : ctl->failure;
    }
    const bool is_port = selector && port_id_is_valid(selector);
    AUTO_JSON json_t *answer = selector ? ctl_call_on(ctl, "POST", is_port ? "ports" : "devices",
                                                      selector, "/clear", ctl->parameters)
                                        : ctl_call(ctl, "POST", "/v1/clear", ctl->parameters);
    if (!answer)
        return ctl->failure;
    warn_unless_durable(answer);
    if (ctl_print_json(ctl, answer))
        return EXIT_SUCCESS;
    if (is_port)
        print_cleared(ctl, answer, "its present state and rate now count as normal", "");
    else if (selector)
        print_cleared(ctl, answer, "learning its baselines anew", "; probing it again");
    else
        print_cleared(ctl, answer, "learning the baselines of node-wide probes anew",
                      ". The GPUs are unchanged: for those, give an index or all");
    return EXIT_SUCCESS;
}

static int run_forget(Ctl *ctl)
{
    const char *selector = ctl_operand(ctl, 0);
    const char *collection = port_id_is_valid(selector) ? "ports" : "devices";
    return print_change(ctl, ctl_call_on(ctl, "DELETE", collection, selector, "", ctl->parameters),
                        "forgot", "device");
}

static int run_drill(Ctl *ctl)
{
    if (!ctl_option(ctl, "end"))
        return print_change(ctl, ctl_call(ctl, "POST", "/v1/drill", ctl->parameters),
                            "pretending a fault on", "devices");
    if (json_object_get(ctl->parameters, "ttl"))
        return ctl_misuse(ctl, "give --ttl or --end, not both");
    return print_change(ctl, ctl_call(ctl, "DELETE", "/v1/drill", ctl->parameters),
                        "ended the drill on", "ended");
}

const Subcommand command_hold = {
    .name = "hold",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "keep probes off devices, or with no name list the holds",
    .flags = take_flags,
    .examples =
        (const Example[]){
            {"job-7 --devices 0,1 --ttl 4h", "Keep probes off two GPUs while a job runs."},
            {"", "List the holds."},
            {0},
        },
    .run = run_hold,
};
const Subcommand command_release = {
    .name = "release",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "end a hold, and check its devices",
    .flags = release_flags,
    .examples =
        (const Example[]){
            {"job-7 --wait 5m", "End the hold, and exit with 0 if its GPUs still pass."},
            {0},
        },
    .run = run_release,
};
const Subcommand command_pause = {
    .name = "pause",
    .operands = "",
    .summary = "leave devices wholly alone, for a reset or a driver upgrade",
    .flags = take_flags,
    .examples =
        (const Example[]){
            {"--devices 1 --reason 'Xid 48'", "Close GPU 1, so that it can be reset."},
            {"--ttl 1h --reason 'driver upgrade'", "Close every GPU for up to an hour."},
            {0},
        },
    .run = run_pause,
};
const Subcommand command_resume = {
    .name = "resume",
    .operands = "",
    .summary = "end a pause, find the devices again and probe them",
    .flags = resume_flags,
    .examples =
        (const Example[]){
            {"--devices 1", "Test GPU 1 after its reset."},
            {"", "End every pause."},
            {0},
        },
    .run = run_resume,
};
const Subcommand command_clear = {
    .name = "clear",
    .operands = "[SELECTOR|PORT]",
    .max_operands = 1,
    .summary = "drop the standing faults of devices or a port; with no name, the node's own",
    .flags = clear_flags,
    .examples =
        (const Example[]){
            {"1 --reason reseated", "Put GPU 1 back to work after a repair, once it passes."},
            {"all --baseline", "Accept the GPUs' new speed after a driver upgrade."},
            {"mlx5_0/1", "Clear a port's faults after replacing its cable."},
            {0},
        },
    .run = run_clear,
};
const Subcommand command_forget = {
    .name = "forget",
    .operands = "SELECTOR|PORT",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "forget a device or a port that was removed on purpose",
    .flags = forget_flags,
    .examples =
        (const Example[]){
            {"3 --reason 'sent back'", "Stop counting GPU 3 as missing."},
            {0},
        },
    .run = run_forget,
};
const Subcommand command_drill = {
    .name = "drill",
    .operands = "",
    .summary = "pretend a fault for a while, to test alerts; jobs still start",
    .flags = drill_flags,
    .examples =
        (const Example[]){
            {"--devices 0 --ttl 10m", "Test that a fault on GPU 0 pages someone."},
            {"--end", "End the test."},
            {0},
        },
    .run = run_drill,
};
