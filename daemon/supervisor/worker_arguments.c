#include "supervisor/worker_arguments.h"

#include "base/clock.h"
#include "model/telemetry/order.h"

static void add_json(TextList *arguments, json_t *taken)
{
    AUTO_JSON json_t *json = taken;
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);
    text_list_add(arguments, text);
}

void worker_arguments_add_device(TextList *arguments, const Node *node, const Work *work,
                                 const Device *device, bool leaves_out_blocked)
{
    DeviceOrder order = {.facts = device->facts,
                         .discount_load = device_echoes_probe(device, clock_now()),
                         .reads_flash = work->reads_flash && device == work->subject};
    /* It takes time, so a reading out of turn, which a probe may be waiting for, goes without. */
    const bool is_in_turn = device->sensing.due_usec && !device->sensing.is_wanted;
    order.profiles = is_in_turn && !node->policy->omits_profiling && !node->policy->once;
    TEXT_COPY(order.id, device->base.id);
    TEXT_COPY(order.left_out, leaves_out_blocked ? device->sensing.latest.blocked : "");
    add_json(arguments, device_order_to_json(&order));
}

TextList worker_arguments_make(const Node *node, const Work *work)
{
    TextList arguments = {0};
    text_list_add(&arguments, work->subject ? "probe" : "host");
    if (work->subject)
        worker_arguments_add_device(&arguments, node, work, work->subject, true);
    json_t *job = job_to_json(&work->job);
    if (!work->subject)
        json_put(job, "excluded_ports", json_from_texts(&node->policy->excluded_ports));
    add_json(&arguments, job);
    for (size_t i = 0; !probe_has(work->job.probe, PROBE_IS_EXTERNAL) && i < work->n_members; i++)
        if (work->members[i] != work->subject)
            worker_arguments_add_device(&arguments, node, work, work->members[i], true);
    const TextList *command = &node->policy->probes[work->job.probe].arguments;
    for (size_t i = 0; i < command->count; i++)
        text_list_add(&arguments, command->items[i]);
    return arguments;
}

char *worker_variable_make(const Work *work)
{
    if (work->subject)
        return NULL;
    AUTO_TEXT_LIST TextList ids = {0};
    for (size_t i = 0; i < work->n_members; i++)
        text_list_add(&ids, work->members[i]->base.id);
    AUTO_FREE char *joined = text_list_join(&ids, ",");
    return xasprintf("GPUWATCH_DEVICES=%s", joined);
}
