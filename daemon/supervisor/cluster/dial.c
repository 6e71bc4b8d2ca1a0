#include "supervisor/cluster/dial.h"

#include "base/clock.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>

#define ADDRESS_USEC \
    (10 * USEC_PER_SEC) /* so that one that never answers leaves time for the rest */
#define POLL_MSEC 50

/* Returns 0 or an errno. */
static int connect_to(Loop *loop, int fd, const struct addrinfo *address, uint64_t end_usec)
{
    if (fd < 0 || (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return errno;
    while (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, POLL_MSEC) <= 0) {
        loop_turn_within(loop, 0);
        if (loop->quit || !clock_usec_until(end_usec))
            return ETIMEDOUT;
    }
    int cause = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    return cause;
}

int dial_master(Loop *loop, Placement *placement, uint64_t end_usec, Error *error)
{
    const Endpoint *master = &placement->master;
    struct addrinfo *found;
    const int code = getaddrinfo(master->host, master->port,
                                 &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0) {
        TEXT_COPY(error->text, gai_strerror(code));
        if (placement->master_is_slurm_name)
            placement_ask_slurm(placement);
        return -1;
    }
    int fd = -1;
    for (const struct addrinfo *address = found; address && fd < 0; address = address->ai_next) {
        const uint64_t soon_usec = clock_usec(CLOCK_MONOTONIC) + ADDRESS_USEC;
        fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        const int cause = connect_to(loop, fd, address, MIN(end_usec, soon_usec));
        if (cause) {
            TEXT_COPY(error->text, strerror(cause));
            close_indirect(&fd);
        }
    }
    freeaddrinfo(found);
    return fd;
}
