#include "ctl/command/commands.h"

static int run(Ctl *ctl)
{
    return ctl_misuse(ctl, "fleet is not built yet");
}

const Subcommand command_fleet = {
    .name = "fleet", .operands = "", .summary = "not built yet", .run = run};
