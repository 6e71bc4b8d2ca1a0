#include "supervisor/cluster/client.h"

#include "base/clock.h"
#include "base/timer.h"
#include "supervisor/cluster/dial.h"
#include "supervisor/cluster/proof.h"
#include "supervisor/cluster/ranks.h"

#include <sysexits.h>

#define FIRST_RETRY_USEC (20 * USEC_PER_MSEC)
#define LAST_RETRY_USEC USEC_PER_SEC
#define TWIN_USEC (10 * USEC_PER_SEC)
#define TASK_SHARE 0.75 /* of the timeout, so that rank 0 hears of a worker that hangs */

static void hang_up(Client *client)
{
    connection_free(client->connection);
    client->connection = NULL;
    client->nonce = (Digest){""};
}

static void end(Client *client, int exit_code)
{
    hang_up(client);
    client->has_ended = true;
    client->exit_code = exit_code;
}

#define END(client, exit_code, ...) \
    (TEXT_FORMAT((client)->error.text, __VA_ARGS__), end(client, exit_code))

/* Before the welcome, it tries again. */
static void on_broken(bool sent_garbage, void *context)
{
    Client *client = context;
    if (client->is_welcome)
        END(client, DECISION_CANNOT_TELL, "rank 0, on %s, %s; see its log",
            client->placement->master.host, sent_garbage ? "sent garbage" : "died or hung up");
    else {
        TEXT_COPY(client->error.text, sent_garbage ? "something else answers there" : "it hung up");
        hang_up(client);
    }
}

static void take_refusal(Client *client, const Refusal *refusal)
{
    END(client, refusal->is_bad_usage ? EX_USAGE : DECISION_CANNOT_TELL,
        "rank 0 has left out rank %u: %s", client->placement->rank, refusal->text);
}

static void on_order(const RankMessage *message, void *context)
{
    Client *client = context;
    client->silent_ticks = 0;
    if (message->kind == RANK_END)
        end(client, (int)message->decision);
    else if (message->kind == RANK_REFUSAL)
        take_refusal(client, &message->refusal);
    else if (message->kind == RANK_STOP && client->runner)
        task_runner_stop(client->runner);
    else if (message->kind != RANK_ALIVE && (message->kind != RANK_TASK || !client->runner ||
                                             !task_runner_start(client->runner, &message->task)))
        on_broken(true, client);
}

static void say_hello(Client *client, const Digest *challenge)
{
    const Placement *placement = client->placement;
    client->challenge = *challenge;
    client->nonce = proof_make_nonce();
    RankMessage message = {
        RANK_HELLO, .hello = {client->nonce,
                              proof_make(placement->token, RANK_HELLO, challenge, &client->nonce),
                              placement->rank, placement->n_ranks, .version = PACKAGE_VERSION}};
    TEXT_COPY(message.hello.host, placement->host);
    connection_send(client->connection, &message);
}

static void on_greeting(const RankMessage *message, void *context)
{
    Client *client = context;
    const bool has_said_hello = *client->nonce.text;
    if (message->kind == RANK_CHALLENGE && !has_said_hello)
        say_hello(client, &message->nonce);
    else if (message->kind == RANK_REFUSAL)
        take_refusal(client, &message->refusal);
    else if (message->kind != RANK_WELCOME || !has_said_hello)
        on_broken(true, client);
    else if (!proof_equal(message->proof, proof_make(client->placement->token, RANK_WELCOME,
                                                     &client->challenge, &client->nonce)))
        END(client, DECISION_CANNOT_TELL,
            "what listens on %s does not have this job's token; check MASTER_ADDR and MASTER_PORT",
            client->placement->master.host);
    else {
        client->is_welcome = true;
        client->error = (Error){""};
        connection_trust(client->connection, (ConnectionHooks){on_order, on_broken, client});
    }
}

static uint64_t find_latest_advance(const Node *node)
{
    uint64_t latest_usec = 0;
    for (size_t i = 0; i <= node->n_listed; i++) {
        const Work *work = node_component(node, i)->work;
        if (work)
            latest_usec = MAX(latest_usec, MAX(work->since_usec, work->advanced_usec));
    }
    return latest_usec;
}

