#include "supervisor/once/once.h"

#include "base/clock.h"
#include "base/progress.h"
#include "base/timer.h"
#include "core/admission/acceptance.h"
#include "core/health/minimum.h"
#include "core/inventory/inventory.h"
#include "core/schedule/availability.h"
#include "core/state/selector.h"
#include "core/state/warning.h"
#include "supervisor/cluster/cluster.h"
#include "supervisor/log_reader.h"
#include "supervisor/once/daemon_holds.h"
#include "supervisor/once/output.h"
#include "sysinfo/visible.h"

#include <sysexits.h>

#define REDRAW_USEC (100 * USEC_PER_MSEC)
#define ASK_DAEMON_USEC (500 * USEC_PER_MSEC)

typedef struct Once {
    Loop *loop;
    Options *options;
    Node *node;
    Engine *engine;
    LogReader *log_reader;
    Cluster *cluster;  /* NULL unless it is a rank */
    bool is_idle;      /* its own probes have ended */
    uint64_t end_usec; /* on CLOCK_MONOTONIC; USEC_NEVER with no deadline */
    sd_event_source *deadline;
    bool is_out_of_time;
    Error not_visible; /* why `visible` stands for no device; else empty */
    ProgressBar bar;
} Once;

static void on_result(const Work *work, const Result *result, void *context)
{
    const Once *once = context;
    log_debug("%s: %s: %s", work->owner->id, node_probe_name(once->node, work->job.probe),
              result->message);
}

static void on_logged(void *context)
{
    const Once *once = context;
    engine_poke(once->engine);
}

/* Old lines count only under --strict, and have to wait until the devices that they name are known.
 */
static void start_log_reader(Once *once)
{
    const bool is_strict = once->node->policy->is_strict;
    if (!once->log_reader && (!is_strict || once->node->ready))
        once->log_reader = log_reader_start(once->loop->event, &once->options->settings, once->node,
                                            on_logged, once);
}

static void on_changed(void *context)
{
    Once *once = context;
    if (once->engine && !once->is_idle)
        start_log_reader(once);
    once->is_idle |= once->node->ready && !engine_is_working(once->engine);
}

/* `visible` matches nothing until the devices are known, so no probe has started before this. */
static uint64_t resolve_visible(Instant now, void *context)
{
    Once *once = context;
    Node *node = once->node;
    TextList *include = &once->options->settings.policy.include;
    if (!node->ready || !node->n_listed || !visible_is_among(include) || *once->not_visible.text)
        return USEC_NEVER;
    AUTO_FREE VisibleDevice *devices = xcalloc(node->n_listed, sizeof *devices);
    for (size_t i = 0; i < node->n_listed; i++)
        devices[i] = (VisibleDevice){node->devices[i]->base.id, node->devices[i]->facts,
                                     DEVICE_ACCESS_GRANTED};
    if (visible_resolve(include, devices, node->n_listed, &once->not_visible))
        inventory_settle(node, now);
    return USEC_NEVER;
}

static int on_deadline(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    Once *once = context;
    once->is_out_of_time = once->loop->quit = true;
    return 0;
}

static int on_redraw(sd_event_source *source, uint64_t usec, void *context)
{
    (void)usec;
    Once *once = context;
    const Node *node = once->node;
    const char *doing = "finding devices";
    double total = 0, done = 0;
    for (size_t i = 0; i <= node->n_listed; i++) {
        const Component *owner = node_component(node, i);
        const bool counts = !device_of(owner) || device_is_monitored(device_of(owner));
        for (ProbeId probe = 0; probe < N_PROBES && counts; probe++) {
            total += node_schedules(node, owner, probe);
            done += owner->probes[probe].has_result;
        }
        const Work *work = own_probe(owner);
        if (work) {
            done += work->progress;
            doing = node_probe_name(node, work->job.probe);
        }
    }
    progress_draw(&once->bar, total > 0 ? done / total : 0, doing);
    timer_start(source, REDRAW_USEC);
    return 0;
}

/* A job may be given a GPU in the middle of the run. If the daemon stops answering, the holds that
 * are known stay, and a probe still gives way to a job's process. */
