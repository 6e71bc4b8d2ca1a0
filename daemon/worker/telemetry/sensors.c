#include "worker/telemetry/sensors.h"

#include "base/sysfs.h"
#include "worker/telemetry/confidential.h"
#include "worker/telemetry/nvml.h"
#include "worker/telemetry/query_guard.h"

#define FULL_LOAD 0.9   /* the utilisation from which a job is taken to keep the link awake */
#define SECOND_LOOKS 10 /* the driver averages the load over up to a second */
#define LOOK_USEC (200 * USEC_PER_MSEC)

struct Sensors {
    SensorQuery query;
    DeviceFacts device;
    char *folder;
    bool reads_flash; /* at its first thorough reading */
    bool profiles;    /* in a telemetry job */
    QueryGuard guard;
    Nvml *library; /* started at first need, since that alone wakes the card */
    Nvml *nvml;    /* the same, with this device open */
};

DeviceFacts *device_list_add(DeviceList *list, uint32_t vendor_id)
{
    list->items = xreallocarray(list->items, list->count + 1, sizeof *list->items);
    DeviceFacts *facts = &list->items[list->count];
    *facts = (DeviceFacts){.ordinal = (uint32_t)list->count++, .vendor_id = vendor_id};
    TEXT_COPY(facts->vendor, pci_vendor_name(vendor_id));
    return facts;
}

Sensors *sensors_new(Roots roots, const DeviceOrder *order)
{
    if (!facts_have_sensors(&order->facts))
        return NULL;
    Sensors *sensors = xcalloc(1, sizeof *sensors);
    sensors->folder =
        xasprintf("%s/bus/pci/devices/%s", roots.sysfs, pci_format(order->facts.pci).text);
    sensors->device = order->facts;
    sensors->query = (SensorQuery){roots, &sensors->device, sensors->folder,
                                   .discount_load = order->discount_load};
    sensors->reads_flash = order->reads_flash;
    sensors->profiles = order->profiles;
    sensors->guard = query_guard_make(QUERY_LIMIT_USEC, order->left_out);
    return sensors;
}

void sensors_free(Sensors *sensors)
{
    if (!sensors || query_guard_has_threads(&sensors->guard)) /* which may yet return */
        return;
    free(sensors->nvml);
    free(sensors->library);
    free(sensors->folder);
    free(sensors);
}

void sensors_expect_memory(Sensors *sensors, uint64_t bytes)
{
    sensors->query.our_bytes = bytes;
}

static void read_sources(const SensorQuery *query, Readings *readings, const void *nvml)
{
    readings->under_load = query->under_load;
    if (query->device->vendor_id == PCI_VENDOR_NVIDIA)
        nvml_read(nvml, query, readings);
    else {
        (query->device->vendor_id == PCI_VENDOR_AMD ? amdgpu_read : intel_read)(query, readings);
        if (!readings->known)
            TEXT_FORMAT(
                readings->trouble,
                "no sensor answers in %s; the driver is not loaded, or is resetting the card",
                query->folder);
    }
    if (facts_are_of_instance(query->device)) /* the link is its card's */
        return;
    if (query->thorough)
        pcie_read_errors(query, readings);
    if (query->thorough && !query->discount_load)
        readings->under_load = readings_get(readings, GAUGE_UTILIZATION) >= FULL_LOAD;
    if (readings->under_load)
        pcie_read_link(query, readings);
}

static bool is_asleep(const Sensors *sensors)
{
    return text_equal(sysfs_text(sensors->folder, "power/runtime_status").text, "suspended");
}

static bool needs_nvml(const Sensors *sensors)
{
    return sensors && sensors->device.vendor_id == PCI_VENDOR_NVIDIA && !sensors->library;
}

void sensors_start_together(Sensors *const *all, size_t count)
{
    const Nvml *started = NULL;
    for (size_t i = 0; i < count; i++) {
        Sensors *sensors = all[i];
        if (needs_nvml(sensors) && !is_asleep(sensors) && !pcie_is_off_bus(&sensors->query) &&
            !confidential_forbids_opening(sensors->query.roots))
            started = sensors->library = started ? nvml_copy(started) : nvml_start();
    }
}

static Readings read_once(Sensors *sensors, Moment moment)
{
    SensorQuery *query = &sensors->query;
    query->thorough = moment == MOMENT_TELEMETRY;
    query->profiles = moment == MOMENT_TELEMETRY && sensors->profiles;
    query->context_open = moment >= MOMENT_DURING_PROBE;
    query->looks_again = moment == MOMENT_BEFORE_PROBE;
    query->under_load = moment == MOMENT_UNDER_LOAD;
    if (is_asleep(sensors)) {
        if (moment == MOMENT_TELEMETRY)
            return (Readings){.asleep = true, .occupancy = OCCUPANCY_FREE};
        query->thorough = moment == MOMENT_BEFORE_PROBE; /* telemetry never gets to */
        query->discount_load = true; /* a card that has just been woken shows a false load */
    }
    query->reads_flash = query->thorough && sensors->reads_flash;

    if (!query->context_open && pcie_is_off_bus(query)) /* its driver would only hang */
        return (Readings){.off_bus = true, .trouble = "it no longer answers on the PCI bus"};

    if (needs_nvml(sensors) && confidential_forbids_opening(query->roots))
        return (Readings){
            .needs_persistence = true, .library_is_down = true, .trouble = CONFIDENTIAL_ADVICE};

    /* These two have no limit but the worker's. */
    if (needs_nvml(sensors))
        sensors->library = nvml_start();
    if (sensors->library && !sensors->nvml)
        sensors->nvml = nvml_open(sensors->library, query->device);
    return query_guard_read(&sensors->guard, query, read_sources, sensors->nvml);
}

Readings sensors_read(Sensors *sensors, Moment moment)
{
    Readings readings = read_once(sensors, moment);
    for (int i = 0; sensors->query.looks_again && readings.has_only_load && i < SECOND_LOOKS; i++) {
        usleep(LOOK_USEC);
        readings = read_once(sensors, moment);
    }
    return readings;
}
