"""The status page, in headless Chromium, against the real daemon."""

import http.server
import json
import re
import shlex
import signal
import threading
from datetime import datetime, timedelta, timezone
from urllib.parse import quote

import pytest

from browser import Browser, Tab
from harness import FLIP, SLOW, TINY_THROUGHPUT, gpu, gpu_id, write_files
from nodes import HGX, address, amd_card, h100s, hgx, nvlinks, nvml, rocm
from ports import Adapter, ports_of

MARKUP = "<img src=x onerror=alert(1)><b id=made>&amp;"
COLOURED = ".healthy, .degraded, .unknown, .unhealthy, .paused"


@pytest.fixture(scope="module")
def browser():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def visit(browser):
    """Opens the page. It may ask nothing of anywhere else, and its console may show only the requests
    that the test made fail."""
    tabs = []

    def visit(port, path="/", failing=False, **size):
        tab = Tab(browser, f"http://127.0.0.1:{port}{path}", **size)
        tabs.append((tab, failing))
        tab.wait(lambda: tab.texts(".events"), "the first answer")
        return tab

    yield visit
    seen = [(tab.url, tab.requests(), tab.errors(), failing) for tab, failing in tabs]
    for tab, _ in tabs:
        tab.close()
    for home, requests, errors, failing in seen:
        assert requests and [url for url in requests if not url.startswith(home)] == []
        assert [error for error in errors
                if not failing or error.get("entry", {}).get("source") != "network"] == []


def device(number):
    return f'.device[data-key="{gpu_id(number)}"]'


def headline(tab):
    return tab.texts(".headline")[0]


def refresh_until(tab, condition, what):
    """Sooner than the page's own timer, and without scrolling or moving the focus."""
    def look():
        tab.each("#refresh", "e.click()")
        return condition()
    tab.wait(look, what)


def refresh_until_silent(tab, cause):
    """A poll that was under way when the trouble began may give another cause first."""
    refresh_until(tab, lambda: any(cause in text for text in tab.texts(".verdict .summary")), cause)
    assert headline(tab) == "gpuwatchd is not answering"


def readings(tab, count):
    """What the speed plot says of its first points, by the keyboard alone."""
    tab.each("figure:first-child .slider", "e.focus()")
    found = []
    for key in ["Home"] + ["ArrowRight"] * (count - 1):
        tab.press(key)
        found += tab.texts("figure:first-child .reading")
    return found


def polls(tab):
    return sum("v1/report" in url for url in tab.requests())


def scrolls_sideways(tab, width):
    """A card clips what is too wide for it, which the page's own width would not show."""
    return (tab.evaluate("document.documentElement.scrollWidth") > width
            or any(tab.each(".card", "e.scrollWidth > e.clientWidth")))


def luminance(colour):
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def least_contrast(tab):
    """WCAG's ratio, over the text on the devices that have a colour of their own."""
    pairs = tab.each(".device:not(.healthy) :is(.badge, .dim, .code, .message)",
                     "[getComputedStyle(e).color, getComputedStyle(e.closest('.device')).backgroundColor]")
    return min((light + 0.05) / (dark + 0.05)
               for dark, light in (sorted(map(luminance, pair)) for pair in pairs))


