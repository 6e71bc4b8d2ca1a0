/* The part of NCCL's interface that we use, which RCCL shares. It is declared here so that building
 * needs no SDK, and tests/abi/nccl_abi.c checks all of it against NCCL's real header. */
#pragma once

#include <stddef.h>

/* The checker supplies the real header's types in place of these. */
#ifndef NCCL_TYPE
#define NCCL_TYPE(ours, theirs) ours
#endif

typedef struct ncclComm *NcclComm;

#define NCCL_ID_BYTES 128

typedef struct NcclUniqueId {
    unsigned char bytes[NCCL_ID_BYTES];
} NcclUniqueId;

enum {
    NCCL_FLOAT32 = 7,
    NCCL_SUM = 0,
};

/* X(name, parameters). Each returns an unsigned status, 0 for success. */
/* clang-format off */
#define NCCL_FUNCTIONS(X)                                                                          \
    X(ncclGetVersion, (int *))                                                                     \
    X(ncclCommInitAll, (NcclComm *, int, const int *))                                             \
    X(ncclGetUniqueId, (NCCL_TYPE(NcclUniqueId, ncclUniqueId) *))                                  \
    X(ncclCommInitRank, (NcclComm *, int, NCCL_TYPE(NcclUniqueId, ncclUniqueId), int))             \
    X(ncclCommAbort, (NcclComm))                                                                   \
    X(ncclCommGetAsyncError, (NcclComm, NCCL_TYPE(unsigned, ncclResult_t) *))                      \
    X(ncclGroupStart, (void))                                                                      \
    X(ncclGroupEnd, (void))                                                                        \
    X(ncclAllReduce, (const void *, void *, size_t, NCCL_TYPE(unsigned, ncclDataType_t),           \
                      NCCL_TYPE(unsigned, ncclRedOp_t), NcclComm, NCCL_TYPE(void *, cudaStream_t)))
/* clang-format on */

typedef const char *NcclErrorText(NCCL_TYPE(unsigned, ncclResult_t)); /* ncclGetErrorString */
