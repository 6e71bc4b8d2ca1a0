/* Prints the declaration of every probe as JSON, for the tests that go through them all. */
#include "base/json.h"
#include "model/probe.h"

#include <stdio.h>

static const char *const scope_names[] = {
    [SCOPE_DEVICE] = "device",           [SCOPE_WITH_PEERS] = "with_peers",
    [SCOPE_ALL_DEVICES] = "all_devices", [SCOPE_HOST] = "host",
    [SCOPE_CLUSTER] = "cluster",
};

/* Only those whose values set how much work a probe does. */
static const char *type_name(OptionType type)
{
    switch (type) {
    case OPTION_COUNT:
        return "count";
    case OPTION_BYTES:
        return "bytes";
    case OPTION_DURATION:
        return "duration";
    case OPTION_LLM_SHAPE:
        return "llm_shape";
    case OPTION_PATH:
        return "path";
    default:
        return NULL;
    }
}

static json_t *probe_to_json(ProbeId probe)
{
    const ProbeSpec *spec = probe_spec(probe);
    json_t *options = json_array();
    for (const OptionSpec *option = spec->options; option->key; option++)
        json_array_append_new(options,
                              json_pack("{s:s, s:s?, s:s?, s:I, s:I}", "key", option->key, "type",
                                        type_name(option->type), "word", option->word, "min",
                                        (json_int_t)option->min, "max", (json_int_t)option->max));
    json_t *rates = json_array();
    for (const RateSpec *rate = spec->rates; rate->name; rate++)
        json_array_append_new(rates, json_string(rate->name));
    return json_pack("{s:s, s:s, s:b, s:b, s:o, s:o}", "name", spec->name, "scope",
                     scope_names[spec->scope], "only_copies", probe_has(probe, PROBE_ONLY_COPIES),
                     "is_external", probe_has(probe, PROBE_IS_EXTERNAL), "options", options,
                     "rates", rates);
}

int main(void)
{
    AUTO_JSON json_t *probes = json_array();
    for (ProbeId probe = 0; probe <= PROBE_COMMAND; probe++)
        json_array_append_new(probes, probe_to_json(probe));
    return json_dumpf(probes, stdout, JSON_INDENT(1)) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
