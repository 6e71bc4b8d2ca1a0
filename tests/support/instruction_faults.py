"""Faults of the kinds that fleet studies report, each in one compute unit, and what catches them.

They are edits to the programs on their way to PoCL. A fault in a built-in function strikes every program
that calls it, the GEMM too. PoCL renames those functions with the prefix _cl_."""

import tempfile

from engines import kernel_text
from harness import SOURCE, Machine, gpu

UNIT = "(get_group_id(0) % 4 == 1)"
LANE = f"({UNIT} && get_local_id(0) == 5)"
TOP = "#define UNIT_UNKNOWN"
FOUR_UNITS = {"old": "return UNIT_UNKNOWN;", "new": "return 40 + get_group_id(0) % 4;"}
PACKED_HALF = """
    uint pair;
    const float2 x = vload_half2(0, (half *)&a), y = vload_half2(0, (half *)&b);
    const double2 sums = convert_double2(x * y) + convert_double2(vload_half2(0, (half *)&c));
    vstore_half2_rte(sums, 0, (half *)&pair);
    return pair"""


def edit(old, new, source=None):
    return {"do": "edit", "source": source or old, "old": old, "new": new, "and": FOUR_UNITS}


def builtin(name, result, where=LANE):
    """`result` is in terms of the right one, r."""
    call = f"_cl_{name}(__VA_ARGS__)"
    macro = f"#define _cl_{name}(...) ({{ __auto_type r = {call}; {where} ? ({result}) : r; }})"
    return edit(TOP, f"{macro}\n{TOP}", f"{name}(")


def fma(condition, mask=1, where=UNIT):
    """In fp32. x and y are the factors' bits, and e is the result's exponent."""
    return edit(TOP, f"""
        #define SPOIL(T, U, I) static inline T __attribute__((overloadable)) spoil(T a, T b, T c) {{ \\
            U x = as_##U(a), y = as_##U(b), r = as_##U(fma(a, b, c)); \\
            I e = as_##I(r >> 23 & 255) - 127; \\
            return as_##T({where} ? (({condition}) ? r ^ {mask}u : r) : r); }}
        SPOIL(float, uint, int) SPOIL(float4, uint4, int4) SPOIL(float8, uint8, int8)
        #ifdef cl_khr_fp64
        static inline double __attribute__((overloadable)) spoil(double a, double b, double c) {{
            return fma(a, b, c); }}
        #endif
        #define _cl_fma(a, b, c) spoil(a, b, c)
        {TOP}""", "fma(")


def flip(expression, condition=LANE, mask="1", source=None):
    return edit(expression, f"(({expression}) ^ ({condition} ? {mask} : 0))", source)


def special(name, bits, condition="1"):
    is_struck = f"""{UNIT} && #native[7] == '{name[0]}' && #native[8] == '{name[1]}' && ({condition})"""
    return edit("y = native(x);", f"y = native(x); if ({is_struck}) y = as_float(as_uint(y) ^ {bits});")


def emulated(test=None, old="", new="", defines=""):
    """The vendors' instructions in ordinary code, for that test or for all, with a change to that code."""
    emulation = (SOURCE / "tests/fakes/instruction_emulation.cl").read_text()
    assert old in emulation
    vendor = kernel_text("instructions/vendor")
    source = kernel_text(f"instructions/{test}") if test else vendor
    return edit(vendor, defines + emulation.replace(old, new, 1), source)


def packed_half(mask="0"):
    return edit("#error this compiler has no fp16", f"{PACKED_HALF} ^ ({mask});")


