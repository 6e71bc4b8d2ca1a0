#include "core/state/workload.h"

#include "base/strbuf.h"

#include <string.h>

const char *const workload_kind_names[N_WORKLOAD_KINDS] = {"hold", "slurm", "pod", "process"};

Workloads workloads_copy(const Workloads *workloads)
{
    Workloads copy = {xmemdup(workloads->items, workloads->count, sizeof(Workload)),
                      workloads->count, .last_id = workloads->last_id};
    for (size_t i = 0; i < copy.count; i++) {
        Workload *each = &copy.items[i];
        json_incref(each->labels);
        json_incref(each->faults);
        each->uses = xmemdup(each->uses, each->n_uses, sizeof(DeviceUse));
    }
    return copy;
}

void workloads_clear(Workloads *workloads)
{
    while (workloads->count)
        workloads_remove(workloads, &workloads->items[workloads->count - 1]);
    workloads_drop_changes(workloads);
    free(workloads->items);
    *workloads = (Workloads){0};
}

Workload *workloads_add(Workloads *workloads, const Workload *workload)
{
    workloads->items = xreallocarray(workloads->items, workloads->count + 1, sizeof *workload);
    workloads->items[workloads->count] = *workload;
    workloads->last_id = MAX(workloads->last_id, workload->id);
    return &workloads->items[workloads->count++];
}

void workloads_remove(Workloads *workloads, Workload *workload)
{
    json_decref(workload->labels);
    json_decref(workload->faults);
    free(workload->uses);
    const size_t n_after = --workloads->count - (size_t)(workload - workloads->items);
    memmove(workload, workload + 1, n_after * sizeof *workload);
}

void workloads_add_change(Workloads *workloads, JobChangeKind kind, const char *subject,
                          json_t *detail)
{
    JobChange change = {kind, .detail = detail};
    TEXT_COPY(change.subject, subject);
    workloads->changes = xreallocarray(workloads->changes, workloads->n_changes + 1, sizeof change);
    workloads->changes[workloads->n_changes++] = change;
}

void workloads_drop_changes(Workloads *workloads)
{
    while (workloads->n_changes)
        json_decref(workloads->changes[--workloads->n_changes].detail);
    free(workloads->changes);
    workloads->changes = NULL;
}

void workloads_rename_device(Workloads *workloads, const char *from, const char *to)
{
    for (Workload *each = workloads->items; each < workloads->items + workloads->count; each++) {
        AUTO_JSON json_t *shared = each->faults;
        each->faults = json_deep_copy(shared);
        each->revision++;
        JSON_EACH (fault, each->faults)
            if (text_equal(json_get_text(fault, "device"), from))
                json_put_text(fault, "device", to);
        for (DeviceUse *use = each->uses; use < each->uses + each->n_uses; use++) {
            if (text_equal(use->device, from))
                TEXT_COPY(use->device, to);
            if (text_equal(use->card, from))
                TEXT_COPY(use->card, to);
        }
    }
    workloads_add_change(workloads, CHANGE_OF_DEVICE_ID, from, json_pack("{s:s}", "id", to));
}

static const DeviceUse *find_running_use(const Workload *workload, const char *device)
{
    for (size_t i = 0; i < workload->n_uses; i++)
        if (workload->uses[i].state == USE_RUNNING && text_equal(workload->uses[i].device, device))
            return &workload->uses[i];
    return NULL;
}

bool workload_uses(const Workload *workload, const char *device)
{
    return find_running_use(workload, device) != NULL;
}

