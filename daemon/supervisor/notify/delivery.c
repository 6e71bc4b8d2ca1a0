#include "supervisor/notify/delivery.h"

#include "base/timer.h"
#include "supervisor/lines.h"
#include "supervisor/spawn.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_OUTPUT_LINE_BYTES 1024

struct Delivery {
    DeliveryHandler handler;
    void *context;
    bool is_webhook;
    uint64_t timeout_usec;
    pid_t pid; /* 0 unless it has started and is not yet reaped */
    sd_event_source *timer, *exit_watch;
    Lines *output;
    DeliveryResult result;
};

static void conclude(Delivery *delivery)
{
    timer_stop(delivery->timer);
    const DeliveryResult result = delivery->result;
    delivery->handler(&result, delivery->context);
}

static void on_output(const char *line, size_t length, bool whole, void *context)
{
    (void)whole;
    Delivery *delivery = context;
    if (length)
        text_clean(delivery->result.output, sizeof delivery->result.output, line, length);
}

static int on_exit_of_child(sd_event_source *source, const siginfo_t *info, void *context)
{
    (void)source;
    Delivery *delivery = context;
    DeliveryResult *result = &delivery->result;
    delivery->pid = 0;
    lines_drain(delivery->output);
    result->delivered = info->si_code == CLD_EXITED && info->si_status == 0;
    if (*result->cause)
        ; /* we killed it, and have said why */
    else if (info->si_code != CLD_EXITED)
        TEXT_FORMAT(result->cause, "its program was killed (%s)", strsignal(info->si_status));
    else if (delivery->is_webhook && *result->output)
        TEXT_COPY(result->cause, result->output);
    else
        TEXT_FORMAT(result->cause, "its program exited with status %d", info->si_status);
    if (delivery->is_webhook)
        *result->output = '\0';
    conclude(delivery);
    return 0;
}

/* Until the child has gone no other is started, so that unkillable ones cannot pile up. */
static int on_timer(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    Delivery *delivery = context;
    if (!delivery->pid) {
        conclude(delivery);
        return 0;
    }
    TEXT_FORMAT(delivery->result.cause, "it did not %s within %s",
                delivery->is_webhook ? "answer" : "finish",
                format_duration(delivery->timeout_usec).text);
    kill(-delivery->pid, SIGKILL);
    return 0;
}

/* A file in memory rather than a pipe, so that a child which never reads cannot block us. Returns
 * its descriptor, or a negative errno. */
static int make_input(const char *url, const json_t *body)
{
    AUTO_FREE char *json = json_dumps(body, JSON_COMPACT);
    AUTO_FREE char *text = xasprintf("%s%s%s\n", url ? url : "", url ? "\n" : "", json);
    AUTO_CLOSE int fd = memfd_create("notification", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, text, strlen(text), 0) < 0)
        return -errno;
    const int kept = fd;
    fd = -1;
    return kept;
}

/* Each field of text, as GPUWATCH_NOTIFY_TEXT and so on, for a script with no JSON parser. */
static void add_fields(TextList *environment, json_t *body)
{
    const char *key;
    json_t *value;
    json_object_foreach (body, key, value) {
        if (json_is_boolean(value))
            continue;
        AUTO_FREE char *assignment =
            xasprintf("GPUWATCH_NOTIFY_%s=%s", key, json_get_text(body, key));
        for (char *c = assignment; *c != '='; c++)
            *c = (char)toupper((unsigned char)*c);
        text_list_add(environment, assignment);
    }
}

static bool start_child(Delivery *delivery, sd_event *event, const Receiver *receiver, json_t *body,
                        Error *error)
{
    AUTO_FREE char *webhook = receiver->url ? spawn_find_program(WEBHOOK_NAME, error) : NULL;
    if (receiver->url && !webhook)
        return false;
    ShortText timeout_usec = format_u64(receiver->timeout_usec);
    char *const webhook_argv[] = {webhook, timeout_usec.text, NULL};
    char *const *argv = webhook ? webhook_argv : receiver->arguments.items;
    AUTO_TEXT_LIST TextList environment = spawn_environment(NULL, NULL);
    add_fields(&environment, body);

    Spawned child;
    AUTO_CLOSE int input_fd = make_input(receiver->url, body);
    int r = input_fd < 0 ? input_fd : spawn_program(argv, environment.items, input_fd, &child);
    if (r < 0)
        return FAIL(error, "cannot start its program: %s", strerror(-r));
    delivery->output =
        lines_new(event, child.output_fd, MAX_OUTPUT_LINE_BYTES, on_output, delivery);
    r = sd_event_add_child(event, &delivery->exit_watch, child.pid, WEXITED, on_exit_of_child,
                           delivery);
    if (r < 0) {
        kill(-child.pid, SIGKILL);
        return FAIL(error, "cannot watch its program: %s", strerror(-r));
    }
    delivery->pid = child.pid;
    return true;
}

Delivery *delivery_start(sd_event *event, const Receiver *receiver, json_t *body,
                         DeliveryHandler handler, void *context)
{
    Delivery *delivery = xcalloc(1, sizeof *delivery);
    *delivery =
        (Delivery){handler, context, receiver->url != NULL, .timeout_usec = receiver->timeout_usec};
    delivery->timer = timer_new(event, CLOCK_MONOTONIC, on_timer, delivery);
    Error error;
    const bool started = start_child(delivery, event, receiver, body, &error);
    if (!started)
        TEXT_COPY(delivery->result.cause, error.text);
    timer_start(delivery->timer, started ? receiver->timeout_usec : 0);
    return delivery;
}

void delivery_free(Delivery *delivery)
{
    if (!delivery)
        return;
    if (delivery->pid)
        kill(-delivery->pid, SIGKILL);
    sd_event_source_disable_unref(delivery->timer);
    sd_event_source_disable_unref(delivery->exit_watch);
    lines_free(delivery->output);
    free(delivery);
}
