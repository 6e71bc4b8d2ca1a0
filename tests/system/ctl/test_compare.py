"""gpuwatchctl compare, on made-up deliveries and on real reports of this release and the last.

tests/unit/ctl/test_compare.c measures its statistics."""

import copy
import csv
import json
import re

import pytest

from delivery import MODEL, ONE_RATE, gpuwatchctl, report, sample_delivery, save
from harness import SOURCE, TINY_THROUGHPUT, gpu, strict_json
from terminal import on_terminal

# Written by commit d15a80a with two fake GPUs: gpuwatchd --once correctness throughput bandwidth transfer
# allreduce --output report.json. Never regenerate it.
RELEASED = SOURCE / "tests/fixtures/released/report.json"
HOSTILE = '=cmd("x") | <b>*a*</b> \x1b[31m,n[1-9]'


def compare(*arguments, code):
    """By host, or else by file."""
    done = gpuwatchctl("compare", "--json", *arguments)
    assert done.returncode == code, done.stdout + done.stderr
    return {node["host"] or node["file"]: node for node in strict_json(done.stdout)["nodes"]}


def found(nodes):
    """Of each node that has a reason: its verdict, and then the codes."""
    return {name: " ".join([node["verdict"], *(reason["code"] for reason in node["reasons"])])
            for name, node in nodes.items() if node["reasons"]}


def even(count, **options):
    return [report(f"n{n}", **options) for n in range(1, count + 1)]


def at(share):
    return lambda *_: share


def test_a_delivery_in_each_format(machine, tmp_path):
    folder = save(tmp_path / "reports", sample_delivery())
    assert max(map(len, on_terminal(machine, "compare", folder, columns=80).splitlines())) <= 80
    done = gpuwatchctl("compare", folder, "--output", folder / "result.json")
    assert done.returncode == 1
    assert done.stdout.splitlines()[-3:] == ["64 nodes: 3 rejected, 1 incomplete, 60 accepted",
                                             "Send back: gpu[017,042,055]", "Test again: gpu009"]
    result = strict_json((folder / "result.json").read_text())
    nodes = {node["host"]: node for node in result["nodes"]}
    assert found(nodes) == {"gpu017": "reject slow", "gpu042": "reject slow odd_link_width",
                            "gpu055": "reject slow", "gpu009": "incomplete unlike_run",
                            "gpu023": "accept odd_vbios"}
    assert list(nodes)[:5] == ["gpu017", "gpu042", "gpu055", "gpu009", "gpu001"]
    [slow] = nodes["gpu055"]["reasons"]
    assert (slow["device"], slow["index"], slow["serial"]) == ("GPU-gpu055-0", 0, "1653205500")
    assert {each["rate"].split(".")[0] for each in slow["rates"]} == {"bandwidth"}
    assert result["hosts"]["accept"] == "gpu[001-008,010-016,018-041,043-054,056-064]"
    assert [(each["fact"], each["values"][1]["hosts"]) for each in result["differences"]] == [
        ("PCIe link width", "gpu042"), ("VBIOS", "gpu023")]
    # Its own earlier result is no report.
    assert gpuwatchctl("compare", folder, "--output", folder / "result.json").stdout == done.stdout
    (folder / "result.json").unlink()

    done = gpuwatchctl("compare", folder, "--list", "reject", "--output", tmp_path / "out.csv")
    assert (done.returncode, done.stdout) == (1, "gpu[017,042,055]\n")
    rows = list(csv.DictReader((tmp_path / "out.csv").open(newline="")))
    assert len(rows) == 65 and [rows[2][key] for key in ("host", "verdict", "index", "code")] == [
        "gpu042", "reject", "6", "odd_link_width"]
    gpuwatchctl("compare", folder, "--output", tmp_path / "out.md")
    markdown = (tmp_path / "out.md").read_text()
    assert "Send back: `gpu[017,042,055]`" in markdown and "| gpu017 | reject | 3 | 1653201703 |" in markdown


@pytest.mark.parametrize("nodes, gpus, judged", [(2, 8, False), (4, 1, False), (3, 2, True), (5, 1, True)])
def test_it_needs_five_results_from_three_nodes(tmp_path, nodes, gpus, judged):
    reports = even(nodes, gpus=gpus, rates=ONE_RATE)
    reports[0] = report("n1", gpus, at(0.3), ONE_RATE)
    result = compare(save(tmp_path, reports), code=1 if judged else 2)
    assert found(result) == ({"n1": "reject" + " slow" * gpus} if judged else
                             dict.fromkeys(result, "incomplete too_few"))
    assert judged or "at least 5 from 3 nodes" in result["n1"]["reasons"][0]["message"]


