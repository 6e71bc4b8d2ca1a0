#include "supervisor/cluster/connection.h"

#include "base/strbuf.h"
#include "base/timer.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>

#define CHUNK_BYTES 4096

struct Connection {
    int fd;
    sd_event_source *watch;
    ConnectionHooks hooks;
    size_t max_line_bytes;
    StrBuf partial;
    bool is_reading, is_unwanted; /* a hook that frees it only marks it */
};

static void destroy(Connection *connection)
{
    sd_event_source_disable_unref(connection->watch);
    close(connection->fd);
    strbuf_clear(&connection->partial);
    free(connection);
}

static bool deliver_line(Connection *connection)
{
    RankMessage message;
    if (!rank_message_decode(strbuf_text(&connection->partial), connection->partial.length,
                             &message))
        return false;
    strbuf_clear(&connection->partial);
    connection->hooks.message(&message, connection->hooks.context);
    rank_message_clear(&message);
    return true;
}

/* False if the bytes are garbage. */
static bool take_bytes(Connection *connection, const char *at, const char *end)
{
    while (at < end && !connection->is_unwanted) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        strbuf_add_bytes(&connection->partial, at, (size_t)((newline ? newline : end) - at));
        at = newline ? newline + 1 : end;
        if (connection->partial.length > connection->max_line_bytes ||
            (newline && !deliver_line(connection)))
            return false;
    }
    return true;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *context)
{
    (void)events;
    Connection *connection = context;
    char chunk[CHUNK_BYTES];
    const ssize_t length = read(fd, chunk, sizeof chunk);
    if (length < 0 && errno == EAGAIN)
        return 0;
    connection->is_reading = true;
    if (length <= 0 || !take_bytes(connection, chunk, chunk + length)) {
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        connection->hooks.broken(length > 0 || connection->partial.length,
                                 connection->hooks.context);
    }
    connection->is_reading = false;
    if (connection->is_unwanted)
        destroy(connection);
    return 0;
}

Connection *connection_new(sd_event *event, int fd, ConnectionHooks hooks)
{
    Connection *connection = xcalloc(1, sizeof *connection);
    *connection = (Connection){fd, watch_new(event, fd, on_readable, connection), hooks,
                               .max_line_bytes = GREETING_LINE_MAX};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){4 * RANK_LINE_MAX}, sizeof(int));
    return connection;
}

void connection_trust(Connection *connection, ConnectionHooks hooks)
{
    connection->hooks = hooks;
    connection->max_line_bytes = RANK_LINE_MAX;
}

void connection_send(Connection *connection, const RankMessage *message)
{
    AUTO_FREE char *line = rank_message_encode(message);
    if (send(connection->fd, line, strlen(line), MSG_NOSIGNAL) != (ssize_t)strlen(line))
        shutdown(connection->fd, SHUT_RDWR);
}

IpAddress connection_address(const Connection *connection, bool of_other_end)
{
    static const char mapped[] = "::ffff:"; /* IPv4, on a socket that takes both */
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[NI_MAXHOST] = "";
    (of_other_end ? getpeername : getsockname)(connection->fd, (struct sockaddr *)&address,
                                               &length);
    if (address.ss_family != AF_UNIX)
        getnameinfo((struct sockaddr *)&address, length, host, sizeof host, NULL, 0,
                    NI_NUMERICHOST);
    host[strcspn(host, "%")] = '\0';
    IpAddress ip;
    TEXT_COPY(ip.text, host + (text_starts_with(host, mapped) ? strlen(mapped) : 0));
    return ip;
}

void connection_free(Connection *connection)
{
    if (connection && connection->is_reading)
        connection->is_unwanted = true;
    else if (connection)
        destroy(connection);
}
