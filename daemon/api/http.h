/* Serves the routes on one listening socket: libmicrohttpd, driven by our event loop. Each socket
 * has its own connection limit, so TCP clients cannot crowd out the control socket. */
#pragma once

#include "api/backend.h"

#include <systemd/sd-event.h>

typedef struct HttpServer HttpServer;

/* Takes over `listen_fd`. `token` may be NULL, and must otherwise outlive the server. */
HttpServer *http_start(sd_event *event, int listen_fd, const Backend *backend, const char *token);

/* The backend must have answered every waiting call, and is not used again. */
void http_stop(HttpServer *server);
