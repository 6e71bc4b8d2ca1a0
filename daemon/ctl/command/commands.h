/* Every command of gpuwatchctl. */
#pragma once

#include "ctl/common/ctl.h"

extern const Subcommand command_status, command_devices, command_check, command_run,
    command_history, command_events, command_hold, command_release, command_pause, command_resume,
    command_clear, command_forget, command_report, command_doctor, command_drill, command_slurm,
    command_kubernetes, command_ports, command_topology, command_compare, command_fleet,
    command_jobs;

/* The fields of flags that several commands share. Use one as {FLAG_TTL}. */
#define FLAG_DEVICES                                                                            \
    "devices", "SELECTORS", "ids, PCI addresses, indices, name:TEXT or arch:NAME; default all", \
        false
#define FLAG_REASON "reason", "TEXT", "for the event log", false
#define FLAG_TTL \
    "ttl", "DURATION", "when it ends by itself; default the daemon's preflight.ttl", false
#define FLAG_MAX_AGE \
    "max-age", "DURATION", "the last correctness pass must be younger; default the daemon's", false
#define FLAG_SINCE                                                                               \
    "since", "WHEN", "from this time on: 03:12, yesterday, 2026-01-31, or 2h for two hours ago", \
        false
#define FLAG_UNTIL "until", "WHEN", "up to and including this time", false
#define FLAG_LIMIT "limit", "N", "the newest N, up to 1000; default 100", false