def test_a_healthy_device_has_its_figures_and_plots_and_what_is_unknown_is_not_zero(machine, visit):
    h100s(machine, 1, temperature=47, power=None, ecc=[0, 0])
    daemon = machine.start({"probe.throughput.interval": "10ms", "probe.throughput.size": 128,
                            "probe.throughput.iterations": 3, "health.baseline_samples": 3,
                            "health.slow_percent": 99})
    daemon.wait_device(lambda d: d["probes"].get("throughput", {}).get("values", {}).get("baseline_ratio")
                       and d["telemetry"]["temperature_celsius"])
    daemon.control("PUT", "/v1/holds/job-7?ttl=150m")
    speeds = [result["values"] for result in reversed(daemon.history(0, "probe=throughput"))
              if result["outcome"] == "pass"]

    tab = visit(daemon.port)
    assert (headline(tab), tab.texts(".summary")) == ("Healthy", ["1 of 1 device healthy"])
    assert tab.evaluate("document.title").startswith("healthy")
    assert tab.texts(".status .badge, .activity .main") == ["healthy", "held by job-7"]
    assert tab.texts(".holds li > *")[:3] == ["hold job-7", "whole node", "ends in 2h 29m"]
    assert tab.texts(".temperature .lines > *") == ["47 °C", ""]

    tab.wait(lambda: len(tab.texts(".row .plot")) == 2, "the small plots")
    tab.click(f"{device(0)} .identity")
    facts = dict(zip(tab.texts(".facts dt"), tab.texts(".facts dd")))
    assert (facts["PCI address"], facts["Uncorrected errors"], "Power" in facts) == (address(0), "0", False)
    assert tab.texts(".results b") == ["correctness", "throughput"]

    plotted = [float(reading.split()[0]) for reading in readings(tab, len(speeds))]
    assert plotted == pytest.approx([values["gflops"] for values in speeds], rel=0.01)
    assert tab.texts("figure:last-child .reading")[0].startswith("47 °C at ")
    [line], [dots], [baseline] = (tab.each(f"figure:first-child path.{name}", "e.getAttribute('d')")
                                  for name in ("line", "dots", "baseline"))
    places = sorted((float(x), float(y)) for x, y in re.findall(r"([\d.]+) ([\d.]+)", line + dots))
    heights = [100 - y for _, y in places] + [100 - float(re.search(r" ([\d.]+)", baseline)[1])]
    gflops = [values["gflops"] for values in speeds] + [speeds[-1]["baseline_gflops"]]
    in_order = [height for _, height in sorted(zip(gflops, heights, strict=True))]
    assert in_order == sorted(in_order) and in_order[0] < in_order[-1]

    asked = polls(tab)
    refresh_until(tab, lambda: polls(tab) > asked + 2, "more polls")
    assert sum("/history" in url for url in tab.requests()) == 1  # since no result is new

    machine.fake(gpu(fault=FLIP))
    daemon.control("DELETE", "/v1/holds/job-7")
    daemon.wait_device(lambda d: d["probes"]["throughput"]["outcome"] == "fail")
    refresh_until(tab, lambda: tab.texts("figure .failed"), "the failure's mark")
    assert len(tab.texts("figure path.baseline")) == 1


def test_faults_come_first_with_commands_that_work_in_dark_and_on_a_phone(machine, visit):
    h100s(machine, 5)
    machine.fake(gpu(0), gpu(1), gpu(2, fault=FLIP), gpu(3))
    machine.vendor(nvml=[nvml(0), nvml(1, throttle=0x40, max_clocks=[3960]), nvml(2), nvml(3, action=1),
                         nvml(4)])
    daemon = machine.start({**SLOW, "devices.expect": 6, "telemetry.interval": "200ms"})
    for number, code in ((1, "throttled"), (2, "wrong_result"), (3, "reset_required"), (4, "no_runtime")):
        daemon.wait_reason(code, number)
    daemon.wait_status("healthy", 0)
    daemon.wait_status("degraded", 1)
    daemon.control("PUT", "/v1/holds/still")  # so that nothing changes while the two are compared
    fault = daemon.wait_reason("wrong_result", 2)

    tab = visit(daemon.port)
    assert (headline(tab), tab.texts(".verdict .code")) == ("Unhealthy", ["too_few_devices"])
    assert tab.texts(".index") == ["#2", "#3", "#4", "#1", "#0"]
    assert tab.texts(".status .badge") == ["unhealthy", "unhealthy", "unknown", "degraded", "healthy"]
    assert len(set(tab.each(".map .icon", "e.innerHTML"))) == 4  # shapes, for those who see no colour
    assert tab.texts(f"{device(2)} .cause .message") == [fault["message"]]
    assert tab.texts(f"{device(4)} :is(.check, .speed) .main") == ["–", "–"]
    assert f" && nvidia-smi --gpu-reset -i {address(3)} && " in tab.texts(f"{device(3)} .command")[1]
    tab.click(".more")
    superseded = ("suspect_result", "cleared")
    assert tab.texts(".events .message") == [
        "replaced by wrong_result" if (event["code"], event["class"]) == superseded else event["message"]
        for event in daemon.events() if event["source"] != "hold"]
    assert set(tab.each(".events .what:has(.healthy)", "e.textContent")) == {"healthy"}

    tab.click(f'[data-show="{gpu_id(2)}"]')
    assert tab.texts(".replay .command") == [fault["evidence"]["replay"]]
    for scheme, is_dark in (("light", False), ("dark", True)):
        tab.prefer(scheme)
        assert (luminance(tab.each("body", "getComputedStyle(e).backgroundColor")[0]) < 0.1) == is_dark
        assert least_contrast(tab) >= 4.5
    for width in (1280, 800, 320):
        tab.resize(width, 700)
        assert not scrolls_sideways(tab, width)

    commands = [shlex.split(part) for text in tab.texts(".next .command") for part in text.split("&&")]
    ours = [command[1:] for command in commands if command[0] == "gpuwatchctl"]
    assert [command[0] for command in ours] == [
        "jobs", "report", "clear", "jobs", "pause", "resume", "clear", "doctor", "devices"]
    for command in ours:
        assert machine.ctl(*command).returncode == (1 if command == ["doctor"] else 0), command


