#include "worker/telemetry/users.h"

#include "base/sysfs.h"

#include <errno.h>
#include <math.h>
#include <signal.h>

#define FIRST_PID_NAMESPACE "pid:[4026531836]" /* the kernel's fixed number for the host's */
#define IDLE_MEMORY_BYTES (1 * GIB)            /* the driver's own use stays below this */
#define OUR_MEMORY_BYTES (2 * GIB)             /* and a probe's, with its context, below this */
#define IDLE_UTILIZATION 0.25
#define GAME_UTILIZATION 0.5
#define DESKTOP_UTILIZATION 0.95       /* a display server alone stays below this */
#define DESKTOP_MEMORY_BYTES (4 * GIB) /* and below this, or half of the memory */

/* This worker, or another of the same supervisor. */
static bool is_ours(const SensorQuery *query, uint32_t pid)
{
    AUTO_FREE char *folder = xasprintf("%s/%u", query->roots.procfs, pid);
    return pid == (uint32_t)getpid() || (text_equal(sysfs_text(folder, "comm").text, WORKER_NAME) &&
                                         text_equal(sysfs_field(folder, "status", "PPid", ':').text,
                                                    format_u64((uint64_t)getppid()).text));
}

bool users_is_display_server(const SensorQuery *query, uint32_t pid)
{
    /* As /proc shows them, cut to 15 bytes. */
    static const char *const names[] = {
        "X",         "Xorg",         "Xwayland",    "gnome-shell", "gnome-remote-de",
        "mutter",    "kwin_x11",     "sway",        "Hyprland",    "weston",
        "gamescope", "kwin_wayland", "plasmashell", "cosmic-comp",
    };
    AUTO_FREE char *folder = xasprintf("%s/%u", query->roots.procfs, pid);
    return NAME_LOOKUP(names, sysfs_text(folder, "comm").text) >= 0;
}

bool users_are_hidden(const SensorQuery *query)
{
    return !text_equal(sysfs_link_name(query->roots.procfs, "self/ns/pid").text,
                       FIRST_PID_NAMESPACE);
}

bool users_have_exited(const SensorQuery *query, const uint32_t *pids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *folder = xasprintf("%s/%u", query->roots.procfs, pids[i]);
        /* With hidepid, only the refusal of a signal shows another user's process. */
        if (access(folder, F_OK) == 0 || pids[i] == (uint32_t)getpid() ||
            (pids[i] <= INT32_MAX && kill((pid_t)pids[i], 0) < 0 && errno == EPERM))
            return false;
    }
    return true;
}

/* The driver can go on listing a process that died, and keep its memory. */
static bool is_leak(const SensorQuery *query, uint32_t pid, const Readings *readings)
{
    return readings_get(readings, GAUGE_MEMORY_USED) > (double)LEAKED_MEMORY_BYTES &&
           !users_are_hidden(query) && users_have_exited(query, &pid, 1);
}

/* A process is listed once for each context. A pid of 0 is one that the driver would not tell. */
static bool is_repeat(const uint32_t *pids, size_t at)
{
    for (size_t i = 0; i < at; i++)
        if (pids[at] && pids[i] == pids[at])
            return true;
    return false;
}

void users_find_among(const SensorQuery *query, const uint32_t *pids, size_t count,
                      Readings *readings)
{
    size_t others = 0;
    uint32_t other = 0;
    bool saw_ourselves = false;
    for (size_t i = 0; i < count; i++)
        if (is_ours(query, pids[i]))
            saw_ourselves = true;
        else if (!is_repeat(pids, i) && !users_is_display_server(query, pids[i]) &&
                 !is_leak(query, pids[i], readings)) {
            others++;
            other = pids[i];
            if (other && readings->n_pids < MAX_USERS && !users_are_hidden(query))
                readings->pids[readings->n_pids++] = other;
        }

    /* Drivers report the host's pids, so in a container one unknown process is ourselves. */
    if (others > (query->context_open && !saw_ourselves && users_are_hidden(query))) {
        readings->occupancy = OCCUPANCY_IN_USE;
        TEXT_FORMAT(readings->user, "process %u", other);
        readings->user_pid = users_are_hidden(query) ? 0 : other;
    }
}

void users_found_none(Readings *readings)
{
    readings->occupancy = MAX(readings->occupancy, OCCUPANCY_FREE);
}

/* Each of these two returns whether it could tell. */
static bool judge_memory(const SensorQuery *query, double used_bytes, double idle_bytes,
                         Readings *readings)
{
    const uint64_t our_bytes = query->context_open ? OUR_MEMORY_BYTES + query->our_bytes : 0;
    if (used_bytes > idle_bytes + (double)our_bytes) {
        readings->occupancy = OCCUPANCY_IN_USE;
        TEXT_FORMAT(readings->user, "%s of memory in use", format_size((uint64_t)used_bytes).text);
    }
    return !isnan(used_bytes);
}

/* Our own last probe may still show in the load. Where nothing else would show a job, that is
 * waited out rather than discounted. */
static bool judge_load(const SensorQuery *query, double idle_utilization, bool is_only_sign,
                       Readings *readings)
{
    const double utilization = readings_get(readings, GAUGE_UTILIZATION);
    if (isnan(utilization) || query->context_open ||
        (query->discount_load && !(is_only_sign && query->looks_again)))
        return false;
    if (readings->occupancy != OCCUPANCY_IN_USE && utilization > idle_utilization) {
        readings->occupancy = OCCUPANCY_IN_USE;
        readings->has_only_load = true;
        TEXT_FORMAT(readings->user, "a load of %.0f%%", 100 * utilization);
    }
    return true;
}

/* A partition shares both figures with its neighbours. */
static bool may_infer(const SensorQuery *query, const Readings *readings)
{
    return readings->occupancy != OCCUPANCY_IN_USE && !query->device->partition;
}

void users_infer(const SensorQuery *query, double used_bytes, Readings *readings)
{
    if (!may_infer(query, readings))
        return;
    const bool by_memory = judge_memory(query, used_bytes, (double)IDLE_MEMORY_BYTES, readings);
    if (judge_load(query, IDLE_UTILIZATION, !by_memory, readings) || by_memory)
        users_found_none(readings);
}

void users_infer_on_desktop(const SensorQuery *query, double used_bytes, bool has_application,
                            Readings *readings)
{
    if (!may_infer(query, readings))
        return;
    const double total_bytes = used_bytes + readings_get(readings, GAUGE_MEMORY_FREE);
    judge_memory(query, used_bytes, fmax((double)DESKTOP_MEMORY_BYTES, total_bytes / 2), readings);
    judge_load(query, has_application ? GAME_UTILIZATION : DESKTOP_UTILIZATION, true, readings);
}
