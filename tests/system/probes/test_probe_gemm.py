"""The gemm probe, with tests/fakes/blas.c for each library.

tests/stack/test_gpu_kit.py runs the real CLBlast."""

import os
import signal

import pytest

from direct import native, start_on_devices
from engines import edit
from harness import SLOW, codes, gpu, wait_until
from probing import failure, host_has, passing_values, run_probe, use_oclgrind

pytestmark = pytest.mark.slow

SMALL = {"shapes": "70x92x40", "iterations": 2}
KEYS = ["shape", "outcome", "format", "kernel", "gflops", "library", "library_gflops", "seconds",
        "library_seconds", "speedup", "max_abs_error", "mean_abs_error", "message"]
FP8 = 28  # as cuBLASLt numbers it


def use_library(machine, library, device={}, **config):
    """On a device with no matrix engine, unless `device` gives it one."""
    if library == "cuBLASLt":
        machine.fake(gpu(**{"sm": [5, 0], **device}))
    elif library == "hipBLASLt":
        machine.fake(gpu(vendor_id=0x1002, extensions="cl_khr_pci_bus_info", **device), platform="AMD")
    native(machine, 1, **config)


def entries(machine, **settings):
    return passing_values(machine, "gemm", **{**SMALL, **settings})["shapes"]


@pytest.mark.parametrize("library, name", [
    ("cuBLASLt", "cuBLASLt 13.1.2"), ("hipBLASLt", "hipBLASLt 1.1.0"), ("CLBlast", "CLBlast")])
def test_each_library_runs_beside_our_kernel_with_every_value(machine, library, name):
    use_library(machine, library)
    values = passing_values(machine, "gemm", shapes="131x141x37,1,3x200x5", iterations=2)
    assert [entry["shape"] for entry in values["shapes"]] == ["131x141x37", "1x1x1", "3x200x5"]
    for entry in values["shapes"]:
        assert list(entry) == KEYS
        assert (entry["outcome"], entry["format"], entry["library"]) == ("pass", "fp32", name)
        assert entry["message"] is None
        assert entry["speedup"] == pytest.approx(entry["library_seconds"] / entry["seconds"])
    first = values["shapes"][0]
    assert first["gflops"] * first["seconds"] == pytest.approx(2 * 131 * 141 * 37 / 1e9)
    assert 0 < first["mean_abs_error"] < first["max_abs_error"] < 1e-4
    assert (values["size"], values["gflops"], values["library_gflops"]) == (
        131, first["gflops"], first["library_gflops"])
    assert values["elements_checked"] == 2 * 2 * 2 * (131 * 141 + 1 + 3 * 200)
    assert {"units", "units_covered", "no_unit_ids"} <= set(values)


def test_each_shape_takes_the_fastest_format_that_both_have(machine):
    hopper = {"sm": [9, 0], "fault": edit(emulated=True, only=["fp8_ocp", "bf16"])}
    use_library(machine, "cuBLASLt", hopper)
    found = entries(machine, shapes="70x92x40,70x93x40,2x4x16384", iterations=1)
    assert [(entry["outcome"], entry["format"], entry["library"][:8]) for entry in found] == [
        ("pass", name, "cuBLASLt") for name in ("fp8_ocp", "bf16", "bf16")]
    assert "our int8 kernel: clBuildProgram failed" in found[1]["message"]
    native(machine, 1, refuse=FP8)
    assert entries(machine, iterations=1)[0]["format"] == "bf16"


@pytest.mark.parametrize("library, pattern, package", [
    ("cuBLASLt", "libcublasLt.*", "CUDA toolkit"), ("hipBLASLt", "libhipblaslt.*", "ROCm"),
    ("CLBlast", "libclblast.*", "libclblast1")])
def test_without_a_library_ours_runs_and_the_entry_says_what_to_install(machine, library, pattern, package):
    use_library(machine, library)
    for link in machine.libraries.glob(pattern):  # not just removed, or a real one could be found
        link.unlink()
        link.write_text("no library")
    entry, = entries(machine)
    assert entry["gflops"] > 0 and entry["library"] is entry["speedup"] is entry["max_abs_error"] is None
    assert entry["outcome"] == "pass" and f"install {library}" in entry["message"]
    assert package in entry["message"]


