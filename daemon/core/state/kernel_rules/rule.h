/* The rules that give a line of the kernel log its class. docs/kernel-log.md has the classes. */
#pragma once

#include "base/util.h"
#include "model/pci.h"

typedef enum LineClass {
    LINE_IGNORE,
    LINE_CONTEXT, /* a detail of a neighbouring line */
    LINE_INFO,    /* counted, and no fault */
    LINE_APP,     /* a job's own fault */
    LINE_WARN,
    LINE_HANG, /* the driver is recovering; a probe decides */
    LINE_RESET,
    LINE_REBOOT,
    LINE_REPLACE,
    LINE_RECOVERED,
    N_LINE_CLASSES,
} LineClass;

typedef enum RuleFlags {
    RULE_NODE_WIDE = 1 << 0, /* the fault is the node's, whatever address the line has */
    RULE_CORRECTED = 1 << 1, /* it reports one corrected error, or the pattern's count of them */
    RULE_RUNNING_TOTAL = 1 << 2,  /* that count is all so far, for the pattern's last word */
    RULE_MUST_REPEAT = 1 << 3,    /* a few of them mean nothing */
    RULE_THROTTLED = 1 << 4,      /* the reason is `throttled` */
    RULE_START_FAILED = 1 << 5,   /* the driver could not start the card; a pass clears it */
    RULE_STARTED = 1 << 6,        /* the driver has started the card afresh */
    RULE_AER_STATUS = 1 << 7,     /* a corrected error, unless a RULE_AER_SEVERITY line follows */
    RULE_AER_SEVERITY = 1 << 8,   /* which errors are fatal */
    RULE_LINK_DROP = 1 << 9,      /* an RDMA port has lost its link */
    RULE_QUERY_REFUSED = 1 << 10, /* an adapter's firmware would not let a register be read */
} RuleFlags;

typedef struct Rule {
    const char *pattern; /* see pattern.h */
    const char *code;
    LineClass class;
    RuleFlags flags;
    /* The driver's file that prints it, and the versions whose source has it, of those that
     * docs/kernel-log.md lists. NULL for a wording that is older than all of them. */
    const char *file, *versions;
} Rule;

typedef struct RuleSet {
    const char *source;
    const Rule *rules; /* the first that matches decides */
    size_t n_rules;
    const char *const *prefixes; /* patterns that may come first, in any order; ends with NULL */
    uint32_t vendor_id;          /* 0 for the PCI core, whose lines can be about a port */
    const char *corrected_in;    /* what has its corrected errors */
} RuleSet;

#define RULES(array) array, ARRAY_SIZE(array)

extern const RuleSet nvrm_rules, sxid_rules, amdgpu_rules, i915_rules, xe_rules, aer_rules,
    pci_rules, mlx5_rules;

typedef struct XidRule {
    uint16_t first, last;
    LineClass class;
    const char *origin;  /* NVIDIA's catalog and what it advises, or the driver's version */
    const char *pattern; /* for the text after the number; NULL for any */
} XidRule;

/* The first that matches decides. An Xid that none matches is LINE_WARN. */
extern const XidRule xid_rules[];
extern const size_t n_xid_rules;
