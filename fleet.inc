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
	daemon/ctl/compare/slots.c daemon/ctl/compare/slots.h \
	daemon/ctl/compare/spread.c daemon/ctl/compare/spread.h \
	daemon/ctl/compare/summary.c daemon/ctl/compare/summary.h \
	daemon/ctl/fleet/fleet.c \
	daemon/ctl/fleet/poll.c daemon/ctl/fleet/poll.h
tests_unit_test_unit_LDADD += libctl.a $(COMMON_LIBS)
EXTRA_DIST += tests/bench/bench_fleet.py

# Debian's rpm lacks the macros of systemd-rpm-macros, and knows none of the installed packages. So
# the units are installed but not enabled, and the dependencies go unchecked.
RPM_STAND_INS = --nodeps -D '_unitdir /usr/lib/systemd/system' -D '_sysusersdir /usr/lib/sysusers.d' \
	-D 'systemd_post() %nil' -D 'systemd_preun() %nil' -D 'systemd_postun_with_restart() %nil'

check-rpm: dist-gzip
	rm -rf rpmbuild
	env -u MAKEFLAGS -u MAKELEVEL rpmbuild -tb -D '_topdir $(abs_builddir)/rpmbuild' $(RPM_STAND_INS) \
		$(RPMBUILD_FLAGS) $(distdir).tar.gz >rpmbuild.log 2>&1 || { tail -n 40 rpmbuild.log; exit 1; }
	$(srcdir)/tests/stack/install-rpm rpmbuild/RPMS/*/$(distdir)-*.rpm
	rm -rf rpmbuild rpmbuild.log

.PHONY: check-rpm
