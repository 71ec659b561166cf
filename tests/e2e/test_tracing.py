"""Trace context and the exporter. tests/deploy/test_telemetry.py decodes the spans themselves."""

import gzip
import itertools
import re
import socket
import urllib.parse

import pytest
from collector import collecting
from harness import HOST, SHOP, positive, run, wait_until, wrk
from upstream import Upstream

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SAMPLED = f"00-{TRACE}-{PARENT}-01"


@pytest.fixture
def collector():
    """Ask for it before `start`, so that it outlasts the server."""
    with collecting() as collector:
        yield collector


@pytest.fixture
def upstream():
    with Upstream() as upstream:
        yield upstream


def passed_on(server, upstream, target: str, *headers: str) -> tuple[list[str], list[str]]:
    """The traceparent and tracestate that the upstream gets."""
    with server.connect() as client:
        client.socket.sendall("\r\n".join([f"GET {target} HTTP/1.1", "Host: a", *headers, "", ""]).encode())
        assert client.answer().status == 200
    return upstream.requests[-1].values("traceparent"), upstream.requests[-1].values("tracestate")


def test_without_an_exporter_the_context_passes_through_the_proxy_unchanged(start, upstream):
    server = start(f"--proxy=/={upstream.url}", "--access-log")
    given = f"traceparent: {SAMPLED}", "tracestate: a=1", "TraceState: b=2"
    assert passed_on(server, upstream, "/", *given) == ([SAMPLED], ["a=1,b=2"])
    assert f"trace_id={TRACE}" in server.await_line("msg=request")
    assert passed_on(server, upstream, "/") == ([], [])
    long_state = ",".join(f"key{number}={'v' * 90}" for number in range(20))
    (kept,) = passed_on(server, upstream, "/", given[0], f"tracestate: {long_state}")[1]
    assert len(kept) <= 512 and long_state.startswith(kept + ",")


def test_only_a_wholly_valid_tracestate_is_passed_on(start, upstream):
    server = start(f"--proxy=/={upstream.url}")

    def kept(*lists: str) -> list[str]:
        headers = (f"tracestate: {each}" for each in lists)
        parent, state = passed_on(server, upstream, "/", f"traceparent: {SAMPLED}", *headers)
        assert parent == [SAMPLED]
        return state

    most = ",".join(f"k{number}=1" for number in range(32))
    for good in (most, "0a_-*/@b= ~!", "k" * 256 + "=1", "k=" + "v" * 256):
        assert kept(good) == [good]
    assert kept("", "a=1 ,\t, b=2,") == ["a=1,b=2"]
    assert kept(f"a={'v' * 250},b={'v' * 250},c={'v' * 9}") == [f"a={'v' * 250},c={'v' * 9}"]
    assert kept(most, "more=1") == []
    for bad in ("A=1", "a.b=1", "a =1", "@a=1", "=1", "a", "a=", "a=b=c", "a=b\tc", "a=é"):
        assert kept(f"good=1,{bad}") == [], bad
    assert kept("k" * 257 + "=1") == kept("k=" + "v" * 257) == []


@pytest.mark.parametrize("bad", [["nonsense"], [SAMPLED.upper()], [SAMPLED, SAMPLED]])
def test_a_bad_header_starts_a_new_trace(start, upstream, bad):
    server = start(f"--proxy=/={upstream.url}")
    (parent,), state = passed_on(
        server, upstream, "/", *(f"traceparent: {each}" for each in bad), "tracestate: a=1"
    )
    assert re.fullmatch(r"00-[0-9a-f]{32}-[0-9a-f]{16}-00", parent) and TRACE not in parent and state == []


def test_the_context_reaches_a_helpers_call_and_log_unless_it_is_overridden(collector, start, upstream):
    server = start(f"--otlp-endpoint={collector.url}", program=SHOP)
    target = f"/order?to={urllib.parse.quote(upstream.url)}"
    (parent,), state = passed_on(server, upstream, target, f"traceparent: {SAMPLED}", "tracestate: a=1")
    assert parent.startswith(f"00-{TRACE}-") and parent.endswith("-01") and parent != SAMPLED
    assert state == ["a=1"] and f"trace_id={TRACE}" in server.await_line("ordering")
    own = f"00-{'1' * 32}-{'2' * 16}-00"
    assert passed_on(server, upstream, f"{target}&traceparent={own}", f"traceparent: {SAMPLED}") == (
        [own],
        [],
    )


