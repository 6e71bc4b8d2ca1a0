#include "supervisor/cluster/ranks.h"

#include "base/log.h"
#include "base/progress.h"
#include "base/timer.h"

#define MAX_GPUS_A_RANK 64

RankName rank_name(const RemoteRank *rank)
{
    RankName name;
    if (*rank->host)
        TEXT_FORMAT(name.text, "%s (rank %u)", rank->host, rank->number);
    else
        TEXT_FORMAT(name.text, "rank %u", rank->number);
    return name;
}

static bool is_awaited(const RemoteRank *rank)
{
    return rank->state != STATE_IDLE && rank->state != STATE_LOST;
}

static void enter(RemoteRank *rank, RankState state)
{
    rank->all->n_awaited -= is_awaited(rank);
    rank->state = state;
    rank->all->n_awaited += is_awaited(rank);
    rank->ticks_left = TICKS_A_TIMEOUT;
}

static void set_result(RemoteRank *rank, Result result)
{
    result_clear(&rank->result);
    rank->result = result;
}

/* The others would wait for the one that has failed until their time ran out. */
static void stop_group(const Group *group)
{
    for (size_t i = 0; group && i < group->n_members; i++) {
        RemoteRank *rank = group->members[i];
        if (rank->state == STATE_IN_TASK && !rank->was_stopped) {
            rank->was_stopped = true;
            connection_send(rank->connection, &(RankMessage){.kind = RANK_STOP});
        }
    }
}

static void refuse(Connection *connection, bool is_bad_usage, const char *text)
{
    RankMessage refusal = {RANK_REFUSAL, .refusal.is_bad_usage = is_bad_usage};
    TEXT_COPY(refusal.refusal.text, text);
    if (connection)
        connection_send(connection, &refusal);
    connection_free(connection);
}

static void lose_because(RemoteRank *rank, bool is_bad_usage, Result cause)
{
    const Group *group = rank->state == STATE_IN_TASK ? rank->group : NULL;
    if (rank->state != STATE_ABSENT || *rank->host)
        log_warning("%s: %s", rank_name(rank).text, cause.message);
    refuse(rank->connection, is_bad_usage, cause.message);
    rank->connection = NULL;
    set_result(rank, cause);
    enter(rank, STATE_LOST);
    stop_group(group);
}

#define LOSE(rank, is_bad_usage, ...) \
    lose_because(rank, is_bad_usage, result_make(OUTCOME_ERROR, BLAME_SETUP, __VA_ARGS__))

static void on_broken(bool sent_garbage, void *context)
{
    RemoteRank *rank = context;
    if (sent_garbage)
        LOSE(rank, false, "it sent garbage; check its gpuwatchd and its network");
    else
        LOSE(rank, false, "it died or hung up; see its log, and check the node");
}

static void send_task(RemoteRank *rank, const Task *task)
{
    rank->was_stopped = false;
    enter(rank, STATE_IN_TASK);
    connection_send(rank->connection, &(RankMessage){RANK_TASK, .task = *task});
}

static bool is_whole(const Group *group)
{
    for (size_t i = 0; i < group->n_members; i++)
        if (group->members[i]->state == STATE_LOST)
            return false;
    return true;
}

/* Rank 0 is reached at the address that its partner has already used. */
static IpAddress find_leader_ip(const Group *group)
{
    const RemoteRank *leader = group->members[0];
    return leader->number ? connection_address(leader->connection, true)
                          : connection_address(group->members[1]->connection, false);
}

static void start_leader(Group *group)
{
    Task *task = &group->task;
    for (size_t i = 0; i < group->n_members; i++) {
        RemoteRank *rank = group->members[i];
        task->n_gpus += rank->n_gpus;
        rank->group = group;
        rank->was_stopped = true;
        if (rank->state != STATE_LOST)
            set_result(rank, result_make(OUTCOME_SKIPPED, BLAME_SETUP, "it was not started"));
    }
    if (!is_whole(group))
        return;
    if (task->kind == TASK_PERFTEST)
        TEXT_COPY(task->leader_ip, find_leader_ip(group).text);
    task->n_own_gpus = group->members[0]->n_gpus;
    send_task(group->members[0], task);
}

