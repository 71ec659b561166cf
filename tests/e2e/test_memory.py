"""No request can get the process killed for its memory, or keep others from getting any."""

import re
import select
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from harness import FOREVER, HOARDER, HOST, PATIENCE, positive, wait_until

MIB = 1 << 20
HELD = "weft_http_memory_bytes"


def latest_request(server, route):
    listing = f"/debug/requests?format=json&sort=latest&route={route}"
    return wait_until(
        lambda: [each for each in server.admin(listing).json()["requests"] if each["status"]], route
    )[0]


@pytest.mark.parametrize("query", ["", "&ms=1", "&on=helper", "&on=blocking"])
@pytest.mark.parametrize("how", ["new", "malloc", "nodes"])
def test_a_requests_peak_is_reported(start, how, query):
    server = start(program=HOARDER)
    assert server.get(f"/hold/{how}?kib=2048{query}").status == 200
    allocated = 2 * MIB * {"new": 1.25, "malloc": 1, "nodes": 128 / 112}[how]  # As jemalloc rounds them.
    assert latest_request(server, "/hold/{how}")["memory_bytes"] == pytest.approx(allocated, rel=0.05)


def test_what_requests_hold_is_shown_by_route_and_tenant_until_they_end(start):
    server = start("--tenant-header=X-Tenant", program=HOARDER)
    client = server.connect()
    head = f"GET /hold/malloc?kib=4096&ms={FOREVER} HTTP/1.1\r\nHost: x\r\nX-Tenant: acme\r\n\r\n"
    client.socket.sendall(head.encode())
    server.await_metric(HELD, lambda held: 4 * MIB < held < 4.2 * MIB, route="/hold/{how}")
    assert server.metric("weft_tenant_memory_bytes", tenant="acme") == server.metric(HELD)
    client.close()
    server.await_metric(HELD, 0)
    assert server.metric("weft_tenant_memory_bytes") == 0


def test_the_heap_has_no_huge_pages_that_would_stay_charged_when_partly_freed(start):
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[never]" in setting.read_text():
        pytest.skip("the kernel makes no transparent huge pages")
    server = start(program=HOARDER)
    server.start_requests(1, f"/hold/malloc?kib=32768&ms={FOREVER}")
    server.await_metric(HELD, lambda held: held > 32 * MIB)
    smaps = Path(f"/proc/{server.pid}/smaps").read_text()
    mappings = re.findall(r"^Anonymous: +(\d+).*?^VmFlags:([^\n]*)", smaps, re.MULTILINE | re.DOTALL)
    assert "nh" in max(mappings, key=lambda each: int(each[0]))[1].split()


def test_a_large_block_fits_where_small_ones_have_just_been_freed(pod, start):
    server = start(program=HOARDER, launcher=pod)
    assert [server.get("/replace?kib=85000").status for _ in range(5)] == [200] * 5


@pytest.mark.parametrize("query", ["kib=2048", "kib=0&helpers=200"])
def test_a_burst_that_would_not_fit_is_served_a_few_at_a_time(pod, start, query):
    server = start("--demo", launcher=pod)
    assert re.search(f"memory_limit={128 * MIB}", server.await_line("serving"))
    clients = [server.connect().send(f"/demo/memory?wait=300&ms=200&{query}") for _ in range(150)]
    assert server.get("/plaintext").status == 200
    assert [client.answer().json() for client in clients] == [{"intact": True}] * 150
    assert server.metric("weft_http_request_phase_seconds_total", phase="memory") > 0
    server.await_metric(HELD, 0)


@pytest.mark.parametrize(
    "target",
    [
        "malloc?kib=256&ms=1",
        "malloc?kib=16384&ms=1",
        "malloc?kib=16384&ms=0",
        "malloc?kib=16384&ms=1&again=1",
        "nodes?kib=1024&ms=1",
        "doubling?kib=1024&ms=1",
        "doubling?kib=1",
        "new?kib=1024",
    ],
)
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_handler_that_allocates_for_ever_gets_503_and_the_others_finish(pod, start, method, target):
    server = start(program=HOARDER, launcher=pod)
    others = server.start_requests(10, "/hold/new?kib=64&ms=1000")
    assert server.connect().send(f"/endless/{target}", method).answer().status == 503
    assert [other.answer().status for other in others] == [200] * 10
    assert int(re.search(r"bytes=(\d+)", server.await_line(r"/endless\S* bytes="))[1]) > 50 * MIB
    assert server.get("/hold/new?kib=32768").status == 200


