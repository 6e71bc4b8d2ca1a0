"""Debian's kernel under qemu, with no network device and a root in memory that is made of this
machine's programs. .ci/run unpacks the kernel and BusyBox."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, PATIENCE

UNPACKED = BUILD / "unpacked"


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


class VirtualMachine:
    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root"
        self.kernel = max(UNPACKED.glob("boot/vmlinuz-*"))
        self.module_files = {path.stem.replace("-", "_"): path for path in (
            UNPACKED / "lib/modules" / self.kernel.name.removeprefix("vmlinuz-")).rglob("*.ko")}
        self.modules = []
        for name in ("bin", "dev", "proc", "sys", "run", "tmp", "var/tmp"):
            (self.root / name).mkdir(parents=True)
        self.copy(UNPACKED / "bin/busybox", "/bin/busybox")
        for name in output(UNPACKED / "bin/busybox", "--list").split():
            if name != "busybox":
                (self.root / "bin" / name).symlink_to("busybox")

    def place(self, path):
        target = self.root / Path(path).relative_to("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    def write(self, path, text):
        self.place(path).write_text(text)
        self.place(path).chmod(0o755 if text.startswith("#!") else 0o644)

    def copy(self, source, path=None):
        shutil.copy(source, self.place(path or source))

    def add_program(self, source, path=None):
        """Or library, with those that it needs."""
        self.copy(source, path)
        for library in re.findall(r"(/\S+) \(0x", output("ldd", source)):
            if not self.place(library).exists():
                self.copy(library)

    def add_module(self, name):
        """With those that it needs. They are loaded before the script runs."""
        file = self.module_files[name.replace("-", "_")]
        if file.name in self.modules:
            return
        depends = re.search(rb"depends=([\w,-]*)", file.read_bytes())[1].decode()
        for needed in filter(None, depends.split(",")):
            self.add_module(needed)
        self.copy(file, f"/modules/{file.name}")
        self.modules.append(file.name)

    def boot(self, script):
        """Runs it as process 1. Once the machine is off, prints its console and returns its /dev/ttyS1.
        The guest's clock counts instructions, so that a busy host cannot disturb what it times."""
        self.write("/init", "#!/bin/sh -e\nexport PATH=/usr/sbin:/usr/bin:/bin\n"
                            "mount -t devtmpfs dev /dev\nmount -t proc proc /proc\nmount -t sysfs sys /sys\n"
                   + "".join(f"insmod /modules/{name}\n" for name in self.modules) + script)
        output("sh", "-c", "find . | bin/cpio -o -H newc -R 0:0 >../initrd", cwd=self.root)
        try:
            output("qemu-system-x86_64", "-accel", "tcg", "-icount", "shift=3,sleep=off", "-m", "512",
                   "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "file:console",
                   "-serial", "file:ttyS1", "-kernel", self.kernel, "-initrd", "initrd",
                   "-append", "console=ttyS0 quiet panic=-1 mitigations=off", cwd=self.folder,
                   timeout=5 * PATIENCE)
        finally:
            print((self.folder / "console").read_text(errors="replace"))
        return (self.folder / "ttyS1").read_text()
