/* Clearing faults, and forgetting devices and ports. */
#include "api/http/parameters.h"
#include "api/route/handlers.h"
#include "core/admission/command.h"

static void refuse(Call *call, const Command *command, CommandStatus status)
{
    const bool is_of_port = command->kind >= COMMAND_CLEAR_PORT;
    if (status == COMMAND_STILL_PRESENT)
        call_fail(call, HTTP_CONFLICT, "device_present",
                  "%s is not known to be %s; clear it instead, or name it in %s.exclude",
                  command->device, is_of_port ? "down or gone" : "gone",
                  is_of_port ? "ports" : "devices");
    else if (is_of_port)
        call_fail(call, HTTP_NOT_FOUND, "no_such_device",
                  "there is no port \"%s\"; gpuwatchctl ports and /v1/ports list them",
                  command->device);
    else
        call_fail(call, HTTP_NOT_FOUND, "no_such_device", "%s has been forgotten", command->device);
}

static void apply(const Request *request, CommandKind kind, const char *id)
{
    Call *call = request->call;
    Command command = {.kind = kind};
    TEXT_COPY(command.device, id);
    TEXT_COPY(command.caller, call->caller);
    if (!parameter_text(call, "reason", command.reason, sizeof command.reason) ||
        !parameter_bool(call, "baseline", &command.relearn_baseline) ||
        !request_check_room(request, WAIT_FOR_ACTION))
        return;

    json_t *answer;
    const CommandStatus status =
        command_apply(request->context->live, &command, request->now, &answer);
    if (status == COMMAND_APPLIED)
        request_acknowledge(request, answer);
    else
        refuse(call, &command, status);
}

void clear_or_forget(const Request *request)
{
    const CommandKind kind = text_equal(request->call->method, "DELETE") ? COMMAND_FORGET
                             : request->device                           ? COMMAND_CLEAR_DEVICE
                                                                         : COMMAND_CLEAR_NODE;
    apply(request, kind, request->device ? request->device->base.id : "");
}

void clear_or_forget_port(const Request *request)
{
    const bool forgets = text_equal(request->call->method, "DELETE");
    apply(request, forgets ? COMMAND_FORGET_PORT : COMMAND_CLEAR_PORT, request->operand);
}
