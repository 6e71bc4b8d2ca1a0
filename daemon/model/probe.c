#include "model/probe.h"

#include "base/strbuf.h"

#include <strings.h>

bool probe_has(ProbeId probe, ProbeFlag flag)
{
    return probe_spec(probe)->flags & flag;
}

bool probe_is_timed(ProbeId probe)
{
    return probe_spec(probe)->rates[0].name != NULL;
}

bool probe_is_node_wide(ProbeId probe)
{
    return probe_spec(probe)->scope >= SCOPE_ALL_DEVICES;
}

bool probe_spans_nodes(ProbeId probe)
{
    return probe_spec(probe)->scope == SCOPE_CLUSTER;
}

ProbeId probe_that_spans_nodes(void)
{
    ProbeId probe = 0;
    while (!probe_spans_nodes(probe))
        probe++;
    return probe;
}

ProbeId probe_that_writes_by_rdma(void)
{
    return PROBE_RDMA;
}

ProbeId probe_that_fills_duration(void)
{
    return PROBE_BURN;
}

ProbeId probe_that_rates_device(void)
{
    ProbeId probe = 0;
    while (!probe_has(probe, PROBE_RATES_DEVICE))
        probe++;
    return probe;
}

const char *probe_unit(const char *value)
{
    static const char *const units[][2] = {{"gflops", "GFLOP/s"},
                                           {"gb_per_second", "GB/s"},
                                           {"tokens_per_second", "tokens/s"},
                                           {"iops", "IOPS"}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (text_ends_with(value, units[i][0]))
            return units[i][1];
    return "";
}

ShortText format_rate(double speed)
{
    ShortText text;
    if (speed >= 10)
        TEXT_FORMAT(text.text, "%.1f", speed);
    else
        TEXT_FORMAT(text.text, "%.3g", speed);
    return text;
}

static size_t count_probes(const TextList *commands)
{
    return PROBE_COMMAND + (commands ? commands->count : 0);
}

const char *probe_name(const TextList *commands, ProbeId probe)
{
    return probe >= PROBE_COMMAND && probe < count_probes(commands)
               ? commands->items[probe - PROBE_COMMAND]
               : probe_spec(probe)->name;
}

bool probe_from_name(const TextList *commands, const char *name, ProbeId *ret)
{
    for (ProbeId probe = 0; probe < count_probes(commands); probe++) {
        const ProbeSpec *info = probe_spec(probe);
        bool matches = strcasecmp(probe_name(commands, probe), name) == 0;
        for (size_t i = 0; i < ARRAY_SIZE(info->aliases) && info->aliases[i]; i++)
            matches |= strcasecmp(info->aliases[i], name) == 0;
        if (matches) {
            *ret = probe;
            return true;
        }
    }
    return false;
}

bool probe_name_is_reserved(const char *name)
{
    static const char *const others[] = {"all", "command"};
    ProbeId probe;
    return probe_from_name(NULL, name, &probe) || NAME_LOOKUP(others, name) >= 0;
}

bool probe_parse(const TextList *commands, const char *name, ProbeId *ret, Error *error)
{
    if (probe_from_name(commands, name, ret))
        return true;
    for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++)
        if (probe_spec(probe)->weak_alias && strcasecmp(probe_spec(probe)->weak_alias, name) == 0) {
            *ret = probe;
            return true;
        }
    AUTO_STRBUF StrBuf names = {0};
    for (ProbeId probe = 0; probe < count_probes(commands); probe++)
        strbuf_printf(&names, "%s%s", probe ? ", " : "", probe_name(commands, probe));
    return FAIL(error, "there is no probe \"%.80s\"; choose from %s", name, strbuf_text(&names));
}

bool probe_choose(const TextList *commands, const TextList *names, ProbeChoice *ret, Error *error)
{
    ProbeChoice choice = {0};
    bool wants_all = false;
    for (size_t i = 0; i < names->count; i++) {
        ProbeId probe = 0;
        if (strcasecmp(names->items[i], "all") == 0)
            wants_all = true;
        else if (probe_parse(commands, names->items[i], &probe, error))
            choice.named[probe] = true;
        else
            return FAIL(error, "%s or all", error->text);
    }
    for (ProbeId probe = 0; probe < count_probes(commands); probe++) {
        choice.named[probe] |= names->count == 0 && probe_has(probe, PROBE_IS_DEFAULT);
        choice.chosen[probe] =
            choice.named[probe] || (wants_all && !probe_has(probe, PROBE_IS_NOT_IN_ALL));
    }
    *ret = choice;
    return true;
}
