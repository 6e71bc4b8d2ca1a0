#include "core/admission/acceptance.h"

#include "core/health/minimum.h"
#include "core/health/speed.h"
#include "core/schedule/runs.h"
#include "core/state/decision.h"
#include "model/acceptance/coverage.h"

/* Those of the component that is being judged, which were added last. */
#define EACH_ASKED(each, acceptance, judged)                                     \
    for (const AskedProbe *(each) = (acceptance)->asked + (judged)->first_asked; \
         (each) < (acceptance)->asked + (acceptance)->n_asked; (each)++)

static void add_remark(Remarks *remarks, Judged *judged, const char *subject, Decision decision,
                       const char *message)
{
    remarks->items = xreallocarray(remarks->items, remarks->count + 1, sizeof(Remark));
    remarks->items[remarks->count++] = (Remark){judged->owner, subject, decision, xstrdup(message)};
    judged->decision = decision_worse(judged->decision, decision);
}

/* An unhealthy reason is not the cause of a verdict here: decision.h has counted those. */
static void add_finding(Acceptance *acceptance, Judged *judged, ReasonCode code,
                        const char *message)
{
    const bool refuses = acceptance->is_strict && reason_table[code].status == STATUS_DEGRADED;
    add_remark(&acceptance->findings, judged, reason_table[code].code,
               refuses ? DECISION_NO_GO : DECISION_GO, message);
}

static void add_gap(Acceptance *acceptance, Judged *judged, const char *probe, const char *message)
{
    add_remark(&acceptance->gaps, judged, probe,
               acceptance->is_strict ? DECISION_CANNOT_TELL : DECISION_GO, message);
}

static bool has_passed(const AskedProbe *asked)
{
    return asked->result && asked->result->outcome == OUTCOME_PASS;
}

/* Returns whether it missed any. */
static bool check_floors(Acceptance *acceptance, Judged *judged, const AskedProbe *asked)
{
    const Node *node = acceptance->node;
    const ProbeSpec *spec = probe_spec(asked->probe);
    const MeasuredRates measured = rates_read(asked->probe, asked->result, true);
    bool missed = false;
    for (size_t rate = 0; spec->rates[rate].name; rate++) {
        char message[MESSAGE_SIZE];
        const Floor floor = minimum_find(node, asked->owner, asked->probe, rate, asked->result);
        if (minimum_is_missed(node, asked->owner, asked->probe, rate, &measured, message)) {
            add_remark(&acceptance->findings, judged, reason_table[REASON_BELOW_MINIMUM].code,
                       DECISION_NO_GO, message);
            missed = true;
        } else if (floor.value > 0 &&
                   (measured.rates[rate].speed <= 0 || floor.is_for_larger_size)) {
            TEXT_FORMAT(message, "%s: it has a floor of %.10g, and was %s", spec->rates[rate].name,
                        floor.value,
                        measured.rates[rate].speed > 0
                            ? "measured at a smaller size than that is for"
                            : "not measured");
            add_gap(acceptance, judged, spec->name, message);
        }
    }
    return missed;
}

static bool is_power_capped(const Node *node, const Device *device, char message[MESSAGE_SIZE])
{
    const double limit = readings_get(&device->sensing.latest, GAUGE_POWER_LIMIT);
    const double usual = readings_get(&device->sensing.latest, GAUGE_DEFAULT_POWER_LIMIT);
    text_format(message, MESSAGE_SIZE,
                "its power limit is %.0f W, and its default %.0f W; raise it, or if that is meant, "
                "lower health.min_power_percent",
                limit, usual);
    return limit < usual * node->policy->min_power_percent / 100;
}

/* A guest cannot see its slot, and health/pcie.h lets it keep whatever width it has always had. New
 * hardware may have half its lanes, as a x16 card has in a x8 slot, but not fewer. */
static bool is_link_narrow(const Device *device, char message[MESSAGE_SIZE])
{
    const double lanes = readings_get(&device->sensing.load, GAUGE_LINK_WIDTH);
    const double most = readings_get(&device->sensing.load, GAUGE_LINK_MAX_WIDTH);
    text_format(
        message, MESSAGE_SIZE,
        "under load its PCIe link is x%g, and the card can do x%g; check its slot and riser", lanes,
        most);
    return 2 * lanes < most && !fault_find(&device->base, REASON_LINK_DEGRADED, FROM_LOAD);
}

