/* The SQL that answers queries. */
#pragma once

#include "base/strbuf.h"
#include "model/history/query.h"
#include "store/database.h"

/* For any thread. Appends the answer as query.h describes it. */
bool queries_answer(Database *database, const Query *query, StrBuf *out, Error *error);
