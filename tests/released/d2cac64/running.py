"""Runs the programs under test on free loopback ports."""

import http.client
import os
import re
import socket
import subprocess
import threading
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
WEFT = Path(os.environ["RELEASED_WEFT"])
PROGRAMS = Path(os.environ["RELEASED_PROGRAMS"])

HOST = "127.0.0.1"
FOREVER = 600_000  # Milliseconds: longer than any test.
PATIENCE = 60  # Seconds. It only ends a test that has failed.


def environment(extra):
    settings = ("WEFT_", "GOMAXPROCS", "OTEL_")
    return {name: value for name, value in os.environ.items() if not name.startswith(settings)} | (
        extra or {}
    )


def run(*command, env=None):
    return subprocess.run(command, env=environment(env), capture_output=True, text=True, timeout=PATIENCE)


def ask_until(condition, what):
    """For a condition that asks the server, and so waits for it."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
    return result


def send(connection, target, method="GET", headers=None, body=b""):
    fields = {"Host": HOST} | ({"Content-Length": len(body)} if body else {}) | (headers or {})
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items())]
    connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
    return connection


def receive_head(connection, method="GET"):
    response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    return response


def receive(connection, method="GET"):
    with receive_head(connection, method) as response:
        response.text = response.read().decode()
        return response


class Server:
    def __init__(self, command, env=None):
        self.process = subprocess.Popen(command, env=environment(env), stderr=subprocess.PIPE, text=True)
        self._log, self._ended, self._connections = [], False, []
        self._changed = threading.Condition()
        threading.Thread(target=self._read_log, daemon=True).start()

    def _read_log(self):
        for line in self.process.stderr:
            with self._changed:
                self._log.append(line)
                self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for connection in self._connections:
            connection.close()
        self.process.kill()
        self.process.wait()
        print(*self._log[-50:], sep="")  # Shown if the test fails.

    def await_line(self, pattern):
        """The first line of the log that matches, or None if the log ends without one."""

        def find():
            return next((line for line in self._log if re.search(pattern, line)), None)

        with self._changed:
            assert self._changed.wait_for(lambda: find() or self._ended, PATIENCE), f"no line has /{pattern}/"
            return find()

    def await_start(self):
        line = self.await_line(r'msg"?[=:]"?serving')
        if line:
            ports = dict(re.findall(r'(\w*listen)"?[=:]"?[^ ,"]*:(\d+)', line))
            self.port, self.admin_port = int(ports["listen"]), int(ports.get("admin_listen", 0))
        return bool(line)

    def connect(self):
        self._connections.append(socket.create_connection((HOST, self.port), PATIENCE))
        return self._connections[-1]

    def ask(self, target, method="GET", headers=None, body=b"", port=None):
        with socket.create_connection((HOST, port or self.port), PATIENCE) as connection:
            return receive(send(connection, target, method, headers, body), method)

    def admin(self, target, method="GET", headers=None):
        return self.ask(target, method, headers, port=self.admin_port)

    def series(self):
        samples = re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", self.admin("/metrics").text, re.MULTILINE)
        return [
            (name, dict(re.findall(r'(\w+)="([^"]*)"', tags)), float(value)) for name, tags, value in samples
        ]

    def await_metric(self, name, **labels):
        """Waits until a series with these labels is above zero."""
        ask_until(
            lambda: any(
                n == name and labels.items() <= tags.items() and v > 0 for n, tags, v in self.series()
            ),
            f"{name}{labels}",
        )
