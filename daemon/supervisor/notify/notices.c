#include "supervisor/notify/notices.h"

#include <string.h>

#define SPACING_USEC USEC_PER_MINUTE

static Notice *find(const Notices *notices, const char *device, ReasonCode code)
{
    for (size_t i = 0; i < notices->count; i++)
        if (notices->items[i].code == code && text_equal(notices->items[i].device, device))
            return &notices->items[i];
    return NULL;
}

static Notice *add(Notices *notices, const char *device, ReasonCode code)
{
    notices->items = xreallocarray(notices->items, notices->count + 1, sizeof(Notice));
    Notice *notice = &notices->items[notices->count++];
    *notice = (Notice){.code = code};
    TEXT_COPY(notice->device, device);
    return notice;
}

static void drop(Notices *notices, Notice *notice)
{
    const size_t after = (size_t)(&notices->items[--notices->count] - notice);
    memmove(notice, notice + 1, after * sizeof *notice);
}

/* Every start passes through `not_probed`. */
static bool is_wanted(const Receiver *receiver, ReasonCode code)
{
    const Status status = reason_table[code].status;
    return status >= receiver->min_status && status != STATUS_UNMONITORED &&
           code != REASON_NOT_PROBED;
}

/* A MIG instance also shows its card's faults, and the node its ports'. Those are told once. */
static bool is_own(const Fault *fault)
{
    return fault->source != FROM_CARD && fault->source != FROM_PORTS;
}

static void describe(Notice *notice, const Component *component)
{
    const Device *device = device_of(component);
    const Reason reason = reason_describe(component, notice->code);
    notice->action = reason_action(notice->code, device != NULL);
    notice->since_wall_usec = reason.since_wall_usec;
    TEXT_COPY(notice->message, reason.message);
    if (device && notice->code != REASON_DRILL)
        workloads_describe_suspects(device, notice->suspect_jobs, sizeof notice->suspect_jobs);
    if (device)
        TEXT_FORMAT(notice->subject, "device %u (%s, %s)", device->index, device->facts.name,
                    component->id);
    else if (component->kind == COMPONENT_PORT)
        TEXT_FORMAT(notice->subject, "port %s", component->id);
    else
        TEXT_COPY(notice->subject, "the node");
}

static void note_faults(Notices *notices, const Receiver *receiver, const Component *component)
{
    const char *device = component->kind == COMPONENT_NODE ? "" : component->id;
    for (size_t i = 0; i < component->n_faults; i++) {
        const Fault *fault = &component->faults[i];
        if (!is_own(fault) || !is_wanted(receiver, fault->code))
            continue;
        Notice *notice = find(notices, device, fault->code);
        notice = notice ? notice : add(notices, device, fault->code);
        notice->stands = true;
        describe(notice, component);
    }
}

void notices_update(Notices *notices, const Receiver *receiver, const Node *node, Instant now)
{
    for (size_t i = notices->count; i-- > 0;) {
        Notice *notice = &notices->items[i];
        if (notice->stands)
            notice->gone_usec = now.boot_usec;
        notice->stands = false;
        notice->told_wall_usec = MIN(notice->told_wall_usec, now.wall_usec); /* a clock set back */
        if (!is_wanted(receiver, notice->code))                              /* since a reload */
            drop(notices, notice);
    }
    for (size_t i = 0; i <= node->n_listed; i++)
        note_faults(notices, receiver, node_component(node, i));
    EACH_PORT (port, node)
        note_faults(notices, receiver, &port->base);
}

/* A reason that a restart forgets, such as `throttled`, may just not have been seen again yet. And
 * these are the ones that come and go with the load. */
static uint64_t settle_usec(ReasonCode code)
{
    return reason_table[code].standing || code == REASON_DRILL ? 0 : NOTICE_SETTLE_USEC;
}

static NoticeKind kind_owed(const Notice *notice)
{
    return !notice->told_wall_usec ? NOTICE_RAISED
           : notice->stands        ? NOTICE_REMINDER
                                   : NOTICE_CLEARED;
}

static uint64_t owed_usec(const Notice *notice, const Receiver *receiver, Instant now)
{
    const NoticeKind kind = kind_owed(notice);
    if (kind == NOTICE_RAISED)
        return 0;
    if (kind == NOTICE_CLEARED)
        return notice->gone_usec + settle_usec(notice->code);
    if (receiver->repeat_usec == USEC_NEVER)
        return USEC_NEVER;
    const uint64_t due_wall_usec = notice->told_wall_usec + receiver->repeat_usec;
    return now.boot_usec + (due_wall_usec - MIN(due_wall_usec, now.wall_usec));
}

/* A first attempt does not wait for the back-off, so a message that the receiver always refuses
 * holds up no other. */
