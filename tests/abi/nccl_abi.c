/* Compiles only if our declarations agree with NVIDIA's nccl.h. See `make check-abi`. */
#include <nccl.h>

#define NCCL_TYPE(ours, theirs) theirs
#include "same.h"
#include "worker/reduce/nccl_abi.h"

/* clang-format off */
NCCL_FUNCTIONS(FUNCTION)
SAME_TYPE(ncclGetErrorString, NcclErrorText)
SAME(0, ncclSuccess)
SAME(NCCL_FLOAT32, ncclFloat32)
SAME(sizeof(NcclUniqueId), sizeof(ncclUniqueId))
SAME(NCCL_SUM, ncclSum)
/* clang-format on */
