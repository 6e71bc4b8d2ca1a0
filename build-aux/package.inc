# Included by the top-level Makefile.am: systemd's units, the man pages, the packages, and the
# roots that they are tested in.

SERVICES = systemd/gpuwatchd.service systemd/gpuwatchd-nvidia.service
systemdsystemunit_DATA = $(SERVICES)
dist_systemdsystemunit_DATA = systemd/gpuwatchd.socket
sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = systemd/gpuwatchd.conf
dist_pkglibexec_SCRIPTS = systemd/nvidia-devices

$(SERVICES): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && sed -e 's|[@]bindir@|$(bindir)|' -e 's|[@]docdir@|$(docdir)|' \
		-e 's|[@]pkglibexecdir@|$(pkglibexecdir)|' $< >$@.new && mv $@.new $@

# The man pages refer to these.
manualdir = $(docdir)/docs
manual_DATA = $(wildcard $(srcdir)/docs/*.*)
probe_manualdir = $(manualdir)/probes
probe_manual_DATA = $(wildcard $(srcdir)/docs/probes/*.md)

MAN_PAGES = man/gpuwatchd.8 man/gpuwatchctl.1 man/gpuwatchd.conf.5
man_MANS = $(MAN_PAGES)
man/gpuwatchd.8: docs/command-line.md
man/gpuwatchctl.1: docs/gpuwatchctl.md docs/commands.md
man/gpuwatchd.conf.5: docs/settings.md

$(MAN_PAGES): man/pages.tsv man/convert.awk Makefile
	$(AM_V_GEN)$(MKDIR_P) man && \
	day=$$(date -u +%F -d "@$${SOURCE_DATE_EPOCH:-$$(stat -c %Y $(firstword $(filter %.md,$^)))}") && \
	LC_ALL=C $(AWK) -v day="$$day" -v release="$(PACKAGE_STRING)" -v manual="$(manualdir)" \
		-f $(srcdir)/man/convert.awk $(srcdir)/man/pages.tsv $(filter %.md,$^) >$@.new && mv $@.new $@

# It is kept in the source, since a cross build cannot run gpuwatchctl. A test says when it is old.
update-docs: gpuwatchctl$(EXEEXT)
	./gpuwatchctl help --markdown >commands.md.new && mv commands.md.new $(srcdir)/docs/commands.md

# The pages' links to etc/ are pointed at the installed files. Those to the source become plain text.
install-data-hook:
	cd "$(DESTDIR)$(docdir)" && sed -i -E \
		-e 's,\]\((\.\./)*etc/gpuwatchd\.conf\),]($(docdir)/gpuwatchd.conf),g' \
		-e 's,\]\((\.\./)*etc\b,]($(pkgdatadir),g' \
		-e 's,\[([^]]*)\]\((\.\./)*($(SOURCE_ONLY))[^)]*\),\1,g' *.md docs/*.md docs/probes/*.md

SOURCE_ONLY = \.ci/|bootstrap|build-aux/|daemon/|debian/|kernels/|man/|rpm/|systemd/|tests/

# Builds in a copy of what a release holds, and leaves the package in deb/.
DEB_CONFIGURE_FLAGS =

deb: $(BUILT_SOURCES)
	rm -rf deb && $(MKDIR_P) deb
	$(MAKE) $(AM_MAKEFLAGS) distdir distdir=deb/source
	cd deb/source && env -u MAKEFLAGS -u MAKELEVEL DEB_CONFIGURE_FLAGS="$(DEB_CONFIGURE_FLAGS)" \
		dpkg-buildpackage --build=binary --no-sign >../build.log 2>&1 || \
		{ tail -n 60 ../build.log; exit 1; }
	rm -rf deb/source
	@ls deb/*.deb

# check-stack has no network, so the system that it installs the package in is made first.
test-root: deb
	$(srcdir)/build-aux/make-root test-root systemd,pocl-opencl-icd deb/$(PACKAGE)_*.deb

check-stack: test-root

# Another build may share this folder, though not at the same time.
DEBIAN13_ROOT = debian13-root

debian13-root:
	$(srcdir)/build-aux/make-root --release trixie "$(DEBIAN13_ROOT)" \
		"$$($(srcdir)/bootstrap packages | paste -sd,)"

check-debian13: debian13-root $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) distdir distdir="$(DEBIAN13_ROOT)/source"
	$(srcdir)/build-aux/check-in-root "$(DEBIAN13_ROOT)"

mostlyclean-local:
	rm -rf --one-file-system deb test-root test-root.partial debian13-root debian13-root.partial \
		kit-root kit-root.partial arm64

.PHONY: update-docs deb test-root debian13-root check-debian13

EXTRA_DIST += systemd/gpuwatchd.service.in systemd/gpuwatchd-nvidia.service.in \
	man/convert.awk man/pages.tsv build-aux/apt-sources build-aux/check-in-root build-aux/make-root \
	rpm/gpuwatchd.spec debian/changelog debian/control debian/gpuwatchd.postrm debian/gpuwatchd.prerm \
	debian/rules debian/source/format tests/pytest.ini
CLEANFILES += $(SERVICES) $(MAN_PAGES)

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
