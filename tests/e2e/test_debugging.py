"""The dump, the trace, CPU time by route, and the debuggers."""

import itertools
import json
import os
import re
import resource
import select
import signal
import subprocess
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest
from harness import FOREVER, HOST, PATIENCE, SHOP, SOURCE, WEFT, Connection, unsanitized, wait_until, wrk

NO_CORE = ["prlimit", "--core=0"]


def groups(server, query: str = "") -> list[dict]:
    return server.admin(f"/debug/fibers?format=json&{query}").json()["groups"]


def functions(group: dict) -> str:
    return " ".join(frame["function"] for frame in group["stack"])


def line_of(file: str, text: str) -> str:
    lines = (SOURCE / file).read_text().splitlines()
    return f"{file}:{next(number for number, line in enumerate(lines, 1) if text in line)}"


@pytest.fixture
def hogged(start):
    """A server that is left with handlers that nothing can stop."""
    server = start("--demo", "--procs=1", "--shutdown-timeout=0s")
    server.expect_abandoned_fibers()
    return server


def test_the_first_group_names_a_leak(demo):
    while (leaked := demo.metric("weft_fibers_orphaned")) < 100:
        spawned = demo.metric("weft_fibers_spawned_total") + 2 * (100 - leaked)
        clients = [demo.connect().send("/demo/orphan?ms=500&detach=1") for _ in range(100 - int(leaked))]
        demo.await_metric("weft_fibers_spawned_total", spawned.__le__)
        for client in clients:
            client.close()
        # Nothing is left to become an orphan.
        wait_until(
            lambda: all(group["orphaned"] for group in groups(demo, "route=/demo/orphan")), "the leaks"
        )
    demo.start_requests(150, f"/demo/sleep?ms={FOREVER}")

    first = wait_until(lambda: (found := groups(demo)[0])["count"] == 100 and found, "all to be sending")
    assert (first["orphaned"], first["state"], first["route"]) == (True, "waiting", "/demo/orphan")
    assert first["spawned_at"] == line_of("handlers/orphan.cc", "detach(helper)")
    assert first["waits_at"] == line_of("handlers/orphan.cc", ".send(")
    assert first["doing"] == "waits to send on a channel"
    assert re.search("weft::handlers::orphan.*run_fibers$", functions(first))
    assert all(fiber["parent"] and fiber["request_id"] for fiber in first["fibers"])
    assert demo.admin("/debug/fibers").text.splitlines()[2].startswith("ORPHANED: 100 fibers, waiting for")


def test_a_handler_on_http2_is_listed_once(start):
    server = start("--demo", "--procs=1")
    load = ["h2load", "-n4", "-m4", f"http://{HOST}:{server.port}/demo/sleep?ms="]
    subprocess.run(
        [*load[:-1], load[-1] + "1"], check=True, capture_output=True
    )  # Its streams are used again.
    with subprocess.Popen([*load[:-1], f"{load[-1]}{FOREVER}"], stdout=subprocess.DEVNULL) as client:
        try:
            server.await_metric("weft_http_requests_in_flight", 4)
            ids = [fiber["id"] for group in groups(server, "list=100") for fiber in group["fibers"]]
            assert len(ids) == len(set(ids))
            assert sum(group["count"] for group in groups(server, "route=/demo/sleep")) == 4
        finally:
            client.kill()


def test_a_dump_can_be_filtered(demo):
    demo.start_requests(3, f"/demo/sleep?ms={FOREVER}")
    demo.connect().get("/plaintext")
    (sleepers,) = wait_until(
        lambda: [g for g in groups(demo, "route=/demo/sleep&list=2") if g["count"] == 3], "sleep"
    )
    assert (sleepers["doing"], len(sleepers["fibers"])) == ("sleeps", 2)
    wait_until(lambda: [group["count"] for group in groups(demo, "state=hibernating")] == [1], "hibernation")
    assert groups(demo, "state=orphaned") == groups(demo, "seconds=3600") == []
    wait_until(lambda: groups(demo, "route=/demo/sleep&seconds=0.05"), "them to age")
    for name in ("state", "seconds", "list", "format"):
        answer = demo.admin(f"/debug/fibers?{name}=-1")
        assert answer.status == 400 and answer.text.startswith(name)


