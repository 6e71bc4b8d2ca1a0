/* One end of the connection between rank 0 and a rank, on the event loop and in bounded memory. */
#pragma once

#include "model/cluster/rank_message.h"

#include <systemd/sd-event.h>

/* Either may free the connection. */
typedef struct ConnectionHooks {
    void (*message)(const RankMessage *message, void *context);
    /* The other end has hung up, or sent what is no message. Always the last call. */
    void (*broken)(bool sent_garbage, void *context);
    void *context;
} ConnectionHooks;

typedef struct Connection Connection;

/* Takes over `fd`, which must not block. It takes only the short lines of a greeting. */
Connection *connection_new(sd_event *event, int fd, ConnectionHooks hooks);

/* The other end has proved itself, so its lines may be long. */
void connection_trust(Connection *connection, ConnectionHooks hooks);

/* It never blocks. A message that does not fit the socket's buffer breaks the connection. */
void connection_send(Connection *connection, const RankMessage *message);

typedef struct IpAddress {
    char text[IP_ADDRESS_SIZE];
} IpAddress;

/* Of the other end, or of ours. Empty for a connection within the process. */
IpAddress connection_address(const Connection *connection, bool of_other_end);

void connection_free(Connection *connection);
