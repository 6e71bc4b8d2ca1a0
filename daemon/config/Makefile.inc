# Included by the top-level Makefile.am.

libsupervisor_a_SOURCES += \
	%D%/endpoint.c %D%/endpoint.h \
	%D%/ini_file.c %D%/ini_file.h \
	%D%/minimums_file.c %D%/minimums_file.h \
	%D%/options.c %D%/options.h \
	%D%/receiver.c %D%/receiver.h \
	%D%/secrets.c %D%/secrets.h \
	%D%/setting_types.c %D%/setting_types.h \
	%D%/settings.c %D%/settings.h \
	%D%/settings_file.c %D%/settings_file.h
