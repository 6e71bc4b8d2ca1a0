/* How a probe is declared. Its settings, help, schedule, baselines, metrics and replay command all
 * follow from its ProbeSpec, so the daemon asks for these fields and never which probe it has. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The built-in probes, in the order that they run. Each has a ProbeSpec in probe_catalog.c, and a
 * function probe_NAME() in worker/probes/NAME. */
#define EACH_PROBE(X)             \
    X(CORRECTNESS, correctness)   \
    X(THROUGHPUT, throughput)     \
    X(PRECISION, precision)       \
    X(INSTRUCTIONS, instructions) \
    X(BANDWIDTH, bandwidth)       \
    X(TRANSFER, transfer)         \
    X(MEMORY, memory)             \
    X(GEMM, gemm)                 \
    X(ATTENTION, attention)       \
    X(LLM, llm)                   \
    X(BURN, burn)                 \
    X(ALLREDUCE, allreduce)       \
    X(RDMA, rdma)                 \
    X(STORAGE, storage)           \
    X(CLUSTER, cluster)

#define MAX_COMMANDS 16 /* [command.NAME] sections */
#define MAX_OPTIONS 8   /* these three are for each probe */
#define MAX_RATES 8
#define MAX_LISTS 4

#define PROBE_ID(upper, lower) PROBE_##upper,

/* Never stored: records and messages hold a probe's name. */
typedef enum ProbeId {
    EACH_PROBE(PROBE_ID) /* and then the site's commands, in the order of the settings: */
    PROBE_COMMAND,
    N_PROBES = PROBE_COMMAND + MAX_COMMANDS,
} ProbeId;

typedef enum ProbeScope {
    SCOPE_DEVICE,      /* each device runs it alone */
    SCOPE_WITH_PEERS,  /* each device runs it in turn, with the free devices of its ICD */
    SCOPE_ALL_DEVICES, /* the node runs it, on all the free devices of one ICD */
    SCOPE_HOST,        /* the node runs it, and it opens no device */
    SCOPE_CLUSTER,     /* one rank on each node runs it, under --once; it has no schedule */
} ProbeScope;

typedef enum ProbeFlag {
    /* It runs when no probe is named, and has a column in the overview. */
    PROBE_IS_DEFAULT = 1 << 0,
    PROBE_IS_NOT_IN_ALL = 1 << 1,
    /* It may run again sooner than its interval, to learn a baseline or confirm a finding. */
    PROBE_IS_LIGHT = 1 << 2,
    /* Its first rate is the device's speed, for min_gflops and for picking the fastest. */
    PROBE_RATES_DEVICE = 1 << 3,
    /* It runs the fp32 GEMM, in the job's tiling. */
    PROBE_IS_TILED = 1 << 4,
    /* Its kernels qualify, or are disabled, all together. */
    PROBE_QUALIFIES_WHOLE = 1 << 5,
    /* It runs for its duration, and its timeout starts after that. */
    PROBE_FILLS_DURATION = 1 << 6,
    /* When it falls due on one device, it starts on them all. */
    PROBE_STARTS_TOGETHER = 1 << 7,
    /* It leaves the compute units idle, so it cannot show that throttling has ended. */
    PROBE_ONLY_COPIES = 1 << 8,
    /* Of SCOPE_HOST: it would slow a job on any device. */
    PROBE_NEEDS_IDLE_NODE = 1 << 9,
    /* It is the site's own program: its values mean nothing to us, and it counts no outputs. */
    PROBE_IS_EXTERNAL = 1 << 10,
    /* It runs for as long as its timeout allows on a device where jobs keep faulting. */
    PROBE_HAS_LONG_TEST = 1 << 11,
    /* Its worker runs on the device's own NUMA node. */
    PROBE_RUNS_NEAR_DEVICE = 1 << 12,
} ProbeFlag;

typedef enum OptionType {
    OPTION_COUNT,
    OPTION_BYTES,
    OPTION_DURATION,
    OPTION_TILING,
    OPTION_SHAPES,
    OPTION_LLM_SHAPE,
    OPTION_PATH,
    OPTION_CHOICE,
} OptionType;

/* The setting probe.NAME.KEY. Job says how its value reaches the worker. */
typedef struct OptionSpec {
    const char *key;
    OptionType type;
    const char *initial; /* as the settings spell it; NULL if it has no default */
    uint64_t min, max;
    const char *word;           /* for "not set", such as "auto"; NULL if it must have a value */
    const char *const *choices; /* up to a NULL */
} OptionSpec;

/* A speed that has a baseline. The ending of its name gives its unit: see probe_unit(). */
typedef struct RateSpec {
    const char *name;
    /* For a rate that is not a top-level value: `field` of the entry `item` of `list`. With no
     * item, it is the slowest entry's, and is compared only if every peer took part. */
    const char *list, *item, *field;
    const char
        *condition; /* a text among the values; each has a baseline of its own. May be NULL */
} RateSpec;

/* A value that is a list of objects, whose numbers become metrics and CSV rows. */
typedef struct ListSpec {
    const char *name;
    const char *keys[2]; /* the fields that name an entry */
} ListSpec;

/* Each array ends at its first empty element. */
typedef struct ProbeSpec {
    const char *name, *aliases[2];
    const char *weak_alias; /* for users to type, unless a site's command has that name */
    const char *summary;    /* for --help */
    ProbeScope scope;
    uint32_t flags;
    const char *interval, *timeout; /* the defaults, as the settings spell them */
    OptionSpec options[MAX_OPTIONS + 1];
    RateSpec rates[MAX_RATES + 1]; /* the headline first */
    ListSpec lists[MAX_LISTS + 1];
    const char *slow_advice; /* NULL: to check the device's cooling, power limit and clocks */
} ProbeSpec;

typedef enum BurnLoad {
    BURN_MIXED,
    BURN_FP32,
    BURN_MATRIX,
    BURN_PULSE,
    N_BURN_LOADS,
} BurnLoad;

extern const char *const burn_load_names[N_BURN_LOADS + 1];

/* All commands share one. */
const ProbeSpec *probe_spec(ProbeId probe);
