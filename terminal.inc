# Included by the top-level Makefile.am.

libctl_a_SOURCES += \
	daemon/ctl/command/jobs.c \
	daemon/ctl/common/fields.c daemon/ctl/common/fields.h \
	daemon/ctl/common/help.c daemon/ctl/common/help.h \
	daemon/ctl/common/listing.c daemon/ctl/common/listing.h \
	daemon/ctl/common/selection.c daemon/ctl/common/selection.h \
	daemon/ctl/common/when.c daemon/ctl/common/when.h

tests_unit_test_unit_LDADD += libctl.a $(COMMON_LIBS)
