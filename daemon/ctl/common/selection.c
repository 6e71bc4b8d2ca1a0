#include "ctl/common/selection.h"

#include <string.h>
#include <strings.h>

bool selection_is_group(const char *selector)
{
    return strcasecmp(selector, "all") == 0 || strchr(selector, ',') ||
           strncasecmp(selector, "name:", strlen("name:")) == 0 ||
           strncasecmp(selector, "arch:", strlen("arch:")) == 0;
}

/* Only the daemon knows the selectors' rules. A pre-flight applies them and changes nothing. */
json_t *selection_fetch(Ctl *ctl, const char *selector)
{
    AUTO_JSON json_t *query = json_pack("{s:s}", "devices", selector);
    if (!query) {
        ctl_misuse(ctl, "the selector is not UTF-8");
        return NULL;
    }
    AUTO_REPLY Reply reply =
        client_call(&ctl->client, "GET", "/v1/preflight", query, CLIENT_READ_USEC);
    json_t *devices = json_object_get(reply.json, "devices");
    if (!reply_has_verdict(&reply))
        ctl_refusal(ctl, &reply);
    else if (json_array_size(devices) == 0)
        ctl_cannot_tell(ctl, "no_such_device",
                        "no monitored device matches; see gpuwatchctl devices");
    return ctl->failure ? NULL : json_incref(devices);
}
