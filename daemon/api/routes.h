/* Which request does what. GET answers from memory or the store, and never starts work. */
#pragma once

#include "api/backend.h"
#include "api/call.h"

/* Replies now, or leaves the call waiting for the backend. */
void routes_dispatch(const Backend *backend, Call *call);
