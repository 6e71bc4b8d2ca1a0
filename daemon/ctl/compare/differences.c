#include "ctl/compare/differences.h"

#include "ctl/client/host_list.h"

#include <string.h>

/* Less hardware rejects a node only if this share of its model's nodes agree on having more. */
#define CLEAR_MAJORITY (2.0 / 3)

typedef enum FactFlag {
    OF_NODE = 1 << 0,
    IS_NUMBER = 1 << 1,    /* a node's is the least of its devices' */
    LESS_REJECTS = 1 << 2, /* software can be changed on site, and missing hardware cannot */
} FactFlag;

typedef struct Fact {
    const char *code, *name;
    unsigned flags;
    const char *object, *key; /* where it is in the document; `object` may be NULL */
    const char *unit;
    double divisor;
    json_t *(*compute)(const json_t *document); /* for one that is no single field */
} Fact;

static json_t *count_gpus(const json_t *report)
{
    json_int_t count = 0;
    JSON_EACH (device, json_object_get(report, "devices"))
        count += !*json_get_text(device, "parent");
    return json_integer(count);
}

static json_t *count_up(const json_t *array)
{
    json_int_t count = 0;
    JSON_EACH (item, array)
        count += text_equal(json_get_text(item, "state"), "up");
    return json_integer(count);
}

/* With no sensors, a report lists no links, which is not the same as having none. */
static json_t *count_links(const json_t *device)
{
    const json_t *links = json_object_get(device, "links");
    const bool has_sensors =
        json_is_number(json_object_get(json_get_object(device, "telemetry"), "power_limit_watts"));
    return json_array_size(links) || (links && has_sensors) ? count_up(links) : NULL;
}

static json_t *count_ports(const json_t *report)
{
    const json_t *ports = json_object_get(report, "ports");
    return ports ? count_up(ports) : NULL;
}

static void add_distinct(TextList *list, const char *text)
{
    if (*text && !text_list_contains(list, text))
        text_list_add(list, text);
}

/* The caller frees it. */
static char *join_sorted(TextList *list)
{
    text_list_sort(list);
    return text_list_join(list, " and ");
}

static json_t *list_port_firmware(const json_t *report)
{
    AUTO_TEXT_LIST TextList versions = {0};
    JSON_EACH (port, json_object_get(report, "ports"))
        add_distinct(&versions, json_get_text(port, "firmware"));
    AUTO_FREE char *joined = join_sorted(&versions);
    return json_string(joined);
}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define HARDWARE (IS_NUMBER | LESS_REJECTS)

static const Fact facts[] = {
    {"odd_gpu_count", "GPU count", OF_NODE | HARDWARE, .compute = count_gpus},
    {"odd_link_width", "PCIe link width", HARDWARE, "telemetry", "pcie_lanes", " lanes"},
    {"odd_link_speed", "PCIe link speed", IS_NUMBER, "telemetry", "pcie_transfers_per_second",
     " GT/s", 1e9},
    {"odd_link_count", "count of GPU links that are up", HARDWARE, .compute = count_links},
    {"odd_port_count", "count of RDMA ports that are up", OF_NODE | HARDWARE,
     .compute = count_ports},
    {"odd_compute_units", "count of compute units", IS_NUMBER, NULL, "compute_units"},
    {"odd_power_limit", "power limit", IS_NUMBER, "telemetry", "power_limit_watts", " W"},
    {"odd_ecc", "ECC mode", IS_NUMBER, "telemetry", "ecc_enabled"},
    {"odd_model", "GPU model", 0, NULL, "name"},
    {"odd_part_number", "part number", 0, NULL, "part_number"},
    {"odd_vbios", "VBIOS", 0, NULL, "vbios"},
    {"odd_driver", "driver", 0, NULL, "driver"},
    {"odd_port_firmware", "RDMA adapters' firmware", OF_NODE, .compute = list_port_firmware},
    {"odd_kernel", "Linux kernel", OF_NODE, "system", "kernel"},
    {"odd_version", "gpuwatchd version", OF_NODE, "system", "gpuwatchd_version"},
};

_Static_assert(ARRAY_SIZE(facts) <= MAX_FACTS, "an Owner has room for each fact");

void differences_list_keys(TextList *keys)
{
    text_list_split(keys, "devices parent links ports state firmware", " ");
    for (const Fact *fact = facts; fact < facts + ARRAY_SIZE(facts); fact++) {
        if (fact->object)
            text_list_add(keys, fact->object);
        if (fact->key)
            text_list_add(keys, fact->key);
    }
}

void differences_read(Comparison *comparison, Owner *owner, const json_t *document)
{
    for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
        const Fact *fact = &facts[i];
        if (owner->is_node != !!(fact->flags & OF_NODE))
            continue;
        const json_t *object = fact->object ? json_get_object(document, fact->object) : document;
        AUTO_JSON json_t *value = fact->compute ? fact->compute(document)
                                                : json_incref(json_object_get(object, fact->key));
        char text[256] = "";
        if (fact->flags & IS_NUMBER && json_is_number(value))
            TEXT_FORMAT(text, "%g%s", json_number_value(value) / MAX(fact->divisor, 1),
                        fact->unit ? fact->unit : "");
        else if (!(fact->flags & IS_NUMBER) && json_is_string(value))
            TEXT_COPY(text, json_string_value(value));
        owner->facts[i] = *text ? comparison_intern(comparison, text) : NULL;
    }
}

