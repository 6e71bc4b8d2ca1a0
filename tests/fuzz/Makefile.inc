# Included by the top-level Makefile.am: the fuzz targets. docs/testing.md describes them.

FUZZ_CC = clang
FUZZERS = gpu_metrics kernel messages minimums parameters ranks selectors settings sysfs text units

# Empty: a fixed number of inputs from a fixed seed. Else each target runs this long from a new
# seed, and goes on from what its earlier long runs found.
FUZZ_SECONDS =

fuzz_runs_gpu_metrics = 60000
fuzz_runs_kernel = 60000
fuzz_runs_messages = 80000
fuzz_runs_minimums = 8000
fuzz_runs_parameters = 40000
fuzz_runs_ranks = 60000
fuzz_runs_selectors = 30000
fuzz_runs_settings = 8000
fuzz_runs_sysfs = 4000
fuzz_runs_text = 40000
fuzz_runs_units = 80000

# These modules are compiled again, with coverage and sanitizers. The rest comes from the ordinary
# build. Each is a pattern under daemon/, and one that matches nothing stops the build.
FUZZED = api/http/parameters api/render/redact base/file base/json base/quantity base/strbuf \
	base/sysfs base/text config/ini_file config/minimums_file config/setting* model/acceptance/* \
	core/state/selector model/* model/telemetry/* \
	core/health/kernel_* core/state/kernel_line core/state/kernel_rules/* \
	model/cluster/rank_message model/cluster/task supervisor/cluster/placement worker/host/perftest \
	sysinfo/bus worker/telemetry/amdgpu worker/telemetry/gpu_metrics worker/telemetry/hwmon \
	worker/telemetry/intel worker/telemetry/kfd worker/telemetry/pcie worker/telemetry/query
FUZZED_OBJECTS = $(patsubst $(srcdir)/%.c,fuzz/%.o,\
	$(foreach module,$(FUZZED),$(or $(wildcard $(srcdir)/daemon/$(module).c),$(srcdir)/daemon/$(module).c)))
FUZZ_FLAGS = -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all

fuzz/%.o: $(srcdir)/%.c config.status
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(FUZZ_CC) $(DEFS) $(AM_CPPFLAGS) $(AM_CFLAGS) $(FUZZ_FLAGS) \
		-fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth \
		-fsanitize-coverage-ignorelist=$(srcdir)/tests/fuzz/uncovered.txt -MMD -MP -c -o $@ $<

fuzz/libfuzzed.a: $(FUZZED_OBJECTS) fuzz/tests/fuzz/fuzz.o
	$(AM_V_AR)rm -f $@ && $(AR) $(ARFLAGS) $@ $^

$(FUZZERS:%=fuzz/%): fuzz/%: fuzz/tests/fuzz/fuzz_%.o fuzz/libfuzzed.a libworker.a libsupervisor.a libcommon.a
	$(AM_V_CCLD)$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $< fuzz/libfuzzed.a libworker.a \
		$(SUPERVISOR_LIBS) -ldl

-include $(wildcard $(FUZZED_OBJECTS:.o=.d) fuzz/tests/fuzz/*.d)

fuzz_found = $(if $(FUZZ_SECONDS),long,short)/$*
# Addresses differ between runs, and would steer a seeded one through the comparisons that it traces
# and the depth of the stack.
fuzz_length = $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),-seed=1 -use_cmp=0 -runs=$(fuzz_runs_$*))

# Every line of the unit tests' table is a seed too.
fuzz-kernel: fuzz_more_seeds = grep -v '^\#' $(abs_srcdir)/tests/fixtures/kernel-lines.tsv | cut -f1 | \
	split -l1 - $(fuzz_found)/line- &&

$(FUZZERS:%=fuzz-%): fuzz-%: fuzz/%
	@cd fuzz && rm -rf short/$* && $(MKDIR_P) $(fuzz_found) && $(fuzz_more_seeds) \
	if ./$* $(fuzz_length) -max_len=1024 -timeout=20 -reload=0 -artifact_prefix=$*- \
		$(fuzz_found) $(abs_srcdir)/tests/fuzz/seeds/$* >$*.log 2>&1; \
	then sed -n 's/^#\([0-9]*\)\tDONE *cov: \([0-9]*\).*/fuzz $*: \1 inputs, \2 edges/p' $*.log; \
	else grep -v '^#[0-9]' $*.log >&2; false; fi

fuzz: $(FUZZERS:%=fuzz-%)

clean-fuzz:
	rm -rf fuzz
clean-local: clean-fuzz

.PHONY: fuzz $(FUZZERS:%=fuzz-%) clean-fuzz

EXTRA_DIST += tests/fuzz/fuzz.c tests/fuzz/fuzz.h $(FUZZERS:%=tests/fuzz/fuzz_%.c) tests/fuzz/seeds \
	tests/fuzz/uncovered.txt
