/* Compile-time comparisons of our declarations with a vendor's. */
#pragma once

#include <assert.h>

#define SAME(ours, theirs) static_assert((long long)(ours) == (long long)(theirs), #theirs);
/* NOLINTBEGIN(bugprone-macro-parentheses): declarators */
#define SAME_TYPE(name, type) \
    static_assert(__builtin_types_compatible_p(__typeof__(name), type), #name);
#define FUNCTION(name, parameters) SAME_TYPE(name, unsigned parameters)
/* NOLINTEND(bugprone-macro-parentheses) */
