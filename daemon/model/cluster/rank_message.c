#include "model/cluster/rank_message.h"

#include <string.h>

static const char *const kind_names[N_RANK_MESSAGE_KINDS] = {
    "challenge", "hello",   "welcome", "refusal", "alive",
    "task",      "address", "stop",    "result",  "end"};

static json_t *encode_body(const RankMessage *message)
{
    const Hello *hello = &message->hello;
    switch (message->kind) {
    case RANK_CHALLENGE:
        return json_string(message->nonce.text);
    case RANK_HELLO:
        return json_pack("{s:s, s:s, s:I, s:I, s:s, s:s}", "nonce", hello->nonce.text, "proof",
                         hello->proof.text, "rank", (json_int_t)hello->rank, "ranks",
                         (json_int_t)hello->n_ranks, "version", hello->version, "host",
                         hello->host);
    case RANK_WELCOME:
        return json_string(message->proof.text);
    case RANK_REFUSAL:
        return json_pack("{s:b, s:s}", "bad_usage", message->refusal.is_bad_usage, "text",
                         message->refusal.text);
    case RANK_TASK:
        return task_to_json(&message->task);
    case RANK_ADDRESS:
        return json_string(message->address);
    case RANK_RESULT:
        return result_to_message(&message->result);
    case RANK_END:
        return json_string(decision_names[message->decision]);
    default:
        return json_true();
    }
}

char *rank_message_encode(const RankMessage *message)
{
    AUTO_JSON json_t *json = json_object();
    json_put(json, kind_names[message->kind], encode_body(message));
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);
    return xasprintf("%s\n", text);
}

static bool decode_digest(const json_t *json, Digest *ret)
{
    if (json_string_length(json) != DIGEST_TEXT_SIZE - 1 ||
        !task_address_is_valid(json_string_value(json)))
        return false;
    TEXT_COPY(ret->text, json_string_value(json));
    return true;
}

static bool decode_hello(const json_t *body, Hello *hello)
{
    const json_t *rank = json_object_get(body, "rank");
    const uint64_t n_ranks = json_get_u64(body, "ranks");
    hello->rank = json_get_u32(body, "rank");
    hello->n_ranks = json_get_u32(body, "ranks");
    TEXT_COPY(hello->version, json_get_text(body, "version"));
    TEXT_COPY(hello->host, json_get_text(body, "host"));
    return json_is_integer(rank) && (uint64_t)json_integer_value(rank) < n_ranks &&
           n_ranks <= CLUSTER_MAX_RANKS &&
           decode_digest(json_object_get(body, "nonce"), &hello->nonce) &&
           decode_digest(json_object_get(body, "proof"), &hello->proof);
}

static bool decode_body(const json_t *body, RankMessage *message)
{
    switch (message->kind) {
    case RANK_CHALLENGE:
        return decode_digest(body, &message->nonce);
    case RANK_HELLO:
        return decode_hello(body, &message->hello);
    case RANK_WELCOME:
        return decode_digest(body, &message->proof);
    case RANK_REFUSAL:
        message->refusal.is_bad_usage = json_get_bool(body, "bad_usage");
        TEXT_COPY(message->refusal.text, json_get_text(body, "text"));
        return json_is_object(body);
    case RANK_TASK:
        return task_from_json(body, &message->task);
    case RANK_ADDRESS:
        if (!json_is_string(body) || !task_address_is_valid(json_string_value(body)))
            return false;
        TEXT_COPY(message->address, json_string_value(body));
        return true;
    case RANK_RESULT:
        return result_from_message(body, &message->result);
    case RANK_END: {
        const int decision = NAME_LOOKUP(decision_names, json_string_value(body));
        message->decision = (Decision)MAX(decision, 0);
        return decision >= 0;
    }
    default:
        return json_is_true(body);
    }
}

bool rank_message_decode(const char *line, size_t length, RankMessage *ret)
{
    AUTO_JSON json_t *json = json_loadb(line, length, JSON_REJECT_DUPLICATES, NULL);
    void *only = json_object_size(json) == 1 ? json_object_iter(json) : NULL;
    const int kind = NAME_LOOKUP(kind_names, json_object_iter_key(only));
    RankMessage message = {.kind = (RankMessageKind)MAX(kind, 0)};
    if (kind < 0 || !decode_body(json_object_iter_value(only), &message))
        return false;
    *ret = message;
    return true;
}

void rank_message_clear(RankMessage *message)
{
    if (message->kind == RANK_RESULT)
        result_clear(&message->result);
}
