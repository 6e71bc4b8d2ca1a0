#include "supervisor/listen.h"

#include "base/file.h"
#include "base/log.h"
#include "config/endpoint.h"

#include <errno.h>
#include <libgen.h>
#include <netdb.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#define SOCKET_FLAGS (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

int listen_at(const struct sockaddr *address, socklen_t length, bool is_dual_stack)
{
    const int fd = socket(address->sa_family, SOCKET_FLAGS, 0);
    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){!is_dual_stack}, sizeof(int));
    if (bind(fd, address, length) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    const int r = -errno;
    close(fd);
    return r;
}

void listen_log_address(int fd, bool uses_tls)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&address, &length);
    getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    log_info(address.ss_family == AF_INET6 ? "listening on %s://[%s]:%s"
                                           : "listening on %s://%s:%s",
             uses_tls ? "https" : "http", host, port);
}

static const char *advice(int code)
{
    switch (code) {
    case EADDRINUSE:
        return "stop the program that has it (ss -ltnp names it), or choose another with --listen";
    case EACCES:
        return "choose a port above 1023 with --listen";
    default:
        return "give --listen an address of this machine";
    }
}

int listen_tcp(const char *address, Error *error)
{
    Endpoint endpoint = {0};
    endpoint_parse(address, &endpoint);
    struct addrinfo *found;
    const int code = getaddrinfo(*endpoint.host ? endpoint.host : "0.0.0.0", endpoint.port,
                                 &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0) {
        TEXT_FORMAT(error->text, "cannot listen on %s: %s; %s", address, gai_strerror(code),
                    advice(0));
        return -EADDRNOTAVAIL;
    }

    /* A name gets one socket. Every client can reach its IPv4 address, if it has one. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    /* Not dual-stack, so that [::] and 0.0.0.0 can both be listed. */
    const int fd = listen_at(chosen->ai_addr, chosen->ai_addrlen, false);
    freeaddrinfo(found);
    if (fd < 0)
        TEXT_FORMAT(error->text, "cannot listen on %s: %s; %s", address, strerror(-fd),
                    advice(-fd));
    return fd;
}

static bool is_abandoned(const struct sockaddr_un *address)
{
    struct stat status;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCKET_FLAGS, 0);
    return lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
           connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 &&
           errno == ECONNREFUSED;
}

int listen_unix(const char *path, Error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) {
        TEXT_FORMAT(error->text,
                    "the socket path %.200s is over %zu bytes; shorten it with --socket", path,
                    sizeof address.sun_path - 1);
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path));
    AUTO_FREE char *copy = xstrdup(path);
    const int r = folder_create(dirname(copy), 0755);
    if (is_abandoned(&address))
        unlink(path);

    const int fd = r < 0 ? r : listen_at((const struct sockaddr *)&address, sizeof address, false);
    if (fd < 0) {
        TEXT_FORMAT(error->text, "cannot listen on %s: %s; choose another path with --socket", path,
                    fd == -EADDRINUSE ? "another daemon or another file is there" : strerror(-fd));
        return -1;
    }
    chmod(path, 0660); /* until now, SO_PEERCRED alone kept others out */
    log_info("control socket at %s", path);
    return fd;
}
