# Included by the top-level Makefile.am.
