/* The daemon: puts the engine, the store and the listeners together, and takes them apart. */
#pragma once

#include "core/node.h"
#include "supervisor/loop.h"
#include "supervisor/settings.h"

/* Runs until a signal. False if it cannot start. `token` may be NULL. */
bool service_run(Loop *loop, const Settings *settings, const char *token, Node *node, Error *error);
