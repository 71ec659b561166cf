"""What a scenario is given to work with."""

import os
import resource
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from . import assets, build, peers
from .errors import UnavailableError
from .report import Table, progress
from .servers import Server


@dataclass
class Bench:
    """The servers that this run compares, each built when first asked for."""

    weft_programs: Sequence[Path]  # Empty builds the tuned binary. A second is its predecessor.
    peer_names: Sequence[str]
    scratch: Path
    versions: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    _peers: dict[str, Server | None] = field(default_factory=dict)

    @cached_property
    def programs(self) -> dict[str, Path]:
        """weft's binaries, by their names in the tables."""
        programs = self.weft_programs or [build.tuned_weft()]
        return dict(zip([peers.WEFT, peers.WEFT_BEFORE], programs, strict=False))

    @cached_property
    def wefts(self) -> list[Server]:
        servers = [peers.weft(name, program) for name, program in self.programs.items()]
        self.versions |= {server.name: server.version for server in servers}
        return servers

    @property
    def weft(self) -> Server:
        """The one that targets are about."""
        return self.wefts[0]

    @cached_property
    def certificate(self) -> assets.Certificate:
        return assets.Certificate.make(self.scratch / "certificate")

    @cached_property
    def files(self) -> Path:
        return assets.write_files(self.scratch / "files")

    def beside_weft(self, name: str) -> dict[str, Path]:
        """Another program from each of weft's builds."""
        if not self.weft_programs:
            build.tuned_target(name)
        programs = {weft: program.with_name(name) for weft, program in self.programs.items()}
        for program in programs.values():
            if not program.exists():
                raise UnavailableError(f"there is no {program}; build the target {name}")
        return programs

    def weft_apps(self, name: str, *flags: str) -> list[Server]:
        """Such a program as a server, if it is built on app::main."""
        programs = self.beside_weft(name)
        return [
            replace(weft, command=peers.weft_app(programs[weft.name], *flags), checked=())
            for weft in self.wefts
        ]

    def servers(self, *peer_names: str) -> list[Server]:
        return [*self.wefts, *self.peers(*peer_names)]

    def peers(self, *names: str) -> list[Server]:
        """Those of the named peers, or of all the HTTP peers, that were asked for and are installed."""
        wanted = [name for name in names or peers.HTTP_PEERS if name in self.peer_names]
        return [server for name in wanted if (server := self._peer(name))]

    def skip(self, what: str, reason: UnavailableError) -> None:
        self.skipped.append(f"Skipped {what}: {reason}.")
        progress(self.skipped[-1])

    def fail(self, what: str, error: Exception) -> None:
        first_line = str(error).partition("\n")[0]
        self.failed.append(f"**Failed**: {what}: {first_line}")
        progress("\n".join([f"error in {what}: {error}", *getattr(error, "__notes__", [])]))

    def _peer(self, name: str) -> Server | None:
        if name not in self._peers:
            try:
                self._peers[name] = server = peers.PEERS[name]()
                self.versions[name] = server.version
            except UnavailableError as reason:
                self._peers[name] = None
                self.skip(name, reason)
        return self._peers[name]


@dataclass(frozen=True)
class Plan:
    """How much to measure. Each scenario has its own, which the command line can override."""

    rounds: int
    seconds: float = 0  # Zero where the work is fixed instead.
    connections: Sequence[int] = ()
    memory: Sequence[int] = ()  # Limits, in MiB.
    seed: int = 0  # Of the first round. Zero draws one.
    rows: Sequence[str] = ()  # The parts that can be run alone.

    def summary(self) -> str:
        rounds = f"{self.rounds} round{'s' * (self.rounds > 1)}"
        return f"{rounds} of {self.seconds:g} s" if self.seconds else rounds

    def each_round(self, what: str) -> Iterator[int]:
        for number in range(self.rounds):
            progress(f"{what}: round {number + 1} of {self.rounds}")
            yield number


@dataclass(frozen=True)
class Scenario:
    summary: str
    plan: Plan
    run: Callable[[Bench, Plan], Iterator[Table]]
    by_default: bool = True


def require_descriptors(connections: int) -> None:
    needed = connections + connections // 8 + 64  # Servers keep some in reserve.
    if (limit := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) < needed:
        raise UnavailableError(f"a process may open {limit:,} files; raise `ulimit -Hn` to {needed:,}")


def raise_descriptor_limit() -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def two_cores() -> tuple[int, int]:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) == 1:
        raise UnavailableError("the server and its clients need a core each")
    # The ends are not hyperthreads of one core, whether those are numbered in pairs or in halves.
    return cores[0], cores[-1]
