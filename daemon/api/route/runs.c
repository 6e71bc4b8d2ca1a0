/* Probes on demand. */
#include "api/http/parameters.h"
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

static json_t *run_request_to_json(const Node *node, const RunRequest *run, Instant now)
{
    json_t *json = json_object(), *results = json_array();
    for (size_t i = 0; i < run->n_steps; i++)
        if (run->steps[i].done)
            json_array_append_new(results, step_to_json(node, &run->steps[i], now));
    json_put_text(json, "id", run->id);
    json_put_text(json, "state", run_request_state_names[run->state]);
    json_put_real(json, "progress", run_request_progress(node, run));
    char summary[MESSAGE_SIZE] = "";
    const bool has_ended = run->state != RUN_RUNNING;
    const Decision decision = has_ended && run->validates
                                  ? validation_judge(node, run, summary, sizeof summary)
                                  : run->decision;
    json_put_text(json, "verdict", has_ended ? decision_names[decision] : "");
    if (run->validates)
        json_put_text(json, "summary", summary);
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
    return parameter_bool(call, "validate", out) &&
           (!*out || (!parameter_get(call, "devices") && !parameter_get(call, "seed")) ||
            BAD_PARAMETER(call, "a validation is of the whole node, and takes no devices or seed"));
}

void post_run(const Request *request)
{
    Call *call = request->call;
    AUTO_DEVICE_SET DeviceSet devices = {0};
    ProbeChoice probes;
    uint64_t seed = 0, wait_usec = 0;
    bool validates = false;
    if (!parse_probes(call, &request->node->policy->commands, &probes) ||
        !parse_validate(call, &validates) || !parameter_u64(call, "seed", &seed) ||
        !parameter_duration(call, "wait", MAX_WAIT_USEC, &wait_usec) ||
        !request_check_ready(request) || !request_devices(request, &devices) ||
        !request_check_room(request, WAIT_FOR_PROBES))
        return;
    Node *node = request->context->live;
    const RunRequest *run =
        validates ? validation_start(node, probes, request->now)
                  : run_request_start(node, &devices, probes,
                                      parameter_get(call, "seed") ? &seed : NULL, request->now);
    if (!run) {
        call_fail(call, HTTP_TOO_MANY_REQUESTS, "too_many_runs",
                  "%d runs are under way; wait for one, or cancel it", MAX_OPEN_RUNS);
        return;
    }
    RunWaiter own = {.waiter = {.kind = WAIT_FOR_PROBES,
                                .decide = decide,
                                .deadline_usec = request->now.boot_usec + wait_usec}};
    TEXT_COPY(own.id, run->id);
    request_wait(request, &own.waiter, sizeof own);
}

void get_or_cancel_run(const Request *request)
{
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
    request_reply(request, HTTP_OK, run_request_to_json(node, run, request->now));
}
