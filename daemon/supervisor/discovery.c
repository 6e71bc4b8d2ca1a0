#include "supervisor/discovery.h"

#include "base/clock.h"
#include "base/timer.h"
#include "core/inventory/inventory.h"
#include "core/schedule/hold.h"
#include "sysinfo/driver_scan.h"

/* Ids are best given with every source heard from, but a hung one must not hold up the others. */
#define PATIENCE_USEC (5 * USEC_PER_SEC)
#define MAX_RESCANS_SKIPPED 15
#define MAX_DEVICES 1024

typedef struct DeviceList {
    DeviceFacts *items;
    size_t count;
} DeviceList;

/* An ICD, or one of the vendors' own interfaces. */
typedef struct Lister {
    struct Lister *next;
    Discovery *discovery;
    Source source;
    DeviceList devices, incoming;
    Child *child;
    bool stuck, awaited;
    bool again;             /* something changed while its worker was running */
    uint32_t skip, backoff; /* in rescans */
} Lister;

struct Discovery {
    const Launcher *launcher;
    const Settings *settings;
    Node *node;
    void (*changed)(void *context);
    void *context;
    DriverScan scan;
    Lister *listers; /* every one ever seen, since a removed one's worker may linger */
    sd_event_source *rescan, *patience;
    bool is_waiting; /* for lists that were asked together, with `patience` running */
    bool impatient, cancelled, paused;
};

static void list_add(DeviceList *list, const DeviceFacts *facts)
{
    list->items = xreallocarray(list->items, list->count + 1, sizeof *facts);
    list->items[list->count++] = *facts;
}

static void list_clear(DeviceList *list)
{
    free(list->items);
    *list = (DeviceList){0};
}

static Lister *lister_named(Discovery *discovery, const char *name)
{
    Lister **link = &discovery->listers;
    while (*link && !text_equal((*link)->source.name, name))
        link = &(*link)->next;
    if (!*link) {
        *link = xcalloc(1, sizeof **link);
        (*link)->discovery = discovery;
        TEXT_COPY((*link)->source.name, name);
    }
    return *link;
}

/* NULL for a source that is no ICD. */
static const char *library_of(const Discovery *discovery, const char *name)
{
    const DriverScan *scan = &discovery->scan;
    const int i =
        name_lookup((const char *const *)scan->sources.items, scan->libraries.count, name);
    return i < 0 ? NULL : scan->libraries.items[i];
}

const char *discovery_library(const Discovery *discovery, const char *icd)
{
    const char *library = library_of(discovery, icd);
    return library ? library : "";
}

static void apply(Discovery *discovery)
{
    const DriverScan *scan = &discovery->scan;
    AUTO_FREE Source *sources = xcalloc(scan->sources.count, sizeof *sources);
    DeviceList devices = {0}, units = {0};
    bool complete = true;
    for (size_t i = 0; i < scan->sources.count; i++) {
        const Lister *lister = lister_named(discovery, scan->sources.items[i]);
        sources[i] = lister->source;
        sources[i].is_icd = i < scan->libraries.count;
        complete &= !lister->awaited;
        for (size_t j = 0; j < lister->devices.count; j++)
            list_add(source_is_runtime(&sources[i]) ? &devices : &units, &lister->devices.items[j]);
    }
    if (complete || discovery->impatient) {
        discovery->is_waiting = false;
        const Inventory inventory = {
            .sources = sources,
            .n_sources = scan->sources.count,
            .devices = devices.items,
            .n_devices = devices.count,
            .bus = scan->bus.cards,
            .n_bus = scan->bus.count,
            .has_bus = scan->bus.exists,
            .non_gpus = scan->bus.non_gpus,
            .n_non_gpus = scan->bus.n_non_gpus,
            .units = units.items,
            .n_units = units.count,
            .grant = scan->grant,
            .place = scan->place,
            .has_gpu_file = scan->has_gpu_file,
            .is_tegra = scan->is_tegra,
        };
        inventory_apply(discovery->node, &inventory, clock_now());
        discovery->changed(discovery->context);
    }
    list_clear(&devices);
    list_clear(&units);
}

/* Lists made at different times may not fit together, so those asked together are applied so.
 * Asking again does not lengthen the wait, or a cause that stays until then could put it off for
 * ever. */
