#include "network.h"

#include "native.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_RANKS 512
#define POLL_USEC 2000
#define NCCL_SYSTEM_ERROR 2

typedef struct Meeting {
    atomic_int arrivals; /* of ranks, at all the barriers so far */
    atomic_bool is_taken[MAX_RANKS], leads_process[MAX_RANKS];
} Meeting;

static char path[PATH_MAX];
static Meeting *meeting;
static int n_all, n_own, first_own, n_barriers;

static void locate(const NcclUniqueId *id)
{
    snprintf(path, sizeof path, "%s/nccl-%.32s", json_string_value(config("network")), id->bytes);
}

/* Its last bytes are not zero, so that an id which was cut short is refused. */
void network_make_id(NcclUniqueId *id)
{
    memset(id, 0xa5, sizeof *id);
    snprintf((char *)id->bytes, sizeof id->bytes, "%d", getpid());
    locate(id);
    const int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    assert(fd >= 0 && ftruncate(fd, sizeof *meeting) == 0);
    close(fd);
}

void network_add_rank(const NcclUniqueId *id, int rank, int n_ranks)
{
    const char *interface = getenv("NCCL_SOCKET_IFNAME");
    assert(!interface || strcmp(interface, "lo") != 0); /* no other node could be reached */
    assert(id->bytes[NCCL_ID_BYTES - 1] == 0xa5 && rank < n_ranks && n_ranks <= MAX_RANKS);
    if (!meeting) {
        locate(id);
        const int fd = open(path, O_RDWR);
        meeting = mmap(NULL, sizeof *meeting, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        assert(meeting != MAP_FAILED);
        close(fd);
        n_all = n_ranks;
        meeting->leads_process[first_own = rank] = true;
    }
    assert(n_all == n_ranks && !atomic_exchange(&meeting->is_taken[rank], true));
    n_own++;
}

static void await_all(void)
{
    meeting->arrivals += n_own;
    for (n_barriers++; meeting->arrivals < n_barriers * n_all;)
        usleep(POLL_USEC);
}

unsigned network_connect(void)
{
    if (n_own == n_all || n_barriers)
        return 0;
    if (says(config("link"), "do", "refuse"))
        return NCCL_SYSTEM_ERROR;
    await_all();
    return 0;
}

static int open_part(int rank, int flags)
{
    char name[PATH_MAX + 16];
    snprintf(name, sizeof name, "%s.%d", path, rank);
    return open(name, flags, 0600);
}

static void send_part(float *sums, size_t words)
{
    const json_t *link = words > 1 ? config("link") : NULL;
    usleep((useconds_t)number(link, "usec"));
    while (says(link, "do", "hang"))
        pause();
    if (says(link, "do", "flip"))
        ((unsigned char *)(sums + words / 2))[3] ^= 0x80;
    const int fd = open_part(first_own, O_WRONLY | O_CREAT);
    assert(write(fd, sums, words * sizeof *sums) == (ssize_t)(words * sizeof *sums));
    close(fd);
}

void network_sum(float *sums, size_t words)
{
    if (n_own == n_all)
        return;
    send_part(sums, words);
    await_all();
    float *part = calloc(words, sizeof *part);
    memset(sums, 0, words * sizeof *sums);
    for (int rank = 0; rank < n_all; rank++) {
        if (!meeting->leads_process[rank])
            continue;
        const int fd = open_part(rank, O_RDONLY);
        assert(read(fd, part, words * sizeof *part) == (ssize_t)(words * sizeof *part));
        close(fd);
        for (size_t i = 0; i < words; i++)
            sums[i] += part[i];
    }
    free(part);
    await_all();
}
