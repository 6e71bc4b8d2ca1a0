/* The command line that tells a worker to do a device's work. worker/main.c gives its forms. */
#pragma once

#include "core/node.h"

typedef struct Assignment {
    TextList arguments;
    Device *subject; /* the device that its readings are of; NULL if it opens none */
    char *variable;  /* for its environment; may be NULL */
} Assignment;

/* For `owner->work`, with its peers. */
Assignment assignment_make(const Node *node, Device *owner);
void assignment_clear(Assignment *assignment);
