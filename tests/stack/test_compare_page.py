"""compare's page in headless Chromium, and host lists against Slurm's own reading of them."""

import json
import subprocess

from browser import Browser, Tab
from delivery import MODEL, gpuwatchctl, report, sample_delivery, save

MARKUP = "<img src=x onerror=f()></text></svg><b id=made>"
BOX = "e.getBoundingClientRect().toJSON()"


def test_the_page_names_the_outliers_in_its_plots_and_loads_nothing(tmp_path):
    reports = sample_delivery() + [report("gpu065", speed=lambda gpu, *_: 0.03 if gpu == 1 else 1)]
    save(tmp_path, reports)
    reports[-1]["system"]["hostname"] = reports[-1]["devices"][1]["serial"] = MARKUP
    (tmp_path / "gpu065.json").write_text(json.dumps(reports[-1]))
    assert gpuwatchctl("compare", tmp_path, "--output", tmp_path / "page.html").returncode == 1
    browser = Browser()
    try:
        tab = Tab(browser, (tmp_path / "page.html").as_uri())
        tab.wait(lambda: tab.texts("h2:last-of-type") == [f"Rates of {MODEL}"], "the page")
        assert tab.texts("h1 + p.bad") == ["65 nodes: 4 rejected, 1 incomplete, 60 accepted"]
        assert tab.texts(".hosts code")[0].endswith(",gpu[017,042,055]") and MARKUP in tab.texts("td")
        assert (tab.texts("img, script, #made"), tab.requests(), tab.errors()) == ([], [tab.url], [])

        names = dict(zip(tab.texts("figcaption b"), tab.each(
            "figure", "[...e.querySelectorAll('text.slow')].map(name => name.textContent.split(',')[0])")))
        assert len(names) == 22 and names["allreduce.bus_gb_per_second (backend nccl)"] == []
        for rate, name in [("gemm.library_gflops", "gpu017 GPU 3"),
                           ("transfer.bidirectional_gb_per_second", "gpu042 GPU 6")]:
            assert names[rate] == [f"{MARKUP[:19]} GPU 1", name]

        assert set(tab.each(".table", "e.scrollWidth - e.clientWidth")[1:]) == {0}
        for width in (1280, 360):
            tab.resize(width, 740)
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            first = "figure:first-child"
            [plot], [bars] = tab.each(f"{first} > svg", BOX), tab.each(f"{first} .bars", BOX)
            ticks = dict(zip(tab.texts(f"{first} .tick"), tab.each(f"{first} .grid", f"{BOX}.x")))
            assert ticks["90%"] < bars["x"] + bars["width"] / 2 < ticks["110%"] and bars["height"] > 30
            assert ticks["70%"] < tab.each(f"{first} circle", f"{BOX}.x")[1] < ticks["90%"]
            for label in tab.each(f"{first} text.slow", BOX):
                assert plot["left"] <= label["left"] and label["right"] <= plot["right"]
    finally:
        browser.close()


def test_slurm_reads_host_lists_as_we_read_and_write_them(tmp_path):
    (tmp_path / "slurm.conf").write_text("ClusterName=test\nSlurmctldHost=localhost\n")
    (tmp_path / "empty.json").touch()

    def slurm(hosts):
        return sorted(subprocess.check_output(["scontrol", "show", "hostnames", hosts], text=True,
                                              env={"SLURM_CONF": tmp_path / "slurm.conf",
                                                   "PATH": "/usr/bin"}).split())
    for hosts in ["gpu[001-256],node7", "n[8-11]", "n[08-11,7,099-101]", "n[1-03]", "a[1,3-4],,b c",
                  "r[1-2]n[01-03]", "n[1-2][3-4]", "[9-10]", "n1-ib,n2-ib,n1.lab,n2.lab"]:
        result = json.loads(gpuwatchctl("compare", "--json", "--expect", hosts, tmp_path).stdout)
        assert sorted(node["host"] for node in result["nodes"] if node["host"]) == slurm(hosts)
        assert slurm(result["hosts"]["incomplete"]) == slurm(hosts)
