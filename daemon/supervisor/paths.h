/* Where the state and the control socket go. The caller frees the paths. */
#pragma once

#include "supervisor/settings.h"

char *paths_state_dir(const Settings *settings);
char *paths_socket(const Settings *settings, const char *state_dir);
