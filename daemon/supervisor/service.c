#include "supervisor/service.h"

#include "api/http.h"
#include "model/places.h"
#include "supervisor/engine.h"
#include "supervisor/host.h"
#include "supervisor/listen.h"
#include "supervisor/log_reader.h"
#include "supervisor/publisher.h"

#include <systemd/sd-daemon.h>

typedef struct Service {
    sd_event *event;
    const Settings *settings;
    const char *token;
    char *state_dir;
    char *socket; /* NULL unless we created it */
    Publisher *publisher;
    Engine *engine;
    Node *node;
    LogReader *log_reader;
    Backend backend;
    HttpServer **servers;
    size_t n_servers;
} Service;

static void poke(void *context)
{
    const Service *service = context;
    engine_poke(service->engine);
}

static uint64_t on_attend(Instant now, void *context)
{
    const Service *service = context;
    return lobby_attend(service->backend.lobby, service->node, now);
}

static void on_changed(void *context)
{
    Service *service = context;
    /* Not before the devices are known, or their lines would find nobody to blame. */
    if (!service->log_reader && (service->node->ready || service->node->n_sources > 0))
        service->log_reader =
            log_reader_start(service->event, service->settings, service->node, poke, service);
    publisher_update(service->publisher);
}

static void on_result(const Device *device, const Result *result, void *context)
{
    const Service *service = context;
    publisher_add_result(service->publisher, device, result);

    /* Only the first of a run of like results is news. */
    const ProbeState *state = &device->probes[device->job.probe];
    const bool news = !state->deferred &&
                      (result->outcome == OUTCOME_PASS ? state->passes : state->setbacks) == 1;
    log_at(news ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG, "%s: %s: %s: %s", device->id,
           node_probe_name(service->node, device->job.probe), outcome_names[result->outcome],
           result->message);
}

static bool serve(Service *service, int fd, Error *error)
{
    if (fd < 0)
        return false;
    HttpServer *server = http_start(service->event, fd, &service->backend, service->token);
    if (!server)
        return FAIL(error, "libmicrohttpd did not start; check the limit on open files");
    service->servers[service->n_servers++] = server;
    return true;
}

/* Monitoring matters more than control, so a default path that cannot be had only warns. */
static bool serve_control_socket(Service *service, Error *error)
{
    char *path = service->settings->socket ? xstrdup(service->settings->socket)
                                           : places_socket(service->state_dir);
    if (serve(service, listen_unix(path, error), error)) {
        service->socket = path;
        return true;
    }
    free(path);
    if (!service->settings->socket)
        log_warning("running with no control socket: %s", error->text);
    return !service->settings->socket;
}

static bool start(Service *service, Error *error)
{
    Node *node = service->node;
    const Settings *settings = service->settings;
    service->state_dir = settings->state_dir ? xstrdup(settings->state_dir) : places_state_dir();
    service->publisher =
        publisher_new(service->event, settings, service->state_dir, node, poke, service, error);
    if (!service->publisher)
        return false;
    service->backend = publisher_backend(service->publisher);
    service->backend.host = host_describe(settings->sysfs, settings->procfs);

    service->servers = xcalloc(settings->listen.count + 1, sizeof(HttpServer *));
    for (size_t i = 0; i < settings->listen.count; i++)
        if (!serve(service, listen_tcp(settings->listen.items[i], error), error))
            return false;
    if (!serve_control_socket(service, error))
        return false;

    const EngineHooks hooks = {on_result, on_attend, on_changed, service};
    service->engine = engine_new(service->event, settings, node, service->state_dir, hooks, error);
    return service->engine != NULL;
}

static void stop(Service *service)
{
    engine_free(service->engine);
    log_reader_free(service->log_reader);
    publisher_free(service->publisher);
    for (size_t i = 0; i < service->n_servers; i++)
        http_stop(service->servers[i]);
    if (service->socket)
        unlink(service->socket);
    json_decref(service->backend.host);
    free(service->servers);
    free(service->socket);
    free(service->state_dir);
}

bool service_run(Loop *loop, const Settings *settings, const char *token, Node *node, Error *error)
{
    Service service = {.event = loop->event, .settings = settings, .token = token, .node = node};
    const bool started = start(&service, error);
    if (started) {
        /* Ready means that HTTP answers. A hung driver must not fail the unit's start. */
        log_info("gpuwatchd " PACKAGE_VERSION " is running, with its state in %s",
                 service.state_dir);
        sd_event_set_watchdog(loop->event, true);
        sd_notify(false, "READY=1");
        loop_run(loop);
        sd_notify(false, "STOPPING=1");
        log_info("stopping on %s", loop->signal == SIGINT ? "SIGINT" : "SIGTERM");
    }
    stop(&service);
    return started;
}
