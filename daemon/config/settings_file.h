/* Reads the settings file. */
#pragma once

#include "config/settings.h"

bool settings_read_file(Settings *settings, const char *path, Error *error);
