# Included by the top-level Makefile.am. docs/testing.md describes the targets.

# Compiling kernels is much of the tests' time, so another build may share this folder.
KERNEL_CACHE = $(abs_builddir)/kernel-cache
TEST_ENV = GPUWATCH_BUILD="$(abs_builddir)" GPUWATCH_KERNEL_CACHE="$(KERNEL_CACHE)" PYTHONDONTWRITEBYTECODE=1
POCL_ENV = OCL_ICD_VENDORS=pocl.icd POCL_CACHE_DIR="$(KERNEL_CACHE)"
RUN_PYTEST = $(TEST_ENV) $(PYTEST) -q -p no:cacheprovider $(PYTEST_FLAGS)
RUN_SCRIPT = $(TEST_ENV) PYTHONPATH=$(srcdir)/tests/support python3

check_PROGRAMS = tests/fakes/bad_icd.so tests/fakes/compiler.so tests/fakes/cuda.so tests/fakes/layer.so \
	tests/fakes/native.so tests/fakes/vendor.so tests/tools/exact_tool tests/tools/list_probes
check_PROGRAMS += tests/fakes/split_icd.so tests/fakes/linked_icd.so tests/fakes/nvvm.so
check_DATA = tests/fakes/preload.so tests/fakes/worker_preload.so

tests_fakes_layer_so_SOURCES = tests/fakes/layer.c tests/fakes/layer.h tests/fakes/exclusive.h \
	tests/fakes/layer_commands.c tests/fakes/layer_faults.c tests/fakes/layer_identity.c \
	tests/fakes/layer_miscompile.c tests/fakes/layer_programs.c
tests_fakes_layer_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_fakes_layer_so_LDFLAGS = -shared
tests_fakes_layer_so_LDADD = $(JANSSON_LIBS)

tests_fakes_compiler_so_SOURCES = tests/fakes/compiler.c
tests_fakes_compiler_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_fakes_compiler_so_LDFLAGS = -shared
tests_fakes_compiler_so_LDADD = -ldl

tests_fakes_cuda_so_SOURCES = tests/fakes/cuda.h tests/fakes/cuda_devices.c \
	tests/fakes/cuda_modules.c tests/fakes/cuda_streams.c
nodist_tests_fakes_cuda_so_SOURCES = ptx.c
tests_fakes_cuda_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_fakes_cuda_so_LDFLAGS = -shared
tests_fakes_cuda_so_LDADD = $(OPENCL_LIBS)

tests_fakes_bad_icd_so_SOURCES = tests/fakes/bad_icd.c
tests_fakes_bad_icd_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_fakes_bad_icd_so_LDFLAGS = -shared
tests_fakes_bad_icd_so_LDADD = -ldl

# One ICD loads its compiler by soname, and the other is linked to it. The compiler need only load.
tests_fakes_split_icd_so_SOURCES = tests/fakes/split_icd.c
tests_fakes_split_icd_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_fakes_split_icd_so_LDFLAGS = -shared
tests_fakes_split_icd_so_LDADD = -ldl
tests_fakes_linked_icd_so_SOURCES = tests/fakes/split_icd.c
tests_fakes_linked_icd_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_fakes_linked_icd_so_LDFLAGS = -shared -Wl,--no-as-needed
tests_fakes_linked_icd_so_LDADD = tests/fakes/nvvm.so -ldl
tests_fakes_nvvm_so_SOURCES = tests/fakes/bad_icd.c
tests_fakes_nvvm_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_fakes_nvvm_so_LDFLAGS = -shared -Wl,-soname,libnvidia-nvvm.so.4
tests_fakes_nvvm_so_LDADD = -ldl

tests_fakes_vendor_so_SOURCES = tests/fakes/vendor.c
tests_fakes_vendor_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_fakes_vendor_so_LDFLAGS = -shared
tests_fakes_vendor_so_LDADD = $(JANSSON_LIBS)

tests_fakes_native_so_SOURCES = tests/fakes/native.c tests/fakes/native.h tests/fakes/blas.c \
	tests/fakes/network.c tests/fakes/network.h daemon/worker/verify/format.c
tests_fakes_native_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_fakes_native_so_LDFLAGS = -shared
tests_fakes_native_so_LDADD = $(JANSSON_LIBS) $(OPENCL_LIBS) -lm

# Their hooks run before a sanitizer's runtime is ready, and in programs that have none.
$(check_DATA): %.so: %.c
	$(AM_V_CCLD)$(MKDIR_P) tests/fakes && \
	$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -O2 -fPIC -shared -o $@ $<

