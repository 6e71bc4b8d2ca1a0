# Included by the top-level Makefile.am.

libsupervisor_a_SOURCES += \
	%D%/card_record.c %D%/card_record.h \
	%D%/component_record.c %D%/component_record.h \
	%D%/database.c %D%/database.h \
	%D%/hold_record.c %D%/hold_record.h \
	%D%/job_record.c %D%/job_record.h \
	%D%/job_tables.c %D%/job_tables.h \
	%D%/log_record.c %D%/log_record.h \
	%D%/port_record.c %D%/port_record.h \
	%D%/queries.c %D%/queries.h \
	%D%/record.c %D%/record.h \
	%D%/record_upgrade.c %D%/record_upgrade.h \
	%D%/schema.c %D%/schema.h \
	%D%/sensing_record.c %D%/sensing_record.h \
	%D%/statement.c %D%/statement.h \
	%D%/store.c %D%/store.h \
	%D%/tables.c %D%/tables.h \
	%D%/thread.c %D%/thread.h
