#include "sysinfo/process.h"

#include "base/file.h"
#include "base/quantity.h"
#include "base/sysfs.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

#define MAX_FILE_BYTES 16384
#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_DIGITS 64
#define STATIC_POD_DIGITS 32 /* such a pod has its manifest's hash for a UID */
#define START_TIME_FIELD 20  /* of /proc/PID/stat, counted from the first after the name */

/* "podUID" with the cgroupfs driver. With systemd's, "kubepods-QOS-podUID.slice", and _ for -. */
static void read_pod(const char *folder, ProcessFacts *facts)
{
    const char *dash = text_starts_with(folder, "kube") ? strrchr(folder, '-') : NULL;
    const char *word = dash ? dash + 1 : folder;
    if (!text_starts_with(word, "pod"))
        return;
    const char *uid = word + strlen("pod");
    const int length = (int)strspn(uid, HEX_DIGITS "-_");
    if (length != POD_UID_SIZE - 1 && length != STATIC_POD_DIGITS)
        return;
    TEXT_FORMAT(facts->pod_uid, "%.*s", length, uid);
    for (char *c = facts->pod_uid; (c = strchr(c, '_'));)
        *c = '-';
}

/* The id alone, or as in "cri-containerd-ID.scope". */
static void read_container(const char *folder, ProcessFacts *facts)
{
    const char *dash = strrchr(folder, '-'), *id = dash ? dash + 1 : folder;
    if (strspn(id, HEX_DIGITS) == CONTAINER_ID_DIGITS)
        TEXT_COPY(facts->container_id, id);
}

/* The outermost job or pod counts, since whoever has a cgroup may name those below it. For the same
 * reason nothing in a user's own tree does. */
static void read_path(char *path, ProcessFacts *facts)
{
    bool is_in_slurm = false;
    while (path && !facts->slurm_job && !*facts->container_id) {
        const char *folder = strsep(&path, "/:");
        uint64_t job;
        if (text_equal(folder, "user.slice"))
            return;
        if (*facts->pod_uid)
            read_container(folder, facts);
        else if (is_in_slurm && text_starts_with(folder, "job_") &&
                 parse_u64(folder + strlen("job_"), &job))
            facts->slurm_job = job;
        else
            read_pod(folder, facts);
        is_in_slurm |= strstr(folder, "slurm") != NULL;
    }
}

void process_read_cgroups(const char *text, ProcessFacts *facts)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest && !*facts->pod_uid;) /* cgroup v1 has a line for each tree */
        read_path(strsep(&rest, "\n"), facts);
}

/* Not getpwuid(), which may wait for a directory server, and would hold up every request. */
static void name_user(uint64_t uid, ProcessFacts *facts)
{
    TEXT_COPY(facts->user, format_u64(uid).text);
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return;
    char text[4096];
    struct passwd entry, *found = NULL;
    while (fgetpwent_r(file, &entry, text, sizeof text, &found) == 0)
        if (entry.pw_uid == uid) {
            TEXT_COPY(facts->user, entry.pw_name);
            break;
        }
    fclose(file);
}

/* The name, in brackets, may hold spaces and brackets itself. */
static uint64_t read_start_usec(const char *stat)
{
    const char *field = strrchr(stat, ')');
    for (int i = 0; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) * (USEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK)) : 0;
}

/* Empty if it cannot be read. The caller frees it. */
static char *read_text(const char *folder, const char *file)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    AUTO_STRBUF StrBuf text = {0};
    file_read(path, MAX_FILE_BYTES, &text);
    return xstrdup(strbuf_text(&text));
}

bool process_describe(const char *procfs, uint32_t pid, ProcessFacts *ret)
{
    AUTO_FREE char *folder = xasprintf("%s/%u", procfs, pid);
    *ret = (ProcessFacts){0};
    if (access(folder, F_OK) < 0)
        return false;
    AUTO_FREE char *name = read_text(folder, "comm"), *cgroups = read_text(folder, "cgroup");
    AUTO_FREE char *stat = read_text(folder, "stat");
    const Attribute uids = sysfs_field(folder, "status", "Uid", ':');
    TEXT_COPY(ret->name, name);
    ret->started_usec = read_start_usec(stat);
    process_read_cgroups(cgroups, ret);
    if (*uids.text)
        name_user(strtoull(uids.text, NULL, 10), ret);
    return true;
}