static void await(Lister *lister)
{
    Discovery *discovery = lister->discovery;
    lister->awaited = true;
    if (discovery->is_waiting)
        return;
    discovery->is_waiting = true;
    discovery->impatient = false;
    timer_start(discovery->patience, PATIENCE_USEC);
}

static void conclude_as(Lister *lister, SourceState state, RuntimeFault fault, const char *message)
{
    if (state == SOURCE_DOWN && !text_equal(lister->source.message, message))
        log_warning("%s: %s", lister->source.name, message);
    else if (state == SOURCE_UP && lister->source.state == SOURCE_DOWN)
        log_info("%s: it works again", lister->source.name);
    lister->awaited = lister->again && lister->awaited;
    lister->source.state = state;
    lister->source.runtime_fault = fault;
    TEXT_COPY(lister->source.message, message);

    list_clear(&lister->devices);
    if (state == SOURCE_DOWN)
        list_clear(&lister->incoming);
    lister->devices = lister->incoming;
    lister->incoming = (DeviceList){0};
    apply(lister->discovery);
}

/* With no word from the source, what it last said of its runtime stands. */
static void conclude(Lister *lister, SourceState state, const char *message)
{
    conclude_as(lister, state, lister->source.runtime_fault, message);
}

static void on_message(Message *message, void *context)
{
    Lister *lister = context;
    if (message->kind == MESSAGE_DEVICE && lister->incoming.count < MAX_DEVICES) {
        TEXT_COPY(message->device.icd, lister->source.name);
        list_add(&lister->incoming, &message->device);
    } else if (message->kind == MESSAGE_LISTED)
        conclude_as(lister, message->listed.ok ? SOURCE_UP : SOURCE_DOWN,
                    message->listed.runtime_fault, message->listed.text);
}

static void on_failed(Result *result, void *lister)
{
    conclude(lister, SOURCE_DOWN, result->message);
}

static void on_stuck(void *context)
{
    Lister *lister = context;
    lister->stuck = true;
    conclude(lister, SOURCE_DOWN,
             "a worker is stuck in the driver and cannot be killed; it may take a GPU reset or a "
             "reboot to list its devices again");
}

static void list_devices(Lister *lister);

static void on_gone(void *context)
{
    Lister *lister = context;
    child_free(lister->child);
    lister->child = NULL;
    lister->stuck = false;
    if (lister->again)
        list_devices(lister);
    lister->discovery->changed(lister->discovery->context);
}

static void list_devices(Lister *lister)
{
    static const ChildHooks hooks = {on_message, on_failed, on_stuck, on_gone, NULL};
    Discovery *discovery = lister->discovery;
    const char *name = lister->source.name, *library = library_of(discovery, name);
    lister->again = lister->child != NULL;
    if (lister->child || discovery->cancelled ||
        !text_list_contains(&discovery->scan.sources, name))
        return;
    if (discovery->paused) {
        /* With no list to go by, the bus tells which remembered devices are still there. */
        if (lister->source.state == SOURCE_PENDING || lister->awaited)
            conclude(lister, SOURCE_DOWN, NOT_ASKED_IN_PAUSE);
        return;
    }
    if (library && !*library) {
        conclude(
            lister, SOURCE_DOWN,
            "the file is unreadable or empty; remove it, or reinstall the package that it is from");
        return;
    }
    const ChildOrder order = {
        .name = name,
        .library = library ? library : "",
        .arguments = TEXTS("discover", library ? "opencl" : name),
        .last_message = MESSAGE_LISTED,
        .hooks = &hooks,
        .context = lister,
    };
    lister->child = child_start(discovery->launcher, &order);
}

/* Returns whether anything has changed, in which case every source is being asked again. */
static bool rescan(Discovery *discovery)
{
    DriverScan *scan = &discovery->scan;
    const uint64_t before = scan->fingerprint;
    driver_scan_clear(scan);
    *scan = driver_scan_take(&discovery->launcher->libraries);
    if (scan->fingerprint == before)
        return false;
    for (size_t i = 0; i < scan->search.skipped.count; i++)
        log_warning("%s", scan->search.skipped.items[i]);

    for (size_t i = 0; i < scan->sources.count; i++)
        await(lister_named(discovery, scan->sources.items[i]));
    for (size_t i = 0; i < scan->sources.count; i++) {
        Lister *lister = lister_named(discovery, scan->sources.items[i]);
        lister->skip = lister->backoff = 0;
        list_devices(lister);
    }
    if (scan->sources.count == 0)
        apply(discovery);
    return true;
}

