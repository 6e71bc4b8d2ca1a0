#include "core/health/kernel_log.h"

#include "core/health/driver_start.h"
#include "core/health/kernel_fault.h"
#include "core/health/ports/log.h"
#include "model/message.h"

#include <inttypes.h>
#include <string.h>

#define MAX_COUNTS 512             /* past these, new codes share a count */
#define QUIET_USEC USEC_PER_MINUTE /* one fault can print thousands of lines */
#define MAX_TOTALS 256
#define MAX_UNPLACED 64
#define REPEATS_AN_HOUR 10         /* for RULE_MUST_REPEAT */
#define SEVERITY_USEC USEC_PER_SEC /* the kernel writes an error's lines together */

static KernelCount *find_count(KernelLog *log, const char *device, const char *source,
                               const char *code)
{
    for (size_t i = 0; i < log->n_counts; i++) {
        KernelCount *count = &log->counts[i];
        if (text_equal(count->device, device) && text_equal(count->source, source) &&
            text_equal(count->code, code))
            return count;
    }
    return NULL;
}

static KernelCount *count_for(KernelLog *log, const char *device, const KernelLine *line)
{
    /* Past the limit they share by class, so that a harmless line cannot silence a fault's event.
     */
    const char *code = log->n_counts < MAX_COUNTS ? line->code
                       : line->class > LINE_WARN  ? line_class_names[line->class]
                                                  : "other";
    KernelCount *count = find_count(log, device, line->source, line->code);
    count = count ? count : find_count(log, device, line->source, code);
    if (count)
        return count;
    log->counts = xreallocarray(log->counts, log->n_counts + 1, sizeof *count);
    count = &log->counts[log->n_counts++];
    *count = (KernelCount){0};
    TEXT_COPY(count->device, device);
    TEXT_COPY(count->source, line->source);
    TEXT_COPY(count->code, code);
    return count;
}

/* Returns whether there have been enough of them for a rule that needs repeats. */
static bool count_line(Node *node, const char *device, const LoggedLine *entry, Instant now)
{
    const KernelLine *line = &entry->line;
    KernelCount *count = count_for(&node->kernel_log, device, line);
    count->count++;
    count->last_wall_usec = entry->logged.wall_usec;
    if (!count->recent || entry->logged.boot_usec > count->recent_from_usec + USEC_PER_HOUR) {
        count->recent = 0;
        count->recent_from_usec = entry->logged.boot_usec;
    }
    count->recent = MIN(count->recent + 1, REPEATS_AN_HOUR);

    if (now.boot_usec >= count->quiet_until_usec) {
        count->quiet_until_usec = now.boot_usec + QUIET_USEC;
        Event event = {.at_wall_usec = entry->logged.wall_usec,
                       .source = line->source,
                       .class = line_class_names[line->class]};
        TEXT_COPY(event.device, device);
        TEXT_COPY(event.code, line->code);
        TEXT_COPY(event.message, entry->message);
        node_add_event(node, &event);
    }
    return count->recent == REPEATS_AN_HOUR;
}

/* How many of a running total's errors are new. One that has fallen has started again. */
static uint64_t take_total(KernelLog *log, const KernelLine *line)
{
    for (size_t i = 0; i < log->n_totals; i++) {
        KernelTotal *total = &log->totals[i];
        if (!pci_equal(total->pci, line->pci) || !text_equal(total->block, line->block))
            continue;
        const uint64_t before = total->value;
        total->value = line->corrected;
        return line->corrected < before ? line->corrected : line->corrected - before;
    }
    if (!line->pci.known || log->n_totals == MAX_TOTALS)
        return 1;
    KernelTotal total = {line->pci, .value = line->corrected};
    TEXT_COPY(total.block, line->block);
    log->totals = xreallocarray(log->totals, log->n_totals + 1, sizeof total);
    log->totals[log->n_totals++] = total;
    return line->corrected;
}

static void forget_totals(KernelLog *log, PciAddress pci)
{
    for (size_t i = log->n_totals; i-- > 0;)
        if (pci_equal(log->totals[i].pci, pci))
            log->totals[i] = log->totals[--log->n_totals];
}

