#include "supervisor/reload.h"

#include "base/clock.h"
#include "config/secrets.h"
#include "core/inventory/reconfigure.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

static bool can_take(const Reloadable *running, const Settings *fresh, Error *error)
{
    if (!fresh->tls_cert != !running->secrets->certificate)
        return FAIL(error, "turning TLS on or off takes a restart");
    const char *command = reconfigure_obstacle(running->node, &fresh->policy);
    return !command ||
           FAIL(error, "[command.%s] is gone, but is running or in a run; reload once it has ended",
                command);
}

/* Leaves the old settings in `fresh`. */
static void take_settings(Reloadable *running, Settings *fresh)
{
    Settings *settings = &running->options->settings;
    AUTO_TEXT_LIST TextList fixed = settings_keep_fixed(fresh, settings);
    for (size_t i = 0; i < fixed.count; i++)
        log_warning("%s has changed, which takes a restart", fixed.items[i]);

    const Settings before = *settings;
    *settings = *fresh;
    *fresh = before;
    log_set_level(settings->log_level);
    publisher_renumber_commands(running->publisher, &before.policy.commands);
    reconfigure_node(running->node, &before.policy, clock_now());
    engine_reconfigure(running->engine, settings);
    notifier_reconfigure(running->notifier);
}

static bool reload(Reloadable *running, Error *error)
{
    Options options;
    Secrets secrets = {0};
    const bool ok =
        options_parse(&options, running->options->argc, running->options->argv, error) &&
        can_take(running, &options.settings, error) &&
        secrets_load(&secrets, &options.settings, error);
    if (ok) {
        take_settings(running, &options.settings);
        const Secrets before = *running->secrets;
        *running->secrets = secrets;
        secrets = before;
    }
    secrets_done(&secrets);
    options_done(&options);
    return ok;
}

static int on_hangup(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
    (void)source, (void)info;
    Reloadable *running = context;
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_usec(CLOCK_MONOTONIC));
    Error error;
    running->node->reload_failed = !reload(running, &error);
    if (running->node->reload_failed)
        log_error("%s; keeping the old settings", error.text);
    else
        log_info("reloaded the settings");
    engine_poke(running->engine);
    sd_notify(false, "READY=1");
    return 0;
}

void reload_defer_hangup(bool defers)
{
    sigset_t hangup;
    sigemptyset(&hangup);
    sigaddset(&hangup, SIGHUP);
    sigprocmask(defers ? SIG_BLOCK : SIG_UNBLOCK, &hangup, NULL);
}

sd_event_source *reload_on_hangup(sd_event *event, Reloadable *running)
{
    sd_event_source *source = NULL;
    if (sd_event_add_signal(event, &source, SIGHUP, on_hangup, running) < 0)
        log_warning("cannot watch for SIGHUP, so a change of settings takes a restart");
    return source;
}
