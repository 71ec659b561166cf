"""A crash that has corrupted nothing costs one request."""

import platform
import re
import signal
import socket
import subprocess
from pathlib import Path

import h2.connection
import pytest
from harness import HOST, ORDINARY, PATIENCE

NO_CORE = ("prlimit", "--core=0")
# AArch64 does not trap a division by zero.
SIGNALS = {"overflow": signal.SIGSEGV, "null": signal.SIGSEGV}
if platform.machine() == "x86_64":
    SIGNALS["divide"] = signal.SIGFPE


class Http2:
    def __init__(self, port):
        self.socket, self.session = (
            socket.create_connection((HOST, port), PATIENCE),
            h2.connection.H2Connection(),
        )
        self.session.initiate_connection()
        self.statuses = {}

    def send(self, target):
        stream = self.session.get_next_available_stream_id()
        head = {":method": "GET", ":path": target, ":scheme": "http", ":authority": "x"}
        self.session.send_headers(stream, head.items(), end_stream=True)
        self.socket.sendall(self.session.data_to_send())
        return stream

    def status_of(self, stream):
        """It reads frames itself, since the library takes no response after a GOAWAY."""
        while stream not in self.statuses:
            head = self.socket.recv(9, socket.MSG_WAITALL)
            assert head, "the connection has ended"
            size, kind, its = int.from_bytes(head[:3], "big"), head[3], int.from_bytes(head[5:], "big")
            payload = self.socket.recv(size, socket.MSG_WAITALL) if size else b""
            if kind == 1:
                self.statuses[its] = int(dict(self.session.decoder.decode(payload))[":status"])
        return self.statuses[stream]


@pytest.fixture
def doomed(start):
    def start_doomed(*flags, number=signal.SIGSEGV, launcher=NO_CORE):
        server = start(*flags, program=ORDINARY, launcher=launcher)
        server.expected_status = -number
        return server

    return start_doomed


@pytest.mark.parametrize("protocol", ["http1", "http2"])
@pytest.mark.parametrize("how", SIGNALS)
def test_of_a_thousand_requests_in_flight_the_others_succeed(doomed, how, protocol):
    server = doomed("--procs=1", "--max-streams=1000", number=SIGNALS[how])
    plain, multiplexed = server.start_requests(499, "/wait"), Http2(server.port)
    streams = [multiplexed.send("/wait") for _ in range(499)]
    last = server.connect().send("/open-when-draining")
    server.await_metric("weft_http_requests_in_flight", 999)
    if protocol == "http1":
        assert server.get(f"/crash/{how}").status == 500
    else:
        assert multiplexed.status_of(multiplexed.send(f"/crash/{how}")) == 500
    assert last.answer().status == 200
    assert {client.answer().status for client in plain} == set(map(multiplexed.status_of, streams)) == {200}
    multiplexed.socket.close()
    server.wait()
    assert server.lines(rf"^weft: crashed with {SIGNALS[how].name} in fiber \d+, route /crash/")
    assert server.lines("place_order")


@pytest.mark.parametrize("where", ["helper", "blocking"])
@pytest.mark.parametrize("how", ["overflow", "null"])
def test_it_may_be_in_any_of_the_requests_fibers_and_threads(doomed, how, where):
    server = doomed()
    assert server.get(f"/crash/{how}?in={where}").status == 500
    server.wait()


def test_a_response_that_has_started_is_cut_short(doomed):
    server = doomed()
    client = server.connect().send("/crash/null?in=stream")
    sent = client.socket.makefile("rb").read()
    assert sent.startswith(b"HTTP/1.1 200") and not sent.endswith(b"0\r\n\r\n")
    server.wait()


def test_a_large_frame_cannot_jump_the_gap(doomed):
    server = doomed()
    server.start_requests(70, "/wait")
    server.connect().send("/open-when-draining")
    server.await_metric("weft_http_requests_in_flight", 71)
    assert server.get("/crash/leap").status == 500
    server.await_line("^weft: stack overflow in fiber")
    server.wait()


def test_it_serves_on_unready_through_the_delay_but_not_after_many_crashes(doomed):
    server = doomed("--shutdown-delay=10m")
    for _ in range(8):
        assert server.get("/crash/null").status == 500
        assert server.get("/nap").status == 200
    server.await_line("shutting down")
    assert server.admin("/readyz").status == 503
    assert server.connect().send("/crash/null").ends()
    server.wait()


@pytest.mark.parametrize("how", ["wild", "malloc"])
def test_what_may_have_corrupted_or_stalled_it_is_not_waited_out(doomed, how):
    server = doomed("--shutdown-delay=10m")
    server.connect().send(f"/crash/{how}")
    server.wait()
    assert bool(server.lines("has stalled")) == (how == "malloc")


@pytest.mark.skipif(
    Path("/proc/sys/kernel/core_pattern").read_text() != "core\n", reason="cores go elsewhere"
)
@pytest.mark.parametrize("how", SIGNALS)
def test_the_core_file_shows_the_crash(doomed, tmp_path, how):
    server = doomed(number=SIGNALS[how], launcher=["env", "-C", tmp_path, "prlimit", "--core=unlimited"])
    assert server.get(f"/crash/{how}").status == 500
    server.wait()
    (core,) = tmp_path.glob("core*")
    command = ["gdb", "-nx", "-batch", "-ex", "bt 1", ORDINARY, core]
    report = subprocess.run(command, capture_output=True, text=True, timeout=4 * PATIENCE).stdout
    core.unlink()
    assert SIGNALS[how].name in report and re.search(r"#0 .*\b(crash|descend)\b", report), report
