# Included by the top-level Makefile.am.

libsupervisor_a_SOURCES += \
	%D%/http/access.c %D%/http/access.h \
	%D%/http/call.c %D%/http/call.h \
	%D%/http/certificate.c %D%/http/certificate.h \
	%D%/http/connection_limit.c %D%/http/connection_limit.h \
	%D%/http/exchange.c %D%/http/exchange.h \
	%D%/http/parameters.c %D%/http/parameters.h \
	%D%/http/payload.c %D%/http/payload.h \
	%D%/http/server.c %D%/http/server.h \
	%D%/render/dcgm.c %D%/render/dcgm.h \
	%D%/render/documents.c %D%/render/documents.h \
	%D%/render/kernel_metrics.c %D%/render/kernel_metrics.h \
	%D%/render/link_metrics.c %D%/render/link_metrics.h \
	%D%/render/metric_writer.c %D%/render/metric_writer.h \
	%D%/render/metrics.c %D%/render/metrics.h \
	%D%/render/node_name.c %D%/render/node_name.h \
	%D%/render/overview.c %D%/render/overview.h \
	%D%/render/ports.c %D%/render/ports.h \
	%D%/render/redact.c %D%/render/redact.h \
	%D%/render/report.c %D%/render/report.h \
	%D%/route/assets.h \
	%D%/route/commands.c \
	%D%/route/context.h \
	%D%/route/drill.c \
	%D%/route/handlers.h \
	%D%/route/history.c \
	%D%/route/holds.c \
	%D%/route/hook.c \
	%D%/route/page_cache.c %D%/route/page_cache.h \
	%D%/route/pages.c \
	%D%/route/pending.c %D%/route/pending.h \
	%D%/route/pods.c \
	%D%/route/preflight.c \
	%D%/route/release_wait.c %D%/route/release_wait.h \
	%D%/route/request.c %D%/route/request.h \
	%D%/route/routes.c %D%/route/routes.h \
	%D%/route/runs.c \
	%D%/route/state.c
