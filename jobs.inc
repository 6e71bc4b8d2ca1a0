# Included by the top-level Makefile.am.

libsupervisor_a_SOURCES += \
	daemon/core/state/workload.c daemon/core/state/workload.h
