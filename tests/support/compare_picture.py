"""Takes docs/compare.png: the top of compare's page for a made-up delivery. Needs Chromium and pngquant."""

import subprocess
import sys
import tempfile
from pathlib import Path

from browser import Browser, Tab
from delivery import gpuwatchctl, sample_delivery, save
from harness import SOURCE

SHOWN = {"throughput": ["gflops"], "precision": ["bf16"], "bandwidth": ["triad_gb_per_second"],
         "transfer": ["host_to_device_gb_per_second"], "gemm": ["library_gflops"]}
WIDTH = 1132


def photograph(browser: Browser, page: Path) -> bytes:
    tab = Tab(browser, page.as_uri(), width=WIDTH)
    tab.call("Emulation.setScrollbarsHidden", hidden=True)
    tab.wait(lambda: tab.texts("h2:last-of-type"), "the page")
    bottoms = tab.each("figure", "e.getBoundingClientRect().bottom")
    tab.resize(WIDTH, round(bottoms[-1]) + 16)
    return tab.screenshot()


def main(output: Path = SOURCE / "docs/compare.png") -> None:
    with tempfile.TemporaryDirectory(prefix="gpuwatch-") as folder:
        page = Path(folder) / "delivery.html"
        gpuwatchctl("compare", save(Path(folder), sample_delivery(SHOWN)), "--output", page)
        browser = Browser()
        try:
            picture = photograph(browser, page)
        finally:
            browser.close()
    smaller = subprocess.run(["pngquant", "--nofs", "-"], input=picture, stdout=subprocess.PIPE, check=True)
    Path(output).write_bytes(smaller.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
