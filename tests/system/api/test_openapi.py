"""The served OpenAPI document, against the source and against a real daemon's answers."""

import json
import re
from urllib.parse import urlencode

import pytest
from jsonschema import Draft202012Validator, ValidationError

from harness import FLIP, SLOW, SOURCE, TINY_THROUGHPUT, gpu, write_secret
from nodes import h100s
from ports import Adapter

DOCUMENT = json.loads((SOURCE / "daemon/api/openapi.json").read_text())
SCHEMAS = DOCUMENT["components"]["schemas"]


def resolve(node):
    """The same, with every reference replaced by what it names."""
    if isinstance(node, list):
        return [resolve(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        return resolve(DOCUMENT["components"][kind][name])
    return {key: resolve(value) for key, value in node.items()}


def closed(schema):
    """The document lets later versions add fields. This one must send none that it lacks."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "allOf" in schema:
        base, more = map(closed, schema["allOf"])
        return {**base, "required": base["required"] + more["required"],
                "properties": {**base["properties"], **more["properties"]}}
    schema = {key: closed(value) for key, value in schema.items()}
    return {**schema, "additionalProperties": False} if "properties" in schema else schema


def validate(value, schema):
    Draft202012Validator(closed(schema)).validate(value)


OPERATIONS = {(method.upper(), path): operation
              for path, methods in resolve(DOCUMENT["paths"]).items()
              for method, operation in methods.items()}


def in_query(value):
    if isinstance(value, list):
        return ",".join(value)
    return value if isinstance(value, str) else json.dumps(value)


class Client:
    """Sends what the document allows, and takes only what it promises."""

    def __init__(self, daemon):
        self.daemon, self.succeeded = daemon, set()

    def __call__(self, route, status=200, headers=None, control=True, **arguments):
        method, path = route.split()
        operation = OPERATIONS[method, path]
        parameters = {parameter["name"]: parameter for parameter in operation.get("parameters", [])}
        for name, value in arguments.items() if status != 400 else ():
            validate(value, parameters[name]["schema"])
        query = {name: in_query(value) for name, value in arguments.items() if f"{{{name}}}" not in path}
        url = f"{path.format(**arguments)}?{urlencode(query)}"
        reply = self.daemon.request(method, url, headers=headers, control=control)
        assert reply.status == status, reply.text
        if status < 300:
            self.succeeded.add((method, path))
        return self.check(reply, operation["responses"].get(str(status), operation["responses"]["default"]))

    @staticmethod
    def check(reply, response):
        kind = reply.headers.get_content_type()
        body = reply.json if kind == "application/json" else reply.text
        validate(body, response["content"][kind]["schema"])
        for name, header in response.get("headers", {}).items():
            validate(reply.headers[name], header["schema"])
        if kind == "application/json" and "error" in body:
            assert f"`{body['error']['code']}`" in response["description"]
        return body


def source(pattern):
    return "".join(path.read_text() for path in (SOURCE / "daemon").glob(pattern))


def test_its_operations_and_parameters_are_those_of_the_route_table():
    table = source("api/route/routes.c")
    for name, words in re.findall(r'#define (\w+)[\s\\]+(".*")', table):
        table = table.replace(f", {name}", f", {words}")
    routes = {(method, re.sub("[A-Z]+", lambda word: f"{{{word[0].lower()}}}", path)):
              sorted(re.findall(r"\w+", names))
              for method, path, names in re.findall(r'\{"([A-Z]+)", "(/[^"]*)",((?:\s*"[^"]*")+)', table)}
    assert set(routes) == set(OPERATIONS)
    for (method, path), operation in OPERATIONS.items():
        def names(place):
            return sorted(p["name"] for p in operation.get("parameters", []) if p["in"] == place)
        assert (names("query"), names("path")) == (routes[method, path], re.findall(r"{(\w+)}", path)), path
        assert ("security" in operation) == (method != "GET")
    assert len({operation["operationId"] for operation in OPERATIONS.values()}) == len(OPERATIONS)


def test_its_lists_of_codes_are_those_of_the_source():
    def table(name):
        initialiser = re.search(rf"{name}\[\w+\] =(.*?);", source("[cm]*/**/*.c"), re.S)[1]
        return set(re.findall(r'"(\w+)"', initialiser))

    def enum(schema, field=None):
        return set((SCHEMAS[schema]["properties"][field] if field else SCHEMAS[schema])["enum"]) - {None}

    for name, *place in [
        ("reason_table", "ReasonCode"), ("status_names", "Status"), ("capability_names", "Capability"),
        ("action_names", "Action"), ("outcome_names", "Result", "outcome"),
        ("activity_names", "Device", "activity"), ("occupancy_names", "Device", "occupancy"),
        ("device_type_names", "Device", "type"), ("decision_names", "Preflight", "verdict"),
        ("decision_names", "Run", "verdict"), ("run_request_state_names", "Run", "state"),
        ("job_verdict_names", "JobVerdict"), ("workload_kind_names", "Job", "kind"),
        ("link_layer_names", "Port", "link_layer"), ("port_state_names", "Port", "state"),
    ]:
        assert enum(*place) == table(name), name
    assert set(SCHEMAS["Warnings"]["items"]["properties"]["code"]["enum"]) == table("warning_names")
    assert enum("Event", "class") == table("status_names") | table("line_class_names") | {"cleared", "action"}

    errors = set(re.findall(r'(?:HTTP_\w+,\s+|call_error\(|REFUSAL\()"([a-z_]+)",', source("api/**/*.[ch]")))
    assert set(SCHEMAS["Error"]["properties"]["error"]["properties"]["code"]["enum"]) == errors
    assert errors <= set(re.findall(r"`(\w+)`", json.dumps(list(OPERATIONS.values()))))


def test_later_versions_may_add_fields_but_these_tests_refuse_them():
    for schema in SCHEMAS.values():
        Draft202012Validator.check_schema(schema)
    assert '"additionalProperties": false' not in json.dumps(DOCUMENT)
    schema = resolve(SCHEMAS["Health"])
    health = {"status": "healthy", "summary": "", "reasons": [],
              "devices": [{"id": "a", "status": "healthy", "new": 1}]}
    Draft202012Validator(schema).validate(health)
    with pytest.raises(ValidationError, match="'new' was unexpected"):
        validate(health, schema)


def read_everything(call, status):
    assert call("GET /v1/health", status)["devices"]
    assert call("GET /v1/preflight", status)["devices"]
    assert call("GET /v1/preflight", status, format="text")
    for device in call("GET /v1/devices")["devices"]:
        call("GET /v1/devices/{selector}", selector=device["id"])
        call("GET /v1/devices/{selector}/history", selector=device["id"], since="1h", limit=5)
    assert call("GET /v1/system")["sources"]
    assert call("GET /v1/ports")["ports"] and call("GET /v1/topology")["pairs"]
    assert call("GET /v1/events", after=0)["events"]
    assert call("GET /v1/events", devices=["0", "node", "mlx5_0/1"], until="0s")["events"]
    assert call("GET /v1/report")["events"]
    assert call("GET /v1/jobs", devices=["0"], since="1h")["jobs"]


def use_a_healthy_node(call):
    assert call("GET /openapi.json") == DOCUMENT
    for route in ("GET /", "GET /metrics", "GET /metrics/dcgm", "GET /healthz", "GET /readyz"):
        call(route)
    for file in ("page.css", "page.js"):
        call("GET /page/{file}", file=file)
    assert "<title>" in call("GET /", headers={"Accept": "text/html"})
    assert call("GET /v1/devices/{selector}/temperatures", selector="0")["samples"]

    run = call("POST /v1/runs", probes=["throughput", "site"], devices=["0"], seed="7", wait="1h")
    assert len(call("GET /v1/runs/{id}", id=run["id"])["results"]) == 2
    assert call("GET /v1/devices/node/history", probe="site")["results"]
    assert call("POST /v1/preflight", count=1, prefer="minimum_power", require=["bf16"], strict=True,
                min_memory="1MiB", max_age="1h", wait="1m", hold="job-1", ttl="1h")["hold"]
    call("PUT /v1/holds/{name}", name="job-2", reason="a job", user="ada")
    call("PUT /v1/pods/{uid}", uid="0a-1b", namespace="ml", name="train", containers=["0123456789ab=main"])
    assert len(call("GET /v1/holds")["holds"]) == 2
    assert call("GET /v1/preflight", 503, count=1)["code"] == "none_free"
    read_everything(call, 200)
    call("PUT /v1/holds/{name}", 404, name="job-3", renew=True)
    assert call("DELETE /v1/holds/{name}", name="job-1")["released"]
    assert call("DELETE /v1/holds/{name}", name="job-2", wait="1h", upkeep=0)["verdict"] == "go"
    assert call("GET /v1/preflight", after_last_job=True)["ok"]
    assert call("POST /v1/runs", probes=["correctness"], validate=True, wait="1h")["summary"]
    assert call("GET /v1/devices", facts=True)["devices"][0]["facts"]
    call("PUT /v1/hook", state="over_budget", message="it stays in service")
    assert call("GET /v1/health")["warnings"] and call("GET /v1/report")["warnings"]

    run = call("POST /v1/runs", 202, probes=["slow"])
    assert call("DELETE /v1/runs/{id}", id=run["id"])["state"] == "cancelled"
    call("PUT /v1/pause", devices=["1"], ttl="1h")
    assert call("GET /v1/pause")["pauses"]
    assert call("GET /v1/preflight", 503)["code"] == "paused"
    assert call("DELETE /v1/pause")["resumed"]
    call("POST /v1/drill", devices=["0"], ttl="1m", reason="alerts")
    call("GET /v1/health", 503)
    assert call("DELETE /v1/drill")["ended"]


def use_a_failing_node(call):
    call("PUT /v1/holds/{name}", name="job-4", devices=["0"], late=True)
    assert call("GET /v1/jobs", verdict="suspect", name="job-4")["jobs"][0]["faults"]
    read_everything(call, 503)
    call("DELETE /v1/holds/{name}", name="job-4")
    assert call("POST /v1/runs", probes=["correctness"], devices=["0", "2"], wait="1h")["verdict"] == "no_go"
    call("POST /v1/preflight", 503)
    call("PUT /v1/pause", devices=["0"])
    assert call("DELETE /v1/pause")["standing"]
    call("POST /v1/drill", 409, devices=["2"])
    assert "wrong_result" in call("POST /v1/devices/{selector}/clear", selector="0", baseline=True)["cleared"]
    call("POST /v1/clear", reason="mended")
    call("DELETE /v1/devices/{selector}", 409, selector="0")
    call("DELETE /v1/devices/{selector}", selector="1")
    call("DELETE /v1/ports/{port}", 409, port="mlx5_0/1")
    call("DELETE /v1/ports/{port}", port="mlx5_1/1")
    call("POST /v1/ports/{port}/clear", port="mlx5_0/1", baseline=True)
    call("POST /v1/ports/{port}/clear", 404, port="mlx5_7/1")


def test_every_operation_answers_as_described_on_a_healthy_and_a_failing_node(machine):
    cards = h100s(machine, 2)
    Adapter(machine, "mlx5_0", "0000:40:00.0")
    Adapter(machine, "mlx5_1").go_down()
    daemon = machine.start({**SLOW, **TINY_THROUGHPUT, "command.site.run": "echo 42",
                            "command.slow.run": "tail -f /dev/null", "command.slow.devices": "none"})
    daemon.wait_node("healthy")
    call = Client(daemon)
    use_a_healthy_node(call)
    daemon.stop()

    # One miscomputes, one has gone, and one belongs to a virtual machine.
    machine.fake(gpu(0, fault=FLIP))
    machine.vendor(nvml=[])
    cards[1].unlink()
    machine.add_pci("0000:20:00.0", driver="vfio-pci")
    (machine.folder / "kmsg").write_text("4,1,1,-;NVRM: Xid (PCI:0000:10:00): 94, pid=41001\n")
    call.daemon = daemon = machine.start({**SLOW, "devices.expect": 8, "paths.kmsg": "kmsg"})
    assert daemon.wait_reason("wrong_result")["evidence"]
    daemon.wait_reason("driver_warning")
    daemon.wait_reason("missing", 1)
    use_a_failing_node(call)
    assert call.succeeded == set(OPERATIONS)


def test_refusals_are_as_described(machine):
    machine.fake(gpu(0), gpu(1))
    daemon = machine.start({**SLOW, "probe.correctness.interval": "off"})
    daemon.wait_ready()
    call = Client(daemon)
    for (method, path), operation in OPERATIONS.items():
        route, operand = f"{method} {path}", {name: "0" for name in re.findall(r"{(\w+)}", path)}
        call(route, 400, nonsense=1, **operand)
        if "security" in operation:
            call(route, 403, control=False, **operand)
        if "selector" in operand:
            call(route, 404, selector="9")
            call(route, 409, selector="all")
        if "devices" in [parameter["name"] for parameter in operation.get("parameters", [])]:
            call(route, 404, devices=["9"], **operand)
    call("GET /v1/runs/{id}", 404, id="0")
    call("DELETE /v1/holds/{name}", 404, name="job")

    refusal = resolve(DOCUMENT["components"]["responses"]["Refusal"])
    for status, *request in [
        (404, "GET", "/v2"), (405, "PUT", "/metrics"), (414, "GET", "/" + "x" * 3000),
        (413, "POST", "/v1/clear", None, {"Content-Length": "1000000"}),
        (431, "GET", "/", None, {"Cookie": "x" * 9000}),
    ]:
        reply = daemon.control(*request)
        assert f"{status} `{Client.check(reply, refusal)['error']['code']}`" in refusal["description"]
        assert reply.status == status


def test_a_daemon_that_has_yet_to_find_its_devices_answers_as_described(machine):
    machine.fake(gpu(), fault={"do": "hang", "at": "enumerate"})
    write_secret(machine.folder / "secret", "word")
    call = Client(machine.start({**SLOW, "daemon.token_file": "secret"}))
    for route in ("GET /readyz", "GET /v1/health", "GET /v1/preflight", "POST /v1/runs", "POST /v1/drill"):
        call(route, 503)
    call("PUT /v1/holds/{name}", 503, name="job", devices=["0"])
    assert not call("GET /v1/report")["ready"]
    call("POST /v1/clear", 401, control=False)
    call("POST /v1/clear", headers={"Authorization": "Bearer word"}, control=False)
