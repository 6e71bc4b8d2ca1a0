/* Whatever a worker writes, an accepted message has clean text and values within their bounds, can
 * be published, and is the same after another trip over the channel. */
#include "fuzz.h"

#include "model/message.h"
#include "model/values.h"

#include <math.h>
#include <string.h>

static void check_facts(const DeviceFacts *facts)
{
    const char *const texts[] = {facts->icd,    facts->runtime_uuid,  facts->platform, facts->name,
                                 facts->uuid,   facts->vendor,        facts->serial,   facts->arch,
                                 facts->driver, facts->opencl_version};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        REQUIRE(is_clean(texts[i]));
    REQUIRE(facts->type < N_DEVICE_TYPES && facts->memory_bytes <= INT64_MAX);
    const uint32_t claimed = facts->extension_capabilities;
    REQUIRE((facts_capabilities(facts) & claimed) == claimed);
}

static void check_value(const char *name, const char *item, double number, void *context)
{
    (void)context;
    REQUIRE(is_utf8(name) && is_clean(item) && isfinite(number));
}

static void check_result(const Result *result)
{
    REQUIRE(result->outcome < N_OUTCOMES && result->blame < N_BLAMES && is_clean(result->message));
    REQUIRE(result->outcome != OUTCOME_FAIL || result->evidence);
    REQUIRE(fingerprints_from_json(result->qualified).count <= MAX_FINGERPRINTS);
    for (ProbeId probe = 0; probe <= PROBE_COMMAND; probe++)
        values_each(probe, result->values, check_value, NULL);

    AUTO_JSON json_t *published = result_to_json(result);
    AUTO_FREE char *text = json_dumps(published, JSON_DIGITS);
    AUTO_JSON json_t *parsed = json_loads(text, 0, NULL);
    REQUIRE(json_get_object(parsed, "values") && json_get_object(parsed, "evidence"));
}

static void check_message(const Message *message)
{
    switch (message->kind) {
    case MESSAGE_STAGE:
        REQUIRE(message->stage < N_STAGES);
        break;
    case MESSAGE_PROGRESS:
        REQUIRE(message->progress >= 0 && message->progress <= 1);
        break;
    case MESSAGE_QUALIFYING:
        break;
    case MESSAGE_DEVICE:
        check_facts(&message->device);
        break;
    case MESSAGE_READINGS:
        require_sane_readings(&message->readings);
        break;
    case MESSAGE_ADDRESS:
        REQUIRE(is_clean(message->address));
        break;
    case MESSAGE_LISTED:
        REQUIRE(is_clean(message->listed.text));
        break;
    case MESSAGE_PORT: {
        const PortFacts *port = &message->port.facts;
        REQUIRE(is_clean(port->id) && is_clean(port->physical_state) && is_clean(port->firmware));
        REQUIRE(port->state < N_PORT_STATES && port->rate_gbps >= 0);
        break;
    }
    default:
        check_result(&message->result);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Message message, again;
    if (!message_decode((const char *)data, size, &message))
        return 0;
    check_message(&message);

    AUTO_FREE char *line = message_encode(&message);
    REQUIRE(line && !strchr(line, '\n') && message_decode(line, strlen(line), &again));
    AUTO_FREE char *line_again = message_encode(&again);
    REQUIRE(again.kind == message.kind && text_equal(line, line_again));
    message_clear(&message);
    message_clear(&again);
    return 0;
}
