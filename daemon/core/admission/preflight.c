#include "core/admission/preflight.h"

#include "core/admission/acceptance.h"
#include "core/schedule/after_job.h"
#include "core/schedule/availability.h"
#include "core/schedule/hold.h"
#include "core/state/decision.h"
#include "core/state/selector.h"
#include "model/capability.h"

#include <math.h>
#include <string.h>

#define CODE_UNMET "requirement_unmet"
#define CODE_NONE_FREE "none_free"
#define CODE_TOO_OLD "too_old"
#define STILL_LOOKING "still looking for devices"
#define RESEND_USEC (5 * USEC_PER_MINUTE)

const char *const preference_names[N_PREFERENCES] = {"high_performance", "minimum_power"};

/* Sets the fit and yields true, for `return MARK(...)`. */
#define MARK(candidate, new_fit, new_code, ...)                    \
    ((candidate)->fit = (new_fit), (candidate)->code = (new_code), \
     TEXT_FORMAT((candidate)->detail, __VA_ARGS__), true)

static bool mark_with_reason(Candidate *candidate, Fit fit)
{
    return MARK(candidate, fit, reason_table[reason_worst(&candidate->device->base)].code, "%s",
                "");
}

static double measured_gflops(const Device *device)
{
    return device->base.probes[probe_that_rates_device()].speed.speeds[0];
}

/* NaN if it is not known. */
static double free_bytes(const Device *device)
{
    return device->sensing.knows_free_memory ? (double)device->sensing.free_bytes : NAN;
}

/* What has not been described or measured is unknown, not lacking. */
static bool is_lacking(Candidate *candidate, const Preflight *preflight)
{
    const DeviceFacts *facts = &candidate->device->facts;
    const uint32_t absent = preflight->capabilities & ~facts_capabilities(facts);
    const double gflops = measured_gflops(candidate->device);
    if (absent && (*facts->icd || *facts->arch))
        return MARK(candidate, FIT_LACKING, CODE_UNMET, "lacks %s",
                    capability_names[ffs((int)absent) - 1]);
    if (facts->memory_bytes && facts->memory_bytes < preflight->min_memory_bytes)
        return MARK(candidate, FIT_LACKING, CODE_UNMET, "has only %s",
                    format_size(facts->memory_bytes).text);
    if (free_bytes(candidate->device) < (double)preflight->min_free_bytes)
        return MARK(candidate, FIT_LACKING, CODE_UNMET, "has %s free",
                    format_size((uint64_t)free_bytes(candidate->device) / MIB * MIB).text);
    if (gflops > 0 && gflops < preflight->min_gflops)
        return MARK(candidate, FIT_LACKING, CODE_UNMET, "does %.0f GFLOP/s", floor(gflops));
    return false;
}

static bool has_fresh_pass(const Candidate *candidate, const Preflight *preflight)
{
    const uint64_t passed_usec =
        candidate->device->base.probes[PROBE_CORRECTNESS].last_pass.boot_usec;
    return passed_usec && passed_usec + preflight->max_age_usec > candidate->asked_usec;
}

static bool is_unknown(Candidate *candidate, const Preflight *preflight, Instant now)
{
    const Device *device = candidate->device;
    const Status status = device_status(device);
    const uint64_t age_usec =
        now.boot_usec - device->base.probes[PROBE_CORRECTNESS].last_pass.boot_usec;
    if (device->paused && status != STATUS_UNMONITORED)
        return MARK(candidate, FIT_UNKNOWN, "paused", "%s", "");
    if (decision_of_status(status, false) == DECISION_CANNOT_TELL)
        return mark_with_reason(candidate, FIT_UNKNOWN);
    if (device->rerun.pending)
        return MARK(candidate, FIT_UNKNOWN, reason_table[REASON_SUSPECT_RESULT].code,
                    "awaits a second run");
    if (candidate->is_pending)
        return MARK(candidate, FIT_UNKNOWN, CODE_TOO_OLD, "is being checked after a job");
    if (candidate->lacks_pass_after_job)
        return MARK(candidate, FIT_UNKNOWN, CODE_TOO_OLD, "%s",
                    device->activity == ACTIVITY_HELD   ? "is held for another job"
                    : device->activity == ACTIVITY_BUSY ? "is in use"
                                                        : "has no pass since a job");
    if (!has_fresh_pass(candidate, preflight))
        return MARK(candidate, FIT_UNKNOWN, CODE_TOO_OLD, "passed %s ago",
                    format_duration(age_usec).text);
    if (preflight->min_gflops > 0 && measured_gflops(device) <= 0)
        return MARK(candidate, FIT_UNKNOWN, reason_table[REASON_NOT_PROBED].code,
                    "has no speed yet");
    if (preflight->min_memory_bytes && !device->facts.memory_bytes)
        return MARK(candidate, FIT_UNKNOWN, reason_table[REASON_NOT_PROBED].code,
                    "has no known memory");
    if (preflight->min_free_bytes && isnan(free_bytes(device)))
        return MARK(candidate, FIT_UNKNOWN, reason_table[REASON_NOT_PROBED].code,
                    "hides its free memory");
    return false;
}

