"""The programs that the worker builds on each GPU, and the instructions that their code must hold."""

import re
from typing import NamedTuple

from engines import use_compiler_fake, use_target

PROBES = ("correctness", "throughput", "precision", "bandwidth", "memory", "attention", "llm")

AMPERE = {
    "FP64": "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64",
    "TF32": "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32",
    "FP16": "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
    "BF16": "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32",
    "INT8": "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32",
}
ADA = {**AMPERE, "FP8_OCP": "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32"}
RDNA = {"FP64": "v_fma_f64", "FP16": "v_wmma_f32_16x16x16_f16", "BF16": "v_wmma_f32_16x16x16_bf16",
        "INT8": "v_wmma_i32_16x16x16_iu8"}
INSTRUCTIONS = {
    "sm_80": AMPERE, "sm_89": ADA, "sm_90": ADA,
    "gfx90a": {"FP64": "v_mfma_f64_16x16x4f64", "FP16": "v_mfma_f32_16x16x16f16",
               "BF16": "v_mfma_f32_16x16x16bf16_1k", "INT8": "v_mfma_i32_16x16x16i8"},
    "gfx942": {"FP64": "v_mfma_f64_16x16x4_f64", "TF32": "v_mfma_f32_16x16x8_xf32",
               "FP16": "v_mfma_f32_16x16x16_f16", "BF16": "v_mfma_f32_16x16x16_bf16",
               "INT8": "v_mfma_i32_16x16x32_i8", "FP8_FNUZ": "v_mfma_f32_16x16x32_fp8_fp8"},
    "gfx950": {"FP64": "v_mfma_f64_16x16x4_f64", "FP16": "v_mfma_f32_16x16x32_f16",
               "BF16": "v_mfma_f32_16x16x32_bf16", "INT8": "v_mfma_i32_16x16x64_i8",
               "FP8_OCP": "v_mfma_f32_16x16x32_fp8_fp8"},
    "gfx1100": RDNA,
    "gfx1201": {**RDNA, "FP8_OCP": "v_wmma_f32_16x16x16_fp8_fp8"},
}


class Exercised(NamedTuple):
    """What an instruction test's code must hold, as patterns with spaces between them."""
    ptx: str  # from clang
    sass: str  # NVIDIA's machine code
    amd: str = ""
    intel: str = ""
    targets: str = ".*"  # on which the worker builds it


def typed(operation, result, operand=r"\w+"):
    """Intel's assembly has the types on the registers."""
    return rf"{operation}\s+\(\S+\s+(\(sat\))?\S+:{result}\s+\S+:{operand}\s"


