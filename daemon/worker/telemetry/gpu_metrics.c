/* The layouts are those of the kernel's kgd_pp_interface.h. Every number is little-endian, and all
 * ones stands for one that the firmware does not give. */
#include "worker/telemetry/gpu_metrics.h"

#include <math.h>

#define HEADER_BYTES 4 /* u16 size, u8 format, u8 content revision */
#define ABSENT UINT64_MAX

typedef enum FieldId {
    EDGE_TEMPERATURE,
    HOTSPOT_TEMPERATURE,
    MEMORY_TEMPERATURE,
    APU_TEMPERATURE,
    POWER,
    APU_POWER,
    ENERGY, /* in 2^-16 J */
    ACTIVITY,
    MEMORY_ACTIVITY,
    CLOCKS, /* one for each compute die */
    MEMORY_CLOCK,
    FAN,
    PCIE_REPLAYS,
    COMMON_THROTTLE_BITS, /* indep_throttle_status */
    MI300_THROTTLE_BITS,
    ACCUMULATION_COUNTER,
    PROCHOT_RESIDENCY,
    POWER_RESIDENCY,
    SOCKET_RESIDENCY,
    REGULATOR_RESIDENCY,
    HBM_RESIDENCY,
    XGMI_LANES,
    XGMI_GBIT_PER_SECOND,
    XGMI_STATES,
    N_FIELDS,
} FieldId;

typedef struct Field {
    size_t offset;
    uint8_t width;  /* of one value, in bytes */
    uint16_t count; /* 0 if the table lacks the field */
    bool is_signed;
} Field;

typedef struct Table {
    const uint8_t *bytes;
    size_t size;
    Field fields[N_FIELDS];
} Table;

// clang-format off
#define U16(offset) {offset, 2, 1, false}
#define U32(offset) {offset, 4, 1, false}
#define U64(offset) {offset, 8, 1, false}
#define EIGHT_U16(offset) {offset, 2, 8, false}
#define MI300_SENSORS \
    [HOTSPOT_TEMPERATURE] = U16(4), [MEMORY_TEMPERATURE] = U16(6), [POWER] = U16(10), \
    [ACTIVITY] = U16(12), [MEMORY_ACTIVITY] = U16(14)
#define RESIDENCIES(at) \
    [ACCUMULATION_COUNTER] = U32(at), [PROCHOT_RESIDENCY] = U32((at) + 4), \
    [POWER_RESIDENCY] = U32((at) + 8), [SOCKET_RESIDENCY] = U32((at) + 12), \
    [REGULATOR_RESIDENCY] = U32((at) + 16), [HBM_RESIDENCY] = U32((at) + 20)

/* An APU's throttling is left out, since a laptop is built to run at its thermal limit. So are the
 * power and activity of format 2, whose units differ between chips, and the energy of format 1.3,
 * which on Radeons has 32 bits and wraps within minutes. */