static int on_ask_daemon(sd_event_source *source, uint64_t usec, void *context)
{
    (void)usec;
    Once *once = context;
    bool found;
    Error error;
    if (daemon_holds_copy(once->options, once->node, once->end_usec, &found, &error))
        timer_start(source, ASK_DAEMON_USEC);
    else
        log_warning("%s", error.text);
    engine_poke(once->engine);
    return 0;
}

/* Naming a card names its MIG instances. */
static bool matches_monitored(const Node *node, const char *selector)
{
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i], *card = node_find_card(node, device);
        if (device_is_monitored(device) &&
            (selector_matches(selector, device) || (card && selector_matches(selector, card))))
            return true;
    }
    return false;
}

/* A "go" must cover every device that was asked about. */
static void check_coverage(const Once *once, Instant now)
{
    Node *node = once->node;
    const TextList *selectors = &node->policy->include;
    if (!node->ready)
        fault_raise(node->self, REASON_NO_DEVICES, FROM_DAEMON, now, "%s while finding devices",
                    once->is_out_of_time ? "the deadline came" : "interrupted");
    else if (*once->not_visible.text)
        fault_raise(node->self, REASON_NO_DEVICES, FROM_DAEMON, now, "%s", once->not_visible.text);
    else if (once->options->devices.count && node->n_listed)
        for (size_t i = 0; i < selectors->count; i++)
            if (!matches_monitored(node, selectors->items[i]))
                fault_raise(node->self, REASON_NO_DEVICES, FROM_DAEMON, now,
                            "no device that may be probed matches \"%s\"; run without --devices to "
                            "list them",
                            selectors->items[i]);
}

/* Why a probe has no result. NULL if nothing is known of that. */
static const char *why_not_run(const Once *once, const Component *owner, ProbeId probe)
{
    const Device *device = device_of(owner);
    if (device && (device->held || device->paused))
        return device->paused ? "the device is paused; see gpuwatchctl status"
                              : "the device is held; see gpuwatchctl status";
    if (device && device_has(device, REASON_HUNG))
        return "the device has hung";
    if (once->is_out_of_time && (!device || device->present))
        return "it had not finished by the deadline; allow more time with --deadline";
    return device || once->loop->signal ? NULL : node_obstacle(once->node, probe, NULL);
}

static void note_skips(const Once *once, Instant now)
{
    for (size_t i = 0; i <= once->node->n_listed; i++)
        for (ProbeId probe = 0; probe < N_PROBES; probe++) {
            Component *owner = node_component(once->node, i);
            if (owner->probes[probe].has_result || !node_schedules(once->node, owner, probe) ||
                !why_not_run(once, owner, probe))
                continue;
            Result skip =
                result_make(OUTCOME_SKIPPED, BLAME_SETUP, "%s", why_not_run(once, owner, probe));
            skip.finished = now;
            component_set_result(owner, probe, &skip);
        }
}

/* --devices stands in for devices.include, and check_coverage() speaks for it. */
static void log_warnings(const Options *options, const Node *node)
{
    const Warnings warnings = warnings_list(node);
    for (size_t i = 0; i < warnings.count; i++)
        if (!options->devices.count ||
            !text_starts_with(warnings.items[i].message, "devices.include"))
            log_warning("%s", warnings.items[i].message);
    free(warnings.items);
    AUTO_TEXT_LIST TextList sections = minimum_unmatched_sections(node);
    AUTO_FREE char *names = text_list_join(&sections, "], [");
    if (sections.count && (options->json || options->ids)) /* else the report names them */
        log_warning("health.minimums: no device here matches [%s]", names);
}

/* The workers need some of the time to stop. */
static uint64_t find_end_usec(uint64_t deadline_usec)
{
    return deadline_usec ? clock_usec(CLOCK_MONOTONIC) + deadline_usec -
                               MIN(ENGINE_SHUTDOWN_USEC, deadline_usec / 4)
                         : USEC_NEVER;
}

static void run_until_idle(Once *once)
{
    while (!once->loop->quit && !once->is_idle &&
           !(once->cluster && cluster_has_left(once->cluster)))
        loop_turn(once->loop);
}