void discovery_recheck(Discovery *discovery, const char *icd)
{
    const DriverScan *scan = &discovery->scan;
    if (discovery->settings->policy.once || rescan(discovery) || discovery->paused)
        return;
    for (size_t i = 0; i < scan->sources.count; i++)
        if (i >= scan->libraries.count || text_equal(scan->sources.items[i], icd)) {
            Lister *lister = lister_named(discovery, scan->sources.items[i]);
            await(lister);
            list_devices(lister);
        }
}

/* A driver can come back, or a permission be granted, with no sign in the driver scan. */
static void retry_if_in_doubt(Lister *lister)
{
    if (!inventory_doubts(lister->discovery->node, lister->source.name))
        lister->skip = lister->backoff = 0;
    else if (lister->skip > 0)
        lister->skip--;
    else if (!lister->child) {
        lister->skip = lister->backoff;
        lister->backoff = MIN(2 * lister->backoff + 1, MAX_RESCANS_SKIPPED);
        list_devices(lister);
    }
}

static int on_rescan(sd_event_source *source, uint64_t usec, void *context)
{
    (void)usec;
    Discovery *discovery = context;
    const Settings *settings = discovery->settings;
    if (!rescan(discovery))
        for (Lister *lister = discovery->listers; lister; lister = lister->next)
            retry_if_in_doubt(lister);
    if (!settings->policy.once && settings->rescan_usec != USEC_NEVER)
        timer_start(source, settings->rescan_usec);
    return 0;
}

static int on_patience(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    Discovery *discovery = context;
    discovery->impatient = true;
    apply(discovery);
    return 0;
}

Discovery *discovery_start(const Launcher *launcher, const Settings *settings, Node *node,
                           void (*changed)(void *context), void *context)
{
    Discovery *discovery = xcalloc(1, sizeof *discovery);
    *discovery = (Discovery){
        .launcher = launcher,
        .settings = settings,
        .node = node,
        .changed = changed,
        .context = context,
        .paused = holds_have_pause(node),
        .rescan = timer_new(launcher->event, CLOCK_MONOTONIC, on_rescan, discovery),
        .patience = timer_new(launcher->event, CLOCK_MONOTONIC, on_patience, discovery),
    };
    timer_start(discovery->rescan, 0);
    return discovery;
}

void discovery_reconfigure(Discovery *discovery)
{
    if (discovery->scan.fingerprint)
        apply(discovery);
    timer_start(discovery->rescan, 0);
}

bool discovery_is_working(const Discovery *discovery)
{
    for (const Lister *lister = discovery->listers; lister; lister = lister->next)
        if (lister->child && !lister->stuck)
            return true;
    return false;
}

bool discovery_has_workers(const Discovery *discovery)
{
    for (const Lister *lister = discovery->listers; lister; lister = lister->next)
        if (lister->child)
            return true;
    return false;
}

void discovery_set_paused(Discovery *discovery, bool paused)
{
    if (discovery->paused == paused)
        return;
    discovery->paused = paused;
    if (!paused) {
        discovery->scan.fingerprint = 0;
        rescan(discovery);
        return;
    }
    for (Lister *lister = discovery->listers; lister; lister = lister->next)
        if (lister->child) {
            child_cancel(lister->child);
            list_clear(&lister->incoming);
            lister->again = true;
        }
}

void discovery_cancel(Discovery *discovery)
{
    discovery->cancelled = true;
    for (Lister *lister = discovery->listers; lister; lister = lister->next)
        if (lister->child)
            child_cancel(lister->child);
}

void discovery_free(Discovery *discovery)
{
    while (discovery->listers) {
        Lister *lister = discovery->listers;
        discovery->listers = lister->next;
        child_free(lister->child);
        list_clear(&lister->devices);
        list_clear(&lister->incoming);
        free(lister);
    }
    sd_event_source_disable_unref(discovery->rescan);
    sd_event_source_disable_unref(discovery->patience);
    driver_scan_clear(&discovery->scan);
    free(discovery);
}
