#include "core/state/device.h"

#include "core/state/work.h"

#define LOAD_LAG_USEC (15 * USEC_PER_SEC) /* how long utilisation remembers our probe */

const char *const activity_names[N_ACTIVITIES] = {"idle", "probing", "busy", "held", "paused"};

Device *device_new(const char *id, const DeviceFacts *facts, Instant now)
{
    Device *device = xcalloc(1, sizeof *device);
    device->base.kind = COMPONENT_DEVICE;
    TEXT_COPY(device->base.id, id);
    device->facts = *facts;
    device->announced_status = STATUS_UNKNOWN;
    device_require_new_pass(device, now);
    return device;
}

Device *device_share(const Device *device, Device *earlier)
{
    if (earlier && component_equal(&device->base, &earlier->base, sizeof *device)) {
        earlier->base.sharers++;
        return earlier;
    }
    Device *copy = component_copy(&device->base, sizeof *device);
    copy->rerun.job = job_copy(&device->rerun.job);
    json_incref(copy->rerun.evidence);
    json_incref(copy->jobs.awaiting.newest);
    json_incref(copy->jobs.suspects.newest);
    return copy;
}

void device_free(Device *device)
{
    if (device->base.sharers-- > 0)
        return;
    device_cancel_rerun(device);
    json_decref(device->jobs.awaiting.newest);
    json_decref(device->jobs.suspects.newest);
    component_free(&device->base);
}

Status device_status(const Device *device)
{
    return component_status(&device->base);
}

bool device_is_monitored(const Device *device)
{
    return device->listed && device_status(device) != STATUS_UNMONITORED;
}

bool device_has_status(const Device *device)
{
    return device->listed && component_status_shown(&device->base) != STATUS_UNMONITORED;
}

bool device_is_sibling(const Device *device, const Device *other)
{
    return other->listed && !other->gone && !pci_equal(other->facts.pci, device->facts.pci) &&
           other != device && other->facts.vendor_id == device->facts.vendor_id &&
           text_equal(other->facts.name, device->facts.name);
}

bool device_has_sensors(const Device *device)
{
    return device->listed && !device->paused &&
           (device->present || device->card.pci.known || (device->facts.mig && !device->gone)) &&
           facts_have_sensors(&device->facts) && !device_has(device, REASON_EXCLUDED) &&
           !device_has(device, REASON_PASSED_THROUGH) && device->card.access != CARD_DENIED;
}

bool device_echoes_probe(const Device *device, Instant now)
{
    return device->probed_until_usec && now.boot_usec < device->probed_until_usec + LOAD_LAG_USEC;
}

uint64_t device_cannot_probe_usec(const Device *device, Instant now)
{
    if (!device_has(device, REASON_CANNOT_PROBE))
        return 0;
    return device->cannot_probe_usec +
           (device->activity < ACTIVITY_BUSY ? now.boot_usec - device->activity_since_usec : 0);
}

void device_update_activity(Device *device, Instant now)
{
    device->cannot_probe_usec = device_cannot_probe_usec(device, now);
    if (device->activity == ACTIVITY_IDLE)
        device->idle_unchecked_usec += now.boot_usec - device->activity_since_usec;
    device->activity = device->paused                                  ? ACTIVITY_PAUSED
                       : device->held                                  ? ACTIVITY_HELD
                       : device->sensing.occupancy == OCCUPANCY_IN_USE ? ACTIVITY_BUSY
                       : is_probing(&device->base)                     ? ACTIVITY_PROBING
                                                                       : ACTIVITY_IDLE;
    device->activity_since_usec = now.boot_usec;
}

void device_cancel_rerun(Device *device)
{
    job_clear(&device->rerun.job);
    json_decref(device->rerun.evidence);
    device->rerun = (Rerun){0};
}

void device_forget_readings(Device *device, Instant now)
{
    const Sensing *old = &device->sensing;
    device->sensing = (Sensing){.totals = old->totals,
                                .reset_flags = old->reset_flags,
                                .is_wanted = old->is_wanted,
                                .logged = old->logged,
                                .temperatures = old->temperatures};
    device->base.hold_off_usec = 0;
    /* Nor is the end of a foreign process waited for any longer. */
    device->after_job.is_owed &= device->after_job.used_usec == device->after_job.released_usec;
    fault_drop(&device->base, REASON_THROTTLED, FROM_SENSORS);
    fault_drop(&device->base, REASON_THROTTLED, FROM_FAN);
    reason_drop(&device->base, REASON_MEMORY_LEAKED);
    reason_drop(&device->base, REASON_SENSORS_SILENT);
    device_update_activity(device, now);
}

void device_require_new_pass(Device *device, Instant now)
{
    reason_drop(&device->base, REASON_STALE);
    fault_raise(&device->base, REASON_NOT_PROBED, FROM_DAEMON, now, AWAITING_PASS);
    device->activity_since_usec = device->new_pass_required_usec = now.boot_usec;
    device->idle_unchecked_usec = 0;
    device->inherits_pass = false;
    for (ProbeId probe = 0; probe < N_PROBES; probe++) {
        ProbeState *state = &device->base.probes[probe];
        if (probe_has(probe, PROBE_IS_LIGHT))
            state->due_usec = 0;
        state->passes = state->failures_in_row = state->execution_errors = 0;
        state->speed = (SpeedState){0};
    }
}
