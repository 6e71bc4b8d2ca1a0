/* The bandwidth probe's four STREAM loops in native C, with a thread for each core.
 *
 *     native_stream ARRAY_BYTES ROUNDS
 *
 * Like the probe, it writes past the cache where the CPU can, which saves reading each line first.
 * Prints GB/s as JSON, by the probe's statistic: the upper quartile after a round of warm-up. */
#include "base/clock.h"
#include "base/quantity.h"
#include "base/stats.h"
#include "base/util.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>

#define N_LOOPS 4
#define SCALAR 0.4F

/* Spelled out, since compilers do not all vectorise at -O2. */
typedef float Line __attribute__((vector_size(32)));

#ifdef __AVX__
#include <immintrin.h>
#define PUT(line, value) _mm256_stream_ps((float *)&(line), value)
#else
#define PUT(line, value) ((line) = (value))
#endif

typedef struct Stream {
    size_t lines; /* in each thread's share of an array */
    uint64_t rounds;
    pthread_barrier_t barrier;
    double *seconds; /* N_LOOPS x rounds */
} Stream;

typedef struct Member {
    Stream *stream;
    pthread_t thread;
    bool keeps_time;
} Member;

static void run_loop(size_t loop, Line *restrict a, Line *restrict b, Line *restrict c, size_t n)
{
    if (loop == 0)
        for (size_t i = 0; i < n; i++)
            PUT(c[i], a[i]);
    else if (loop == 1)
        for (size_t i = 0; i < n; i++)
            PUT(b[i], SCALAR * c[i]);
    else if (loop == 2)
        for (size_t i = 0; i < n; i++)
            PUT(c[i], a[i] + b[i]);
    else
        for (size_t i = 0; i < n; i++)
            PUT(a[i], b[i] + SCALAR * c[i]);
}

/* Each thread touches its own share first, so that it lies on that thread's NUMA node. */
static Line *new_share(size_t lines)
{
    Line *share = aligned_alloc(sizeof(Line), lines * sizeof(Line));
    if (!share)
        abort();
    return memset(share, 0x3f, lines * sizeof(Line));
}

static void *work(void *context)
{
    const Member *member = context;
    Stream *stream = member->stream;
    AUTO_FREE Line *a = new_share(stream->lines), *b = new_share(stream->lines),
                   *c = new_share(stream->lines);
    for (uint64_t round = 0; round <= stream->rounds; round++)
        for (size_t loop = 0; loop < N_LOOPS; loop++) {
            pthread_barrier_wait(&stream->barrier);
            const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
            run_loop(loop, a, b, c, stream->lines);
            __asm__ volatile("" : : "r"(a), "r"(b), "r"(c) : "memory"); /* the stores count */
            pthread_barrier_wait(&stream->barrier);
            if (member->keeps_time && round > 0)
                stream->seconds[loop * stream->rounds + round - 1] =
                    usec_to_seconds(clock_usec(CLOCK_MONOTONIC) - start_usec);
        }
    return NULL;
}

int main(int argc, char *argv[])
{
    uint64_t bytes, rounds;
    cpu_set_t cores;
    if (argc != 3 || !parse_size(argv[1], &bytes) || !parse_u64(argv[2], &rounds) || !rounds ||
        sched_getaffinity(0, sizeof cores, &cores) < 0) {
        fputs("usage: native_stream ARRAY_BYTES ROUNDS\n", stderr);
        return EX_USAGE;
    }
    const unsigned n_threads = (unsigned)CPU_COUNT(&cores);
    AUTO_FREE double *seconds = xcalloc(N_LOOPS * rounds, sizeof *seconds);
    Stream stream = {bytes / sizeof(Line) / n_threads, rounds, .seconds = seconds};
    pthread_barrier_init(&stream.barrier, NULL, n_threads);
    AUTO_FREE Member *members = xcalloc(n_threads, sizeof *members);
    for (unsigned i = 0; i < n_threads; i++) {
        members[i] = (Member){&stream, .keeps_time = i == 0};
        if (pthread_create(&members[i].thread, NULL, work, &members[i]) != 0)
            abort();
    }
    for (unsigned i = 0; i < n_threads; i++)
        pthread_join(members[i].thread, NULL);

    static const char *const names[N_LOOPS] = {"copy", "mul", "add", "triad"};
    for (size_t loop = 0; loop < N_LOOPS; loop++) {
        const size_t moved = (loop < 2 ? 2 : 3) * stream.lines * sizeof(Line) * n_threads;
        printf("%s\"%s\": %.3f", loop ? ", " : "{", names[loop],
               (double)moved / stats_quantile(seconds + loop * rounds, rounds, 0.25) / 1e9);
    }
    puts("}");
    return EXIT_SUCCESS;
}
