/* The stored format. */
#pragma once

#include "store/database.h"

#define SCHEMA_APPLICATION_ID 0x67707577 /* "gpuw" */

/* schema_migrations[n] takes format n to n + 1. A released entry is never edited. */
extern const char *const schema_migrations[DATABASE_FORMAT];

/* An event's device, or '' for the node. An index has it, so it is part of the format. */
#define EVENT_DEVICE \
    "ifnull(CASE WHEN json_valid(body) THEN json_extract(body, '$.device') END, '')"
