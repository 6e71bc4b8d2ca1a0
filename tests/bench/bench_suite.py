"""How long it takes to accept a node: every probe at its defaults, on two devices, with a cold cache."""

import subprocess
import time

from bench import run, show
from harness import BUILD


def main(machine):
    machine.env.update(POCL_DEVICES="pthread pthread", POCL_CACHE_DIR=str(machine.folder / "cache"))
    del machine.env["LD_LIBRARY_PATH"]  # so that the real CLBlast is found
    command = machine.command("--once", "all", settings={"probe.storage.directory": machine.folder})
    start = time.monotonic()
    done = subprocess.run(command, env=machine.env, capture_output=True, text=True)
    seconds = time.monotonic() - start
    print(done.stdout[done.stdout.find("DEVICE"):])
    assert done.returncode == 0, done.stderr
    show("--once all, two devices, cold kernel cache", f"{seconds:.0f} s", "within 180 s", seconds <= 180)


if __name__ == "__main__":
    run(main, BUILD)