@pytest.mark.parametrize("target", ["malloc?kib=64", "malloc?kib=1000000", "nodes?kib=64"])
def test_one_that_never_waits_is_frozen_and_the_others_finish(pod, start, target):
    server = start(program=HOARDER, launcher=pod)
    server.expected_status = -signal.SIGABRT
    others = server.start_requests(10, "/hold/new?kib=64&ms=1500")
    assert server.get(f"/endless/{target}").status == 500
    assert [other.answer().status for other in others] == [200] * 10
    server.await_line(r"route /endless/\S+ has allocated \d{9,} bytes")
    server.wait()


@pytest.mark.parametrize("count", [33, 600, 1500])
def test_stalled_uploads_lock_out_nobody(pod, start, count):
    server = start(program=HOARDER, launcher=pod, env={"WEFT_MAX_QUEUE_TIME": f"{PATIENCE}s"})
    for _ in range(count):
        head = b"POST /upload HTTP/1.1\r\nHost: x\r\nContent-Length: 8000000\r\n\r\n"
        server.connect().socket.send(head + bytes(66_000), socket.MSG_DONTWAIT)
    assert server.get("/light").status == 200
    assert server.connect().send("/upload", "POST", bytes(MIB)).answer().text == str(MIB)


def test_uploads_that_would_not_fit_pause_between_reads(pod, start):
    server = start(program=HOARDER, launcher=pod)
    clients = [server.connect() for _ in range(200)]
    for client in clients:
        client.socket.sendall(b"POST /upload HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\n\r\n")
    server.await_metric("weft_http_requests_in_flight", len(clients))

    with ThreadPoolExecutor(len(clients)) as pool:
        uploads = [pool.submit(client.socket.sendall, bytes(999_999)) for client in clients]
        wait_until(lambda: "waits for memory" in server.admin("/debug/fibers").text, "an upload to pause")

        def finish(client, upload):
            with suppress(OSError):  # One that has stalled for long is cancelled.
                upload.result()
                client.socket.sendall(b"x")
                return client.answer().status

        with ThreadPoolExecutor(len(clients)) as finishing:
            assert list(finishing.map(finish, clients, uploads)).count(200) > len(clients) / 2


def test_a_cache_of_most_of_the_limit_leaves_room_for_requests(pod, start):
    server = start(program=HOARDER, launcher=pod)
    while server.metric("weft_memory_used_bytes") < 0.88 * 128 * MIB:
        assert server.get("/leak?kib=512").status == 200
    clients = [server.connect().send("/hold/new?kib=200&ms=10") for _ in range(20)]
    assert [client.answer().status for client in clients] == [200] * 20
    assert not server.lines("level=(warn|error)")


def test_slow_clients_share_one_body(pod, start):
    server = start(program=HOARDER, launcher=pod)
    clients = [server.connect() for _ in range(100)]
    for client in clients:
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        client.send("/shared")
    for client in clients:
        assert select.select([client.socket], [], [], PATIENCE)[0]
    assert server.metric(HELD) < 4 * MIB
    assert all(client.answer().body == b"s" * 2 * MIB for client in clients[:3])


def test_a_handler_sends_a_file(start, tmp_path):
    server, path, content = start(program=HOARDER), tmp_path / "report.pdf", bytes(range(256)) * 20_000
    path.write_bytes(content)
    for method in ("GET", "POST"):
        answer = server.connect().send(f"/file?path={path}", method).answer()
        assert (answer.headers["Content-Type"], answer.body) == ("application/pdf", content)
    assert latest_request(server, "/file")["memory_bytes"] < 100_000
    client = server.connect()
    client.socket.sendall(
        f"GET /file?path={path} HTTP/1.1\r\nHost: {HOST}\r\nRange: bytes=1-2\r\n\r\n".encode()
    )
    assert client.answer().body == b"\1\2"
    for missing in (
        f"{path}x",
        tmp_path,
        f"{path}/x",
        f"{tmp_path}/../{tmp_path.name}/report.pdf",
        f"{path}%00",
    ):
        assert server.get(f"/file?path={missing}").status == 404
    server.await_metric("weft_http_requests_total", positive, code="404")
