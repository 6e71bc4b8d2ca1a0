/* A notification as its receiver gets it. docs/notifications.md describes the fields. */
#pragma once

#include "supervisor/notify/notices.h"

json_t *notification_body(const Outgoing *outgoing, const char *host);
