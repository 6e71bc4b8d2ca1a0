/* A report's rates beside their floors: a table for each model, with a column for each device. */
#pragma once

#include "base/json.h"
#include "report/writer.h"

/* Plain text has only the rates that have a floor, since the results' messages give the rest. */
void rate_tables_write(Writer *writer, const json_t *report);
