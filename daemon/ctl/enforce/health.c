#include "ctl/enforce/health.h"

const json_t *find_reason(const json_t *owner, ReasonCode code)
{
    JSON_EACH (reason, json_object_get(owner, "reasons"))
        if (text_equal(json_get_text(reason, "code"), reason_table[code].code))
            return reason;
    return NULL;
}

Health health_from_reply(const Reply *reply)
{
    static const NodeChange changes[N_DECISIONS] = {
        [DECISION_GO] = CHANGE_RESUME, [DECISION_NO_GO] = CHANGE_DRAIN};
    const bool answered = reply_has_verdict(reply);
    Health health = {.verdict = ctl_decision(reply->json),
                     .change = changes[ctl_decision(reply->json)],
                     .is_unreachable = reply_is_outage(reply),
                     .awaits_check = json_get_bool(reply->json, "awaits_check")};
    TEXT_COPY(health.code, answered ? json_get_text(reply->json, "code") : "unreachable");
    TEXT_COPY(health.summary, answered ? json_get_text(reply->json, "summary") : reply->error.text);
    health.action = action_from_name(json_get_text(reply->json, "action"));
    return health;
}

Health health_ask(Client *client)
{
    AUTO_JSON json_t *query =
        json_pack("{s:s}", "max_age", format_duration(MAX_DURATION_USEC).text);
    AUTO_REPLY Reply reply = client_call(client, "GET", "/v1/preflight", query, CLIENT_READ_USEC);
    const Health health = health_from_reply(&reply);
    if (text_equal(health.code, reason_table[REASON_NO_DEVICES].code) &&
        json_get_bool(reply.json, "nothing_to_probe"))
        return (Health){health.verdict, CHANGE_RESUME, "unmonitored",
                        "no device is to be probed, and none has a fault", .is_unmonitored = true};
    return health;
}
