/* Listening sockets. Both functions return the descriptor, or -1 and an error. */
#pragma once

#include "base/error.h"

typedef struct Endpoint {
    char host[256]; /* empty for every IPv4 address */
    char port[8];
} Endpoint;

/* HOST:PORT, [IPV6]:PORT or :PORT. */
bool endpoint_parse(const char *text, Endpoint *ret);

/* Logs the address, which is how a caller that asked for port 0 learns it. */
int listen_tcp(const char *address, Error *error);

/* Mode 0660. Replaces a socket that nobody listens on, and nothing else. */
int listen_unix(const char *path, Error *error);
