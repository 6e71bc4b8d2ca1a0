#include "api/render/metric_writer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void add_label(StrBuf *out, bool *first, const char *name, const char *value)
{
    strbuf_add(out, *first ? "{" : ",");
    *first = false;
    strbuf_add(out, name);
    strbuf_add(out, "=\"");
    /* text_clean() has already taken out the newlines. */
    for (size_t plain; value[plain = strcspn(value, "\\\"")]; value += plain + 1) {
        strbuf_add_bytes(out, value, plain);
        strbuf_add_bytes(out, (const char[]){'\\', value[plain]}, 2);
    }
    strbuf_add(out, value);
    strbuf_add(out, "\"");
}

void write_sample(Writer *writer, double value, const char *const *labels)
{
    const Metric *metric = writer->metric;
    StrBuf *out = writer->out;
    if (isnan(value))
        return;
    if (!writer->described)
        strbuf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                      metric->type);
    writer->described = true;

    bool first = true;
    strbuf_add(out, metric->name);
    if (metric->scope != PER_NODE)
        add_label(out, &first, writer->port ? "port" : "device", writer->component->id);
    if (metric->scope == PER_PROBE)
        add_label(out, &first, "probe", node_probe_name(writer->node, writer->probe));
    for (; labels && *labels; labels += 2)
        add_label(out, &first, labels[0], labels[1]);
    strbuf_add(out, first ? " " : "} ");
    /* Most are whole, and printing a double costs as much as all the rest of the line. */
    if (value >= 0 && value < 1e15 && value == floor(value))
        strbuf_printf(out, "%" PRIu64 "\n", (uint64_t)value);
    else
        strbuf_printf(out, "%.15g\n", value);
}
