"""Rules about the source and the docs that no compiler checks."""

import re
from collections import Counter

import pytest

from harness import SOURCE

BELOW = {
    "base": set(),
    "model": {"base"},
    "sysinfo": {"base", "model"},
    "report": {"base", "model"},
    "core": {"base", "model"},
    "store": {"base", "model", "core"},
    "api": {"base", "model", "core"},
    "config": {"base", "model", "sysinfo", "core", "store", "api"},
    "supervisor": {"base", "model", "sysinfo", "report", "core", "store", "api", "config"},
    "worker": {"base", "model", "sysinfo"},
    "ctl": {"base", "model", "sysinfo", "report"},
}

# Within a folder, each sub-folder may include those before it. A header stands for its module, and
# "." for the folder's other files.
ORDER = {
    "core": ["state", "schedule", "health", "inventory", "admission"],
    "api": ["render", "http", "route"],
    "worker": ["channel.h", "stop.h", "backend", "telemetry", "harness", "verify", "gemm", "instructions",
               "peers", "reduce", "host", "probes", "."],
    "ctl": ["client", "common", "enforce", "command", "doctor", "slurm", "kubernetes", "compare", "fleet",
            "."],
}
MAX_MODULES = 21


def sources(folder):
    found = [(path, path.read_text()) for path in (SOURCE / "daemon" / folder).rglob("*.[ch]")]
    assert found
    return found


def test_includes_point_one_way_and_only_the_worker_sees_opencl():
    assert {path.name for path in (SOURCE / "daemon").iterdir()} == set(BELOW)
    for folder, allowed in BELOW.items():
        for path, text in sources(folder):
            assert set(re.findall(r'#include "(\w+)/', text)) <= allowed | {folder}, path
            assert folder == "worker" or "<CL/" not in text, path


@pytest.mark.parametrize("folder", ORDER)
def test_includes_point_one_way_between_sub_folders(folder):
    def level(name):
        first = name.split("/")[0] if "/" in name else name[:-1] + "h"
        return ORDER[folder].index(first if "/" in name or first in ORDER[folder] else ".")
    for path, text in sources(folder):
        own = level(str(path.relative_to(SOURCE / "daemon" / folder)))
        included = re.findall(rf'#include "{folder}/(.*)"', text)
        assert [name for name in included if level(name) > own] == [], path


def test_no_folder_has_too_many_modules():
    modules = Counter(path.parent for path in {path.with_suffix("") for path, _ in sources("")})
    assert {folder: count for folder, count in modules.items() if count > MAX_MODULES} == {}


@pytest.mark.parametrize("folder", ["core", "api", "supervisor", "store", "config"])
def test_the_daemon_names_no_probe_but_correctness(folder):
    declared = re.findall(r"X\((\w+), (\w+)\)", (SOURCE / "daemon/model/probe_spec.h").read_text())
    assert declared[0] == ("CORRECTNESS", "correctness") and len(declared) >= 12
    # These two are also the released names of a temperature sensor and of a metric's label.
    other_meanings = [("api", "memory"), ("api", "precision")]
    names = [f'"{name}"' for _, name in declared[1:] if (folder, name) not in other_meanings]
    names += [rf"\bPROBE_{constant}\b" for constant, _ in declared[1:]]
    for path, text in sources(folder):
        assert re.findall("|".join(names), text) == [], path


def test_core_does_no_io_and_reads_no_clock():
    for path, text in sources("core"):
        assert not re.search(r'#include ["<](base/(clock|file|log|timer)|stdio|time|systemd)', text), path


def test_every_metric_reason_route_and_setting_is_documented():
    for source, pattern, page in [
        ("api/render/metrics.c", r'\{"(\w+)", "(?:gauge|counter)"', "metrics"),
        ("model/reason.c", r'= \{"(\w+)", STATUS_', "verdicts"),
        ("api/route/routes.c", r'\{"[A-Z]+", "(/[^"]*)"', "api"),
        ("config/settings.c", r'\{"((?!probe\.)[\w.]+)", +as_', "settings"),
    ]:
        names = re.findall(pattern, (SOURCE / "daemon" / source).read_text())
        text = (SOURCE / "docs" / f"{page}.md").read_text()
        assert names and not [name for name in names if f"{name}`" not in text]


def test_every_probe_has_its_page_and_its_settings_their_row():
    table = (SOURCE / "docs/settings.md").read_text()
    specs = re.findall(r'\.name = "(\w+)",.*?\.interval = "(\w+)", \.timeout = "(\w+)",'
                       r'\s*\.options = (.*?)\},\n *[.}]',
                       (SOURCE / "daemon/model/probe_catalog.c").read_text(), re.S)
    assert len(specs) >= 12
    for probe, interval, timeout, options in specs:
        row = re.search(rf"^\| `{probe}` \| {interval} \| {timeout}.*", table, re.M)[0]
        shared = re.findall(r"\b(ITERATIONS|TILING|DURATION)\b", options)
        for key in re.findall(r'\{"(\w+)", OPTION', options) + shared:
            assert key == "size" or f"`{key.lower()}`" in row
        assert f"`{probe}`" in (SOURCE / "docs/probes.md").read_text()