@pytest.mark.parametrize("library, fault, outcome, words", [
    ("cuBLASLt", {"in": "cuDevicePrimaryCtxRetain", "code": 2}, "pass", "did not start"),
    ("cuBLASLt", {"in": "cuDevicePrimaryCtxRetain", "code": 46}, "pass", "could not open the device"),
    ("hipBLASLt", {"in": "Create", "code": 1}, "pass", "Create failed with status 1"),
    ("cuBLASLt", {"in": "MatrixLayoutCreate", "code": 7, "after": 1}, "pass", "MatrixLayoutCreate failed"),
    ("hipBLASLt", {"in": "MatmulAlgoGetHeuristic", "code": 7}, "pass", "MatmulAlgoGetHeuristic failed"),
    ("cuBLASLt", {"in": "cuMemAlloc_v2", "code": 2, "after": 2}, "pass", "could not allocate memory"),
    ("cuBLASLt", {"in": "Matmul", "code": 15}, "unsupported", "Matmul failed with status 15"),
    ("cuBLASLt", {"in": "Matmul", "do": "crash", "status": 700}, "unsupported", "could not finish its work"),
    ("CLBlast", {"in": "Matmul", "code": -11}, "unsupported", "CL_BUILD_PROGRAM_FAILURE"),
    ("hipBLASLt", {"in": "Matmul", "do": "scale"}, "unsupported", "wrong in the same way everywhere"),
    ("cuBLASLt", {"in": "Matmul", "do": "skip"}, "unsupported", "wrong in the same way everywhere"),
])
def test_a_new_librarys_failure_leaves_the_device_healthy(machine, library, fault, outcome, words):
    use_library(machine, library, fault=fault)
    entry, = entries(machine)
    assert entry["outcome"] == outcome and words in entry["message"]
    assert entry["gflops"] > 0 and entry["library_gflops"] is None


@pytest.mark.parametrize("fault", [{"in": "Create", "do": "abort"}, {"in": "Create", "do": "hang"},
                                   {"in": "MatmulAlgoGetHeuristic", "do": "abort"}], ids=str)
def test_a_library_that_crashes_or_hangs_in_start_up_is_left_out_so_that_ours_runs(machine, fault):
    use_library(machine, "cuBLASLt")
    entries(machine)  # so that no compiling eats the short start-up
    native(machine, 1, fault=fault)
    daemon = machine.start({**SLOW, "probes.startup_timeout": "6s" if fault["do"] == "hang" else "2m",
                            "probe.correctness.interval": "off", "probe.gemm.interval": "100ms",
                            "probe.gemm.shapes": 70, "probe.gemm.iterations": 2})
    device = daemon.wait_device(lambda device: device["probes"].get("gemm", {}).get("outcome") == "pass")
    result = device["probes"]["gemm"]
    assert "left out until" in result["message"] and result["values"]["gflops"] > 0
    assert codes(device) == ["not_probed"]


def test_a_new_library_that_hangs_after_start_up_is_not_a_hung_device(machine):
    use_library(machine, "cuBLASLt", fault={"in": "Matmul", "do": "hang", "after": 2})
    code, result = run_probe(machine, "gemm", **SMALL, timeout="4s")
    assert code == 2 and "timed out after 4s" in result["message"] and "never passed" in result["message"]


@pytest.mark.parametrize("library, fault, outcome, reason", [
    ("cuBLASLt", {"do": "skip"}, "fail", "wrong_result"),
    ("cuBLASLt", {"do": "crash", "status": 214}, "error", "device_error"),
    ("cuBLASLt", {"code": 13}, "error", "device_error"), ("hipBLASLt", {"code": 5}, "error", "device_error"),
])
def test_a_library_that_has_passed_can_condemn(machine, library, fault, outcome, reason):
    use_library(machine, library)
    daemon = machine.start({**SLOW, "probe.gemm.interval": "200ms",
                            **{f"probe.gemm.{key}": value for key, value in SMALL.items()}})
    daemon.wait_device(lambda device: (device["probes"].get("gemm") or {}).get("outcome") == "pass")
    native(machine, 1, fault={"in": "Matmul", **fault})
    device = daemon.wait_device(lambda device: reason in codes(device))
    result = device["probes"]["gemm"]
    assert result["outcome"] == outcome and library in result["message"]


