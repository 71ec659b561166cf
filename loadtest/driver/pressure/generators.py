"""Describes a load as a command line, so that the host and the guest can run the same one.

Refusals and broken connections are not errors here. Each load only counts what was served.
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import build, h2load, wrk
from ..client import HOST
from ..errors import BenchmarkError

MEGABYTE = b"x" * 1_000_000
MAX_SECONDS = 40  # No generator is told to run longer on the host.

_GROUP_SECONDS = 8
_QUIET_SECONDS = 1
_NEGATIVE_DENTRY_BYTES = 400  # Somewhat less than the kernel keeps for each name that missing.lua asks for.


@dataclass
class Setting:
    """Where a load is to run."""

    port: int
    limit_mib: int
    scratch: Path
    slowdown: int = 1  # Multiplies every duration.
    copied_to: Path | None = None  # The directory in which the load will find its files, if they are moved.
    judges_speed: bool = True  # Whether to demand a number served that a slow machine could miss.
    files: set[Path] = field(default_factory=set)

    def locate(self, file: Path | str) -> str:
        self.files.add(Path(file))
        return str(self.copied_to / Path(file).name if self.copied_to else file)

    def store(self, content: bytes) -> str:
        file = self.scratch / hashlib.sha256(content).hexdigest()[:16]
        file.write_bytes(content)
        return self.locate(file)

    def url(self, target: str, scheme: str = "http") -> str:
        return f"{scheme}://{HOST}:{self.port}{target}"


@dataclass(frozen=True)
class Load:
    command: Sequence[str]
    count_served: Callable[[str], int]  # From the command's output.
    connections: int
    min_served: int = 0  # Keeps a server from passing by refusing everything.
    min_peak_share: float = 0  # Of the limit, where a load that does not reach it would show nothing.


@dataclass(frozen=True)
class Clients:
    """A group for generators/flood.cc."""

    connections: int
    opening: bytes
    rest: bytes = b""  # Sent once the server has answered the opening.
    reads: bool = True
    pauses: bool = False  # They read, and send `rest` all at once when the server has gone quiet.


def replay(setting: Setting, *groups: Clients, min_served: int = 1) -> Load:
    program = setting.locate(build.cxx_program("generators/flood.cc"))
    times = [str(seconds * setting.slowdown) for seconds in (_GROUP_SECONDS, _QUIET_SECONDS)]
    command = [program, str(setting.port), *times]
    for group in groups:
        command += [str(group.connections), "pause" if group.pauses else "read" if group.reads else "stall"]
        command += [setting.store(group.opening), setting.store(group.rest)]
    return Load(command, _served, sum(group.connections for group in groups), min_served)


def with_h2load(setting: Setting, url: str, connections: int, *options: str, min_served: int) -> Load:
    patience = f"--connection-inactivity-timeout={MAX_SECONDS * setting.slowdown}"
    command = [setting.locate(h2load.program()), f"--clients={connections}", patience, *options, url]
    return Load(command, h2load.successes, connections, min_served)


def post_with_wrk(setting: Setting, url: str, connections: int, seconds: int, *, min_served: int) -> Load:
    """Posts MEGABYTE over HTTP/1.1. h2load outlasts its --duration when a server closes such connections."""
    command = [
        *(setting.locate(wrk.program()), "--threads=1", f"--connections={connections}"),
        *(f"--duration={seconds}", f"--script={setting.locate(build.SOURCES / 'wrk/post.lua')}"),
        *(url, "--", str(len(MEGABYTE))),
    ]
    return Load(command, wrk.successes, connections, min_served)


def names_to_fill(limit_mib: int) -> int:
    """How many missing names make the kernel's cache of them exceed the limit."""
    return limit_mib * 2**20 // _NEGATIVE_DENTRY_BYTES


def missing_names(setting: Setting, requests: int | None = None) -> Load:
    requests, connections = requests or names_to_fill(setting.limit_mib), 16
    command = [
        *(setting.locate(wrk.program()), "--threads=1", f"--connections={connections}"),
        f"--duration={MAX_SECONDS * setting.slowdown}",
        f"--script={setting.locate(build.SOURCES / 'generators/missing.lua')}",
        *(setting.url("/files/"), "--", str(requests)),
    ]
    min_served = requests // 2 if setting.judges_speed else 0
    return Load(command, _served, connections, min_served, min_peak_share=0.75)


def _served(output: str) -> int:
    if not (line := re.search(r"^served (\d+)$", output, re.MULTILINE)):
        raise BenchmarkError(f"the generator printed no count:\n{output}")
    return int(line[1])
