"""The ways to load a server for one turn, and to know exactly how many requests that was."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from . import h2load, wrk
from .process import wait_until
from .servers import Instance


class Generator(Protocol):
    def __call__(self, seconds: float, /) -> int:
        """Sends requests for about that long, and returns how many."""


@dataclass(frozen=True)
class Schedule:
    """Bounds a generator's own time limits."""

    seconds: float
    longest_pause: float


class Load(Protocol):
    def attach(
        self, server: Instance, core: int | None, schedule: Schedule
    ) -> AbstractContextManager[Generator]: ...


@dataclass(frozen=True)
class Steady:
    """One wrk for all turns, paused between them, so that no turn pays for opening a connection."""

    target: str
    connections: int = 64
    script: Sequence[str] = ()
    depth: int = 1

    @contextmanager
    def attach(self, server: Instance, core: int | None, schedule: Schedule) -> Iterator[Generator]:
        with wrk.loading(
            server,
            self.target,
            connections=self.connections,
            seconds=schedule.seconds,
            longest_pause=schedule.longest_pause,
            core=core,
            script=self.script,
        ) as load:

            def turn(seconds: float) -> int:
                writes = load.requests_sent()
                load.resume()
                time.sleep(seconds)
                # wrk first reads every response that came during the pause, which may take a while.
                wait_until(
                    lambda: load.requests_sent() - writes >= self.connections, f"{server.name} to serve"
                )
                load.pause()
                return self.depth * (load.requests_sent() - writes)

            yield turn
            load.finish(self.depth)


@dataclass(frozen=True)
class Bursts:
    """A new wrk for each turn, for requests that its writes do not count or whose connections do not last."""

    target: str
    script: Sequence[str] = ()
    header: str | None = None

    @contextmanager
    def attach(self, server: Instance, core: int | None, _: Schedule) -> Iterator[Generator]:
        yield lambda seconds: wrk.burst(server, self.target, seconds, self.script, self.header, core)


@dataclass(frozen=True)
class Handshakes:
    """One request after each full TLS handshake. wrk would resume its sessions, and h2load does not."""

    target: str
    batch: int = 200

    @contextmanager
    def attach(self, server: Instance, core: int | None, _: Schedule) -> Iterator[Generator]:
        def turn(seconds: float) -> int:
            end, sent = time.monotonic() + seconds, 0
            while time.monotonic() < end:
                h2load.send(server, self.target, self.batch, ["--h1", f"--clients={self.batch}"], core)
                sent += self.batch
            return sent

        yield turn


@dataclass(frozen=True)
class Streams:
    """Each turn is one run of h2load, sized by the rate of the turn before. It speaks HTTP/2 unless told."""

    target: str
    connections: int = 8
    streams: int = 16
    options: Sequence[str] = ()
    first_rate: float = 30_000
    messages: int = 1  # What each request counts for.

    def posting(self, file: Path, body: bytes, fields: Mapping[str, str]) -> "Streams":
        """The same load with this body, which h2load reads from `file`."""
        file.write_bytes(body)
        headers = [f"--header={name}: {value}" for name, value in fields.items()]
        return replace(self, options=[*self.options, f"--data={file}", *headers])

    @contextmanager
    def attach(self, server: Instance, core: int | None, _: Schedule) -> Iterator[Generator]:
        options = [f"--clients={self.connections}", f"--max-concurrent-streams={self.streams}"]
        options += self.options
        rate = self.first_rate

        def turn(seconds: float) -> int:
            nonlocal rate
            start, requests = time.monotonic(), max(round(rate * seconds), self.connections)
            h2load.send(server, self.target, requests, options, core)
            rate = requests / (time.monotonic() - start)
            return requests * self.messages

        yield turn