tests_tools_list_probes_SOURCES = tests/tools/list_probes.c
tests_tools_list_probes_LDADD = $(WORKER_LIBS)

tests_tools_exact_tool_SOURCES = tests/tools/exact_tool.c
tests_tools_exact_tool_LDADD = $(WORKER_LIBS)

if HAVE_CHECK
TESTS = tests/unit/test_unit tests/unit/test_gemm
check_PROGRAMS += $(TESTS)
endif
# PoCL never frees its compiler.
TESTS_ENVIRONMENT = $(POCL_ENV) \
	LSAN_OPTIONS=suppressions=$(abs_srcdir)/tests/fixtures/runtime-leaks.txt:print_suppressions=0

# Every C file under tests/unit is built, with no list to keep. test_gemm.c needs a device, so it is
# a program of its own. Automake takes no wildcard among sources, hence the rule.
UNIT_FILES = $(wildcard $(srcdir)/tests/unit/*.[ch] $(srcdir)/tests/unit/*/*.[ch])
UNIT_OBJECTS = $(patsubst $(srcdir)/tests/unit/%.c,unit/%.o,$(filter %.c,$(UNIT_FILES)))
HOST_UNIT_OBJECTS = $(filter-out %/test_gemm.o,$(UNIT_OBJECTS))
DEVICE_UNIT_OBJECTS = $(filter %/test_gemm.o,$(UNIT_OBJECTS))
UNIT_FLAGS = -I$(srcdir)/tests/unit -DSOURCE_DIR='"$(abs_srcdir)"'

unit/%.o: $(srcdir)/tests/unit/%.c config.status
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(COMPILE) $(UNIT_FLAGS) -MMD -MP -c -o $@ $<

-include $(wildcard $(UNIT_OBJECTS:.o=.d))

tests_unit_test_unit_SOURCES =
tests_unit_test_unit_LDADD = $(HOST_UNIT_OBJECTS) libworker.a libctl.a $(SUPERVISOR_LIBS) $(CHECK_LIBS)

tests_unit_test_gemm_SOURCES =
tests_unit_test_gemm_LDADD = $(DEVICE_UNIT_OBJECTS) $(WORKER_LIBS) $(CHECK_LIBS)

EXTRA_PROGRAMS = tests/bench/bare_http tests/bench/bench_pairing tests/bench/bench_gemm tests/bench/native_stream tests/gpu/gpu-kit-tool

tests_bench_bare_http_SOURCES = tests/bench/bare_http.c
tests_bench_bare_http_LDADD = $(COMMON_LIBS) $(MHD_LIBS)

tests_bench_bench_gemm_SOURCES = tests/bench/bench_gemm.c tests/bench/fma_peak.c tests/bench/fma_peak.h
tests_bench_bench_gemm_LDADD = $(WORKER_LIBS) $(BLAS_LIBS)

tests_bench_bench_pairing_SOURCES = tests/bench/bench_pairing.c
tests_bench_bench_pairing_LDADD = $(COMMON_LIBS)

tests_bench_native_stream_SOURCES = tests/bench/native_stream.c
tests_bench_native_stream_CFLAGS = $(AM_CFLAGS) -march=native -ffp-contract=fast
tests_bench_native_stream_LDADD = $(COMMON_LIBS)

tests_gpu_gpu_kit_tool_SOURCES = tests/gpu/tool.c tests/gpu/tool.h tests/gpu/describe.c \
	tests/gpu/targets.c
tests_gpu_gpu_kit_tool_LDADD = $(WORKER_LIBS)

# The marker of the tests that `check` has no time for; `none` runs them too.
LEFT_OUT = slow

# More processes than CI has cores, since many tests wait for a timer.
check-local:
if !HAVE_CHECK
	@echo "The unit tests need Check; run ./bootstrap check" >&2; false
endif
	$(RUN_PYTEST) --numprocesses=5 -m 'not oclgrind and not cuda and not $(LEFT_OUT)' $(srcdir)/tests/system

UNDER_TEST = all $(check_PROGRAMS) $(check_DATA)

check-oclgrind: $(UNDER_TEST)
	$(RUN_PYTEST) --numprocesses=2 -m oclgrind $(srcdir)/tests/system

check-probes: $(UNDER_TEST)
	$(RUN_PYTEST) --numprocesses=5 -m 'slow and not cuda and not oclgrind' $(srcdir)/tests/system

