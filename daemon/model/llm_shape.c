#include "model/llm_shape.h"

#include "base/text.h"

#include <strings.h>

/* The last three have the widths of Llama 3.2 1B and 3B and of Llama 3.1 8B. The kernels need
 * widths that are multiples of 64, and heads that are multiples of 32. */
// clang-format off
const LlmShape llm_shapes[N_LLM_SHAPES] = {
    /* name  hidden layers heads kv  feed-forward vocabulary prompt decode */
    {"tiny",   64,    2,     2,   1,    128,          256,      6,     3},
    {"mini",   256,   4,     4,   2,    704,         2048,    128,    16},
    {"small",  1024,  8,     8,   2,   2816,         8192,    128,    16},
    {"1b",     2048, 16,    32,   8,   8192,       128256,    128,    16},
    {"3b",     3072, 28,    24,   8,   8192,       128256,    128,    16},
    {"8b",     4096, 32,    32,   8,  14336,       128256,    128,    16},
};
// clang-format on

LlmShapeList llm_shape_list(void)
{
    LlmShapeList list = {""};
    for (size_t i = 0; i < N_LLM_SHAPES; i++)
        TEXT_FORMAT(list.text, "%s%s%s (%u)", list.text, i ? ", " : "", llm_shapes[i].name,
                    llm_shapes[i].hidden);
    return list;
}

const LlmShape *llm_shape_of_width(uint64_t hidden)
{
    for (size_t i = 0; i < N_LLM_SHAPES; i++)
        if (llm_shapes[i].hidden == hidden)
            return &llm_shapes[i];
    return NULL;
}

const LlmShape *llm_shape_named(const char *name)
{
    for (size_t i = 0; i < N_LLM_SHAPES; i++)
        if (strcasecmp(llm_shapes[i].name, name) == 0)
            return &llm_shapes[i];
    return NULL;
}

uint32_t llm_head_size(const LlmShape *shape)
{
    return shape->hidden / shape->heads;
}

uint32_t llm_kv_width(const LlmShape *shape)
{
    return shape->kv_heads * llm_head_size(shape);
}

uint64_t llm_parameters(const LlmShape *shape)
{
    const uint64_t attention = 1 + 2 * shape->hidden + 2 * llm_kv_width(shape);
    const uint64_t feed_forward = 1 + 3 * shape->feed_forward;
    return shape->hidden * (shape->layers * (attention + feed_forward) + 1 + 2 * shape->vocabulary);
}
