#include "ctl/kubernetes/pods.h"

#include "base/clock.h"
#include "base/strbuf.h"
#include "ctl/enforce/enforce.h"

#include <string.h>

#define RETRY_USEC (5 * USEC_PER_MINUTE)
#define PAGE_PODS "20" /* a pod's JSON can be large, and the sidecar's memory is small */

/* `uids` is a set: an object whose keys are the UIDs. */
static void list_unnamed(Ctl *ctl, const char *path, json_t *uids)
{
    AUTO_REPLY Reply reply = client_get(&ctl->client, path);
    JSON_EACH (job, json_object_get(reply.json, "jobs")) {
        const char *uid = json_get_text(job, "pod_uid");
        if (*uid && !*json_get_text(job, "pod"))
            json_put_bool(uids, uid, true);
    }
}

/* As "ID=NAME,...". An id reads "containerd://ID". The caller frees it. */
static char *list_containers(const json_t *status)
{
    AUTO_STRBUF StrBuf all = {0};
    for (const char *const *key = TEXTS("initContainerStatuses", "containerStatuses"); *key; key++)
        JSON_EACH (container, json_object_get(status, *key)) {
            const char *id = strrchr(json_get_text(container, "containerID"), '/');
            if (id)
                strbuf_printf(&all, "%s%.12s=%s", all.length ? "," : "", id + 1,
                              json_get_text(container, "name"));
        }
    return xstrdup(strbuf_text(&all));
}

/* Moves its UID out of `uids`, if it is there. A static pod's cgroup has the UID that its mirror in
 * the API has in an annotation. */
static bool name_if_sought(Ctl *ctl, const json_t *pod, json_t *uids, Error *error)
{
    const json_t *metadata = json_get_object(pod, "metadata");
    const char *uid = json_get_text(metadata, "uid");
    if (!json_object_get(uids, uid))
        uid =
            json_get_text(json_get_object(metadata, "annotations"), "kubernetes.io/config.mirror");
    if (json_object_del(uids, uid) < 0)
        return true;
    AUTO_FREE char *path = xasprintf("/v1/pods/%s", uid);
    AUTO_FREE char *containers = list_containers(json_get_object(pod, "status"));
    AUTO_JSON json_t *names =
        json_pack("{s:s, s:s, s:s}", "namespace", json_get_text(metadata, "namespace"), "name",
                  json_get_text(metadata, "name"), "containers", containers);
    AUTO_REPLY Reply reply = client_call(&ctl->client, "PUT", path, names, CLIENT_ACTION_USEC);
    *error = reply.error;
    return reply_is_ok(&reply);
}

static bool name_pods(Ctl *ctl, Kube *kube, const char *node, json_t *uids, Error *error)
{
    AUTO_FREE char *next_page = xstrdup("");
    do {
        AUTO_FREE char *path = xasprintf("/api/v1/pods?fieldSelector=spec.nodeName%%3D%s"
                                         "&limit=" PAGE_PODS "&continue=%s",
                                         node, next_page);
        AUTO_REPLY Reply reply = kube_call(kube, "GET", path, NULL, NULL);
        *error = reply.error;
        if (!reply_is_ok(&reply))
            return false;
        JSON_EACH (pod, json_object_get(reply.json, "items"))
            if (!name_if_sought(ctl, pod, uids, error))
                return false;
        free(next_page);
        next_page = web_escape(json_get_text(json_get_object(reply.json, "metadata"), "continue"));
    } while (*next_page && json_object_size(uids));
    return true;
}

void pods_name_new(PodNamer *namer, Ctl *ctl, Kube *kube, const char *node)
{
    if (clock_usec(CLOCK_MONOTONIC) < namer->retry_at_usec)
        return;
    AUTO_JSON json_t *uids = json_object();
    list_unnamed(ctl, "/v1/jobs", uids);
    list_unnamed(ctl, "/v1/jobs?verdict=running", uids); /* which may not be among the newest */
    bool has_new = false;
    for (void *at = json_object_iter(uids); at; at = json_object_iter_next(uids, at))
        has_new |= !json_object_get(namer->deleted, json_object_iter_key(at));
    Error error;
    if (has_new && !name_pods(ctl, kube, node, uids, &error)) {
        enforce_log(ctl, "error", "%s: jobs show their pods' UIDs for now: %s", node, error.text);
        namer->retry_at_usec = clock_usec(CLOCK_MONOTONIC) + RETRY_USEC;
        return;
    }
    json_decref(namer->deleted);
    namer->deleted = json_incref(uids);
}
