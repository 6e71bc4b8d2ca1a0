#include "model/message.h"

#include "base/quantity.h"

const char *const stage_activities[N_STAGES] = {
    "starting",           "reading the sensors",  "listing devices",
    "opening the device", "building the kernels", "running the probe"};
static const char *const stage_names[N_STAGES] = {"start",   "sense", "enumerate",
                                                  "context", "build", "run"};
static const char *const kind_names[N_MESSAGE_KINDS] = {
    "stage",       "progress", "venture", "device", "readings",
    "provisional", "address",  "listed",  "result", "port"};

static json_t *encode_body(const Message *message)
{
    switch (message->kind) {
    case MESSAGE_STAGE:
        return json_string(stage_names[message->stage]);
    case MESSAGE_PROGRESS:
        return json_real(message->progress);
    case MESSAGE_QUALIFYING:
        return json_string(format_u64(message->qualifying).text);
    case MESSAGE_DEVICE:
        return facts_to_json(&message->device);
    case MESSAGE_READINGS: {
        json_t *json = readings_to_message(&message->readings);
        json_put_nonzero(json, "position", message->position);
        return json;
    }
    case MESSAGE_ADDRESS:
        return json_string(message->address);
    case MESSAGE_PORT:
        return port_reading_to_message(&message->port);
    case MESSAGE_LISTED: {
        json_t *json =
            json_pack("{s:b, s:s}", "ok", message->listed.ok, "text", message->listed.text);
        runtime_fault_put(json, message->listed.runtime_fault);
        return json;
    }
    default:
        return result_to_message(&message->result);
    }
}

char *message_encode(const Message *message)
{
    AUTO_JSON json_t *json = json_object();
    json_put(json, kind_names[message->kind], encode_body(message));
    return json_dumps(json, JSON_COMPACT);
}

static bool decode_body(const json_t *body, Message *message)
{
    switch (message->kind) {
    case MESSAGE_STAGE: {
        const int stage = NAME_LOOKUP(stage_names, json_string_value(body));
        message->stage = (Stage)MAX(stage, 0);
        return stage >= 0;
    }
    case MESSAGE_PROGRESS:
        message->progress = json_number_value(body);
        return json_is_number(body) && message->progress >= 0 && message->progress <= 1;
    case MESSAGE_QUALIFYING:
        return json_is_string(body) && parse_u64(json_string_value(body), &message->qualifying);
    case MESSAGE_DEVICE:
        return facts_from_json(body, &message->device);
    case MESSAGE_READINGS:
        message->position = json_get_u32(body, "position");
        return readings_from_message(body, &message->readings);
    case MESSAGE_ADDRESS:
        TEXT_COPY(message->address, json_is_string(body) ? json_string_value(body) : "");
        return json_is_string(body);
    case MESSAGE_PORT:
        return port_reading_from_message(body, &message->port);
    case MESSAGE_LISTED:
        message->listed.ok = json_get_bool(body, "ok");
        message->listed.runtime_fault = runtime_fault_get(body);
        TEXT_COPY(message->listed.text, json_get_text(body, "text"));
        return json_is_object(body);
    default:
        return result_from_message(body, &message->result);
    }
}

bool message_decode(const char *line, size_t length, Message *ret)
{
    AUTO_JSON json_t *json = json_loadb(line, length, JSON_REJECT_DUPLICATES, NULL);
    if (json_object_size(json) != 1)
        return false;
    void *only = json_object_iter(json);
    const int kind = NAME_LOOKUP(kind_names, json_object_iter_key(only));
    if (kind < 0)
        return false;

    Message message = {.kind = (MessageKind)kind};
    if (!decode_body(json_object_iter_value(only), &message))
        return false;
    *ret = message;
    return true;
}

void message_clear(Message *message)
{
    if (message->kind == MESSAGE_RESULT || message->kind == MESSAGE_PROVISIONAL)
        result_clear(&message->result);
}