static const struct {
    uint8_t format, first_revision, last_revision;
    Field fields[N_FIELDS];
} layouts[] = {
    {1, 3, 3, {[EDGE_TEMPERATURE] = U16(4), [HOTSPOT_TEMPERATURE] = U16(6),
               [MEMORY_TEMPERATURE] = U16(8), [ACTIVITY] = U16(16), [POWER] = U16(22),
               [CLOCKS] = U16(40), [MEMORY_CLOCK] = U16(58), [FAN] = U16(72),
               [MEMORY_ACTIVITY] = U16(18), [COMMON_THROTTLE_BITS] = U64(112)}},
    {1, 4, 4, {MI300_SENSORS, [MI300_THROTTLE_BITS] = U32(40), [PCIE_REPLAYS] = U64(88),
               [CLOCKS] = EIGHT_U16(240), [MEMORY_CLOCK] = U16(280), [ENERGY] = U64(24)}},
    {1, 5, 5, {MI300_SENSORS, [MI300_THROTTLE_BITS] = U32(104), [PCIE_REPLAYS] = U64(152),
               [CLOCKS] = EIGHT_U16(312), [MEMORY_CLOCK] = U16(352), [ENERGY] = U64(88)}},
    {1, 6, 6, {MI300_SENSORS, RESIDENCIES(32), [PCIE_REPLAYS] = U64(104),
               [CLOCKS] = EIGHT_U16(264), [MEMORY_CLOCK] = U16(304), [ENERGY] = U64(16)}},
    {1, 7, 8, {MI300_SENSORS, RESIDENCIES(40), [XGMI_LANES] = U16(72),
               [XGMI_GBIT_PER_SECOND] = U16(74), [PCIE_REPLAYS] = U64(112),
               [XGMI_STATES] = EIGHT_U16(264), [CLOCKS] = EIGHT_U16(296),
               [MEMORY_CLOCK] = U16(336), [ENERGY] = U64(24)}},
    {2, 1, 4, {[APU_TEMPERATURE] = U16(4), [CLOCKS] = U16(64), [MEMORY_CLOCK] = U16(68)}},
    {3, 0, 0, {[APU_TEMPERATURE] = U16(4), [ACTIVITY] = U16(42), [APU_POWER] = U32(112),
               [CLOCKS] = U16(174), [MEMORY_CLOCK] = U16(186)}},
};
// clang-format on

/* Revision 1.9 is a list, whose entries have these ids. */
static const struct {
    uint16_t id;
    FieldId field;
} list_ids[] = {
    {0, HOTSPOT_TEMPERATURE},
    {1, MEMORY_TEMPERATURE},
    {3, POWER},
    {4, ACTIVITY},
    {5, MEMORY_ACTIVITY},
    {7, ENERGY},
    {9, ACCUMULATION_COUNTER},
    {10, PROCHOT_RESIDENCY},
    {11, POWER_RESIDENCY},
    {12, SOCKET_RESIDENCY},
    {13, REGULATOR_RESIDENCY},
    {14, HBM_RESIDENCY},
    {18, XGMI_LANES},
    {19, XGMI_GBIT_PER_SECOND},
    {25, PCIE_REPLAYS},
    {31, XGMI_STATES},
    {33, CLOCKS},
    {37, MEMORY_CLOCK},
};

static uint64_t little_endian(const uint8_t *bytes, size_t width)
{
    uint64_t value = 0;
    while (width-- > 0)
        value = value << 8 | bytes[width];
    return value;
}

static size_t end_of(Field field)
{
    return field.offset + (size_t)field.width * field.count;
}

/* After an i32 count, each entry is a u64 and then its values, with no padding. The u64 has how
 * many in bits 0-9, the id in 10-19, and in 20-23 the type: u8, s8, u16 and so on to s64. */
static void locate_in_list(Table *table)
{
    size_t at = HEADER_BYTES + sizeof(int32_t);
    if (table->size < at)
        return;
    for (int32_t left = (int32_t)little_endian(table->bytes + HEADER_BYTES, sizeof left);
         left > 0 && at + sizeof(uint64_t) <= table->size; left--) {
        const uint64_t entry = little_endian(table->bytes + at, sizeof entry);
        const uint64_t id = entry >> 10 & 0x3ff, type = entry >> 20 & 0xf;
        if (type > 7) /* so the next entry cannot be found either */
            return;
        const Field field = {at + sizeof entry, (uint8_t)(1U << type / 2),
                             (uint16_t)(entry & 0x3ff), type % 2};
        for (size_t i = 0; i < ARRAY_SIZE(list_ids); i++)
            if (list_ids[i].id == id)
                table->fields[list_ids[i].field] = field;
        at = end_of(field);
    }
}

/* Leaves no field that reaches past the table's end. */
static void locate_fields(Table *table)
{
    const uint8_t format = table->bytes[2], revision = table->bytes[3];
    if (format == 1 && revision == 9)
        locate_in_list(table);
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
        if (layouts[i].format == format && layouts[i].first_revision <= revision &&
            revision <= layouts[i].last_revision)
            for (FieldId id = 0; id < N_FIELDS; id++)
                table->fields[id] = layouts[i].fields[id];
    for (FieldId id = 0; id < N_FIELDS; id++)
        if (end_of(table->fields[id]) > table->size)
            table->fields[id].count = 0;
}

