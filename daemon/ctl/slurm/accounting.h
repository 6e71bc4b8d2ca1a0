/* Puts jobs' verdicts in Slurm's accounting database, where sacct shows them.
 *
 * slurmctld refuses to change a job that has ended, as it has by its epilog, so this goes through
 * sacctmgr. A cluster with no accounting is no error. Failures are logged, and change nothing else.
 */
#pragma once

#include "ctl/common/ctl.h"
#include "ctl/slurm/cluster.h"

#define ACCOUNTING_FIELD_DEFAULT "AdminComment"

/* Reads --sacct-field. `ret` is NULL for none. False once the error is reported. */
bool accounting_parse_field(Ctl *ctl, const char **ret);

/* The daemon's records of the Slurm job that has this hold's name, newest first. */
json_t *accounting_fetch_records(Ctl *ctl, const char *hold);

/* For the epilog of the job that had this hold. */
void accounting_record_job(Ctl *ctl, const Cluster *cluster, const char *field, const char *hold);

/* For the health check: jobs that have become suspect since their epilog, or that it missed. */
void accounting_record_suspects(Ctl *ctl, const Cluster *cluster, const char *field);
