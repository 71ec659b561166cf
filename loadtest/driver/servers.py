"""Starts a server, checks its answers and stops it."""

import os
import socket
import ssl
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import answers, client
from .assets import Certificate
from .errors import BenchmarkError
from .process import spawn, wait_until
from .usage import Usage


@dataclass(frozen=True)
class Offer:
    """What a server is to offer besides its own routes. A scenario asks only those that can."""

    certificate: Certificate | None = None  # TLS, with HTTP/2 by ALPN.
    files: Path | None = None  # Under /files.
    upstream: int | None = None  # The port to which /upstream leads.
    routes: int = 0  # Those of many_routes.cc. The programmed peers always have 100.


@dataclass(frozen=True)
class Site:
    """Where and how one run of a server is to serve."""

    port: int
    spare_port: int
    directory: Path
    procs: int | None  # None leaves it to the server.
    offer: Offer

    @property
    def address(self) -> str:
        return f"{client.HOST}:{self.port}"


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Server:
    name: str
    version: str
    command: Callable[[Site], Command]
    checked: tuple[str, ...] = ("/plaintext",)
    flags: tuple[str, ...] = ()
    offer: Offer = field(default_factory=Offer)

    def offering(self, offer: Offer) -> "Server":
        return replace(self, offer=offer)

    def with_flags(self, *flags: str) -> "Server":
        return replace(self, name=" ".join([self.name, *flags]), flags=self.flags + flags)

    def launched_by(self, *launcher: str) -> "Server":
        """`launcher` is a command that replaces itself with the server, such as prlimit."""

        def command(site: Site) -> Command:
            own = self.command(site)
            return replace(own, arguments=[*launcher, *own.arguments])

        return replace(self, command=command)


@dataclass(frozen=True)
class Instance:
    name: str
    port: int
    usage: Usage
    admin_port: int  # Only weft listens there.
    tls: ssl.SSLContext | None
    process: "subprocess.Popen[str]"

    def url(self, target: str) -> str:
        return f"{'https' if self.tls else 'http'}://{client.HOST}:{self.port}{target}"


@contextmanager
def serving(
    server: Server,
    *,
    procs: int | None = None,
    core: int | None = None,
    cgroup: Path | None = None,
    may_exit: bool = False,
) -> Iterator[Instance]:
    """A server that exits within the block is an error, unless it `may_exit`."""
    with tempfile.TemporaryDirectory(prefix="weft-loadtest-") as directory:
        site = Site(*two_free_ports(), Path(directory), procs, server.offer)
        tls = server.offer.certificate.trust() if server.offer.certificate else None
        command = server.command(site)
        log_file = site.directory / "log"
        with (
            log_file.open("w") as log,
            spawn(
                [*command.arguments, *server.flags],
                output=log,
                environment={**untuned_environment(), **command.environment},
                core=core,
                cgroup=cgroup,
            ) as child,
        ):

            def expect_alive() -> None:
                if child.poll() is not None:
                    raise BenchmarkError(f"{server.name} exited with {child.returncode}")

            def listening() -> bool:
                expect_alive()
                with socket.socket() as attempt:
                    return attempt.connect_ex((client.HOST, site.port)) == 0

            try:
                wait_until(listening, f"{server.name} to listen")
                for target in server.checked:
                    answer = client.get(site.port, target, tls)
                    answers.check(f"{server.name}'s {target}", answer, *answers.FIXED[target])
                yield Instance(server.name, site.port, Usage(child.pid), site.spare_port, tls, child)
                if not may_exit:
                    expect_alive()
            except (BenchmarkError, OSError) as error:
                if lines := log_file.read_text(errors="replace").splitlines():
                    error.add_note("\n  ".join([f"The log of {server.name} ends:", *lines[-20:]]))
                raise


def two_free_ports() -> tuple[int, int]:
    with socket.create_server((client.HOST, 0)) as first, socket.create_server((client.HOST, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def untuned_environment() -> dict[str, str]:
    """Keeps the caller's settings out of the figures."""
    tuning = ("WEFT_", "GOMAXPROCS", "GOGC", "GOMEMLIMIT", "GODEBUG")
    return {name: value for name, value in os.environ.items() if not name.startswith(tuning)}