static double merit(const Device *device, Preference preference)
{
    if (preference == PREFER_SPEED)
        return measured_gflops(device);
    const double loaded_watts = readings_get(&device->sensing.load, GAUGE_POWER);
    const double watts =
        isnan(loaded_watts) ? readings_get(&device->sensing.latest, GAUGE_POWER) : loaded_watts;
    return isnan(watts) ? -INFINITY : -watts;
}

/* A single run has no later check, so each of its probes counts, as do its floors. Writes the code
 * for a no-go. */
static Decision decide_by_single_run(const Node *node, const Component *owner,
                                     const char **ret_code)
{
    *ret_code = reason_table[REASON_PROBE_FAILED].code;
    if (!node->policy->once)
        return DECISION_GO;
    AUTO_ACCEPTANCE Acceptance acceptance = acceptance_of_once(node);
    const Remark *finding = acceptance_find_cause(&acceptance, owner, DECISION_NO_GO);
    if (finding) {
        *ret_code = finding->subject;
        return DECISION_NO_GO;
    }
    return decision_worse(decision_of_own_results(node, owner),
                          acceptance_find_cause(&acceptance, owner, DECISION_CANNOT_TELL)
                              ? DECISION_CANNOT_TELL
                              : DECISION_GO);
}

static Candidate assess(const Node *node, Device *device, const Preflight *preflight, Instant now)
{
    const Hold *own = hold_find(node, preflight->hold);
    Candidate candidate = {
        .device = device,
        .fit = FIT_OK,
        .code = "ok",
        .is_own = own && device_set_has(&own->devices, device->base.id),
        .is_pending =
            preflight->after_job != AFTER_JOB_IGNORE && after_job_is_pending(node, device, now),
        .lacks_pass_after_job =
            preflight->after_job == AFTER_JOB_REQUIRE &&
            (!after_job_has_passed(node, device) || hold_is_shared(node, device, own)),
        .merit = merit(device, preflight->preference),
    };
    /* A request that is sent again is judged as of the first time, since nothing can be probed now.
     */
    const bool is_resent =
        candidate.is_own && own->asked_usec && now.boot_usec - own->asked_usec < RESEND_USEC;
    candidate.asked_usec = is_resent ? own->asked_usec : preflight->asked_usec;
    const bool is_free = device->activity == ACTIVITY_IDLE ||
                         device->activity == ACTIVITY_PROBING || candidate.is_pending ||
                         (candidate.is_own && !device->paused);
    const char *run_code;
    const Decision by_run = decide_by_single_run(node, &device->base, &run_code);
    if (decision_of_status(device_status(device), preflight->strict) == DECISION_NO_GO)
        mark_with_reason(&candidate, FIT_FAULTY);
    else if (by_run == DECISION_NO_GO)
        (void)MARK(&candidate, FIT_FAULTY, run_code, "%s", "");
    else if (is_lacking(&candidate, preflight))
        return candidate;
    else if (preflight->count && !is_free)
        (void)MARK(&candidate, FIT_TAKEN, activity_names[device->activity], "%s", "");
    else if (preflight->count && device_has(device, REASON_MEMORY_LEAKED))
        (void)MARK(&candidate, FIT_TAKEN, reason_table[REASON_MEMORY_LEAKED].code, "%s", "");
    else if (!is_unknown(&candidate, preflight, now) && by_run != DECISION_GO)
        (void)MARK(&candidate, FIT_UNKNOWN, reason_table[REASON_NOT_PROBED].code,
                   "did not pass every probe");
    return candidate;
}