@pytest.mark.parametrize("library", ["cuBLASLt", "CLBlast"])
def test_one_wrong_bit_from_a_library_fails_and_replays(machine, library):
    use_library(machine, library, fault={"in": "Matmul", "do": "flip"})
    result = failure(machine, "gemm", shapes="70x92x40, 200", iterations=2)
    evidence = result["evidence"]
    assert [evidence[key] for key in ("shape", "format", "launch", "systematic")] == [
        "70x92x40", "fp32", 0, False]
    wrong, = evidence["first"]
    assert evidence["kernel"].startswith(library) and (wrong["row"], wrong["column"]) == (35, 0)
    assert [entry["outcome"] for entry in result["values"]["shapes"]] == ["fail", "skipped"]


def test_one_wrong_bit_from_our_kernel_is_put_down_to_its_work_group(machine):
    flip = {"on": "read", "min_bytes": 70 * 92 * 4, "do": "xor", "word": 300, "mask": 1}
    use_library(machine, "cuBLASLt", {"fault": flip})
    evidence = failure(machine, "gemm", **SMALL)["evidence"]
    assert evidence["kernel"].startswith("gpu-") and evidence["wrong_work_groups"] == 1
    assert [(wrong["row"], wrong["column"]) for wrong in evidence["first"]] == [divmod(300, 92)]


def test_a_wrong_bit_in_our_timed_fractions_is_outvoted(machine):
    # It spares the calibration, whose C is smaller, and the two exact launches.
    flip = {"on": "read", "min_bytes": 200 * 204 * 4, "do": "xor", "word": 300, "mask": 1, "after": 2}
    use_library(machine, "cuBLASLt", {"fault": flip})
    evidence = run_probe(machine, "gemm", shapes="200x204x8", iterations=2)[1]["evidence"]
    assert (evidence["pattern"], evidence["launch"]) == ("fractions", 0)
    assert [(wrong["row"], wrong["column"]) for wrong in evidence["first"]] == [divmod(300, 204)]


def test_the_librarys_timed_fractions_are_held_to_a_bound(machine):
    # The calibration's two launches and the two exact ones come first.
    use_library(machine, "cuBLASLt", fault={"in": "Matmul", "do": "scale", "after": 4})
    entry, = entries(machine)
    assert entry["outcome"] == "unsupported" and entry["library_gflops"] is None


def test_a_wrong_bit_in_a_calibration_alone_fails(machine):
    flip = {"on": "read", "min_bytes": 200 * 200 * 4, "do": "xor", "word": 300, "mask": 1}
    use_library(machine, "cuBLASLt", {"fault": flip})
    result = failure(machine, "gemm", shapes="100x100x799", iterations=1)
    assert (result["evidence"]["shape"], result["values"]["mismatches"]) == ("200x200x200", 1)
    assert result["values"]["shapes"][0]["outcome"] == "pass"
    native(machine, 1, fault={"in": "Matmul", "do": "abort"})  # and a crash after it does not lose it
    result = run_probe(machine, "gemm", shapes="100x100x799", iterations=1)[1]
    assert (result["outcome"], result["evidence"]["shape"]) == ("fail", "200x200x200")


@pytest.mark.parametrize("library, device, fault", [
    ("our kernel", {"fault": {"do": "error", "kernel": "gemm_", "code": -5, "times": 1}}, {}),
    ("cuBLASLt", {}, {"in": "Matmul", "code": 13})], ids=["ours", "library"])
