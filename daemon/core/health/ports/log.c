#include "core/health/ports/log.h"

/* A port that is not in use has no cable to speak of, and its adapter matters only if it dies. */
bool port_log_concerns(const Node *node, const KernelLine *line, const Port *port)
{
    return pci_equal(line->pci, port->facts.pci) && port_is_watched(port, node->policy) &&
           (port->is_expected || line->class > LINE_WARN || (line->flags & RULE_QUERY_REFUSED));
}

static void warn(Port *port, const LoggedLine *entry)
{
    fault_warn(&port->base, REASON_DRIVER_WARNING, FROM_KERNEL_LOG, entry->logged, "port %s: %s",
               port->base.id, entry->message);
}

void port_log_apply(Port *port, const LoggedLine *entry)
{
    const KernelLine *line = &entry->line;
    const bool is_dead = reason_stands(&port->base, REASON_REBOOT_REQUIRED);
    if (line->flags & RULE_QUERY_REFUSED)
        port->watch.refused_usec = entry->logged.boot_usec;
    else if (line->flags & RULE_LINK_DROP)
        port->watch.logged_drops += entry->logged.boot_usec >= port->watch.read_usec;
    else if (line->class == LINE_RECOVERED && is_dead) {
        reason_drop(&port->base, REASON_REBOOT_REQUIRED);
        warn(port, entry);
    } else if (line->class == LINE_WARN || (line->class == LINE_REBOOT && !port->is_expected))
        warn(port, entry);
    else if (line->class == LINE_REBOOT && !is_dead) /* the first line has the cause */
        fault_raise(&port->base, REASON_REBOOT_REQUIRED, FROM_KERNEL_LOG, entry->logged,
                    "the adapter of port %s has stopped working: %s", port->base.id,
                    entry->message);
}
