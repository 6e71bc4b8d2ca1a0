#include "core/state/node.h"

#include "model/message.h"

#include <string.h>

Node *node_new(const Policy *policy, uint64_t seed, Instant now)
{
    Node *node = xcalloc(1, sizeof *node);
    node->policy = policy;
    node->rng = (Rng){seed};
    node->upkeep.earned_until_usec = now.boot_usec;
    node->self = xcalloc(1, sizeof *node->self);
    TEXT_COPY(node->self->id, NODE_ID);
    /* Not announced: it is where every start begins, and no news. */
    fault_raise(node->self, REASON_NO_DEVICES, FROM_DAEMON, now, "still looking for devices");
    return node;
}

Node *node_copy(const Node *node, const Node *earlier)
{
    Node *copy = xcalloc(1, sizeof *copy);
    *copy = *node;
    copy->self = component_copy(node->self, sizeof *node->self);
    copy->devices = xcalloc(node->n_known, sizeof(Device *));
    for (size_t i = 0; i < node->n_known; i++)
        copy->devices[i] = device_share(
            node->devices[i], earlier && i < earlier->n_known ? earlier->devices[i] : NULL);
    copy->ports = ports_copy(&node->ports);
    copy->sources = xmemdup(node->sources, node->n_sources, sizeof(Source));
    copy->kernel_log.counts =
        xmemdup(node->kernel_log.counts, node->kernel_log.n_counts, sizeof(KernelCount));
    copy->kernel_log.totals =
        xmemdup(node->kernel_log.totals, node->kernel_log.n_totals, sizeof(KernelTotal));
    copy->kernel_log.unplaced = NULL;
    copy->kernel_log.n_unplaced = 0;
    copy->holds = xmemdup(node->holds, node->n_holds, sizeof(Hold));
    for (size_t i = 0; i < node->n_holds; i++)
        copy->holds[i].devices = device_set_copy(&node->holds[i].devices);
    copy->workloads = workloads_copy(&node->workloads);
    copy->run_requests = NULL;
    copy->new_events = NULL;
    copy->n_new_events = 0;
    return copy;
}

void node_free(Node *node)
{
    if (!node)
        return;
    for (size_t i = 0; i < node->n_known; i++)
        device_free(node->devices[i]);
    component_free(node->self);
    ports_clear(&node->ports);
    for (size_t i = 0; i < node->n_holds; i++)
        device_set_clear(&node->holds[i].devices);
    free(node->holds);
    workloads_clear(&node->workloads);
    while (node->run_requests)
        node->run_requests = run_request_free(node->run_requests);
    free(node->devices);
    free(node->sources);
    free(node->kernel_log.counts);
    free(node->kernel_log.totals);
    free(node->kernel_log.unplaced);
    free(node->new_events);
    free(node);
}

Device *node_find(const Node *node, const char *id)
{
    for (size_t i = 0; i < node->n_known; i++)
        if (text_equal(node->devices[i]->base.id, id))
            return node->devices[i];
    return NULL;
}

const Device *node_find_unlisted(const Node *node, const char *id)
{
    for (size_t i = node->n_listed; i < node->n_known; i++)
        if (strcasecmp(node->devices[i]->base.id, id) == 0)
            return node->devices[i];
    return NULL;
}

Device *node_find_card(const Node *node, const Device *instance)
{
    for (size_t i = 0; facts_are_of_instance(&instance->facts) && i < node->n_known; i++)
        if (text_equal(node->devices[i]->facts.uuid, instance->facts.parent))
            return node->devices[i];
    return NULL;
}

bool node_has_instances(const Node *node, const Device *card)
{
    for (size_t i = 0; card->facts.mig && i < node->n_listed; i++)
        if (node_find_card(node, node->devices[i]) == card)
            return true;
    return false;
}

Component *node_component(const Node *node, size_t i)
{
    return i < node->n_listed ? &node->devices[i]->base : node->self;
}

bool node_schedules(const Node *node, const Component *owner, ProbeId probe)
{
    return probe_is_node_wide(probe) == (owner == node->self) &&
           node->policy->probes[probe].interval_usec != USEC_NEVER;
}

