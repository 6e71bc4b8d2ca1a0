"""The routes, their errors and limits, and who may use which."""

import json
import re
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SLOW, TINY_THROUGHPUT, gpu, gpu_id, write_secret

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
IDLE = {**SLOW, "probe.correctness.interval": "off"}


@pytest.fixture
def idle(machine):
    machine.fake(gpu(0), gpu(1, name="Other"))
    daemon = machine.start(IDLE)
    daemon.wait_ready()
    return daemon


def test_every_route_tells_of_a_healthy_device(machine):
    machine.fake(gpu(memory=80 << 30))
    daemon = machine.start(TINY_THROUGHPUT)
    device = daemon.wait_device(lambda d: len(d["probes"]) == 2 and d["activity"] == "idle")
    probes = device.pop("probes")
    assert device.pop("telemetry")["temperature_celsius"] is None and "fp8" in device.pop("capabilities")
    assert device == {
        "id": gpu_id(), "index": 0, "name": "Fake H100", "vendor": "NVIDIA", "type": "gpu",
        "pci": "0000:10:00.0", "uuid": gpu_id(), "serial": None, "arch": "sm_90",
        "driver": "565.57.01", "platform": "NVIDIA CUDA", "compute_units": 1,
        "memory_bytes": 80 << 30, "status": "healthy", "activity": "idle", "reasons": [],
        "occupancy": "unknown", "pci_is_guess": False, "parent": None, "part_number": None, "vbios": None,
        "used_by": None, "links": [], "fabric": None, "present": True, "retired_at": None, "jobs": [],
        "last_pass_at": probes["correctness"]["finished_at"], "suspect_jobs": [], "suspect_job_count": 0}
    for result in probes.values():
        assert set(result) == {"outcome", "message", "finished_at", "age_seconds",
                               "duration_seconds", "seed", "backend", "values", "evidence"}
        assert re.fullmatch(TIME, result["finished_at"]) and result["seed"].isdigit()
    later = daemon.get("/v1/devices/0").json["probes"]["correctness"]
    assert later["age_seconds"] > probes["correctness"]["age_seconds"]

    assert daemon.get("/v1/health").status == 200
    assert daemon.health() == {"status": "healthy", "summary": "1 of 1 device healthy", "reasons": [],
                               "devices": [{"id": gpu_id(), "status": "healthy"}]}
    assert re.search(rf"0 +{gpu_id()} +Fake H100 +healthy +idle +pass, .* GFLOP/s", daemon.get("/").text)
    system = daemon.get("/v1/system").json
    assert system["memory_bytes"] > 0 and system["cpu_cores"] > 0 and system["os"]
    assert [(s["name"], s["up"]) for s in system["sources"]] == [("opencl:pocl.icd", True),
                                                                 ("telemetry", False)]

    assert daemon.get("/metrics").headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    metrics, who = daemon.metrics(), f'device="{gpu_id()}"'
    flops = f'gpuwatch_matmul_flops_per_second{{{who},probe="throughput",precision="fp32",engine="fma"}}'
    assert metrics[flops] == pytest.approx(probes["throughput"]["values"]["gflops"] * 1e9)
    assert metrics[f'gpuwatch_device_status{{{who},status="healthy"}}'] == 1
    assert metrics[f'gpuwatch_device_status{{{who},status="unhealthy"}}'] == 0
    assert metrics['gpuwatch_node_status{status="healthy"}'] == metrics["gpuwatch_devices"] == 1
    assert not [name for name in metrics if re.search("baseline|expected|reason", name)]


def test_a_device_with_no_result_is_unknown_and_has_no_made_up_series(idle):
    assert idle.get("/v1/health").status == 503 and idle.health()["status"] == "unknown"
    assert [idle.get(path).status for path in ("/metrics", "/healthz", "/readyz")] == [200] * 3
    assert not [name for name in idle.metrics() if re.search("timestamp|duration|flops", name)]


def test_requests_start_no_work_and_a_stalled_client_delays_nobody(machine):
    machine.fake(gpu())
    daemon = machine.start({**SLOW, "telemetry.interval": "off"})
    daemon.wait_device(lambda d: d["status"] == "healthy" and d["activity"] == "idle")
    with socket.create_connection(("127.0.0.1", daemon.port)) as stalled:
        stalled.sendall(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 200 + b"GET /met")
        paths = ["/", "/metrics", "/v1/health", "/v1/devices/0", "/v1/system", "/v1/events"] * 50
        with ThreadPoolExecutor(8) as pool:
            assert {reply.status for reply in pool.map(daemon.get, paths)} == {200}
    assert len(machine.layer_log("pinned")) == 1 and daemon.workers() == []


