/* Intel's cards, through the sysfs files of i915 or xe. Each tile has its own clock, throttling and
 * error counters. A device that is one tile shows that tile's, and a whole card combines them. */
#include "base/clock.h"
#include "worker/telemetry/hwmon.h"
#include "worker/telemetry/query.h"
#include "worker/telemetry/users.h"

#include <math.h>
#include <string.h>

#define RATE_WINDOW_USEC (100 * USEC_PER_MSEC)

/* The names of the files in a GT's folder. */
typedef struct Layout {
    const char *clock_mhz, *ceiling_mhz, *highest_mhz, *idle_msec, *throttle_prefix;
} Layout;

static const Layout i915_layout = {"rps_act_freq_mhz", "rps_max_freq_mhz", "rps_RP0_freq_mhz",
                                   "rc6_residency_ms", "throttle_reason_"};
static const Layout xe_layout = {"freq0/act_freq", "freq0/max_freq", "freq0/rp0_freq",
                                 "gtidle/idle_residency_ms", "freq0/throttle/reason_"};

static const struct {
    const char *name;
    Throttle throttle;
} throttles[] = {
    {"pl1", THROTTLE_POWER_CAP},           {"pl2", THROTTLE_POWER_CAP},
    {"pl4", THROTTLE_POWER_CAP},           {"vr_tdc", THROTTLE_POWER_CAP},
    {"thermal", THROTTLE_THERMAL},         {"ratl", THROTTLE_THERMAL},
    {"vr_thermalert", THROTTLE_THERMAL},   {"soc_thermal", THROTTLE_THERMAL},
    {"soc_avg_thermal", THROTTLE_THERMAL}, {"mem_thermal", THROTTLE_THERMAL},
    {"vr_thermal", THROTTLE_THERMAL},      {"prochot", THROTTLE_HARDWARE_SLOWDOWN},
};

typedef struct Tiles {
    const SensorQuery *query;
    const Layout *layout;
    TextList folders; /* of the GT that computes, on each of the device's tiles */
} Tiles;

/* A tile's second GT is for video. i915 does not group them by tile, but there only integrated
 * GPUs have such a one. */
static Tiles find_tiles(const SensorQuery *query)
{
    AUTO_TEXT_LIST TextList all = sysfs_glob(query->folder, "drm/card*/gt/gt[0-9]");
    Tiles tiles = {query, .layout = all.count ? &i915_layout : &xe_layout};
    AUTO_TEXT_LIST TextList xe_tiles = sysfs_glob(query->folder, "tile[0-9]");
    for (size_t i = 0; i < xe_tiles.count; i++) {
        AUTO_TEXT_LIST TextList gts = sysfs_glob(xe_tiles.items[i], "gt[0-9]");
        if (gts.count)
            text_list_add(&all, gts.items[0]);
    }

    const size_t count =
        pci_is_intel_integrated(query->device->pci) ? MIN(all.count, 1) : all.count;
    const uint32_t own = query->device->partition <= count ? query->device->partition : 0;
    for (size_t i = 0; i < count; i++)
        if (!own || own == i + 1)
            text_list_add(&tiles.folders, all.items[i]);
    return tiles;
}

static double tile_number(const Tiles *tiles, size_t tile, const char *file)
{
    return query_number(tiles->query, tiles->folders.items[tile], file);
}

/* A sleeping tile reads 0, so the clock is that of the slowest one that runs. */
static void read_clocks(const Tiles *tiles, Readings *readings)
{
    double mhz = NAN, max_mhz = NAN;
    for (size_t i = 0; i < tiles->folders.count; i++) {
        const double tile_mhz = tile_number(tiles, i, tiles->layout->clock_mhz);
        mhz = mhz > 0 && tile_mhz > 0 ? fmin(mhz, tile_mhz) : fmax(mhz, tile_mhz);
        max_mhz = fmin(max_mhz, fmin(tile_number(tiles, i, tiles->layout->ceiling_mhz),
                                     tile_number(tiles, i, tiles->layout->highest_mhz)));
    }
    readings_set(readings, GAUGE_CLOCK, mhz * 1e6);
    readings_set(readings, GAUGE_MAX_CLOCK, max_mhz * 1e6);
}

