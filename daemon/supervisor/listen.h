/* Listening sockets. */
#pragma once

#include "base/error.h"

#include <sys/socket.h>

/* Returns the descriptor, or a negative errno. A dual-stack IPv6 socket takes IPv4 too. */
int listen_at(const struct sockaddr *address, socklen_t length, bool is_dual_stack);

/* Returns the descriptor, or a negative errno and an error. */
int listen_tcp(const char *address, Error *error);

/* This is how someone who asked for port 0 learns which it was. */
void listen_log_address(int fd, bool uses_tls);

/* Returns the descriptor, or -1 and an error. Mode 0660. Replaces a socket that nobody listens on,
 * and nothing else. */
int listen_unix(const char *path, Error *error);
