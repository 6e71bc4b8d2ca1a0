/* A load of fp32 fused multiply-adds and nothing else. Timing it gives the CPU's peak. */
#pragma once

#include <stdint.h>

/* Floats in the widest vector that the CPU can multiply and add in one instruction. */
uint32_t fma_peak_lanes(void);

/* Shares `flops` operations, rounded up by a few hundred at most, among `threads` threads. */
void fma_peak_run(uint32_t threads, double flops);