def test_a_blocked_handler_is_named_with_its_system_call(hogged):
    hogged.start_requests(1, f"/demo/block?ms={FOREVER}")
    assert re.search(
        "route=/demo/block .*system_call=clock_nanosleep", hogged.await_line("blocks its thread")
    )
    (group,) = groups(hogged, "state=blocked")
    assert (group["route"], group["doing"]) == ("/demo/block", "is in clock_nanosleep")
    assert hogged.metric("weft_http_handoffs_total", route="/demo/block") >= 1
    assert hogged.metric("weft_http_cpu_seconds_total", route="/demo/block") < group["most_seconds"]


@unsanitized  # ThreadSanitizer delays the signal in which the stack is taken.
def test_a_hog_is_named_with_its_stack_and_charged_while_it_runs(hogged):
    hogged.start_requests(3, f"/demo/cpu?ms={FOREVER}")
    hogged.await_line("computes for long.*route=/demo/cpu .*stack=.*handlers::cpu.*run_fibers")
    hogged.await_metric("weft_http_cpu_seconds_total", lambda seconds: seconds > 0.6, route="/demo/cpu")
    assert hogged.metric("weft_http_preemptions_total", route="/demo/cpu") > 0
    wait_until(
        lambda: any("handlers::cpu" in functions(g) for g in groups(hogged, "state=background")), "a stack"
    )


def test_a_route_is_charged_the_cpu_time_that_it_burns(demo):
    demo.get("/demo/cpu?ms=500")
    demo.get("/demo/sleep?ms=200")
    # Only the first slice is timed by the wall, which a busy machine stretches.
    assert 0.45 <= demo.metric("weft_http_cpu_seconds_total", route="/demo/cpu") < 0.9
    assert 0 < demo.metric("weft_http_cpu_seconds_total", route="/demo/sleep") < 0.2
    assert demo.metric("weft_http_cpu_seconds_total", route="/json") == 0


