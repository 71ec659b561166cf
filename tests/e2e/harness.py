"""Runs a real server on free loopback ports, and waits for what it does."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("E2E_BUILD_DIR", SOURCE / "build/release"))
SANITIZER = os.environ.get("E2E_SANITIZER", "")
WEFT = BUILD / "weft"
BANK = BUILD / "bank"
SHOP = BUILD / "tests/e2e/shop"
ORDINARY = BUILD / "tests/e2e/ordinary"
HOARDER = BUILD / "tests/e2e/hoarder"

HOST = "127.0.0.1"
FOREVER = 600_000  # Milliseconds: longer than any test.
PATIENCE = 30  # Seconds. It only ends a test that has failed, so it measures nothing.

unsanitized = pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer changes what this counts or limits")

_SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:|==\d+==")


def wait_until(condition: Callable[[], object], what: str, patience: float = PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's variables, without the settings among them."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("WEFT_", "GOMAXPROCS"))}
    # By default ThreadSanitizer sleeps for a second at each exit.
    kept["TSAN_OPTIONS"] = kept.get("TSAN_OPTIONS", "") + " atexit_sleep_ms=0"
    return kept | dict(extra or {})


def run(*arguments, program: Path = WEFT, env: Mapping[str, str] | None = None):
    """Runs a command that ends by itself."""
    result = subprocess.run(
        [program, *map(str, arguments)],
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert not _SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


def wrk(port: int, target: str, connections: int = 16, seconds: int = 1) -> int:
    """Loads a route, insists that nothing fails, and returns how many answers came."""
    flags = ["-t1", f"-c{connections}", f"-d{seconds}s", f"--timeout={PATIENCE}s"]
    output = subprocess.check_output(["wrk", *flags, f"http://{HOST}:{port}{target}"], text=True)
    assert "Socket errors" not in output and "Non-2xx" not in output, output
    return int(re.search(r"(\d+) requests in", output)[1])


@dataclass(frozen=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


class Connection:
    """A client that sends and reads as separate steps, and never reconnects."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection((HOST, port), PATIENCE)

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def send(self, target: str, method: str = "GET", body: bytes = b"") -> "Connection":
        length = f"Content-Length: {len(body)}\r\n" if body else ""
        self.socket.sendall(f"{method} {target} HTTP/1.1\r\nHost: {HOST}\r\n{length}\r\n".encode() + body)
        return self

    def answer(self) -> Answer:
        with http.client.HTTPResponse(self.socket) as response:
            response.begin()
            return Answer(response.status, response.headers, response.read())

    def get(self, target: str) -> Answer:
        return self.send(target).answer()

    def ends(self) -> bool:
        """Waits for the server to send or to close, and says whether it closed."""
        return self.socket.recv(1) == b""


class Server:
    """A process whose log is collected. Leaving the block stops it, and checks how it ended."""

    def __init__(
        self,
        command: Sequence[str | Path],
        env: Mapping[str, str] | None = None,
        inherited: Sequence[int] = (),
    ) -> None:
        self.process = subprocess.Popen(
            command,
            env=environment(env),
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            pass_fds=inherited,
        )
        self.pid = self.process.pid  # Under a launcher that forks, the server's own is put here.
        self.expected_status = 0
        self.port = self.admin_port = 0
        self.log: list[str] = []
        self._signalled = False
        self._connections: list[Connection] = []
        self._reader = threading.Thread(target=self._read_log)
        self._reader.start()

    def _read_log(self) -> None:
        with self.process.stderr as lines:
            for line in lines:
                self.log.append(line.rstrip("\n"))

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_) -> None:
        for connection in self._connections:
            connection.close()
        try:
            if not self._signalled and self.process.poll() is None:
                self.signal()
            status = self.wait()
        finally:
            if self.process.poll() is None:
                os.kill(self.pid, signal.SIGKILL)
                self.process.kill()
                self.wait()
            print(*self.log[-200:], sep="\n")  # Shown if the test fails.
        assert not self.lines(_SANITIZER_REPORT.pattern)
        assert status == self.expected_status

    def await_start(self) -> None:
        line = self.await_line(r'msg"?[=:]"?serving')
        ports = dict(re.findall(r'(\w*listen)"?[=:]"?[^ ,"]*:(\d+)', line))
        self.port, self.admin_port = int(ports["listen"]), int(ports.get("admin_listen", 0))

    def signal(self, number: int = signal.SIGTERM) -> None:
        self._signalled = True
        os.kill(self.pid, number)

    def wait(self) -> int:
        """Waits for the exit and for the whole log."""
        status = self.process.wait(PATIENCE)
        self._reader.join()
        return status

    def expect_abandoned_fibers(self) -> None:
        """For a test that leaves fibers that cannot be cancelled."""
        self.expected_status = 1

    def lines(self, pattern: str) -> list[str]:
        return [line for line in self.log if re.search(pattern, line)]

    def await_line(self, pattern: str) -> str:
        wait_until(lambda: self.lines(pattern) or not self._reader.is_alive(), f"a line with /{pattern}/")
        assert self.lines(pattern), f"the log ended without /{pattern}/"
        return self.lines(pattern)[0]

    def connect(self) -> Connection:
        self._connections.append(Connection(self.port))
        return self._connections[-1]

    def start_requests(self, count: int, target: str) -> list[Connection]:
        """Returns once all their handlers have begun."""
        # An earlier request ends a moment after its answer, and a scrape may then count it twice.
        before = min(self._requests_begun(), self._requests_begun())
        connections = [self.connect().send(target) for _ in range(count)]
        wait_until(
            lambda: self._requests_begun() >= before + count, f"{count} requests for {target} to begin"
        )
        return connections

    def _requests_begun(self) -> float:
        names = ("weft_http_requests_in_flight", "weft_http_requests_total")
        return sum(value for name, _, value in self.series() if name in names)

    def get(self, target: str) -> Answer:
        with Connection(self.port) as connection:
            return connection.get(target)

    def admin(self, target: str) -> Answer:
        with Connection(self.admin_port) as connection:
            return connection.get(target)

    def series(self) -> list[tuple[str, dict[str, str], float]]:
        samples = re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", self.admin("/metrics").text, re.MULTILINE)
        return [
            (name, dict(re.findall(r'(\w+)="([^"]*)"', tags)), float(value)) for name, tags, value in samples
        ]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        return sum(
            value for found, tags, value in self.series() if found == name and labels.items() <= tags.items()
        )

    def await_metric(self, name: str, wanted: float | Callable[[float], bool], **labels: str) -> None:
        holds = wanted if callable(wanted) else lambda value: value == wanted
        wait_until(lambda: holds(self.metric(name, **labels)), f"{name}{labels} to be {wanted}")


def positive(value: float) -> bool:
    return value > 0
