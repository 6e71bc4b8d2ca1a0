/* A command's operand, where it may stand for several devices. */
#pragma once

#include "ctl/common/ctl.h"

/* Whether it is all, a list, name:TEXT or arch:NAME. */
bool selection_is_group(const char *selector);

/* [{"id", "status", "reasons"}] for each device that it matches, or NULL once the error is
 * reported. The caller releases it. */
json_t *selection_fetch(Ctl *ctl, const char *selector);