@pytest.mark.parametrize(
    ("sampler", "given", "flags"),
    [
        ("", None, "01"),
        ("", "00", "00"),
        ("always_on", "00", "01"),
        ("always_off", "01", "00"),
        ("parentbased_always_off", "01", "01"),
        ("parentbased_traceidratio", None, "00"),
    ],
)
def test_the_standard_samplers(collector, start, upstream, sampler, given, flags):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_TRACES_SAMPLER": sampler,
        "OTEL_TRACES_SAMPLER_ARG": "0",
    }
    server = start(f"--proxy=/={upstream.url}", env=env)
    headers = [f"traceparent: 00-{TRACE}-{PARENT}-{given}"] if given else []
    assert passed_on(server, upstream, "/", *headers)[0][0].endswith(flags)
    server.signal()
    server.wait()
    assert bool(collector.posts) == (flags == "01")


def test_a_drain_flushes_and_the_standard_variables_apply(collector, start):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f" {collector.url}/base/\r",
        "OTEL_EXPORTER_OTLP_HEADERS": "api-key = a%20b, broken",
        "OTEL_BSP_SCHEDULE_DELAY": "600000",
    }
    server = start(env=env)
    server.get("/plaintext")
    server.admin("/healthz")
    server.signal()
    server.wait()
    ((path, headers, body),) = collector.posts
    assert (path, headers["api-key"], headers["Content-Type"]) == (
        "/base/v1/traces",
        "a b",
        "application/x-protobuf",
    )
    assert b"GET /plaintext" in body and b"healthz" not in body
    assert server.lines("OTEL_EXPORTER_OTLP_HEADERS") and not server.lines("broken")


def test_a_collector_that_hangs_costs_spans_but_no_request(collector, start):
    collector.may_answer.clear()
    server = start(f"--otlp-endpoint={collector.url}")
    while server.metric("weft_trace_spans_total", result="dropped") == 0:
        wrk(server.port, "/plaintext")
    assert server.metric("weft_trace_spans_total", result="exported") == 0
    collector.may_answer.set()
    server.await_metric("weft_trace_spans_total", positive, result="exported")


def export_one_span(start, endpoint: str, **variables: str):
    env = {f"OTEL_{name}": value for name, value in variables.items()}
    server = start(f"--otlp-endpoint={endpoint}", env={"OTEL_BSP_SCHEDULE_DELAY": "10", **env})
    server.get("/plaintext")
    return server


def outcome(server) -> tuple[float, float]:
    """How many spans were exported and dropped, once one of them has happened."""
    server.await_metric("weft_trace_spans_total", positive)
    return tuple(server.metric("weft_trace_spans_total", result=each) for each in ("exported", "dropped"))


def field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2, len(content)]) + content


def test_spans_wait_for_a_collector_that_is_down_but_do_not_hold_a_shutdown(start):
    with socket.socket() as closed:
        closed.bind((HOST, 0))
        server = export_one_span(start, f"http://{HOST}:{closed.getsockname()[1]}")
        server.await_line("cannot export spans")
        assert server.metric("weft_trace_spans_total") == 0
        server.signal()
        server.wait()
    assert not server.lines("too slow")


def test_an_outage_is_waited_out_with_growing_pauses(collector, start):
    collector.script = [(503, "", b""), (502, "", b""), (504, "", b"")]
    assert outcome(export_one_span(start, collector.url)) == (1, 0)
    pauses = [later - earlier for earlier, later in itertools.pairwise(collector.times)]
    assert all(pause >= least for pause, least in zip(pauses, (0.25, 0.5, 1), strict=True))
    assert len({body for _, _, body in collector.posts}) == 1


def test_retry_after_is_obeyed_even_beyond_the_timeout(collector, start):
    collector.script = [(429, "Retry-After: 2\r\n", b"")]
    assert outcome(export_one_span(start, collector.url, EXPORTER_OTLP_TIMEOUT="1500")) == (1, 0)
    assert collector.times[1] - collector.times[0] >= 2


