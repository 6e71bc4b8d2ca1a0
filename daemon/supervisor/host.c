#include "supervisor/host.h"

#include "base/file.h"
#include "base/units.h"

#include <string.h>
#include <sys/utsname.h>

#define HEAD_BYTES (16 * KIB) /* of /proc/cpuinfo, the first CPU is all we need */

typedef struct Field {
    char text[160];
} Field;

/* The value of the first line that reads KEY, `separator`, VALUE, without any quotes round it. */
static Field read_field(const char *folder, const char *file, const char *key, char separator)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    AUTO_STRBUF StrBuf content = {0};
    file_read(path, HEAD_BYTES, &content);

    Field field = {""};
    for (char *rest = content.data; rest && !*field.text;) {
        char *value = strsep(&rest, "\n");
        char *name = strsep(&value, (const char[]){separator, '\0'});
        if (!value || !text_equal(text_trim(name), key))
            continue;
        value += strspn(value, " \t\"");
        text_clean(field.text, sizeof field.text, value, strcspn(value, "\""));
    }
    return field;
}

static void put_cleaned(json_t *json, const char *key, const char *text)
{
    Field field;
    TEXT_COPY(field.text, text);
    json_put_text(json, key, field.text);
}

static Field read_line(const char *folder, const char *file)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    Field field;
    file_read_line(path, field.text, sizeof field.text);
    return field;
}

json_t *host_describe(const char *sysfs, const char *procfs)
{
    const char *rocm = getenv("ROCM_PATH");
    struct utsname names = {0};
    uname(&names);
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    const Field memory_kib = read_field(procfs, "meminfo", "MemTotal", ':');

    json_t *json = json_object();
    json_put_text(json, "gpuwatchd_version", PACKAGE_VERSION);
    put_cleaned(json, "hostname", names.nodename);
    json_put_text(json, "os", read_field("/etc", "os-release", "PRETTY_NAME", '=').text);
    put_cleaned(json, "kernel", names.release);
    put_cleaned(json, "architecture", names.machine);
    json_put_text(json, "machine", read_line(sysfs, "class/dmi/id/product_name").text);
    json_put_text(json, "cpu_model", read_field(procfs, "cpuinfo", "model name", ':').text);
    json_put_nonzero(json, "cpu_cores", (uint64_t)MAX(cores, 0));
    json_put_text(json, "microcode", read_field(procfs, "cpuinfo", "microcode", ':').text);
    json_put_nonzero(json, "memory_bytes", strtoull(memory_kib.text, NULL, 10) * KIB);
    json_put_text(json, "rocm_version", read_line(rocm ? rocm : "/opt/rocm", ".info/version").text);
    return json;
}
