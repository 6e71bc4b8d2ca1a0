/* Finds a card's users in the DRM statistics of every process's open files. */
#include "base/file.h"
#include "base/sysfs.h"
#include "worker/telemetry/users.h"

#include <errno.h>

typedef enum Use {
    USE_NONE,
    USE_UNCLEAR, /* we may not look, or the statistics do not say */
    USE_FOUND,
} Use;

/* Looks for one kind of use in the statistics of a file that is open on the card. */
typedef Use (*UseTest)(const SensorQuery *query, const char *process, const char *info);

static Use computes(const SensorQuery *query, const char *process, const char *info)
{
    static const char *const compute_keys[] = {"drm-engine-compute", "drm-cycles-ccs"};
    for (size_t i = 0; i < ARRAY_SIZE(compute_keys); i++) {
        const Attribute used = sysfs_field(process, info, compute_keys[i], ':');
        if (*used.text)
            return strtod(used.text, NULL) > 0 ? USE_FOUND : USE_NONE;
    }
    /* amdgpu leaves out an engine that was never used; Intel's drivers, one that does not exist. */
    return query->device->vendor_id == PCI_VENDOR_INTEL ? USE_UNCLEAR : USE_NONE;
}

/* A process that has the card open may hold any amount, unless the driver says that it is little.
 */
static Use holds_memory(const SensorQuery *query, const char *process, const char *info)
{
    (void)query;
    const Attribute held = sysfs_field(process, info, "drm-memory-vram", ':');
    const bool is_little = text_ends_with(held.text, "KiB") &&
                           strtod(held.text, NULL) * (double)KIB <= (double)MONITOR_VRAM_BYTES;
    return is_little ? USE_NONE : USE_FOUND;
}

static Use use_of_file(const SensorQuery *query, const char *process, const char *fd, UseTest test)
{
    AUTO_FREE char *link = xasprintf("fd/%s", fd), *info = xasprintf("fdinfo/%s", fd);
    Attribute node;
    /* Root without CAP_SYS_PTRACE, as in a container, may list the links but not read them. */
    const int r = sysfs_read_link(process, link, &node);
    if (r < 0)
        return r == -ENOENT ? USE_NONE : USE_UNCLEAR;
    if (!text_starts_with(node.text, "renderD") && !text_starts_with(node.text, "card"))
        return USE_NONE;
    PciAddress address;
    if (!pci_parse(sysfs_field(process, info, "drm-pdev", ':').text, &address))
        return test == holds_memory ? USE_UNCLEAR : USE_NONE; /* old kernels name no card */
    return pci_equal(address, query->device->pci) ? test(query, process, info) : USE_NONE;
}

static Use use_of_process(const SensorQuery *query, const char *pid, UseTest test)
{
    AUTO_FREE char *process = xasprintf("%s/%s", query->roots.procfs, pid);
    AUTO_FREE char *folder = xasprintf("%s/fd", process);
    AUTO_TEXT_LIST TextList fds = {0};
    Use use = folder_list(folder, &fds) == -EACCES ? USE_UNCLEAR : USE_NONE;
    for (size_t i = 0; i < fds.count && use != USE_FOUND; i++) {
        const Use this_file = use_of_file(query, process, fds.items[i], test);
        use = MAX(use, this_file);
    }
    return use;
}

void fdinfo_find_users(const SensorQuery *query, Readings *readings)
{
    AUTO_TEXT_LIST TextList names = {0};
    bool saw_all = folder_list(query->roots.procfs, &names) == 0 && !users_are_hidden(query);
    for (size_t i = 0; i < names.count; i++) {
        uint64_t pid;
        if (!parse_u64(names.items[i], &pid) || pid == (uint64_t)getpid())
            continue;
        const Use use = use_of_process(query, names.items[i], computes);
        saw_all &= use != USE_UNCLEAR;
        /* With our own pid beside it, so that it is not taken for ours in disguise. */
        if (use == USE_FOUND)
            users_find_among(query, (const uint32_t[]){(uint32_t)pid, (uint32_t)getpid()}, 2,
                             readings);
    }
    if (saw_all)
        users_found_none(readings);
}

/* With hidepid, /proc shows this process, and leaves out init and other users'. */
static bool is_proc_filtered(const SensorQuery *query)
{
    AUTO_FREE char *own = xasprintf("%s/self/status", query->roots.procfs);
    AUTO_FREE char *init = xasprintf("%s/1", query->roots.procfs);
    return access(own, F_OK) == 0 && access(init, F_OK) < 0;
}

Occupancy fdinfo_find_memory_owners(const SensorQuery *query)
{
    AUTO_TEXT_LIST TextList names = {0};
    const bool sees_all = folder_list(query->roots.procfs, &names) == 0 &&
                          !users_are_hidden(query) && !is_proc_filtered(query);
    Use use = sees_all ? USE_NONE : USE_UNCLEAR;
    for (size_t i = 0; i < names.count && use != USE_FOUND; i++) {
        uint64_t pid;
        const Use this_process = parse_u64(names.items[i], &pid)
                                     ? use_of_process(query, names.items[i], holds_memory)
                                     : USE_NONE;
        use = MAX(use, this_process);
    }
    return use == USE_FOUND  ? OCCUPANCY_IN_USE
           : use == USE_NONE ? OCCUPANCY_FREE
                             : OCCUPANCY_UNKNOWN;
}