def test_old_spans_are_given_up_once_the_queue_is_full(collector, start):
    collector.script = [(503, "", b"")] * 100
    server = export_one_span(start, collector.url)
    wait_until(lambda: collector.posts, "the first attempt")
    while server.metric("weft_trace_spans_total", result="dropped") == 0:
        wrk(server.port, "/plaintext")
    wait_until(lambda: collector.posts[-1] != collector.posts[0], "newer spans")


@pytest.mark.parametrize("status", [307, 400, 408, 500])
def test_other_failures_are_not_retried(collector, start, status):
    collector.script = [(status, "", field(2, b"no thanks"))]
    server = export_one_span(start, collector.url)
    assert outcome(server) == (0, 1) and len(collector.posts) == 1
    server.await_line(f"answered {status}: no thanks")


@pytest.mark.parametrize(
    ("body", "counts", "logged"),
    [
        (field(1, b"\x08\x01" + field(2, b"too old")), (0, 1), "dropped.*too old"),
        (field(1, b"\x08\x7f"), (0, 1), "rejected"),
        (field(1, field(2, b"deprecated")), (1, 0), "warning.*deprecated"),
        (field(1, b""), (1, 0), None),
        (b"\x0a\x7f", (1, 0), None),
        (b'{"partialSuccess":{}}', (1, 0), None),
    ],
    ids=["rejected", "more than were sent", "a warning", "empty", "truncated", "JSON"],
)
def test_a_partial_success_is_counted_and_explained(collector, start, body, counts, logged):
    collector.script = [(200, "", body)]
    server = export_one_span(start, collector.url)
    assert outcome(server) == counts
    server.signal()
    server.wait()
    assert len(collector.posts) == 1
    assert server.lines(logged) if logged else not server.lines("collector")


@pytest.mark.parametrize(
    ("given", "target"),
    [
        ("?key=a/", "/v1/traces?key=a/"),
        ("/base/?key=a", "/base/v1/traces?key=a"),
        ("/v1/traces", "/v1/traces"),
        ("/v1/traces/?key=a", "/v1/traces?key=a"),
    ],
)
def test_the_path_comes_once_and_before_the_query(collector, start, given, target):
    outcome(export_one_span(start, collector.url + given))
    assert collector.posts[0][0] == target


def test_gzip(collector, start):
    outcome(export_one_span(start, collector.url, EXPORTER_OTLP_COMPRESSION="gzip"))
    ((_, headers, body),) = collector.posts
    assert headers["Content-Encoding"] == "gzip" and b"GET /plaintext" in gzip.decompress(body)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EXPORTER_OTLP_CERTIFICATE", "/missing.pem"),
        ("EXPORTER_OTLP_TRACES_CLIENT_CERTIFICATE", "/missing.pem"),
        ("EXPORTER_OTLP_CLIENT_KEY", "/missing.pem"),
        ("EXPORTER_OTLP_COMPRESSION", "snappy"),
        ("EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("BSP_MAX_QUEUE_SIZE", "10"),
        ("PROPAGATORS", "none"),
        ("PROPAGATORS", "tracecontext,b3"),
    ],
)
def test_a_variable_that_cannot_be_followed_is_logged_and_ignored(collector, start, name, value):
    server = export_one_span(start, collector.url, **{name: value})
    assert outcome(server) == (1, 0)
    assert server.lines(f"level=warn.*OTEL_{name}")


def test_the_specifications_defaults_get_no_warning(collector, start):
    defaults = {
        "PROPAGATORS": "tracecontext, baggage",
        "EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "EXPORTER_OTLP_COMPRESSION": "none",
    }
    assert not export_one_span(start, collector.url, **defaults).lines("OTEL_")


def test_a_bad_flag_stops_the_server_but_a_bad_variable_does_not(start):
    result = run("config", "--otlp-endpoint", f"{HOST}:4318")
    assert result.returncode == 2 and "http://" in result.stderr
    server = start(env={"OTEL_EXPORTER_OTLP_ENDPOINT": f"{HOST}:4317"})
    assert server.lines("OTEL_EXPORTER_OTLP_ENDPOINT") and server.get("/plaintext").status == 200
