"""The status page, in headless Chromium, against the real daemon."""

import http.server
import re
import shlex
import signal
import threading
from urllib.parse import quote

import pytest

from browser import Browser, Tab
from harness import FLIP, SLOW, gpu, gpu_id
from nodes import HGX, address, amd_card, h100s, hgx, nvlinks, nvml, rocm
from ports import Adapter, ports_of

MARKUP = "<img src=x onerror=alert(1)><b id=made>&amp;"
COLOURED = ".healthy, .degraded, .unknown, .unhealthy"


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
    refresh_until(tab, lambda: any(cause in text for text in tab.texts(".verdict .cause")), cause)
    assert headline(tab) == "gpuwatchd is not answering"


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
    assert tab.texts(".status :is(.badge, .dim)") == ["healthy", "held"]
    assert tab.texts(".holds li > *")[:3] == ["hold job-7", "whole node", "ends in 2h 29m"]
    assert tab.texts(".temperature .lines > *") == ["47 °C", ""]

    tab.wait(lambda: len(tab.texts(".row .plot")) == 2, "the small plots")
    tab.click(f"{device(0)} .identity")
    facts = dict(zip(tab.texts(".facts dt"), tab.texts(".facts dd")))
    assert (facts["PCI address"], facts["Uncorrected errors"], "Power" in facts) == (address(0), "0", False)
    assert tab.texts(".results b") == ["correctness", "throughput"]

    plotted = [float(tip.split()[-2]) for tip in tab.texts("figure:first-child .tip")]
    assert plotted == pytest.approx([values["gflops"] for values in speeds], rel=0.01)
    assert tab.texts("figure:last-child .tip")[-1].endswith(" 47 °C")
    [line], [baseline] = (tab.each(f"figure:first-child path.{name}", "e.getAttribute('d')")
                          for name in ("line", "baseline"))
    heights = [100 - float(y) for y in re.findall(r" ([\d.]+)", line + baseline)]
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
    assert tab.texts(f"{device(2)} .message") == [fault["message"]]
    assert tab.texts(f"{device(4)} :is(.check, .speed) .main") == ["–", "–"]
    assert f" && nvidia-smi --gpu-reset -i {address(3)} && " in tab.texts(f"{device(3)} .command")[0]
    tab.click(".more")
    assert tab.texts(".events .message") == [event["message"] for event in daemon.events()
                                             if event["source"] != "hold"]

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
    assert [command[0] for command in ours] == ["report", "pause", "resume", "clear", "doctor", "devices"]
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
    assert tab.texts(".links li > *") == ["NVLink 3", "up", "replays: 2", "NVLink 17", "down", ""]
    assert "nvidia-fabricmanager" in tab.texts(f"{device(0)} .command")[0]
    assert tab.texts("#made") == [] and not scrolls_sideways(tab, 320)


def test_a_port_that_is_down_is_named_in_the_verdict_and_among_the_ports(machine, visit):
    machine.fake(gpu())
    Adapter(machine, "mlx5_0")
    second = Adapter(machine, "mlx5_1")
    daemon = machine.start({**SLOW, "telemetry.interval": "100ms"})
    daemon.wait(lambda: len(ports_of(daemon)) == 2, "the ports")
    second.go_down()
    daemon.wait_node("unhealthy", "link_down")

    tab = visit(daemon.port, width=320)
    assert "port mlx5_1/1 is down" in tab.texts(".verdict .message")[0]
    assert tab.texts(".verdict .command") == ["gpuwatchctl ports"]
    counts = "port_rcv_errors: 14, excessive_buffer_overrun_errors: 15 (its maximum)"
    assert tab.texts(".ports li > *") == ["mlx5_0/1", "healthy", "400 Gb/s", counts,
                                          "mlx5_1/1", "unhealthy", "down", f"link_down, {counts}"]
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
    assert tab.texts(".holds .message") == [reason]
    assert MARKUP in tab.texts(".events .message")[0]
    assert tab.texts(".node-probes :is(b, .badge)") == ["site", "fail"]
    assert tab.texts(".temperature .main") == ["41 °C"]  # its only sensor is the hotspot's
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
    """Serves its `daemon` under /node7/, and answers 502 for the paths that start with `broken`."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.removeprefix("/node7")
            if path.startswith(server.broken):
                return self.send_error(502)
            reply = server.daemon.request("GET", path, headers={"Accept": self.headers["Accept"]})
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(reply.text.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.broken = ()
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
