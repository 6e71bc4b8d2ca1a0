#include "ctl/enforce/drain_on.h"

#include "model/result.h"

#include <string.h>

#define PAUSED "paused"

static const char *name_of(size_t rule)
{
    return rule == DRAIN_ON_PAUSED ? PAUSED : reason_table[rule].code;
}

/* -1 if there is none. Of two reasons with one name, this finds the milder. */
static int find_rule(const char *name)
{
    int rule = DRAIN_ON_PAUSED;
    while (rule >= 0 && !text_equal(name_of((size_t)rule), name))
        rule--;
    return rule;
}

static bool parse_item(char *item, DrainOn *rules, Error *error)
{
    const char *name = text_trim(strsep(&item, ":"));
    const int rule = find_rule(name);
    uint64_t usec = 0;
    if (rule < 0)
        return FAIL(error, "\"%.80s\" is neither a reason, such as no_runtime, nor " PAUSED, name);
    if (rule == REASON_DRILL ||
        (rule != DRAIN_ON_PAUSED && reason_table[rule].status == STATUS_UNMONITORED))
        return FAIL(error, "%s is no fault, and never drains a node", name);
    if (item && (!parse_duration(text_trim(item), &usec) || usec > MAX_DURATION_USEC))
        return FAIL(error, "write a duration after the colon, as in %s:5m", name);
    rules->after_usec[rule] = usec;
    return true;
}

bool drain_on_parse(const char *text, DrainOn *ret, Error *error)
{
    for (size_t rule = 0; rule < ARRAY_SIZE(ret->after_usec); rule++)
        ret->after_usec[rule] = USEC_NEVER;
    AUTO_TEXT_LIST TextList items = {0};
    if (text && !text_equal(text, "none"))
        text_list_split(&items, text, ",");
    for (size_t i = 0; i < items.count; i++)
        if (!parse_item(items.items[i], ret, error))
            return false;
    return true;
}

typedef struct Search {
    const DrainOn *rules;
    uint64_t now_usec; /* on the daemon's clock */
    Health *health;
    bool is_free; /* the device being searched is idle, or being probed */
} Search;

/* `entry` is a reason or a pause. Where the daemon gives `idle_seconds`, which leaves out the time
 * that jobs had the GPU, that is what counts. */
static uint64_t age_usec(const Search *search, const json_t *entry)
{
    if (json_object_get(entry, "idle_seconds"))
        return (uint64_t)(json_get_real(entry, "idle_seconds") * (double)USEC_PER_SEC);
    uint64_t since_usec = search->now_usec;
    parse_time(json_get_text(entry, "since"), &since_usec);
    return search->now_usec - MIN(since_usec, search->now_usec);
}

/* The first entry that has stood for long enough decides. */
static void consider(const Search *search, const char *name, const json_t *entry, const char *owner)
{
    Health *health = search->health;
    const int rule = find_rule(name);
    if (rule < 0 || search->rules->after_usec[rule] == USEC_NEVER || health->change == CHANGE_DRAIN)
        return;
    health->has_drain_reason = true;
    health->awaits_rule |= search->is_free;
    if (age_usec(search, entry) < search->rules->after_usec[rule])
        return;
    health->change = CHANGE_DRAIN;
    health->action = action_from_name(json_get_text(entry, "action"));
    TEXT_COPY(health->code, name);
    TEXT_FORMAT(health->summary, "%s: %s", name, owner);
}

static void consider_reasons(const Search *search, const json_t *owner, const char *id)
{
    /* A GPU in exclusive-process mode is skipped on purpose, and can still run jobs. */
    const json_t *check = json_get_object(json_get_object(owner, "probes"), "correctness");
    const bool is_skipped = text_starts_with(json_get_text(check, "message"), SKIPPED_AS_EXCLUSIVE);
    JSON_EACH (reason, json_object_get(owner, "reasons")) {
        const char *code = json_get_text(reason, "code");
        if (!(is_skipped && text_equal(code, reason_table[REASON_CANNOT_PROBE].code)))
            consider(search, code, reason, id);
    }
}

static void consider_pauses(const Search *search, Client *client, const char *id)
{
    AUTO_REPLY Reply reply = client_get(client, "/v1/pause");
    JSON_EACH (pause, json_object_get(reply.json, "pauses")) {
        AUTO_TEXT_LIST TextList ids = json_to_texts(json_object_get(pause, "devices"));
        if (text_list_contains(&ids, id))
            consider(search, PAUSED, pause, json_get_bool(pause, "whole_node") ? "this node" : id);
    }
}

/* After a go, only a reason that leaves the node usable can be standing. */
static bool could_apply(const DrainOn *rules, const Health *health)
{
    bool could = false;
    for (size_t rule = 0; rule < ARRAY_SIZE(rules->after_usec); rule++)
        could |= rules->after_usec[rule] != USEC_NEVER &&
                 (health->verdict == DECISION_CANNOT_TELL ||
                  (rule != DRAIN_ON_PAUSED && reason_table[rule].status == STATUS_DEGRADED));
    return could && health->verdict != DECISION_NO_GO && !health->is_unmonitored &&
           !health->is_unreachable;
}

void drain_on_apply(const DrainOn *rules, Client *client, Health *health)
{
    if (!could_apply(rules, health))
        return;
    AUTO_REPLY Reply reply = client_get(client, REPORT_PATH);
    Search search = {.rules = rules, .health = health};
    if (!json_get_bool(reply.json, "ready") ||
        !parse_time(json_get_text(reply.json, "generated_at"), &search.now_usec))
        return;
    JSON_EACH (device, json_object_get(reply.json, "devices")) {
        const char *id = json_get_text(device, "id"), *activity = json_get_text(device, "activity");
        if (text_equal(json_get_text(device, "status"), status_names[STATUS_UNMONITORED]))
            continue;
        search.is_free = text_equal(activity, "idle") || text_equal(activity, "probing");
        consider_reasons(&search, device, id);
        if (text_equal(activity, PAUSED))
            consider_pauses(&search, client, id);
    }
    search.is_free = false;
    consider_reasons(&search, reply.json, "this node");
}