/* A daemon raises these only after many measurements, or never. */
static void check_run(Acceptance *acceptance, Judged *judged, bool missed_floor)
{
    const Component *owner = judged->owner;
    char message[MESSAGE_SIZE];
    if (device_of(owner) && is_power_capped(acceptance->node, device_of(owner), message))
        add_finding(acceptance, judged, REASON_THROTTLED, message);
    if (device_of(owner) && is_link_narrow(device_of(owner), message))
        add_finding(acceptance, judged, REASON_LINK_DEGRADED, message);
    if (missed_floor || reason_stands(owner, REASON_SLOW) ||
        reason_stands(owner, REASON_SLOWER_THAN_PEERS))
        return;
    EACH_ASKED (asked, acceptance, judged)
        if (has_passed(asked) &&
            speed_is_far_too_slow(acceptance->node, owner, asked->probe, message, sizeof message)) {
            TEXT_FORMAT(message, "%s: %s", probe_spec(asked->probe)->name, message);
            add_finding(acceptance, judged, REASON_SLOW, message);
        }
}

/* The results themselves say these better. */
static bool is_about_probing(ReasonCode code)
{
    return code == REASON_NOT_PROBED || code == REASON_STALE || code == REASON_CANNOT_PROBE;
}

static bool has_reason_from(const Component *owner, ProbeId probe)
{
    for (size_t i = 0; i < owner->n_faults; i++)
        if (owner->faults[i].source == probe && !is_about_probing(owner->faults[i].code))
            return true;
    return false;
}

static void list_findings(Acceptance *acceptance, Judged *judged)
{
    const Component *owner = judged->owner;
    bool missed_floor = false;
    EACH_ASKED (asked, acceptance, judged)
        if (has_passed(asked))
            missed_floor |= check_floors(acceptance, judged, asked);
        else if (asked->result && result_went_wrong(asked->result) &&
                 !has_reason_from(owner, asked->probe)) {
            AUTO_FREE char *message = xasprintf(
                "%s: %s", node_probe_name(acceptance->node, asked->probe), asked->result->message);
            add_remark(&acceptance->findings, judged, reason_table[REASON_PROBE_FAILED].code,
                       DECISION_GO, message);
        }
    EACH_REASON (reason, owner)
        if (!is_about_probing(reason.code) && reason.code != REASON_DRILL &&
            !(missed_floor && reason.code == REASON_BELOW_MINIMUM))
            add_finding(acceptance, judged, reason.code, reason.message);
    if (!acceptance->node->policy->once)
        check_run(acceptance, judged, missed_floor);
}

static void add_gap_of_no_probe(Acceptance *acceptance, Judged *judged, const char *part,
                                const char *why)
{
    AUTO_FREE char *message = xasprintf("%s: %s", part, why);
    add_gap(acceptance, judged, "", message);
}

static void list_gaps_of_device(Acceptance *acceptance, Judged *judged, bool has_rates)
{
    const Minimums *minimums = &acceptance->node->policy->minimums;
    const Device *device = device_of(judged->owner);
    if (facts_are_of_instance(&device->facts))
        return;
    if (has_rates && minimums->count && !minimums_have_section_for(minimums, &device->facts)) {
        AUTO_FREE char *why =
            xasprintf("no section of health.minimums matches \"%s\"", device->facts.name);
        add_gap_of_no_probe(acceptance, judged, "its floors", why);
    }
    /* Where the bus is hidden, as under WSL2 and gVisor, a user can do nothing about them. */
    if (device->on_bus && *device->sensing.latest.trouble)
        add_gap_of_no_probe(acceptance, judged, "its sensors and error counters",
                            device->sensing.latest.trouble);
}

static void list_gaps_of_node(Acceptance *acceptance, Judged *judged)
{
    const Node *node = acceptance->node;
    bool has_gpu = false;
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        has_gpu |= device->facts.type != DEVICE_CPU;
        if (acceptance->is_of_whole_node && reason_worst(&device->base) == REASON_MIG &&
            !node_has_instances(node, device))
            add_gap_of_no_probe(acceptance, judged, device->base.id,
                                "it is in MIG mode, with no instance to test");
    }
    if (has_gpu && node->kernel_log.source.state == SOURCE_DOWN)
        add_gap_of_no_probe(acceptance, judged, "the kernel log", node->kernel_log.source.message);
}

static void list_gaps(Acceptance *acceptance, Judged *judged)
{
    const Node *node = acceptance->node;
    const Result *results[N_PROBES];
    size_t n_results = 0, n_timed = 0;
    EACH_ASKED (asked, acceptance, judged)
        if (has_passed(asked)) {
            results[n_results++] = asked->result;
            n_timed += probe_is_timed(asked->probe);
        }
    EACH_ASKED (asked, acceptance, judged) {
        AUTO_TEXT_LIST TextList gaps = {0};
        if (asked->result)
            coverage_list_gaps(asked->result, results, n_results, &gaps);
        else
            text_list_add(&gaps, "it gave no result");
        for (size_t i = 0; i < gaps.count; i++)
            add_gap(acceptance, judged, node_probe_name(node, asked->probe), gaps.items[i]);
    }

    if (device_of(judged->owner))
        list_gaps_of_device(acceptance, judged, n_timed > 0);
    else
        list_gaps_of_node(acceptance, judged);
}