/* Checks that take long, such as a burn, keep rank 0 waiting for as long as they advance. */
static int on_tick(sd_event_source *source, uint64_t usec, void *context)
{
    (void)usec;
    Client *client = context;
    if (client->has_ended)
        return 0;
    const uint64_t advanced_usec = client->runner ? 0 : find_latest_advance(client->node);
    if (advanced_usec > client->advanced_usec) {
        client->advanced_usec = advanced_usec;
        connection_send(client->connection, &(RankMessage){.kind = RANK_ALIVE});
    }
    if (++client->silent_ticks == TICKS_A_TIMEOUT)
        END(client, DECISION_CANNOT_TELL,
            "rank 0, on %s, hung: it said nothing for %s; check that node",
            client->placement->master.host, format_duration(client->timeout_usec).text);
    timer_start(source, client->timeout_usec / TICKS_A_TIMEOUT);
    return 0;
}

static void greet(Client *client, int fd, uint64_t end_usec)
{
    TEXT_COPY(client->error.text, "it does not answer");
    client->connection =
        connection_new(client->loop->event, fd, (ConnectionHooks){on_greeting, on_broken, client});
    while (client->connection && !client->is_welcome && !client->loop->quit &&
           clock_usec_until(end_usec))
        loop_turn_within(client->loop, clock_usec_until(end_usec));
}

/* Rank 0 may start after us, and in Kubernetes its name appears later still. */
static void join_over_tcp(Client *client)
{
    Loop *loop = client->loop;
    const uint64_t end_usec = clock_usec(CLOCK_MONOTONIC) + client->timeout_usec;
    for (uint64_t retry_usec = FIRST_RETRY_USEC; !loop->quit && clock_usec_until(end_usec);
         retry_usec = MIN(2 * retry_usec, LAST_RETRY_USEC)) {
        const int fd = dial_master(loop, client->placement, end_usec, &client->error);
        if (fd >= 0)
            greet(client, fd, end_usec);
        if (client->is_welcome || client->has_ended || loop->quit)
            return;
        const uint64_t left_usec = clock_usec_until(end_usec);
        loop_turn_within(loop, MIN(retry_usec, left_usec));
    }
}

bool client_join(Client *client, int own_fd)
{
    const Endpoint *master = &client->placement->master;
    if (own_fd >= 0)
        greet(client, own_fd, USEC_NEVER);
    else
        join_over_tcp(client);
    if (!client->is_welcome && !client->has_ended)
        END(client, DECISION_CANNOT_TELL,
            "rank %u could not join rank 0 at %s, port %s, %s%s: %s; check that rank 0 started, "
            "and MASTER_ADDR",
            client->placement->rank, master->host, master->port,
            client->loop->quit ? "before it was stopped" : "in ",
            client->loop->quit ? "" : format_duration(client->timeout_usec).text,
            client->error.text);
    client->ticker = timer_new(client->loop->event, CLOCK_MONOTONIC, on_tick, client);
    timer_start(client->ticker, client->timeout_usec / TICKS_A_TIMEOUT);
    return !client->has_ended;
}

bool client_meets_twin(Client *client)
{
    const uint64_t end_usec = clock_usec(CLOCK_MONOTONIC) + MIN(TWIN_USEC, client->timeout_usec);
    const int fd = dial_master(client->loop, client->placement, end_usec, &client->error);
    if (fd >= 0)
        greet(client, fd, end_usec);
    hang_up(client);
    return client->has_ended && client->exit_code == EX_USAGE;
}

static void send_to_master(const RankMessage *message, void *context)
{
    const Client *client = context;
    if (client->connection)
        connection_send(client->connection, message);
}

void client_report(Client *client, Engine *engine, const Result *checks)
{
    client->runner = task_runner_new(client->loop->event, engine, client->node,
                                     (uint64_t)(TASK_SHARE * (double)client->timeout_usec),
                                     send_to_master, client);
    send_to_master(&(RankMessage){RANK_RESULT, .result = *checks}, client);
}

void client_clear(Client *client)
{
    task_runner_free(client->runner);
    client->runner = NULL;
    client->ticker = sd_event_source_disable_unref(client->ticker);
    hang_up(client);
}