def test_a_devices_details_have_its_links_fabric_fan_and_firmware_as_text(machine, visit):
    hgx(machine, 2, part_number="<b id=made>")
    daemon = machine.start({**SLOW, "telemetry.interval": "100ms"})
    daemon.wait_device(lambda d: d["status"] == "healthy" and d["links"], 1)
    machine.vendor(nvml=[nvml(0, **{**HGX, "fabric": [3, 999, 0, 0, 1]}, links=nvlinks()),
                         nvml(1, **HGX, links=nvlinks(17, link3={161: 2}))])
    daemon.wait_reason("fabric_error", 0)
    daemon.wait_reason("link_down", 1)

    def facts(number):
        tab.click(f"{device(number)} .identity")
        return dict(zip(*(tab.texts(f"{device(number)} .facts {part}") for part in ("dt", "dd"))))

    tab = visit(daemon.port, width=320)
    assert facts(0).items() >= {"Fabric": "failed with error 999", "Links": "NVLink: 18 up"}.items()
    assert facts(1).items() >= {"Fabric": "joined clique 7", "Links": "NVLink: 17 up, 1 down", "Fan": "40 %",
                                "VBIOS": HGX["vbios"], "Part number": "<b id=made>"}.items()
    assert tab.texts(".links li > *") == tab.texts(".reason .links li > *") == [
        "NVLink 3", "up", "replays: 2", "NVLink 17", "down", ""]
    assert "nvidia-fabricmanager" in tab.texts(f"{device(0)} .command")[0]
    assert tab.texts("#made") == [] and not scrolls_sideways(tab, 320)


def test_a_port_that_is_down_is_named_in_the_verdict_and_among_the_ports(machine, visit):
    machine.fake(gpu())
    Adapter(machine, "mlx5_0")
    second = Adapter(machine, "mlx5_1", "0000:41:00.0")
    daemon = machine.start({**SLOW, "telemetry.interval": "100ms"})
    daemon.wait(lambda: len(ports_of(daemon)) == 2, "the ports")
    second.go_down()
    daemon.wait_node("unhealthy", "link_down")

    tab = visit(daemon.port, width=320)
    assert "port mlx5_1/1 is down" in tab.texts(".verdict .message")[0]
    assert tab.texts(".verdict .command") == ["gpuwatchctl ports"]
    counts = "port_rcv_errors: 14, excessive_buffer_overrun_errors: 15 (its maximum)"
    assert tab.texts(".ports li > *") == ["mlx5_0/1 ", "healthy", "400 Gb/s", counts, "mlx5_1/1 0000:41:00.0",
                                          "unhealthy", "down", f"link_down, {counts}"]
    assert not scrolls_sideways(tab, 320)


