#include "ctl/compare/slots.h"

#include "base/stats.h"
#include "model/probe.h"

#include <math.h>

#define MAX_SLOTS 64

typedef struct Slot {
    Sample **samples;
    double *values;
    size_t count;
    double median; /* 0 if too few nodes have it */
} Slot;

static void gather(const Comparison *comparison, const Series *series, Slot slots[MAX_SLOTS])
{
    EACH_REPORT (report, comparison)
        EACH_OWNER (owner, report)
            for (size_t i = 0; i < owner->n_samples; i++) {
                Sample *sample = &owner->samples[i];
                if (sample->series != series || !report->is_compared || owner->index >= MAX_SLOTS)
                    continue;
                Slot *slot = &slots[owner->index];
                slot->values = array_grow(slot->values, slot->count, sizeof *slot->values);
                slot->values[slot->count] = sample->value;
                slot->samples = array_grow(slot->samples, slot->count, sizeof(Sample *));
                slot->samples[slot->count++] = sample;
            }
}

static void move_to_own_series(Comparison *comparison, const Series *series, const Slot *slot,
                               size_t index)
{
    AUTO_JSON json_t *conditions = json_copy(series->conditions);
    json_put_u64(conditions, CONDITION_SLOT, index);
    Series *own =
        comparison_series(comparison, series->model, series->probe, series->rate, conditions);
    for (size_t i = 0; i < slot->count; i++)
        slot->samples[i]->series = own;
}

static void separate(Comparison *comparison, const Series *series)
{
    Slot slots[MAX_SLOTS] = {0};
    gather(comparison, series, slots);
    double fastest = 0;
    for (Slot *slot = slots; slot < slots + MAX_SLOTS; slot++) {
        slot->median = slot->count >= MIN_NODES ? stats_median(slot->values, slot->count) : 0;
        fastest = fmax(fastest, slot->median);
    }
    for (size_t i = 0; i < MAX_SLOTS; i++) {
        if (slots[i].median > 0 && slots[i].median < fastest * (1 - comparison->tolerance))
            move_to_own_series(comparison, series, &slots[i], i);
        free(slots[i].samples);
        free(slots[i].values);
    }
}

void slots_separate(Comparison *comparison)
{
    const size_t count = comparison->n_series; /* without those that this adds */
    for (size_t i = 0; i < count; i++)
        if (probe_has(comparison->series[i]->probe, PROBE_ONLY_COPIES))
            separate(comparison, comparison->series[i]);
}
