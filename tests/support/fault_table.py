"""Injects each kind of fault into a healthy fake GPU and prints the daemon's verdict, how long it
took, and whether a 1e-2 tolerance would have noticed. Exits 1 if any verdict is not the right one.
"""

import sys
import tempfile
import time
from collections import namedtuple

from harness import FAKE_NAME, FAST, FLIP, Machine, codes, gpu

FLIPS = 10_000
FLIP_SHAPE = (70, 72, 8)  # small, for the sake of 330,000 launches; the check is the same
ONE_LANE = "get_group_id(0) == 1 && get_group_id(1) == 0 && get_local_id(0) == 3 && get_local_id(1) == 5"
ONE_UNIT = "get_group_id(0) == 1 && get_group_id(1) == 0"


def faulty_fma(where, statement):
    """In the work-items that meet `where`, each fma() also runs `statement` on its sum."""
    return {"do": "edit", "old": "#define DEPTH", "new": f"""
        static inline float4 faulty_fma(float4 a, float4 b, float4 c) {{
            float4 sum = fma(a, b, c);
            if ({where}) {{ {statement}; }}
            return sum;
        }}
        #undef fma
        #define fma faulty_fma
        #define DEPTH"""}


def dropped_tile(where):
    return {"do": "edit", "old": "/* Row by row",
            "new": f"#define multiply_step(...) if (!({where} && s == 7)) multiply_step(__VA_ARGS__)\n/*"}


UNFUSED = faulty_fma("1", "volatile float4 product = a * b; sum = product + c")

# `once` strikes one worker only. `fresh` strikes before the device has ever passed.
Fault = namedtuple("Fault", "name fault verdict once fresh", defaults=(False, False))

FAULTS = [
    Fault("lowest bit of one output", FLIP, "wrong_result"),
    Fault("exponent bit of one output", {**FLIP, "mask": 1 << 27}, "wrong_result"),
    Fault("signs of two outputs in a row", {**FLIP, "mask": 1 << 31, "count": 2}, "wrong_result"),
    Fault("one output NaN", {"do": "set", "in": "c", "word": 9, "value": 0x7FC00000}, "wrong_result"),
    Fault("every output NaN", {"do": "set", "in": "c", "word": 0, "count": 1 << 30,
                               "value": 0x7FC00000}, "wrong_result"),
    Fault("a cache line of zeros", {"do": "set", "in": "c", "word": 512, "count": 32, "value": 0},
          "wrong_result"),
    Fault("two outputs swapped", {"do": "swap", "in": "c", "word": 5, "distance": 1}, "wrong_result"),
    Fault("two rows swapped", {"do": "swap", "in": "c", "word": 0, "count": 256, "distance": 256},
          "wrong_result"),
    Fault("a low bit of one input", {"do": "xor", "in": "a", "word": 77, "mask": 4}, "wrong_result"),
    Fault("a wrong digest over a clean product", {"do": "xor", "in": "digests", "word": 6, "mask": 1},
          "wrong_result"),
    Fault("GEMM launch skipped", {"do": "skip", "kernel": "gemm"}, "wrong_result"),
    Fault("every launch skipped", {"do": "skip", "kernel": ""}, "wrong_result"),
    Fault("last run's answer left in place", {"do": "skip", "kernel": "", "from": 1}, "wrong_result"),
    Fault("k-tile dropped in one unit", dropped_tile(ONE_UNIT), "wrong_result"),
    Fault("stuck low bit in one lane's accumulator",
          faulty_fma(ONE_LANE, "sum.s2 = as_float(as_uint(sum.s2) | 1)"), "wrong_result"),
    Fault("one lane's multiplier wrong in its last bit",
          faulty_fma(ONE_LANE, "float p = a.s2 * b.s2; "
                     "sum.s2 = fma(a.s2, b.s2, c.s2 + (as_float(as_uint(p) ^ 1) - p))"),
          "wrong_result"),
    Fault("multiply and add no longer fused", UNFUSED, "wrong_result"),
    Fault("a flipped bit, then a crash reading it back", {**FLIP, "do": "crash", "at": "read-back"},
          "wrong_result"),
    Fault("one flipped bit, one time", FLIP, "suspect_result", once=True),
    Fault("kernel hangs", {"do": "hang", "at": "wait"}, "hung"),
    Fault("launch fails", {"do": "error", "at": "launch", "code": -5}, "device_error"),
    Fault("kernel aborted by the driver", {"do": "error", "at": "wait", "code": -5}, "device_error"),
    Fault("read-back fails", {"do": "error", "at": "read", "code": -36}, "device_error"),
    Fault("driver crashes in a launch", {"do": "crash", "at": "launch"}, "device_error"),
    Fault("driver exits with status 0", {"do": "exit", "at": "launch"}, "device_error"),
    Fault("garbage on the worker channel", {"do": "say", "at": "launch", "fd": 3, "text": "\x01{]\n"},
          "device_error"),
    Fault("device disappears", None, "missing"),
    Fault("context refused", {"do": "error", "at": "context", "code": -5}, "cannot_probe"),
    Fault("context refused in exclusive mode", {"do": "error", "at": "context", "code": -33},
          "cannot_probe"),
    Fault("kernel does not build", {"do": "edit", "old": "#define DEPTH", "new": "#error no\n#"},
          "cannot_probe"),
    Fault("compiler crashes", {"do": "crash", "at": "build"}, "cannot_probe"),
    Fault("allocation refused", {"do": "error", "at": "buffer", "code": -4}, "cannot_probe"),
    Fault("allocation refused as out of resources", {"do": "error", "at": "buffer", "code": -5},
          "cannot_probe"),
    Fault("allocation refused at first use", {"do": "error", "at": "launch", "code": -4},
          "cannot_probe"),
    Fault("worker killed for memory", {"do": "kill", "at": "launch"}, "cannot_probe"),
    Fault("compiler wrong everywhere from the first run", UNFUSED, "cannot_probe", fresh=True),
]


