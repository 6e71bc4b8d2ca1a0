/* The command line that tells a worker what to do. worker/main.c gives its forms. */
#pragma once

#include "core/state/node.h"

/* `leaves_out_blocked` spares the worker the queries that blocked in the device's last reading. */
void worker_arguments_add_device(TextList *arguments, const Node *node, const Work *work,
                                 const Device *device, bool leaves_out_blocked);

/* For a probe. The caller clears the list. */
TextList worker_arguments_make(const Node *node, const Work *work);

/* NAME=VALUE for the worker's environment, or NULL. The caller frees it. */
char *worker_variable_make(const Work *work);