@pytest.mark.parametrize("slow", [5, 8])
def test_where_half_or_more_are_slow_none_of_those_is_accepted(tmp_path, slow):
    reports = [report(f"n{n}", 2, at(0.6 if n < slow else 1), ONE_RATE) for n in range(10)]
    done = gpuwatchctl("compare", save(tmp_path, reports), "--list", "accept")
    assert done.returncode != 0 and done.stdout == f"n[{slow}-9]\n"


def test_the_tolerance_is_the_least_that_counts_as_slow(tmp_path):
    save(tmp_path, even(63, rates=ONE_RATE) + [report("n64", 8, at(0.93), ONE_RATE)])
    assert found(compare(tmp_path, code=0)) == {}
    assert list(found(compare(tmp_path, "--tolerance", "5%", code=1))) == ["n64"]


def test_only_like_runs_on_one_model_are_compared_and_the_odd_node_is_named(tmp_path):
    reports = even(20) + [report(f"a{n}", speed=at(0.4), model="NVIDIA A100") for n in range(5)]
    reports[0] = report("n1", gpus=7)
    for device in reports[1]["devices"]:
        device["driver"] = "550.54.15"
    reports[2]["devices"][4]["vbios"] = "96.00.74.00.0D"
    reports[3]["devices"][1]["probes"]["throughput"]["values"].update(size=1024, gflops=900)
    reports[4]["devices"][2]["probes"]["bandwidth"]["backend"] = "cuda"
    del reports[5]["devices"][7]["probes"]["gemm"]
    for n, each in enumerate(reports[:20]):
        each["devices"][0]["telemetry"]["pcie_lanes"] = 8  # by design
        each["devices"][1]["links"] = [{"state": "up"}, {"state": "down" if n == 7 else "up"}]
        each["devices"][0]["probes"]["gemm"]["values"]["library"] = "CLBlast" if n == 8 else "cuBLASLt"
    for device in reports[6]["devices"]:
        device["probes"] = {}
    reports[6]["probes"] = {}

    nodes = compare(save(tmp_path, reports), code=1)
    assert found(nodes) == {
        "n1": "reject odd_gpu_count", "n2": "accept odd_driver", "n3": "accept odd_vbios",
        "n4": "incomplete unlike_run", "n5": "incomplete unlike_run", "n6": "incomplete not_measured",
        "n7": "incomplete not_measured", "n8": "reject odd_link_count", "n9": "incomplete unlike_run"}
    said = {name: (node["reasons"][0]["index"], node["reasons"][0]["message"])
            for name, node in nodes.items() if node["reasons"]}
    assert said["n1"] == (None, "its GPU count is 7, but 8 on 19 of the 20 nodes")
    assert said["n3"] == (4, "its VBIOS is 96.00.74.00.0D, but 96.00.89.00.01 on 19 of the 20 nodes")
    assert said["n4"] == (1, "throughput.gflops cannot be compared: it was 900.0 GFLOP/s with size 1024, "
                             "and most nodes' is 41000 GFLOP/s with size 4096")
    assert "with library CLBlast" in said["n9"][1]


def test_hardware_that_is_wholly_missing_or_missing_on_many_nodes_is_not_accepted(tmp_path):
    reports = even(10, rates=ONE_RATE)
    for n, each in enumerate(reports, 1):
        each["ports"] = [] if n == 1 else [{"state": "up"}]
        for device in each["devices"]:
            device["links"] = [{"state": "up"}]
        each["devices"][0]["telemetry"]["pcie_lanes"] = 8 if n > 6 else 16
    reports[1]["devices"][3]["links"] = []
    reports[2]["devices"][3].update(status="unmonitored", probes={})
    assert found(compare(save(tmp_path, reports), code=1)) == {
        "n1": "reject odd_port_count", "n2": "reject odd_link_count", "n3": "incomplete not_measured",
        **{f"n{n}": "incomplete odd_link_width" for n in range(7, 11)}}


def test_a_host_is_not_accepted_on_an_older_report_or_beside_an_unreadable_one(tmp_path):
    save(tmp_path, even(8, rates=ONE_RATE))
    later = report("n1", gpus=0)
    later["acceptance"] = {"verdict": "no_go", "finished_at": "2026-03-03T00:00:00Z"}
    (tmp_path / "later.json").write_text(json.dumps(later))
    (tmp_path / "n2.json").rename(tmp_path / "first.json")
    (tmp_path / "n2.json").touch()
    done = gpuwatchctl("compare", "--json", tmp_path, "--expect", "n[1-8]")
    assert json.loads(done.stdout)["hosts"] == {"reject": "n1", "incomplete": "n2", "accept": "n[3-8]"}