/* A card's instances stand for it, and show its faults. */
static bool is_asked_about(const Node *node, const Device *device, const TextList *selectors)
{
    bool asked = selectors->count == 0 && device_is_monitored(device);
    for (size_t i = 0; i < selectors->count; i++)
        asked |= selector_is_all(selectors->items[i])
                     ? device_is_monitored(device)
                     : selectors_name(node, &(TextList){&selectors->items[i], 1}, device) &&
                           !node_has_instances(node, device);
    return asked;
}

/* Below zero if `a` is the better choice; zero if nothing tells them apart. */
static int compare_merits(const Candidate *a, const Candidate *b)
{
    const bool a_degraded = device_status(a->device) == STATUS_DEGRADED;
    const bool b_degraded = device_status(b->device) == STATUS_DEGRADED;
    if (a->is_own != b->is_own)
        return a->is_own ? -1 : 1;
    if (a_degraded != b_degraded)
        return a_degraded ? 1 : -1;
    return (a->merit < b->merit) - (a->merit > b->merit);
}

static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    if (a->fit != b->fit)
        return a->fit > b->fit ? -1 : 1;
    const int by_merit = compare_merits(a, b);
    return by_merit ? by_merit : a->device->index < b->device->index ? -1 : 1;
}

static void select_devices(Admission *admission, uint32_t count)
{
    AUTO_FREE Candidate *ranked =
        xmemdup(admission->candidates, admission->n_candidates, sizeof(Candidate));
    if (count)
        qsort(ranked, admission->n_candidates, sizeof *ranked, compare_candidates);
    for (size_t i = 0; i < (count ? count : admission->n_candidates); i++)
        text_list_add(&admission->selected.ids, ranked[i].device->base.id);
}

static void conclude(Admission *admission, Decision decision, const char *code, const char *format,
                     ...) PRINTF_LIKE(4, 5);

static void conclude(Admission *admission, Decision decision, const char *code, const char *format,
                     ...)
{
    char detail[sizeof admission->summary];
    va_list args;
    va_start(args, format);
    text_vformat(detail, sizeof detail, format, args);
    va_end(args);

    bool all_cpus = admission->n_candidates > 0;
    for (size_t i = 0; i < admission->n_candidates; i++)
        all_cpus &= admission->candidates[i].device->facts.type == DEVICE_CPU;
    const char *note = all_cpus ? SUMMARY_CPU_NOTE : "";
    admission->decision = decision;
    admission->code = code;
    admission->action = ACTION_NONE;
    for (ReasonCode reason = 0; reason < N_REASONS; reason++)
        if (text_equal(reason_table[reason].code, code))
            admission->action = reason_table[reason].action;
    text_format(admission->summary, sizeof admission->summary - strlen(note), "%s: %s", code,
                detail);
    TEXT_FORMAT(admission->summary, "%s%s", admission->summary, note);
    for (char *c = admission->summary; *c; c++)
        if ((uint8_t)*c > '~')
            *c = '?';
}

static size_t count_better_than(const Admission *admission, Fit fit)
{
    size_t count = 0;
    for (size_t i = 0; i < admission->n_candidates; i++)
        count += admission->candidates[i].fit > fit;
    return count;
}

/* Concludes, naming the device with the worst reason, if this test leaves fewer than `needed`. */
static bool fails_test(Admission *admission, Fit fit, size_t needed)
{
    const Candidate *worst = NULL;
    size_t failed = 0;
    for (size_t i = 0; i < admission->n_candidates; i++) {
        const Candidate *each = &admission->candidates[i];
        if (each->fit == fit && (failed++ == 0 || reason_worst(&each->device->base) <
                                                      reason_worst(&worst->device->base)))
            worst = each;
    }
    const size_t left = count_better_than(admission, fit);
    if (!worst || left >= needed)
        return false;

    const Decision decision = fit == FIT_UNKNOWN ? DECISION_CANNOT_TELL : DECISION_NO_GO;
    if (fit == FIT_TAKEN)
        conclude(admission, decision, CODE_NONE_FREE, "%zu free, %zu needed", left, needed);
    else if (failed > 1 && fit != FIT_LACKING)
        conclude(admission, decision, worst->code, "%s and %zu more", worst->device->base.id,
                 failed - 1);
    else
        conclude(admission, decision, worst->code, "%s %s", worst->device->base.id, worst->detail);
    return true;
}

