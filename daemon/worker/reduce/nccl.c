/* All-reduce by NCCL or RCCL, with all of a node's ranks in this one process. The communicators end
 * with the process, since their teardown can hang. */
#include "base/clock.h"
#include "base/library.h"
#include "sysinfo/vendor_library.h"
#include "worker/backend/native.h"
#include "worker/channel.h"
#include "worker/reduce/nccl_abi.h"
#include "worker/reduce/reducer.h"

#include <stdio.h>
#include <string.h>

typedef struct Nccl {
    NCCL_FUNCTIONS(LIBRARY_POINTER)
    NcclErrorText *ncclGetErrorString;
    NcclUniqueId id; /* across nodes */
    NcclComm comms[];
} Nccl;

#define SYMBOL(name, parameters) {#name, offsetof(Nccl, name), false},
static const Symbol symbols[] = {NCCL_FUNCTIONS(SYMBOL) SYMBOL(ncclGetErrorString, ){0}};

static bool check(const Reducer *reducer, const char *what, unsigned status)
{
    const Nccl *nccl = reducer->state;
    return status == 0 || session_fail(reducer->run->session, SESSION_FAILED, "%s failed: %s (%u)",
                                       what, nccl->ncclGetErrorString(status), status);
}

/* A rank that has failed leaves the others waiting for ever, so all are asked each time. */
static bool wait_for_all(Reducer *reducer, uint64_t start_usec)
{
    const Nccl *nccl = reducer->state;
    for (;; session_pause(&reducer->ranks[0].session, start_usec)) {
        bool all_finished = true;
        for (size_t i = 0; i < reducer->run->n_members; i++) {
            bool finished;
            unsigned late_status = 0;
            if (!native_poll(&reducer->ranks[i].session, NULL, &finished))
                return reducer_ranks_are_ok(reducer);
            if (!check(reducer, "ncclCommGetAsyncError",
                       nccl->ncclCommGetAsyncError(nccl->comms[i], &late_status)) ||
                !check(reducer, "a running ncclAllReduce", late_status))
                return false;
            all_finished &= finished;
        }
        if (all_finished)
            return true;
    }
}

static bool launch(Reducer *reducer, size_t offset, size_t words)
{
    const Nccl *nccl = reducer->state;
    if (!check(reducer, "ncclGroupStart", nccl->ncclGroupStart()))
        return false;
    unsigned status = 0;
    for (size_t i = 0; i < reducer->run->n_members && status == 0; i++) {
        const Rank *rank = &reducer->ranks[i];
        status = nccl->ncclAllReduce((const float *)rank->input + offset, rank->output, words,
                                     NCCL_FLOAT32, NCCL_SUM, nccl->comms[i], rank->session.queue);
    }
    const unsigned end_status = nccl->ncclGroupEnd();
    return check(reducer, "ncclAllReduce", status ? status : end_status);
}

/* After a failure the healthy ranks' kernels would spin, waiting for the one that failed. */
static bool reduce(Reducer *reducer, size_t offset, size_t words)
{
    const Nccl *nccl = reducer->state;
    const uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    if (launch(reducer, offset, words) && wait_for_all(reducer, start_usec))
        return true;
    for (size_t i = 0; i < reducer->run->n_members; i++)
        nccl->ncclCommAbort(nccl->comms[i]);
    return false;
}

bool nccl_connect(Reducer *reducer)
{
    Nccl *nccl = reducer->state;
    const size_t count = reducer->run->n_members;
    AUTO_FREE int *ordinals = xcalloc(count, sizeof *ordinals);
    for (size_t i = 0; i < count; i++)
        ordinals[i] = native_ordinal(&reducer->ranks[i].session);
    return check(reducer, "ncclCommInitAll",
                 nccl->ncclCommInitAll(nccl->comms, (int)count, ordinals));
}

bool nccl_share_id(Reducer *reducer, const char *address)
{
    Nccl *nccl = reducer->state;
    NcclUniqueId *id = &nccl->id;
    if (*address) {
        if (strlen(address) != 2 * sizeof id->bytes)
            return session_fail(reducer->run->session, SESSION_INVALID_CALL,
                                "the other node sent no id of NCCL's");
        for (size_t i = 0; i < sizeof id->bytes; i++)
            id->bytes[i] = (unsigned char)strtoul(
                (const char[]){address[2 * i], address[2 * i + 1], '\0'}, NULL, 16);
        return true;
    }
    if (!check(reducer, "ncclGetUniqueId", nccl->ncclGetUniqueId(id)))
        return false;
    Message message = {.kind = MESSAGE_ADDRESS};
    for (size_t i = 0; i < sizeof id->bytes; i++)
        snprintf(&message.address[2 * i], 3, "%02x", id->bytes[i]);
    channel_send(&message);
    return true;
}

/* Each call takes the current device, and waits for every rank unless it is in a group. */
bool nccl_join(Reducer *reducer, uint32_t first_rank, uint32_t n_ranks)
{
    Nccl *nccl = reducer->state;
    if (!check(reducer, "ncclGroupStart", nccl->ncclGroupStart()))
        return false;
    unsigned status = 0;
    for (uint32_t i = 0; i < reducer->run->n_members && status == 0; i++) {
        if (!native_select(&reducer->ranks[i].session))
            return reducer_ranks_are_ok(reducer);
        status =
            nccl->ncclCommInitRank(&nccl->comms[i], (int)n_ranks, nccl->id, (int)(first_rank + i));
    }
    const unsigned end_status = nccl->ncclGroupEnd();
    return check(reducer, "ncclCommInitRank", status ? status : end_status);
}

bool nccl_load(Reducer *reducer)
{
    Run *run = reducer->run;
    const bool is_amd = session_native_kind(&run->members[0].facts) == NATIVE_HIP;
    Nccl *nccl = run_own(run, xcalloc(1, sizeof *nccl + run->n_members * sizeof(NcclComm)), free);
    Error error;
    if (!library_load(TEXTS(is_amd ? SONAME_RCCL : SONAME_NCCL), symbols, nccl, &error))
        return session_fail(run->session, SESSION_INVALID_CALL, "%s", error.text);
    reducer->name = is_amd ? "rccl" : "nccl";
    reducer->state = nccl;
    reducer->reduce = reduce;
    int code = 0;
    if (nccl->ncclGetVersion(&code) == 0) {
        const int major = code < 10000 ? 1000 : 10000; /* it gained a digit with 2.9 */
        TEXT_FORMAT(reducer->version, "%d.%d.%d", code / major, code % major / 100, code % 100);
    }
    return true;
}
