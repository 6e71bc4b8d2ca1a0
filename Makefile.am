# -ffp-contract=off: the host's reference must round exactly where its source says.
AM_CFLAGS = -std=c11 -ffp-contract=off -pthread $(WARNINGS) \
	$(JANSSON_CFLAGS) $(MHD_CFLAGS) $(SYSTEMD_CFLAGS) $(INIH_CFLAGS) $(SQLITE_CFLAGS) \
	$(GNUTLS_CFLAGS) $(ZLIB_CFLAGS) $(CURL_CFLAGS) $(OPENCL_CFLAGS) $(SMARTCOLS_CFLAGS) \
	$(CHECK_CFLAGS) $(BLAS_CFLAGS)
WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wwrite-strings -Wvla -Wundef $(WERROR)
AM_CPPFLAGS = -I$(srcdir)/daemon -D_GNU_SOURCE -DCL_TARGET_OPENCL_VERSION=120 \
	-DSYSCONFDIR='"$(sysconfdir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"'
ARFLAGS = cr

bin_PROGRAMS = gpuwatchd gpuwatchctl
pkglibexec_PROGRAMS = gpuwatch-worker gpuwatch-webhook
noinst_LIBRARIES = libcommon.a libsupervisor.a libworker.a libctl.a

# The supervisor links no GPU library, and the worker nothing of the supervisor's.
COMMON_LIBS = libcommon.a $(JANSSON_LIBS) $(UNISTRING_LIBS) -lm
SUPERVISOR_LIBS = libsupervisor.a $(COMMON_LIBS) $(MHD_LIBS) $(GNUTLS_LIBS) $(ZLIB_LIBS) \
	$(SQLITE_LIBS) $(INIH_LIBS) $(SYSTEMD_LIBS) $(SMARTCOLS_LIBS)
WORKER_LIBS = libworker.a $(COMMON_LIBS) $(OPENCL_LIBS) -ldl

gpuwatchd_SOURCES = daemon/supervisor/main.c
gpuwatchd_LDADD = $(SUPERVISOR_LIBS)
gpuwatchctl_SOURCES = daemon/ctl/main.c
gpuwatchctl_LDADD = libctl.a $(COMMON_LIBS) $(CURL_LIBS) $(SMARTCOLS_LIBS)
gpuwatch_worker_SOURCES = daemon/worker/main.c
gpuwatch_worker_LDADD = $(WORKER_LIBS)
gpuwatch_webhook_SOURCES = daemon/ctl/webhook.c
gpuwatch_webhook_LDADD = $(COMMON_LIBS) $(CURL_LIBS)

# Each folder's Makefile.inc adds its own.
libcommon_a_SOURCES =
libsupervisor_a_SOURCES =
libworker_a_SOURCES =
libctl_a_SOURCES =
nodist_libsupervisor_a_SOURCES = assets.c

EMBED = $(SHELL) $(srcdir)/build-aux/embed
PAGE = index.html page.css cursor.js daemon.js devices.js dom.js events.js jobs.js links.js node.js \
	page.js plots.js ports.js reasons.js series.js state.js status.js words.js
ASSETS = daemon/api/openapi.json $(PAGE:%=daemon/api/page/%)

assets.c: $(ASSETS) build-aux/embed
	$(AM_V_GEN)$(EMBED) api/route/assets.h asset_ $(ASSETS:%=$(srcdir)/%) >$@.tmp && mv $@.tmp $@

# Configure's settings arrive as -D flags, so a new configuration rebuilds everything.
$(libsupervisor_a_OBJECTS) $(libworker_a_OBJECTS) $(gpuwatchd_OBJECTS): config.status

dist_doc_DATA = README.md CHANGELOG.md LICENSE etc/gpuwatchd.conf
EXTRA_DIST = daemon/api/openapi.json daemon/api/page bootstrap build-aux/embed docs
CLEANFILES = assets.c

include daemon/base/Makefile.inc
include daemon/model/Makefile.inc
include daemon/sysinfo/Makefile.inc
include daemon/report/Makefile.inc
include daemon/core/Makefile.inc
include daemon/store/Makefile.inc
include daemon/api/Makefile.inc
include daemon/config/Makefile.inc
include daemon/supervisor/Makefile.inc
include daemon/worker/Makefile.inc
include daemon/ctl/Makefile.inc
include etc/Makefile.inc
include build-aux/package.inc
include tests/Makefile.inc
include tests/fuzz/Makefile.inc
include build-aux/kit/Makefile.inc