def inject(machine, case):
    fault = machine.one_time(case.fault) if case.once else case.fault
    machine.fake(gpu(fault=fault) if fault else gpu(hidden=True))


def detect(machine, case):
    """Returns the running daemon, and the seconds from the fault to its verdict."""
    machine.fake(gpu())
    if case.fresh:
        inject(machine, case)
    elif case.verdict == "hung":  # so that compiling the kernels is not taken for the hang
        machine.once("correctness")
    daemon = machine.start({**FAST, "probe.correctness.timeout": "3s" if case.verdict == "hung" else "2m"})
    if not case.fresh:
        assert daemon.wait_status("healthy")["name"] == FAKE_NAME
        inject(machine, case)

    start = time.monotonic()
    daemon.wait_device(lambda device: codes(device)[:1] == [case.verdict] and
                       "being run again" not in device["reasons"][0]["message"], what=case.verdict)
    return daemon, time.monotonic() - start


def tolerance_verdict(machine, case):
    """Only wrong arithmetic is a tolerance's business, and only on one product."""
    if not (case.verdict.endswith("_result") or case.fresh) or "from" in case.fault:
        return "-"
    if case.fault.get("in") == "digests" or "at" in case.fault:
        return "-"
    inject(machine, case)
    return "caught" if machine.tool("tolerance", 0)["caught"] else "MISSED"


def count_flips(machine, bit, launches):
    machine.fake(gpu(fault={"do": "xor", "in": "c", "mask": 1 << bit}))
    return machine.tool("count", "cpu", launches, *FLIP_SHAPE)


def print_faults():
    print(f"{'fault':46}{'verdict':16}{'status':11}{'seconds':9}1e-2 tolerance")
    for case in FAULTS:
        with tempfile.TemporaryDirectory() as folder:
            machine = Machine(folder)
            try:
                daemon, seconds = detect(machine, case)
                status = daemon.devices()[0]["status"]
            finally:
                machine.close()
            print(f"{case.name:46}{case.verdict:16}{status:11}{seconds:<9.1f}"
                  f"{tolerance_verdict(machine, case)}", flush=True)


def print_flips(machine):
    machine.fake(gpu())
    by_tolerance = machine.tool("tolerance", FLIPS)["flips_caught"]
    alarms = machine.tool("count", "cpu", FLIPS, 256, 256, 64)["caught"]
    print(f"\nalarms in {FLIPS} healthy launches: {alarms}")
    print(f"\n{'flipped bit':13}{f'caught of {FLIPS}':18}1e-2 tolerance")
    exact = []
    for bit in range(32):
        exact.append(count_flips(machine, bit, FLIPS)["caught"])
        print(f"{bit:<13}{exact[-1]:<18}{by_tolerance[bit]}", flush=True)
    print(f"{'all':13}{sum(exact) / (32 * FLIPS):<18.1%}{sum(by_tolerance) / (32 * FLIPS):.1%}")
    return alarms == 0 and exact == [FLIPS] * 32


if __name__ == "__main__":
    print_faults()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if print_flips(Machine(scratch)) else 1)
