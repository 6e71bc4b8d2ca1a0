/* AMD's cards, through the amdgpu driver's sysfs files. */
#include "worker/telemetry/gpu_metrics.h"
#include "worker/telemetry/hwmon.h"
#include "worker/telemetry/query.h"
#include "worker/telemetry/users.h"

#include <math.h>
#include <string.h>

#define BYTES_PER_BAD_PAGE (100 * MIB) /* the driver allows one for so much memory */

static int read_file(const SensorQuery *query, const char *file, size_t limit_bytes, StrBuf *out)
{
    AUTO_FREE char *path = xasprintf("%s/%s", query->folder, file);
    return query_file(query, path, limit_bytes, out);
}

/* One for each block. On MI300 and later the driver may name it aca_BLOCK instead, or as well. */
static TextList error_count_files(const SensorQuery *query)
{
    TextList files = sysfs_glob(query->folder, "ras/*_err_count");
    AUTO_TEXT_LIST TextList others = sysfs_glob(query->folder, "ras/aca_*");
    for (size_t i = 0; i < others.count; i++) {
        const char *block = basename(others.items[i]) + strlen("aca_");
        AUTO_FREE char *twin = xasprintf("%s/ras/%s_err_count", query->folder, block);
        if (!text_list_contains(&files, twin))
            text_list_add(&files, others.items[i]);
    }
    return files;
}

/* NaN if no number follows the label. */
static double number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    if (!found)
        return NAN;
    char *end;
    const double number = strtod(found + strlen(label), &end);
    return end == found + strlen(label) ? NAN : number;
}

/* The set of blocks differs between chips. One that refuses would make the sums seem to fall. */
static void read_error_counts(const SensorQuery *query, Readings *readings)
{
    AUTO_TEXT_LIST TextList files = error_count_files(query);
    double corrected = files.count ? 0 : NAN, uncorrected = corrected, deferred = NAN;
    for (size_t i = 0; i < files.count; i++) {
        AUTO_STRBUF StrBuf content = {0}; /* read once: each read queries the hardware */
        query_file(query, files.items[i], 4096, &content);
        uncorrected += number_after(strbuf_text(&content), "ue:");
        corrected += number_after(strbuf_text(&content), "ce:");
        const double block_deferred = number_after(strbuf_text(&content), "de:");
        if (!isnan(block_deferred)) /* only some blocks count these */
            deferred = fmax(deferred, 0) + block_deferred;
    }
    readings_set(readings, GAUGE_CORRECTED_ERRORS, corrected);
    readings_set(readings, GAUGE_UNCORRECTED_ERRORS, uncorrected);
    readings_set(readings, GAUGE_DEFERRED_ERRORS, isnan(uncorrected) ? NAN : deferred);
}

/* Only debugfs has the limit in force, and only root may read that. */
static double bad_page_limit_in_debugfs(const SensorQuery *query)
{
    AUTO_TEXT_LIST TextList cards = sysfs_glob(query->folder, "drm/card[0-9]*");
    if (!cards.count)
        return NAN;
    AUTO_FREE char *folder = xasprintf("%s/kernel/debug/dri/%s/ras", query->roots.sysfs,
                                       basename(cards.items[0]) + strlen("card"));
    return query_number(query, folder, "bad_page_cnt_threshold");
}

/* A negative parameter leaves the limit to the driver, which goes by the memory's size. For -1,
 * newer drivers take a lower one on Instinct cards, and log reaching it. */
static double bad_page_limit(const SensorQuery *query)
{
    const double in_force = bad_page_limit_in_debugfs(query);
    if (in_force > 0)
        return in_force;
    const double parameter =
        sysfs_number(query->roots.sysfs, "module/amdgpu/parameters/bad_page_threshold");
    if (parameter < 0)
        return floor(query_number(query, query->folder, "mem_info_vram_total") /
                     (double)BYTES_PER_BAD_PAGE);
    return parameter;
}

