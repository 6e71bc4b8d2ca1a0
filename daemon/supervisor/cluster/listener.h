/* Rank 0's listening socket. It challenges each connection, and passes on only those that prove to
 * have the job's token. Nothing that the others send changes anything. */
#pragma once

#include "supervisor/cluster/connection.h"
#include "supervisor/cluster/placement.h"

/* Takes over the connection, and must send it `welcome` before anything else. */
typedef void (*AdmitHandler)(Connection *connection, const Hello *hello, const RankMessage *welcome,
                             void *context);

typedef struct Listener Listener;

/* On every address, unless rank 0's is a loopback one. The placement must outlive it. NULL on
 * failure. */
Listener *listener_new(sd_event *event, const Placement *placement, AdmitHandler admit,
                       void *context, Error *error);

/* Treats `fd` as one that it has accepted. */
void listener_take(Listener *listener, int fd);

void listener_free(Listener *listener);
