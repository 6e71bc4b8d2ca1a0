/* check: pre-flight. Its one line on stdout and its exit code suit node-problem-detector. */
#include "base/log.h"
#include "ctl/command/commands.h"
#include "ctl/common/output.h"

#include <stdio.h>

#define CACHED_TIMEOUT_USEC (2500 * USEC_PER_MSEC) /* within a plugin's 3 s */

static const Flag flags[] = {
    {FLAG_DEVICES},
    {"count", "N", "pick this many that qualify and are free", false},
    {"prefer", "WHAT", "with --count: high_performance or minimum_power", false},
    {FLAG_MAX_AGE},
    {"after-last-job", NULL, "that pass must also have begun after the last job ended", false},
    {"require", "CAPABILITIES", "such as bf16,fp8", false},
    {"min-memory", "SIZE", "such as 40GB", false},
    {"min-free-memory", "SIZE", "the least memory that must be free", false},
    {"min-gflops", "NUMBER", "the least measured fp32 speed", false},
    {"strict", NULL, "a degraded device does not qualify", false},
    {"wait", "DURATION", "probe afresh where --max-age demands it, for at most this long", false},
    {"hold", "NAME", "likewise, and on a go take this hold on the selected devices", false},
    {FLAG_TTL},
    {"ids", NULL, "print only the selected ids, for CUDA_VISIBLE_DEVICES", true},
    {"format", "FORMAT", "text, for only the summary even with --count, or json", true},
    {0},
};

static const Example examples[] = {
    {"--wait 30s", "Exit with 0 if every GPU has passed lately, and probe those that have not."},
    {"--count 2 --min-memory 10GB --ids", "Pick two free GPUs, for CUDA_VISIBLE_DEVICES."},
    {"--devices 0,1 --after-last-job --hold job-7", "Check two GPUs, and on a go hold them."},
    {0},
};

static int print_ids(const json_t *answer)
{
    if (ctl_decision(answer) == DECISION_GO)
        puts(json_get_text(answer, "visible_devices"));
    else
        log_error("%s", json_get_text(answer, "summary"));
    return (int)ctl_decision(answer);
}

static int run(Ctl *ctl)
{
    const json_t *given = ctl->parameters;
    const char *format = ctl_option(ctl, "format");
    if (format && !text_equal(format, "text") && !text_equal(format, "json"))
        return ctl_misuse(ctl, "--format takes text or json, not \"%.80s\"", format);
    ctl->json |= format && text_equal(format, "json");
    const bool prints_ids = ctl_option(ctl, "ids") != NULL;
    if (prints_ids && (format || ctl->json))
        return ctl_misuse(ctl, "--ids prints only the ids; leave out --json and --format");
    const bool acts = json_object_get(given, "wait") || json_object_get(given, "hold") ||
                      json_object_get(given, "ttl");
    uint64_t wait_usec = PREFLIGHT_WAIT_USEC;
    parse_duration(json_get_text(given, "wait"), &wait_usec); /* the daemon refuses a bad one */

    AUTO_REPLY Reply reply = client_call(
        &ctl->client, acts ? "POST" : "GET", "/v1/preflight", ctl->parameters,
        acts ? MIN(wait_usec, USEC_PER_DAY) + CLIENT_TIMEOUT_USEC : CACHED_TIMEOUT_USEC);
    if (!reply_has_verdict(&reply)) {
        if (!ctl->json && !prints_ids && reply.status == 0)
            say("unreachable: gpuwatchd does not answer");
        return ctl_refusal(ctl, &reply);
    }
    if (prints_ids)
        return print_ids(reply.json);
    if (ctl_print_json(ctl, reply.json))
        return (int)ctl_decision(reply.json);

    AUTO_FREE char *selected = output_list(json_object_get(reply.json, "selected"));
    say("%s", json_get_text(reply.json, "summary"));
    if (*selected && !format && json_object_get(given, "count"))
        puts(selected); /* on one line, since it is there to be copied */
    if (!acts && isatty(STDERR_FILENO) && text_equal(json_get_text(reply.json, "code"), "too_old"))
        log_info("add --wait 30s to probe afresh");
    return (int)ctl_decision(reply.json);
}

const Subcommand command_check = {
    .name = "check",
    .operands = "",
    .summary = "ask whether a job may start",
    .flags = flags,
    .examples = examples,
    .run = run,
};
