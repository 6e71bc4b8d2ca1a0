# Included by the top-level Makefile.am.

libcommon_a_SOURCES += \
	%D%/clock.c %D%/clock.h \
	%D%/error.h \
	%D%/file.c %D%/file.h \
	%D%/instant.h \
	%D%/json.c %D%/json.h \
	%D%/library.c %D%/library.h \
	%D%/library_file.c %D%/library_file.h \
	%D%/log.c %D%/log.h \
	%D%/markup.c %D%/markup.h \
	%D%/progress.c %D%/progress.h \
	%D%/quantity.c %D%/quantity.h \
	%D%/rng.h \
	%D%/stats.c %D%/stats.h \
	%D%/strbuf.c %D%/strbuf.h \
	%D%/subprocess.c %D%/subprocess.h \
	%D%/sysfs.c %D%/sysfs.h \
	%D%/table.c %D%/table.h \
	%D%/text.c %D%/text.h \
	%D%/timer.c %D%/timer.h \
	%D%/token.c %D%/token.h \
	%D%/util.c %D%/util.h
