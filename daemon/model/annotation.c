#include "model/annotation.h"

#include "base/util.h"
#include "model/probe.h"

#include <math.h>

/* JSON's null stands for a number that is not known. */
static double or_null(double number)
{
    return number > 0 ? number : NAN;
}

double annotations_least_ratio(const Annotations *annotations)
{
    double least = NAN;
    for (size_t i = 0; i < MAX_RATES; i++)
        least = fmin(least, annotations->measurement.rates[i].speed /
                                or_null(annotations->comparisons[i].baseline));
    return fmax(least, 0);
}

static void put_load(json_t *values, const Readings *load)
{
    static const Gauge shown[] = {GAUGE_CLOCK, GAUGE_POWER, GAUGE_TEMPERATURE, GAUGE_LINK_SPEED,
                                  GAUGE_LINK_WIDTH};
    for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
        json_put_real(values, gauge_table[shown[i]].name, readings_get(load, shown[i]));
    json_put(values, "throttle_reasons",
             load->knows_throttle ? throttle_to_json(load->throttle) : NULL);
}

static void put_rates(json_t *values, const RateSpec *rates, const Annotations *annotations)
{
    json_t *baselines = json_array();
    json_put_real(values, "baseline_ratio", or_null(annotations_least_ratio(annotations)));
    json_put(values, "baselines", baselines);
    for (size_t i = 0; rates[i].name; i++) {
        const Comparison *comparison = &annotations->comparisons[i];
        const double speed = annotations->measurement.rates[i].speed;
        if (rates[i].list && (speed > 0 || !rates[i].item))
            json_put_real(values, rates[i].name, or_null(speed));
        if (text_equal(rates[i].name, "gflops")) {
            json_put_real(values, "baseline_gflops", or_null(comparison->baseline));
            json_put_real(values, "slow_below_gflops",
                          comparison->baseline > 0 ? comparison->slow_below : NAN);
        }
        if (comparison->baseline > 0)
            json_array_append_new(baselines, json_pack("{s:s, s:f, s:f, s:f}", "rate",
                                                       rates[i].name, "value", comparison->baseline,
                                                       "ratio", speed / comparison->baseline,
                                                       "slow_below", comparison->slow_below));
    }
}

Result result_annotate(const Result *result, ProbeId probe, const Annotations *annotations)
{
    Result annotated = *result;
    annotated.values = json_copy(result->values);
    annotated.evidence = json_copy(result->evidence);
    json_incref(annotated.qualified);
    if (annotations->replay)
        json_put_text(annotated.evidence, "replay", annotations->replay);
    if (annotations->is_occupancy_unknown)
        TEXT_FORMAT(annotated.message, "%s; whether a job was using the device is not known",
                    result->message);
    if (annotations->load.under_load)
        put_load(annotated.values, &annotations->load);
    if (result->outcome == OUTCOME_PASS && probe_is_timed(probe))
        put_rates(annotated.values, probe_spec(probe)->rates, annotations);
    return annotated;
}
