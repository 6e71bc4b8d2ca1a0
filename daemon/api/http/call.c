#include "api/http/call.h"

#include "api/render/redact.h"
#include "base/strbuf.h"

#include <poll.h>
#include <stdio.h>

bool call_is_abandoned(const Call *call)
{
    return poll(&(struct pollfd){call->socket_fd, POLLRDHUP, 0}, 1, 0) > 0;
}

void call_reply_payload(Call *call, HttpStatus status, const char *content_type, Payload *payload)
{
    call->payload = payload_ref(payload);
    call->status = status;
    call->content_type = content_type;
    if (call->wake)
        call->wake(call);
}

void call_reply_text(Call *call, HttpStatus status, const char *content_type, const char *format,
                     ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = NULL;
    const int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        abort();
    Payload *payload = payload_new(text, (size_t)length);
    call_reply_payload(call, status, content_type, payload);
    payload_unref(payload);
}

static int append(const char *bytes, size_t length, void *context)
{
    strbuf_add_bytes(context, bytes, length);
    return 0;
}

/* Not json_dumps() and call_reply_text(), whose copies of a large answer set the daemon's peak
 * memory. */
void call_reply_json(Call *call, HttpStatus status, const json_t *json)
{
    const size_t flags = JSON_INDENT(2) | JSON_DIGITS;
    AUTO_STRBUF StrBuf text = {0};
    json_dump_callback(json, append, &text, flags);
    if (call->access != ACCESS_CONTROL && redact_may_apply(strbuf_text(&text))) {
        AUTO_JSON json_t *redacted = json_deep_copy(json);
        redact_json(redacted);
        strbuf_clear(&text);
        json_dump_callback(redacted, append, &text, flags);
    }
    strbuf_add(&text, "\n");
    Payload *payload = payload_new(text.data, text.length);
    call_reply_payload(call, status, CONTENT_JSON, payload);
    payload_unref(payload);
}

json_t *call_error(const char *code, const char *message)
{
    return json_pack("{s:{s:s, s:s}}", "error", "code", code, "message", message);
}

bool call_fail(Call *call, HttpStatus status, const char *code, const char *format, ...)
{
    char message[640];
    va_list args;
    va_start(args, format);
    text_vformat(message, sizeof message, format, args);
    va_end(args);
    AUTO_JSON json_t *json = call_error(code, message);
    call_reply_json(call, status, json);
    return false;
}

void call_fail_as_stopping(Call *call)
{
    call_fail(call, HTTP_UNAVAILABLE, "stopping", "the daemon is stopping; try again shortly");
}
