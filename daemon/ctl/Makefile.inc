# Included by the top-level Makefile.am.

libctl_a_SOURCES += \
	%D%/client/client.c %D%/client/client.h \
	%D%/client/host_list.c %D%/client/host_list.h \
	%D%/client/web.c %D%/client/web.h \
	%D%/command/actions.c \
	%D%/command/check.c \
	%D%/command/commands.h \
	%D%/command/devices.c \
	%D%/command/events.c \
	%D%/command/history.c \
	%D%/command/jobs.c \
	%D%/command/ports.c \
	%D%/command/report.c \
	%D%/command/run.c \
	%D%/command/status.c \
	%D%/command/topology.c \
	%D%/common/arguments.c %D%/common/arguments.h \
	%D%/common/ctl.c %D%/common/ctl.h \
	%D%/common/detail.c %D%/common/detail.h \
	%D%/common/device_file.c %D%/common/device_file.h \
	%D%/common/fields.c %D%/common/fields.h \
	%D%/common/help.c %D%/common/help.h \
	%D%/common/listing.c %D%/common/listing.h \
	%D%/common/output.c %D%/common/output.h \
	%D%/common/selection.c %D%/common/selection.h \
	%D%/common/visible_devices.c %D%/common/visible_devices.h \
	%D%/common/when.c %D%/common/when.h \
	%D%/compare/compare.c \
	%D%/compare/comparison.c %D%/compare/comparison.h \
	%D%/compare/data.c %D%/compare/data.h \
	%D%/compare/differences.c %D%/compare/differences.h \
	%D%/compare/floors.c %D%/compare/floors.h \
	%D%/compare/gaps.c %D%/compare/gaps.h \
	%D%/compare/outliers.c %D%/compare/outliers.h \
	%D%/compare/own_verdict.c %D%/compare/own_verdict.h \
	%D%/compare/plot.c %D%/compare/plot.h \
	%D%/compare/report_file.c %D%/compare/report_file.h \
	%D%/compare/samples.c %D%/compare/samples.h \
	%D%/compare/skim.c %D%/compare/skim.h \
	%D%/compare/slots.c %D%/compare/slots.h \
	%D%/compare/spread.c %D%/compare/spread.h \
	%D%/compare/summary.c %D%/compare/summary.h \
	%D%/doctor/checks.c %D%/doctor/checks.h \
	%D%/doctor/doctor.c \
	%D%/doctor/fabric.c %D%/doctor/fabric.h \
	%D%/doctor/findings.c %D%/doctor/findings.h \
	%D%/doctor/libraries.c %D%/doctor/libraries.h \
	%D%/doctor/peer_paths.c %D%/doctor/peer_paths.h \
	%D%/enforce/drain_on.c %D%/enforce/drain_on.h \
	%D%/enforce/enforce.c %D%/enforce/enforce.h \
	%D%/enforce/health.c %D%/enforce/health.h \
	%D%/fleet/fleet.c \
	%D%/fleet/poll.c %D%/fleet/poll.h \
	%D%/kubernetes/api.c %D%/kubernetes/api.h \
	%D%/kubernetes/node.c %D%/kubernetes/node.h \
	%D%/kubernetes/pods.c %D%/kubernetes/pods.h \
	%D%/kubernetes/sidecar.c \
	%D%/kubernetes/slots.c %D%/kubernetes/slots.h \
	%D%/slurm/accounting.c %D%/slurm/accounting.h \
	%D%/slurm/cluster.c %D%/slurm/cluster.h \
	%D%/slurm/drain.c %D%/slurm/drain.h \
	%D%/slurm/gpu_map.c %D%/slurm/gpu_map.h \
	%D%/slurm/holds.c %D%/slurm/holds.h \
	%D%/slurm/hooks.c \
	%D%/slurm/job.c %D%/slurm/job.h