/* Links may have gone down, and counters grown, under the load. */
static void read_sensors_again(Once *once)
{
    for (size_t i = 0; i < once->node->n_listed; i++)
        if (!device_has(once->node->devices[i], REASON_HUNG))
            once->node->devices[i]->sensing.due_usec = 0;
    once->is_idle = false;
    engine_poke(once->engine);
    run_until_idle(once);
}

static void run_own_probes(Once *once)
{
    sd_event_source *redraw = timer_new(once->loop->event, CLOCK_MONOTONIC, on_redraw, once);
    if (once->bar.visible)
        timer_start(redraw, 0);
    start_log_reader(once);
    run_until_idle(once);
    if (once->is_idle && once->node->policy->is_strict)
        read_sensors_again(once);
    log_reader_catch_up(once->log_reader);
    sd_event_source_disable_unref(redraw);
    progress_erase(&once->bar);
}

static void judge_own_probes(const Once *once)
{
    const Instant now = clock_now();
    check_coverage(once, now);
    note_skips(once, now);
    log_warnings(once->options, once->node);
    acceptance_raise_once(once->node, now);
}

static bool run_probes(Once *once, Result *ret_across_nodes, Error *error)
{
    sd_event *event = once->loop->event;
    bool has_daemon;
    if (!daemon_holds_copy(once->options, once->node, once->end_usec, &has_daemon, error))
        return false;
    const EngineHooks hooks = {on_result, resolve_visible, on_changed, once};
    once->engine = engine_new(event, &once->options->settings, once->node, NULL, hooks, error);
    if (!once->engine)
        return false;

    sd_event_source *ask = timer_new(event, CLOCK_MONOTONIC, on_ask_daemon, once);
    if (has_daemon)
        timer_start(ask, ASK_DAEMON_USEC);
    run_own_probes(once);
    if (once->cluster) {
        judge_own_probes(once);
        *ret_across_nodes = cluster_run(once->cluster, once->engine);
    }
    sd_event_source_disable_unref(ask);
    timer_stop(once->deadline);
    log_reader_catch_up(once->log_reader);
    log_reader_free(once->log_reader);
    once->log_reader = NULL;
    once->is_idle = true; /* so that no other is started while the workers stop */
    engine_free(once->engine);
    if (once->loop->quit)
        log_warning("%s, so the report is incomplete",
                    once->loop->signal ? "interrupted" : "the deadline has come");
    if (!once->cluster)
        judge_own_probes(once);
    return true;
}

/* It joins the schedule only now, so that it counts in the report and the engine never starts it.
 */
static void record_across_nodes(const Once *once, const Result *result)
{
    once->options->settings.policy.probes[probe_that_spans_nodes()].interval_usec = 0;
    component_set_result(once->node->self, probe_that_spans_nodes(), result);
    acceptance_raise_once(once->node, clock_now());
}

static int run_and_report(Once *once)
{
    const Options *options = once->options;
    const bool prints = !once->cluster || cluster_prints_report(once->cluster);
    Error error;
    if (prints && !once_output_check(options, &error)) {
        log_error("%s", error.text);
        return EX_USAGE;
    }
    if (once->cluster && !cluster_join(once->cluster))
        return DECISION_CANNOT_TELL;
    AUTO_RESULT Result across_nodes = {0};
    if (!run_probes(once, &across_nodes, &error)) {
        log_error("%s", error.text);
        return DECISION_CANNOT_TELL;
    }
    if (once->cluster)
        record_across_nodes(once, &across_nodes);
    return prints ? once_output(options, once->node, clock_now()) : DECISION_CANNOT_TELL;
}

int once_run(Loop *loop, Options *options, Node *node)
{
    Once once = {loop, options, node, .end_usec = find_end_usec(options->deadline_usec),
                 .bar = progress_new()};
    Error error;
    if (options->is_rank && !(once.cluster = cluster_new(loop, node, &error))) {
        log_error("%s", error.text);
        return EX_USAGE;
    }
    once.deadline = timer_new(loop->event, CLOCK_MONOTONIC, on_deadline, &once);
    timer_start_at(once.deadline, once.end_usec);
    const int exit_code = run_and_report(&once);
    sd_event_source_disable_unref(once.deadline);
    return once.cluster ? cluster_end(once.cluster, exit_code) : exit_code;
}
