# Included by the top-level Makefile.am.
libsupervisor_a_SOURCES += daemon/api/render/dcgm.c daemon/api/render/dcgm.h
