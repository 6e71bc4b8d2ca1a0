# Included by the top-level Makefile.am.

libcommon_a_SOURCES += \
	daemon/model/history/job_change.c daemon/model/history/job_change.h daemon/model/history/process.h \
	daemon/sysinfo/process.c daemon/sysinfo/process.h

libsupervisor_a_SOURCES += \
	daemon/api/route/pods.c \
	daemon/core/schedule/job_verdict.c daemon/core/schedule/job_verdict.h \
	daemon/core/schedule/workloads.c daemon/core/schedule/workloads.h \
	daemon/core/state/workload.c daemon/core/state/workload.h \
	daemon/store/job_record.c daemon/store/job_record.h \
	daemon/store/job_tables.c daemon/store/job_tables.h \
	daemon/store/queries.c daemon/store/queries.h \
	daemon/store/statement.c daemon/store/statement.h

libctl_a_SOURCES += \
	daemon/ctl/kubernetes/pods.c daemon/ctl/kubernetes/pods.h \
	daemon/ctl/slurm/accounting.c daemon/ctl/slurm/accounting.h

EXTRA_DIST += tests/bench/bench_jobs.py
