/* The Kubernetes sidecar says which pod has a UID, since the daemon sees only the process. */
#include "api/http/parameters.h"
#include "api/route/handlers.h"
#include "core/schedule/workloads.h"

#include <string.h>

#define NAMESPACE_SIZE 64
#define CONTAINER_NAME_SIZE 64

static bool parse_name(Call *call, const char *parameter, char *out, size_t size)
{
    return parameter_text(call, parameter, out, size) &&
           (*out || BAD_PARAMETER(call, "give the pod's %s", parameter));
}

static bool parse_containers(Call *call, json_t *out)
{
    const char *text = parameter_get(call, "containers");
    AUTO_TEXT_LIST TextList pairs = {0};
    if (text && *text)
        text_list_split(&pairs, text, ",");
    for (size_t i = 0; i < pairs.count; i++) {
        const char *pair = pairs.items[i];
        const size_t digits = strspn(pair, "0123456789abcdef");
        char id[CONTAINER_ID_SIZE], name[CONTAINER_NAME_SIZE];
        if (digits < sizeof id - 1 || pair[digits] != '=')
            return BAD_PARAMETER(call,
                                 "containers takes ID=NAME, with the runtime's id of at least %zu "
                                 "hexadecimal digits, not \"%.80s\"",
                                 sizeof id - 1, pair);
        TEXT_COPY(id, pair);
        TEXT_COPY(name, pair + digits + 1);
        json_put_text(out, id, name);
    }
    return true;
}

void put_pod(const Request *request)
{
    Call *call = request->call;
    const char *uid = request->operand;
    char namespace[NAMESPACE_SIZE] = "", name[JOB_NAME_SIZE] = "";
    AUTO_JSON json_t *containers = json_object();
    if (!*uid || strlen(uid) >= POD_UID_SIZE || uid[strspn(uid, "0123456789abcdef-")])
        BAD_PARAMETER(call, "\"%.64s\" is not a pod's UID; use a job's pod_uid", uid);
    else if (parse_name(call, "namespace", namespace, sizeof namespace) &&
             parse_name(call, "name", name, sizeof name) && parse_containers(call, containers) &&
             request_check_room(request, WAIT_FOR_ACTION)) {
        workloads_name_pod(request->context->live, uid, namespace, name, containers);
        request_acknowledge(request, json_pack("{s:s}", "pod_uid", uid));
    }
}
