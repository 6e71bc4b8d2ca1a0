#include "core/health/wear.h"

#include "core/health/corrected_errors.h"
#include "core/health/recovery.h"

#include <math.h>

/* A flag stands while its gauge is at `least` or above. */
typedef struct Flag {
    Gauge gauge;
    double least;
    const char *message;
} Flag;

static const Flag replace_flags[] = {
    {GAUGE_REMAP_FAILED, 1, "row remapping has failed; return the card"},
    {GAUGE_UNREPAIRABLE_MEMORY, 1, "it has bad memory that cannot be repaired; return the card"},
    {GAUGE_SRAM_THRESHOLD_EXCEEDED, 1,
     "its uncorrectable SRAM errors have passed the vendor's limit; return the card"},
};

static const Flag reset_flags[] = {
    {GAUGE_REMAP_PENDING, 1, "bad memory is waiting to be remapped; reset the GPU"},
    {GAUGE_REPAIR_PENDING, 1,
     "a memory channel or compute unit is waiting to be replaced by a spare; reset the GPU"},
};

/* NVIDIA's count starts again at a reset. Its driver contains a single error to the job that met
 * it. */
static const Flag nvidia_errors = {
    GAUGE_UNCORRECTED_ERRORS, 5,
    "it has had five or more uncorrectable memory errors since its last reset; reset the GPU"};

static bool is_set(const Flag *flag, const Readings *readings)
{
    return readings_get(readings, flag->gauge) >= flag->least;
}

static void judge_replace_flags(Device *device, const Readings *readings, Instant now)
{
    for (const Flag *flag = replace_flags; flag < replace_flags + ARRAY_SIZE(replace_flags); flag++)
        if (is_set(flag, readings))
            recovery_require(&device->base, REASON_REPLACE_REQUIRED, FROM_SENSORS, flag->message,
                             now);
    if (readings_get(readings, GAUGE_BAD_PAGES) >= readings_get(readings, GAUGE_BAD_PAGE_LIMIT))
        recovery_require(&device->base, REASON_REPLACE_REQUIRED, FROM_SENSORS,
                         "its bad memory pages have reached the vendor's limit; return the card",
                         now);
}

/* Returns whether the flag is set. */
static bool judge_reset_flag(Device *device, const Flag *flag, const Readings *readings,
                             Instant now)
{
    if (!is_set(flag, readings))
        return false;
    if (!*readings->trouble) /* or it is an error code, and the gauge may never be read again */
        device->sensing.reset_flags |= GAUGE_BIT(flag->gauge);
    recovery_require(&device->base, REASON_RESET_REQUIRED, FROM_SENSORS, flag->message, now);
    return true;
}

static void judge_reset_flags(Device *device, const Readings *readings, Instant now)
{
    static const Flag asked = {GAUGE_RECOVERY_ACTION, RECOVERY_RESET,
                               "the driver asks for a GPU reset"};
    const double action = readings_get(readings, GAUGE_RECOVERY_ACTION);
    bool any_is_set = false;
    for (size_t i = 0; i < ARRAY_SIZE(reset_flags); i++)
        any_is_set |= judge_reset_flag(device, &reset_flags[i], readings, now);
    if (action == RECOVERY_RESET || action == RECOVERY_DRAIN_AND_RESET)
        any_is_set |= judge_reset_flag(device, &asked, readings, now);
    if (device->facts.vendor_id == PCI_VENDOR_NVIDIA)
        any_is_set |= judge_reset_flag(device, &nvidia_errors, readings, now);

    /* A flag that cannot be read has not cleared. */
    uint64_t *flags = &device->sensing.reset_flags;
    const bool has_flags = readings->known & (GAUGE_BIT(GAUGE_REMAP_PENDING) |
                                              GAUGE_BIT(GAUGE_RECOVERY_ACTION) | *flags);
    if (!any_is_set && has_flags && (readings->known & *flags) == *flags && !*readings->trouble &&
        recovery_is_reset_flagged(device)) {
        *flags = 0;
        recovery_reset_done(device, now);
    }
}

