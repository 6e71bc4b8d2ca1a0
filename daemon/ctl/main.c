/* gpuwatchctl: the daemon's command line, and its hooks for Slurm and Kubernetes. */
#include "base/log.h"
#include "base/token.h"
#include "ctl/command/commands.h"
#include "ctl/common/arguments.h"
#include "ctl/common/visible_devices.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const Subcommand *const commands[] = {
    // clang-format off
    &command_status,  &command_devices, &command_ports,   &command_topology,
    &command_events,  &command_history, &command_jobs,    &command_report,
    &command_check,   &command_run,     &command_hold,    &command_release,
    &command_pause,   &command_resume,  &command_clear,   &command_forget,
    &command_fleet,   &command_compare, &command_doctor,  &command_drill,
    &command_slurm,   &command_kubernetes,
    &command_help,    &command_version, NULL,
    // clang-format on
};

static int run(Ctl *ctl, const Subcommand *command)
{
    const char *token_file = ctl_option(ctl, "token_file");
    Error error;
    AUTO_FREE char *token = token_file ? token_read(token_file, "--token-file", &error) : NULL;
    if (token_file && !token)
        return ctl_misuse(ctl, "%s", error.text);
    ctl->client = (Client){.socket = ctl_option(ctl, "socket"),
                           .url = ctl_option(ctl, "url"),
                           .token = token,
                           .ca_file = ctl_option(ctl, "ca_file")};
    const int code = visible_devices_expand(ctl, command) ? command->run(ctl) : ctl->failure;
    client_close(&ctl->client);
    return code;
}

int main(int argc, char *argv[])
{
    Ctl ctl = {.parameters = json_object(), .options = json_object()};
    const Subcommand *command = arguments_parse(&ctl, commands, argc, argv);
    int code = command ? run(&ctl, command) : ctl.failure;
    if ((fflush(stdout) != 0 || ferror(stdout)) && code == EXIT_SUCCESS) {
        log_error("cannot print the answer: %s", strerror(errno));
        code = DECISION_CANNOT_TELL;
    }
    json_decref(ctl.parameters);
    json_decref(ctl.options);
    text_list_clear(&ctl.operands);
    return code;
}
