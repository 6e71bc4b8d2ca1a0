#include "ctl/compare/own_verdict.h"

#include "model/reason.h"
#include "model/result.h"

static const Verdict of_status[N_STATUSES] = {
    [STATUS_UNKNOWN] = VERDICT_INCOMPLETE, [STATUS_UNHEALTHY] = VERDICT_REJECT};
static const Verdict of_decision[N_DECISIONS] = {
    [DECISION_NO_GO] = VERDICT_REJECT, [DECISION_CANNOT_TELL] = VERDICT_INCOMPLETE};

static const Owner *find_device(const Report *report, const char *id)
{
    EACH_OWNER (owner, report)
        if (text_equal(owner->id, id))
            return owner;
    return NULL;
}

static bool has_finding(const Report *report, const Owner *owner, const char *code)
{
    for (size_t i = 0; i < report->n_findings; i++)
        if (report->findings[i].device == (owner->is_node ? NULL : owner) &&
            text_equal(report->findings[i].code, code))
            return true;
    return false;
}

/* Reports of the first release pass a node that missed the user's floor. */
static Verdict verdict_of_reason(const char *code)
{
    for (ReasonCode known = 0; known < N_REASONS; known++)
        if (text_equal(reason_table[known].code, code))
            return known == REASON_BELOW_MINIMUM ? VERDICT_REJECT
                                                 : of_status[reason_table[known].status];
    return VERDICT_ACCEPT;
}

/* A run of node-wide probes alone is a go although its devices are not_probed. */
static void read_reasons(Comparison *comparison, const Owner *owner, const json_t *document,
                         Verdict stated)
{
    JSON_EACH (reason, json_object_get(document, "reasons")) {
        const char *code = json_get_text(reason, "code");
        const Verdict verdict = verdict_of_reason(code);
        if (!has_finding(owner->report, owner, code) &&
            (verdict != VERDICT_INCOMPLETE || stated == VERDICT_INCOMPLETE))
            report_add_finding(comparison, owner->report, owner, verdict, code, "%s",
                               json_get_text(reason, "message"));
    }
}

/* Only to explain a verdict that nothing else does, as in a report of the first release. */
static void read_results(Comparison *comparison, const Owner *owner, const json_t *document,
                         Verdict stated)
{
    const char *probe;
    json_t *result;
    json_object_foreach (json_get_object(document, "probes"), probe, result) {
        const int outcome = NAME_LOOKUP(outcome_names, json_get_text(result, "outcome"));
        const Verdict verdict = outcome == OUTCOME_FAIL ? VERDICT_REJECT : stated;
        if (outcome != OUTCOME_PASS && outcome != OUTCOME_UNSUPPORTED &&
            report_verdict(owner->report) < verdict)
            report_add_finding(comparison, owner->report, owner, verdict,
                               verdict == VERDICT_REJECT ? "probe_failed" : "untested", "%s: %s",
                               probe, json_get_text(result, "message"));
    }
}

/* Most gaps are the same on every GPU of every node, so one finding names the probes. */
static void read_untested(Comparison *comparison, Report *report, const json_t *gaps,
                          Verdict verdict)
{
    AUTO_TEXT_LIST TextList probes = {0};
    JSON_EACH (gap, gaps) {
        const char *probe = json_get_text(gap, "probe");
        const char *subject = *probe ? probe : json_get_text(gap, "message");
        if (!text_list_contains(&probes, subject))
            text_list_add(&probes, subject);
    }
    AUTO_FREE char *list = text_list_join(&probes, ", ");
    if (probes.count)
        report_add_finding(comparison, report, NULL, verdict, "untested",
                           "its own report lists these as not tested in full: %s", list);
}

static Verdict read_acceptance(Comparison *comparison, Report *report, const json_t *acceptance)
{
    const int decision = NAME_LOOKUP(decision_names, json_get_text(acceptance, "verdict"));
    const Verdict verdict = decision < 0 ? VERDICT_INCOMPLETE : of_decision[decision];
    JSON_EACH (finding, json_object_get(acceptance, "findings"))
        report_add_finding(comparison, report,
                           find_device(report, json_get_text(finding, "device")), verdict,
                           json_get_text(finding, "code"), "%s", json_get_text(finding, "message"));
    if (verdict != VERDICT_REJECT)
        read_untested(comparison, report, json_object_get(acceptance, "untested"), verdict);
    return verdict;
}

void own_verdict_read(Comparison *comparison, Report *report, const json_t *json)
{
    const json_t *acceptance = json_get_object(json, "acceptance");
    const int status = NAME_LOOKUP(status_names, json_get_text(json, "status"));
    const Verdict by_status = of_status[status < 0 ? STATUS_UNKNOWN : status];
    Verdict stated = acceptance ? read_acceptance(comparison, report, acceptance) : by_status;
    stated = by_status == VERDICT_REJECT ? by_status : stated;
    const json_t *devices = json_object_get(json, "devices");
    for (size_t i = 0; i < report->n_owners; i++)
        if (!report->owners[i].is_unmonitored)
            read_reasons(comparison, &report->owners[i], i ? json_array_get(devices, i - 1) : json,
                         stated);
    for (size_t i = 0; i < report->n_owners; i++)
        read_results(comparison, &report->owners[i], i ? json_array_get(devices, i - 1) : json,
                     stated);
    if (report_verdict(report) < stated)
        report_add_finding(comparison, report, NULL, stated,
                           stated == VERDICT_REJECT ? "no_go" : "untested", "its own report %s: %s",
                           stated == VERDICT_REJECT ? "is a no-go" : "could not tell",
                           json_get_text(json, "summary"));
}
