"""The admin listener answers from the start, and at every limit."""

import resource
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import HOST, SHOP, Connection, Server, unsanitized

HTTP2_OPENING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes.fromhex("000000 04 00 00000000")
HEADERS_WITHOUT_END = bytes.fromhex("000001 01 01 00000001 82")


def test_it_is_live_but_unready_while_the_routes_are_made():
    with socket.create_server((HOST, 0)) as admin:
        flags = [f"--listen={HOST}:0", f"--admin-listen=fd:{admin.fileno()}", "--warm-up=1h"]
        with Server([SHOP, *flags], inherited=[admin.fileno()]) as shop:
            shop.admin_port = admin.getsockname()[1]
            shop.await_line("warming up")
            assert shop.admin("/healthz").status == 200
            answer = shop.admin("/readyz")
            assert (answer.status, answer.text) == (503, "starting\n")
            assert shop.metric("weft_build_info", program="shop") == 1
            assert shop.admin("/debug/fibers").status == 200
            assert shop.admin("/debug/sched").status == shop.admin("/debug/requests").status == 503
            shop.signal()
            assert shop.wait() == 0


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /healthz HT",
        b"GET /healthz HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n",
        HTTP2_OPENING + HEADERS_WITHOUT_END,
        b"GET /debug/chart.min.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100,
    ],
    ids=["nothing", "half a head", "no body", "half an HTTP/2 head", "unread responses"],
)
def test_a_probe_is_answered_beside_stalled_clients(start, sent):
    server = start()
    with ExitStack() as stack:
        # Without eviction, each 32 would hold the listener for a timeout of 10 s or more.
        for _ in range(400):
            stack.enter_context(Connection(server.admin_port)).socket.sendall(sent)
        assert server.admin("/healthz").status == 200


@unsanitized
def test_probes_and_scrapes_are_answered_when_descriptors_have_run_out(start):
    server = start()
    open_now = {int(entry.name) for entry in Path(f"/proc/{server.pid}/fd").iterdir()}
    lowest_free = min(set(range(len(open_now) + 1)) - open_now)
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (lowest_free, lowest_free))
    server.connect().send("/plaintext")
    server.await_line("cannot accept connections")
    for _ in range(40):
        assert server.admin("/healthz").status == 200
    assert server.metric("process_resident_memory_bytes") > 0