/* Until the first discovery has ended, any card may yet be listed. After it, a card that is added
 * meets its driver before we see it. */
static bool is_worth_keeping(const Node *node, const KernelLine *line)
{
    return (line->flags & (RULE_START_FAILED | RULE_STARTED)) ||
           (!node->ready && line->class >= LINE_RESET);
}

static void remove_unplaced(KernelLog *log, size_t i)
{
    memmove(&log->unplaced[i], &log->unplaced[i + 1], (--log->n_unplaced - i) * sizeof(LoggedLine));
}

/* They stay in the log's order, with only the last of each kind for an address. */
static void keep_unplaced(KernelLog *log, const LoggedLine *entry)
{
    for (size_t i = log->n_unplaced; i-- > 0;) {
        const KernelLine *kept = &log->unplaced[i].line;
        if (pci_compare(kept->pci, entry->line.pci) == 0 && kept->rule == entry->line.rule &&
            text_equal(kept->code, entry->line.code))
            remove_unplaced(log, i);
    }
    if (log->n_unplaced == MAX_UNPLACED)
        remove_unplaced(log, 0);
    log->unplaced = xreallocarray(log->unplaced, log->n_unplaced + 1, sizeof *entry);
    log->unplaced[log->n_unplaced++] = *entry;
}

static bool awaits_ports(const Node *node)
{
    return !node->ports.is_read && node->policy->telemetry_usec != USEC_NEVER;
}

/* Returns whether it is about any port that is watched. */
static bool count_and_apply_to_ports(Node *node, const LoggedLine *entry, Instant now)
{
    bool is_counted = false;
    for (size_t i = 0; i < node->ports.count; i++) {
        Port *port = node->ports.items[i];
        if (!port_log_concerns(node, &entry->line, port))
            continue;
        count_line(node, port->base.id, entry, now);
        port_log_apply(port, entry);
        is_counted = true;
    }
    return is_counted;
}

/* Returns whether there is no more to do with it. */
static bool place(Node *node, const LoggedLine *entry)
{
    if (entry->line.vendor_id != PCI_VENDOR_MELLANOX)
        return kernel_fault_apply(node, entry) || !is_worth_keeping(node, &entry->line);
    if (awaits_ports(node))
        return false;
    count_and_apply_to_ports(node, entry, entry->logged);
    return true;
}

static void place_unplaced(Node *node)
{
    KernelLog *log = &node->kernel_log;
    for (size_t i = 0; i < log->n_unplaced;)
        if (place(node, &log->unplaced[i]))
            remove_unplaced(log, i);
        else
            i++;
}

static void apply(Node *node, const LoggedLine *entry)
{
    if (!place(node, entry))
        keep_unplaced(&node->kernel_log, entry);
}

/* Returns whether it was counted. */
static bool count_and_apply(Node *node, const LoggedLine *entry, Instant now)
{
    bool is_counted = false, has_repeated = false;
    for (size_t i = 0; i < node->n_listed; i++)
        if (kernel_fault_concerns(node, &entry->line, node->devices[i])) {
            has_repeated |= count_line(node, node->devices[i]->base.id, entry, now);
            is_counted = true;
        }
    /* A port with no GPU below it is not our business. */
    if (!is_counted && entry->line.vendor_id) {
        has_repeated = count_line(node, "", entry, now);
        is_counted = true;
    }
    if (has_repeated || !(entry->line.flags & RULE_MUST_REPEAT))
        apply(node, entry);
    return is_counted;
}

/* No severity has followed it, so the error was a corrected one. */
static void release_aer_status(Node *node, Instant now)
{
    KernelLog *log = &node->kernel_log;
    if (log->aer_until_usec)
        count_and_apply(node, &log->aer_status, now);
    log->aer_until_usec = 0;
}

