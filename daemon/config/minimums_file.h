/* Reads the file of floors that health.minimums names. */
#pragma once

#include "base/error.h"
#include "model/acceptance/minimums.h"

/* minimums_clear() is due either way. */
bool minimums_read_file(Minimums *out, const char *path, Error *error);
