/* The commands that each make one change: hold, release, pause, resume, clear, forget and drill. */
#include "base/log.h"
#include "ctl/command/commands.h"
#include "ctl/common/detail.h"
#include "ctl/common/output.h"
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
    {FLAG_REASON}, {"baseline", NULL, "also learn its baselines anew", false}, {0}};
static const Flag drill_flags[] = {
    {FLAG_DEVICES},
    {"ttl", "DURATION", "when it ends by itself; default 15m", false},
    {FLAG_REASON},
    {"end", NULL, "end it now", true},
    {0},
};

/* Prints `verb`, and then what the answer has under `key`. Releases the answer. */
static int print_change(Ctl *ctl, json_t *given, const char *verb, const char *key)
{
    AUTO_JSON json_t *answer = given;
    if (!answer)
        return ctl->failure;
    if (!json_get_bool(answer, "durable"))
        log_warning("the daemon could not store this, so a restart would undo it");
    if (ctl_print_json(ctl, answer))
        return EXIT_SUCCESS;

    AUTO_FREE char *list = output_list(json_object_get(answer, key));
    const char *what = json_get_bool(answer, "whole_node") ? "the whole node"
                       : *list                             ? list
                                                           : json_get_text(answer, key);
    if (json_object_get(answer, "expires_at"))
        say("%s %s until %s", verb, what, json_get_text(answer, "expires_at"));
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

static int run_clear(Ctl *ctl)
{
    const char *selector = ctl_operand(ctl, 0);
    if (selector && port_id_is_valid(selector))
        return print_change(ctl,
                            ctl_call_on(ctl, "POST", "ports", selector, "/clear", ctl->parameters),
                            "cleared", "cleared");
    if (selector)
        return print_change(
            ctl, ctl_call_on(ctl, "POST", "devices", selector, "/clear", ctl->parameters),
            "probing it again, having cleared", "cleared");
    return print_change(ctl, ctl_call(ctl, "POST", "/v1/clear", ctl->parameters),
                        "no device was named; of the node's own reasons, cleared", "cleared");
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
    .run = run_hold,
};
const Subcommand command_release = {
    .name = "release",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "end a hold, and check its devices",
    .flags = release_flags,
    .run = run_release,
};
const Subcommand command_pause = {
    .name = "pause",
    .operands = "",
    .summary = "leave devices wholly alone, for a reset or a driver upgrade",
    .flags = take_flags,
    .run = run_pause,
};
const Subcommand command_resume = {
    .name = "resume",
    .operands = "",
    .summary = "end a pause, find the devices again and probe them",
    .flags = resume_flags,
    .run = run_resume,
};
const Subcommand command_clear = {
    .name = "clear",
    .operands = "[SELECTOR|PORT]",
    .max_operands = 1,
    .summary = "drop a device's or a port's standing faults, or the node's own",
    .flags = clear_flags,
    .run = run_clear,
};
const Subcommand command_forget = {
    .name = "forget",
    .operands = "SELECTOR|PORT",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "forget a device or a port that was removed on purpose",
    .flags = forget_flags,
    .run = run_forget,
};
const Subcommand command_drill = {
    .name = "drill",
    .operands = "",
    .summary = "pretend a fault for a while, to test alerts; jobs still start",
    .flags = drill_flags,
    .run = run_drill,
};
