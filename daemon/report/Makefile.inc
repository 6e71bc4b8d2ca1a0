# Included by the top-level Makefile.am.

libcommon_a_SOURCES += \
	%D%/cluster_tables.c %D%/cluster_tables.h \
	%D%/node_csv.c %D%/node_csv.h \
	%D%/node_report.c %D%/node_report.h \
	%D%/output_file.c %D%/output_file.h \
	%D%/rate_tables.c %D%/rate_tables.h \
	%D%/report_fields.c %D%/report_fields.h \
	%D%/writer.c %D%/writer.h