/* Returns whether it is about any GPU. */
static bool hold_aer_status(Node *node, const LoggedLine *entry, Instant now)
{
    for (size_t i = 0; i < node->n_listed; i++)
        if (kernel_fault_concerns(node, &entry->line, node->devices[i])) {
            release_aer_status(node, now);
            node->kernel_log.aer_status = *entry;
            node->kernel_log.aer_until_usec = now.boot_usec + SEVERITY_USEC;
            return true;
        }
    return false;
}

/* Makes the two lines of an uncorrected error into one, as the kernel's own handler words it. */
static void join_aer_status(KernelLog *log, LoggedLine *severity)
{
    const LoggedLine *status = &log->aer_status;
    if (!log->aer_until_usec || !pci_equal(status->line.pci, severity->line.pci))
        return;
    log->aer_until_usec = 0;
    if (status->line.aer_bits & severity->line.aer_bits) {
        severity->line.class = LINE_RESET;
        TEXT_COPY(severity->line.code, "fatal");
    }
    TEXT_FORMAT(severity->message, "%s; %s", status->message, severity->message);
}

bool kernel_log_record_old(Node *node, const char *text, uint64_t age_usec, Instant now)
{
    const KernelLine line = kernel_line_read(text, &node->policy->xids);
    if (line.class <= LINE_CONTEXT && !(line.flags & RULE_STARTED))
        return false;
    KernelLog *log = &node->kernel_log;
    const uint64_t ago_usec = MIN(age_usec, MIN(now.boot_usec, now.wall_usec));
    LoggedLine entry = {line,
                        {now.boot_usec - ago_usec, now.wall_usec - ago_usec},
                        .stamp_usec = log->position.usec};
    TEXT_FORMAT(entry.message, "%s%s", strstr(text, WORKER_NAME) ? "(names our own worker) " : "",
                text);
    place_unplaced(node); /* they are older */

    if (line.vendor_id == PCI_VENDOR_MELLANOX) {
        if (awaits_ports(node) && line.class > LINE_INFO)
            keep_unplaced(log, &entry);
        return !awaits_ports(node) && count_and_apply_to_ports(node, &entry, now);
    }
    if (line.flags & RULE_STARTED) {
        forget_totals(log, line.pci);
        apply(node, &entry);
        return true;
    }
    if (line.flags & RULE_AER_STATUS)
        return hold_aer_status(node, &entry, now);
    if (line.flags & RULE_AER_SEVERITY)
        join_aer_status(log, &entry);
    if (line.flags & RULE_RUNNING_TOTAL)
        entry.line.corrected = take_total(log, &line);
    return count_and_apply(node, &entry, now);
}

bool kernel_log_record(Node *node, const char *text, Instant now)
{
    return kernel_log_record_old(node, text, 0, now);
}

uint64_t kernel_log_tick(Node *node, Instant now)
{
    const KernelLog *log = &node->kernel_log;
    place_unplaced(node);
    if (now.boot_usec >= log->aer_until_usec)
        release_aer_status(node, now);
    for (size_t i = 0; i < node->n_listed; i++)
        driver_start_review(node->devices[i]);
    return log->aer_until_usec ? log->aer_until_usec : USEC_NEVER;
}

static void note_gap(Node *node, uint64_t lost, Instant now)
{
    node->kernel_log.lost += lost;
    LoggedLine entry = {.line = {LINE_WARN, "kmsg", .code = "overrun"}, .logged = now};
    TEXT_FORMAT(entry.message,
                "%" PRIu64 " lines of the kernel log were overwritten before they were read; raise "
                "log_buf_len if it recurs",
                lost);
    count_line(node, "", &entry, now);
}

bool kernel_log_advance(Node *node, const KernelRecord *record, Instant now)
{
    LogPosition *position = &node->kernel_log.position;
    /* The journal keeps no sequence numbers, so after it the time stamps have to do. */
    if (position->has_sequence ? record->sequence <= position->sequence
                               : position->known && record->usec <= position->usec)
        return false;
    if (position->has_sequence && record->sequence > position->sequence + 1)
        note_gap(node, record->sequence - position->sequence - 1, now);
    *position = (LogPosition){true, true, record->sequence, record->usec, ""};
    return true;
}