/* A cause on any tile counts. */
static void read_throttle(const Tiles *tiles, Readings *readings)
{
    for (size_t i = 0; i < ARRAY_SIZE(throttles); i++) {
        AUTO_FREE char *file = xasprintf("%s%s", tiles->layout->throttle_prefix, throttles[i].name);
        for (size_t tile = 0; tile < tiles->folders.count; tile++) {
            const double flag = tile_number(tiles, tile, file);
            readings->knows_throttle |= !isnan(flag);
            readings->throttle |= (uint32_t)(flag > 0) << throttles[i].throttle;
        }
    }
}

/* Only the i915 that Intel ships for its data-centre cards has these. NaN if there are none, or if
 * one refuses, which would make the sum seem to fall. */
static double sum_error_counters(const Tiles *tiles, const char *pattern)
{
    double sum = 0;
    size_t count = 0;
    for (size_t tile = 0; tile < tiles->folders.count; tile++) {
        const char *folder = tiles->folders.items[tile];
        AUTO_TEXT_LIST TextList files = sysfs_glob(folder, pattern);
        for (size_t i = 0; i < files.count; i++)
            sum += tile_number(tiles, tile, files.items[i] + strlen(folder) + 1);
        count += files.count;
    }
    return count ? sum : NAN;
}

typedef struct Totals {
    double seconds, joules;
    double idle_seconds; /* the mean of the tiles' */
} Totals;

static Totals read_totals(const Tiles *tiles)
{
    Totals totals = {.seconds = (double)clock_usec(CLOCK_MONOTONIC) / (double)USEC_PER_SEC};
    totals.joules = hwmon_read_joules(tiles->query);
    for (size_t i = 0; i < tiles->folders.count; i++)
        totals.idle_seconds +=
            tile_number(tiles, i, tiles->layout->idle_msec) / 1e3 / (double)tiles->folders.count;
    return totals;
}

/* The drivers give only running totals, so power and utilisation take two looks. */
static void read_rates(const Tiles *tiles, Readings *readings)
{
    const Totals before = read_totals(tiles);
    readings_set(readings, GAUGE_ENERGY, before.joules);
    const bool counts_idle = before.idle_seconds > 0; /* it stays 0 where sleep is switched off */
    if (isnan(before.joules) && !counts_idle)
        return;
    usleep(RATE_WINDOW_USEC);
    const Totals after = read_totals(tiles);
    const double seconds = after.seconds - before.seconds;
    readings_set(readings, GAUGE_POWER, (after.joules - before.joules) / seconds);

    /* A total that stands still means full load, unless the clock shows the tiles asleep. */
    const double idle = (after.idle_seconds - before.idle_seconds) / seconds;
    if (counts_idle && (idle > 0 || (idle == 0 && readings_get(readings, GAUGE_CLOCK) > 0)))
        readings_set(readings, GAUGE_UTILIZATION, fmax(1 - idle, 0));
}

void intel_read(const SensorQuery *query, Readings *readings)
{
    Tiles tiles = find_tiles(query);
    hwmon_read(query, readings);
    read_clocks(&tiles, readings);
    read_throttle(&tiles, readings);
    if (query->thorough) {
        /* "Nonfatal" errors are uncorrected too. */
        readings_set(readings, GAUGE_UNCORRECTED_ERRORS,
                     sum_error_counters(&tiles, "error_counter/*fatal*"));
        readings_set(readings, GAUGE_CORRECTED_ERRORS,
                     sum_error_counters(&tiles, "error_counter/*correctable*"));
    }
    if (!query->context_open)
        read_rates(&tiles, readings);
    text_list_clear(&tiles.folders);
    fdinfo_find_users(query, readings);
    if (readings->occupancy == OCCUPANCY_UNKNOWN && !(sysfs_number(query->folder, "boot_vga") > 0))
        users_infer(query, NAN, readings);
    else
        users_infer_on_desktop(query, NAN, false, readings);
}
