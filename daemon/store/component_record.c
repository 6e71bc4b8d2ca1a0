#include "store/component_record.h"

#include "core/state/baseline.h"

/* From FROM_DAEMON on. No command can have such a name. */
static const char *const source_names[N_FAULT_SOURCES - N_PROBES] = {
    ":daemon", ":sensors", ":counters", ":load",     ":kernel_log", ":driver_start", ":unnamed_gpu",
    ":pcie",   ":links",   ":inforom",  ":ecc_mode", ":fan",        ":card",         ":ports"};

static const char *code_name(ReasonCode code)
{
    return code == REASON_PROBE_CONDEMNED ? "probe_condemned" : reason_table[code].code;
}

static json_t *fault_to_record(const Node *node, const Fault *fault)
{
    json_t *json = json_object();
    json_put_text(json, "code", code_name(fault->code));
    json_put_text(json, "source",
                  fault->source < N_PROBES ? node_probe_name(node, fault->source)
                                           : source_names[fault->source - N_PROBES]);
    json_put_u64(json, "since_usec", fault->since_wall_usec);
    json_put_nonzero(json, "expires_usec", fault->expires_usec);
    json_put_bool(json, "awaits_pass", fault->awaits_pass);
    json_put_text(json, "message", fault->message);
    json_put_shared(json, "evidence", fault->evidence);
    return json;
}

/* Drops that of a command that is no longer in the settings. */
static void restore_fault(const Node *node, Component *component, const json_t *json)
{
    ReasonCode code = 0;
    while (code < N_REASONS && !text_equal(code_name(code), json_get_text(json, "code")))
        code++;
    const char *source = json_get_text(json, "source");
    const int other = NAME_LOOKUP(source_names, source);
    ProbeId probe = 0;
    if (code == N_REASONS ||
        (other < 0 && !probe_from_name(&node->policy->commands, source, &probe)))
        return;

    const Instant since = {.wall_usec = json_get_u64(json, "since_usec")};
    Fault *fault = fault_raise(component, code, other < 0 ? probe : N_PROBES + (FaultSource)other,
                               since, "%s", json_get_text(json, "message"));
    fault->expires_usec = json_get_u64(json, "expires_usec");
    fault->awaits_pass = json_get_bool(json, "awaits_pass");
    fault_set_evidence(fault, json_get_object(json, "evidence"));
    component->announced[code] = true;
}

/* The speed is stored as "gflops", whatever its unit. */
static json_t *baseline_to_record(const Baseline *baseline)
{
    json_t *json = json_object(), *samples = json_array();
    for (uint32_t i = 0; i < baseline->n_samples; i++)
        json_array_append_new(samples, json_real(baseline->samples[i]));
    json_put_text(json, "probe", probe_spec(baseline->probe)->name);
    json_put_text(json, "rate", baseline->rate);
    json_put_text(json, "kernel", baseline->kernel);
    json_put_u64(json, "size", baseline->size);
    json_put_text(json, "driver", baseline->driver);
    json_put(json, "samples", samples);
    json_put_real(json, "gflops", baseline->speed);
    json_put_real(json, "sigma", baseline->sigma);
    json_put_real(json, "clock_hertz", baseline->clock_hertz);
    json_put_real(json, "power_limit_watts", baseline->power_limit_watts);
    return json;
}

static bool baseline_from_record(const json_t *json, Baseline *baseline)
{
    const json_t *samples = json_object_get(json, "samples");
    baseline->n_samples = (uint32_t)MIN(json_array_size(samples), BASELINE_MAX_SAMPLES);
    for (uint32_t i = 0; i < baseline->n_samples; i++)
        baseline->samples[i] = json_number_value(json_array_get(samples, i));
    const char *rate = json_get_text(json, "rate");
    TEXT_COPY(baseline->rate, *rate ? rate : "gflops");
    TEXT_COPY(baseline->kernel, json_get_text(json, "kernel"));
    TEXT_COPY(baseline->driver, json_get_text(json, "driver"));
    baseline->size = json_get_u64(json, "size");
    baseline->speed = json_get_real(json, "gflops");
    baseline->sigma = json_get_real(json, "sigma");
    baseline->clock_hertz = json_get_real(json, "clock_hertz");
    baseline->power_limit_watts = json_get_real(json, "power_limit_watts");
    return probe_from_name(NULL, json_get_text(json, "probe"), &baseline->probe);
}

