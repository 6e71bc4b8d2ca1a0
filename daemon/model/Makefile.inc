# Included by the top-level Makefile.am.

libcommon_a_SOURCES += \
	%D%/acceptance/coverage.c %D%/acceptance/coverage.h \
	%D%/acceptance/minimums.c %D%/acceptance/minimums.h \
	%D%/annotation.c %D%/annotation.h \
	%D%/capability.c %D%/capability.h \
	%D%/card.h \
	%D%/cluster/pairing.c %D%/cluster/pairing.h \
	%D%/cluster/rank_message.c %D%/cluster/rank_message.h \
	%D%/cluster/task.c %D%/cluster/task.h \
	%D%/event.h \
	%D%/facts.c %D%/facts.h \
	%D%/fingerprints.c %D%/fingerprints.h \
	%D%/history/job_change.c %D%/history/job_change.h \
	%D%/history/process.h \
	%D%/job.c %D%/job.h \
	%D%/llm_shape.c %D%/llm_shape.h \
	%D%/measurement.c %D%/measurement.h \
	%D%/message.c %D%/message.h \
	%D%/pci.c %D%/pci.h \
	%D%/place.c %D%/place.h \
	%D%/probe.c %D%/probe.h \
	%D%/probe_catalog.c \
	%D%/probe_spec.h \
	%D%/history/query.h \
	%D%/reason.c %D%/reason.h \
	%D%/result.c %D%/result.h \
	%D%/shapes.c %D%/shapes.h \
	%D%/telemetry/fabric.c %D%/telemetry/fabric.h \
	%D%/telemetry/links.c %D%/telemetry/links.h \
	%D%/telemetry/order.c %D%/telemetry/order.h \
	%D%/telemetry/port.c %D%/telemetry/port.h \
	%D%/telemetry/port_reading.c %D%/telemetry/port_reading.h \
	%D%/telemetry/readings.c %D%/telemetry/readings.h \
	%D%/tiling.c %D%/tiling.h \
	%D%/values.c %D%/values.h
