#include "core/state/workload.h"

#include <string.h>

const char *const workload_kind_names[N_WORKLOAD_KINDS] = {"hold", "slurm", "pod", "process"};

Workloads workloads_copy(const Workloads *workloads)
{
    Workloads copy = *workloads;
    copy.items = xmemdup(workloads->items, workloads->count, sizeof(Workload));
    for (size_t i = 0; i < copy.count; i++) {
        Workload *each = &copy.items[i];
        json_incref(each->labels);
        each->uses = xmemdup(each->uses, each->n_uses, sizeof(DeviceUse));
    }
    return copy;
}

void workloads_clear(Workloads *workloads)
{
    for (size_t i = 0; i < workloads->count; i++) {
        json_decref(workloads->items[i].labels);
        free(workloads->items[i].uses);
    }
    free(workloads->items);
    *workloads = (Workloads){0};
}

bool workload_uses(const Workload *workload, const char *device)
{
    for (size_t i = 0; i < workload->n_uses; i++)
        if (text_equal(workload->uses[i].device, device))
            return true;
    return false;
}

PublicLabels workload_public_labels(const Workload *workload)
{
    const json_t *labels = workload->labels;
    const char *name = workload->kind == WORKLOAD_PROCESS ? "" : json_get_text(labels, "name");
    const char *hpc_job = workload->kind == WORKLOAD_POD ? "" : name;
    uint64_t number;
    const bool is_slurm = text_starts_with(hpc_job, SLURM_HOLD_PREFIX) &&
                          parse_u64(hpc_job + strlen(SLURM_HOLD_PREFIX), &number);
    return (PublicLabels){name,
                          is_slurm ? hpc_job + strlen(SLURM_HOLD_PREFIX) : hpc_job,
                          json_get_text(labels, "namespace"),
                          json_get_text(labels, "pod"),
                          json_get_text(labels, "container"),
                          is_slurm};
}

PublicLabels workloads_labels_on(const Workloads *workloads, const char *device)
{
    for (size_t i = workloads->count; i-- > 0;)
        if (workloads->items[i].kind != WORKLOAD_PROCESS &&
            workload_uses(&workloads->items[i], device))
            return workload_public_labels(&workloads->items[i]);
    return (PublicLabels){"", "", "", "", "", false};
}