def test_a_slot_that_copies_slowly_in_every_node_is_compared_with_the_same_slot(tmp_path):
    def speed_of(node):
        narrow = {0: 0.25 if node == 1 else 0.5, 5: 0.5 if node == 2 else 1}
        return lambda gpu, probe, rate: narrow.get(gpu, 1) if probe == "transfer" else 1
    save(tmp_path, [report(f"n{n}", speed=speed_of(n)) for n in range(1, 9)])
    nodes = compare(tmp_path, "--write-minimums", tmp_path / "floors", code=1)
    assert found(nodes) == {"n1": "reject slow", "n2": "reject slow"}
    assert [nodes[name]["reasons"][0]["index"] for name in ("n1", "n2")] == [0, 5]
    floor = re.search(r"host_to_device_gb_per_second = (\S+)", (tmp_path / "floors").read_text())[1]
    assert 0.8 < float(floor) / (55 / 2) <= 0.9


def test_a_nodes_own_verdict_stands(tmp_path):
    reports = even(8, rates=ONE_RATE)
    xid = {"device": "GPU-n1-2", "code": "reset_required", "message": "Xid 48"}
    gaps = [{"device": f"GPU-n2-{n}", "probe": "precision", "message": "bf16"} for n in range(8)]
    reports[0]["acceptance"] = {"verdict": "no_go", "findings": [xid]}
    reports[1]["acceptance"] = {"verdict": "unknown", "untested": gaps}
    reports[2]["acceptance"] = {"verdict": "go", "untested": gaps}
    reports[3]["acceptance"] = {"verdict": "no_go"}
    # As the first release wrote them.
    reports[4]["devices"][0]["reasons"] = [{"code": "below_minimum", "message": "too slow"}]
    reports[5]["devices"][0]["probes"]["memory"] = {"outcome": "fail"}
    reports[6]["status"] = "unknown"
    reports[7]["devices"][0]["reasons"] = [{"code": "not_probed"}]  # which its own run did not need
    nodes = compare(save(tmp_path, reports), code=1)
    assert found(nodes) == {
        "n1": "reject reset_required", "n2": "incomplete untested", "n3": "accept untested",
        "n4": "reject no_go", "n5": "reject below_minimum", "n6": "reject probe_failed",
        "n7": "incomplete untested"}
    assert nodes["n1"]["reasons"][0]["index"] == 2


