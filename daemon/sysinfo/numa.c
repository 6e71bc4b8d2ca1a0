#include "sysinfo/numa.h"

#include "base/file.h"
#include "base/quantity.h"
#include "base/sysfs.h"

#include <sched.h>
#include <string.h>

#define CPU_LIST_BYTES 4096

int32_t numa_node_of(const char *folder)
{
    const double node = sysfs_number(folder, "numa_node");
    return node >= 0 && node <= INT16_MAX ? (int32_t)node : -1;
}

/* The file reads "0-55,112-167". */
static cpu_set_t read_local_cpus(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/local_cpulist", folder);
    char list[CPU_LIST_BYTES];
    file_read_line(path, list, sizeof list);
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (char *rest = list; rest;) {
        char *end = strsep(&rest, ",");
        const char *start = strsep(&end, "-");
        uint64_t first, last;
        if (!parse_u64(start, &first) || !parse_u64(end ? end : start, &last))
            continue;
        for (uint64_t cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &cpus);
    }
    return cpus;
}

bool numa_run_near(const char *folder)
{
    cpu_set_t allowed, local = read_local_cpus(folder);
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return false;
    CPU_AND(&local, &local, &allowed);
    return sched_setaffinity(0, sizeof local, &local) == 0;
}
