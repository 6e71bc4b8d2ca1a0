#include "supervisor/notify/body.h"

#include "api/render/redact.h"
#include "base/strbuf.h"

#include <ctype.h>
#include <string.h>

static bool is_word_in_brackets(const char *text)
{
    return text[1 + strspn(text + 1, "abcdefghijklmnopqrstuvwxyz")] == '>';
}

/* A message can quote what a user or a driver wrote. In a chat, "<!channel>" or "@all" would ring
 * everyone, and "<http://...|text>" would be a link, so these two signs become look-alikes. */
static char *defuse(const char *text)
{
    StrBuf plain = {0};
    for (const char *c = text; *c; c++)
        if (*c == '<' && !is_word_in_brackets(c))
            strbuf_add(&plain, "\u2039");
        else if (*c == '@' && (c == text || !isalnum((unsigned char)c[-1])))
            strbuf_add(&plain, "\uff20");
        else
            strbuf_add_bytes(&plain, c, 1);
    return strbuf_take(&plain);
}

/* The caller frees it. */
static char *describe(const Outgoing *outgoing, const char *host, const char *message)
{
    const Notice *notice = &outgoing->notice;
    const ReasonInfo *reason = &reason_table[notice->code];
    AUTO_STRBUF StrBuf text = {0};
    if (outgoing->kind == NOTICE_CLEARED) {
        strbuf_printf(&text, "%s: %s has cleared on %s", host, reason->code, notice->subject);
        return defuse(text.data);
    }
    const char *verb = !notice->stands                     ? "was"
                       : outgoing->kind == NOTICE_REMINDER ? "is still"
                                                           : "is";
    strbuf_printf(&text, "%s: %s %s %s: %s: %s", host, notice->subject, verb,
                  status_names[reason->status], reason->code, message);
    if (*notice->suspect_jobs)
        strbuf_printf(&text, "; suspect jobs: %s", notice->suspect_jobs);
    if (notice->action != ACTION_NONE)
        strbuf_printf(&text, " (action: %s)", action_names[notice->action]);
    return defuse(text.data);
}

json_t *notification_body(const Outgoing *outgoing, const char *host)
{
    const Notice *notice = &outgoing->notice;
    const ReasonInfo *reason = &reason_table[notice->code];
    const bool is_cleared = outgoing->kind == NOTICE_CLEARED;
    AUTO_FREE char *message = redact_text(notice->message); /* a chat has many readers */
    AUTO_FREE char *text = describe(outgoing, host, message);
    json_t *body = json_object();
    json_put_text(body, "text", text);
    json_put_text(body, "host", host);
    json_put_text(body, "device", notice->device);
    json_put_text(body, "status", is_cleared ? "cleared" : status_names[reason->status]);
    json_put_text(body, "code", reason->code);
    json_put_text(body, "message", message);
    json_put_text(body, "action", action_names[is_cleared ? ACTION_NONE : notice->action]);
    json_put_text(body, "since", format_time(notice->since_wall_usec).text);
    json_put_bool(body, "reminder", outgoing->kind == NOTICE_REMINDER);
    return body;
}
