"""Requests that the driver sends itself, where a millisecond does not matter."""

import http.client
import math
import select
import socket
import ssl
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from .errors import BenchmarkError

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Answer:
    seconds: float
    headers: http.client.HTTPMessage
    body: bytes


def request(port: int, target: str, body: bytes | None = None, fields: str = "") -> bytes:
    """A POST if there is a body, and otherwise a GET. Each line of `fields` ends in CRLF."""
    method, length = ("GET", "") if body is None else ("POST", f"Content-Length: {len(body)}\r\n")
    head = f"{method} {target} HTTP/1.1\r\nHost: {HOST}:{port}\r\n{fields}{length}\r\n"
    return head.encode() + (body or b"")


def connect(port: int, tls: ssl.SSLContext | None = None, timeout: float = 10) -> socket.socket:
    connection = socket.create_connection((HOST, port), timeout)
    # Close with a reset, or thousands of ports would stay in TIME_WAIT and slow the next run.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return tls.wrap_socket(connection, server_hostname=HOST) if tls else connection


class Connection:
    """A keep-alive connection, on which any status but 200 is an error."""

    def __init__(self, port: int, tls: ssl.SSLContext | None = None, timeout: float = 10) -> None:
        self._socket = connect(port, tls, timeout)
        self._port = port
        self._request = ""
        self._sent_at = math.nan

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def ask(self, target: str, body: bytes | None = None, fields: str = "") -> Answer:
        self.send(target, body, fields)
        return self.receive()

    def send(self, target: str, body: bytes | None = None, fields: str = "") -> None:
        self._request, self._sent_at = f"{'GET' if body is None else 'POST'} {target}", time.monotonic()
        self._socket.sendall(request(self._port, target, body, fields))

    def receive(self) -> Answer:
        try:
            with http.client.HTTPResponse(self._socket) as response:
                response.begin()
                body = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise BenchmarkError(f"{self._request} failed: {error!r}") from error
        if response.status != http.HTTPStatus.OK:
            raise BenchmarkError(f"{self._request} answered {response.status}: {body!r}")
        return Answer(time.monotonic() - self._sent_at, response.headers, body)


def get(port: int, target: str, tls: ssl.SSLContext | None = None) -> Answer:
    with closing(Connection(port, tls)) as connection:
        return connection.ask(target)


def post(port: int, target: str, body: bytes, tls: ssl.SSLContext | None = None) -> Answer:
    with closing(Connection(port, tls)) as connection:
        return connection.ask(target, body)


def is_served(port: int, target: str, timeout: float) -> bool:
    """Whether a new connection gets a 200."""
    try:
        with closing(Connection(port, timeout=timeout)) as connection:
            connection.ask(target)
    except (BenchmarkError, OSError):
        return False
    return True


class Crowd:
    """Many connections that act together."""

    def __init__(self, connections: list[Connection]) -> None:
        self._connections = {connection.fileno(): connection for connection in connections}

    def __iter__(self) -> Iterator[Connection]:
        return iter(self._connections.values())

    def send(self, target: str) -> None:
        for connection in self:
            connection.send(target)

    def receive(self, seconds: float) -> list[Answer]:
        """The answers that come within that time, the earliest first."""
        deadline = time.monotonic() + seconds
        poller = self._poller()
        answers: list[Answer] = []
        while len(answers) < len(self._connections) and (left := deadline - time.monotonic()) > 0:
            for descriptor, _ in poller.poll(left * 1000):
                poller.unregister(descriptor)
                answers.append(self._connections[descriptor].receive())
        return answers

    def expect_silence(self, what: str) -> None:
        if ended := self._poller().poll(0):
            raise BenchmarkError(f"the server answered or closed {len(ended)} {what} too early")

    def _poller(self) -> "select.poll":
        poller = select.poll()
        for descriptor in self._connections:
            poller.register(descriptor, select.POLLIN)
        return poller


@contextmanager
def crowd(
    port: int, size: int, *, served: str | None = None, tls: ssl.SSLContext | None = None
) -> Iterator[Crowd]:
    """Opens connections one by one, and has each get `served` first if that is given."""
    with ExitStack() as stack:
        connections = []
        for _ in range(size):
            connection = stack.enter_context(closing(Connection(port, tls)))
            if served is not None:
                connection.ask(served)
            connections.append(connection)
        yield Crowd(connections)


@contextmanager
def hogs(port: int, count: int, target: str) -> Iterator[None]:
    """Requests that must keep their handlers busy throughout the block."""
    with crowd(port, count) as requests:
        requests.send(target)
        yield
        requests.expect_silence(f"requests for {target}")


def cpu_hog(seconds: float) -> str:
    """A target that outlasts a measurement of that length, even with a core to itself."""
    return f"/demo/cpu?ms={max(20_000, math.ceil(seconds + 10) * 1000)}"
