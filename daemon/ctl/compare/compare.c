#include "ctl/command/commands.h"

static int run(Ctl *ctl)
{
    return ctl_misuse(ctl, "compare is not built yet");
}

const Subcommand command_compare = {
    .name = "compare", .operands = "", .summary = "not built yet", .run = run};
