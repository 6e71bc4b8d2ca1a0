#include "api/parameters.h"

#include "base/units.h"

#include <microhttpd.h>
#include <string.h>
#include <strings.h>

#define BAD_PARAMETER(call, ...) call_fail(call, HTTP_BAD_REQUEST, "bad_parameter", __VA_ARGS__)
#define BAD_BODY(call, ...) call_fail(call, HTTP_BAD_REQUEST, "bad_body", __VA_ARGS__)

bool parameters_add(Call *call, const char *name, size_t name_length, const char *value,
                    size_t value_length)
{
    if (name_length == 0 && !value) /* as in "?" or "&&" */
        return true;
    value = value ? value : "";
    if (json_object_get(call->parameters, name))
        return BAD_PARAMETER(call, "\"%.64s\" is given twice; give it once", name);
    if (strlen(name) != name_length || strlen(value) != value_length ||
        json_object_set_new(call->parameters, name, json_string(value)) < 0)
        return BAD_PARAMETER(call, "\"%.64s\" is not valid text; send UTF-8 with no NUL", name);
    return true;
}

static size_t form_decode(char *text)
{
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    return MHD_http_unescape(text);
}

static bool add_form(Call *call, const char *body)
{
    AUTO_FREE char *copy = xstrdup(body);
    for (char *rest = text_trim(copy); rest;) {
        char *value = strsep(&rest, "&");
        char *name = strsep(&value, "=");
        const size_t name_length = form_decode(name), value_length = value ? form_decode(value) : 0;
        if (!parameters_add(call, name, name_length, value, value_length))
            return false;
    }
    return true;
}

static bool add_json(Call *call, const char *body)
{
    json_error_t error;
    AUTO_JSON json_t *json = json_loads(body, JSON_REJECT_DUPLICATES, &error);
    if (!json_is_object(json))
        return BAD_BODY(
            call, "the body is not a JSON object (%s); send one such as {\"reason\": \"text\"}",
            json ? "it is an array" : error.text);
    const char *name;
    json_t *value;
    json_object_foreach (json, name, value) {
        if (json_is_object(value) || json_is_array(value) || json_is_null(value))
            return BAD_PARAMETER(call, "\"%.64s\" must be a string, a number or a boolean", name);
        AUTO_FREE char *text = json_is_string(value) ? xstrdup(json_string_value(value))
                                                     : json_dumps(value, JSON_ENCODE_ANY);
        if (!parameters_add(call, name, strlen(name), text, strlen(text)))
            return false;
    }
    return true;
}

static bool has_type(const char *content_type, const char *type)
{
    return strncasecmp(content_type, type, strlen(type)) == 0;
}

bool parameters_add_body(Call *call, const char *content_type, const StrBuf *body)
{
    static const char form_type[] = "application/x-www-form-urlencoded";
    const char *text = strbuf_text(body), *type = content_type ? content_type : form_type;
    if (body->length == 0)
        return true;
    if (strlen(text) != body->length)
        return BAD_BODY(call, "the body holds a NUL byte; send a form or JSON, in UTF-8");
    /* curl -d calls everything a form. */
    if (has_type(type, CONTENT_JSON) || text[strspn(text, " \t\r\n")] == '{')
        return add_json(call, text);
    if (has_type(type, form_type))
        return add_form(call, text);
    return BAD_BODY(call, "cannot read a body of type %.80s; send %s or " CONTENT_JSON, type,
                    form_type);
}

bool parameters_check_names(Call *call, const char *known)
{
    TextList names = {0};
    if (*known)
        text_list_split(&names, known, " ");
    const char *name, *unknown = NULL;
    json_t *value;
    json_object_foreach (call->parameters, name, value)
        if (!text_list_contains(&names, name))
            unknown = name;
    text_list_clear(&names);
    return !unknown || call_fail(call, HTTP_BAD_REQUEST, "unknown_parameter",
                                 "\"%.64s\" is not a parameter of this route, which takes %s%s",
                                 unknown, *known ? "these: " : "none", known);
}

static const char *get(const Call *call, const char *name)
{
    return json_string_value(json_object_get(call->parameters, name));
}

bool parameter_bool(Call *call, const char *name, bool *out)
{
    const char *text = get(call, name);
    if (!text)
        return true;
    *out = strcasecmp(text, "true") == 0 || text_equal(text, "1");
    return *out || strcasecmp(text, "false") == 0 || text_equal(text, "0") ||
           BAD_PARAMETER(call, "%s must be true or false, not \"%.64s\"", name, text);
}

bool parameter_count(Call *call, const char *name, uint32_t max, uint32_t *out)
{
    const char *text = get(call, name);
    uint64_t number;
    if (!text)
        return true;
    if (!parse_u64(text, &number) || number < 1 || number > max)
        return BAD_PARAMETER(call, "%s must be from 1 to %u, not \"%.64s\"", name, max, text);
    *out = (uint32_t)number;
    return true;
}

bool parameter_text(Call *call, const char *name, char *out, size_t size)
{
    const char *text = get(call, name);
    if (!text)
        return true;
    if (strlen(text) >= size)
        return BAD_PARAMETER(call, "%s is longer than %zu bytes; shorten it", name, size - 1);
    text_clean(out, size, text, strlen(text));
    return true;
}

bool parameter_since(Call *call, const char *name, uint64_t now_wall_usec, uint64_t *out)
{
    const char *text = get(call, name);
    uint64_t ago_usec;
    if (!text || parse_time(text, out))
        return true;
    /* A bare number could as well be a year or a Unix time. */
    if (!parse_duration(text, &ago_usec) || !text[strspn(text, "0123456789.")])
        return BAD_PARAMETER(call,
                             "%s must be a duration such as 24h or a time such as "
                             "2026-01-31T12:00:00Z (write + as %%2B), not \"%.64s\"",
                             name, text);
    *out = now_wall_usec - MIN(ago_usec, now_wall_usec);
    return true;
}
