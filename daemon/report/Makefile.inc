# Included by the top-level Makefile.am.

libcommon_a_SOURCES += \
	%D%/output_file.c %D%/output_file.h \
	%D%/writer.c %D%/writer.h