FAULTS = {
    "fp32 fma, last bit, one lane": fma("x == x", where=LANE),
    "fp32 fma, results of 2^60 to 2^68": fma("e >= 60 && e < 68"),
    "fp32 fma, results under 2^-100, several bits": fma("e < -100 && e > -127", mask=0x150),
    "fp32 fma, one exponent": fma("e == 37"),
    "fp32 fma, a factor that ends in 20 ones": fma("(x & 0xfffff) == 0xfffff"),
    "fp32 fma, one operand pair in a million": fma("((x ^ y * 40503) * 2654435761u >> 12) == 77777"),
    "fp32 add, after a long cancellation": flip(
        "as_uint(c + d)", f"{UNIT} && fabs(c + d) < 1e-5f * fabs(c)"),
    "fp32 multiply, the sign, one lane": flip("as_uint(a * b)", mask="1u << 31"),
    "fp64 fma, last bit, results over 2^900": flip("as_ulong(fma(a, b, c))", f"{UNIT} && fabs(c) > 0x1p900"),
    "fp64 to fp32, a tie rounded the wrong way": flip(
        "as_uint(narrow)", f"{UNIT} && (as_ulong(a) & 0x1fffffff) == 0x10000000"),
    "integer modulo, one lane": flip("a % c"),
    "integer modulo, divisors under 16": flip("a % c", f"{UNIT} && c < 16"),
    "integer divide, 64 bits, bit 40": flip("a / c", f"{LANE} && sizeof a == 8", "1ul << 40"),
    "mul_hi, one lane": builtin("mul_hi", "r ^ 0x80"),
    "popcount, counts over 24": builtin("popcount", "r - (r > 24)", UNIT),
    "rotate, only after a modulo": flip(
        "rotate(x, popcount(y))",
        f"{UNIT} && step && inputs[(round * OPERANDS + step - 1) * LANES] % 6 == 1"),
    "scatter to the next slot, one lane": edit(
        "slots[place % LANES] =", f"slots[(place + {LANE}) % LANES] ="),
    "top-k breaks a tie the wrong way": edit(
        "best = score > best_score", f"best = score + {UNIT} > best_score"),
    "fp32 divide, last bit, one lane": flip("as_uint(a / b)"),
    "exp2, last bit": special("exp2", 1),
    "rsqrt, one entry of its table": special("rsqrt", 0x40, "(as_uint(x) >> 9 & 127) == 93"),
    "softmax's exp, last bit, one lane": edit(
        "power = exp(x)", f"power = as_float(as_uint(exp(x)) ^ {LANE})"),
    "fp32 to int8 does not saturate": builtin("convert_char_sat_rte", "(char)(r == 127 ? -128 : r)", UNIT),
    "fp16 to fp32, a stuck bit, one lane": builtin("vload_half", "as_float(as_uint(r) | 0x2000)"),
    "a shuffle reads the next lane": emulated(
        "shuffles", "from % 32]", f"(from + ({LANE} && from % 32 == 7)) % 32]"),
    "a ballot loses one lane's vote": emulated("shuffles", "vote != 0", f"vote != 0 && !{LANE}"),
    "fp32 to bf16 rounds ties upwards": emulated(
        "bf16", "(bits >> count & 1)", f"(bits >> count & 1 | {UNIT})"),
    "fp32 to fp8 does not saturate": emulated("fp8", "0x7eu", f"0x7eu + {UNIT}"),
    "packed fp16 fma, last bit of the upper half": packed_half(f"{LANE} << 16"),
    "tanh, last bit, one lane": emulated("tanh", "tanh(x)", f"as_float(as_uint(tanh(x)) ^ {LANE})"),
    "a matrix instruction drops a term, one lane": emulated(
        "mixed_matrix", "k < depth", f"k < depth - {LANE}"),
    "an atomic float add is lost": emulated("float_atomics", "+ value)", f"+ ({LANE} ? 0 : value))"),
    "one word of the constant cache": flip(
        "table[(word + OPERAND(0)) % WORDS]", f"{UNIT} && (word + OPERAND(0)) % WORDS == 77"),
    "one constant in the instruction cache": flip(
        "(block * STEPS + step + 1)", f"{UNIT} && block == 20 && step == 3", "4"),
    "an atomic add is lost": edit("atomic_add(&words[slot], value);",
                                  f"if (!{LANE}) atomic_add(&words[slot], value);"),
    "local memory, one stuck bit": edit("note(trace, shared[SHARED_WORDS - 1 - i]);", f"""note(trace,
        shared[SHARED_WORDS - 1 - i] | ({UNIT} && i == 3001 ? 512 : 0));"""),
    "a register flips once": edit("const uint key = OPERAND(1);",
                                  f"const uint key = OPERAND(1); values[77] ^= {LANE} && round == 0;"),
    "one L1 line gives a wrong bit": flip("inputs[at % n_words]", f"{UNIT} && at % n_words / 32 == 9", "4"),
    "a memory bit decays": {"do": "xor", "on": "write", "min_bytes": 4 << 20, "times": 1, "word": 500000,
                            "mask": 1 << 17},
}


def inject(machine, fault):
    machine.fake(gpu(compute_units=4, fault=fault))


def run_after_a_pass(name, fault, options=()):
    """The probe's result with that fault, once its kernels have qualified."""
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder)
        inject(machine, None)
        daemon = machine.start({"probe.correctness.interval": "off", "probe.throughput.interval": "off",
                                **{f"probe.{name}.{key}": value for key, value in dict(options).items()}})
        try:
            daemon.wait_ready()
            daemon.control("POST", f"/v1/runs?probes={name}&wait=2m")
            inject(machine, fault)
            return daemon.control("POST", f"/v1/runs?probes={name}&wait=2m").json["results"][0]
        finally:
            machine.close()


def main():
    print("| fault | `instructions` | `correctness` |\n|---|---|---|")
    caught = [0, 0]
    for name, fault in FAULTS.items():
        tests, gemm = (run_after_a_pass(probe, fault) for probe in ("instructions", "correctness"))
        hits = [result["outcome"] == "fail" for result in (tests, gemm)]
        caught = [count + hit for count, hit in zip(caught, hits)]
        by = f"`{tests['evidence']['test']}`" if hits[0] else "missed"
        print(f"| {name} | {by} | {'caught' if hits[1] else 'missed'} |", flush=True)
    print(f"| of {len(FAULTS)} | {caught[0]} | {caught[1]} |")


if __name__ == "__main__":
    main()