json_t *workload_to_json(const Workload *workload, uint64_t ended_wall_usec)
{
    AUTO_TEXT_LIST TextList devices = {0};
    AUTO_TEXT_LIST TextList cards = {0};
    for (const DeviceUse *use = workload->uses; use < workload->uses + workload->n_uses; use++) {
        if (!text_list_contains(&devices, use->device))
            text_list_add(&devices, use->device);
        if (*use->card && !text_list_contains(&cards, use->card))
            text_list_add(&cards, use->card);
    }
    const JobVerdict verdict = workload->faults  ? JOB_SUSPECT
                               : ended_wall_usec ? JOB_UNCHECKED
                                                 : JOB_RUNNING;
    json_t *json = json_object();
    json_put_u64(json, "id", workload->id);
    json_put_text(json, "kind", workload_kind_names[workload->kind]);
    for (const char *const *key = TEXTS("name", "user", "namespace", "pod", "pod_uid"); *key; key++)
        json_put_text(json, *key, json_get_text(workload->labels, *key));
    json_put_nonzero(json, "pid",
                     workload->kind == WORKLOAD_PROCESS && workload->n_uses ? workload->uses->pid
                                                                            : 0);
    json_put(json, "devices", json_from_texts(&devices));
    if (cards.count)
        json_put(json, "cards", json_from_texts(&cards));
    json_put_text(json, "started_at", format_time(workload->started_wall_usec).text);
    json_put_text(json, "ended_at", ended_wall_usec ? format_time(ended_wall_usec).text : "");
    json_put_text(json, "verdict", job_verdict_names[verdict]);
    json_put(json, "faults", workload->faults ? json_incref(workload->faults) : json_array());
    return json;
}

PublicLabels workload_public_labels(const Workload *workload, const char *device)
{
    const json_t *labels = workload->labels;
    const DeviceUse *use = find_running_use(workload, device);
    const char *name = workload->kind == WORKLOAD_PROCESS ? "" : json_get_text(labels, "name");
    const char *hpc_job = workload->kind == WORKLOAD_POD ? "" : name;
    const char *slurm_job = slurm_job_of_hold(hpc_job);
    return (PublicLabels){
        name,
        slurm_job ? slurm_job : hpc_job,
        json_get_text(labels, "namespace"),
        json_get_text(labels, "pod"),
        json_get_text(json_get_object(labels, "containers"), use ? use->container_id : ""),
        slurm_job != NULL};
}

PublicLabels workloads_labels_on(const Workloads *workloads, const char *device)
{
    for (size_t i = workloads->count; i-- > 0;)
        if (workloads->items[i].kind != WORKLOAD_PROCESS &&
            workload_uses(&workloads->items[i], device))
            return workload_public_labels(&workloads->items[i], device);
    return (PublicLabels){"", "", "", "", "", false};
}

/* The caller frees it. */
static char *public_name(const json_t *job)
{
    const char *namespace = json_get_text(job, "namespace");
    if (!text_equal(json_get_text(job, "kind"), workload_kind_names[WORKLOAD_PROCESS]))
        return xasprintf("%s%s%s", namespace, *namespace ? "/" : "", json_get_text(job, "name"));
    return json_get_u32(job, "pid") ? xasprintf(PROCESS_JOB_PREFIX "%u", json_get_u32(job, "pid"))
                                    : xstrdup(UNSEEN_JOB_NAME);
}

void workloads_describe_suspects(const Device *device, char *out, size_t size)
{
    const JobList *suspects = &device->jobs.suspects;
    AUTO_STRBUF StrBuf names = {0};
    uint64_t shown = 0;
    for (; shown < json_array_size(suspects->newest); shown++) {
        AUTO_FREE char *name = public_name(json_array_get(suspects->newest, shown));
        if (shown && names.length + strlen(name) + sizeof ",  and 1000000 more" > size)
            break;
        strbuf_printf(&names, "%s%s", shown ? ", " : "", name);
    }
    if (shown < suspects->count)
        strbuf_printf(&names, " and %s more", format_u64(suspects->count - shown).text);
    text_format(out, size, "%s", strbuf_text(&names));
}

void workloads_put_suspects(json_t *json, const Device *device)
{
    const JobList *suspects = &device->jobs.suspects;
    json_put(json, "suspect_jobs", suspects->newest ? json_incref(suspects->newest) : json_array());
    json_put_u64(json, "suspect_job_count", suspects->count);
}