/* When a heavy probe last ran is kept, so that a restart does not bring it on. */
static void put_probes(const Node *node, const Component *component, json_t *record)
{
    json_t *choices = json_object(), *heavy_runs = json_object();
    for (ProbeId probe = 0; probe < N_PROBES; probe++) {
        const ProbeState *state = &component->probes[probe];
        if (!probe_has(probe, PROBE_IS_LIGHT) && state->ran_wall_usec)
            json_put_u64(heavy_runs, node_probe_name(node, probe), state->ran_wall_usec);
        if (!state->chosen_size && !state->chosen_tiling)
            continue;
        json_t *choice = json_object();
        json_put_u64(choice, "chosen_size", state->chosen_size);
        json_put_text(choice, "chosen_tiling", tiling_name(state->chosen_tiling));
        json_put_bool(choice, "may_choose_again", state->may_choose_again);
        json_put(choices, node_probe_name(node, probe), choice);
    }
    json_put(record, "probes", choices);
    json_put(record, "ran_usec", heavy_runs);
}

static void restore_probe(const Node *node, ProbeId probe, ProbeState *state, const json_t *record,
                          Instant now)
{
    const char *name = node_probe_name(node, probe);
    const json_t *choice = json_get_object(json_get_object(record, "probes"), name);
    state->chosen_size = json_get_u64(choice, "chosen_size");
    state->chosen_tiling = tiling_named(json_get_text(choice, "chosen_tiling"));
    state->may_choose_again = json_get_bool(choice, "may_choose_again");

    /* Only the wall clock spans a reboot. If it has stepped, the probe comes early, or an interval
     * from now. */
    const uint64_t interval_usec = node->policy->probes[probe].interval_usec;
    state->ran_wall_usec = json_get_u64(json_get_object(record, "ran_usec"), name);
    const uint64_t ago_usec = now.wall_usec - MIN(state->ran_wall_usec, now.wall_usec);
    if (state->ran_wall_usec && interval_usec != USEC_NEVER && ago_usec < interval_usec)
        state->due_usec = now.boot_usec + interval_usec - ago_usec;
}

void faults_to_record(const Node *node, const Component *component, json_t *record)
{
    json_t *faults = json_array();
    for (size_t i = 0; i < component->n_faults; i++)
        if (reason_table[component->faults[i].code].standing)
            json_array_append_new(faults, fault_to_record(node, &component->faults[i]));
    json_put(record, "faults", faults);
}

void faults_from_record(const Node *node, Component *component, const json_t *record)
{
    JSON_EACH (fault, json_object_get(record, "faults"))
        restore_fault(node, component, fault);
}

void component_to_record(const Node *node, const Component *component, json_t *record)
{
    faults_to_record(node, component, record);
    json_t *baselines = json_array();
    for (size_t i = 0; i < component->n_baselines; i++)
        json_array_append_new(baselines, baseline_to_record(&component->baselines[i]));
    json_put(record, "baselines", baselines);
    json_put(record, "proven", fingerprints_to_json(&component->qualified));
    put_probes(node, component, record);
}

void component_from_record(const Node *node, Component *component, const json_t *record,
                           Instant now)
{
    faults_from_record(node, component, record);
    JSON_EACH (baseline, json_object_get(record, "baselines"))
        if (!baseline_from_record(baseline, baseline_add(component)))
            component->n_baselines--;
    component->qualified = fingerprints_from_json(json_object_get(record, "proven"));
    for (ProbeId probe = 0; probe < N_PROBES; probe++)
        restore_probe(node, probe, &component->probes[probe], record, now);
}
