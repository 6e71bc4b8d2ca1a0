#include "core/health/pcie.h"

#include "core/health/corrected_errors.h"
#include "core/health/recovery.h"
#include "core/health/recurrence.h"
#include "core/schedule/schedule.h"

#include <math.h>

#define NARROW_LINKS_TO_RAISE 2

/* A card also reads as all ones in the middle of a planned reset. So one that answers again may
 * pass, and it takes two readings to count towards `recurring_fault`. */
static void judge_presence(Device *device, const Readings *readings, Instant now)
{
    Fault *fault = fault_find(&device->base, REASON_REBOOT_REQUIRED, FROM_PCIE);
    if (readings->off_bus && fault && !fault->awaits_pass)
        recurrence_note_report(device, FROM_PCIE, now);
    else if (readings->off_bus)
        fault_raise(&device->base, REASON_REBOOT_REQUIRED, FROM_PCIE, now,
                    "it no longer answers on the PCI bus; reboot, and if it recurs check its "
                    "power and seating");
    else if (fault && !fault->awaits_pass && readings->known && !*readings->trouble) {
        fault->awaits_pass = true;
        fault->not_before_usec = now.boot_usec;
        schedule_check_soon(device);
        recovery_waive_pass(device);
    }
}

void pcie_judge_errors(Device *device, const Readings *readings, Instant now)
{
    judge_presence(device, readings, now);
    const Readings *before = &device->sensing.totals;
    const double corrected = readings_growth(before, readings, GAUGE_PCIE_CORRECTED_ERRORS);
    if (corrected > 0)
        corrected_errors_count(device, FROM_PCIE, corrected, now.boot_usec, "its PCIe link", now);
    if (readings_growth(before, readings, GAUGE_PCIE_NONFATAL_ERRORS) > 0)
        fault_warn(&device->base, REASON_DRIVER_WARNING, FROM_PCIE, now,
                   "its PCIe path has had an uncorrectable error; if it recurs, reseat the card or "
                   "its riser");
    /* The log tells of the same error sooner, and of the recovery from it. */
    if (readings_growth(before, readings, GAUGE_PCIE_FATAL_ERRORS) > 0 &&
        !device->sensing.has_logged_pcie_fatal &&
        !fault_find(&device->base, REASON_RESET_REQUIRED, FROM_KERNEL_LOG))
        recovery_require(&device->base, REASON_RESET_REQUIRED, FROM_PCIE,
                         "its PCIe path has had a fatal error; reset the GPU, and if it recurs "
                         "reseat the card or its riser",
                         now);
    if (readings->known & GAUGE_BIT(GAUGE_PCIE_FATAL_ERRORS))
        device->sensing.has_logged_pcie_fatal = false;
}

typedef struct PcieRate {
    double speed, lanes;
} PcieRate;

/* For a guest, which cannot see the slot: the best that it or a sibling has done. */
static PcieRate best_seen(const Node *node, const Device *device)
{
    PcieRate best = {device->norms.pcie_speed, device->norms.pcie_lanes};
    for (size_t i = 0; i < node->n_listed && !device->norms.has_slower_pcie; i++)
        if (device_is_sibling(device, node->devices[i])) {
            best.speed = fmax(best.speed, node->devices[i]->norms.pcie_speed);
            best.lanes = fmax(best.lanes, node->devices[i]->norms.pcie_lanes);
        }
    return best;
}

/* Returns whether the gauge is below its maximum now. One that cannot be read stays as it was. */
static bool note_narrow(Degradation *seen, Gauge gauge, double value, double maximum)
{
    if (value < maximum)
        seen->narrow_gauges |= GAUGE_BIT(gauge);
    else if (value >= maximum)
        seen->narrow_gauges &= ~GAUGE_BIT(gauge);
    return value < maximum;
}

void pcie_judge_speed(const Node *node, Device *device, const Readings *load, Instant now)
{
    const PcieRate rate = {readings_get(load, GAUGE_LINK_SPEED),
                           readings_get(load, GAUGE_LINK_WIDTH)};
    device->norms.pcie_speed = fmax(device->norms.pcie_speed, rate.speed);
    device->norms.pcie_lanes = fmax(device->norms.pcie_lanes, rate.lanes);
    const PcieRate best = load->sees_slot ? (PcieRate){readings_get(load, GAUGE_LINK_MAX_SPEED),
                                                       readings_get(load, GAUGE_LINK_MAX_WIDTH)}
                                          : best_seen(node, device);

    const bool is_slow =
        note_narrow(&device->degradation, GAUGE_LINK_SPEED, rate.speed, best.speed);
    const bool is_narrow =
        note_narrow(&device->degradation, GAUGE_LINK_WIDTH, rate.lanes, best.lanes);
    /* A single run may have only this reading. A link's speed follows its load, but its width does
     * not. */
    const bool is_certain = node->policy->once && (is_narrow || node->policy->is_strict);
    char advice[MESSAGE_SIZE] = "reseat the card or its riser";
    if (!load->sees_slot && node->policy->once)
        TEXT_COPY(advice, "tell the host's owner");
    else if (!load->sees_slot)
        TEXT_FORMAT(advice,
                    "tell the host's owner, or accept it with gpuwatchctl clear %s --baseline",
                    device->base.id);
    if (!device->degradation.narrow_gauges) {
        device->sensing.narrow_links = 0;
        fault_drop(&device->base, REASON_LINK_DEGRADED, FROM_LOAD);
    } else if ((is_slow || is_narrow) &&
               (++device->sensing.narrow_links >= NARROW_LINKS_TO_RAISE || is_certain))
        fault_raise(&device->base, REASON_LINK_DEGRADED, FROM_LOAD, now,
                    "under load its PCIe path runs at %g GT/s x%g, and %s %g GT/s x%g; %s",
                    rate.speed / 1e9, rate.lanes,
                    load->sees_slot ? "can do" : "it or a sibling has done", best.speed / 1e9,
                    best.lanes, advice);
    fault_renew(&device->base, REASON_LINK_DEGRADED, FROM_LOAD, now);
}