static void read_bad_pages(const SensorQuery *query, Readings *readings)
{
    AUTO_STRBUF StrBuf content = {0};
    if (read_file(query, "ras/gpu_vram_bad_pages", 4 * MIB, &content) < 0)
        return;
    double pages = 0;
    for (const char *c = strbuf_text(&content); *c; c++)
        pages += *c == '\n';
    readings_set(readings, GAUGE_BAD_PAGES, pages);
    readings_set(readings, GAUGE_BAD_PAGE_LIMIT, bad_page_limit(query));
}

/* The highest of lines such as "1: 2100Mhz *". */
static void read_max_clock(const SensorQuery *query, Readings *readings)
{
    AUTO_STRBUF StrBuf content = {0};
    read_file(query, "pp_dpm_sclk", 4096, &content);
    double mhz = NAN;
    size_t levels = 0;
    for (char *rest = content.data; rest;) {
        const double level = number_after(strsep(&rest, "\n"), ":");
        mhz = fmax(mhz, level);
        levels += level > 0;
    }
    if (levels > 1) /* a single one is only the clock of the moment */
        readings_set(readings, GAUGE_MAX_CLOCK, mhz * 1e6);
}

static void read_gpu_metrics(const SensorQuery *query, Readings *readings)
{
    AUTO_STRBUF StrBuf content = {0};
    if (read_file(query, "gpu_metrics", GPU_METRICS_MAX_BYTES, &content) == 0)
        gpu_metrics_parse((const uint8_t *)content.data, content.length, readings);
}

/* KFD lists the compute processes, but only /proc shows the others. NaN if some cannot be seen. */
static double unowned_bytes(const SensorQuery *query, double used_bytes)
{
    if (isnan(used_bytes) || query->device->partition) /* its neighbours share the figure */
        return NAN;
    if (used_bytes <= (double)LEAKED_MEMORY_BYTES)
        return 0;
    const KfdMemory kfd = kfd_count_memory(query);
    if (kfd.exited_bytes > 0 || kfd.has_owner)
        return fmin(kfd.exited_bytes, used_bytes);
    const Occupancy others = fdinfo_find_memory_owners(query);
    return others == OCCUPANCY_FREE ? used_bytes : others == OCCUPANCY_IN_USE ? 0 : NAN;
}

/* A card may draw for a display that hangs on another. Much memory in use is then the sign that its
 * load is real, since some idle cards show a full one. */
static void find_users(const SensorQuery *query, Readings *readings)
{
    kfd_find_users(query, readings);
    if (!query->device->partition) /* fdinfo names only the card */
        fdinfo_find_users(query, readings);
    const double used_bytes = readings_get(readings, GAUGE_MEMORY_USED);
    const bool has_display = sysfs_number(query->folder, "boot_vga") > 0;
    const bool has_application = used_bytes > (double)LEAKED_MEMORY_BYTES;
    if (!has_display && readings->occupancy == OCCUPANCY_UNKNOWN)
        users_infer(query, used_bytes, readings);
    else if (has_display || has_application)
        users_infer_on_desktop(query, has_display ? used_bytes : NAN, has_application, readings);
}

void amdgpu_read(const SensorQuery *query, Readings *readings)
{
    hwmon_read(query, readings);
    read_max_clock(query, readings);
    readings_set(readings, GAUGE_UTILIZATION,
                 query_number(query, query->folder, "gpu_busy_percent") / 100);
    readings_set(readings, GAUGE_MEMORY_USED,
                 query_number(query, query->folder, "mem_info_vram_used"));
    readings_set(readings, GAUGE_MEMORY_FREE,
                 query_number(query, query->folder, "mem_info_vram_total") -
                     readings_get(readings, GAUGE_MEMORY_USED));
    read_gpu_metrics(query, readings);
    if (query->thorough) {
        readings_set(readings, GAUGE_MEMORY_UTILIZATION,
                     query_number(query, query->folder, "mem_busy_percent") / 100);
        read_error_counts(query, readings);
        read_bad_pages(query, readings);
        readings_set(readings, GAUGE_PCIE_REPLAYS,
                     query_number(query, query->folder, "pcie_replay_count"));
        readings_set(readings, GAUGE_MEMORY_UNOWNED,
                     unowned_bytes(query, readings_get(readings, GAUGE_MEMORY_USED)));
    }

    find_users(query, readings);
}
