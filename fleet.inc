# Included by the top-level Makefile.am.
libctl_a_SOURCES += \
	daemon/ctl/client/host_list.c daemon/ctl/client/host_list.h \
	daemon/ctl/compare/compare.c \
	daemon/ctl/compare/comparison.c daemon/ctl/compare/comparison.h \
	daemon/ctl/compare/data.c daemon/ctl/compare/data.h \
	daemon/ctl/compare/differences.c daemon/ctl/compare/differences.h \
	daemon/ctl/compare/floors.c daemon/ctl/compare/floors.h \
	daemon/ctl/compare/gaps.c daemon/ctl/compare/gaps.h \
	daemon/ctl/compare/outliers.c daemon/ctl/compare/outliers.h \
	daemon/ctl/compare/own_verdict.c daemon/ctl/compare/own_verdict.h \
	daemon/ctl/compare/plot.c daemon/ctl/compare/plot.h \
	daemon/ctl/compare/report_file.c daemon/ctl/compare/report_file.h \
	daemon/ctl/compare/samples.c daemon/ctl/compare/samples.h \
	daemon/ctl/compare/skim.c daemon/ctl/compare/skim.h \
	daemon/ctl/compare/spread.c daemon/ctl/compare/spread.h \
	daemon/ctl/compare/summary.c daemon/ctl/compare/summary.h \
	daemon/ctl/fleet/fleet.c \
	daemon/ctl/fleet/poll.c daemon/ctl/fleet/poll.h
