/* A call's parameters, from the query or from a form or JSON body. Each function that returns
 * false has already replied with a 400 that says why. */
#pragma once

#include "api/call.h"

/* Takes one decoded parameter. `value` may be NULL, as in "?flag". */
bool parameters_add(Call *call, const char *name, size_t name_length, const char *value,
                    size_t value_length);

/* `content_type` may be NULL. */
bool parameters_add_body(Call *call, const char *content_type, const StrBuf *body);

/* `known` is names with spaces between. */
bool parameters_check_names(Call *call, const char *known);

/* Each leaves `out` as it is if the parameter is absent. */
bool parameter_bool(Call *call, const char *name, bool *out);
bool parameter_count(Call *call, const char *name, uint32_t max, uint32_t *out);
bool parameter_text(Call *call, const char *name, char *out, size_t size);

/* An RFC 3339 time, or a duration back from `now_wall_usec`. */
bool parameter_since(Call *call, const char *name, uint64_t now_wall_usec, uint64_t *out);
