#include "supervisor/notify/notifier.h"

#include "api/render/node_name.h"
#include "base/clock.h"
#include "base/timer.h"
#include "supervisor/notify/body.h"
#include "supervisor/notify/delivery.h"
#include "supervisor/notify/saver.h"

#include <string.h>

#define RECORD_FILE "notified.json"

/* What we know of one receiver. */
typedef struct Outbox {
    struct Outbox *next;
    Notifier *notifier;
    char name[PROBE_NAME_SIZE];
    const Receiver *receiver; /* NULL once a reload has removed it */
    Notices notices;
    Delivery *delivery; /* NULL unless one is under way */
    Outgoing outgoing;  /* what that has */
    char error[sizeof((Node *)NULL)->notify_errors[0]];
} Outbox;

struct Notifier {
    sd_event *event;
    const Settings *settings;
    Publisher *publisher;
    Outbox *first;
    sd_event_source *timer;
    Saver *saver;
};

static void save(const Notifier *notifier)
{
    AUTO_JSON json_t *record = json_object();
    for (const Outbox *outbox = notifier->first; outbox; outbox = outbox->next)
        if (outbox->receiver)
            json_put(record, outbox->name, notices_to_record(&outbox->notices));
    saver_save(notifier->saver, json_dumps(record, JSON_INDENT(1)));
}

static void publish_errors(const Notifier *notifier)
{
    const RouteContext *routes = publisher_routes(notifier->publisher);
    Node *node = routes->live;
    memset(node->notify_errors, 0, sizeof node->notify_errors);
    for (const Outbox *outbox = notifier->first; outbox; outbox = outbox->next)
        if (outbox->receiver)
            TEXT_COPY(node->notify_errors[outbox->receiver - notifier->settings->receivers],
                      outbox->error);
    routes->poke(routes->poke_context);
}

static void log_attempt(const Outbox *outbox, const DeliveryResult *result, bool is_over)
{
    const Notice *notice = &outbox->outgoing.notice;
    AUTO_FREE char *what =
        xasprintf("%s%s on %s", outbox->outgoing.kind == NOTICE_CLEARED ? "the end of " : "",
                  reason_table[notice->code].code, *notice->device ? notice->device : NODE_ID);
    if (result->delivered)
        log_info("notify.%s: sent %s", outbox->name, what);
    else
        log_at(is_over || !notice->failures ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
               "notify.%s: %s %s: %s%s%s", outbox->name,
               is_over ? "gave up sending" : "will try again to send", what, result->cause,
               *result->output ? "; it printed: " : "", result->output);
}

static void on_delivery_ended(const DeliveryResult *result, void *context)
{
    Outbox *outbox = context;
    delivery_free(outbox->delivery);
    outbox->delivery = NULL;
    const bool is_over =
        notices_conclude(&outbox->notices, &outbox->outgoing, result->delivered, clock_now());
    log_attempt(outbox, result, is_over);
    if (is_over || !outbox->outgoing.notice.failures) /* what is owed must outlast a restart too */
        save(outbox->notifier);
    if (result->delivered)
        *outbox->error = '\0';
    else
        TEXT_FORMAT(outbox->error, "notify.%s: %s; check it, and test it with gpuwatchctl drill",
                    outbox->name, result->cause);
    publish_errors(outbox->notifier);
    timer_start(outbox->notifier->timer, 0);
}

/* Starts a delivery if one is due. Otherwise returns when one will be. */
static uint64_t attend(Outbox *outbox, const Node *snapshot, Instant now)
{
    notices_update(&outbox->notices, outbox->receiver, snapshot, now);
    if (outbox->delivery)
        return USEC_NEVER;
    if (!notices_take(&outbox->notices, outbox->receiver, now, &outbox->outgoing))
        return notices_due_usec(&outbox->notices, outbox->receiver, now);
    AUTO_JSON json_t *body = notification_body(&outbox->outgoing, node_name().text);
    outbox->delivery =
        delivery_start(outbox->notifier->event, outbox->receiver, body, on_delivery_ended, outbox);
    return USEC_NEVER;
}

static Outbox *outbox_free(Outbox *outbox)
{
    Outbox *next = outbox->next;
    delivery_free(outbox->delivery);
    notices_clear(&outbox->notices);
    free(outbox);
    return next;
}

static void on_published(const Node *snapshot, void *context)
{
    Notifier *notifier = context;
    if (!snapshot->ready) /* until then, a device's stored faults would seem to have cleared */
        return;
    const Instant now = clock_now();
    uint64_t due_usec = USEC_NEVER;
    for (Outbox **link = &notifier->first; *link;) {
        Outbox *outbox = *link;
        if (!outbox->receiver && !outbox->delivery) { /* not before its child is reaped */
            *link = outbox_free(outbox);
            continue;
        }
        const uint64_t own_usec = outbox->receiver ? attend(outbox, snapshot, now) : USEC_NEVER;
        due_usec = MIN(due_usec, own_usec);
        link = &outbox->next;
    }
    timer_start_at(notifier->timer, due_usec);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    const Notifier *notifier = context;
    on_published(publisher_routes(notifier->publisher)->view, context);
    return 0;
}

static Outbox *find_or_add(Notifier *notifier, const char *name)
{
    Outbox **link = &notifier->first;
    while (*link && !text_equal((*link)->name, name))
        link = &(*link)->next;
    if (!*link) {
        *link = xcalloc(1, sizeof **link);
        (*link)->notifier = notifier;
        TEXT_COPY((*link)->name, name);
    }
    return *link;
}

static void match_receivers(Notifier *notifier)
{
    for (Outbox *outbox = notifier->first; outbox; outbox = outbox->next)
        outbox->receiver = NULL;
    for (size_t i = 0; i < notifier->settings->n_receivers; i++) {
        const Receiver *receiver = &notifier->settings->receivers[i];
        Outbox *outbox = find_or_add(notifier, receiver->name);
        outbox->receiver = receiver;
        outbox->notices.retry_usec = 0; /* the reload may have corrected it */
    }
}

void notifier_reconfigure(Notifier *notifier)
{
    const bool had_any = notifier->first != NULL;
    match_receivers(notifier);
    if (had_any)
        save(notifier);
    publish_errors(notifier);
    timer_start(notifier->timer, 0);
}

Notifier *notifier_new(sd_event *event, const Settings *settings, const char *state_dir,
                       Publisher *publisher)
{
    AUTO_FREE char *path = xasprintf("%s/" RECORD_FILE, state_dir);
    Notifier *notifier = xcalloc(1, sizeof *notifier);
    *notifier = (Notifier){event, settings, publisher, .saver = saver_new(event, path)};
    notifier->timer = timer_new(event, CLOCK_BOOTTIME, on_timer, notifier);
    match_receivers(notifier);

    /* If it is lost or damaged, the faults that stand are told again. */
    AUTO_JSON json_t *record = json_load_file(path, 0, NULL);
    for (Outbox *outbox = notifier->first; outbox; outbox = outbox->next)
        outbox->notices = notices_from_record(json_object_get(record, outbox->name), clock_now());
    publisher_set_listener(publisher, (SnapshotListener){on_published, notifier});
    return notifier;
}

void notifier_free(Notifier *notifier)
{
    if (!notifier)
        return;
    publisher_set_listener(notifier->publisher, (SnapshotListener){0});
    while (notifier->first)
        notifier->first = outbox_free(notifier->first);
    saver_free(notifier->saver);
    sd_event_source_disable_unref(notifier->timer);
    free(notifier);
}
