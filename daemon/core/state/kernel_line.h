/* Reads what the GPU drivers, mlx5 and the PCI core write to the kernel log. Lines are matched from
 * their start, because process names inside them are anyone's to choose. */
#pragma once

#include "core/state/kernel_rules/rule.h"

#define MAX_XID 999

extern const char *const line_class_names[N_LINE_CLASSES];

/* From the [xid] settings. */
typedef struct XidOverrides {
    bool is_set[MAX_XID + 1];
    LineClass classes[MAX_XID + 1];
} XidOverrides;

#define GPC_AND_TPC(gpc, tpc) (1U << 16 | (gpc) << 8 | (tpc))

typedef struct KernelLine {
    LineClass class;
    const char *source; /* static; NULL for a line that is none of ours */
    char code[24];
    PciAddress pci; /* a GPU; for the PCI core any device or port; for "sxid" a switch */
    RuleFlags flags;
    uint32_t vendor_id;       /* of the driver that wrote it; 0 for the PCI core */
    uint64_t corrected;       /* RULE_CORRECTED: how many; such a line warns only by its rate */
    const char *corrected_in; /* static */
    char block[16];           /* RULE_RUNNING_TOTAL: what the total is of */
    uint32_t aer_bits; /* RULE_AER_STATUS: its unmasked errors. RULE_AER_SEVERITY: the fatal */
    bool is_job_error; /* an illegal instruction or address, which faulty hardware causes too */
    uint32_t pid, gpc_and_tpc; /* of such an error, 0 if not given; see GPC_AND_TPC() */
    const Rule *rule;          /* NULL for an Xid */
} KernelLine;

KernelLine kernel_line_read(const char *text, const XidOverrides *overrides);

/* One record of /dev/kmsg: "priority,sequence,microseconds,flags[,more];text". */
typedef struct KernelRecord {
    bool from_kernel; /* programs can write to the log too, but not as facility 0 */
    uint64_t sequence, usec;
    const char *text; /* points into the record */
} KernelRecord;

bool kernel_record_parse(const char *record, KernelRecord *ret);