/* A negative value is ABSENT too. */
static uint64_t value_at(const Table *table, FieldId id, size_t index)
{
    const Field field = table->fields[id];
    if (index >= field.count)
        return ABSENT;
    const uint64_t all_ones = UINT64_MAX >> (64 - 8 * field.width);
    const uint64_t value =
        little_endian(table->bytes + field.offset + index * field.width, field.width);
    return value == all_ones || (field.is_signed && value > all_ones / 2) ? ABSENT : value;
}

/* The mean of its values, or NaN if it has none. */
static double number(const Table *table, FieldId id)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < table->fields[id].count; i++)
        if (value_at(table, id, i) != ABSENT) {
            sum += (double)value_at(table, id, i);
            count++;
        }
    return count > 0 ? sum / count : NAN;
}

static void read_gauges(const Table *table, Readings *readings)
{
    static const struct {
        FieldId field;
        Gauge gauge;
        double multiplier, divisor;
    } gauges[] = {
        {EDGE_TEMPERATURE, GAUGE_TEMPERATURE, 1, 1},
        {APU_TEMPERATURE, GAUGE_TEMPERATURE, 1, 100},
        {HOTSPOT_TEMPERATURE, GAUGE_TEMPERATURE, 1, 1}, /* MI300 has no edge sensor */
        {HOTSPOT_TEMPERATURE, GAUGE_HOTSPOT_TEMPERATURE, 1, 1},
        {MEMORY_TEMPERATURE, GAUGE_MEMORY_TEMPERATURE, 1, 1},
        {POWER, GAUGE_POWER, 1, 1},
        {APU_POWER, GAUGE_POWER, 1, 1000},
        {ACTIVITY, GAUGE_UTILIZATION, 1, 100},
        {MEMORY_ACTIVITY, GAUGE_MEMORY_UTILIZATION, 1, 100},
        {ENERGY, GAUGE_ENERGY, 1, 1 << 16},
        {CLOCKS, GAUGE_CLOCK, 1e6, 1},
        {MEMORY_CLOCK, GAUGE_MEMORY_CLOCK, 1e6, 1},
        {PCIE_REPLAYS, GAUGE_PCIE_REPLAYS, 1, 1},
    };
    for (size_t i = 0; i < ARRAY_SIZE(gauges); i++)
        if (isnan(readings_get(readings, gauges[i].gauge)))
            readings_set(readings, gauges[i].gauge,
                         number(table, gauges[i].field) * gauges[i].multiplier / gauges[i].divisor);
    /* A card with no fan says 0. */
    if (isnan(readings_get(readings, GAUGE_FAN_RPM)) && number(table, FAN) > 0)
        readings_set(readings, GAUGE_FAN_RPM, number(table, FAN));
}

#define BIT(n) (UINT64_C(1) << (n))
#define BITS(first, last) (BIT((last) + 1) - BIT(first))

/* RDNA 3 sets this bit at any temperature. Radeons throttle at a hotspot of 110 C. */
#define HOTSPOT_BIT BIT(36)
#define HOTSPOT_NEAR_LIMIT_CELSIUS 105

static const uint64_t common_bits[N_THROTTLES] = {
    [THROTTLE_POWER_CAP] = BITS(0, 7) | BITS(16, 23), /* limits on power, and on current */
    [THROTTLE_THERMAL] = BITS(32, 45),                /* each sensor, and the regulators' alarms */
    [THROTTLE_HARDWARE_SLOWDOWN] = BITS(46, 47),      /* PROCHOT */
};

static const uint64_t mi300_bits[N_THROTTLES] = {
    [THROTTLE_HARDWARE_SLOWDOWN] = BIT(0),
    [THROTTLE_POWER_CAP] = BIT(1),
    [THROTTLE_THERMAL] = BITS(2, 4), /* socket, regulator, HBM */
};

