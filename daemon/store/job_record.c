#include "store/job_record.h"

#include <inttypes.h>
#include <string.h>

#define JOBS_KEY "jobs"
#define JOB_PREFIX "job/" /* job_tables.c looks for it too */

static const char *const use_state_names[N_USE_STATES] = {"running", "awaits_pass", "settled"};

/* A node may have thousands, and an array takes much less memory than an object. */
static json_t *use_to_record(const DeviceUse *use)
{
    return json_pack("[s, s, b, I, s, s]", use->device, use_state_names[use->state],
                     use->had_passed, (json_int_t)use->pid, use->container_id, use->card);
}

static void restore_use(Workload *workload, json_t *json)
{
    const char *device, *state, *container_id, *card;
    int had_passed;
    json_int_t pid;
    if (json_unpack(json, "[s, s, b, I, s, s]", &device, &state, &had_passed, &pid, &container_id,
                    &card) < 0)
        return;
    DeviceUse use = {.had_passed = had_passed,
                     .state = (UseState)MAX(NAME_LOOKUP(use_state_names, state), 0),
                     .pid = (uint32_t)pid};
    TEXT_COPY(use.device, device);
    TEXT_COPY(use.card, card);
    TEXT_COPY(use.container_id, container_id);
    workload->uses = xreallocarray(workload->uses, workload->n_uses + 1, sizeof use);
    workload->uses[workload->n_uses++] = use;
}

static json_t *workload_to_record(const Workload *workload)
{
    json_t *json = json_object(), *uses = json_array();
    for (size_t i = 0; i < workload->n_uses; i++)
        json_array_append_new(uses, use_to_record(&workload->uses[i]));
    json_put_text(json, "kind", workload_kind_names[workload->kind]);
    json_put_u64(json, "started_usec", workload->started_wall_usec);
    json_put_bool(json, "was_found_late", workload->was_found_late);
    json_put_bool(json, "began_on_fault", workload->began_on_fault);
    json_put_shared(json, "labels", workload->labels);
    json_put_shared(json, "faults", workload->faults);
    json_put(json, "uses", uses);
    return json;
}

static void restore_workload(Node *node, const char *id, const json_t *json)
{
    const int kind = NAME_LOOKUP(workload_kind_names, json_get_text(json, "kind"));
    json_t *faults = json_object_get(json, "faults");
    Workload workload = {.kind = (WorkloadKind)kind,
                         .started_wall_usec = json_get_u64(json, "started_usec"),
                         .was_found_late = json_get_bool(json, "was_found_late"),
                         .began_on_fault = json_get_bool(json, "began_on_fault")};
    if (kind < 0 || !parse_u64(id, &workload.id) || !json_get_object(json, "labels"))
        return;
    workload.labels = json_incref(json_get_object(json, "labels"));
    workload.faults = json_array_size(faults) ? json_incref(faults) : NULL;
    JSON_EACH (use, json_object_get(json, "uses"))
        restore_use(&workload, use);
    workloads_add(&node->workloads, &workload);
}

void jobs_to_records(const Node *node, const Node *earlier, const json_t *earlier_records,
                     json_t *records)
{
    const Workloads *before = earlier ? &earlier->workloads : &(Workloads){0};
    for (size_t i = 0, at = 0; i < node->workloads.count; i++) {
        const Workload *workload = &node->workloads.items[i];
        while (at < before->count && before->items[at].id < workload->id)
            at++;
        AUTO_FREE char *key = xasprintf(JOB_PREFIX "%" PRIu64, workload->id);
        json_t *same = at < before->count && before->items[at].id == workload->id &&
                               before->items[at].revision == workload->revision
                           ? json_object_get(earlier_records, key)
                           : NULL;
        json_put(records, key, same ? json_incref(same) : workload_to_record(workload));
    }
    if (node->workloads.last_id)
        json_put(records, JOBS_KEY,
                 json_pack("{s:I}", "last_id", (json_int_t)node->workloads.last_id));
}

void jobs_from_records(Node *node, json_t *records)
{
    node->workloads.last_id = json_get_u64(json_get_object(records, JOBS_KEY), "last_id");
    const char *key;
    json_t *record;
    json_object_foreach (records, key, record)
        if (text_starts_with(key, JOB_PREFIX))
            restore_workload(node, key + strlen(JOB_PREFIX), record);
}

static json_t *list_to_record(const JobList *list)
{
    return list->count
               ? json_pack("{s:I, s:O}", "count", (json_int_t)list->count, "newest", list->newest)
               : NULL;
}

static JobList list_from_record(const json_t *json)
{
    json_t *newest = json_object_get(json, "newest");
    return json_is_array(newest) ? (JobList){json_incref(newest), json_get_u64(json, "count")}
                                 : (JobList){0};
}

void device_jobs_to_record(const Device *device, json_t *record)
{
    json_put(record, "awaiting_jobs", list_to_record(&device->jobs.awaiting));
    json_put(record, "suspect_jobs", list_to_record(&device->jobs.suspects));
}

void device_jobs_from_record(Device *device, const json_t *record)
{
    device->jobs.awaiting = list_from_record(json_get_object(record, "awaiting_jobs"));
    device->jobs.suspects = list_from_record(json_get_object(record, "suspect_jobs"));
}
