"""What the kit's archive holds. GPUWATCH_KIT names another than this build's, such as the arm64 one."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE

ARCHIVE = Path(os.environ.get("GPUWATCH_KIT", BUILD / "gpu-kit.tar.gz"))
PTX = "libgpuwatch-ptx.so"
FOLDERS = {"gpuwatchd": "daemon", "gpuwatchctl": "daemon", "gpuwatch-worker": "worker",
           "gpuwatch-webhook": "daemon", "gpu-kit-tool": "worker"}


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    subprocess.run(["tar", "xf", ARCHIVE], cwd=folder, check=True)
    return folder / "gpu-kit"


def readelf(flag, *files):
    return subprocess.check_output(["readelf", "--wide", flag, *files], text=True)


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_it_is_under_15_mib():
    assert ARCHIVE.stat().st_size < 15 << 20


def test_it_needs_no_library_of_the_host_and_gives_a_driver_few_of_its_own(kit):
    assert names(kit / "host") == names(kit / "bundled") == set(FOLDERS)
    for program, folder in FOLDERS.items():
        libraries = kit / "lib" / folder
        files = [kit / "host" / program, kit / "bundled" / program, *libraries.iterdir()]
        needed = set(re.findall(r"NEEDED.*\[(.*)\]", readelf("--dynamic", *files)))
        assert "libc.so.6" in needed and needed <= names(libraries) | names(kit / "lib/glibc")
    assert {name.partition(".so.")[0] for name in names(kit / "lib/worker")} == {
        "libOpenCL", PTX, "libjansson", "libunistring"}


def test_the_newest_glibc_symbol_that_it_needs_is_the_documented_one(kit):
    files = [*kit.glob("host/*"), *kit.glob("lib/daemon/*"), *kit.glob("lib/worker/*")]
    needed = re.findall(r"Name: GLIBC_(\S+) +Flags", readelf("--version-info", *files))
    newest = max(needed, key=lambda version: [int(part) for part in version.split(".")])
    assert f"| {newest} or later |" in (SOURCE / "docs/gpu-kit.md").read_text()


def test_each_library_has_its_licence_and_source(kit):
    licenses = kit / "licenses"
    rows = [line.split() for line in (licenses / "INDEX").read_text().splitlines()[1:]]
    assert {row[0] for row in rows} == {path.name for path in kit.glob("lib/*/*")} - {PTX}
    for _, license_file, source in rows:
        terms = (licenses / license_file).read_text()
        assert re.search("copyright", terms, re.I) and re.fullmatch(r"[\w.+-]+=\d\S*", source)
        cited = re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", terms)
        assert set(cited) <= names(licenses / "common-licenses"), license_file
    assert (licenses / "gpuwatchd").read_text() == (SOURCE / "LICENSE").read_text()
