/* The files of kernels/, embedded as strings by build-aux/embed. */
#pragma once

extern const char kernel_source_allreduce[];
extern const char kernel_source_attention_cpu[];
extern const char kernel_source_attention_gpu[];
extern const char kernel_source_bandwidth[];
extern const char kernel_source_exact[];
extern const char kernel_source_gemm_cpu[];
extern const char kernel_source_gemm_gpu[];
extern const char kernel_source_llm[];
extern const char kernel_source_matrix[];
extern const char kernel_source_matrix_instruction[];
extern const char kernel_source_matrix_layout[];
extern const char kernel_source_memory[];
extern const char kernel_source_replica[];
extern const char kernel_source_unit[];

/* kernels/instructions/ */
extern const char kernel_source_atomics[];
extern const char kernel_source_bands_fp32[];
extern const char kernel_source_bands_fp64[];
extern const char kernel_source_bf16[];
extern const char kernel_source_caches[];
extern const char kernel_source_constant_memory[];
extern const char kernel_source_conversions[];
extern const char kernel_source_divide[];
extern const char kernel_source_float_atomics[];
extern const char kernel_source_fp8[];
extern const char kernel_source_instruction_cache[];
extern const char kernel_source_integer[];
extern const char kernel_source_local_memory[];
extern const char kernel_source_mixed[];
extern const char kernel_source_mixed_matrix[];
extern const char kernel_source_norms[];
extern const char kernel_source_packed_half[];
extern const char kernel_source_registers[];
extern const char kernel_source_retention[];
extern const char kernel_source_routing[];
extern const char kernel_source_shuffles[];
extern const char kernel_source_special[];
extern const char kernel_source_tanh[];
extern const char kernel_source_trace[];
extern const char kernel_source_vendor[];
