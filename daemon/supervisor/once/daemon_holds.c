#include "supervisor/once/daemon_holds.h"

#include "base/clock.h"
#include "base/subprocess.h"
#include "core/inventory/inventory.h"
#include "core/schedule/hold.h"
#include "sysinfo/default_paths.h"

#include <errno.h>
#include <libgen.h>

#define ASK_USEC (10 * USEC_PER_SEC)

/* gpuwatchctl's flag for reaching the daemon, or NULL if there is none. The caller frees it. */
static char *find_daemon(const Settings *settings)
{
    AUTO_FREE char *socket = settings->socket ? xstrdup(settings->socket) : find_daemon_socket();
    const int cause = try_daemon_socket(socket);
    if (cause != EACCES)
        return cause ? NULL : xasprintf("--socket=%s", socket);
    const char *address = settings->listen.items[0];
    return xasprintf("--url=%s://%s%s", settings->tls_cert ? "https" : "http",
                     *address == ':' ? "127.0.0.1" : "", address);
}

/* `flag` may be NULL. Returns NULL on failure. */
static json_t *ask(const char *daemon, const char *command, const char *flag, uint64_t end_usec,
                   Error *error)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *program = xasprintf("%s/gpuwatchctl", self ? dirname(self) : "");
    const uint64_t soon_usec = clock_usec(CLOCK_MONOTONIC) + ASK_USEC;
    AUTO_STRBUF StrBuf out = {0};
    if (!subprocess_run((const char *[]){program, daemon, "--json", command, flag, NULL},
                        (const char *const *)environ, MIN(end_usec, soon_usec), &out, NULL, error))
        return NULL;
    json_t *answer = json_loads(strbuf_text(&out), 0, NULL);
    if (!answer)
        TEXT_FORMAT(error->text, "%s printed no JSON", program);
    return answer;
}

static void take_all(Node *node, const json_t *holds, const char *own_name, Instant now)
{
    JSON_EACH (hold, holds) {
        if (own_name && text_equal(json_get_text(hold, "name"), own_name))
            continue;
        const bool whole_node = json_get_bool(hold, "whole_node");
        AUTO_DEVICE_SET DeviceSet devices = {
            whole_node, json_to_texts(whole_node ? NULL : json_object_get(hold, "devices"))};
        hold_take(node,
                  &(HoldOrder){.name = json_get_text(hold, "name"),
                               .devices = &devices,
                               .ttl_usec = MAX_DURATION_USEC,
                               .asked_usec = now.boot_usec},
                  now);
    }
}

/* Listing devices would open the paused one too, so the daemon's own list has to do. */
static bool copy_devices(const char *daemon, Node *node, Instant now, uint64_t end_usec,
                         Error *error)
{
    AUTO_JSON json_t *answer = ask(daemon, "devices", "--facts", end_usec, error);
    JSON_EACH (listed, json_object_get(answer, "devices")) {
        DeviceFacts facts;
        if (!facts_from_json(json_get_object(listed, "facts"), &facts) ||
            node_find(node, json_get_text(listed, "id")))
            continue;
        Device *device = device_new(json_get_text(listed, "id"), &facts, now);
        device->listed = true;
        node_add(node, device);
    }
    inventory_settle(node, now);
    return answer != NULL;
}

bool daemon_holds_copy(const Options *options, Node *node, uint64_t end_usec, bool *ret_found,
                       Error *error)
{
    AUTO_FREE char *daemon = find_daemon(&options->settings);
    *ret_found = daemon != NULL;
    if (!daemon)
        return true;
    AUTO_JSON json_t *status = ask(daemon, "status", NULL, end_usec, error);
    const Instant now = clock_now();
    /* Slurm's prolog has held the GPUs for the very job that is to test the node. */
    const char *job = options->is_rank || node->policy->is_strict ? getenv("SLURM_JOB_ID") : NULL;
    AUTO_FREE char *own_name = job ? xasprintf(SLURM_HOLD_PREFIX "%s", job) : NULL;
    take_all(node, json_object_get(status, "holds"), own_name, now);
    take_all(node, json_object_get(status, "pauses"), NULL, now);
    return (status && (node->n_known || !holds_have_pause(node) ||
                       copy_devices(daemon, node, now, end_usec, error))) ||
           FAIL(error,
                "cannot ask the daemon on this machine which GPUs are held or paused: %s; stop it, "
                "or run this as a user who may open its socket",
                error->text);
}
