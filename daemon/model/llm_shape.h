/* The decoders that the llm probe can run, from the smallest up. A shape goes by its hidden width.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct LlmShape {
    const char *name;
    uint32_t hidden, layers;
    uint32_t heads, kv_heads;
    uint32_t feed_forward, vocabulary;
    uint32_t prompt_tokens, decode_tokens;
} LlmShape;

#define N_LLM_SHAPES 6

extern const LlmShape llm_shapes[N_LLM_SHAPES];

/* "tiny (64), mini (256), ...", for messages. */
typedef struct LlmShapeList {
    char text[128];
} LlmShapeList;

LlmShapeList llm_shape_list(void);

/* NULL if there is none. Names ignore letter case. */
const LlmShape *llm_shape_of_width(uint64_t hidden);
const LlmShape *llm_shape_named(const char *name);

uint32_t llm_head_size(const LlmShape *shape);

/* The width of one token's keys, and of its values. */
uint32_t llm_kv_width(const LlmShape *shape);

/* The embedding and the output matrix are separate, in every shape. */
uint64_t llm_parameters(const LlmShape *shape);
