/* RDMA writes by perftest's ib_write_bw, whose server and client meet over a TCP port. */
#pragma once

#include "base/subprocess.h"
#include "model/job.h"
#include "model/telemetry/port.h"

#define PERFTEST_IS_MISSING "ib_write_bw is not installed; install the perftest package"

typedef struct Perftest {
    char *path; /* NULL if it is not installed */
    char *help; /* which tells what this build can do */
    const char *sysfs;
    uint64_t message_bytes, duration_usec;
} Perftest;

#define AUTO_PERFTEST __attribute__((cleanup(perftest_clear)))

Perftest perftest_find(const char *sysfs);
void perftest_clear(Perftest *perftest);

/* Until then it offers only the host's memory. */
void perftest_read_help(Perftest *perftest);

/* Whether it is a data port that the settings do not exclude. */
bool perftest_may_test(const Job *job, const PortFacts *port);

/* Why perftest cannot use this data port, or NULL if it can. */
const char *perftest_obstacle(const char *sysfs, const PortFacts *port);

typedef enum RdmaMemory {
    MEMORY_GPU, /* registered through a peer-memory module */
    MEMORY_GPU_DMABUF,
    MEMORY_HOST,
    N_RDMA_MEMORIES,
} RdmaMemory;

typedef struct PerftestEnd {
    const PortFacts *port;
    RdmaMemory memory;
    const DeviceFacts *gpu; /* may be NULL for the host's memory */
} PerftestEnd;

/* Whether this build has an option for the end's memory. */
bool perftest_offers(const Perftest *perftest, const PerftestEnd *end);

/* Older builds, such as Debian 12's, meet only over IPv4. Read the help first. */
bool perftest_can_meet_at(const Perftest *perftest, const char *server_ip);

typedef struct PerftestPlan {
    const PerftestEnd *server, *client; /* NULL for one that is on another node */
    const char *server_ip;
    uint16_t tcp_port;
    uint64_t limit_usec; /* 0: none */
} PerftestPlan;

typedef struct PerftestReport {
    /* It fails only if the adapter reported a write as failed. It is unsupported if perftest cannot
     * see the adapter. */
    Outcome outcome;
    uint64_t writes; /* that the other end acknowledged */
    double gb_per_second;
    Error cause; /* unless it passed */
} PerftestReport;

/* One that nothing listens on now. 0 if there is none. */
uint16_t perftest_choose_tcp_port(void);

/* Runs the plan's ends, and leaves neither behind. Handles a stop request. */
PerftestReport perftest_run(const Perftest *perftest, const PerftestPlan *plan);

/* The figures in what an end printed. False if it has none. */
bool perftest_parse(const char *output, PerftestReport *report);
