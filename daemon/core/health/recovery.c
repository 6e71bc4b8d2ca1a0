#include "core/health/recovery.h"

#include "core/health/recurrence.h"
#include "core/schedule/schedule.h"

void recovery_require(Component *component, ReasonCode code, FaultSource source, const char *cause,
                      Instant now)
{
    const Fault *fault = fault_find(component, code, source);
    if (fault && !fault->awaits_pass)
        return;
    fault_raise(component, code, source, now, "%s", cause);
    /* A start that failed may succeed with no reset. */
    if (device_of(component) && code != REASON_REPLACE_REQUIRED && source != FROM_DRIVER_START)
        recurrence_note_report(device_of(component), source, now);
}

bool recovery_is_reset_flagged(const Device *device)
{
    const Fault *fault = fault_find(&device->base, REASON_RESET_REQUIRED, FROM_SENSORS);
    return fault && !fault->awaits_pass;
}

/* Returns whether it had any fault with that code. */
static bool await_pass(Component *component, ReasonCode code, uint64_t not_before_usec)
{
    for (size_t i = 0; i < component->n_faults; i++)
        if (component->faults[i].code == code) {
            component->faults[i].awaits_pass = true;
            component->faults[i].not_before_usec = not_before_usec;
        }
    return reason_stands(component, code);
}

static void take_pass(Component *component, uint64_t began_usec)
{
    for (size_t i = component->n_faults; i-- > 0;)
        if (component->faults[i].awaits_pass && component->faults[i].not_before_usec <= began_usec)
            fault_remove_at(component, i);
}

void recovery_waive_pass(Device *device)
{
    if (device_has(device, REASON_MIG))
        take_pass(&device->base, USEC_NEVER);
}

void recovery_reset_done(Device *device, Instant now)
{
    await_pass(&device->base, REASON_RESET_REQUIRED, now.boot_usec);
    if (!device_has(device, REASON_REBOOT_REQUIRED))
        recurrence_end_episode(device);
    schedule_check_soon(device);
    recovery_waive_pass(device);
}

/* Returns whether any fault awaits a pass for it. */
static bool note_reboot(Component *component)
{
    /* Expiry times are on the boot clock, which has started again. */
    faults_expire(component, (Instant){.boot_usec = USEC_NEVER});
    const bool needed_reset = await_pass(component, REASON_RESET_REQUIRED, 0);
    return await_pass(component, REASON_REBOOT_REQUIRED, 0) || needed_reset;
}

void recovery_new_boot(Node *node)
{
    node->kernel_log.position = (LogPosition){0};
    note_reboot(node->self);
    EACH_PORT (port, node) { /* its state will show whether its adapter works again */
        note_reboot(&port->base);
        reason_drop(&port->base, REASON_REBOOT_REQUIRED);
    }
    for (size_t i = 0; i < node->n_known; i++) {
        Device *device = node->devices[i];
        recurrence_new_boot(device);
        if (note_reboot(&device->base)) /* even with `correctness` off */
            device->demand = DEMAND_SOON;
        if (device_has(device, REASON_MIG)) /* no pass will ever clear it */
            reason_drop(&device->base, REASON_HUNG);
    }
}

void recovery_await_probe(Device *device, const char *cause, Instant now)
{
    Fault *fault =
        fault_raise(&device->base, REASON_DRIVER_WARNING, PROBE_CORRECTNESS, now, "%s", cause);
    fault->awaits_pass = true;
    fault->not_before_usec = now.boot_usec;
    schedule_check_soon(device);
    recovery_waive_pass(device);
}

void recovery_confirm(Node *node, Device *device, uint64_t began_usec)
{
    take_pass(&device->base, began_usec);
    take_pass(node->self, began_usec);
    if (!device_has(device, REASON_RESET_REQUIRED) && !device_has(device, REASON_REBOOT_REQUIRED))
        recurrence_end_episode(device);
}

void recovery_keep_probing(Device *device, uint64_t began_usec)
{
    for (size_t i = 0; i < device->base.n_faults; i++)
        if (device->base.faults[i].not_before_usec > began_usec)
            schedule_check_soon(device);
}
