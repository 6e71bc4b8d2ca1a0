"""Fixtures for tests/system and tests/stack."""

import os
import re
import shutil
import tempfile

import pytest

pytest.register_assert_rewrite("harness")

from harness import FAKE_NAME, Machine, gpu  # noqa: E402

# The only skips that CI accepts. Each depends on the host's kernel, which CI cannot install.
ALLOWED_SKIPS = ("this machine has no IPv6", "the temporary folder has no direct I/O")

# All other tests take tests/fakes/quick_gemm.cl.
OF_KERNELS = re.compile(
    r"_probe_(gemm|correctness|attention|llm)|_compute_units|_cuda|_matrix|_cross|_kit"
    r"|_variants|kernels/")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        reason = str(call.excinfo.value)
        if hasattr(report, "wasxfail") or not reason.startswith(ALLOWED_SKIPS):
            report.outcome, report.longrepr = "failed", f"CI does not accept this skip: {reason}"
            vars(report).pop("wasxfail", None)


def pytest_addoption(parser):
    parser.addoption("--one-case-each", metavar="REGEX",
                     help="run only the first case of each parametrized test whose id matches")
    parser.addoption("--one-test-in", type=int, default=1, metavar="N", help="then run only every Nth test")


def pytest_collection_modifyitems(config, items):
    pattern, first = config.getoption("--one-case-each"), {}
    for item in items:
        is_cut = pattern and re.search(pattern, item.nodeid)
        first.setdefault(item.nodeid.partition("[")[0] if is_cut else item.nodeid, item)
    items[:] = list(first.values())[::config.getoption("--one-test-in")]


@pytest.fixture(scope="session", autouse=True)
def layer_loads(tmp_path_factory):
    """An older loader ignores the layer in silence, and every test would wait out its patience."""
    probe = Machine(tmp_path_factory.mktemp("layer"))
    probe.fake(gpu())
    if FAKE_NAME not in probe.run("--once", "correctness").stdout:
        pytest.exit("the fake GPU did not appear; the tests need PoCL, and ocl-icd 2.3 or later", 1)


@pytest.fixture
def machine(request):
    folder = tempfile.mkdtemp(prefix="gpuwatch-")  # short, for the sockets in it
    machine = Machine(folder, quick_gemm=not OF_KERNELS.search(request.node.nodeid))
    machine.env["FAKE_BINARIES"] = machine.env["POCL_CACHE_DIR"]  # which the benchmarks must not have
    try:
        yield machine
    finally:
        machine.close()
        shutil.rmtree(folder)
