#include "model/result.h"

#include "base/quantity.h"

#include <stdarg.h>

const char *const outcome_names[N_OUTCOMES] = {"pass", "fail", "skipped", "unsupported", "error"};
static const char *const blame_names[N_BLAMES] = {"setup", "execution", "timeout"};

static const char *const runtime_fault_names[N_RUNTIME_FAULTS] = {"ok", "error", "no_fabric"};

void runtime_fault_put(json_t *json, RuntimeFault fault)
{
    if (fault != RUNTIME_OK)
        json_put_text(json, "runtime_fault", runtime_fault_names[fault]);
}

RuntimeFault runtime_fault_get(const json_t *json)
{
    const int fault = NAME_LOOKUP(runtime_fault_names, json_get_text(json, "runtime_fault"));
    return fault < 0 ? RUNTIME_OK : (RuntimeFault)fault;
}

Result result_make(Outcome outcome, Blame blame, const char *format, ...)
{
    Result result = {.outcome = outcome, .blame = blame};
    va_list args;
    va_start(args, format);
    text_vformat(result.message, sizeof result.message, format, args);
    va_end(args);
    return result;
}

bool result_went_wrong(const Result *result)
{
    return result->outcome == OUTCOME_FAIL ||
           (result->outcome == OUTCOME_ERROR && result->blame != BLAME_SETUP);
}

Result result_copy(const Result *result)
{
    json_incref(result->values);
    json_incref(result->evidence);
    json_incref(result->qualified);
    return *result;
}

void result_clear(Result *result)
{
    json_decref(result->values);
    json_decref(result->evidence);
    json_decref(result->qualified);
    result->values = result->evidence = result->qualified = NULL;
}

bool result_is_empty_pass(const Result *result)
{
    return result->outcome == OUTCOME_PASS && json_get_u64(result->values, "elements_checked") == 0;
}

static void put_backend(json_t *json, const Result *result)
{
    json_put_text(json, "backend", result->has_backend ? backend_names[result->backend] : "");
}

json_t *result_to_message(const Result *result)
{
    json_t *json = json_object();
    json_put_text(json, "outcome", outcome_names[result->outcome]);
    json_put_text(json, "blame", blame_names[result->blame]);
    json_put_text(json, "message", result->message);
    put_backend(json, result);
    runtime_fault_put(json, result->runtime_fault);
    if (*result->runtime_device)
        json_put_text(json, "runtime_device", result->runtime_device);
    json_put_u64_string(json, "path", result->fingerprint);
    const FingerprintSet qualified = fingerprints_from_json(result->qualified);
    json_put(json, "proven", fingerprints_to_json(&qualified));
    json_put_u64_string(json, "barred", result->disabled);
    json_put_shared(json, "values", result->values);
    json_put_shared(json, "evidence", result->evidence);
    return json;
}

bool result_from_message(const json_t *json, Result *ret)
{
    const int outcome = NAME_LOOKUP(outcome_names, json_get_text(json, "outcome"));
    const int blame = NAME_LOOKUP(blame_names, json_get_text(json, "blame"));
    json_t *values = json_get_object(json, "values"), *evidence = json_get_object(json, "evidence");
    if (outcome < 0 || blame < 0)
        return false;
    if (outcome == OUTCOME_FAIL && !evidence)
        return false;

    *ret = result_make((Outcome)outcome, (Blame)blame, "%s", json_get_text(json, "message"));
    const int backend = NAME_LOOKUP(backend_names, json_get_text(json, "backend"));
    ret->has_backend = backend >= 0;
    ret->backend = (Backend)MAX(backend, 0);
    ret->runtime_fault = runtime_fault_get(json);
    TEXT_COPY(ret->runtime_device, json_get_text(json, "runtime_device"));
    ret->fingerprint = json_get_u64_string(json, "path");
    ret->qualified = json_incref(json_object_get(json, "proven"));
    ret->disabled = json_get_u64_string(json, "barred");
    ret->values = json_incref(values);
    ret->evidence = json_incref(evidence);
    return true;
}

json_t *result_to_json(const Result *result)
{
    json_t *json = json_object();
    json_put_text(json, "outcome", outcome_names[result->outcome]);
    json_put_text(json, "message", result->message);
    json_put_text(json, "finished_at", format_time(result->finished.wall_usec).text);
    json_put_real(json, "duration_seconds", usec_to_seconds(result->duration_usec));
    json_put_u64_string(json, "seed", result->seed);
    put_backend(json, result);
    json_put(json, "values", result->values ? json_incref(result->values) : json_object());
    json_put(json, "evidence", result->evidence ? json_incref(result->evidence) : json_object());
    return json;
}