static void start_others(Group *group, const char *address)
{
    group->has_address = true;
    if (!is_whole(group) || group->members[0]->was_stopped) {
        stop_group(group);
        return;
    }
    Task task = group->task;
    TEXT_COPY(task.address, address);
    for (size_t i = 1; i < group->n_members; i++) {
        task.first_gpu += task.n_own_gpus;
        task.n_own_gpus = group->members[i]->n_gpus;
        send_task(group->members[i], &task);
    }
}

static void take_result(RemoteRank *rank, const Result *result)
{
    const Group *group = rank->state == STATE_IN_TASK ? rank->group : NULL;
    if (!group)
        rank->n_gpus = (uint32_t)MIN(json_get_u64(result->values, "gpus"), MAX_GPUS_A_RANK);
    set_result(rank, result_copy(result));
    enter(rank, STATE_IDLE);
    if (result->outcome != OUTCOME_PASS)
        stop_group(group);
}

static void on_message(const RankMessage *message, void *context)
{
    RemoteRank *rank = context;
    if (message->kind == RANK_ALIVE && rank->state == STATE_CHECKING)
        enter(rank, STATE_CHECKING);
    else if (message->kind == RANK_RESULT && is_awaited(rank))
        take_result(rank, &message->result);
    else if (message->kind == RANK_ADDRESS && rank->state == STATE_IN_TASK &&
             !rank->group->has_address)
        start_others(rank->group, message->address);
    else
        on_broken(true, rank);
}

/* There is no telling which of the two is where the launcher meant it to be. */
static void refuse_twin(RemoteRank *rank, Connection *connection, const Hello *hello)
{
    char text[MESSAGE_SIZE];
    TEXT_FORMAT(text, "two ranks have the number %u, on %s and on %s; give each its own",
                rank->number, rank->host, hello->host);
    refuse(connection, true, text);
    LOSE(rank, true, "%s", text);
}

static void on_admit(Connection *connection, const Hello *hello, const RankMessage *welcome,
                     void *context)
{
    Ranks *ranks = context;
    RemoteRank *rank = hello->rank < ranks->count ? &ranks->items[hello->rank] : NULL;
    if (!rank) {
        log_warning("%s has rank %u, but the job has only %zu", hello->host, hello->rank,
                    ranks->count);
        refuse(connection, true, "rank 0 counts fewer ranks; give every rank the same WORLD_SIZE");
    } else if (*rank->host)
        refuse_twin(rank, connection, hello);
    else if (rank->state == STATE_LOST)
        refuse(connection, false, "it joined too late; raise probe.cluster.timeout");
    else {
        TEXT_COPY(rank->host, *hello->host ? hello->host : "unnamed");
        rank->connection = connection;
        if (!text_equal(hello->version, PACKAGE_VERSION))
            LOSE(rank, false,
                 "it runs version %s and rank 0 runs " PACKAGE_VERSION
                 "; install the same on every node",
                 hello->version);
        else if (hello->n_ranks != ranks->count)
            LOSE(rank, true,
                 "it counts %u ranks and rank 0 counts %zu; give every rank the same WORLD_SIZE",
                 hello->n_ranks, ranks->count);
        else {
            connection_trust(connection, (ConnectionHooks){on_message, on_broken, rank});
            connection_send(connection, welcome);
            enter(rank, STATE_CHECKING);
        }
    }
}

static bool has_other_joined(const Ranks *ranks)
{
    for (size_t i = 1; i < ranks->count; i++)
        if (*ranks->items[i].host)
            return true;
    return false;
}

static void give_up_on(RemoteRank *rank)
{
    const ShortText timeout = format_duration(rank->all->timeout_usec);
    const Endpoint *master = &rank->all->placement->master;
    if (rank->state == STATE_ABSENT && !has_other_joined(rank->all))
        LOSE(rank, false,
             "it did not join in %s, nor did any other; check that they started with the job's "
             "token, "
             "that %s port %s leads to this host, and that no two ranks have the number 0",
             timeout.text, master->host, master->port);
    else if (rank->state == STATE_ABSENT)
        LOSE(rank, false,
             "it did not join in %s; check that it started, has the job's token, and can reach "
             "port %s of rank 0",
             timeout.text, master->port);
    else
        LOSE(rank, false,
             "it hung: it gave no answer in %s while %s; check the node, or raise "
             "probe.cluster.timeout",
             timeout.text, rank->state == STATE_CHECKING ? "checking its devices" : "in a test");
}

