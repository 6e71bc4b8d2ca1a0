# Included by the top-level Makefile.am: the GPU kit, its arm64 build, and the roots that it is
# tested in.

# Many containers have CUDA and no OpenCL, so a kit must have the CUDA back end.
kit-has-ptx:
	@test -n "$(PTX_CLANG)$(PTX_FILE)" || { echo "The kit needs clang and libclc; run ./bootstrap kit" >&2; false; }

# Four of the kit's programs need the PTX, which is most of their size.
KIT_PTX = libgpuwatch-ptx.so
KIT_WORKER_LIBS = -Wl,--push-state,--no-as-needed $(KIT_PTX) -Wl,--pop-state $(WORKER_LIBS)

$(KIT_PTX): ptx.c
	$(AM_V_CCLD)$(COMPILE) $(LDFLAGS) -fPIC -shared -s -Wl,-soname,$@ -o $@ ptx.c

gpu-kit: kit-has-ptx all tests/gpu/gpu-kit-tool $(KIT_PTX)
	$(srcdir)/%D%/pack gpu-kit.tar.gz "$(CCLD) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS)" \
		gpuwatchd daemon "$(gpuwatchd_OBJECTS) $(gpuwatchd_LDADD)" \
		gpuwatchctl daemon "$(gpuwatchctl_OBJECTS) $(gpuwatchctl_LDADD)" \
		gpuwatch-webhook daemon "$(gpuwatch_webhook_OBJECTS) $(gpuwatch_webhook_LDADD)" \
		gpuwatch-worker worker "$(gpuwatch_worker_OBJECTS) $(KIT_WORKER_LIBS)" \
		gpu-kit-tool worker "$(tests_gpu_gpu_kit_tool_OBJECTS) $(KIT_WORKER_LIBS)"

# A rented machine: Debian 13 with an OpenCL driver, and nothing else.
kit-root:
	$(srcdir)/build-aux/make-root --release trixie kit-root pocl-opencl-icd

check-stack: gpu-kit kit-root

ARM64 = aarch64-linux-gnu
ARM64_ROOT = $(abs_builddir)/arm64/sysroot

arm64-sysroot:
	$(srcdir)/build-aux/make-sysroot arm64 $(ARM64_ROOT) base-files check pocl-opencl-icd \
		$$($(srcdir)/bootstrap packages | grep -e '-dev$$')

arm64/build/Makefile: | kit-has-ptx arm64-sysroot ptx.c
	$(MKDIR_P) $(@D)
	cd $(@D) && $(abs_srcdir)/configure --quiet --build="$$($(CC) -dumpmachine)" --host=$(ARM64) \
		$(if $(WERROR),--enable-werror) --with-ptx=$(abs_builddir)/ptx.c \
		CC="$(ARM64)-gcc --sysroot=$(ARM64_ROOT)" \
		PKG_CONFIG="env PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
		PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/$(ARM64)/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig pkg-config"

gpu-kit-arm64: arm64-sysroot ptx.c arm64/build/Makefile
	$(MAKE) $(AM_MAKEFLAGS) -C arm64/build gpu-kit
	cp arm64/build/gpu-kit.tar.gz gpu-kit-arm64.tar.gz

# Of the tests that need a device, only the small ones: PoCL compiles for minutes under emulation.
UNDER_QEMU = POCL_CACHE_DIR="$(KERNEL_CACHE)" CK_TIMEOUT_MULTIPLIER=10 $(srcdir)/%D%/under-qemu $(ARM64_ROOT)

check-arm64: $(UNDER_TEST) gpu-kit-arm64
	GPUWATCH_KIT=$(abs_builddir)/gpu-kit-arm64.tar.gz $(RUN_PYTEST) $(srcdir)/tests/stack/test_gpu_kit_archive.py
	$(MAKE) $(AM_MAKEFLAGS) -C arm64/build tests/unit/test_unit tests/unit/test_gemm
	$(UNDER_QEMU) arm64/build/tests/unit/test_unit
	CK_RUN_CASE=small $(UNDER_QEMU) arm64/build/tests/unit/test_gemm

.PHONY: kit-has-ptx gpu-kit kit-root arm64-sysroot gpu-kit-arm64 check-arm64

EXTRA_DIST += %D%/pack %D%/launch %D%/choose-glibc.sh %D%/under-qemu build-aux/make-sysroot
CLEANFILES += $(KIT_PTX) gpu-kit.tar.gz gpu-kit-arm64.tar.gz
