"""An OTLP collector that keeps what it is sent."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import HOST


class Collector(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__((HOST, 0), Receiver)
        self.url = f"http://{HOST}:{self.server_port}"
        self.posts: list[tuple[str, dict[str, str], bytes]] = []
        self.times: list[float] = []
        # The status, header lines and body of the next answers. After those, each is a plain 200.
        self.script: list[tuple[int, str, bytes]] = []
        self.may_answer = threading.Event()
        self.may_answer.set()


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.times.append(time.monotonic())
        self.server.posts.append((self.path, dict(self.headers), body))
        self.server.may_answer.wait()
        status, headers, answer = self.server.script.pop(0) if self.server.script else (200, "", b"")
        head = f"HTTP/1.1 {status} \r\n{headers}Content-Length: {len(answer)}\r\n\r\n"
        with suppress(ConnectionError):
            self.wfile.write(head.encode() + answer)


@contextmanager
def collecting() -> Iterator[Collector]:
    with Collector() as collector:
        threading.Thread(target=collector.serve_forever, args=[0.01]).start()
        try:
            yield collector
        finally:
            collector.may_answer.set()
            collector.shutdown()