static void add_throttle(uint64_t bits, const uint64_t meanings[N_THROTTLES], Readings *readings)
{
    readings->knows_throttle = true;
    for (Throttle throttle = 0; throttle < N_THROTTLES; throttle++)
        readings->throttle |= (uint32_t)((bits & meanings[throttle]) != 0) << throttle;
}

static void read_throttle_bits(const Table *table, Readings *readings)
{
    const uint64_t common = value_at(table, COMMON_THROTTLE_BITS, 0);
    const bool is_hot = number(table, HOTSPOT_TEMPERATURE) >= HOTSPOT_NEAR_LIMIT_CELSIUS;
    if (common != ABSENT)
        add_throttle(is_hot ? common : common & ~HOTSPOT_BIT, common_bits, readings);

    /* The kernel's driver writes 0 here whatever the card does, so that says nothing. */
    const uint64_t mi300 = value_at(table, MI300_THROTTLE_BITS, 0);
    if (mi300 != ABSENT && mi300 != 0)
        add_throttle(mi300, mi300_bits, readings);
}

/* The three thermal causes are summed: the largest total would hide the growth of another. */
static void read_residencies(const Table *table, Readings *readings)
{
    static const struct {
        FieldId field;
        Throttle throttle;
    } causes[] = {
        {PROCHOT_RESIDENCY, THROTTLE_HARDWARE_SLOWDOWN},
        {POWER_RESIDENCY, THROTTLE_POWER_CAP},
        {SOCKET_RESIDENCY, THROTTLE_THERMAL},
        {REGULATOR_RESIDENCY, THROTTLE_THERMAL},
        {HBM_RESIDENCY, THROTTLE_THERMAL},
    };
    ThrottleTime time = {.elapsed = value_at(table, ACCUMULATION_COUNTER, 0)};
    bool has_any = false;
    for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
        if (!table->fields[causes[i].field].count) /* the sum would seem to fall */
            return;
        /* Some firmware repeats the counter for a cause that it does not count. */
        const uint64_t residency = value_at(table, causes[i].field, 0);
        if (residency == ABSENT || residency == time.elapsed)
            continue;
        time.throttled[causes[i].throttle] += residency;
        has_any = true;
    }
    if (has_any && time.elapsed != ABSENT)
        readings->throttle_time = time;
}

enum {
    XGMI_INACTIVE,
    XGMI_ACTIVE
};

/* The driver leaves a link that is switched off absent, so an inactive one should be up. But older
 * drivers call all of them inactive in a guest, and on a card that has no peers. */
static LinkState link_state(uint64_t status, bool any_is_up)
{
    if (status == XGMI_INACTIVE)
        return any_is_up ? LINK_DOWN : LINK_INACTIVE;
    return status == XGMI_ACTIVE ? LINK_UP : status == ABSENT ? LINK_DISABLED : LINK_UNKNOWN;
}

static void read_links(const Table *table, Readings *readings)
{
    if (isnan(number(table, XGMI_STATES)))
        return;
    Links *links = &readings->links;
    *links = (Links){LINK_XGMI, .count = MIN(table->fields[XGMI_STATES].count, MAX_LINKS)};
    bool any_is_up = false;
    for (size_t i = 0; i < links->count; i++)
        any_is_up |= value_at(table, XGMI_STATES, i) == XGMI_ACTIVE;

    const double speed = number(table, XGMI_LANES) * number(table, XGMI_GBIT_PER_SECOND) / 8;
    for (size_t i = 0; i < links->count; i++) {
        Link *link = &links->items[i];
        link->state = link_state(value_at(table, XGMI_STATES, i), any_is_up);
        link->gb_per_second = link->state == LINK_UP && speed < 1e4 ? (float)speed : 0;
    }
}

void gpu_metrics_parse(const uint8_t *bytes, size_t size, Readings *readings)
{
    if (size < HEADER_BYTES)
        return;
    Table table = {bytes, .size = MIN(size, little_endian(bytes, sizeof(uint16_t)))};
    locate_fields(&table);
    read_gauges(&table, readings);
    read_throttle_bits(&table, readings);
    read_residencies(&table, readings);
    read_links(&table, readings);
}
