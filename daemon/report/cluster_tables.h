/* The part of rank 0's report that is about all the nodes. */
#pragma once

#include "base/json.h"
#include "report/writer.h"

/* Adds nothing unless the report has the result of a run across nodes. */
void cluster_tables_write(Writer *writer, const json_t *report);