def test_selectors_find_one_device(idle):
    for selector in (gpu_id(1), gpu_id(1).lower(), "gpu-0B", "1", "0000:11:00.0", "00000000:11:00.0",
                     "11:00.0", "0000:11:00", "name:oth", "name%3AOther", "1,name:oth"):
        assert idle.get(f"/v1/devices/{selector}").json["id"] == gpu_id(1), selector


def test_errors_name_the_cause(idle):
    for method, path, status, code, hint in [
        ("GET", "/nope", 404, "no_such_route", "/v1/health"),
        ("GET", "/%ff%1b%22", 404, "no_such_route", '/? "'),
        ("GET", "/page/../routes.c", 404, "no_such_route", "no such file"),
        ("GET", "/v1/devices/9", 404, "no_such_device", "/v1/devices"),
        ("GET", "/v1/devices/all", 409, "ambiguous_selector", "2 devices"),
        ("GET", "/v1/devices/arch:sm_90", 409, "ambiguous_selector", "use an id"),
        ("GET", "/v1/devices/", 400, "bad_selector", "name:TEXT"),
        ("GET", "/v1/devices/0,", 400, "bad_selector", "name:TEXT"),
        ("GET", "/v1/health?x=1", 400, "unknown_parameter", '"x"'),
        ("GET", "/v1/events?limit=0", 400, "bad_parameter", "1 to 1000"),
        ("GET", "/v1/events?limit=1001", 400, "bad_parameter", "1 to 1000"),
        ("GET", "/v1/events?limit=1&limit=2", 400, "bad_parameter", "twice"),
        ("GET", "/v1/events?limit=1%002", 400, "bad_parameter", "NUL"),
        ("GET", "/v1/events?%ff=1", 400, "bad_parameter", "UTF-8"),
        ("GET", "/v1/events?since=yesterday", 400, "bad_parameter", "24h"),
        ("GET", "/v1/events?since=1798179000", 400, "bad_parameter", "12:00:00Z"),
        ("GET", "/v1/devices/0/history?probe=x", 400, "bad_parameter", "correctness"),
        ("POST", "/metrics", 405, "method_not_allowed", "GET"),
        ("GET", "/v1/clear", 405, "method_not_allowed", "POST"),
        ("POST", "/v1/devices/0/clear?baseline=maybe", 400, "bad_parameter", "true or false"),
        ("POST", "/v1/clear?reason=" + "x" * 201, 400, "bad_parameter", "200 bytes"),
        ("DELETE", "/v1/devices/0", 409, "device_present", "devices.exclude"),
        ("GET", "/" + "x" * 3000, 414, "uri_too_long", "2048"),
    ]:
        reply = idle.control(method, path)
        assert (reply.status, reply.json["error"]["code"]) == (status, code), path
        assert hint in reply.json["error"]["message"], path
    assert idle.control("PUT", "/v1/devices/0").headers["Allow"] == "GET, DELETE"
    assert idle.events() == []


def send_raw(daemon, request):
    """Returns all that comes back, once the daemon has closed the connection."""
    with socket.create_connection(("127.0.0.1", daemon.port), timeout=20) as client:
        client.sendall(request)
        return client.makefile("rb").read().decode()


