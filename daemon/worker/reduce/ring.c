/* All-reduce with a kernel of our own. The array is cut into one chunk for each of n ranks. In each
 * of 2 (n - 1) steps, every rank passes a chunk to the next through pinned host memory: at first
 * adding its own input to what it receives, and then only handing on the finished sums. */
#include "worker/harness/sources.h"
#include "worker/reduce/reducer.h"
#include "worker/stop.h"

#define WORK_GROUP 256

/* What a rank has besides its input and output. */
typedef struct RingLink {
    Program program;
    Kernel add;
    DeviceBuffer inbox;
    Pinned outbox;
    DeviceEvent pending;
} RingLink;

typedef struct Ring {
    Rank *ranks;
    size_t count;
    size_t offset, words; /* of the sum under way */
    RingLink links[];
} Ring;

typedef struct Chunk {
    size_t first, words;
} Chunk;

/* What that rank sends in that step. */
static Chunk chunk_of(const Ring *ring, size_t rank, size_t step)
{
    const size_t n = ring->count, index = (rank + 2 * n - step) % n;
    const size_t first = index * ring->words / n;
    return (Chunk){first, (index + 1) * ring->words / n - first};
}

static bool start_sending(Ring *ring, size_t index, size_t step)
{
    Rank *rank = &ring->ranks[index];
    RingLink *link = &ring->links[index];
    const Chunk chunk = chunk_of(ring, index, step);
    const Copy copy = {.from = step == 0 ? rank->input : rank->output,
                       .from_offset =
                           (chunk.first + (step == 0 ? ring->offset : 0)) * sizeof(float),
                       .to_host = link->outbox.words,
                       .bytes = chunk.words * sizeof(float)};
    return session_start_copy(&rank->session, copy, &link->pending);
}

static bool start_adding(const Ring *ring, Rank *rank, RingLink *link, Chunk chunk)
{
    const uint32_t first = (uint32_t)chunk.first, count = (uint32_t)chunk.words,
                   offset = (uint32_t)ring->offset;
    const KernelArg args[] = {ARG_BUFFER(rank->output), ARG_BUFFER(link->inbox),
                              ARG_BUFFER(rank->input),  ARG_UINT(first),
                              ARG_UINT(count),          ARG_UINT(offset)};
    const size_t local = MIN(WORK_GROUP, rank->session.limits.max_work_group);
    const Grid grid = {{DIV_ROUND_UP(chunk.words, local), 1}, {local, 1}};
    return session_launch(&rank->session, link->add, args, ARRAY_SIZE(args), grid, &link->pending);
}

static bool start_receiving(Ring *ring, size_t index, size_t step)
{
    const size_t n = ring->count, sender = (index + n - 1) % n;
    Rank *rank = &ring->ranks[index];
    RingLink *link = &ring->links[index];
    const Chunk chunk = chunk_of(ring, sender, step);
    const bool adds = step < n - 1;
    const Copy copy = {.from_host = ring->links[sender].outbox.words,
                       .to = adds ? link->inbox : rank->output,
                       .to_offset = adds ? 0 : chunk.first * sizeof(float),
                       .bytes = chunk.words * sizeof(float)};
    return session_start_copy(&rank->session, copy, adds ? NULL : &link->pending) &&
           (!adds || start_adding(ring, rank, link, chunk));
}

/* Starts something on every rank, and then waits for them all. */
static bool on_all_ranks(Reducer *reducer, bool (*start)(Ring *, size_t, size_t), size_t step)
{
    Ring *ring = reducer->state;
    for (size_t i = 0; i < ring->count && start(ring, i, step); i++)
        session_flush(&ring->ranks[i].session);
    for (size_t i = 0; i < ring->count; i++) {
        if (ring->links[i].pending)
            session_finish(&ring->ranks[i].session, ring->links[i].pending);
        ring->links[i].pending = NULL;
    }
    return reducer_ranks_are_ok(reducer);
}

/* A stop request waits for the whole sum and its check, since any step may have gone wrong. */
static bool reduce(Reducer *reducer, size_t offset, size_t words)
{
    Ring *ring = reducer->state;
    ring->offset = offset;
    ring->words = words;
    for (size_t step = 0; step < 2 * (ring->count - 1); step++)
        if (!on_all_ranks(reducer, start_sending, step) ||
            !on_all_ranks(reducer, start_receiving, step))
            return false;
    return true;
}

static void ring_free(void *object)
{
    Ring *ring = object;
    for (size_t i = 0; i < ring->count; i++) {
        const Session *session = &ring->ranks[i].session;
        session_unpin(session, &ring->links[i].outbox);
        session_release_buffer(session, ring->links[i].inbox);
        session_release_kernel(session, ring->links[i].add);
        session_release_program(session, ring->links[i].program);
    }
    free(ring);
}

static bool open_link(RingLink *link, Session *session, size_t chunk_bytes)
{
    stop_if_asked();
    return (link->program = session_build(session, kernel_source_allreduce, NULL)) &&
           (link->add = session_kernel(session, link->program, "ring_add")) &&
           (link->inbox = session_buffer(session, chunk_bytes)) &&
           session_pin(session, &link->outbox, chunk_bytes);
}

bool ring_start(Reducer *reducer)
{
    Run *run = reducer->run;
    Ring *ring =
        run_own(run, xcalloc(1, sizeof *ring + run->n_members * sizeof(RingLink)), ring_free);
    *ring = (Ring){reducer->ranks, .count = run->n_members};
    const char *name = backend_names[run->facts->backend];
    *reducer = (Reducer){run, reducer->ranks, reducer->output_words, name, "", ring, reduce};
    run_add_code(run, kernel_source_allreduce, NULL);
    const size_t chunk_bytes = DIV_ROUND_UP(reducer->output_words, ring->count) * sizeof(float);
    for (size_t i = 0; i < ring->count; i++)
        if (!open_link(&ring->links[i], &ring->ranks[i].session, chunk_bytes))
            break;
    return reducer_ranks_are_ok(reducer);
}