def test_markup_from_a_driver_and_an_operator_stays_text_on_an_amd_node(machine, visit):
    amd_card(machine, "0000:03:00.0")
    rocm(machine, [(0, 3, 0, 7, 304)], board=MARKUP)
    daemon = machine.start({**SLOW, "command.site.run": "false", "command.site.devices": "none",
                            "command.site.interval": "1h"})
    daemon.wait_device(lambda d: d["status"] == "healthy" and d["telemetry"]["hotspot_temperature_celsius"])
    daemon.control("POST", "/v1/runs?probes=site&wait=30s")
    reason = MARKUP + "w" * 140
    assert daemon.control("PUT", f"/v1/pause?reason={quote(reason)}").status == 200

    tab = visit(daemon.port, width=320)
    assert tab.texts(".identity .main") == [MARKUP]
    assert tab.texts(".holds span.message, .activity .message, .verdict .paused .message") == [reason] * 3
    assert MARKUP in tab.texts(".events .message")[0]
    assert tab.texts(".node-probes :is(b, .badge)") == ["site", "fail"]
    assert tab.texts(".temperature .dim")[0].startswith("41 °C ")  # its only sensor is the hotspot's
    assert tab.texts("img, #made") == []
    assert not scrolls_sideways(tab, 320)


def test_it_refreshes_itself_in_place_labels_a_drill_and_rests_while_hidden(machine, visit):
    h100s(machine, 2)
    daemon = machine.start(SLOW)
    daemon.wait_node("healthy")
    hidden, tab = visit(daemon.port), visit(daemon.port, height=300)
    hidden.wait(lambda: "healthy" not in hidden.evaluate("document.title"), "a title that claims nothing")
    asked = polls(hidden)

    tab.click(f"{device(1)} button")
    tab.each(f"{device(1)} .identity code", "getSelection().selectAllChildren(e)")
    tab.evaluate("scrollTo(0, 40)")
    assert daemon.control("POST", "/v1/drill?devices=1&ttl=10m").status == 200
    tab.wait(lambda: headline(tab) == "Unhealthy", "the page's own refresh")
    assert tab.texts(".index") == ["#1", "#0"]
    assert tab.evaluate("[scrollY, String(getSelection())]") == [40, gpu_id(1)]
    assert tab.each(".details, :focus", "e.closest('.device').dataset.key") == [gpu_id(1)] * 2
    assert tab.each(".drill", "e.closest('.device')?.dataset.key") == [None, gpu_id(1)]
    assert "testing alerts on #1." in tab.texts(".drill-note")[0]

    assert (polls(hidden), hidden.texts(COLOURED)) == (asked, [])  # its timer would have fired first
    hidden.show()
    hidden.wait(lambda: headline(hidden) == "Unhealthy", "a refresh on coming back")
    assert machine.ctl(*shlex.split(hidden.texts(".command")[0])[1:]).returncode == 0
    daemon.wait_node("healthy")


def test_a_daemon_that_freezes_or_stops_leaves_nothing_green(machine, visit):
    machine.fake(gpu())
    daemon = machine.start(SLOW)
    daemon.wait_node("healthy")
    tab = visit(daemon.port, failing=True)
    green_icon = tab.each("#icon", "e.href")

    def assert_silent(cause):
        refresh_until_silent(tab, cause)
        assert (tab.texts(COLOURED), tab.texts(".status .badge")) == ([], ["was healthy"])
        assert tab.evaluate("document.title").startswith("no answer")
        assert tab.each("#icon", "e.href") != green_icon

    daemon.process.send_signal(signal.SIGSTOP)
    try:
        assert_silent("No reply came")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    refresh_until(tab, lambda: headline(tab) == "Healthy", "the recovery")
    daemon.stop()
    assert_silent("The connection failed")


