"""The CPU profile, through its JSON form. tests/deploy/test_telemetry.py reads pprof's form with pprof."""

import gzip
import select
from concurrent.futures import ThreadPoolExecutor

from harness import FOREVER, PATIENCE, SHOP, Connection, positive, unsanitized, wait_until


def profile(server, seconds: float = 0.5) -> list[dict]:
    return server.admin(f"/debug/pprof/profile?format=json&seconds={seconds}").json()["stacks"]


@unsanitized
def test_it_names_the_hot_function_with_its_route_and_tenant_while_preemption_goes_on(start):
    server = start("--demo", "--procs=1", "--shutdown-timeout=0s")
    server.expect_abandoned_fibers()
    server.start_requests(1, f"/demo/tenant?name=acme&ms={FOREVER}")
    with ThreadPoolExecutor() as pool:
        recording = pool.submit(profile, server, 2)
        while not recording.done():
            assert server.get("/demo/sleep?ms=10").status == 200
    hot = max(recording.result(), key=lambda stack: stack["cpu_seconds"])
    assert (hot["route"], hot["tenant"]) == ("/demo/tenant", "acme")
    assert "weft::handlers::cpu" in hot["functions"]
    server.await_metric("weft_sched_preemptions_total", positive)


def test_it_interrupts_no_system_call(start):
    server = start(program=SHOP)
    with ThreadPoolExecutor() as pool:
        recording = pool.submit(profile, server, 2)
        while not recording.done():
            assert server.get("/naps").text == "0"
        recording.result()


def test_one_is_recorded_at_a_time_and_a_hang_up_ends_it(demo):
    with Connection(demo.admin_port) as first, Connection(demo.admin_port) as second:
        for client in (first, second):
            client.send("/debug/pprof/profile?seconds=300")
        (refused,), _, _ = select.select([first.socket, second.socket], [], [], PATIENCE)
        assert b" 409 " in refused.recv(100)
    wait_until(lambda: demo.admin("/debug/pprof/profile?seconds=0.1").status == 200, "another profile")


def test_an_error_is_marked_so_that_pprof_shows_its_text(start):
    usual, closed = start(), start("--debug-allow=10.0.0.0/8")
    for server, target, status, word in (
        (usual, "profile?seconds=301", 400, "seconds"),
        (usual, "fibers?debug=1", 400, "parameters"),
        (usual, "mutex", 404, ""),
        (closed, "profile", 403, "--debug-allow"),
    ):
        answer = server.admin(f"/debug/pprof/{target}")
        assert (answer.status, answer.headers["X-Go-Pprof"]) == (status, "1")
        assert answer.headers.get_content_type() == "text/plain" and answer.text and word in answer.text
    assert "X-Go-Pprof" not in usual.admin("/debug/absent").headers


def test_the_fiber_profile_has_where_they_wait(demo):
    demo.start_requests(3, f"/demo/sleep?ms={FOREVER}")
    wait_until(
        lambda: b"handlers::sleep" in gzip.decompress(demo.admin("/debug/pprof/fibers").body), "a sleep"
    )
