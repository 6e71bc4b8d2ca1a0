/* May a job start on these devices? docs/preflight.md states the rules. */
#pragma once

#include "core/state/node.h"

#define PREFLIGHT_SUMMARY_MAX 80
#define PREFLIGHT_MAX_COUNT 4096

typedef enum Preference {
    PREFER_SPEED,
    PREFER_LOW_POWER,
    N_PREFERENCES,
} Preference;

extern const char *const preference_names[N_PREFERENCES];

/* What a go needs of the check that follows a device's last job. */
typedef enum AfterJobRule {
    AFTER_JOB_IGNORE,
    AFTER_JOB_IF_PENDING, /* its verdict, unless another job keeps it from running */
    AFTER_JOB_REQUIRE,
} AfterJobRule;

typedef struct Preflight {
    TextList selectors; /* none: every monitored device */
    uint32_t count;     /* 0: all must qualify */
    Preference preference;
    bool insists; /* on its preference, even if that means waiting for a probe */
    uint64_t max_age_usec;
    uint64_t asked_usec; /* ages count back from here, so that none runs out during the wait */
    AfterJobRule after_job;
    uint32_t capabilities;
    uint64_t min_memory_bytes, min_free_bytes;
    double min_gflops;
    bool strict;
    char hold[HOLD_NAME_MAX + 1]; /* devices under this hold are the asker's own; may be empty */
} Preflight;

/* The first test that a device fails, in the order that they decide. */
typedef enum Fit {
    FIT_FAULTY,
    FIT_LACKING,
    FIT_TAKEN,
    FIT_UNKNOWN,
    FIT_OK,
} Fit;

typedef struct Candidate {
    Device *device;
    Fit fit;
    const char *code;
    char detail[40]; /* follows its id in a summary */
    bool is_own;
    bool is_pending;           /* the check after its last job is awaited */
    bool lacks_pass_after_job; /* and that is asked for */
    uint64_t asked_usec;       /* from which its age counts back */
    double merit;              /* by the preference; more is better */
} Candidate;

typedef struct Admission {
    Decision decision;
    const char *code;
    Action action;
    char summary[PREFLIGHT_SUMMARY_MAX + 1];
    Candidate *candidates; /* the devices asked about, in index order */
    size_t n_candidates;
    DeviceSet selected;        /* best first; empty unless it is a go */
    bool awaits_check;         /* after a job, on a device that is or will soon be free for it */
    bool has_nothing_to_probe; /* every device is unmonitored, and none needs repair */
} Admission;

#define AUTO_ADMISSION __attribute__((cleanup(admission_clear)))

/* Valid until the node's devices next change. */
Admission preflight_judge(const Node *node, const Preflight *preflight, Instant now);
void admission_clear(Admission *admission);

/* The selected devices as a runtime's *_VISIBLE_DEVICES takes them. The caller frees it. */
char *admission_list_for_runtime(const Admission *admission);

/* Turns a go into an unknown. */
void admission_withhold(Admission *admission, const char *code, const char *detail);

/* Asks for the probes that could better the ruling. Returns whether there are any to wait for. */
bool preflight_pursue(const Node *node, const Preflight *preflight, const Admission *admission,
                      Instant now);