@pytest.fixture
def proxy():
    """Serves its `daemon` under /node7/, and answers 502 for the paths that start with `broken`. It lets
    `edit(path, document)` change the daemon's JSON."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.removeprefix("/node7")
            if path.startswith(server.broken):
                return self.send_error(502)
            reply = server.daemon.request("GET", path, headers={"Accept": self.headers["Accept"]})
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            is_edited = server.edit and path.startswith("/v1/")
            self.wfile.write(json.dumps(server.edit(path, reply.json)).encode() if is_edited else reply.body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.broken, server.edit = (), None
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_80_devices_stay_light_behind_a_proxy_and_the_verdict_outlives_the_history(machine, proxy, visit):
    machine.fake(gpu(hidden=True))
    for number in range(80):
        machine.add_pci(address(number))
    proxy.daemon = machine.start(SLOW)
    proxy.daemon.wait_ready()

    def plotted():
        return set(re.findall(r"devices/(\S+)/temperatures", "\n".join(tab.requests())))

    tab = visit(proxy.server_port, "/node7/", failing=True)
    assert len(tab.texts(".device")) == 80
    assert tab.evaluate("document.querySelectorAll('*').length") < 5000
    last = quote(proxy.daemon.devices()[-1]["id"])
    tab.wait(plotted, "the first devices' plots")
    tab.click(".map button:last-child")
    tab.wait(lambda: last in plotted(), "the last device's plots")
    assert len(plotted()) < 30 and tab.errors() == []

    proxy.broken = ("/v1/report",)
    refresh_until(tab, lambda: "cannot be read" in tab.texts(".events")[0], "the events to go")
    assert (headline(tab), len(tab.texts(".device"))) == ("Unknown", 80)
    proxy.broken = ("/",)
    refresh_until_silent(tab, "HTTP 502")
    assert 0 <= tab.each(".verdict", "e.getBoundingClientRect().top")[0] < 20 < tab.evaluate("scrollY")


def test_a_busy_held_or_paused_gpu_says_by_whom_or_why_and_a_pause_is_not_green(machine, visit):
    h100s(machine, 3)
    settings = {**SLOW, "telemetry.interval": "100ms"}
    daemon = machine.start(settings)
    daemon.wait_node("healthy")
    write_files(machine.procfs, {"4242/comm": "secret_model"})
    machine.vendor(nvml=[nvml(0, processes=[4242]), nvml(1), nvml(2)])
    daemon.wait_device(lambda d: d["activity"] == "busy" and d["jobs"])
    machine.ctl("hold", "slurm-7", "--devices", 1, "--reason", "training")
    machine.ctl("pause", "--devices", 2, "--reason", "Xid 48")

    tab = visit(daemon.port)
    assert tab.texts(".activity .lines > *") == [
        "busy", "process 4242", "held by slurm-7", "training", "paused", "Xid 48"]
    assert tab.texts(".holds b") == ["pause", "hold slurm-7", "process 4242"]
    assert "secret_model" not in tab.texts("body")[0]
    assert (headline(tab), tab.texts(f"{device(2)} .badge")) == ("Partly paused", ["was healthy"])
    assert tab.each(f".verdict.healthy, {device(2)}.healthy, {device(2)} .healthy", "1") == []
    assert tab.evaluate("document.title").startswith("paused")
    [resume] = tab.texts(".verdict .command")
    assert machine.ctl(*shlex.split(resume)[1:]).stdout == f"resumed {gpu_id(2)}\n"

    machine.ctl("pause")
    daemon.stop()
    daemon = machine.start(settings)
    daemon.wait_ready()
    tab = visit(daemon.port)
    assert "The whole node" in tab.texts(".verdict .paused .cause")[0]
    assert tab.texts(".sources:not(.warnings)") == [] and tab.texts(".verdict.healthy") == []


def test_the_plots_share_a_span_leave_gaps_open_and_are_read_by_key_or_finger(machine, proxy, visit):
    """The proxy stands in for six hours of history."""
    h100s(machine, 1)
    proxy.daemon = machine.start(SLOW)
    proxy.daemon.wait_node("healthy")
    now = datetime.now(timezone.utc)
    measured = [0, 15, 30, 180, 330, 345, 360]  # minutes ago; a job had the GPU in between

    def edit(path, document):
        if "/history" in path:
            return {"results": [{"outcome": "pass", "values": {"gflops": 50000 + 10 * back},
                                 "finished_at": (now - timedelta(minutes=back)).isoformat()}
                                for back in measured]}
        if "/temperatures" in path:
            return {"samples": [{"at": (now - timedelta(minutes=back)).isoformat(), "celsius": 40 + back}
                                for back in range(35, -1, -1)]}
        return document
    proxy.edit = edit

    tab = visit(proxy.server_port, "/node7/", width=360)
    tab.wait(lambda: len(tab.texts(".row .plot")) == 2, "the small plots")
    while not tab.each(".index:focus", "1"):
        tab.press("Tab", 9)
    tab.press("Enter", 13, text="\r")
    [line], [dots] = (tab.each(f"figure:first-child .{name}", "e.getAttribute('d')")
                      for name in ("line", "dots"))
    assert (re.sub("[^ML]", "", line), dots.count("M")) == ("MLLMLL", 1)
    first, second = tab.texts(".x-axis")
    assert first == second and f"{now - timedelta(hours=6):%T}" in first
    assert len(set(tab.each(".slider", "e.getBoundingClientRect().width"))) == 1

    tab.press("Tab", 9)
    for key, expected in [("ArrowLeft", [("50.1 TFLOP/s", 15), ("55 °C", 15)]),
                          ("Home", [("53.6 TFLOP/s", 360), ("not measured", 360)])]:
        tab.press(key)
        shown = tab.texts(".reading")
        assert shown == tab.each(".slider", "e.getAttribute('aria-valuetext')")
        for text, (figure, back) in zip(shown, expected, strict=True):
            assert text.startswith(figure) and text.endswith(f"{now - timedelta(minutes=back):%T}")
    tab.touch("figure:first-child .slider", 0.5)
    tab.wait(lambda: tab.texts(".reading")[0].startswith("51.8 TFLOP/s"), "the touched point")
    assert not scrolls_sideways(tab, 360)


def test_a_fault_has_its_address_suspect_jobs_and_whole_repair_and_a_missing_gpu_looks_gone(machine, visit):
    cards = h100s(machine, 2)
    daemon = machine.start({**TINY_THROUGHPUT, "telemetry.interval": "100ms", "devices.rescan": "100ms",
                            "probe.correctness.interval": "300ms"})
    for index in (0, 1):
        daemon.wait_device(lambda d: d["probes"].get("throughput", {}).get("outcome") == "pass", index)
    machine.ctl("hold", "slurm-7", "--devices", 0)
    machine.fake(gpu(0, fault=FLIP))
    machine.vendor(nvml=[nvml(0)])
    cards[1].unlink()
    daemon.wait_reason("missing", 1)
    machine.ctl("release", "slurm-7")
    for code in ("wrong_result", "stale"):
        daemon.wait_reason(code)

    tab = visit(daemon.port, width=360, height=640, failing=True)
    assert f"#0 at {address(0)}" in tab.texts(".summary")[0]
    assert tab.texts(".pci") == [address(0), address(1)]
    assert tab.each(f"{device(0)} .pci", "e.getBoundingClientRect().bottom")[0] < 640
    assert tab.texts(f"{device(1)} :is(.activity, .speed, .temperature) .main") == ["missing", "–", "–"]
    assert re.fullmatch(r"\S+ GFLOP/s \w+ ago", tab.texts(f"{device(1)} .speed .dim")[0])

    assert tab.texts(f'{device(0)} [data-key="wrong_result"] .suspects li b') == ["slurm-7"]
    assert tab.texts(f"{device(0)} .minor .code") == ["stale"]
    status = machine.ctl("status").stdout  # the terminal keeps the same rules
    assert re.search(r"unhealthy +missing .* - +- +missing\n", status) and "keep an eye" not in status
    assert [step.split()[0] for step in tab.texts(f"{device(0)} .next:not(.suspects) li")] == [
        "Tell", "Drain", "Write", "Replace", "If"]
    tab.each(f"{device(0)} .index", "e.focus()")
    tab.press("Tab", 9)
    assert "slurm-7" in machine.ctl(*shlex.split(tab.evaluate("String(getSelection())"))[1:]).stdout

    def focus_is_clear():
        [banner], [focused] = (tab.each(part, "e.getBoundingClientRect().toJSON()")
                               for part in (".verdict", ":focus"))
        return banner["bottom"] <= focused["top"] < 640 and banner["top"] >= 0 and banner["height"] < 100

    tab.each(":focus", "e.scrollIntoView()")
    daemon.stop()
    refresh_until_silent(tab, "The connection failed")
    assert focus_is_clear() and tab.each(".verdict .summary", "e.getBoundingClientRect().height")[0] > 0
    tab.press("Tab", 9, modifiers=8)  # with Shift
    assert focus_is_clear()
