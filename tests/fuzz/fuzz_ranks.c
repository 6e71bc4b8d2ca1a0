/* What comes to a rank from outside: a line from the network, Slurm's list of nodes, and perftest's
 * table. A message that is taken is within its bounds, and survives being passed on. */
#include "fuzz.h"

#include "supervisor/cluster/placement.h"
#include "worker/host/perftest.h"

#include <math.h>
#include <string.h>

static void check_task(const Task *task)
{
    REQUIRE(task->kind < N_TASK_KINDS && is_clean(task->port));
    REQUIRE(!*task->address || task_address_is_valid(task->address));
    REQUIRE(task->kind != TASK_PERFTEST ||
            strspn(task->leader_ip, "0123456789abcdefABCDEF.:") == strlen(task->leader_ip));
    REQUIRE(task->kind != TASK_SUM ||
            (task->first_gpu < task->n_gpus && task->n_gpus <= CLUSTER_MAX_GPUS &&
             task->n_own_gpus <= task->n_gpus - task->first_gpu));
}

static void check_message(const RankMessage *message)
{
    const Hello *hello = &message->hello;
    if (message->kind == RANK_HELLO)
        REQUIRE(hello->rank < hello->n_ranks && hello->n_ranks <= CLUSTER_MAX_RANKS &&
                is_clean(hello->host) && is_clean(hello->version) &&
                strlen(hello->proof.text) == DIGEST_TEXT_SIZE - 1);
    else if (message->kind == RANK_REFUSAL)
        REQUIRE(is_clean(message->refusal.text));
    else if (message->kind == RANK_TASK)
        check_task(&message->task);
    else if (message->kind == RANK_RESULT)
        REQUIRE(message->result.outcome < N_OUTCOMES && is_clean(message->result.message));
    else if (message->kind == RANK_END)
        REQUIRE(message->decision < N_DECISIONS);
}

static void check_line(const uint8_t *data, size_t size)
{
    RankMessage message, again;
    if (!rank_message_decode((const char *)data, size, &message))
        return;
    check_message(&message);
    AUTO_FREE char *line = rank_message_encode(&message);
    REQUIRE(strchr(line, '\n') == line + strlen(line) - 1);
    REQUIRE(rank_message_decode(line, strlen(line) - 1, &again));
    AUTO_FREE char *line_again = rank_message_encode(&again);
    REQUIRE(text_equal(line, line_again));
    rank_message_clear(&message);
    rank_message_clear(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_line(data, size);
    AUTO_FREE char *text = fuzz_text(data, size);
    char host[32];
    REQUIRE(!placement_first_host(text, host, sizeof host) ||
            (is_clean(host) && !strpbrk(host, "[],")));
    PerftestReport report;
    REQUIRE(!perftest_parse(text, &report) ||
            (isfinite(report.gb_per_second) && report.gb_per_second >= 0));
    return 0;
}
