#include "base/json.h"

#include "base/units.h"

#include <math.h>

json_t *json_text_or_null(const char *text)
{
    return *text ? json_string(text) : json_null();
}

json_t *json_count_or_null(uint64_t count)
{
    return count ? json_integer((json_int_t)count) : json_null();
}

json_t *json_real_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

const char *json_get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

uint64_t json_get_u64(const json_t *object, const char *key)
{
    const json_int_t number = json_integer_value(json_object_get(object, key));
    return number < 0 ? 0 : (uint64_t)number;
}

uint32_t json_get_u32(const json_t *object, const char *key)
{
    const uint64_t number = json_get_u64(object, key);
    return (uint32_t)MIN(number, UINT32_MAX);
}

double json_get_real(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool json_get_bool(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

json_t *json_u64_string(uint64_t number)
{
    return json_string(format_u64(number).text);
}

uint64_t json_get_u64_string(const json_t *object, const char *key)
{
    uint64_t number = 0;
    parse_u64(json_get_text(object, key), &number);
    return number;
}
