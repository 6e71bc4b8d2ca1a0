#include "report/report_fields.h"

#include "model/probe.h"

const char *report_node_name(const json_t *report)
{
    const json_t *system = json_get_object(report, "system");
    return json_get_text(system, *json_get_text(system, "node_name") ? "node_name" : "hostname");
}

json_t *report_find(const json_t *array, const char *key, const char *text)
{
    JSON_EACH (entry, array)
        if (text_equal(json_get_text(entry, key), text))
            return entry;
    return NULL;
}

/* A name that is no built-in probe's is a site's command, which the node runs. */
static bool is_node_wide(const char *name)
{
    ProbeId probe;
    return !probe_from_name(NULL, name, &probe) || probe_is_node_wide(probe);
}

static size_t add_results(const json_t *asked, const json_t *device, const json_t *results,
                          ReportResult *out)
{
    size_t count = 0;
    JSON_EACH (each, asked) {
        const char *name = json_string_value(each);
        const json_t *result = json_get_object(results, name);
        if (name && is_node_wide(name) == !device)
            out[count++] = (ReportResult){device ? json_get_text(device, "id") : "node",
                                          device,
                                          name,
                                          result ? json_get_text(result, "outcome") : "not run",
                                          json_get_text(result, "message"),
                                          json_get_object(result, "values")};
    }
    return count;
}

ReportResult *report_list_results(const json_t *report, size_t *ret_count)
{
    const json_t *acceptance = json_get_object(report, "acceptance");
    const json_t *asked = json_object_get(acceptance, "asked");
    const json_t *devices = json_object_get(report, "devices");
    ReportResult *all =
        xcalloc((json_array_size(devices) + 1) * json_array_size(asked) + 1, sizeof *all);
    *ret_count = 0;
    JSON_EACH (device, devices)
        if (report_find(json_object_get(acceptance, "devices"), "device",
                        json_get_text(device, "id")))
            *ret_count +=
                add_results(asked, device, json_get_object(device, "probes"), all + *ret_count);
    *ret_count += add_results(asked, NULL, json_get_object(report, "probes"), all + *ret_count);
    return all;
}