def test_an_error_in_a_calibration_counts_once_the_code_has_passed(machine, library, device, fault):
    use_library(machine, "cuBLASLt")
    daemon = machine.start({**SLOW, **{f"probe.gemm.{key}": value for key, value in SMALL.items()}})
    daemon.wait_status("healthy")

    def run_now():
        return daemon.control("POST", "/v1/runs?probes=gemm&wait=2m").json["results"][0]

    assert run_now()["outcome"] == "pass"
    use_library(machine, "cuBLASLt", device, fault=fault)
    result = run_now()
    assert result["outcome"] == "error" and library in result["message"]
    assert "check the kernel log" in result["message"]
    entry, = result["values"]["shapes"]
    assert (entry["outcome"], entry["gflops"]) == ("error", None)


def test_making_an_event_is_not_in_the_librarys_time(machine):
    use_library(machine, "cuBLASLt", fault={"in": "EventCreate", "do": "delay", "usec": 200000})
    assert entries(machine)[0]["library_seconds"] < 0.2


def test_a_wrong_bit_counts_though_a_stop_comes_before_the_rest_of_the_product_is_read(machine):
    flip = {"on": "read", "min_bytes": 8 << 20, "do": "xor", "word": 300, "mask": 1, "times": 1}
    use_library(machine, "cuBLASLt", {"fault": {**flip, "await_stop": True}})
    with start_on_devices(machine, "gemm", shapes="2100x2100x1", iterations=1) as worker:
        wait_until(lambda: machine.layer_log("await_stop"), "the first of C's two pieces")
        os.killpg(worker.process.pid, signal.SIGTERM)
        result = worker.wait_for("provisional")
    assert (result["outcome"], result["values"]["mismatches"]) == ("fail", 1)


def test_the_headline_is_the_largest_shape_that_both_sides_ran(machine):
    use_library(machine, "cuBLASLt", refuse_bytes=90 * 90 * 4)
    values = passing_values(machine, "gemm", shapes="70,90", iterations=2)
    assert [entry["library_gflops"] is None for entry in values["shapes"]] == [False, True]
    assert values["size"] == 70 and values["library_gflops"] > 0


def test_hipblaslt_is_spared_a_matrix_of_2_gib(machine):
    use_library(machine, "hipBLASLt")
    host_has(machine, 64)
    found = run_probe(machine, "gemm", shapes="32768x16384x1,32768x16383x1")[1]["values"]["shapes"]
    assert [bool(entry["library"]) for entry in found] == [False, True]


def test_a_delay_shows_in_the_librarys_time(machine):
    use_library(machine, "cuBLASLt", fault={"in": "Matmul", "do": "delay", "usec": 50000})
    assert entries(machine)[0]["library_seconds"] >= 0.05


def test_shapes_beyond_the_memory_or_the_time_are_listed_as_skipped(machine):
    use_library(machine, "CLBlast")
    host_has(machine, 64)
    found = entries(machine, shapes="4096,70")
    assert [entry["outcome"] for entry in found] == ["skipped", "pass"] and "memory" in found[0]["message"]
    code, result = run_probe(machine, "gemm")
    assert (code, result["outcome"]) == (2, "skipped")
    assert [entry["shape"] for entry in result["values"]["shapes"]] == [
        *(f"{n}x{n}x{n}" for n in (1024, 2048, 4096, 8192, 16384, 32768)),
        "1024x2145x1024", "6144x12288x12288", "802816x192x768"]

    use_library(machine, "cuBLASLt", {"unified": 0, "memory": 1 << 40, "max_alloc": 1 << 38})
    host_has(machine, 4096)
    found = entries(machine, shapes="65536,70")
    assert [entry["outcome"] for entry in found] == ["skipped", "pass"]
    assert "would take" in found[0]["message"]


def test_a_size_picks_shapes_or_stands_for_a_cube(machine):
    use_library(machine, "CLBlast")
    assert [entry["shape"] for entry in entries(machine, shapes="9,70x2x3", size=70)] == ["70x2x3"]
    assert [entry["shape"] for entry in entries(machine, size=33)] == ["33x33x33"]


@pytest.mark.oclgrind
def test_it_is_clean_under_oclgrind(machine):
    log = use_oclgrind(machine)
    native(machine, 1)
    assert entries(machine, shapes="63x3x2", iterations=1)[0]["outcome"] == "pass"
    assert not log.exists() or not log.read_text()
