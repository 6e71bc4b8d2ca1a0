/* The CUDA and HIP back end's own handles, for a library that takes them. A native session's Queue
 * is its stream, and its DeviceBuffer is the address on the device. */
#pragma once

#include "worker/backend/session.h"

/* The device's number in the runtime. */
int native_ordinal(const Session *session);

/* Makes it the current device of this thread. */
bool native_select(Session *session);

/* Whether the stream has finished its work. That includes any event, which may be NULL. False if it
 * has failed. */
bool native_poll(Session *session, DeviceEvent event, bool *ret_finished);
