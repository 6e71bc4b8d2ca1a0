#include "ctl/slurm/gpu_map.h"

#include "base/units.h"
#include "model/reason.h"

static bool has_reason(const json_t *device, ReasonCode code)
{
    JSON_EACH (reason, json_object_get(device, "reasons"))
        if (text_equal(json_get_text(reason, "code"), reason_table[code].code))
            return true;
    return false;
}

/* Slurm's list is ours only while its driver sees every card as one whole GPU. */
static bool list_in_pci_order(const json_t *devices, TextList *out, Error *doubt)
{
    static const ReasonCode shifting[] = {REASON_MISSING, REASON_MIG, REASON_PASSED_THROUGH,
                                          REASON_NO_RUNTIME};
    const json_t *previous = NULL;
    JSON_EACH (device, devices) {
        const char *id = json_get_text(device, "id"), *pci = json_get_text(device, "pci");
        if (has_reason(device, REASON_DISPLAY_ONLY) ||
            text_equal(json_get_text(device, "type"), "cpu"))
            continue;
        for (size_t i = 0; i < ARRAY_SIZE(shifting); i++)
            if (has_reason(device, shifting[i]))
                return FAIL(doubt, "%s is %s, which may shift Slurm's positions", id,
                            reason_table[shifting[i]].code);
        if (!*pci || json_get_bool(device, "pci_is_guess") ||
            text_equal(pci, json_get_text(previous, "pci")))
            return FAIL(doubt, "%s has no sure PCI address of its own", id);
        if (previous &&
            !text_equal(json_get_text(previous, "vendor"), json_get_text(device, "vendor")))
            return FAIL(doubt, "the node has GPUs of several vendors");
        text_list_add(out, id);
        previous = device;
    }
    return true;
}

char *gpu_map_resolve(const char *map, const char *positions, const json_t *devices, Error *doubt)
{
    AUTO_TEXT_LIST TextList all = {0};
    AUTO_TEXT_LIST TextList wanted = {0};
    AUTO_TEXT_LIST TextList chosen = {0};
    if (text_equal(map, GPU_MAP_NODE) ||
        (text_equal(map, GPU_MAP_PCI) && !list_in_pci_order(devices, &all, doubt)))
        return NULL;
    if (!text_equal(map, GPU_MAP_PCI))
        text_list_split(&all, map, ",");

    text_list_split(&wanted, positions, ",");
    for (size_t i = 0; i < wanted.count; i++) {
        uint64_t position;
        if (!parse_u64(wanted.items[i], &position) || position >= all.count) {
            TEXT_FORMAT(doubt->text, "SLURM_JOB_GPUS has \"%.80s\", and the map has %zu positions",
                        wanted.items[i], all.count);
            return NULL;
        }
        text_list_add(&chosen, all.items[position]);
    }
    return text_list_join(&chosen, ",");
}
