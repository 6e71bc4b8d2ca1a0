/* Takes users' and programs' names out of jobs, and out of quoted kernel log lines. Most systems
 * keep that log from their users. It is done as an answer is written, so that it also covers
 * whatever is already stored. */
#pragma once

#include "base/json.h"

/* The caller frees it. */
char *redact_text(const char *text);

/* A quick test of plain text or of written JSON. False means that there is nothing to redact. */
bool redact_may_apply(const char *text);

/* Redacts every job and "message" in place, so `json` must share nothing. It may be NULL. */
void redact_json(json_t *json);
