/* Probes on demand. */
#include "api/http/parameters.h"
#include "api/render/report.h"
#include "api/route/handlers.h"
#include "core/admission/validation.h"

typedef struct RunWaiter {
    Waiter waiter;
    char id[RUN_ID_SIZE];
} RunWaiter;

static json_t *step_to_json(const Node *node, const Step *step, Instant now)
{
    json_t *json = json_pack("{s:s, s:s}", "device", step->device, "probe",
                             node_probe_name(node, step->probe));
    AUTO_JSON json_t *result = result_to_json(&step->result);
    json_object_update(json, result);
    json_put_real(json, "age_seconds",
                  usec_to_seconds(now.boot_usec - step->result.finished.boot_usec));
    return json;
}

static void put_verdict(json_t *json, const Node *node, const RunRequest *run)
{
    char summary[MESSAGE_SIZE] = "";
    if (run->state == RUN_RUNNING)
        json_put(json, "verdict", NULL);
    else if (run->validates)
        json_put_text(json, "verdict",
                      decision_names[validation_judge(node, run, summary, sizeof summary)]);
    else {
        AUTO_ACCEPTANCE Acceptance acceptance = acceptance_of_run(node, run);
        json_put_text(json, "verdict", decision_names[acceptance.decision]);
        report_put_remarks(json, &acceptance);
    }
    if (run->validates)
        json_put_text(json, "summary", summary);
}

static json_t *run_request_to_json(const Node *node, const RunRequest *run, Instant now)
{
    json_t *json = json_object(), *results = json_array();
    for (size_t i = 0; i < run->n_steps; i++)
        if (run->steps[i].done)
            json_array_append_new(results, step_to_json(node, &run->steps[i], now));
    json_put_text(json, "id", run->id);
    json_put_text(json, "state", run_request_state_names[run->state]);
    json_put_real(json, "progress", run_request_progress(node, run));
    put_verdict(json, node, run);
    json_put_text(json, "started_at", format_time(run->started.wall_usec).text);
    json_put_u64(json, "steps", run->n_steps);
    json_put(json, "results", results);
    return json;
}

static bool decide(Waiter *waiter, Node *node, Instant now)
{
    RunRequest *run = run_request_find(node, ((RunWaiter *)waiter)->id);
    if (run && run->state == RUN_RUNNING && now.boot_usec < waiter->deadline_usec)
        return false;
    if (run && run->state != RUN_RUNNING && !call_is_abandoned(waiter->call))
        run->is_reported = true;
    waiter->status = !run ? HTTP_NOT_FOUND : run->state == RUN_RUNNING ? HTTP_ACCEPTED : HTTP_OK;
    waiter->answer = run ? run_request_to_json(node, run, now)
                         : call_error("no_such_run", "newer runs replaced it");
    return true;
}

static bool parse_probes(Call *call, const TextList *commands, ProbeChoice *ret)
{
    const char *text = parameter_get(call, "probes");
    AUTO_TEXT_LIST TextList names = {0};
    Error error;
    if (text)
        text_list_split(&names, text, ",");
    if (!probe_choose(commands, &names, ret, &error))
        return BAD_PARAMETER(call, "%s", error.text);
    const char *across_nodes = probe_name(NULL, probe_that_spans_nodes());
    return !ret->chosen[probe_that_spans_nodes()] ||
           BAD_PARAMETER(call, "a daemon cannot run %s; start gpuwatchd --once %s on each node",
                         across_nodes, across_nodes);
}

static bool parse_validate(Call *call, bool *out)
{
    if (!parameter_bool(call, "validate", out))
        return false;
    for (const char *const *name = TEXTS("devices", "seed", "strict", "duration"); *out && *name;
         name++)
        if (parameter_get(call, *name))
            return BAD_PARAMETER(call, "a validation is of the whole node, and takes no %s", *name);
    return true;
}

static bool parse_duration_of(Call *call, const ProbeChoice *probes, uint64_t *out_usec)
{
    const ProbeSpec *spec = probe_spec(probe_that_fills_duration());
    const OptionSpec *option = spec->options;
    while (option->type != OPTION_DURATION)
        option++;
    if (!parameter_get(call, "duration"))
        return true;
    if (!probes->chosen[probe_that_fills_duration()])
        return BAD_PARAMETER(call, "duration is the length of %s, so name that probe too",
                             spec->name);
    return parameter_duration(call, "duration", option->max, out_usec) &&
           (*out_usec >= option->min ||
            BAD_PARAMETER(call, "duration must be at least %s", format_duration(option->min).text));
}

void post_run(const Request *request)
{
    Call *call = request->call;
    AUTO_DEVICE_SET DeviceSet devices = {0};
    ProbeChoice probes;
    uint64_t seed = 0, wait_usec = 0, duration_usec = 0;
    bool validates = false, is_strict = false;
    if (!parse_probes(call, &request->node->policy->commands, &probes) ||
        !parse_validate(call, &validates) || !parameter_u64(call, "seed", &seed) ||
        !parameter_bool(call, "strict", &is_strict) ||
        !parse_duration_of(call, &probes, &duration_usec) ||
        !parameter_duration(call, "wait", MAX_WAIT_USEC, &wait_usec) ||
        !request_check_ready(request) || !request_devices(request, &devices) ||
        !request_check_room(request, WAIT_FOR_PROBES))
        return;
    Node *node = request->context->live;
    RunRequest *run =
        validates ? validation_start(node, probes, request->now)
                  : run_request_start(node, &devices, probes,
                                      parameter_get(call, "seed") ? &seed : NULL, request->now);
    if (!run) {
        call_fail(call, HTTP_TOO_MANY_REQUESTS, "too_many_runs",
                  "%d runs are under way; wait for one, or cancel it", MAX_OPEN_RUNS);
        return;
    }
    run->is_strict = is_strict;
    run->duration_usec = duration_usec;
    RunWaiter own = {.waiter = {.kind = WAIT_FOR_PROBES,
                                .decide = decide,
                                .deadline_usec = request->now.boot_usec + wait_usec}};
    TEXT_COPY(own.id, run->id);
    request_wait(request, &own.waiter, sizeof own);
}

static json_t *report_of(const Request *request, const RunRequest *run)
{
    AUTO_ACCEPTANCE Acceptance acceptance = acceptance_of_run(request->context->live, run);
    json_t *report = report_to_json(&acceptance, request->context->host, request->now);
    if (request->call->access != ACCESS_CONTROL)
        json_put(report, "settings", NULL);
    return report;
}

void get_or_cancel_run(const Request *request)
{
    bool wants_report = false;
    if (!parameter_bool(request->call, "report", &wants_report))
        return;
    Node *node = request->context->live;
    RunRequest *run = run_request_find(node, request->operand);
    if (!run) {
        call_fail(request->call, HTTP_NOT_FOUND, "no_such_run",
                  "there is no run \"%.64s\"; only the latest are kept, and none over a restart, "
                  "but its results are in the history",
                  request->operand);
        return;
    }
    if (text_equal(request->call->method, "DELETE")) {
        run_request_cancel(node, run, request->now);
        request->context->poke(request->context->poke_context);
    }
    json_t *json = run_request_to_json(node, run, request->now);
    if (wants_report && run->state != RUN_RUNNING)
        json_put(json, "report", report_of(request, run));
    request_reply(request, HTTP_OK, json);
}
