#include "supervisor/service.h"

#include "api/route/routes.h"
#include "core/health/minimum.h"
#include "core/state/warning.h"
#include "supervisor/engine.h"
#include "supervisor/exit_watch.h"
#include "supervisor/listeners.h"
#include "supervisor/log_reader.h"
#include "supervisor/notify/notifier.h"
#include "supervisor/publisher.h"
#include "supervisor/reload.h"
#include "sysinfo/default_paths.h"

#include <systemd/sd-daemon.h>

typedef struct Service {
    sd_event *event;
    const Settings *settings;
    const Secrets *secrets;
    char *state_dir;
    char *socket; /* NULL unless we created it */
    Publisher *publisher;
    Notifier *notifier;
    Engine *engine;
    Node *node;
    LogReader *log_reader;
    ExitWatch *exit_watch;
    TextList logged_warnings; /* the messages of those that stand */
    char *logged_sections;    /* of health.minimums, that match no device; NULL at first */
    Http *http;
} Service;

static void poke(void *context)
{
    const Service *service = context;
    engine_poke(service->engine);
}

static uint64_t on_attend(Instant now, void *context)
{
    const Service *service = context;
    return pending_resume(&publisher_routes(service->publisher)->pending, service->node, now);
}

static void log_new_warnings(Service *service)
{
    const Warnings warnings = warnings_list(service->node);
    TextList messages = {0};
    for (size_t i = 0; i < warnings.count; i++) {
        const Warning *warning = &warnings.items[i];
        if (!text_list_contains(&service->logged_warnings, warning->message))
            log_warning("%s: %s", warning_names[warning->code], warning->message);
        text_list_add(&messages, warning->message);
    }
    free(warnings.items);
    text_list_clear(&service->logged_warnings);
    service->logged_warnings = messages;
}

/* Only in the log, since one file often serves a fleet of several models. */
static void log_unmatched_sections(Service *service)
{
    AUTO_TEXT_LIST TextList headings = minimum_unmatched_sections(service->node);
    AUTO_FREE char *sections = text_list_join(&headings, "], [");
    if (headings.count &&
        !(service->logged_sections && text_equal(sections, service->logged_sections)))
        log_warning("health.minimums: no device here matches [%s]", sections);
    SWAP(sections, service->logged_sections);
}

static void on_changed(void *context)
{
    Service *service = context;
    /* Not before the devices are known, or their lines would find nobody to blame. */
    if (!service->log_reader && (service->node->ready || service->node->n_sources > 0))
        service->log_reader =
            log_reader_start(service->event, service->settings, service->node, poke, service);
    exit_watch_update(service->exit_watch);
    log_new_warnings(service);
    if (service->node->ready)
        log_unmatched_sections(service);
    publisher_update(service->publisher);
}

static void on_result(const Work *work, const Result *result, void *context)
{
    const Service *service = context;
    publisher_add_result(service->publisher, work, result);

    /* Only the first of a run of like results is news. */
    const ProbeState *state = work_state(work);
    const bool is_news =
        !state->deferred &&
        (result->outcome == OUTCOME_PASS ? state->passes : state->failures_in_row) == 1;
    const char *probe = node_probe_name(service->node, work->job.probe);
    const char *outcome = outcome_names[result->outcome];
    log_with(is_news ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG,
             TEXTS("DEVICE", work->owner->id, "PROBE", probe, "OUTCOME", outcome), "%s: %s: %s: %s",
             work->owner->id, probe, outcome, result->message);
}

static bool start(Service *service, Error *error)
{
    Node *node = service->node;
    const Settings *settings = service->settings;
    node->kernel_log.is_behind = true;
    service->state_dir = settings->state_dir ? xstrdup(settings->state_dir) : default_state_dir();
    service->publisher =
        publisher_new(service->event, settings, service->state_dir, node, poke, service, error);
    if (!service->publisher)
        return false;

    service->http = http_new(service->event, routes_dispatch, publisher_routes(service->publisher),
                             service->secrets);
    if (!listeners_open(service->http, settings, service->state_dir, &service->socket, error))
        return false;

    service->exit_watch = exit_watch_new(service->event, node, poke, service);
    const EngineHooks hooks = {on_result, on_attend, on_changed, service};
    service->engine = engine_new(service->event, settings, node, service->state_dir, hooks, error);
    if (service->engine)
        service->notifier =
            notifier_new(service->event, settings, service->state_dir, service->publisher);
    return service->engine != NULL;
}

static void stop(Service *service)
{
    notifier_free(service->notifier);
    engine_free(service->engine);
    exit_watch_free(service->exit_watch);
    text_list_clear(&service->logged_warnings);
    free(service->logged_sections);
    log_reader_free(service->log_reader);
    publisher_free(service->publisher);
    http_free(service->http);
    if (service->socket)
        unlink(service->socket);
    free(service->socket);
    free(service->state_dir);
}

bool service_run(Loop *loop, Options *options, Secrets *secrets, Node *node, Error *error)
{
    Service service = {loop->event, &options->settings, secrets, .node = node};
    Reloadable reloadable = {options, secrets, .node = node};
    sd_event_source *hangup = reload_on_hangup(loop->event, &reloadable);
    const bool started = start(&service, error);
    if (started) {
        reloadable.engine = service.engine;
        reloadable.publisher = service.publisher;
        reloadable.notifier = service.notifier;
        /* Ready means that HTTP answers. A hung driver must not fail the unit's start. */
        log_info("gpuwatchd " PACKAGE_VERSION " is running, with its state in %s",
                 service.state_dir);
        sd_event_set_watchdog(loop->event, true);
        sd_notify(false, "READY=1");
        loop_run(loop);
        sd_notify(false, "STOPPING=1");
        http_stop_accepting(service.http);
        log_info("stopping on %s", loop->signal == SIGINT ? "SIGINT" : "SIGTERM");
    }
    sd_event_source_disable_unref(hangup);
    stop(&service);
    return started;
}