const char *node_probe_name(const Node *node, ProbeId probe)
{
    return probe_name(&node->policy->commands, probe);
}

FingerprintSet node_qualified(const Node *node, const Component *component)
{
    const Device *device = device_of(component);
    FingerprintSet qualified = {0};
    for (size_t i = 0; device && i < node->n_known; i++)
        if (facts_same_model(&node->devices[i]->facts, &device->facts))
            fingerprints_add_all(&qualified, &node->devices[i]->base.qualified);
    /* Last, so that it is never these that do not fit. */
    fingerprints_add_all(&qualified, &component->qualified);
    return qualified;
}

void node_add(Node *node, Device *device)
{
    node->devices = xreallocarray(node->devices, node->n_known + 1, sizeof(Device *));
    node->devices[node->n_known++] = device;
}

void node_remove(Node *node, Device *device)
{
    for (size_t i = 0; i < node->n_known; i++)
        if (node->devices[i] == device)
            node->devices[i] = node->devices[--node->n_known];
    device_free(device);
}

void node_rename(Node *node, Device *device, const char *id)
{
    KernelLog *log = &node->kernel_log;
    bool id_has_counts = false; /* left by a device that was forgotten; two would make one series */
    for (size_t i = 0; i < log->n_counts; i++)
        id_has_counts |= text_equal(log->counts[i].device, id);
    for (size_t i = 0; i < log->n_counts && !id_has_counts; i++)
        if (text_equal(log->counts[i].device, device->base.id))
            TEXT_COPY(log->counts[i].device, id);
    for (size_t i = 0; i < node->n_holds; i++)
        device_set_rename(&node->holds[i].devices, device->base.id, id);
    for (size_t i = 0; i < node->n_new_events; i++)
        if (text_equal(node->new_events[i].device, device->base.id))
            TEXT_COPY(node->new_events[i].device, id);
    workloads_rename_device(&node->workloads, device->base.id, id);
    TEXT_COPY(device->base.id, id);
}

TextList node_list_ids(const Node *node, const DeviceSet *set)
{
    TextList ids = device_set_copy(set).ids;
    for (size_t i = 0; set->whole_node && i < node->n_listed; i++)
        text_list_add(&ids, node->devices[i]->base.id);
    return ids;
}

static int compare_devices(const void *left, const void *right)
{
    const Device *a = *(Device *const *)left, *b = *(Device *const *)right;
    if (a->listed != b->listed)
        return a->listed ? -1 : 1;
    const int by_address = pci_compare(a->facts.pci, b->facts.pci);
    return by_address ? by_address : strverscmp(a->base.id, b->base.id);
}

void node_reindex(Node *node)
{
    if (node->n_known)
        qsort(node->devices, node->n_known, sizeof(Device *), compare_devices);
    node->n_listed = 0;
    while (node->n_listed < node->n_known && node->devices[node->n_listed]->listed) {
        node->devices[node->n_listed]->index = (uint32_t)node->n_listed;
        node->n_listed++;
    }
}

void node_add_event(Node *node, const Event *event)
{
    node->new_events = xreallocarray(node->new_events, node->n_new_events + 1, sizeof *event);
    node->new_events[node->n_new_events++] = *event;
}

static Source telemetry_source(const Node *node)
{
    Source source = {0};
    for (size_t i = 0; i < node->n_listed && source.state != SOURCE_DOWN; i++) {
        const Device *device = node->devices[i];
        const char *trouble = device->sensing.latest.trouble;
        if (!device->sensing.taken.boot_usec || !device_is_monitored(device))
            continue;
        source = (Source){"telemetry", *trouble ? SOURCE_DOWN : SOURCE_UP, .is_icd = false};
        if (*trouble)
            TEXT_FORMAT(source.message, "%s: %s", device->base.id, trouble);
    }
    return source;
}

