/* What is kept of a process that uses a GPU. Its arguments and environment are never read. */
#pragma once

#include <stdint.h>

#define USER_NAME_SIZE 65
#define POD_UID_SIZE 37
#define CONTAINER_ID_SIZE 13 /* its first twelve digits, as runtimes print it */

/* Whatever is not known is empty, or 0. */
typedef struct ProcessFacts {
    char name[32];
    char user[USER_NAME_SIZE];
    uint64_t started_usec; /* on the boot clock */
    uint64_t slurm_job;    /* this and the next two are from its cgroup */
    char pod_uid[POD_UID_SIZE];
    char container_id[CONTAINER_ID_SIZE];
} ProcessFacts;