def test_malformed_and_oversized_requests_are_refused_at_once(idle):
    post = b"POST /v1/clear HTTP/1.1\r\nHost: x\r\n"
    for request, status, hint in [
        (b"garbage\r\n\r\n", 400, "not a plain HTTP request"),
        (b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03", 400, "no TLS"),
        (post + b"Content-Length: 1000000000\r\n\r\n", 413, "16384 bytes"),
        (post + b"Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n5000\r\n" + b"x" * 0x5000 +
         b"\r\n0\r\n\r\n", 413, "16384 bytes"),
        (post + b"Transfer-Encoding: chunked\r\n\r\n" + (b"1000\r\n" + b"x" * 0x1000 + b"\r\n") * 40,
         413, "16384 bytes"),  # and with no last chunk
        (b"GET /v1/events?" + b"&".join(b"p%d=1" % n for n in range(1000)) + b" HTTP/1.1\r\n\r\n",
         414, "64 parameters"),
        (b"GET /v1/events?" + b"a&" * 1000 + b" HTTP/1.1\r\n\r\n", 414, "64 parameters"),
        (post + b"X: " + b"x" * 9000 + b"\r\n\r\n", 431, "8192 bytes"),
    ]:
        reply = send_raw(idle, request)
        assert reply.startswith(f"HTTP/1.1 {status}") and hint in reply, request[:40]
    assert idle.get("/healthz").text == "ok\n"


def test_a_malformed_header_is_refused_and_nothing_on_its_connection_is_served(idle):
    """libmicrohttpd writes this refusal, in words that change with its version."""
    head = b"GET /healthz HTTP/1.1\r\nHost: x\r\n"
    last = head + b"Connection: close\r\n\r\n"
    assert send_raw(idle, head + b"a: colon\r\n\r\n" + last).count("\r\n\r\nok\n") == 2
    reply = send_raw(idle, head + b"no colon\r\n\r\n" + last)
    headers, explanation = reply.split("\r\n\r\n")  # one reply only
    assert headers.startswith("HTTP/1.1 400") and explanation and "ok\n" not in explanation
    assert idle.get("/healthz").text == "ok\n"


def actions(daemon):
    return [event for event in daemon.events() if event["source"] == "operator"]


def test_parameters_come_in_the_query_a_form_or_json_and_stay_text(idle):
    text = 'é "<b>" \\ 100%s'
    as_json = {"Content-Type": "application/json"}
    encoded = "reason=%C3%A9+%22%3Cb%3E%22+%5C%0A100%25s"
    for query, body, headers in [(encoded, None, None), ("", encoded, None),
                                 ("", json.dumps({"reason": text, "baseline": True}), as_json),
                                 ("", json.dumps({"reason": text}), None)]:
        assert idle.control("POST", f"/v1/devices/0/clear?{query}", body, headers).status == 200
        assert actions(idle)[0]["message"].endswith(f": {text}")
    for body, headers in [("[1]", as_json), ("{", as_json), ('{"reason": null}', as_json),
                          ("reason=a\0b", None), ("<a/>", {"Content-Type": "text/xml"})]:
        assert idle.control("POST", "/v1/clear", body, headers).status == 400
    assert len(actions(idle)) == 4
    idle.wait_status("healthy")  # a clear probes again, though the probe is off


def test_a_stray_percent_sign_stands_for_itself_in_a_query_a_form_and_a_path(idle):
    for text in ("fan at 100%", "5%off", "a%4", "a=b"):
        given = "reason=" + text.replace(" ", "+")
        for query, body in [(given, None), ("", given)]:
            assert idle.control("POST", f"/v1/clear?{query}", body).status == 200, given
            assert actions(idle)[0]["message"].endswith(f": {text}")
    assert len(actions(idle)) == 8
    assert "there is no /5%off;" in idle.get("/5%off").json["error"]["message"]


def test_a_path_with_a_nul_is_refused_and_not_cut_short(idle):
    assert idle.control("PUT", "/v1/holds/job").status == 200
    assert idle.control("DELETE", "/v1/holds/job%00-2").status == 400
    assert list(idle.holds()) == ["job"]


CHANGES = [("POST", "/v1/clear"), ("POST", "/v1/devices/0/clear"), ("DELETE", "/v1/devices/0")]


def test_without_a_token_only_the_control_socket_changes_anything(idle):
    for method, path in CHANGES:
        assert idle.request(method, path, headers={"Authorization": "Bearer "}).status == 403
    assert idle.events() == []
    assert stat.S_IMODE(idle.socket.stat().st_mode) == 0o660


def test_the_token_opens_tcp_and_nothing_like_it_does(machine):
    write_secret(machine.folder / "secret", "s3cret\r\n")
    daemon = machine.start({**IDLE, "daemon.token_file": "secret"})
    for given in ("", "Bearer ", "Bearer s3cre", "Bearer s3crets3cret", "Bearer S3CRET", "Basic s3cret"):
        for method, path in CHANGES:
            reply = daemon.request(method, path, headers={"Authorization": given})
            assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    reply = daemon.request("POST", "/v1/clear", headers={"Authorization": "bearer s3cret"})
    assert reply.json == {"device": None, "cleared": [], "durable": True}
    assert daemon.events()[0]["message"].startswith("by token") and "s3cret" not in daemon.log


def test_a_drivers_text_stays_text(machine):
    machine.fake(gpu(name='  A "B" \\C\n\x1b[1m\xff\xc3  ', driver='1"} 2\n'))
    daemon = machine.start(SLOW)
    name = 'A "B" \\C  [1m??'
    assert daemon.wait_status("healthy")["name"] == name and name in daemon.get("/").text
    (info,) = [series for series in daemon.metrics() if series.startswith("gpuwatch_device_info")]
    assert r'name="A \"B\" \\C  [1m??"' in info and r'driver="1\"} 2"' in info


def test_a_port_or_socket_in_use_names_the_mend(machine, idle):
    elsewhere = ("--state-dir", "other")
    done = machine.run(*elsewhere, "--socket", "other.sock", "--listen", f"127.0.0.1:{idle.port}")
    assert done.returncode == 1 and re.search(f"{idle.port}: Address already in use.*--listen", done.stderr)
    done = machine.run(*elsewhere, "--socket", "control.sock", "--listen", "127.0.0.1:0")
    assert done.returncode == 1 and "--socket" in done.stderr
    assert idle.control("GET", "/healthz").status == 200

    (machine.folder / "precious").write_text("kept")
    assert machine.run(*elsewhere, "--socket", "precious", "--listen", "127.0.0.1:0").returncode == 1
    assert (machine.folder / "precious").read_text() == "kept"