def test_a_bad_or_repeated_report_is_named_and_never_accepted(tmp_path):
    good = json.dumps(report("n9", rates=ONE_RATE), indent=2)
    bad = {
        "empty": ("", "it is empty"),
        "cut": (good[:len(good) // 2], "it is cut short"),
        "cut-in-a-list": (good[:-2] + ', "rates": [{"a": "]}', "it is cut short"),
        "twice": (good + good, "it is damaged at line"),
        "split-number": (good.replace("41000", "41 000"), "it is damaged at line"),
        "foreign": ('{"status": "healthy", "devices": []}', "not a report of gpuwatchd"),
        "list": ("[1]", "not a report of gpuwatchd"),
        "deep": ('{"a":' * 100000, "it is "),
        "text": ("host,verdict\n", "not a JSON report"),
    }
    save(tmp_path, even(6, rates=ONE_RATE))
    for name, (text, _) in bad.items():
        (tmp_path / f"{name}.json").write_text(text)
    (tmp_path / "n6.json").write_text("\ufeff" + good.replace("n9", "n6").replace("\n", "\r\n"))
    (tmp_path / "wide.json").write_text(good, "utf-16")
    (tmp_path / "folder").mkdir()
    bad.update(wide=(None, "UTF-16"), absent=(None, "No such file"))
    nodes = compare(tmp_path, tmp_path / "absent.json", tmp_path / "folder", code=2)
    for name, (_, words) in bad.items():
        node = nodes.pop(f"{tmp_path}/{name}.json")
        assert node["verdict"] == "incomplete" and words in node["reasons"][0]["message"], name
    assert found(nodes) == {f"{tmp_path}/folder": "incomplete unreadable"} and len(nodes) == 7

    # n1 was slow, and was repaired. n2's file is given twice, n7 died, and n8 left an empty file.
    before = json.dumps(report("n1", 8, at(0.5), ONE_RATE)).replace("2026-03-02", "2026-03-01")
    (tmp_path / "before.json").write_text(before)
    (tmp_path / "n8.json").touch()
    done = gpuwatchctl("compare", "--json", "--expect", "n[1-8]", "before.json", "n2.json",
                       *sorted(path.name for path in tmp_path.glob("n?.json")), cwd=tmp_path)
    result = json.loads(done.stdout)
    assert [(node["host"], node["file"], node["reasons"][0]["code"]) for node in result["nodes"][:4]] == [
        ("n1", "before.json", "repeated"), ("n2", "n2.json", "repeated"), ("n7", None, "no_report"),
        ("n8", "n8.json", "unreadable")]
    assert done.returncode == 2
    assert result["hosts"] == {"reject": "", "incomplete": "n[7-8]", "accept": "n[1-6]"}


def test_it_overwrites_no_report_and_refuses_bad_usage(tmp_path):
    save(tmp_path, even(2, rates=ONE_RATE))
    before = (tmp_path / "n1.json").read_text()
    for *flags, words in [("--output", "n1.json", "one of the reports"), ("--list", "bad", "--list takes"),
                          ("--write-minimums", "./n1.json", "one of the reports"),
                          ("--output", "no/such.html", "cannot write"), ("--tolerance", "0", "from 1 to 50"),
                          ("--expect", "n[2-1]", "bad range")]:
        done = gpuwatchctl("compare", ".", *flags, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (64, "") and words in done.stderr
    done = gpuwatchctl("compare", ".", "--write-minimums", "floors.conf", cwd=tmp_path)
    assert done.returncode == 2 and "floors.conf was not written" in done.stderr
    assert (tmp_path / "n1.json").read_text() == before and not (tmp_path / "floors.conf").exists()


def test_names_stay_text(tmp_path):
    reports = even(6, rates=ONE_RATE, model=f"{MODEL}]\n{HOSTILE}")
    reports[0] = report("n1", 8, at(0.5), ONE_RATE, f"{MODEL}]\n{HOSTILE}")
    folder = save(tmp_path / "in", reports)
    reports[0]["system"]["hostname"] = HOSTILE
    (folder / "n1.json").write_text(json.dumps(reports[0]))
    for name in ("out.csv", "out.md", "out.html"):
        done = gpuwatchctl("compare", folder, "--output", tmp_path / name, "--write-minimums", tmp_path / "f")
        assert "\x1b" not in done.stdout + (tmp_path / name).read_text()
    assert done.stdout.endswith("Send back: _cmd__x______b__a___b____31m_n_1-9_\n")
    assert next(csv.DictReader((tmp_path / "out.csv").open()))["host"].startswith("'=cmd(")
    assert r"\| \<b\>\*a\*" in (tmp_path / "out.md").read_text()
    assert "<b>*a" not in (tmp_path / "out.html").read_text()
    assert [line for line in (tmp_path / "f").read_text().splitlines() if line and line[0] != "#"] == [
        f"[{MODEL}]", "throughput.gflops = 36900 if size >= 4096 and backend = opencl"]


def copies(real, count):
    """Of a real report, under other names. The first one's first GPU has half the throughput."""
    reports = [copy.deepcopy(real) for _ in range(count)]
    for n, each in enumerate(reports, 1):
        each["system"].update(hostname=f"n{n}", node_name=None)
        for device in each["devices"]:
            device["probes"] = copy.deepcopy(real["devices"][0]["probes"])
    reports[0]["devices"][0]["probes"]["throughput"]["values"]["gflops"] /= 2
    return reports


def test_it_reads_the_last_releases_report(tmp_path):
    save(tmp_path, copies(json.loads(RELEASED.read_text()), 5), indent=2)
    assert found(compare(tmp_path, code=1)) == {"n1": "reject slow"}
    rates = json.loads(gpuwatchctl("compare", "--json", tmp_path).stdout)["rates"]
    assert len(rates) == 11 and all(rate["limit"] for rate in rates)
    assert [rate["conditions"] for rate in rates[-2:]] == [
        {"backend": "opencl", "path": "host", "size": 262144, "devices": 2, "compute_units": 1},
        {"backend": "opencl", "size": 65536, "devices": 2}]


def test_floors_learned_from_real_reports_pass_a_good_node_and_fail_a_slow_one(machine):
    settings = {**TINY_THROUGHPUT, "telemetry.interval": "off", "health.min_gflops": 0}
    machine.fake(gpu(mflops=100))
    code, real = machine.once("throughput", settings=settings)
    floors = machine.folder / "floors.conf"
    folder = save(machine.folder / "reports", copies(real, 6))
    nodes = compare(folder, "--write-minimums", floors, "--tolerance", 30, code=1)
    assert code == 0 and [name for name in nodes if nodes[name]["verdict"] != "accept"] == ["n1"]

    settings["health.minimums"] = floors
    code, again = machine.once("throughput", settings=settings)
    assert code == 0 and again["rates"][0]["minimum"] == pytest.approx(0.7 * real["rates"][0]["value"], 0.02)
    machine.fake(gpu(mflops=50))
    code, slow = machine.once("throughput", settings=settings)
    slow["system"].update(hostname="n6", node_name=None)
    assert code == 1 and "below_minimum" in found(compare(save(folder, [slow]), code=1))["n6"]