def check_trace(text: str) -> Counter:
    """Checks it against the Trace Event Format, and counts its events by phase and name."""
    trace = json.loads(text, parse_float=Decimal)
    tracks = {e["tid"] for e in trace["traceEvents"] if e["name"] == "thread_name" and e["args"]["name"]}
    slices = defaultdict(list)
    for event in trace["traceEvents"]:
        assert event["ph"] in "MXi" and event["pid"] == 1 and isinstance(event["args"], dict)
        if event["ph"] != "M":
            assert event["tid"] in tracks and 0 <= event["ts"] <= trace["otherData"]["seconds"] * 10**6 + 1
        if event["ph"] == "X":
            assert event["dur"] >= 0
            slices[event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
    for spans in slices.values():
        assert all(one[1] <= other[0] for one, other in itertools.pairwise(sorted(spans)))
    return Counter((event["ph"], event["name"]) for event in trace["traceEvents"])


def test_a_trace_shows_a_hog_being_preempted_for_light_requests(hogged):
    hogged.start_requests(2, f"/demo/cpu?ms={FOREVER}")
    client = hogged.connect()
    wanted = {("X", "/demo/cpu"), ("X", "/plaintext"), ("i", "preemption"), ("i", "wake")}

    def traced() -> set:
        with ThreadPoolExecutor() as pool:
            recording = pool.submit(hogged.admin, "/debug/trace?seconds=0.2")
            while not recording.done():
                client.get("/plaintext")
        return set(check_trace(recording.result().text))

    wait_until(lambda: wanted <= traced(), "a trace with all of them")


def test_a_trace_shows_pacing(start):
    server = start("--demo", "--cpu-limit=0.02", "--shutdown-timeout=0s")
    server.expect_abandoned_fibers()
    # Polling for the handler's start would use up this small limit, and so keep it from starting.
    server.connect().send(f"/demo/cpu?ms={FOREVER}")
    wait_until(
        lambda: any(
            "pacing" in name for _, name in check_trace(server.admin("/debug/trace?seconds=0.2").text)
        ),
        "pacing",
    )


def test_one_trace_is_recorded_at_a_time_and_ends_with_its_client(demo):
    assert demo.admin("/debug/trace?seconds=61").status == 400
    with Connection(demo.admin_port) as first, Connection(demo.admin_port) as second:
        sockets = [each.send("/debug/trace?seconds=60").socket for each in (first, second)]
        (refused,), _, _ = select.select(sockets, [], [], PATIENCE)
        assert refused.recv(12) == b"HTTP/1.1 409"
    wait_until(lambda: demo.admin("/debug/trace?seconds=0.001").status == 200, "the trace to end")


def test_dumps_and_traces_under_load_disturb_no_request(demo):
    targets = [
        "/plaintext",
        "/demo/spawn?n=50&ms=1",
        "/demo/fanout?n=2&ms=1",
        "/demo/cpu?ms=3",
        "/demo/block?ms=3",
    ]
    with ThreadPoolExecutor(len(targets)) as pool:
        loads = [pool.submit(wrk, demo.port, target, 2, 2) for target in targets]
        while not all(load.done() for load in loads):
            ids = [fiber["id"] for group in groups(demo, "list=10000") for fiber in group["fibers"]]
            assert len(ids) == len(set(ids)) > 0
            check_trace(demo.admin("/debug/trace?seconds=0.01").text)
    assert sum(load.result() for load in loads) > 0


def test_sigquit_prints_a_dump_and_the_server_goes_on(demo):
    demo.start_requests(2, f"/demo/sleep?ms={FOREVER}")
    os.kill(demo.pid, signal.SIGQUIT)
    demo.await_line(r"^\d fibers?, .*route /demo/sleep")
    assert demo.get("/plaintext").status == 200


@unsanitized  # They report crashes themselves.
def test_a_crash_prints_a_dump_with_the_fiber_that_crashed_first(start):
    server = start(program=SHOP, launcher=NO_CORE)
    server.expected_status = -signal.SIGSEGV
    server.connect().send("/crash")
    server.wait()
    assert server.lines(r"^weft: crashed with SIGSEGV in fiber \d+, route /crash")
    assert server.lines(r"^\d+ fibers?, ")[0].startswith("1 fiber, crashed") and server.lines(
        r"e2e/shop.cc:\d+"
    )


@unsanitized
def test_an_abort_from_outside_prints_a_dump(start):
    server = start(launcher=NO_CORE)
    server.expected_status = -signal.SIGABRT
    os.kill(server.pid, signal.SIGQUIT)
    server.await_line("fibers? in")  # So the handlers are in place.
    server.signal(signal.SIGABRT)
    server.wait()
    assert server.lines("^weft: crashed with SIGABRT") and len(server.lines("fibers? in")) == 2


@unsanitized  # Their core files are enormous.
@pytest.mark.parametrize("target", ["process", "core file"])
def test_the_gdb_script_shows_each_handler_under_its_fibers_entry(start, tmp_path, target):
    pattern, (_, most) = (
        Path("/proc/sys/kernel/core_pattern").read_text(),
        resource.getrlimit(resource.RLIMIT_CORE),
    )
    if target == "core file" and (not pattern.startswith("core") or most != resource.RLIM_INFINITY):
        pytest.skip("core files are off here, or go elsewhere")
    server = start("--demo", "--procs=1", launcher=["env", "-C", tmp_path, "prlimit", f"--core={most}"])
    server.start_requests(1, f"/demo/sleep?ms={FOREVER}")
    server.start_requests(1, f"/demo/block?ms={FOREVER}")
    wait_until(
        lambda: [g for g in groups(server) if g["doing"] == "is in clock_nanosleep"], "the call to block"
    )
    ids = {group["route"]: group["fibers"][0]["id"] for group in groups(server)}
    commands = ["weft fibers", *(f"weft bt {ids[route]}" for route in ("/demo/sleep", "/demo/block"))]

    def gdb(*arguments) -> str:
        steps = [word for command in commands for word in ("-ex", command)]
        command = ["gdb", "-nx", "-batch", "-x", SOURCE / "scripts/weft-gdb.py", *arguments, *steps]
        result = subprocess.run(command, capture_output=True, text=True, timeout=4 * PATIENCE)
        return result.stdout + result.stderr

    output = gdb("-p", str(server.pid)) if target == "process" else ""
    last_signal = signal.SIGKILL if output else signal.SIGABRT
    server.expected_status = -last_signal
    server.signal(last_signal)
    server.wait()
    if "ptrace: Operation not permitted" in output:
        pytest.skip("cannot attach a debugger here")
    for core in tmp_path.glob("core*"):
        output = gdb(WEFT, core)
        core.unlink()

    assert re.search(
        rf"fiber {ids['/demo/sleep']} waits at handlers/sleep.cc:\d+;.*route /demo/sleep", output
    )
    _, sleeping, blocked = re.split(r"^fiber .*$", output, flags=re.MULTILINE)
    for backtrace, handler in ((sleeping, "sleep"), (blocked, "block")):
        frames = re.findall("^#.*", backtrace, re.MULTILINE)
        assert any(f"weft::handlers::{handler}" in frame for frame in frames) and "run_fibers" in frames[-1]
