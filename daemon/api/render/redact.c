#include "api/render/redact.h"

#include "base/strbuf.h"
#include "core/state/workload.h"
#include "model/event.h"

#include <string.h>

#define HIDDEN "<hidden>"
#define UNKNOWN "<unknown>" /* NVIDIA's, for an error that belongs to no process */
#define JOB_FIELD "pod_uid" /* every job has it */
#define MAX_NAME_BYTES 15   /* the kernel's limit for a task's name */

/* In a line that holds `mark`, a name stands between `before` and `after`. No mark has a character
 * that JSON escapes. */
typedef struct NamePlace {
    const char *mark, *before, *after;
} NamePlace;

static const NamePlace places[] = {
    {"NVRM: Xid ", ", name=", ", "},           {"NVRM: API mismatch", "the client '", "'"},
    {" page fault ", "for process ", " pid "},                                /* amdgpu */
    {" page fault ", " thread ", " pid "},     {"GPU HANG: ", ", in ", " ["}, /* i915 */
    {"Timedout job: ", " in ", " ["},                                         /* xe */
};

/* A program chooses its own name, which may hold `after`, so the last one within reach counts.
 * /dev/kmsg writes each byte that is not printable as \xNN. */
static const char *find_end(const char *name, const char *after)
{
    const char *end = NULL, *at = name;
    for (size_t bytes = 0; *at && bytes <= MAX_NAME_BYTES; bytes++) {
        end = text_starts_with(at, after) ? at : end;
        at += text_starts_with(at, "\\x") ? strnlen(at, strlen("\\xNN")) : 1;
    }
    end = end ? end : strstr(at, after);
    return end ? end : at + strlen(at);
}

/* Takes over `text`. */
static char *hide(char *text, const NamePlace *place)
{
    StrBuf out = {0};
    const char *rest = text;
    for (const char *at; (at = strstr(rest, place->mark)) && (at = strstr(at, place->before));) {
        const char *name = at + strlen(place->before);
        const bool is_unknown = text_starts_with(name, UNKNOWN ", ");
        strbuf_add_bytes(&out, rest, (size_t)(name - rest));
        strbuf_add(&out, is_unknown ? "" : HIDDEN);
        rest = is_unknown ? name : find_end(name, place->after);
    }
    if (rest == text)
        return text;
    strbuf_add(&out, rest);
    free(text);
    return strbuf_take(&out);
}

char *redact_text(const char *text)
{
    const char *jobs = strstr(text, SUSPECT_JOBS);
    jobs = jobs ? jobs : text + strlen(text);
    AUTO_FREE char *quoted = xasprintf("%.*s", (int)(jobs - text), text);
    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        quoted = hide(quoted, &places[i]);
    return xasprintf("%s%s", quoted, jobs);
}

bool redact_may_apply(const char *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        if (strstr(text, places[i].mark))
            return true;
    return strstr(text, JOB_FIELD) != NULL;
}

static void redact_job(json_t *job)
{
    json_put(job, "user", NULL);
    if (text_equal(json_get_text(job, "kind"), workload_kind_names[WORKLOAD_PROCESS]))
        json_put(job, "name", NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as our documents */
void redact_json(json_t *json)
{
    if (json_object_get(json, JOB_FIELD) && json_object_get(json, "verdict"))
        redact_job(json);
    JSON_EACH (item, json)
        redact_json(item);
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        if (!json_is_string(value) || !text_equal(key, "message")) {
            redact_json(value);
            continue;
        }
        AUTO_FREE char *text = redact_text(json_string_value(value));
        json_string_set(value, text);
    }
}
