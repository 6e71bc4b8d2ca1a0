#include "supervisor/cluster/listener.h"

#include "base/log.h"
#include "base/timer.h"
#include "supervisor/cluster/proof.h"
#include "supervisor/listen.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/resource.h>

#define MAX_PENDING 256 /* one more closes the oldest, which tries again if it is a rank */
#define OTHER_DESCRIPTORS 128
#define MAX_LOGGED_REFUSALS 10

typedef struct Pending {
    TAILQ_ENTRY(Pending) others;
    Listener *listener;
    Connection *connection;
    Digest challenge;
} Pending;

struct Listener {
    sd_event *event;
    const Placement *placement;
    AdmitHandler admit;
    void *context;
    int fd;
    sd_event_source *watch;
    TAILQ_HEAD(, Pending) pending; /* oldest first */
    size_t n_pending, n_refused;
};

static void forget(Pending *pending)
{
    TAILQ_REMOVE(&pending->listener->pending, pending, others);
    pending->listener->n_pending--;
    connection_free(pending->connection);
    free(pending);
}

static void refuse(Pending *pending)
{
    if (pending->listener->n_refused++ < MAX_LOGGED_REFUSALS)
        log_warning("refused a connection from %s, which does not have this job's token",
                    connection_address(pending->connection, true).text);
    connection_send(
        pending->connection,
        &(RankMessage){RANK_REFUSAL,
                       .refusal.text =
                           "it has another token; give every rank the same GPUWATCH_JOB_TOKEN"});
    forget(pending);
}

static void on_message(const RankMessage *message, void *context)
{
    Pending *pending = context;
    Listener *listener = pending->listener;
    const char *token = listener->placement->token;
    const Hello *hello = &message->hello;
    if (message->kind != RANK_HELLO ||
        !proof_equal(hello->proof,
                     proof_make(token, RANK_HELLO, &pending->challenge, &hello->nonce))) {
        refuse(pending);
        return;
    }
    const RankMessage welcome = {
        RANK_WELCOME, .proof = proof_make(token, RANK_WELCOME, &pending->challenge, &hello->nonce)};
    Connection *connection = pending->connection;
    pending->connection = NULL;
    forget(pending);
    listener->admit(connection, hello, &welcome, listener->context);
}

static void on_broken(bool sent_garbage, void *pending)
{
    (sent_garbage ? refuse : forget)(pending);
}

void listener_take(Listener *listener, int fd)
{
    if (listener->n_pending == MAX_PENDING)
        forget(TAILQ_FIRST(&listener->pending));
    Pending *pending = xcalloc(1, sizeof *pending);
    pending->listener = listener;
    pending->challenge = proof_make_nonce();
    pending->connection =
        connection_new(listener->event, fd, (ConnectionHooks){on_message, on_broken, pending});
    TAILQ_INSERT_TAIL(&listener->pending, pending, others);
    listener->n_pending++;
    connection_send(pending->connection,
                    &(RankMessage){RANK_CHALLENGE, .nonce = pending->challenge});
}

static int on_acceptable(sd_event_source *source, int fd, uint32_t events, void *listener)
{
    (void)source, (void)events;
    const int accepted = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (accepted >= 0)
        listener_take(listener, accepted);
    return 0;
}

static bool allow_descriptors(uint32_t n_ranks, Error *error)
{
    const rlim_t needed = n_ranks + MAX_PENDING + OTHER_DESCRIPTORS;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MAX(limit.rlim_cur, needed);
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 ||
           FAIL(error, "rank 0 needs %s open files for %u ranks; raise ulimit -Hn",
                format_u64(needed).text, n_ranks);
}

/* Not on what the name resolves to: many hosts give their own name a loopback address. */
static int listen_for(const Endpoint *master)
{
    const uint16_t port = htons((uint16_t)strtoul(master->port, NULL, 10));
    const char *host = text_equal(master->host, "localhost") ? "127.0.0.1" : master->host;
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = port};
    const struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6,
                                      .sin6_port = port,
                                      .sin6_addr =
                                          text_equal(host, "::1") ? in6addr_loopback : in6addr_any};
    const bool is_loopback =
        text_starts_with(host, "127.") && inet_pton(AF_INET, host, &ipv4.sin_addr) == 1;
    const int fd =
        is_loopback ? -EAFNOSUPPORT : listen_at((const struct sockaddr *)&ipv6, sizeof ipv6, true);
    return fd == -EAFNOSUPPORT ? listen_at((const struct sockaddr *)&ipv4, sizeof ipv4, false) : fd;
}

Listener *listener_new(sd_event *event, const Placement *placement, AdmitHandler admit,
                       void *context, Error *error)
{
    if (!allow_descriptors(placement->n_ranks, error))
        return NULL;
    const int fd = listen_for(&placement->master);
    if (fd < 0) {
        TEXT_FORMAT(error->text,
                    "rank 0 cannot listen on port %s: %s; %schoose another MASTER_PORT",
                    placement->master.port, strerror(-fd),
                    fd == -EADDRINUSE ? "check that no two ranks have the number 0, or " : "");
        return NULL;
    }
    Listener *listener = xcalloc(1, sizeof *listener);
    *listener =
        (Listener){event,   placement, admit,
                   context, fd,        .watch = watch_new(event, fd, on_acceptable, listener)};
    TAILQ_INIT(&listener->pending);
    return listener;
}

void listener_free(Listener *listener)
{
    if (!listener)
        return;
    for (Pending *pending = TAILQ_FIRST(&listener->pending), *next; pending; pending = next) {
        next = TAILQ_NEXT(pending, others);
        forget(pending);
    }
    sd_event_source_disable_unref(listener->watch);
    close(listener->fd);
    free(listener);
}
