"""Why a request was slow: /debug/requests, the log, Server-Timing, the metrics, and ids in the reports."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cgroups import cgroup_of, inside
from harness import FOREVER, HOST, SHOP, SOURCE, positive, run, unsanitized, wait_until, wrk

PHASES = [
    "queued",
    "cpu",
    "preempted",
    "paced",
    "blocked",
    "lock",
    "sleep",
    "upstream",
    "postgres",
    "redis",
    "client",
    "tasks",
    "memory",
    "other",
]


def send(server, target: str, request_id: str, more: str = ""):
    client = server.connect()
    client.socket.sendall(
        f"GET {target} HTTP/1.1\r\nHost: {HOST}\r\nX-Request-Id: {request_id}\r\n{more}\r\n".encode()
    )
    return client


def listed(server, query: str = "") -> list[dict]:
    return server.admin(f"/debug/requests?format=json&{query}").json()["requests"]


def finished(server, request_id: str) -> dict:
    found = wait_until(
        lambda: [each for each in listed(server, f"id={request_id}") if not each["running"]], "it"
    )
    return found[0]


def largest(request: dict) -> str:
    return max(PHASES, key=request["phases_ms"].get)


def test_the_one_slow_request_among_many_is_first_and_names_its_line(demo):
    with ThreadPoolExecutor() as pool:
        load = pool.submit(wrk, demo.port, "/demo/sleep?ms=0", seconds=1)
        send(demo, "/demo/sleep?ms=2000&token=secret", "needle").answer()
        load.result()
    wrk(demo.port, "/demo/sleep?ms=0")
    needle = finished(demo, "needle")
    assert listed(demo)[0]["id"] == "needle" and len(listed(demo, "route=/demo/sleep")) <= 8 + 16 + 64
    assert (needle["route"], needle["path"], needle["status"]) == ("/demo/sleep", "/demo/sleep", 200)
    assert list(needle["phases_ms"]) == PHASES and largest(needle) == "sleep"
    assert sum(needle["phases_ms"].values()) == pytest.approx(needle["duration_ms"], abs=0.01)
    assert re.fullmatch(r"handlers/sleep\.cc:\d+", needle["longest_wait"]["at"])
    text = demo.admin("/debug/requests?id=needle").text
    assert "longest wait" in text and "handlers/sleep.cc" in text and "secret" not in text
    assert listed(demo, "route=/absent") == []


def test_a_request_can_be_found_behind_slower_ones(demo):
    for name, target in (("a", "block?ms=300"), ("b", "block?ms=300"), ("last", "sleep?ms=1")):
        send(demo, f"/demo/{target}", name).answer()
        finished(demo, name)

    def routes(query: str) -> list[str]:
        return [each["route"].removeprefix("/demo/") for each in listed(demo, query)]

    assert routes("sort=latest") == ["sleep", "block", "block"]
    assert sorted(routes("per_route=1")) == ["block", "sleep"]
    assert (len(routes("seconds=600")), routes("seconds=0")) == (3, [])
    for limit, has_more in ((1, True), (2, False)):
        listing = demo.admin(f"/debug/requests?format=json&route=/demo/block&limit={limit}").json()
        assert (listing["has_more"], listing["routes"]) == (has_more, ["/demo/block", "/demo/sleep"])
    assert demo.admin("/debug/requests?sort=oldest").status == 400


def test_a_running_request_shows_here_and_in_the_dump_by_its_id(demo):
    trace_id = "4bf92f3577b34da6a3ce929d0e0e4736"
    send(demo, f"/demo/sleep?ms={FOREVER}", "other")
    send(demo, f"/demo/sleep?ms={FOREVER}", "mine", f"traceparent: 00-{trace_id}-00f067aa0ba902b7-01\r\n")
    wait_until(lambda: [each["running_in"] for each in listed(demo)] == ["sleep", "sleep"], "both to sleep")
    (mine,) = listed(demo, f"id={trace_id}")
    assert (mine["id"], mine["running"], mine["status"]) == ("mine", True, None)
    (group,) = demo.admin("/debug/fibers?format=json&request=mine").json()["groups"]
    assert [fiber["request_id"] for fiber in group["fibers"]] == ["mine"]


@pytest.mark.parametrize("path", ["fibers", "requests", "pprof/profile", "pprof/fibers"])
def test_an_unknown_parameter_is_refused(demo, path):
    assert demo.admin(f"/debug/{path}?requst=1").status == 400


def test_the_trace_names_the_request_of_a_run(demo):
    with ThreadPoolExecutor() as pool:
        recording = pool.submit(demo.admin, "/debug/trace?seconds=1")
        while not recording.done():
            with send(demo, "/plaintext", "light") as light, send(demo, "/demo/sleep?ms=1", "waits") as waits:
                assert light.answer().status == waits.answer().status == 200
    runs = {
        (each["name"], each["args"].get("request_id")) for each in recording.result().json()["traceEvents"]
    }
    assert {("/plaintext", "light"), ("/demo/sleep", "waits")} <= runs
    assert not {("/plaintext", "waits"), ("/demo/sleep", "light")} & runs


def test_waiting_behind_other_work_is_queued(start):
    server = start("--demo", "--procs=1")
    server.get("/demo/cpu?ms=100")
    clients = [send(server, "/demo/cpu?ms=100", f"r{number}") for number in range(8)]
    assert all(client.answer().status == 200 for client in clients)
    assert "queued" in {largest(finished(server, f"r{number}")) for number in range(8)}


@unsanitized
def test_pacing_under_a_real_quota_is_paced(start):
    with cgroup_of(0.1) as cgroup:
        server = start("--demo", launcher=inside(cgroup))
        try:
            send(server, "/demo/cpu?ms=200", "held").answer()
            held = finished(server, "held")
        finally:
            server.signal()
            server.wait()
    assert largest(held) == "paced" and held["phases_ms"]["cpu"] >= 180


def test_the_log_the_header_and_the_metric_have_the_phases(start):
    server = start("--demo", "--slow-request=100ms", "--server-timing=on", "--tenant-header=X-Tenant")
    answer = send(server, "/demo/sleep?ms=200", "slow", "X-Tenant: acme\r\n").answer()
    assert float(re.search(r"\bsleep;dur=([\d.]+)", answer.headers["Server-Timing"])[1]) > 150
    line = server.await_line("slow request")
    assert "route=/demo/sleep" in line and "sleep=" in line and "request_id=slow" in line
    assert finished(server, "slow")["tenant"] == "acme"
    phases = server.metric("weft_http_request_phase_seconds_total", route="/demo/sleep")
    assert phases == pytest.approx(
        server.metric("weft_http_request_duration_seconds_sum", route="/demo/sleep")
    )
    assert server.metric("weft_http_request_phase_seconds_total", phase="sleep") > 0.15


def test_a_streams_latency_ends_at_its_handshake(demo):
    upgrade = (
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
    )
    began = time.monotonic()
    with send(demo, "/demo/ws", "socket", upgrade), send(demo, "/demo/events", "events"):
        for kind in ("websocket", "events"):
            demo.await_metric("weft_http_streams", 1, kind=kind)
        assert not any(each["running"] for each in listed(demo))
        so_far = time.monotonic() - began
        demo.get("/demo/sleep?ms=1000")
    demo.await_metric("weft_http_streams", 0)
    for route in ("/demo/ws", "/demo/events"):
        demo.await_metric("weft_http_request_duration_seconds_count", positive, route=route)
        assert demo.metric("weft_http_stream_duration_seconds_sum", route=route) >= 1
        assert demo.metric("weft_http_request_duration_seconds_sum", route=route) < so_far


@unsanitized
def test_a_wait_inside_scoped_lock_is_placed_at_the_users_line(start):
    server = start(program=SHOP)
    lines = (SOURCE / "tests/e2e/shop.cc").read_text().splitlines()
    place = f"shop.cc:{next(number for number, line in enumerate(lines, 1) if 'guard{till}' in line)}"
    server.start_requests(2, "/till")

    def places() -> list[str]:
        return [
            group["waits_at"]
            for group in server.admin("/debug/fibers?format=json&route=/till").json()["groups"]
        ]

    wait_until(lambda: any(each and each.endswith(place) for each in places()), f"a wait at {place}")


def test_the_access_log_can_leave_out_the_query(start):
    server = start("--access-log", "--access-log-query=off")
    server.get("/plaintext?token=secret")
    assert "target=/plaintext " in server.await_line("msg=request") and not server.lines("secret")


def test_the_version_knows_each_library_that_it_names():
    assert "unknown" not in run("--version").stdout
