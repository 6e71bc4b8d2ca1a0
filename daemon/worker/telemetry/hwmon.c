/* The files come and go between chips and kernels, so sensors go by their labels. */
#include "worker/telemetry/hwmon.h"

#include "worker/telemetry/query.h"

#include <math.h>

#define MAX_SENSORS 8
#define MAX_POWER_CHANNELS 2
#define MAX_FANS 3
#define FULL_PWM 255

typedef struct Hwmon {
    const SensorQuery *query;
    const char *folder;
} Hwmon;

/* The card's own, or NULL. i915 adds one for each tile, named as in i915_gt0. The caller frees it.
 */
static char *find_folder(const SensorQuery *query)
{
    AUTO_TEXT_LIST TextList folders = sysfs_glob(query->folder, "hwmon/hwmon*");
    for (size_t i = 0; i < folders.count; i++)
        if (!text_starts_with(sysfs_text(folders.items[i], "name").text, "i915_gt"))
            return xstrdup(folders.items[i]);
    return NULL;
}

static double value_of(Hwmon hwmon, const char *kind, int number, const char *suffix)
{
    AUTO_FREE char *file = xasprintf("%s%d_%s", kind, number, suffix);
    return query_number(hwmon.query, hwmon.folder, file);
}

static Attribute label_of(Hwmon hwmon, const char *kind, int number)
{
    AUTO_FREE char *file = xasprintf("%s%d_label", kind, number);
    return query_text(hwmon.query, hwmon.folder, file);
}

/* N_GAUGES for a sensor that we do not report. */
static Gauge gauge_for(const char *label, int number)
{
    if (text_equal(label, "edge") || text_equal(label, "pkg") || (!*label && number == 1))
        return GAUGE_TEMPERATURE;
    if (text_equal(label, "junction"))
        return GAUGE_HOTSPOT_TEMPERATURE;
    return text_equal(label, "mem") || text_equal(label, "vram") ? GAUGE_MEMORY_TEMPERATURE
                                                                 : N_GAUGES;
}

static void read_temperatures(Hwmon hwmon, Readings *readings)
{
    for (int number = 1; number <= MAX_SENSORS; number++) {
        const Gauge gauge = gauge_for(label_of(hwmon, "temp", number).text, number);
        if (gauge == N_GAUGES)
            continue;
        readings_set(readings, gauge, value_of(hwmon, "temp", number, "input") / 1e3);
        /* The firmware throttles at `crit`, and not every driver says when it does. */
        const double limit = value_of(hwmon, "temp", number, "crit") / 1e3;
        if (limit > 0 && readings_get(readings, gauge) >= limit) {
            readings->knows_throttle = true;
            readings->throttle |= 1U << THROTTLE_THERMAL;
        }
    }
    if (isnan(readings_get(readings, GAUGE_TEMPERATURE))) /* MI300 has no edge sensor */
        readings_set(readings, GAUGE_TEMPERATURE,
                     readings_get(readings, GAUGE_HOTSPOT_TEMPERATURE));
}

/* Of the channel labelled "card" if it has one above 0, and else of the first that has: on xe, an
 * Arc A770 has only the second, "pkg". The files are in millionths. */
static double whole_card_value(Hwmon hwmon, const char *kind, const char *suffix)
{
    double first = NAN;
    for (int number = 1; number <= MAX_POWER_CHANNELS; number++) {
        const double value = value_of(hwmon, kind, number, suffix) / 1e6;
        if (value > 0 && text_equal(label_of(hwmon, kind, number).text, "card"))
            return value;
        if (value > 0 && isnan(first))
            first = value;
    }
    return first;
}

static void read_power(Hwmon hwmon, Readings *readings)
{
    /* Where a card has both of a pair, the later one wins. xe's `cap` is for bursts. */
    readings_set(readings, GAUGE_POWER, whole_card_value(hwmon, "power", "input"));
    readings_set(readings, GAUGE_POWER, whole_card_value(hwmon, "power", "average"));
    readings_set(readings, GAUGE_POWER_LIMIT, whole_card_value(hwmon, "power", "cap"));
    readings_set(readings, GAUGE_POWER_LIMIT, whole_card_value(hwmon, "power", "max"));
    readings_set(readings, GAUGE_DEFAULT_POWER_LIMIT,
                 whole_card_value(hwmon, "power", "cap_default"));
}

/* A channel with no fan wired to it reads 0, so this is the slowest fan that turns. */
static void read_fans(Hwmon hwmon, Readings *readings)
{
    if (value_of(hwmon, "fan", 1, "max") == 0) /* the board has none of its own */
        return;
    double rpm = NAN;
    for (int number = 1; number <= MAX_FANS; number++) {
        const double fan = value_of(hwmon, "fan", number, "input");
        rpm = rpm > 0 && fan > 0 ? fmin(rpm, fan) : fmax(rpm, fan);
    }
    readings_set(readings, GAUGE_FAN_RPM, rpm);

    /* The duty may read 0 while the firmware runs the fan. */
    const double duty = query_number(hwmon.query, hwmon.folder, "pwm1") / FULL_PWM;
    if (duty > 0 || !(rpm > 0))
        readings_set(readings, GAUGE_FAN_SPEED, duty);
}

void hwmon_read(const SensorQuery *query, Readings *readings)
{
    AUTO_FREE char *folder = find_folder(query);
    if (!folder)
        return;
    const Hwmon hwmon = {query, folder};
    read_temperatures(hwmon, readings);
    read_power(hwmon, readings);
    read_fans(hwmon, readings);
    readings_set(readings, GAUGE_CLOCK, value_of(hwmon, "freq", 1, "input"));
    readings_set(readings, GAUGE_MEMORY_CLOCK, value_of(hwmon, "freq", 2, "input"));
}

double hwmon_read_joules(const SensorQuery *query)
{
    AUTO_FREE char *folder = find_folder(query);
    return folder ? whole_card_value((Hwmon){query, folder}, "energy", "input") : NAN;
}
