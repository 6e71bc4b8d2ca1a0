#include "sysinfo/host.h"

#include "base/quantity.h"
#include "base/sysfs.h"

#include <sys/utsname.h>

static void put_cleaned(json_t *json, const char *key, const char *text)
{
    Attribute field;
    TEXT_COPY(field.text, text);
    json_put_text(json, key, field.text);
}

json_t *host_describe(const char *sysfs, const char *procfs)
{
    const char *rocm = getenv("ROCM_PATH");
    struct utsname names = {0};
    uname(&names);
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    const Attribute memory_kib = sysfs_field(procfs, "meminfo", "MemTotal", ':');

    json_t *json = json_object();
    json_put_text(json, "gpuwatchd_version", PACKAGE_VERSION);
    put_cleaned(json, "hostname", names.nodename);
    json_put_text(json, "os", sysfs_field("/etc", "os-release", "PRETTY_NAME", '=').text);
    put_cleaned(json, "kernel", names.release);
    put_cleaned(json, "architecture", names.machine);
    json_put_text(json, "machine", sysfs_text(sysfs, "class/dmi/id/product_name").text);
    json_put_text(json, "cpu_model", sysfs_field(procfs, "cpuinfo", "model name", ':').text);
    json_put_nonzero(json, "cpu_cores", (uint64_t)MAX(cores, 0));
    json_put_text(json, "microcode", sysfs_field(procfs, "cpuinfo", "microcode", ':').text);
    json_put_nonzero(json, "memory_bytes", strtoull(memory_kib.text, NULL, 10) * KIB);
    json_put_text(json, "rocm_version",
                  sysfs_text(rocm ? rocm : "/opt/rocm", ".info/version").text);
    return json;
}

void host_node_name(char *out, size_t size)
{
    struct utsname names = {0};
    uname(&names);
    const char *slurm = getenv("SLURMD_NODENAME"), *kubernetes = getenv("NODE_NAME");
    text_format(out, size, "%s",
                slurm && *slurm             ? slurm
                : kubernetes && *kubernetes ? kubernetes
                                            : names.nodename);
}