Source *node_list_sources(const Node *node, size_t *ret_count)
{
    const Source others[] = {node->kernel_log.source, telemetry_source(node)};
    Source *all = xcalloc(node->n_sources + ARRAY_SIZE(others), sizeof *all);
    size_t count = 0;
    bool has_kfd = false;
    for (const Source *s = node->sources; s && s < node->sources + node->n_sources; s++) {
        has_kfd |= text_equal(s->name, SOURCE_KFD) && s->state == SOURCE_UP;
        /* libhsa comes next and only stands in for KFD, so nothing is lost without it. */
        if (!(has_kfd && text_equal(s->name, SOURCE_HSA) && s->state == SOURCE_DOWN))
            all[count++] = *s;
    }
    for (size_t i = 0; i < count; i++) /* the inventory goes on without it, but it has not failed */
        if (text_equal(all[i].message, NOT_ASKED_IN_PAUSE))
            all[i].state = SOURCE_PENDING;
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        if (*others[i].name)
            all[count++] = others[i];
    *ret_count = count;
    return all;
}

size_t node_count_found(const Node *node)
{
    size_t found = 0;
    for (size_t i = 0; i < node->n_listed; i++)
        found += !node->devices[i]->gone && !facts_are_of_instance(&node->devices[i]->facts) &&
                 !device_has(node->devices[i], REASON_DISPLAY_ONLY);
    return found;
}

Status node_status(const Node *node)
{
    Status worst = component_status(node->self);
    for (size_t i = 0; i < node->n_listed; i++)
        if (device_has_status(node->devices[i]))
            worst = MAX(worst, component_status_shown(&node->devices[i]->base));
    return worst;
}

static uint64_t passed_usec(const Device *device)
{
    return device->base.probes[PROBE_CORRECTNESS].last_pass.boot_usec;
}

/* NULL if no monitored device has passed. */
static const Device *find_oldest_pass(const Node *node)
{
    const Device *oldest = NULL;
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        if (device_is_monitored(device) && passed_usec(device) &&
            (!oldest || passed_usec(device) < passed_usec(oldest)))
            oldest = device;
    }
    return oldest;
}

/* Whether "healthy" would suggest a more recent check than there has been. */
static bool is_pass_old(const Node *node, const Device *device, uint64_t age_usec)
{
    return age_usec > node->policy->max_age_usec || device_has(device, REASON_UNCHECKED) ||
           (device->activity >= ACTIVITY_BUSY &&
            age_usec > node->policy->probes[PROBE_CORRECTNESS].interval_usec);
}

/* The id of a port that has this reason of the node's. */
static const char *find_culprit(const Node *node, ReasonCode code)
{
    for (size_t i = 0; i < node->ports.count; i++)
        if (reason_stands(&node->ports.items[i]->base, code))
            return node->ports.items[i]->base.id;
    return NODE_ID;
}

void node_summary(const Node *node, Instant now, char *out, size_t size)
{
    size_t monitored = 0, healthy = 0, cpus = 0;
    ReasonCode worst = reason_worst(node->self);
    const char *culprit = find_culprit(node, worst);
    bool is_busy = false;
    for (size_t i = 0; i < node->n_listed; i++) {
        const Device *device = node->devices[i];
        if (!device_has_status(device))
            continue;
        monitored++;
        cpus += device->facts.type == DEVICE_CPU;
        healthy += component_status_shown(&device->base) == STATUS_HEALTHY;
        if (reason_worst_shown(&device->base) < worst) {
            worst = reason_worst_shown(&device->base);
            culprit = device->base.id;
            is_busy = device->activity == ACTIVITY_BUSY;
        }
    }

    text_format(out, size, "%zu of %zu device%s healthy", healthy, monitored,
                monitored == 1 ? "" : "s");
    if (worst < N_REASONS)
        text_format(out, size, "%s; %s: %s", out, culprit, reason_table[worst].code);
    if (worst == REASON_NOT_PROBED && is_busy && !node->policy->checks_when_busy)
        text_format(out, size, "%s, since it is in use (see probes.when_busy)", out);
    const Device *oldest = node->policy->once ? NULL : find_oldest_pass(node);
    const uint64_t age_usec = oldest ? now.boot_usec - passed_usec(oldest) : 0;
    if (oldest && (worst == REASON_UNCHECKED || is_pass_old(node, oldest, age_usec)))
        text_format(out, size, "%s; the oldest pass was %s ago", out,
                    format_duration(age_usec).text);
    if (cpus && cpus == monitored)
        text_format(out, size, "%s" SUMMARY_CPU_NOTE, out);
}
