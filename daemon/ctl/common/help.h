/* The help and the reference of commands, both made from the commands' own tables. */
#pragma once

#include "ctl/common/ctl.h"

extern const Flag common_flags[];

/* `commands` ends with NULL. */
void help_print_overview(const Subcommand *const *commands);
void help_print_command(const Subcommand *command);

/* docs/commands.md, which is also the second half of the man page. */
void help_print_markdown(const Subcommand *const *commands);