/* AMD's totals outlive resets, so only their growth is news. */
static void judge_counters(Device *device, const Readings *readings, Instant now)
{
    const Readings *before = &device->sensing.totals;
    const double corrected = readings_growth(before, readings, GAUGE_CORRECTED_ERRORS);
    if (corrected > 0)
        corrected_errors_count(device, FROM_COUNTERS, corrected, now.boot_usec, "its memory", now);
    if (readings_growth(before, readings, GAUGE_DEFERRED_ERRORS) > 0)
        fault_warn(
            &device->base, REASON_DRIVER_WARNING, FROM_COUNTERS, now,
            "it has found bad data in its memory, which no job has used yet; watch its bad pages");

    const double uncorrected = readings_get(readings, GAUGE_UNCORRECTED_ERRORS);
    if (device->facts.vendor_id != PCI_VENDOR_NVIDIA) {
        if (readings_growth(before, readings, GAUGE_UNCORRECTED_ERRORS) > 0)
            recovery_require(&device->base, REASON_RESET_REQUIRED, FROM_COUNTERS,
                             "it has had an uncorrectable hardware error; reset the GPU", now);
    } else if (uncorrected == 0)
        fault_drop(&device->base, REASON_DRIVER_WARNING, FROM_COUNTERS);
    else if (uncorrected > 0 && uncorrected != readings_get(before, GAUGE_UNCORRECTED_ERRORS))
        fault_warn(&device->base, REASON_DRIVER_WARNING, FROM_COUNTERS, now,
                   "uncorrectable memory errors since its last reset: %.0f; check the jobs that "
                   "ran, and reset it when it is free",
                   uncorrected);
}

static void judge_inforom(Device *device, const Readings *readings, Instant now)
{
    const double is_corrupt = readings_get(readings, GAUGE_INFOROM_CORRUPT);
    if (is_corrupt > 0)
        fault_raise(&device->base, REASON_DRIVER_WARNING, FROM_INFOROM, now,
                    "its InfoROM is corrupt, so its record of bad memory may be lost; ask the "
                    "vendor to reflash it");
    else if (is_corrupt == 0)
        fault_drop(&device->base, REASON_DRIVER_WARNING, FROM_INFOROM);
}

void wear_judge(Device *device, const Readings *readings, Instant now)
{
    judge_replace_flags(device, readings, now);
    if (readings_get(readings, GAUGE_RECOVERY_ACTION) == RECOVERY_REBOOT)
        recovery_require(&device->base, REASON_REBOOT_REQUIRED, FROM_SENSORS,
                         *readings->trouble ? readings->trouble : "the driver asks for a reboot",
                         now);
    judge_reset_flags(device, readings, now);
    judge_counters(device, readings, now);
    judge_inforom(device, readings, now);
}

/* Some models come with ECC off, and some sites turn it off everywhere to gain memory. */
void wear_judge_ecc_mode(const Node *node, Device *device, Instant now)
{
    const double is_on = readings_get(&device->sensing.latest, GAUGE_ECC_ENABLED);
    if (isnan(is_on))
        return;
    bool is_on_elsewhere = false;
    for (size_t i = 0; i < node->n_listed; i++)
        is_on_elsewhere |= device_is_sibling(device, node->devices[i]) &&
                           readings_get(&node->devices[i]->sensing.latest, GAUGE_ECC_ENABLED) > 0;
    const bool is_default = readings_get(&device->sensing.latest, GAUGE_ECC_DEFAULT) > 0;
    device->norms.has_ecc_off &= is_on == 0;
    if (is_on == 0 && !device->norms.has_ecc_off && (is_on_elsewhere || is_default))
        fault_raise(&device->base, REASON_DRIVER_WARNING, FROM_ECC_MODE, now,
                    "ECC is off, but %s; turn it on with nvidia-smi -e 1 and reset the GPU, or "
                    "accept it with gpuwatchctl clear %s --baseline",
                    is_on_elsewhere ? "on for its siblings" : "on by default for this model",
                    device->base.id);
    else
        fault_drop(&device->base, REASON_DRIVER_WARNING, FROM_ECC_MODE);
}