static uint64_t due_usec(const Notices *notices, const Notice *notice, const Receiver *receiver,
                         Instant now)
{
    const uint64_t burst_usec = (NOTICE_BURST - 1) * SPACING_USEC;
    const uint64_t allowed_usec = notice->failures
                                      ? notices->retry_usec
                                      : notices->spent_usec - MIN(notices->spent_usec, burst_usec);
    return MAX(owed_usec(notice, receiver, now), allowed_usec);
}

uint64_t notices_due_usec(const Notices *notices, const Receiver *receiver, Instant now)
{
    uint64_t first_usec = USEC_NEVER;
    for (size_t i = 0; i < notices->count; i++)
        first_usec = MIN(first_usec, due_usec(notices, &notices->items[i], receiver, now));
    return first_usec;
}

/* Each gets its turn at a retry. News goes first, and of that the worst. */
static bool goes_before(const Notice *a, const Notice *b)
{
    if (a->failures != b->failures)
        return a->failures < b->failures;
    return kind_owed(a) != kind_owed(b) ? kind_owed(a) < kind_owed(b) : a->code < b->code;
}

bool notices_take(Notices *notices, const Receiver *receiver, Instant now, Outgoing *ret)
{
    const Notice *first = NULL;
    for (size_t i = 0; i < notices->count; i++) {
        const Notice *notice = &notices->items[i];
        if (due_usec(notices, notice, receiver, now) <= now.boot_usec &&
            (!first || goes_before(notice, first)))
            first = notice;
    }
    if (!first)
        return false;
    if (!first->failures)
        notices->spent_usec = MAX(notices->spent_usec, now.boot_usec) + SPACING_USEC;
    *ret = (Outgoing){*first, kind_owed(first)};
    return true;
}

bool notices_conclude(Notices *notices, const Outgoing *outgoing, bool delivered, Instant now)
{
    Notice *notice = find(notices, outgoing->notice.device, outgoing->notice.code);
    if (delivered)
        notices->retry_usec = 0;
    if (!notice)
        return true;
    if (!delivered) {
        notices->retry_usec =
            now.boot_usec + MIN(USEC_PER_SEC << MIN(notice->failures, 30), NOTICE_MAX_RETRY_USEC);
        if (notice->failures++ == 0)
            notice->first_failure_usec = now.boot_usec;
        if (now.boot_usec - notice->first_failure_usec < NOTICE_GIVE_UP_USEC)
            return false;
    }
    notice->failures = 0;
    /* One that came back while its end was being told is news again. */
    notice->told_wall_usec = outgoing->kind == NOTICE_CLEARED ? 0 : now.wall_usec;
    if (!notice->stands && (outgoing->kind == NOTICE_CLEARED || !delivered))
        drop(notices, notice);
    return true;
}

json_t *notices_to_record(const Notices *notices)
{
    json_t *record = json_array();
    for (size_t i = 0; i < notices->count; i++) {
        const Notice *notice = &notices->items[i];
        const ReasonInfo *reason = &reason_table[notice->code];
        json_array_append_new(record, json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:I, s:I}",
                                                "device", notice->device, "code", reason->code,
                                                "status", status_names[reason->status], "subject",
                                                notice->subject, "message", notice->message,
                                                "suspect_jobs", notice->suspect_jobs, "since_usec",
                                                (json_int_t)notice->since_wall_usec, "told_usec",
                                                (json_int_t)notice->told_wall_usec));
    }
    return record;
}

/* Two reasons have one name. N_REASONS if there is none. */
static ReasonCode find_code(const char *name, const char *status)
{
    ReasonCode code = 0;
    while (code < N_REASONS && !(text_equal(reason_table[code].code, name) &&
                                 text_equal(status_names[reason_table[code].status], status)))
        code++;
    return code;
}

Notices notices_from_record(const json_t *record, Instant now)
{
    Notices notices = {0};
    JSON_EACH (item, record) {
        const ReasonCode code =
            find_code(json_get_text(item, "code"), json_get_text(item, "status"));
        if (code == N_REASONS)
            continue;
        Notice *notice = add(&notices, json_get_text(item, "device"), code);
        TEXT_COPY(notice->subject, json_get_text(item, "subject"));
        TEXT_COPY(notice->message, json_get_text(item, "message"));
        TEXT_COPY(notice->suspect_jobs, json_get_text(item, "suspect_jobs"));
        notice->action = reason_action(code, *notice->device != '\0');
        notice->since_wall_usec = json_get_u64(item, "since_usec");
        notice->told_wall_usec = json_get_u64(item, "told_usec");
        notice->gone_usec = now.boot_usec;
    }
    return notices;
}

void notices_clear(Notices *notices)
{
    free(notices->items);
    *notices = (Notices){0};
}