static bool asks_for_all(const Preflight *preflight)
{
    bool all = preflight->selectors.count == 0;
    for (size_t i = 0; i < preflight->selectors.count; i++)
        all |= selector_is_all(preflight->selectors.items[i]);
    return all && !preflight->count;
}

static bool node_fails(Admission *admission, const Node *node, const Preflight *preflight,
                       Decision decision)
{
    const char *run_code;
    if (decide_by_single_run(node, node->self, &run_code) == decision) {
        conclude(admission, decision, run_code, "a probe of the whole node did not pass");
        return true;
    }
    if (decision_of_node(node, asks_for_all(preflight), preflight->strict) != decision)
        return false;
    /* A check's message begins with its name. A port's names it before it gives advice, for which a
     * summary has no room. */
    const ReasonCode code = decision_node_reason(node, asks_for_all(preflight));
    Reason reason = reason_describe(node->self, code);
    if (fault_find(node->self, code, FROM_PORTS) || fault_find(node->self, code, FROM_LINKS))
        reason.message[strcspn(reason.message, ";")] = '\0';
    else if (code != REASON_PROBE_FAILED && code != REASON_PROBE_CONDEMNED)
        TEXT_COPY(reason.message, "this node");
    conclude(admission, decision, reason_table[code].code, "%s", reason.message);
    admission->action = reason_action(code, false);
    return true;
}

/* Before the first discovery has ended, a device that is not listed may yet be found. */
static bool is_short(Admission *admission, const Node *node, const Preflight *preflight)
{
    if (admission->n_candidates >= preflight->count)
        return false;
    if (node->ready)
        conclude(admission, DECISION_NO_GO, CODE_UNMET, "%zu found, %u needed",
                 admission->n_candidates, preflight->count);
    else
        conclude(admission, DECISION_CANNOT_TELL, reason_table[REASON_NO_DEVICES].code,
                 STILL_LOOKING);
    return true;
}

static bool has_gap(Admission *admission, const Node *node, const Preflight *preflight)
{
    const char *unmatched = selectors_find_unmatched(&preflight->selectors, node);
    if (!unmatched && admission->n_candidates)
        return false;
    conclude(admission, DECISION_CANNOT_TELL, reason_table[REASON_NO_DEVICES].code,
             "none matches %s", unmatched ? unmatched : "all");
    return true;
}

/* The kernel log may yet show a fault from while the daemon was down. And until the first discovery
 * has ended, the node may turn out to be short of a device. */
static bool is_too_early(Admission *admission, const Node *node, const Preflight *preflight)
{
    if (!node->ready && asks_for_all(preflight))
        conclude(admission, DECISION_CANNOT_TELL, reason_table[REASON_NO_DEVICES].code,
                 STILL_LOOKING);
    else if (node->kernel_log.is_behind)
        conclude(admission, DECISION_CANNOT_TELL, reason_table[REASON_NOT_PROBED].code,
                 "still reading the kernel log");
    return admission->code != NULL;
}

/* Such as a node of GPUs in MIG mode, with no fault that needs a reset or more. */
static bool has_nothing_to_probe(const Node *node)
{
    for (size_t i = 0; i < node->n_listed; i++) {
        if (device_is_monitored(node->devices[i]))
            return false;
        EACH_REASON (reason, &node->devices[i]->base)
            if (reason_table[reason.code].action >= ACTION_RESET)
                return false;
    }
    return node->ready && node->n_listed && !node->kernel_log.is_behind &&
           decision_of_node(node, true, false) != DECISION_NO_GO;
}

