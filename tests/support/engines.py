"""Devices with each vendor's matrix engine, and its emulation, for the precision probe's tests."""

from harness import BUILD, SOURCE, gpu

INTEL = "cl_intel_subgroup_matrix_multiply_accumulate"


def use_compiler_fake(machine, **env):
    """See tests/fakes/compiler.c."""
    machine.env.update(LD_PRELOAD=str(BUILD / "tests/fakes/compiler.so"), **env)
    machine.env["ASAN_OPTIONS"] = machine.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"


def use_target(machine, target, **device):
    """`target` is an architecture, or "intel" and a sub-group size."""
    if target.startswith("sm_"):
        machine.fake(gpu(sm=divmod(int(target[3:]), 10), **device))
    elif target.startswith("gfx"):
        machine.fake({"name": f"{target}:xnack-", "vendor_id": 0x1002, "compute_units": 1,
                      "max_work_group": 256, "extensions": "cl_amd_device_attribute_query", **device},
                     platform="AMD Accelerated Parallel Processing")
    else:
        use_compiler_fake(machine, FAKE_SUB_GROUP=target.removeprefix("intel"))
        extensions = INTEL if target == "intel8" else f"{INTEL} {INTEL}_tf32"
        machine.fake({"name": "Fake Arc", "vendor_id": 0x8086, "extensions": extensions, "compute_units": 1,
                      **device}, platform="Intel(R) OpenCL Graphics")


def kernel_text(*names):
    return "".join((SOURCE / "kernels" / f"{name}.cl").read_text() for name in names)


def edit(*changes, emulated=False, only=None):
    """The fake layer's fault that makes (old, new) changes in the matrix kernel's source.

    `emulated` puts the emulation in place of the vendors' instructions. With `only`, a list of
    formats, the others fail to build, which is much the quicker."""
    instruction = kernel_text("matrix_instruction")
    old = new = "\n#line 1\n".join(
        (kernel_text("unit"), kernel_text("matrix_layout", "matrix_instruction", "matrix")))
    if emulated:
        emulation = (SOURCE / "tests/fakes/matrix_emulation.cl").read_text()
        both = f"#if defined(ORDINARY)\n#define DECLARE_EXCHANGES\n{instruction}#else\n{emulation}#endif\n"
        changes = ((instruction, both), ("__local uint4 buffers", "DECLARE_EXCHANGES __local uint4 buffers"),
                   *changes)
    for before, after in changes:
        assert before in new, before
        new = new.replace(before, after)
    if only:
        wanted = " || ".join(f"defined({name.upper()})" for name in only)
        new = f"#if {wanted}\n{new}#else\n#error left out\n#endif\n"
    return {"do": "edit", "source": "matrix_product", "old": old, "new": new}


def by_format(values, key):
    return {entry["format"]: entry[key] for entry in values["formats"]}
