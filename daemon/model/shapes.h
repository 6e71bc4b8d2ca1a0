/* The dimensions of a product, and a list of them as the settings spell it. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define MAX_SHAPES 16
#define MAX_SHAPE_LENGTH (1U << 24)

/* C is m x n, and each of its elements sums k products. */
typedef struct Shape {
    uint32_t m, n, k;
} Shape;

typedef struct ShapeList {
    uint32_t count;
    Shape items[MAX_SHAPES];
} ShapeList;

typedef struct ShapeListText {
    char text[MAX_SHAPES * sizeof "16777216x16777216x16777216"];
} ShapeListText;

/* "1024x2145x1024, 4096", where a bare number is a cube. Writes `ret` only on success. */
bool shapes_parse(const char *text, ShapeList *ret, Error *error);

/* With commas and no blanks, so that it is one word to a shell. */
ShapeListText shapes_format(const ShapeList *shapes);
