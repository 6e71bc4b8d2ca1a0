"""The README's command for a rented GPU, typed by a user with no rights in a read-only system that has
only a driver: PoCL, which the fake layer makes two GPUs of."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, FLIP, PATIENCE, SOURCE, gpu, gpu_id, write_files

NOBODY = 65534
OLD_GLIBC = BUILD / "old-glibc"
BUSYBOX = BUILD / "unpacked/bin/busybox"
# Takes the root, the user's folder and a command. Of /sys, it shows only the CPUs and memory.
ENTER = f"""
mount -o bind,ro "$1" "$1"
mount -t proc proc "$1/proc"
mount -t tmpfs tmpfs "$1/sys"
mount --mkdir -o bind,ro /sys/devices/system "$1/sys/devices/system"
mount --bind /dev/null "$1/dev/null"
mount --bind "$2" "$1/home"
mount -t tmpfs tmpfs "$1/tmp"
[ ! -d "$1/opt/driver" ] || mount -o bind,ro "{OLD_GLIBC}" "$1/opt/driver"
exec chroot --userspec={NOBODY}:{NOBODY} --groups= "$1" /bin/env PATH=/bin sh -ec "cd; $3"
"""


def debian_13(_):
    root = BUILD / "kit-root"
    assert (root / ".wanted").exists(), "run make kit-root first"
    assert (root / "etc/debian_version").read_text().startswith("13.")
    assert not [*root.glob("usr/lib/*/libmicrohttpd*"), *root.glob("usr/*bin/gpuwatch*")]
    return root


def glibc_2_28(folder):
    """The glibc of RHEL 8, with BusyBox, and a PoCL that was built for it."""
    assert OLD_GLIBC.exists() and BUSYBOX.exists(), "make these as .ci/run does"
    root = folder / "root"
    for name in ("bin", "home", "lib64", "opt/driver", "proc", "sys", "tmp"):
        (root / name).mkdir(parents=True)
    (glibc,) = OLD_GLIBC.glob("*/sysroot/lib64")
    assert (glibc / "libc.so.6").resolve().name == "libc-2.28.so"
    for library in glibc.glob("*.so.*"):
        shutil.copy(library, root / "lib64")
    shutil.copy(BUSYBOX, root / "bin")
    subprocess.run([root / "bin/busybox", "--install", root / "bin"], check=True)
    (linker,) = OLD_GLIBC.glob("bin/*-gnu-ld")  # for PoCL
    (root / "bin/ld").symlink_to(f"/opt/driver/bin/{linker.name}")
    write_files(root, {"dev/null": "", "etc/OpenCL/vendors/pocl.icd": "/opt/driver/lib/libpocl.so.2"})
    return root


def readme_commands():
    """With one probe and a later deadline, for a loaded machine that has yet to compile the kernels."""
    unpack, check = re.search(r"^(tar xzf gpu-kit\S+).*\n(gpu-kit/gpuwatchd [^#\n]*)",
                              (SOURCE / "README.md").read_text(), re.M).groups()
    return unpack, re.sub(r"--deadline \S+", "--deadline 10m", check) + " correctness"


@pytest.mark.parametrize("system", [debian_13, glibc_2_28])
def test_a_user_with_no_rights_gets_a_verdict_on_their_own_gpus(machine, system):
    root, home = system(machine.folder), machine.folder / "home"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    for path in (BUILD / "gpu-kit.tar.gz", BUILD / "tests/fakes/layer.so"):
        shutil.copy(path, home)
    machine.fake(gpu(0), gpu(1, fault=FLIP))
    shutil.copy(machine.folder / "fake.json", home)
    env = {"PATH": os.environ["PATH"], "HOME": "/home", "OPENCL_LAYERS": "/home/layer.so",
           "FAKE_GPU": "/home/fake.json", "POCL_DEVICES": machine.env["POCL_DEVICES"]}

    def as_user(command, **variables):
        return subprocess.run(["unshare", "--mount", "sh", "-ec", ENTER, "sh", root, home, command],
                              env={**env, **variables}, capture_output=True, text=True, timeout=PATIENCE * 2)

    unpack, check = readme_commands()
    done = as_user(f"{unpack}; id -u; {check}", CUDA_VISIBLE_DEVICES=gpu_id(0))
    assert done.returncode == 0 and done.stdout.startswith(f"{NOBODY}\n"), done.stdout + done.stderr
    assert "\nhealthy: 1 of 1 device healthy\n\ngo: " in done.stdout and gpu_id(1) not in done.stdout

    done = as_user(check)
    assert done.returncode == 1 and f"{gpu_id(1)}: wrong_result\n\nno-go: " in done.stdout, done.stdout
    done = as_user(f"{check} --count 1 --ids")
    assert (done.returncode, done.stdout) == (0, f"{gpu_id(0)}\n"), done.stderr
    assert as_user("gpu-kit/gpuwatchctl --help").returncode == 0