check-cuda: $(UNDER_TEST)
	$(RUN_PYTEST) --numprocesses=5 -m cuda $(srcdir)/tests/system

# The folder that holds etcd, kubectl and the kube-* servers, if they are not on PATH.
KUBERNETES_BIN = $(abs_builddir)/kubernetes/bin
# Likewise for ptxas.
CUDA_BIN = /usr/local/cuda/bin

check-stack: $(UNDER_TEST)
	PATH="$$PATH:/usr/sbin:$(KUBERNETES_BIN):$(CUDA_BIN)" $(srcdir)/tests/stack/isolate \
		env $(RUN_PYTEST) --numprocesses=4 --dist=loadfile $(srcdir)/tests/stack

# Where the GPU vendors' compilers are unpacked, with what they have compiled.
COMPILERS = $(abs_builddir)/compilers

check-kernels: $(UNDER_TEST)
	$(srcdir)/build-aux/fetch-compilers "$(COMPILERS)"
	GPUWATCH_COMPILERS="$(COMPILERS)" $(RUN_PYTEST) -s $(srcdir)/tests/kernels

.PHONY: check-kernels
EXTRA_DIST += build-aux/fetch-compilers tests/kernels

check-newcomer:
	$(srcdir)/tests/stack/newcomer newcomer-root
	rm -rf --one-file-system newcomer-root

check-long: $(UNDER_TEST)
	GPUWATCH_FULL=1 $(RUN_PYTEST) -s -k 'kill_9 or history_grows or stay_flat or short_healthy' $(srcdir)/tests/system

fault-table: $(UNDER_TEST)
	$(RUN_SCRIPT) $(srcdir)/tests/support/fault_table.py
	$(RUN_SCRIPT) $(srcdir)/tests/support/instruction_faults.py

BENCHES = check serving store jobs preflight between_jobs launch bandwidth transfer attention llm storage cluster fleet suite release

if HAVE_BLAS
bench: $(UNDER_TEST) gpu-kit tests/bench/bare_http tests/bench/bench_pairing tests/bench/bench_gemm tests/bench/native_stream
	$(POCL_ENV) tests/bench/bench_gemm
	tests/bench/bench_pairing
	for name in $(BENCHES); do \
		$(RUN_SCRIPT) $(srcdir)/tests/bench/bench_$$name.py || exit; done
else
bench:
	@echo "The benchmarks need OpenBLAS and CLBlast; run ./bootstrap bench" >&2; false
endif

# Folders with the vendors' headers: those of CUDA 12.8 or later, NCCL, HIP and CLBlast.
VENDOR_INCLUDES = /usr/local/cuda/include /opt/rocm/include
VENDOR_FLAGS = $(VENDOR_INCLUDES:%=-isystem %)

check-abi:
	$(COMPILE) -Werror $(VENDOR_FLAGS) -fsyntax-only $(srcdir)/tests/abi/*.c

check-abi-hipblaslt:
	$(CC) -x c++ -std=c++17 -I$(srcdir)/daemon $(VENDOR_FLAGS) -fsyntax-only $(srcdir)/tests/abi/hipblaslt_abi.cc

# The most states that the static analyser explores in one function. This is its own default.
ANALYZER_NODES = 225000

tidy:
	cd $(srcdir) && find daemon tests -name '*.c' -print0 | xargs -0 -P "$$(nproc)" -I FILE \
		clang-tidy --quiet FILE -- $(DEFS) $(AM_CPPFLAGS:-I%=-I$(abs_srcdir)/daemon) $(AM_CFLAGS) \
		-Itests/unit -DSOURCE_DIR='""' $(VENDOR_FLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)

.PHONY: check-probes check-cuda check-oclgrind check-abi check-abi-hipblaslt check-stack check-newcomer check-long fault-table bench tidy

EXTRA_DIST += tests/conftest.py tests/pytest.ini tests/support \
	tests/bench/bench.py $(BENCHES:%=tests/bench/bench_%.py) \
	tests/fakes/perftest.py \
	tests/fakes/matrix_emulation.cl tests/fakes/instruction_emulation.cl tests/fakes/quick_gemm.cl \
	$(check_DATA:.so=.c) tests/gpu/run \
	tests/abi tests/fixtures tests/stack tests/system $(UNIT_FILES)
CLEANFILES += $(check_DATA) $(EXTRA_PROGRAMS)

clean-local:
	rm -rf kernel-cache release unit
