# Included by the top-level Makefile.am.
libsupervisor_a_SOURCES += daemon/api/render/dcgm.c daemon/api/render/dcgm.h
libsupervisor_a_SOURCES += daemon/api/render/node_name.c daemon/api/render/node_name.h
libworker_a_SOURCES += daemon/worker/telemetry/nvml/activity.c
libsupervisor_a_SOURCES += \
	daemon/config/receiver.c daemon/config/receiver.h \
	daemon/supervisor/notify/body.c daemon/supervisor/notify/body.h \
	daemon/supervisor/notify/delivery.c daemon/supervisor/notify/delivery.h \
	daemon/supervisor/notify/notices.c daemon/supervisor/notify/notices.h \
	daemon/supervisor/notify/notifier.c daemon/supervisor/notify/notifier.h \
	daemon/supervisor/notify/saver.c daemon/supervisor/notify/saver.h

pkglibexec_PROGRAMS += gpuwatch-webhook
gpuwatch_webhook_SOURCES = daemon/ctl/webhook.c
gpuwatch_webhook_LDADD = $(COMMON_LIBS) $(CURL_LIBS)
