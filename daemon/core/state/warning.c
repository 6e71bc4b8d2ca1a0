#include "core/state/warning.h"

#include "core/state/selector.h"

#define HOOK_REPORT_USEC USEC_PER_HOUR

const char *const warning_names[N_WARNING_CODES] = {"check_not_running", "drain_budget_spent",
                                                    "drain_failed",      "setting_unused",
                                                    "no_minimums",       "notify_failed"};

static Warning *add(Warnings *warnings, WarningCode code)
{
    warnings->items = xreallocarray(warnings->items, warnings->count + 1, sizeof(Warning));
    Warning *warning = &warnings->items[warnings->count++];
    warning->code = code;
    return warning;
}

/* One warning for the whole setting, since a fleet's shared list may name thousands of cards. */
static void add_unmatched(Warnings *warnings, const Node *node, const char *setting,
                          const TextList *selectors)
{
    AUTO_TEXT_LIST TextList unmatched = {0};
    for (size_t i = 0; node->ready && i < selectors->count; i++)
        if (selectors_find_unmatched(&(TextList){&selectors->items[i], 1}, node))
            text_list_add(&unmatched, selectors->items[i]);
    if (unmatched.count == 0)
        return;
    AUTO_FREE char *names = text_list_join(&unmatched, "\", \"");
    Warning *warning = add(warnings, WARNING_SETTING_UNUSED);
    TEXT_FORMAT(warning->message,
                "%s: no device matches \"%.380s\"; gpuwatchctl devices lists them", setting, names);
}

static void add_unmatched_ports(Warnings *warnings, const Node *node)
{
    const TextList *excluded = &node->policy->excluded_ports;
    AUTO_TEXT_LIST TextList unmatched = {0};
    for (size_t i = 0; node->ports.is_read && i < excluded->count; i++) {
        bool matches = false;
        for (size_t j = 0; j < node->ports.count; j++)
            matches |= port_has_name(&node->ports.items[j]->facts, excluded->items[i]);
        if (!matches)
            text_list_add(&unmatched, excluded->items[i]);
    }
    AUTO_FREE char *names = text_list_join(&unmatched, "\", \"");
    if (unmatched.count) {
        Warning *warning = add(warnings, WARNING_SETTING_UNUSED);
        TEXT_FORMAT(warning->message,
                    "ports.exclude: no port matches \"%.380s\"; gpuwatchctl ports lists them",
                    names);
    }
    if (node->policy->expected_ports && node->policy->telemetry_usec == USEC_NEVER) {
        Warning *warning = add(warnings, WARNING_SETTING_UNUSED);
        TEXT_COPY(warning->message,
                  "ports.expect is set, but no port is read while telemetry.interval is off");
    }
}

/* Of a probe that the node runs itself. Such a result raises no fault, and tests nothing. */
static bool shows_nothing(const Node *node, ProbeId probe)
{
    const Result *last = &node->self->probes[probe].last;
    if (last->outcome == OUTCOME_FAIL)
        return qualification_blames_software(&node->self->qualified, last->fingerprint,
                                             mismatch_read(last->evidence).is_systematic);
    return last->outcome == OUTCOME_ERROR
               ? last->blame == BLAME_SETUP
               : last->outcome == OUTCOME_UNSUPPORTED && probe_spec(probe)->scope == SCOPE_HOST;
}

static void add_checks_not_running(Warnings *warnings, const Node *node)
{
    for (ProbeId probe = 0; probe < N_PROBES && !node->policy->once; probe++) {
        if (!node_schedules(node, node->self, probe) || !shows_nothing(node, probe))
            continue;
        Warning *warning = add(warnings, WARNING_CHECK_NOT_RUNNING);
        TEXT_FORMAT(warning->message, "%s: %s", node_probe_name(node, probe),
                    node->self->probes[probe].last.message);
    }
}

/* An acceptance run says this itself, for each device. */
static void add_no_minimums(Warnings *warnings, const Node *node)
{
    const Minimums *minimums = &node->policy->minimums;
    for (size_t i = 0; minimums->count && node->ready && !node->policy->once && i < node->n_listed;
         i++) {
        const Device *device = node->devices[i];
        if (!device_is_monitored(device) || facts_are_of_instance(&device->facts) ||
            minimums_have_section_for(minimums, &device->facts))
            continue;
        AUTO_FREE char *headings = text_list_join(&minimums->headings, "], [");
        Warning *warning = add(warnings, WARNING_NO_MINIMUMS);
        TEXT_FORMAT(warning->message,
                    "health.minimums: no section matches \"%s\", so it has no floors; the sections "
                    "are [%s]",
                    device->facts.name, headings);
        return;
    }
}

Warnings warnings_list(const Node *node)
{
    const Policy *policy = node->policy;
    Warnings warnings = {0};
    if (node->hook.state != HOOK_OK) {
        Warning *warning =
            add(&warnings, node->hook.state == HOOK_OVER_BUDGET ? WARNING_DRAIN_BUDGET_SPENT
                                                                : WARNING_DRAIN_FAILED);
        TEXT_COPY(warning->message, node->hook.message);
    }

    for (size_t i = 0; i < MAX_RECEIVERS; i++)
        if (*node->notify_errors[i]) {
            Warning *warning = add(&warnings, WARNING_NOTIFY_FAILED);
            TEXT_COPY(warning->message, node->notify_errors[i]);
        }

    add_checks_not_running(&warnings, node);
    add_unmatched(&warnings, node, "devices.include", &policy->include);
    add_unmatched(&warnings, node, "devices.exclude", &policy->exclude);
    add_unmatched_ports(&warnings, node);
    add_no_minimums(&warnings, node);
    for (size_t i = 0; i < policy->commands.count; i++) {
        AUTO_FREE char *setting = xasprintf("command.%s.devices", policy->commands.items[i]);
        add_unmatched(&warnings, node, setting, &policy->probes[PROBE_COMMAND + i].devices);
    }
    const ProbeId rating = probe_that_rates_device();
    if (policy->min_gflops > 0 && policy->probes[rating].interval_usec == USEC_NEVER) {
        Warning *warning = add(&warnings, WARNING_SETTING_UNUSED);
        TEXT_FORMAT(warning->message,
                    "health.min_gflops is set, but the %s probe that it judges is off",
                    probe_spec(rating)->name);
    }
    return warnings;
}

bool warnings_note_hook(Node *node, HookState state, const char *message, Instant now)
{
    HookReport *hook = &node->hook;
    const bool is_change =
        state != hook->state || (state != HOOK_OK && !text_equal(message, hook->message));
    *hook = (HookReport){state, .expires_usec = now.boot_usec + HOOK_REPORT_USEC};
    TEXT_COPY(hook->message, message);
    return is_change;
}

uint64_t warnings_expire(Node *node, Instant now)
{
    if (now.boot_usec >= node->hook.expires_usec)
        node->hook.state = HOOK_OK;
    return node->hook.state == HOOK_OK ? USEC_NEVER : node->hook.expires_usec;
}
