"""HTTP/2 with real clients, by prior knowledge and by ALPN."""

import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import h2.connection
import h2.errors
import h2.events
import pytest
from certificates import Authority
from harness import FOREVER, HOST, PATIENCE, Server, positive

IN_FLIGHT = "weft_http_requests_in_flight"
REFUSALS = "weft_http_refusals_total"
REQUESTS = "weft_http_requests_total"


@dataclass
class Reply:
    headers: dict[bytes, bytes] = field(default_factory=dict)
    body: bytes = b""
    is_over: bool = False

    @property
    def status(self) -> int:
        return int(self.headers[b":status"])


class Client:
    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self.h2 = h2.connection.H2Connection()
        self.h2.initiate_connection()
        self.replies: dict[int, Reply] = {}

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_) -> None:
        self.socket.close()

    def flush(self) -> None:
        if data := self.h2.data_to_send():
            self.socket.sendall(data)

    def queue(self, target: str) -> int:
        stream = self.h2.get_next_available_stream_id()
        head = [(":method", "GET"), (":scheme", "http"), (":authority", HOST), (":path", target)]
        self.h2.send_headers(stream, head, end_stream=True)
        self.replies[stream] = Reply()
        return stream

    def start(self, target: str) -> int:
        stream = self.queue(target)
        self.flush()
        return stream

    def pump(self) -> None:
        self.flush()
        data = self.socket.recv(65536)
        assert data, "the connection ended"
        for event in self.h2.receive_data(data):
            if isinstance(event, h2.events.ResponseReceived):
                self.replies[event.stream_id].headers = dict(event.headers)
            elif isinstance(event, h2.events.DataReceived):
                self.replies[event.stream_id].body += event.data
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.StreamEnded | h2.events.StreamReset):
                self.replies[event.stream_id].is_over = True

    def answer(self, stream: int) -> Reply:
        while not self.replies[stream].is_over:
            self.pump()
        return self.replies[stream]

    def get(self, target: str) -> Reply:
        return self.answer(self.start(target))

    def frames(self):
        """Yields each type and payload until the end, without h2, which takes nothing after a GOAWAY."""
        with self.socket.makefile("rb") as stream:
            while header := stream.read(9):
                yield header[3], stream.read(int.from_bytes(header[:3]))


@dataclass
class Site:
    server: Server
    authority: Authority | None

    def url(self, target: str) -> str:
        return f"{'https' if self.authority else 'http'}://{HOST}:{self.server.port}{target}"

    def connect(self) -> Client:
        connected = socket.create_connection((HOST, self.server.port), PATIENCE)
        if self.authority:
            context = self.authority.client_context()
            context.set_alpn_protocols(["http/1.1", "h2"])
            connected = context.wrap_socket(connected, server_hostname=HOST)
            assert connected.selected_alpn_protocol() == "h2"
        return Client(connected)

    def curl(self, target: str, *flags: str, send: bytes = b"") -> bytes:
        how = ["--cacert", self.authority.ca_file] if self.authority else ["--http2-prior-knowledge"]
        command = ["curl", "-sS", "--noproxy", "*", "-w", " %{http_version} %{http_code}", *how, *flags]
        return subprocess.check_output([*command, self.url(target)], input=send, timeout=PATIENCE)

    def h2load(self, target: str, requests: int, *flags) -> None:
        command = ["h2load", f"-n{requests}", *map(str, flags), self.url(target)]
        output = subprocess.check_output(command, text=True, timeout=PATIENCE)
        assert re.search(r"Application protocol: h2", output) and f" {requests} 2xx" in output, output


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("authority"))
    return authority, authority.issue()


@pytest.fixture(params=["plain", "tls"])
def serve(request, start):
    authority, pair = request.getfixturevalue("identity") if request.param == "tls" else (None, None)
    return lambda *flags: Site(start("--demo", *flags, *(pair.flags if pair else [])), authority)


