"""Profiles and spans, read by their formats' own tools: `go tool pprof` and OpenTelemetry's definitions."""

import base64
import json
import re
from contextlib import ExitStack

import pytest
from collector import collecting
from harness import FOREVER, HOARDER, HOST, SHOP, WEFT, Server
from tools import output, pprof_shares

# The `python` on the PATH is the one that has the definitions.
DECODE = """
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
print(MessageToJson(ExportTraceServiceRequest.FromString(bytes.fromhex(sys.stdin.read()))))
"""


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start_server(*flags, program=WEFT, **env) -> Server:
            addresses = [f"--listen={HOST}:0", f"--admin-listen={HOST}:0"]
            server = stack.enter_context(Server([program, *addresses, *flags], env))
            server.await_start()
            return server

        yield start_server


def attributes_of(message: dict) -> dict:
    return {each["key"]: next(iter(each["value"].values())) for each in message.get("attributes", [])}


def spans_of(collector) -> list[dict]:
    """Concatenated protobuf messages are one message."""
    request = json.loads(
        output("python", "-c", DECODE, input=b"".join(post[2] for post in collector.posts).hex())
    )
    return [
        span | {"attributes": attributes_of(span), "resource": attributes_of(batch["resource"])}
        for batch in request["resourceSpans"]
        for scope in batch["scopeSpans"]
        for span in scope["spans"]
    ]


def lineage(spans: list[dict], span: dict) -> list[str]:
    """The services, kinds and names from the root down to this span."""
    parent = next((each for each in spans if each["spanId"] == span.get("parentSpanId")), None)
    own = f"{span['resource']['service.name']} {span['kind'].removeprefix('SPAN_KIND_')} {span['name']}"
    return [*lineage(spans, parent), own] if parent else [own]


def test_three_processes_export_one_trace_with_the_right_parents(start):
    with collecting() as collector:
        export = f"--otlp-endpoint={collector.url}"
        back = start("--demo", export, OTEL_SERVICE_NAME="back", OTEL_RESOURCE_ATTRIBUTES="zone=eu%201")
        front = start(f"--proxy=/api=http://{HOST}:{back.port}/demo", export)
        shop = start(export, program=SHOP)
        to = f"http://{HOST}:{front.port}/api/fanout%3Fn%3D3%26ms%3D20"
        assert shop.get(f"/order?note=%FF&to={to}").status == 200
        for server in (shop, front, back):
            server.signal()
            server.wait()
    spans = spans_of(collector)

    assert len(spans) == 12 and len({span["traceId"] for span in spans}) == 1
    assert len(base64.b64decode(spans[0]["traceId"])) == 16
    sleeps = [span for span in spans if span["name"] == "GET /demo/sleep"]
    assert [lineage(spans, span) for span in sleeps] == 3 * [
        [
            *("shop SERVER GET /order", "shop INTERNAL order", "shop CLIENT GET"),
            *("weft SERVER GET /api/{path...}", "weft CLIENT GET"),
            *("back SERVER GET /demo/fanout", "back CLIENT GET", "back SERVER GET /demo/sleep"),
        ]
    ]
    sleep = sleeps[0]
    expected = {"http.request.method": "GET", "http.route": "/demo/sleep", "http.response.status_code": "200"}
    assert expected.items() <= sleep["attributes"].items() and sleep["resource"]["zone"] == "eu 1"
    phases = sum(value for key, value in sleep["attributes"].items() if key.startswith("weft.phase."))
    assert phases == pytest.approx((int(sleep["endTimeUnixNano"]) - int(sleep["startTimeUnixNano"])) / 1e6)
    (order,) = (span for span in spans if span["name"] == "order")
    assert order["attributes"] == {"items": "3", "gift": True, "price": 2.5, "note": "%FF"}
    assert not any("status" in span for span in spans)


def test_a_failure_marks_each_span_that_it_passes(start):
    with collecting() as collector:
        shop = start(f"--otlp-endpoint={collector.url}", program=SHOP)
        assert shop.get(f"/order?to=http://{HOST}:1/").status == 500
        shop.signal()
        shop.wait()
    spans = spans_of(collector)
    assert [span["status"]["code"] for span in spans] == 3 * ["STATUS_CODE_ERROR"]
    assert [span["attributes"].get("error.type") for span in spans] == ["connect", None, "500"]


def test_pprof_names_the_hot_function_and_splits_the_cpu_as_the_metrics_do(start, tmp_path):
    server = start("--demo", "--procs=1", "--shutdown-timeout=0s")
    server.expect_abandoned_fibers()
    server.start_requests(1, f"/demo/cpu?ms={FOREVER}")
    server.start_requests(1, f"/demo/tenant?name=acme&weight=3&ms={FOREVER}")
    server.get("/demo/sleep?ms=500")

    def cpu() -> list[float]:
        return [
            server.metric("weft_http_cpu_seconds_total", route=f"/demo/{name}") for name in ("cpu", "tenant")
        ]

    before = cpu()
    (tmp_path / "cpu").write_bytes(server.admin("/debug/pprof/profile?seconds=8").body)
    plain, tenant = (after - earlier for after, earlier in zip(cpu(), before, strict=True))

    top = output("go", "tool", "pprof", "-top", tmp_path / "cpu")
    assert re.search(r"cum%\n.*\bchurn\b", top), top
    shares = pprof_shares(tmp_path / "cpu")
    print(f"{shares=}; the metrics give /demo/tenant {tenant / (plain + tenant):.1%}")
    of_tenant = shares["/demo/tenant"] / (shares["/demo/tenant"] + shares["/demo/cpu"])
    assert of_tenant == pytest.approx(tenant / (plain + tenant), rel=0.1) and shares["acme"] > 0


def test_pprof_counts_waiting_fibers(start):
    server = start("--demo")
    server.start_requests(7, f"/demo/sleep?ms={FOREVER}")
    url = f"http://{HOST}:{server.admin_port}/debug/pprof/fibers"
    assert re.search(r" 7 +[\d.]+% +weft::handlers::sleep\b", output("go", "tool", "pprof", "-top", url))


def test_pprof_names_a_leak_with_its_route_and_line(start):
    server = start(program=HOARDER)
    for _ in range(200):
        server.get("/leak?kib=1024")
    url = f"http://{HOST}:{server.admin_port}/debug/pprof/heap"
    top = output("go", "tool", "pprof", "-top", "-lines", "-unit=MB", url)
    leaked = re.search(r"cum%\n *([\d.]+)MB .* leak \S*hoarder\.cc:\d+", top)
    assert leaked and 100 < float(leaked[1]) < 400, top
    assert "[route /leak]" in top
