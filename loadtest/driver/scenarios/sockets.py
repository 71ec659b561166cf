"""Server CPU for WebSocket messages, and what a large broadcast does to other requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .. import build, contest, probe
from ..bench import Bench, Plan, Scenario, require_descriptors, two_cores
from ..errors import BenchmarkError
from ..loads import Generator, Schedule
from ..peers import GORILLA, NODE_WS, WEFT
from ..process import spawn
from ..report import Column, Table
from ..servers import Instance, serving
from ..targets import at_most

_LISTENERS = 15_000
_PROBE_SECONDS = 3
_DELIVERIES = Column("deliveries_per_second", "Deliveries a second", 0)


@dataclass(frozen=True)
class _Chat:
    """The load of generators/chat.cc. Its sockets stay open for all turns."""

    mode: str
    connections: int

    @contextmanager
    def attach(self, server: Instance, core: int | None, _: Schedule | None = None) -> Iterator[Generator]:
        require_descriptors(self.connections)
        program = build.cxx_program("generators/chat.cc")
        with spawn([program, str(server.port), str(self.connections), self.mode], core=core) as child:
            assert child.stdin and child.stdout
            commands, results = child.stdin, child.stdout

            def turn(seconds: float) -> int:
                print(seconds, file=commands, flush=True)
                if not (line := results.readline().strip()).isdigit():
                    raise BenchmarkError(f"the WebSockets of {server.name} failed: {line}")
                return int(line)

            if (greeting := results.readline()) != "ready\n":
                raise BenchmarkError(f"no WebSockets could be opened to {server.name}: {greeting}")
            yield turn


_CONTESTS = {
    "socket-echo": ("An echo on each of 1,000 WebSockets", _Chat("echo", 1_000)),
    "broadcast": ("Each delivery of a broadcast to 10,000 WebSockets", _Chat("broadcast", 10_000)),
}


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    for row in plan.rows:
        yield _contest(bench, plan, row) if row in _CONTESTS else _beside_broadcasts(bench, plan, row)


def _contest(bench: Bench, plan: Plan, row: str) -> Table:
    title, load = _CONTESTS[row]
    servers = bench.servers(GORILLA, NODE_WS)
    rounds = contest.interleave(title, [contest.Entrant(server) for server in servers], load, plan)
    table = contest.tabulate(f"{title}, on one core", row, [server.name for server in servers], rounds)
    table.targets += [contest.better(table, 1, GORILLA), contest.better(table, 1, NODE_WS)]
    return table


def _beside_broadcasts(bench: Bench, plan: Plan, row: str) -> Table:
    title = f"A light request during constant broadcasts to {_LISTENERS:,} WebSockets, on one core"
    table = Table(title, ["Server"], [probe.P50, probe.P99, probe.MAX, probe.ERROR, _DELIVERIES], name=row)
    server_core, load_core = two_cores()
    for weft in bench.wefts:
        with (
            serving(weft, procs=1, core=server_core) as server,
            _Chat("broadcast", _LISTENERS).attach(server, load_core) as broadcast,
        ):
            for _ in plan.each_round(title):
                with probe.connected(server.port, _PROBE_SECONDS, connections=200, core=load_core) as light:
                    light.start()
                    rate = broadcast(_PROBE_SECONDS) / _PROBE_SECONDS
                    table.record([weft.name], {**light.finish().figures(), _DELIVERIES: rate})
    table.targets.append(at_most(10, "the probe's p99 in ms", table.median(probe.P99, WEFT)))
    return table


SCENARIO = Scenario(
    "WebSocket echoes and broadcasts", Plan(rounds=8, seconds=0.4, rows=(*_CONTESTS, "beside-broadcast")), run
)
