# Included by the top-level Makefile.am: the worker's library, and the kernels that it embeds.

libworker_a_SOURCES += \
	%D%/backend/backend.h \
	%D%/backend/cuda/backend.c \
	%D%/backend/cuda/cuda.c %D%/backend/cuda/cuda.h \
	%D%/backend/cuda/cuda_abi.h \
	%D%/backend/cuda/enumerate.c %D%/backend/cuda/enumerate.h \
	%D%/backend/cuda/ptx.h \
	%D%/backend/enumeration.c %D%/backend/enumeration.h \
	%D%/backend/hip/hip.c \
	%D%/backend/hip/hip_abi.h \
	%D%/backend/native.c %D%/backend/native.h \
	%D%/backend/opencl/describe.c %D%/backend/opencl/describe.h \
	%D%/backend/opencl/enumerate.c %D%/backend/opencl/enumerate.h \
	%D%/backend/opencl/opencl.c %D%/backend/opencl/opencl.h \
	%D%/backend/runtime.h \
	%D%/backend/session.c %D%/backend/session.h \
	%D%/channel.c %D%/channel.h \
	%D%/gemm/build.c %D%/gemm/build.h \
	%D%/gemm/format_test.c %D%/gemm/format_test.h \
	%D%/gemm/fp32.c %D%/gemm/fp32.h \
	%D%/gemm/gemm.c %D%/gemm/gemm.h \
	%D%/gemm/matrix_engine.c %D%/gemm/matrix_engine.h \
	%D%/gemm/matrix_pattern.c \
	%D%/gemm/pattern.c %D%/gemm/pattern.h \
	%D%/gemm/queue.c %D%/gemm/queue.h \
	%D%/gemm/series.c %D%/gemm/series.h \
	%D%/gemm/tuner.c %D%/gemm/tuner.h \
	%D%/harness/compute_units.c %D%/harness/compute_units.h \
	%D%/harness/headroom.c %D%/harness/headroom.h \
	%D%/harness/measure.c %D%/harness/measure.h \
	%D%/harness/native_runtime.c %D%/harness/native_runtime.h \
	%D%/harness/qualification.c %D%/harness/qualification.h \
	%D%/harness/run.c %D%/harness/run.h \
	%D%/harness/sources.h \
	%D%/harness/timing.c %D%/harness/timing.h \
	%D%/host/perftest.c %D%/host/perftest.h \
	%D%/host/printed.c %D%/host/printed.h \
	%D%/host/program.c %D%/host/program.h \
	%D%/instructions/approximate.c \
	%D%/instructions/arithmetic.c \
	%D%/instructions/check.c %D%/instructions/check.h \
	%D%/instructions/exchange.c \
	%D%/instructions/launch.c %D%/instructions/launch.h \
	%D%/instructions/narrow.c \
	%D%/instructions/storage.c \
	%D%/instructions/suite.c %D%/instructions/suite.h \
	%D%/instructions/test.c %D%/instructions/test.h \
	%D%/job_devices.c %D%/job_devices.h \
	%D%/peers/payload.c %D%/peers/payload.h \
	%D%/peers/ranks.c %D%/peers/ranks.h \
	%D%/probes/allreduce/allreduce.c \
	%D%/probes/attention/attention.c \
	%D%/probes/attention/passes.c %D%/probes/attention/passes.h \
	%D%/probes/attention/reference.c %D%/probes/attention/reference.h \
	%D%/probes/bandwidth/bandwidth.c \
	%D%/probes/bandwidth/stream.c %D%/probes/bandwidth/stream.h \
	%D%/probes/burn/burn.c \
	%D%/probes/burn/windows.c %D%/probes/burn/windows.h \
	%D%/probes/cluster/cluster.c \
	%D%/probes/cluster/sum.c %D%/probes/cluster/sum.h \
	%D%/probes/command/command.c \
	%D%/probes/correctness/beyond_fp32.c %D%/probes/correctness/beyond_fp32.h \
	%D%/probes/correctness/correctness.c \
	%D%/probes/gemm/clblast.c \
	%D%/probes/gemm/clblast_abi.h \
	%D%/probes/gemm/comparison.c %D%/probes/gemm/comparison.h \
	%D%/probes/gemm/gemm_shapes.c \
	%D%/probes/gemm/implementation.c %D%/probes/gemm/implementation.h \
	%D%/probes/gemm/lt.c \
	%D%/probes/gemm/lt_abi.h \
	%D%/probes/gemm/operands.c %D%/probes/gemm/operands.h \
	%D%/probes/gemm/own.c \
	%D%/probes/gemm/timed_run.c %D%/probes/gemm/timed_run.h \
	%D%/probes/instructions/instructions.c \
	%D%/probes/llm/decoder.c %D%/probes/llm/decoder.h \
	%D%/probes/llm/float64.c \
	%D%/probes/llm/llm.c \
	%D%/probes/llm/model.c %D%/probes/llm/model.h \
	%D%/probes/llm/reference.c %D%/probes/llm/reference.h \
	%D%/probes/memory/march.c %D%/probes/memory/march.h \
	%D%/probes/memory/memory.c \
	%D%/probes/precision/precision.c \
	%D%/probes/rdma/rdma.c \
	%D%/probes/storage/fio.c %D%/probes/storage/fio.h \
	%D%/probes/storage/storage.c \
	%D%/probes/throughput/throughput.c \
	%D%/probes/transfer/pairs.c %D%/probes/transfer/pairs.h \
	%D%/probes/transfer/transfer.c \
	%D%/reduce/nccl.c \
	%D%/reduce/nccl_abi.h \
	%D%/reduce/reducer.h \
	%D%/reduce/ring.c \
	%D%/reduce/sweep.c %D%/reduce/sweep.h \
	%D%/stop.c %D%/stop.h \
	%D%/telemetry/amdgpu.c \
	%D%/telemetry/confidential.c %D%/telemetry/confidential.h \
	%D%/telemetry/fdinfo.c \
	%D%/telemetry/gpu_metrics.c %D%/telemetry/gpu_metrics.h \
	%D%/telemetry/hwmon.c %D%/telemetry/hwmon.h \
	%D%/telemetry/intel.c \
	%D%/telemetry/kfd.c \
	%D%/telemetry/member.h \
	%D%/telemetry/nvml.h \
	%D%/telemetry/nvml/abi.h \
	%D%/telemetry/nvml/activity.c \
	%D%/telemetry/nvml/library.c %D%/telemetry/nvml/library.h \
	%D%/telemetry/nvml/links.c \
	%D%/telemetry/nvml/list.c \
	%D%/telemetry/nvml/memory.c \
	%D%/telemetry/nvml/mig.c \
	%D%/telemetry/nvml/minors.c \
	%D%/telemetry/nvml/sensors.c \
	%D%/telemetry/nvml/users.c \
	%D%/telemetry/pcie.c \
	%D%/telemetry/ports.c %D%/telemetry/ports.h \
	%D%/telemetry/query.c %D%/telemetry/query.h \
	%D%/telemetry/query_guard.c %D%/telemetry/query_guard.h \
	%D%/telemetry/sense.c %D%/telemetry/sense.h \
	%D%/telemetry/sensor_thread.c %D%/telemetry/sensor_thread.h \
	%D%/telemetry/sensors.c %D%/telemetry/sensors.h \
	%D%/telemetry/source.h \
	%D%/telemetry/users.c %D%/telemetry/users.h \
	%D%/verify/finding.c %D%/verify/finding.h \
	%D%/verify/format.c %D%/verify/format.h \
	%D%/verify/host_gemm.c %D%/verify/host_gemm.h \
	%D%/verify/product.c %D%/verify/product.h \
	%D%/verify/rows.c %D%/verify/rows.h \
	%D%/verify/tensor_check.c %D%/verify/tensor_check.h \
	%D%/verify/verify.c %D%/verify/verify.h