Admission preflight_judge(const Node *node, const Preflight *preflight, Instant now)
{
    Admission admission = {.candidates = xcalloc(node->n_listed, sizeof(Candidate)),
                           .has_nothing_to_probe = has_nothing_to_probe(node)};
    for (size_t i = 0; i < node->n_listed; i++) {
        Device *device = node->devices[i];
        if (!is_asked_about(node, device, &preflight->selectors))
            continue;
        admission.candidates[admission.n_candidates++] = assess(node, device, preflight, now);
        admission.awaits_check |= after_job_is_pending(node, device, now);
    }

    const size_t needed = preflight->count ? preflight->count : admission.n_candidates;
    if (fails_test(&admission, FIT_FAULTY, needed) ||
        node_fails(&admission, node, preflight, DECISION_NO_GO) ||
        is_short(&admission, node, preflight) || fails_test(&admission, FIT_LACKING, needed) ||
        fails_test(&admission, FIT_TAKEN, needed) ||
        node_fails(&admission, node, preflight, DECISION_CANNOT_TELL) ||
        has_gap(&admission, node, preflight) || fails_test(&admission, FIT_UNKNOWN, needed) ||
        is_too_early(&admission, node, preflight))
        return admission;

    select_devices(&admission, preflight->count);
    conclude(&admission, DECISION_GO, "ok", "%zu device%s ready", needed,
             needed == 1 ? " is" : "s are");
    return admission;
}

/* ROCr knows a partition, or a card with no UUID, only by its number. */
static void add_runtime_name(TextList *names, const Device *device)
{
    const DeviceFacts *facts = &device->facts;
    const bool has_only_number =
        facts_are_of_rocm(facts) && (facts->partition || !text_equal(device->base.id, facts->uuid));
    text_list_add(names, has_only_number ? format_u64(facts->ordinal).text : device->base.id);
}

char *admission_list_for_runtime(const Admission *admission)
{
    AUTO_TEXT_LIST TextList names = {0};
    for (size_t s = 0; s < admission->selected.ids.count; s++)
        for (size_t i = 0; i < admission->n_candidates; i++)
            if (text_equal(admission->candidates[i].device->base.id,
                           admission->selected.ids.items[s]))
                add_runtime_name(&names, admission->candidates[i].device);
    return text_list_join(&names, ",");
}

void admission_clear(Admission *admission)
{
    free(admission->candidates);
    device_set_clear(&admission->selected);
}

void admission_withhold(Admission *admission, const char *code, const char *detail)
{
    device_set_clear(&admission->selected);
    conclude(admission, DECISION_CANNOT_TELL, code, "%s", detail);
}

/* One try is all that a request gets: retries are the schedule's, with its back-off. */
static bool could_pass(const Candidate *candidate, const Preflight *preflight)
{
    const Device *device = candidate->device;
    if (candidate->fit != FIT_UNKNOWN || device_obstacle(device))
        return false;
    if (device->rerun.pending || candidate->is_pending)
        return true;
    return device->checked_usec < preflight->asked_usec &&
           (device_status(device) == STATUS_UNKNOWN || candidate->lacks_pass_after_job ||
            !has_fresh_pass(candidate, preflight));
}

static bool beats_a_selected(const Admission *admission, const Candidate *rival)
{
    for (size_t i = 0; i < admission->n_candidates; i++)
        if (device_set_has(&admission->selected, admission->candidates[i].device->base.id) &&
            compare_merits(rival, &admission->candidates[i]) < 0)
            return true;
    return false;
}

bool preflight_pursue(const Node *node, const Preflight *preflight, const Admission *admission,
                      Instant now)
{
    bool pending =
        admission->decision == DECISION_CANNOT_TELL && (!node->ready || node->kernel_log.is_behind);
    for (size_t i = 0; admission->decision != DECISION_NO_GO && i < admission->n_candidates; i++) {
        const Candidate *candidate = &admission->candidates[i];
        Device *device = candidate->device;
        pending |= admission->decision == DECISION_CANNOT_TELL && node->discovering &&
                   !device->present && !device->paused;
        if (!could_pass(candidate, preflight))
            continue;
        /* A go starts nothing. It only waits for a better device that is being probed already. */
        if (admission->decision == DECISION_GO) {
            pending |= preflight->insists && device->demand == DEMAND_NOW &&
                       beats_a_selected(admission, candidate);
            continue;
        }
        pending = true;
        /* The last job's processes get time to exit between one look and the next. */
        if (!device->rerun.pending &&
            !(candidate->is_pending && now.boot_usec < device->base.hold_off_usec))
            device->demand = DEMAND_NOW;
    }
    return pending;
}
