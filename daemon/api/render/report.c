#include "api/render/report.h"

#include "api/render/documents.h"
#include "api/render/ports.h"
#include "core/health/minimum.h"
#include "core/state/decision.h"

#include <math.h>

#define READY "ready for use"

static bool tests_devices(const Acceptance *acceptance)
{
    return choice_tests_devices(acceptance->choice);
}

static Status report_status(const Acceptance *acceptance)
{
    if (acceptance->decision != DECISION_GO)
        return acceptance->decision == DECISION_NO_GO ? STATUS_UNHEALTHY : STATUS_UNKNOWN;
    return acceptance->findings.count ? STATUS_DEGRADED : STATUS_HEALTHY;
}

/* Of a run across nodes, the other nodes matter as much as this one. */
static void summarise(const Acceptance *acceptance, Instant now, char *out, size_t size)
{
    const ProbeState *across_nodes = &acceptance->node->self->probes[probe_that_spans_nodes()];
    if (across_nodes->has_result)
        text_format(out, size, "%s", across_nodes->last.message);
    else
        node_summary(acceptance->node, now, out, size);
}

void report_headline(const Acceptance *acceptance, char *out, size_t size)
{
    summarise(acceptance, (Instant){0}, out, size); /* a single run's summary gives no ages */
    text_format(out, size, "%s: %s", status_names[report_status(acceptance)], out);
}

static json_t *remarks_to_json(const Remarks *remarks, const char *subject_key)
{
    json_t *all = json_array();
    for (size_t i = 0; i < remarks->count; i++) {
        json_t *json = json_object();
        json_put_text(json, "device", remarks->items[i].owner->id);
        json_put_text(json, subject_key, remarks->items[i].subject);
        json_put_text(json, "message", remarks->items[i].message);
        json_array_append_new(all, json);
    }
    return all;
}

void report_put_remarks(json_t *json, const Acceptance *acceptance)
{
    json_put_bool(json, "strict", acceptance->is_strict);
    json_put(json, "findings", remarks_to_json(&acceptance->findings, "code"));
    json_put(json, "untested", remarks_to_json(&acceptance->gaps, "probe"));
}

static json_t *advise_on_node(const Acceptance *acceptance)
{
    const size_t findings = acceptance->findings.count, gaps = acceptance->gaps.count;
    if (acceptance_is_clean(acceptance))
        return json_string(READY);
    char counts[96] = "";
    if (findings)
        TEXT_FORMAT(counts, "%zu finding%s", findings, findings == 1 ? "" : "s");
    if (gaps)
        TEXT_FORMAT(counts, "%s%s%zu part%s not tested", counts, findings ? " and " : "", gaps,
                    gaps == 1 ? "" : "s");
    if (acceptance->decision == DECISION_GO)
        return *counts
                   ? json_sprintf("it passed with %s, which --strict would not accept", counts)
                   : json_string("the node's probes passed, and no device was checked by itself");
    return json_sprintf("%s%s%s",
                        acceptance->decision == DECISION_NO_GO ? "not fit for use"
                                                               : "testing was incomplete",
                        *counts ? ", with " : "", counts);
}

static bool has_remark(const Remarks *remarks, const Component *owner)
{
    for (size_t i = 0; i < remarks->count; i++)
        if (remarks->items[i].owner == owner)
            return true;
    return false;
}

/* No device is ready while anything else that was asked for is in doubt. */
static const char *advise_on_device(const Acceptance *acceptance, const Judged *judged)
{
    if (judged->decision == DECISION_NO_GO)
        return "do not use this device";
    if (!tests_devices(acceptance))
        return "it was not checked by itself";
    if (judged->decision == DECISION_CANNOT_TELL)
        return "it could not be tested in full";
    if (has_remark(&acceptance->findings, judged->owner))
        return "passed, with findings";
    if (has_remark(&acceptance->gaps, judged->owner))
        return "passed, but parts were not tested";
    return acceptance_is_clean(acceptance) ? READY : "passed";
}