if HAVE_HSA
libworker_a_SOURCES += %D%/telemetry/hsa.c
else
libworker_a_SOURCES += %D%/telemetry/hsa_absent.c
endif
nodist_libworker_a_SOURCES = kernels.c ptx.c

KERNELS = kernels/allreduce.cl kernels/exact.cl kernels/gemm_cpu.cl kernels/gemm_gpu.cl
KERNELS += kernels/unit.cl
KERNELS += kernels/instructions/trace.cl kernels/instructions/bands_fp32.cl
KERNELS += kernels/instructions/bands_fp64.cl kernels/instructions/integer.cl
KERNELS += kernels/instructions/routing.cl kernels/instructions/special.cl
KERNELS += kernels/instructions/divide.cl kernels/instructions/norms.cl
KERNELS += kernels/instructions/conversions.cl kernels/instructions/mixed.cl
KERNELS += kernels/instructions/shuffles.cl kernels/instructions/atomics.cl
KERNELS += kernels/instructions/local_memory.cl kernels/instructions/registers.cl
KERNELS += kernels/instructions/caches.cl kernels/instructions/retention.cl
KERNELS += kernels/instructions/vendor.cl kernels/instructions/bf16.cl
KERNELS += kernels/instructions/fp8.cl kernels/instructions/packed_half.cl
KERNELS += kernels/instructions/float_atomics.cl kernels/instructions/mixed_matrix.cl
KERNELS += kernels/instructions/tanh.cl kernels/instructions/constant_memory.cl
KERNELS += kernels/instructions/instruction_cache.cl
KERNELS += kernels/attention_cpu.cl kernels/attention_gpu.cl kernels/llm.cl kernels/replica.cl
KERNELS += kernels/bandwidth.cl kernels/memory.cl
KERNELS += kernels/matrix.cl kernels/matrix_instruction.cl kernels/matrix_layout.cl

kernels.c: $(KERNELS) build-aux/embed
	$(AM_V_GEN)$(EMBED) worker/harness/sources.h kernel_source_ $(KERNELS:%=$(srcdir)/%) >$@.tmp && mv $@.tmp $@

ptx.c: $(KERNELS) kernels/ptx.list build-aux/compile-ptx $(PTX_FILE) config.status
	$(AM_V_GEN)if [ -n "$(PTX_FILE)" ]; then cat "$(PTX_FILE)"; \
	else $(SHELL) $(srcdir)/build-aux/compile-ptx $(srcdir)/kernels $(PTX_CLANG) $(PTX_LIBCLC); fi >$@.tmp && mv $@.tmp $@

EXTRA_DIST += $(KERNELS) kernels/ptx.list build-aux/compile-ptx
CLEANFILES += kernels.c ptx.c
