# Included by the top-level Makefile.am.
libsupervisor_a_SOURCES += daemon/api/render/dcgm.c daemon/api/render/dcgm.h
libsupervisor_a_SOURCES += daemon/api/render/node_name.c daemon/api/render/node_name.h
libworker_a_SOURCES += daemon/worker/telemetry/nvml/activity.c