LAST_FACTOR = 2048 * 0x9e3779b1 % (1 << 32) | 1
NOT_INTEL = "sm_.*|gfx.*"
EXERCISED = {
    "bands_fp32": Exercised(
        r"fma\.rn\.f32 mul\.rn\.f32 add\.rn\.f32", "FFMA FMUL FADD",
        "v_fmac?_f32 v_(pk_|dual_)?mul_f32 v_(pk_|dual_)?add_f32",
        " ".join(typed(operation, "f") for operation in ("mad", "mul", "add"))),
    "bands_fp64": Exercised(
        r"fma\.rn\.f64 mul\.rn\.f64 cvt\.rn\.f32\.f64", r"DFMA DMUL DADD F2F\.F32\.F64",
        "v_fmac?_f64 v_mul_f64 v_cvt_f32_f64",
        " ".join((typed("mad", "df"), typed("mul", "df"), typed("mov", "f", "df"))), targets="(?!dg2).*"),
    "integer": Exercised(
        r"div\.u32 div\.u64 mul\.(hi|wide)\.u32 popc clz", r"I2F\.U32\.RP I2F\.U64\.RP IMAD\.HI POPC FLO",
        "v_mul_hi_u32 v_bcnt_u32 v_(ffbh|clz)", r"math\.inv mach cbit lzd"),
    "routing": Exercised(
        r"atom\.\S*shared st\.shared", "ATOMS STS", "ds_add_u32 ds_(write|store)",
        r"atomic_iinc\.slm store\.slm"),
    "special": Exercised(
        r"ex2\.approx lg2\.approx rsqrt\.approx rcp\.approx sin\.approx cos\.approx",
        r"MUFU\.EX2 MUFU\.LG2 MUFU\.RSQ MUFU\.RCP MUFU\.SIN MUFU\.COS",
        "v_exp_f32 v_log_f32 v_rsq_f32 v_rcp_f32 v_sin_f32 v_cos_f32", targets=NOT_INTEL),
    "tanh": Exercised(r"tanh\.approx", r"MUFU\.TANH", targets="sm_.*"),
    "divide": Exercised(
        r"div\.rn\.f32 sqrt\.rn\.f32", r"FCHK MUFU\.RCP MUFU\.RSQ", "v_div_fixup_f32 v_sqrt_f32",
        r"math\.inv math\.r?sqt"),
    "norms": Exercised(
        r"ld\.shared bar\.sync", r"LDS BAR\.SYNC", "ds_(read|load) s_barrier", targets=NOT_INTEL),
    "conversions": Exercised(
        r"cvt\.rn\.f16\.f32 cvt\.f32\.f16 cvt\.rzi\.s32\.f32", r"F2FP?\.F16\.F32 HADD2\.F32 F2I\.TRUNC",
        "v_cvt_f16_f32 v_cvt_i32_f32",
        " ".join((typed("mov", "hf", "f"), typed("mov", "f", "hf"), typed("mov", "d", "f")))),
    "mixed": Exercised(
        r"rem\.u32 fma\.rn\.f32 popc", r"I2F\.U32\.RP FFMA POPC", "v_mul_hi_u32 v_fmac?_f32 v_bcnt_u32",
        f"mach {typed('mad', 'f')} cbit"),
    "bf16": Exercised(
        r"cvt\.rn\.bf16x2\.f32", r"F2FP\.BF16", "v_cvt_pk_bf16_f32", targets="sm_.*|gfx950"),
    "fp8": Exercised(
        r"cvt\.rn\.satfinite\.e4m3x2 cvt\.rn\.f16x2\.e4m3x2", r"F2FP\.SATFINITE\.E4M3 F2FP\.F16\.E4M3",
        "v_cvt_pk_fp8_f32 v_cvt_f32_fp8", targets="sm_(89|90|100)|gfx(942|950|1201)"),
    "packed_half": Exercised(
        r"fma\.rn\.f16x2", r"HFMA2(\.MMA)?\sR\d+,\sR\d", "v_pk_fmac?_f16", typed("mad", "hf")),
    "mixed_matrix": Exercised(
        r"mma\.sync\S*m8n8k16 rem\.u32", r"IMMA I2F\.U32\.RP", "v_mfma_i32_4x4x4", targets="sm_.*|gfx9.*"),
    "shuffles": Exercised(
        r"shfl\.sync vote\.sync\.ballot", r"SHFL\.IDX VOTEU?\.ANY", "ds_bpermute_b32 v_cmp_ne_u32",
        r"mov\s.*r\[a0"),
    "float_atomics": Exercised(
        r"red\.global\.add\.f32", r"REDG?\.E\.ADD\.F32", "global_atomic_add_f32", targets=NOT_INTEL),
    "constant_memory": Exercised(r"ld\.const", r"LDC\sR\d+,\sc\[0x3\]", "global_load", r"load\.ugm"),
    # The last step's constant shows that the code is straight-line. On Intel it is a loop.
    "instruction_cache": Exercised(
        f"({LAST_FACTOR}|{(1 << 32) - LAST_FACTOR})", f"({LAST_FACTOR:#x}|{(1 << 32) - LAST_FACTOR:#x})",
        f"{LAST_FACTOR:#x}", "mul"),
    "atomics": Exercised(
        r"atom\.\S*shared\.cas atom\.\S*global\.cas atom\.\S*global\.min",
        r"ATOMS\.CAS ATOMG\.E\.CAS (ATOMG|REDG?)\.E\.MIN",
        "ds_cmpst global_atomic_cmpswap global_atomic_add",
        r"atomic_icas\.slm atomic_icas\.ugm atomic_umin\.ugm"),
    "local_memory": Exercised(
        r"st\.shared ld\.shared", "STS LDS", "ds_(write|store) ds_(read|load)", r"store\.slm load\.slm"),
    # ptxas makes one instruction of the rotation and the addition.
    "registers": Exercised(r"shf\.l", r"LEA\.HI\s.*,\s0x5\b", "v_alignbit_b32", "rol"),
    "caches": Exercised(r"ld\.global", "LDG", "global_load", r"load\.ugm"),
    "retention": Exercised(r"ld\.global", "LDG", "global_load", r"load\.ugm"),
}


def exercised_on(target):
    return {name: each for name, each in EXERCISED.items() if re.fullmatch(each.targets, target)}


def programs_of(machine, target, probes, unit_ids="on", **device):
    """The (options, source) of each program that those probes build on that target."""
    folder = machine.folder / "programs"
    folder.mkdir()
    local_bytes = 48 << 10 if target.startswith("sm_") else 64 << 10
    use_target(machine, target, unified=0, local_memory=local_bytes, **device)
    use_compiler_fake(machine, FAKE_PROGRAMS=str(folder))
    machine.once(*probes, settings={"probe.throughput.tuning": "1m", "probes.unit_ids": unit_ids})
    return sorted({tuple(path.read_text().removeprefix("// ").split("\n", 1)) for path in folder.iterdir()})
