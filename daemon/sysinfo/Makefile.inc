# Included by the top-level Makefile.am.

libcommon_a_SOURCES += \
	%D%/bus.c %D%/bus.h \
	%D%/default_paths.c %D%/default_paths.h \
	%D%/driver_scan.c %D%/driver_scan.h \
	%D%/grant.c %D%/grant.h \
	%D%/host.c %D%/host.h \
	%D%/library_search.c %D%/library_search.h \
	%D%/numa.c %D%/numa.h \
	%D%/place.c %D%/place.h \
	%D%/process.c %D%/process.h \
	%D%/rdma_ports.c %D%/rdma_ports.h \
	%D%/topology.c %D%/topology.h \
	%D%/vendor_library.c %D%/vendor_library.h \
	%D%/visible.c %D%/visible.h \
	%D%/worker_clock.c %D%/worker_clock.h