def test_curl_gets_echoes_and_is_refused(serve):
    site, body = serve("--max-body-size=4MiB"), os.urandom(3 << 20)
    assert site.curl("/plaintext") == b"Hello, World! 2 200"
    assert site.curl("/echo", "--data-binary", "@-", send=body) == body + b" 2 200"
    assert site.curl("/echo", "-T", "-", "-H", "Expect: 100-continue", send=body) == body + b" 2 200"
    assert site.curl("/echo", "--data-binary", "@-", send=2 * body).endswith(b" 2 413")
    assert site.curl("/none", "--data-binary", "@-", send=body).endswith(b" 2 404")
    assert site.curl("/plaintext", "-XGET", "--data-binary", "@-", send=body) == b"Hello, World! 2 200"
    assert b"content-length: 13" in site.curl("/plaintext", "--head")


def test_h2load_loses_nothing(serve, tmp_path):
    (tmp_path / "large").write_bytes(os.urandom(1 << 20))
    site = serve("--procs=2", f"--static=/files={tmp_path}")
    site.h2load("/plaintext", 500, "-c8", "-m1")
    site.h2load("/plaintext", 3000, "-c4", "-m100")
    site.h2load("/echo", 12, "-c1", "-m6", "-d", tmp_path / "large")
    site.h2load("/files/large", 24, "-c2", "-m6")
    site.server.await_metric(REQUESTS, 3500, route="/plaintext", code="200")
    assert site.server.metric(REFUSALS) == 0


def test_a_slow_stream_holds_up_no_other_and_a_reset_cancels_it(serve):
    site = serve()
    with site.connect() as client:
        slow = client.start(f"/demo/sleep?ms={FOREVER}")
        assert client.get("/plaintext").body == b"Hello, World!"
        site.server.await_metric(IN_FLIGHT, 1)
        client.h2.reset_stream(slow, h2.errors.ErrorCodes.CANCEL)
        client.flush()
        site.server.await_metric(REQUESTS, 1, route="/demo/sleep", code="499")
        assert client.get("/json").status == 200


def test_the_504_does_not_wait_for_a_handler_that_computes(start):
    site = Site(start("--demo", "--procs=1", "--request-timeout=50ms"), None)
    with site.connect() as client:
        assert client.get("/demo/cpu?ms=400").status == 504
        site.server.await_metric(REQUESTS, 1, route="/demo/cpu", code="504")


def test_thousands_of_calls_that_time_out_leave_the_connection_open(start):
    site = Site(start("--demo"), None)
    with site.connect() as sidecar:
        for _ in range(80):
            hanging = [sidecar.queue(f"/demo/sleep?ms={FOREVER}") for _ in range(45)]
            assert sidecar.get("/demo/sleep?ms=11").status == 200
            for stream in hanging:
                sidecar.h2.reset_stream(stream)
    assert site.server.metric(REFUSALS, cause="flood") == 0


def test_rapid_resets_end_that_connection_only(serve):
    def flood(client: Client) -> None:
        for _ in range(200):
            for _ in range(500):
                client.h2.reset_stream(client.queue(f"/demo/sleep?ms={FOREVER}"))
            client.flush()

    site = serve()
    with site.connect() as bystander, site.connect() as attacker:
        assert bystander.get("/plaintext").status == 200
        # A failed write can stay in its thread's OpenSSL error queue, and Python then raises it from a
        # read of another open connection (https://github.com/python/cpython/issues/148594).
        with ThreadPoolExecutor(1) as pool, pytest.raises(OSError) as ended:
            pool.submit(flood, attacker).result()
        assert not isinstance(ended.value, TimeoutError)
        site.server.await_metric(REFUSALS, positive, cause="flood")
        site.server.await_metric(IN_FLIGHT, 0)
        assert bystander.get("/plaintext").status == 200


def test_a_shutdown_says_goaway_and_finishes_the_request(serve):
    site = serve("--shutdown-delay=0s")
    with site.connect() as client:
        stream = client.start("/demo/sleep?ms=1500")
        site.server.await_metric(IN_FLIGHT, 1)
        site.server.signal()
        frames = list(client.frames())
    data, goaway = 0, 7
    last_streams = [int.from_bytes(payload[:4]) for kind, payload in frames if kind == goaway]
    assert last_streams == [2**31 - 1, stream]
    assert any(kind == data and payload for kind, payload in frames)
    assert site.server.wait() == 0
