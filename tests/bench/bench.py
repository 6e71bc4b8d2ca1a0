"""What the benchmark scripts share."""

import tempfile

from harness import Machine


def show(what, figure, target, met):
    print(f"{what:52}{figure:>10}   target {target}: {'met' if met else 'MISSED'}", flush=True)


def run(main, parent=None):
    """Calls it with a machine whose PoCL may use every core."""
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        machine = Machine(folder)
        del machine.env["POCL_MAX_PTHREAD_COUNT"]
        try:
            main(machine)
        finally:
            machine.close()