static int on_tick(sd_event_source *source, uint64_t usec, void *context)
{
    (void)usec;
    Ranks *ranks = context;
    const bool shows_life = ++ranks->n_ticks % TICKS_A_SIGN_OF_LIFE == 0;
    for (RemoteRank *rank = ranks->items; rank < ranks->items + ranks->count; rank++)
        if (is_awaited(rank) && --rank->ticks_left == 0)
            give_up_on(rank);
        else if (shows_life && rank->connection)
            connection_send(rank->connection, &(RankMessage){.kind = RANK_ALIVE});
    timer_start(source, ranks->timeout_usec / TICKS_A_TIMEOUT);
    return 0;
}

Ranks *ranks_new(Loop *loop, const Placement *placement, uint64_t timeout_usec, Error *error)
{
    Ranks *ranks = xcalloc(1, sizeof *ranks);
    *ranks = (Ranks){loop, placement, timeout_usec,
                     .listener = listener_new(loop->event, placement, on_admit, ranks, error)};
    if (!ranks->listener) {
        free(ranks);
        return NULL;
    }
    ranks->count = ranks->n_awaited = placement->n_ranks;
    ranks->items = xcalloc(ranks->count, sizeof *ranks->items);
    for (uint32_t i = 0; i < ranks->count; i++)
        ranks->items[i] = (RemoteRank){ranks, i, .ticks_left = TICKS_A_TIMEOUT};
    ranks->ticker = timer_new(loop->event, CLOCK_MONOTONIC, on_tick, ranks);
    timer_start(ranks->ticker, timeout_usec / TICKS_A_TIMEOUT);
    return ranks;
}

void ranks_free(Ranks *ranks)
{
    if (!ranks)
        return;
    listener_free(ranks->listener);
    sd_event_source_disable_unref(ranks->ticker);
    for (RemoteRank *rank = ranks->items; rank < ranks->items + ranks->count; rank++) {
        connection_free(rank->connection);
        result_clear(&rank->result);
    }
    free(ranks->items);
    free(ranks);
}

/* Under srun the terminal is at the far end of a pipe, so there is a line as well as a bar. */
static bool await_some(Ranks *ranks, size_t n_taking_part, const char *activity)
{
    ProgressBar bar = progress_new();
    log_info("%s", activity);
    size_t n_answered = 0;
    for (size_t n_shown = SIZE_MAX; ranks->n_awaited && !ranks->loop->quit;) {
        if (n_shown != n_answered)
            progress_draw(&bar, (double)(n_shown = n_answered) / (double)n_taking_part, activity);
        const size_t n_before = ranks->n_awaited;
        loop_turn(ranks->loop);
        n_answered += n_before - MIN(ranks->n_awaited, n_before);
    }
    progress_erase(&bar);
    return ranks->n_awaited == 0;
}

bool ranks_await(Ranks *ranks, const char *activity)
{
    return await_some(ranks, ranks->n_awaited, activity);
}

bool ranks_run(Ranks *ranks, Group *groups, size_t n_groups, const char *activity)
{
    size_t n_taking_part = 0;
    for (Group *group = groups; group < groups + n_groups; group++) {
        start_leader(group);
        n_taking_part += group->n_members;
    }
    const bool has_ended = !n_groups || await_some(ranks, n_taking_part, activity);
    /* The groups do not outlive this call, so an interrupted task can have no answer. */
    for (RemoteRank *rank = ranks->items; !has_ended && rank < ranks->items + ranks->count; rank++)
        if (rank->state == STATE_IN_TASK)
            LOSE(rank, false, "rank 0 was stopped before the test had ended");
    return has_ended;
}

void ranks_end(Ranks *ranks, Decision decision)
{
    for (RemoteRank *rank = ranks->items; rank < ranks->items + ranks->count; rank++)
        if (rank->connection)
            connection_send(rank->connection, &(RankMessage){RANK_END, .decision = decision});
}
