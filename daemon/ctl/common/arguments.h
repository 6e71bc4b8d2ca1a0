/* Reading the command line. */
#pragma once

#include "ctl/common/ctl.h"

/* These two have no `run`: arguments_parse() answers them. */
extern const Subcommand command_help, command_version;

/* Fills `ctl`'s flags and operands. Returns the command to run, or NULL if there is nothing more to
 * do than exit with `ctl->failure`. `commands` ends with NULL. */
const Subcommand *arguments_parse(Ctl *ctl, const Subcommand *const *commands, int argc,
                                  char *argv[]);