static void add_asked(Acceptance *acceptance, AskedProbe asked)
{
    acceptance->asked = xreallocarray(acceptance->asked, acceptance->n_asked + 1, sizeof asked);
    acceptance->asked[acceptance->n_asked++] = asked;
}

/* After its probes have been added. */
static void judge(Acceptance *acceptance, const Component *owner, Decision by_results)
{
    Judged judged = {owner, by_results, acceptance->n_asked};
    while (judged.first_asked && acceptance->asked[judged.first_asked - 1].owner == owner)
        judged.first_asked--;
    list_findings(acceptance, &judged);
    list_gaps(acceptance, &judged);
    acceptance->judged = xreallocarray(acceptance->judged, acceptance->n_judged + 1, sizeof judged);
    acceptance->judged[acceptance->n_judged++] = judged;
    acceptance->decision = decision_worse(acceptance->decision, judged.decision);
}

void acceptance_raise_once(const Node *node, Instant now)
{
    speed_judge_once(node, now);
    char message[MESSAGE_SIZE];
    for (size_t i = 0; i < node->n_listed; i++) {
        Device *device = node->devices[i];
        if (device_is_monitored(device) && is_power_capped(node, device, message))
            fault_raise(&device->base, REASON_THROTTLED, FROM_DAEMON, now, "%s", message);
        if (is_link_narrow(device, message))
            fault_raise(&device->base, REASON_LINK_DEGRADED, FROM_LOAD, now, "%s", message);
    }
}

Acceptance acceptance_of_once(const Node *node)
{
    Acceptance acceptance = {node, &node->policy->choice, .is_strict = node->policy->is_strict,
                             .is_of_whole_node = true};
    for (size_t i = 0; i <= node->n_listed; i++) {
        const Component *owner = node_component(node, i);
        if (device_of(owner) && !device_is_monitored(device_of(owner)))
            continue;
        for (ProbeId probe = 0; probe < N_PROBES; probe++) {
            const ProbeState *state = &owner->probes[probe];
            if (node_schedules(node, owner, probe))
                add_asked(&acceptance,
                          (AskedProbe){owner, probe, state->has_result ? &state->last : NULL});
        }
        judge(&acceptance, owner, decision_of_once(node, owner));
    }
    return acceptance;
}

Acceptance acceptance_of_run(const Node *node, const RunRequest *run)
{
    Acceptance acceptance = {node, &run->probes, run->is_strict, run->devices.whole_node,
                             .decision = run->decision};
    for (size_t i = 0; i <= node->n_listed; i++) {
        const Component *owner = node_component(node, i);
        const size_t n_before = acceptance.n_asked;
        Decision decision = DECISION_GO;
        for (const Step *step = run->steps; step < run->steps + run->n_steps; step++) {
            if (run_request_step_owner(node, step) != owner)
                continue;
            add_asked(&acceptance, (AskedProbe){owner, step->probe, &step->result});
            decision = decision_worse(decision, decision_of_result(node, &run->probes, step->probe,
                                                                   &step->result, &run->devices));
        }
        if (!device_of(owner))
            judge(&acceptance, owner, decision);
        else if (acceptance.n_asked > n_before)
            judge(&acceptance, owner,
                  component_status(owner) == STATUS_UNHEALTHY ? DECISION_NO_GO : decision);
    }
    return acceptance;
}

static void remarks_clear(Remarks *remarks)
{
    for (size_t i = 0; i < remarks->count; i++)
        free(remarks->items[i].message);
    free(remarks->items);
}

void acceptance_clear(Acceptance *acceptance)
{
    remarks_clear(&acceptance->findings);
    remarks_clear(&acceptance->gaps);
    free(acceptance->asked);
    free(acceptance->judged);
}

const Remark *acceptance_find_cause(const Acceptance *acceptance, const Component *owner,
                                    Decision decision)
{
    const Remarks *remarks = decision == DECISION_NO_GO ? &acceptance->findings : &acceptance->gaps;
    for (size_t i = 0; i < remarks->count; i++)
        if (remarks->items[i].owner == owner && remarks->items[i].decision == decision)
            return &remarks->items[i];
    return NULL;
}

bool acceptance_is_clean(const Acceptance *acceptance)
{
    return acceptance->decision == DECISION_GO && !acceptance->findings.count &&
           !acceptance->gaps.count && choice_tests_devices(acceptance->choice);
}
