#include "base/json.h"

#include "base/quantity.h"

#include <math.h>

void json_put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value ? value : json_null());
}

void json_put_shared(json_t *object, const char *key, json_t *value)
{
    json_put(object, key, json_incref(value));
}

void json_put_text(json_t *object, const char *key, const char *text)
{
    json_put(object, key, *text ? json_string(text) : NULL);
}

void json_put_real(json_t *object, const char *key, double number)
{
    json_put(object, key, isfinite(number) ? json_real(number) : NULL);
}

void json_put_nonzero(json_t *object, const char *key, uint64_t number)
{
    json_put(object, key, number ? json_integer((json_int_t)number) : NULL);
}

void json_put_u64(json_t *object, const char *key, uint64_t number)
{
    json_put(object, key, json_integer((json_int_t)number));
}

void json_put_bool(json_t *object, const char *key, bool value)
{
    json_put(object, key, json_boolean(value));
}

void json_append_to(json_t *object, const char *key, json_t *value)
{
    if (!json_object_get(object, key))
        json_put(object, key, json_array());
    json_array_append_new(json_object_get(object, key), value);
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

json_t *json_get_object(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_object(value) ? value : NULL;
}

void json_put_u64_string(json_t *object, const char *key, uint64_t number)
{
    json_put_text(object, key, format_u64(number).text);
}

uint64_t json_get_u64_string(const json_t *object, const char *key)
{
    uint64_t number = 0;
    parse_u64(json_get_text(object, key), &number);
    return number;
}

json_t *json_names_of_bits(const char *const *names, size_t count, uint32_t bits)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        if (bits & (1U << i))
            json_array_append_new(array, json_string(names[i]));
    return array;
}

json_t *json_from_texts(const TextList *texts)
{
    json_t *array = json_array();
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(array, json_string(texts->items[i]));
    return array;
}

TextList json_to_texts(const json_t *array)
{
    TextList texts = {0};
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        char text[256];
        if (!json_is_string(item))
            continue;
        TEXT_COPY(text, json_string_value(item));
        text_list_add(&texts, text);
    }
    return texts;
}
