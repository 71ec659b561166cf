"""Code that is right on a thread is right on a fiber. A handler that finds otherwise answers 409."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import websockets
from harness import HOST, ORDINARY, Connection, unsanitized, wait_until

KEEPING = "weft_http_thread_keeping_waits_total"


def statuses(server, targets, clients=12, rounds=20):
    """Clients ask side by side, each for one of the targets."""

    def ask(target):
        with Connection(server.port) as client:
            return {client.get(target).status for _ in range(rounds)}

    with ThreadPoolExecutor(clients) as pool:
        return set().union(*pool.map(ask, (targets[i % len(targets)] for i in range(clients))))


@pytest.fixture(params=[1, 2])
def server(request, start):
    return start(f"--procs={request.param}", program=ORDINARY)


def test_no_request_sees_anothers_thread_local(server):
    assert statuses(server, ["/integer", "/string", "/map", "/helpers", "/daemons", "/nap"], 18) == {200}
    for route, variable in (("/integer", "current"), ("/string", "user"), ("/map", "fields")):
        assert f"::{variable}" in server.await_line(f"use a thread_local.* route={route} ")
        assert len(server.lines(f"route={route} ")) == 1
        assert server.metric(KEEPING, route=route, cause="thread_local") > 0
    assert server.metric(KEEPING, route="/nap") == 0


def test_nor_one_that_another_route_set_first_and_this_one_seldom_uses(server):
    assert statuses(server, ["/greet", "/string", "/sometimes"]) == {200}
    assert server.metric(KEEPING, route="/sometimes") == 0
    assert statuses(server, ["/greet", "/sometimes?now", "/sometimes?now"]) == {200}
    assert server.metric(KEEPING, route="/sometimes") > 0


def test_nor_one_that_it_set_to_the_initial_value_before_any_other_changed_it(server):
    guests = server.start_requests(5, "/flag")
    assert server.get("/flag?admin").status == server.get("/open").status == 200
    assert {guest.answer().status for guest in guests} == {200}


def test_nor_does_a_callback(server):
    async def chat():
        async with websockets.connect(f"ws://{HOST}:{server.port}/socket") as client:
            for _ in range(20):
                await client.send("")
                assert await client.recv() == "kept"

    async def crowd():
        await asyncio.gather(*(chat() for _ in range(12)))

    asyncio.run(crowd())


@pytest.mark.parametrize("route", ["/mutex", "/recursive", "/shared"])
def test_a_std_lock_excludes_across_each_kind_of_wait(server, route):
    assert statuses(server, [route]) == {200}
    assert server.metric(KEEPING, route=route, cause="lock") > 0
    assert "ordinary.cc" in server.await_line(f"holds a std:: lock.* route={route} waits_at=")


def test_other_routes_wait_without_threads_beside_one_that_keeps_them(start):
    server = start("--procs=1", program=ORDINARY)
    assert statuses(server, ["/string"], clients=2) == {200}
    threads = server.metric("weft_sched_threads")
    for _ in range(10):
        assert server.get("/greet").status == 200
        server.start_requests(20, "/wait")
    assert server.metric("weft_sched_threads") < threads + 50
    assert server.get("/open").status == 200


def test_a_route_or_a_setting_says_what_is_safe_to_share(start):
    server = start(program=ORDINARY)
    assert statuses(server, ["/shared-dice", "/kept"]) == {200}
    assert server.metric(KEEPING, route="/shared-dice") == 0
    assert server.metric(KEEPING, route="/kept", cause="explicit") > 0

    server = start("--shared-thread-locals=dice", "--shared-thread-locals=nonesuch", program=ORDINARY)
    assert statuses(server, ["/dice", "/string"]) == {200}
    assert server.metric(KEEPING, route="/dice") == 0 and server.lines("symbols lack.*nonesuch")


@pytest.mark.parametrize("queue_time", ["off", "1m"])
def test_when_threads_run_short_only_that_route_is_refused(start, queue_time):
    server = start("--procs=1", "--max-threads=24", f"--max-queue-time={queue_time}", program=ORDINARY)
    clients = server.start_requests(60, "/wait-as-user")
    assert statuses(server, ["/nap"]) == {200} and server.get("/open").status == 200
    assert {client.answer().status for client in clients} == {200, 503}
    assert server.metric("weft_http_refusals_total", cause="threads") > 0


@pytest.mark.parametrize("target", ["/mutex?first", "/helpers"])
def test_a_lack_of_threads_is_no_deadlock(start, target):
    server = start("--procs=2", "--max-threads=12", program=ORDINARY)
    assert statuses(server, [target], clients=40, rounds=5) <= {200, 503}
    assert server.get(target).status == 200


@unsanitized  # Their frames are larger.
def test_a_regex_takes_a_long_header(start):
    client = start(program=ORDINARY).connect()
    client.socket.sendall(b"GET /match HTTP/1.1\r\nHost: x\r\nX-Token: %b\r\n\r\n" % (b"a" * 16_000))
    assert client.answer().status == 200


@unsanitized
@pytest.mark.parametrize("afterwards", ["/nap", None])
def test_deep_pages_go_back(start, afterwards):
    server = start("--procs=1", program=ORDINARY)

    def resident():
        if afterwards:
            server.get(afterwards)
        return int(Path(f"/proc/{server.pid}/statm").read_text().split()[1]) * 4096

    assert server.get("/nap").status == 200
    before = resident()
    assert server.get("/deep").status == 200
    wait_until(lambda: resident() < before + (2 << 20), "5 MB of stack to go back")


@unsanitized
def test_scarce_address_space_gives_smaller_stacks_and_a_warning(start):
    server = start(program=ORDINARY, launcher=["prlimit", f"--as={2 << 30}"], env={"MALLOC_ARENA_MAX": "2"})
    assert "stack_size=262144" in server.await_line("address space is scarce")
    clients = server.start_requests(500, "/wait")
    server.get("/open")
    assert {client.answer().status for client in clients} == {200}
