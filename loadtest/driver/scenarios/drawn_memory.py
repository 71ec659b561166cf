"""Workloads that ask for more memory than the limit, drawn from a seed."""

import math
import random
import socket
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial

from .. import client
from ..arrivals import SERVED, Event, Stream, offer
from ..bench import Bench, Plan, Scenario, require_descriptors
from ..cgroup import memory_limited_to
from ..pressure.recovery import await_recovery
from ..report import Column, Table
from ..seeds import Verdict, check_seeds
from ..servers import serving
from ..targets import at_least, at_most

_MAX_RATE = 600
_BODY = 500_000

_PEAK = Column("peak_percent", "Peak, % of the limit", 0)
_SERVED = Column("served_percent", "Served, %", 0)
_QUIET = Column("quiet_p99_ms", "The quiet tenant's p99, ms", 0)


@dataclass(frozen=True)
class Workload:
    limit_mib: int
    sizes_kib: tuple[int, ...]
    wait_ms: int  # Before a request allocates.
    hold_ms: int
    helpers: int
    tenants: int
    is_burst: bool
    long_polls: int
    pooled_calls: int  # In each of some requests, through http::Client.
    slow_readers: int
    stalled_uploads: int

    @staticmethod
    def draw(seed: int) -> "Workload":
        choose = random.Random(seed).choice
        size = choose([100, 500, 2000, 6000])
        return Workload(
            limit_mib=choose([64, 128, 256]),
            sizes_kib=choose([(size,), (size // 4, size), (10, size)]),
            wait_ms=choose([0, 20, 300]),
            hold_ms=choose([20, 200, 1000]),
            helpers=choose([0, 0, 5, 50]),
            tenants=choose([1, 1, 4]),
            is_burst=choose([False, True]),
            long_polls=choose([0, 0, 1000]),
            pooled_calls=choose([0, 0, 10]),
            slow_readers=choose([0, 0, 100]),
            stalled_uploads=choose([0, 0, 300]),
        )

    def streams(self, seconds: float) -> list[Stream]:
        """Together they would hold three times the limit, if the rate allows."""
        each_kib = sum(self.sizes_kib) / len(self.sizes_kib) + 12 * self.helpers
        at_once = 3 * 1024 * self.limit_mib / each_kib
        length = 0.1 if self.is_burst else seconds
        count = min(
            at_once if self.is_burst else at_once * 1000 / self.hold_ms * seconds, _MAX_RATE * seconds
        )
        rate = count / length / len(self.sizes_kib) / self.tenants
        query = f"wait={self.wait_ms}&ms={self.hold_ms}&helpers={self.helpers}"
        return [
            Stream(f"/demo/memory?kib={kib}&{query}", rate, length, 0.5, f"X-Tenant: {tenant}\r\n")
            for kib in self.sizes_kib
            for tenant in range(self.tenants)
        ]

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in vars(self).items() if value)


def _bystanders(workload: Workload, port: int, stack: ExitStack) -> list[Event]:
    """Clients of the first tenant, which send what their socket takes at once, and never read."""

    def send(request: bytes) -> None:
        with suppress(OSError):
            connection = stack.enter_context(client.connect(port))
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.send(request, socket.MSG_DONTWAIT)

    request = partial(client.request, port, fields="X-Tenant: 0\r\n")
    echo = request("/echo", bytes(_BODY))
    kinds = [
        (workload.long_polls, request("/demo/memory?kib=1&ms=600000")),
        (workload.slow_readers, echo),
        (workload.stalled_uploads, echo[:100_000]),
    ]
    return [(i / count, partial(send, each)) for count, each in kinds for i in range(count)]


def check(bench: Bench, workload: Workload, seconds: float) -> Verdict:
    main = workload.streams(seconds)
    quiet = Stream("/demo/memory?kib=20&ms=10", 30, seconds, fields="X-Tenant: quiet\r\n")
    light = Stream("/plaintext", 30, seconds, fields="X-Tenant: 0\r\n")
    pooled = [Stream(f"/demo/fanout?n={workload.pooled_calls}&ms=200", 20, seconds)] * bool(
        workload.pooled_calls
    )
    require_descriptors(6000)
    program = bench.weft.with_flags("--tenant-header", "X-Tenant")
    with (
        memory_limited_to(workload.limit_mib << 20) as cgroup,
        serving(program, cgroup=cgroup.path, may_exit=True) as server,
    ):
        with ExitStack() as stack, suppress(ConnectionError):  # A server that is killed refuses connections.
            events = _bystanders(workload, server.port, stack)
            offer(server.port, [quiet, light, *pooled, *main], grace=1.5, events=events)
        recovery = await_recovery(server)
        kills, peak = cgroup.oom_kills(), cgroup.peak_bytes() or 0

    if kills:
        return {}, [at_most(0, "the number of OOM kills", kills)]
    outcomes = [outcome.status for stream in main for outcome in stream.outcomes]
    figures = {
        _PEAK: 100 * peak / (workload.limit_mib << 20),
        _SERVED: 100 * outcomes.count(SERVED) / len(outcomes),
        _QUIET: quiet.latency(99),
    }
    return figures, [
        at_least(100, "the percentage of the quiet tenant's requests served", quiet.percent(SERVED)),
        at_least(100, "the percentage of the light route's requests served", light.percent(SERVED)),
        at_least(1, "the number of the load's requests served", outcomes.count(SERVED)),
        at_most(
            1, "the seconds until the idle server served again", math.inf if recovery is None else recovery
        ),
    ]


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    yield check_seeds(bench, plan, [_PEAK, _SERVED, _QUIET], Workload.draw, check)


SCENARIO = Scenario(
    "a drawn workload in each round, under a memory limit", Plan(rounds=5, seconds=3), run, by_default=False
)