static double number_of(const char *text)
{
    return strtod(text, NULL);
}

/* One value for the whole node, since its slots may differ by design. NULL if it is not known. */
static const char *value_of_node(Comparison *comparison, const Report *report, size_t fact)
{
    AUTO_TEXT_LIST TextList distinct = {0};
    const char *least = NULL;
    EACH_OWNER (owner, report) {
        const char *value = owner->facts[fact];
        if (!value)
            continue;
        add_distinct(&distinct, value);
        least = !least || number_of(value) < number_of(least) ? value : least;
    }
    if (distinct.count <= 1 || facts[fact].flags & IS_NUMBER)
        return least;
    AUTO_FREE char *joined = join_sorted(&distinct);
    return comparison_intern(comparison, joined);
}

/* The device that makes its node odd, if there is just one such. */
static const Owner *find_odd_device(const Report *report, size_t fact, const char *value,
                                    const char *usual)
{
    const Owner *odd = NULL;
    size_t count = 0;
    EACH_OWNER (owner, report) {
        const char *own = owner->facts[fact];
        if (own && (facts[fact].flags & IS_NUMBER ? own == value : !strstr(usual, own))) {
            odd = owner;
            count++;
        }
    }
    return count == 1 ? odd : NULL;
}

/* Of values that are equally common, the greater number or the newer version. */
static const char *find_usual(json_t *hosts_by_value, size_t *ret_having, size_t *ret_total)
{
    const char *usual = "", *value;
    json_t *hosts;
    *ret_having = *ret_total = 0;
    json_object_foreach (hosts_by_value, value, hosts) {
        const size_t count = json_array_size(hosts);
        if (count > *ret_having || (count == *ret_having && strverscmp(value, usual) > 0)) {
            usual = value;
            *ret_having = count;
        }
        *ret_total += count;
    }
    return usual;
}

static void judge_node(Comparison *comparison, Report *report, size_t fact, const char *value,
                       const char *usual, size_t having, size_t total)
{
    const Owner *device = find_odd_device(report, fact, value, usual);
    const bool has_less = facts[fact].flags & LESS_REJECTS && number_of(value) < number_of(usual);
    const Verdict verdict = !has_less                                          ? VERDICT_ACCEPT
                            : (double)having >= CLEAR_MAJORITY * (double)total ? VERDICT_REJECT
                                                                               : VERDICT_INCOMPLETE;
    report_add_finding(comparison, report, device, verdict, facts[fact].code,
                       "its %s is %s, but %s on %zu of the %zu nodes", facts[fact].name,
                       device ? device->facts[fact] : value, usual, having, total);
}

static json_t *describe_value(const char *value, const json_t *hosts)
{
    AUTO_TEXT_LIST TextList names = json_to_texts(hosts);
    AUTO_FREE char *folded = host_list_fold(&names, FOLD_FOR_SLURM);
    return json_pack("{s:s, s:I, s:s}", "value", value, "nodes", (json_int_t)names.count, "hosts",
                     folded);
}

static void add_difference(Comparison *comparison, const char *model, size_t fact,
                           json_t *hosts_by_value, const char *usual)
{
    json_t *values = json_array(), *hosts;
    const char *value;
    json_object_foreach (hosts_by_value, value, hosts)
        json_array_insert_new(values, value == usual ? 0 : json_array_size(values),
                              describe_value(value, hosts));
    json_array_append_new(
        comparison->differences,
        json_pack("{s:s, s:s, s:o}", "model", model, "fact", facts[fact].name, "values", values));
}

/* `positions` are those of the reports of one model. */
static void compare_fact(Comparison *comparison, const char *model, const json_t *positions,
                         size_t fact)
{
    AUTO_JSON json_t *hosts_by_value = json_object();
    AUTO_FREE const char **values = xcalloc(json_array_size(positions), sizeof *values);
    JSON_EACH (position, positions) {
        const Report *report = comparison->reports[json_integer_value(position)];
        values[position_at] = value_of_node(comparison, report, fact);
        if (values[position_at])
            json_append_to(hosts_by_value, values[position_at], json_string(report->host));
    }
    if (json_object_size(hosts_by_value) <= 1)
        return;
    size_t having, total;
    const char *usual = find_usual(hosts_by_value, &having, &total);
    add_difference(comparison, model, fact, hosts_by_value, usual);
    JSON_EACH (position, positions)
        if (values[position_at] && !text_equal(values[position_at], usual))
            judge_node(comparison, comparison->reports[json_integer_value(position)], fact,
                       values[position_at], usual, having, total);
}

void differences_find(Comparison *comparison)
{
    AUTO_JSON json_t *by_model = json_object();
    for (size_t i = 0; i < comparison->n_reports; i++)
        if (comparison->reports[i]->is_compared)
            json_append_to(by_model, comparison->reports[i]->owners->model,
                           json_integer((json_int_t)i));
    const char *model;
    json_t *positions;
    json_object_foreach (by_model, model, positions)
        for (size_t fact = 0; fact < ARRAY_SIZE(facts); fact++)
            compare_fact(comparison, model, positions, fact);
}