static json_t *acceptance_to_json(const Acceptance *acceptance, Instant now)
{
    const Node *node = acceptance->node;
    json_t *json = json_object(), *asked = json_array(), *devices = json_array();
    for (ProbeId probe = 0; probe < N_PROBES; probe++)
        if (acceptance->choice->chosen[probe])
            json_array_append_new(asked, json_string(node_probe_name(node, probe)));
    for (size_t i = 0; i < acceptance->n_judged; i++) {
        const Judged *each = &acceptance->judged[i];
        if (device_of(each->owner))
            json_array_append_new(devices,
                                  json_pack("{s:s, s:s, s:s}", "device", each->owner->id, "verdict",
                                            decision_names[each->decision], "summary",
                                            advise_on_device(acceptance, each)));
    }
    AUTO_TEXT_LIST TextList unmatched = minimum_unmatched_sections(node);
    json_put_text(json, "verdict", decision_names[acceptance->decision]);
    json_put(json, "summary", advise_on_node(acceptance));
    json_put_text(json, "finished_at", format_time(now.wall_usec).text);
    json_put(json, "asked", asked);
    json_put(json, "devices", devices);
    report_put_remarks(json, acceptance);
    json_put(json, "unmatched_sections", json_from_texts(&unmatched));
    return json;
}

static void add_rates(json_t *all, const Node *node, const AskedProbe *asked)
{
    const RateSpec *rates = probe_spec(asked->probe)->rates;
    const MeasuredRates measured = rates_read(asked->probe, asked->result, true);
    for (size_t i = 0; rates[i].name; i++) {
        const Floor floor = minimum_find(node, asked->owner, asked->probe, i, asked->result);
        const double speed = measured.rates[i].speed;
        if (speed <= 0 && floor.value <= 0)
            continue;
        json_t *json = json_object();
        json_put_text(json, "device", asked->owner->id);
        json_put_text(json, "probe", probe_spec(asked->probe)->name);
        json_put_text(json, "rate", rates[i].name);
        json_put_real(json, "value", speed > 0 ? speed : NAN);
        json_put_real(json, "minimum", floor.value > 0 ? floor.value : NAN);
        json_put(json, "conditions",
                 minimums_conditions_of(asked->probe, i, asked->result,
                                        minimum_model_of(node, asked->owner)));
        if (floor.match.minimum && !floor.match.applies) {
            AUTO_FREE char *conditions = minimum_describe_conditions(floor.match.minimum);
            json_put(json, "minimum_not_applied",
                     json_sprintf("%.10g if %s", floor.match.minimum->value, conditions));
        }
        json_array_append_new(all, json);
    }
}

static json_t *rates_to_json(const Acceptance *acceptance)
{
    json_t *all = json_array();
    for (size_t i = 0; i < acceptance->n_asked; i++)
        if (acceptance->asked[i].result && acceptance->asked[i].result->outcome == OUTCOME_PASS)
            add_rates(all, acceptance->node, &acceptance->asked[i]);
    return all;
}

/* A daemon has other results too, which are no part of the run. */
static json_t *results_to_json(const Acceptance *acceptance, const Component *owner, Instant now)
{
    json_t *all = json_object();
    for (size_t i = 0; i < acceptance->n_asked; i++) {
        const AskedProbe *asked = &acceptance->asked[i];
        if (asked->owner != owner || !asked->result)
            continue;
        json_t *json = result_to_json(asked->result);
        json_put_real(json, "age_seconds",
                      usec_to_seconds(now.boot_usec - asked->result->finished.boot_usec));
        json_put(all, node_probe_name(acceptance->node, asked->probe), json);
    }
    return all;
}

json_t *report_to_json(const Acceptance *acceptance, json_t *host, Instant now)
{
    const Node *node = acceptance->node;
    char summary[MESSAGE_SIZE];
    summarise(acceptance, now, summary, sizeof summary);
    json_t *json = json_object(), *devices = json_array();
    for (size_t i = 0; i < node->n_listed; i++) {
        if (!device_has_status(node->devices[i]))
            continue;
        json_t *device = document_device(node->devices[i], now);
        if (!node->policy->once)
            json_put(device, "probes", results_to_json(acceptance, &node->devices[i]->base, now));
        json_array_append_new(devices, device);
    }
    json_put_text(json, "status", status_names[report_status(acceptance)]);
    json_put_text(json, "summary", summary);
    json_put(json, "acceptance", acceptance_to_json(acceptance, now));
    json_put(json, "reasons", document_reasons(node->self, now));
    json_put(json, "system", document_system(node, host));
    json_put_shared(json, "settings", node->policy->as_written);
    json_put(json, "rates", rates_to_json(acceptance));
    json_put(json, "devices", devices);
    if (node->ports.is_read)
        json_put(json, "ports", document_ports(node, now));
    json_put(json, "probes", results_to_json(acceptance, node->self, now));
    return json;
}
