#include "supervisor/discovery.h"

#include "base/clock.h"
#include "base/timer.h"
#include "core/inventory.h"
#include "supervisor/survey.h"

/* Ids are best given with every ICD heard from, but a hung one must not hold up the others. */
#define PATIENCE_USEC (5 * USEC_PER_SEC)
#define MAX_RESCANS_SKIPPED 15
#define MAX_DEVICES 1024

typedef struct DeviceList {
    DeviceFacts *items;
    size_t count;
} DeviceList;

typedef struct Icd {
    struct Icd *next;
    Discovery *discovery;
    Runtime runtime;
    DeviceList devices, incoming;
    Child *child;
    bool stuck;
    bool again;             /* something changed while its worker was running */
    uint32_t skip, backoff; /* in rescans */
} Icd;

struct Discovery {
    const Launcher *launcher;
    const Settings *settings;
    Node *node;
    void (*changed)(void *context);
    void *context;
    Survey survey;
    Icd *icds; /* every one ever seen, since a removed one's worker may linger */
    sd_event_source *rescan, *patience;
    bool impatient, cancelled;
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

static Icd *icd_named(Discovery *discovery, const char *name)
{
    Icd **link = &discovery->icds;
    while (*link && !text_equal((*link)->runtime.icd, name))
        link = &(*link)->next;
    if (!*link) {
        *link = xcalloc(1, sizeof **link);
        (*link)->discovery = discovery;
        TEXT_COPY((*link)->runtime.icd, name);
    }
    return *link;
}

const char *discovery_library(const Discovery *discovery, const char *icd)
{
    const Survey *survey = &discovery->survey;
    const int i = name_lookup((const char *const *)survey->icds.items, survey->icds.count, icd);
    return i < 0 ? "" : survey->libraries.items[i];
}

static void apply(Discovery *discovery)
{
    const Survey *survey = &discovery->survey;
    AUTO_FREE Runtime *runtimes = xcalloc(survey->icds.count, sizeof *runtimes);
    DeviceList devices = {0};
    bool complete = true;
    for (size_t i = 0; i < survey->icds.count; i++) {
        const Icd *icd = icd_named(discovery, survey->icds.items[i]);
        runtimes[i] = icd->runtime;
        complete &= icd->runtime.state != RUNTIME_PENDING;
        for (size_t j = 0; j < icd->devices.count; j++)
            list_add(&devices, &icd->devices.items[j]);
    }
    if (complete || discovery->impatient) {
        const Inventory inventory = {runtimes,      survey->icds.count, devices.items,
                                     devices.count, survey->bus,        survey->n_bus};
        inventory_apply(discovery->node, &inventory, clock_now());
        discovery->changed(discovery->context);
    }
    list_clear(&devices);
}

static void conclude(Icd *icd, RuntimeState state, const char *message)
{
    if (state == RUNTIME_DOWN && !text_equal(icd->runtime.message, message))
        log_warning("%s: %s", icd->runtime.icd, message);
    else if (state == RUNTIME_UP && icd->runtime.state == RUNTIME_DOWN)
        log_info("%s: it works again", icd->runtime.icd);
    icd->runtime.state = state;
    TEXT_COPY(icd->runtime.message, message);

    list_clear(&icd->devices);
    if (state == RUNTIME_DOWN)
        list_clear(&icd->incoming);
    icd->devices = icd->incoming;
    icd->incoming = (DeviceList){0};
    apply(icd->discovery);
}

static void on_message(Message *message, void *context)
{
    Icd *icd = context;
    if (message->kind == MESSAGE_DEVICE && icd->incoming.count < MAX_DEVICES) {
        TEXT_COPY(message->device.icd, icd->runtime.icd);
        list_add(&icd->incoming, &message->device);
    } else if (message->kind == MESSAGE_LISTED)
        conclude(icd, message->listed.ok ? RUNTIME_UP : RUNTIME_DOWN, message->listed.text);
}

static void on_failed(Result *result, void *icd)
{
    conclude(icd, RUNTIME_DOWN, result->message);
}

static void on_stuck(void *context)
{
    Icd *icd = context;
    icd->stuck = true;
    conclude(icd, RUNTIME_DOWN,
             "a worker is stuck in the driver and cannot be killed; it may take a GPU reset or a "
             "reboot to list this ICD's devices again");
}

static void list_devices(Icd *icd);

static void on_gone(void *context)
{
    Icd *icd = context;
    child_free(icd->child);
    icd->child = NULL;
    icd->stuck = false;
    if (icd->again)
        list_devices(icd);
    icd->discovery->changed(icd->discovery->context);
}

static void list_devices(Icd *icd)
{
    static const ChildHooks hooks = {on_message, on_failed, on_stuck, on_gone};
    Discovery *discovery = icd->discovery;
    const char *name = icd->runtime.icd, *library = discovery_library(discovery, name);
    icd->again = icd->child != NULL;
    if (icd->child || discovery->cancelled || !text_list_contains(&discovery->survey.icds, name))
        return;
    if (!*library) {
        conclude(icd, RUNTIME_DOWN, "the file is unreadable or empty; reinstall the driver");
        return;
    }
    const ChildOrder order = {
        .name = name,
        .library = library,
        .arguments = (const char *const[]){"discover", NULL},
        .last_message = MESSAGE_LISTED,
        .hooks = &hooks,
        .context = icd,
    };
    icd->child = child_start(discovery->launcher, &order);
}

/* Returns whether anything has changed, in which case every ICD is being asked again. */
static bool resurvey(Discovery *discovery)
{
    Survey *survey = &discovery->survey;
    const uint64_t before = survey->fingerprint;
    survey_clear(survey);
    *survey = survey_take(discovery->settings->sysfs);
    if (survey->fingerprint == before)
        return false;

    for (size_t i = 0; i < survey->icds.count; i++) {
        Icd *icd = icd_named(discovery, survey->icds.items[i]);
        icd->skip = icd->backoff = 0;
        list_devices(icd);
    }
    if (survey->icds.count == 0)
        apply(discovery);
    return true;
}

void discovery_recheck(Discovery *discovery, const char *icd)
{
    if (!discovery->settings->policy.once && !resurvey(discovery))
        list_devices(icd_named(discovery, icd));
}

/* A driver can come back, or a permission be granted, with no sign in the survey. */
static void retry_if_in_doubt(Icd *icd)
{
    if (!inventory_doubts(icd->discovery->node, icd->runtime.icd))
        icd->skip = icd->backoff = 0;
    else if (icd->skip > 0)
        icd->skip--;
    else if (!icd->child) {
        icd->skip = icd->backoff;
        icd->backoff = MIN(2 * icd->backoff + 1, MAX_RESCANS_SKIPPED);
        list_devices(icd);
    }
}

static int on_rescan(sd_event_source *source, uint64_t usec, void *context)
{
    (void)usec;
    Discovery *discovery = context;
    const Settings *settings = discovery->settings;
    if (!resurvey(discovery))
        for (Icd *icd = discovery->icds; icd; icd = icd->next)
            retry_if_in_doubt(icd);
    if (!settings->policy.once && settings->rescan_usec != USEC_NEVER)
        timer_start(source, settings->rescan_usec);
    return 0;
}

static int on_patience(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    Discovery *discovery = context;
    discovery->impatient = true;
    if (!discovery->node->ready)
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
        .rescan = timer_new(launcher->event, CLOCK_MONOTONIC, on_rescan, discovery),
        .patience = timer_new(launcher->event, CLOCK_MONOTONIC, on_patience, discovery),
    };
    timer_start(discovery->rescan, 0);
    timer_start(discovery->patience, PATIENCE_USEC);
    return discovery;
}

bool discovery_is_working(const Discovery *discovery)
{
    for (const Icd *icd = discovery->icds; icd; icd = icd->next)
        if (icd->child && !icd->stuck)
            return true;
    return false;
}

void discovery_cancel(Discovery *discovery)
{
    discovery->cancelled = true;
    for (Icd *icd = discovery->icds; icd; icd = icd->next)
        if (icd->child)
            child_cancel(icd->child);
}

void discovery_free(Discovery *discovery)
{
    while (discovery->icds) {
        Icd *icd = discovery->icds;
        discovery->icds = icd->next;
        child_free(icd->child);
        list_clear(&icd->devices);
        list_clear(&icd->incoming);
        free(icd);
    }
    sd_event_source_disable_unref(discovery->rescan);
    sd_event_source_disable_unref(discovery->patience);
    survey_clear(&discovery->survey);
    free(discovery);
}
