# Included by the top-level Makefile.am.
libctl_a_SOURCES += daemon/ctl/compare/compare.c
libctl_a_SOURCES += daemon/ctl/fleet/fleet.c
