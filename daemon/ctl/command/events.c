/* events: the event log, oldest first, and with --follow whatever comes next. */
#include "base/log.h"
#include "ctl/command/commands.h"
#include "ctl/common/listing.h"

#include <stdio.h>

#define POLL_USEC (500 * USEC_PER_MSEC)

static const Flag flags[] = {
    {FLAG_SINCE},
    {FLAG_UNTIL},
    {"devices", "SELECTORS", "only those of these devices or ports; node for the node's own",
     false},
    {FLAG_LIMIT},
    {"follow", NULL, "keep printing new events; with --json, one object a line", true},
    {0},
};

static const Example examples[] = {
    {"--since 03:00 --until 03:30", "See what happened around 03:12."},
    {"--devices 1 --since yesterday", "See what happened to GPU 1 since yesterday began."},
    {"--follow", "Watch events as they come."},
    {0},
};

static uint64_t newest_id(const json_t *events, uint64_t id)
{
    JSON_EACH (event, events)
        id = MAX(id, json_get_u64(event, "id"));
    return id;
}

static void print_stream(Ctl *ctl, const json_t *events, bool is_first)
{
    if (!ctl->json && is_first)
        print_title(ctl, "Events", true);
    if (!ctl->json && json_array_size(events)) {
        AUTO_JSON json_t *devices = fetch_indices(ctl);
        print_events(events, devices, is_first && output_width());
    }
    for (size_t i = json_array_size(events); ctl->json && i-- > 0;)
        if (json_dumpf(json_array_get(events, i), stdout, JSON_DIGITS | JSON_ENSURE_ASCII) == 0)
            putchar('\n');
    fflush(stdout);
}

/* NULL, with the reason in `error`, if there is no answer. */
static json_t *fetch_after(Ctl *ctl, uint64_t id, Error *error)
{
    AUTO_JSON json_t *query =
        json_pack("{s:s, s:s, s:O*}", "limit", "1000", "after", format_u64(id).text, "devices",
                  json_object_get(ctl->parameters, "devices"));
    AUTO_REPLY Reply reply =
        client_call(&ctl->client, "GET", "/v1/events", query, CLIENT_TIMEOUT_USEC);
    *error = reply.error;
    return json_incref(json_object_get(reply.json, "events"));
}

/* Goes on across restarts of the daemon. Each poll asks for the last event again: if that and all
 * after it are gone, so is the store, and the ids have started anew. */
static void follow(Ctl *ctl, uint64_t last_id)
{
    bool was_unreachable = false;
    while (!ferror(stdout) && ctl_sleep(POLL_USEC)) {
        Error error;
        AUTO_JSON json_t *events = fetch_after(ctl, last_id - (last_id > 0), &error);
        const size_t count = json_array_size(events);
        if (!events && !was_unreachable)
            log_warning("%s; trying again", error.text);
        was_unreachable = !events;
        if (events && count == 0)
            last_id = 0;
        if (count && json_get_u64(json_array_get(events, count - 1), "id") == last_id)
            json_array_remove(events, count - 1);
        print_stream(ctl, events, false);
        last_id = newest_id(events, last_id);
    }
}

static int run(Ctl *ctl)
{
    const bool follows = ctl_option(ctl, "follow") != NULL;
    if (follows && json_object_get(ctl->parameters, "until"))
        return ctl_misuse(ctl, "give --until or --follow, not both");
    AUTO_JSON json_t *one = json_pack("{s:s, s:O*}", "limit", "1", "devices",
                                      json_object_get(ctl->parameters, "devices"));
    AUTO_JSON json_t *newest = follows ? ctl_call(ctl, "GET", "/v1/events", one) : NULL;
    AUTO_JSON json_t *answer =
        ctl->failure ? NULL : ctl_call(ctl, "GET", "/v1/events", ctl->parameters);
    const json_t *events = json_object_get(answer, "events");
    if (!answer)
        return ctl->failure;
    if (!follows && ctl_print_json(ctl, answer))
        return EXIT_SUCCESS;
    print_stream(ctl, events, true);
    if (follows)
        follow(ctl, newest_id(events, newest_id(json_object_get(newest, "events"), 0)));
    else if (json_array_size(events) == 0 && output_width())
        say("No event matches.");
    else
        note_default_limit(ctl, events);
    return EXIT_SUCCESS;
}

const Subcommand command_events = {
    .name = "events",
    .operands = "",
    .summary = "show status changes, kernel log lines and actions",
    .flags = flags,
    .examples = examples,
    .run = run,
};
