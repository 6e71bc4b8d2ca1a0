/* Builds the GEMM kernels during a run's start-up, as the device and the job call for. */
#pragma once

#include "worker/gemm/gemm.h"
#include "worker/harness/run.h"

/* The fp32 kernel, with the job's tiling and unit ids. */
GemmVariant run_gemm_variant(const Run *run);

/* With the same ids, for any other kernel. */
void run_init_units(const Run *run, ComputeUnits *units);

/* Has the run free the Gemm, and returns it. It may be NULL. */
Gemm *run_own_gemm(Run *run, Gemm *gemm);

/* The default fp32 kernel without ids, as part of a probe's fingerprint. The run owns it. */
Gemm *run_build_gemm(Run *run);

/* The matrix kernel for that engine, with unit ids if it builds with them. The caller frees it.
 * `session` is the run's, or a copy that is to take the error. `check` stands for how the outputs
 * will be verified. It joins the fingerprint, so that one probe cannot disable another's kernel.
 * NULL with no error in the session if the kernel is disabled. */
Gemm *gemm_new_matrix(Run *run, Session *session, const MatrixEngine *engine, const char *check);
