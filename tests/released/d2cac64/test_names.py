"""The metrics, routes and headers that this release added."""

import gzip
import http.client
import json
import re
import socket

from running import HERE, HOST, PATIENCE, ask_until, receive, receive_head, send

PHASES = "queued cpu preempted paced blocked lock sleep upstream client tasks other"
LABEL_VALUES = {
    ("weft_http_request_phase_seconds_total", "phase"): PHASES,
    ("weft_http_refusals_total", "cause"): "threads",
    ("weft_http_streams", "kind"): "websocket events",
    ("weft_http_client_errors_total", "kind"): "overloaded",
    ("weft_trace_spans_total", "result"): "exported dropped",
}


def test_metrics_keep_their_types_and_labels(start):
    server = start("--demo", "--otlp-endpoint", f"http://{HOST}:{start().port}")
    # Some series appear only after a stream, a tenant's request and a call to an upstream.
    with server.connect() as connection, receive_head(send(connection, "/demo/events")) as events:
        assert events.status == 200
    server.await_metric("weft_http_stream_duration_seconds_count", route="/demo/events")
    assert server.ask("/demo/tenant?name=acme&ms=5").status == 200
    assert server.ask("/demo/fanout?n=1&ms=0").status == 200
    server.await_metric("weft_tenant_cpu_seconds_total", tenant="acme")

    types, series = server.admin("/metrics").text, server.series()
    for line in (HERE / "metrics.txt").read_text().splitlines():
        kind, name, *labels = re.findall(r"\w+", line)
        assert f"# TYPE {name} {kind}\n" in types, line
        sample = f"{name}_count" if kind == "histogram" else name
        assert {frozenset(tags) for found, tags, _ in series if found == sample} == {frozenset(labels)}, line
    for (name, label), values in LABEL_VALUES.items():
        assert {tags[label] for found, tags, _ in series if found == name} >= set(values.split()), name


def test_a_request_is_found_by_its_id(start):
    server = start("--demo", "--server-timing", "on")
    answer = server.ask("/demo/sleep?ms=5", headers={"X-Request-Id": "order-7"})
    assert "sleep;dur=" in answer.headers["Server-Timing"]
    ask_until(lambda: "/demo/sleep" in server.admin("/debug/requests?id=order-7").text, "the request's record")
    assert json.loads(server.admin("/debug/requests?format=json&route=/demo/sleep").text)
    assert server.admin("/debug/fibers?request=order-7").status == 200


def test_the_profiles(start):
    server = start()
    for target in ("/debug/pprof/profile?seconds=1", "/debug/pprof/fibers"):
        connection = http.client.HTTPConnection(HOST, server.admin_port, timeout=PATIENCE)
        connection.request("GET", target)
        assert b"count" in gzip.decompress(connection.getresponse().read()), target
        connection.close()


def test_a_unix_socket_and_cors(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start("--also-listen", "unix:weft.socket", "--cors-origin", "https://app.example")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        connection.connect("weft.socket")
        answer = receive(send(connection, "/plaintext", headers={"Origin": "https://app.example"}))
    assert answer.headers["Access-Control-Allow-Origin"] == "https://app.example"
