"""Workloads drawn from a seed, checked against the promises in docs/limits.md."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from ..arrivals import REFUSED, SERVED, UNANSWERED, Stream, offer
from ..bench import Bench, Plan, Scenario, require_descriptors
from ..errors import BenchmarkError
from ..limited import serving_under
from ..report import Column, Table
from ..seeds import Verdict, check_seeds
from ..targets import at_least, at_most

# A short bound keeps a seed short. An overload of twice the capacity takes twice the bound to be noticed.
_BOUND_SECONDS = 1.5
_NOTICED_SECONDS = 4
_GRACE_SECONDS = 10
_USABLE_SHARE = 0.97  # Of a CPU limit. The pacer leaves the rest as a margin.
_QUIET_MS = 2
_MAX_RATE = 500

_REFUSED = Column("refused", "Refused", 0)
_USEFUL = Column("useful_percent", "Useful CPU, %", 0)
_QUIET = Column("quiet_p99_ms", "The quiet group's p99, ms", 0)


@dataclass(frozen=True)
class Workload:
    cpus: float
    load: float  # As a share of the CPUs.
    costs: dict[int, float]  # Each cost in ms, with its share of the requests.
    wait_ms: int
    tenants: int
    patience: float | None
    has_burst: bool

    @staticmethod
    def draw(seed: int) -> "Workload":
        dice = random.Random(seed)
        cpus, load = dice.choice([0.25, 0.5, 1]), dice.choice([0.3, 0.6, 2, 4, 8])
        ms = max(dice.choice([2, 5, 10, 20, 40]), round(1000 * cpus * load / _MAX_RATE))
        costs = dice.choice([{ms: 1.0}, {ms // 2: 0.5, 3 * ms // 2: 0.5}, {ms // 2: 0.9, 5 * ms: 0.1}])
        is_patient = dice.choice([True, True, False])
        has_burst = load < 1 and dice.random() < 0.5
        wait_ms, tenants = dice.choice([0, 0, 5, 200]), dice.choice([0, 1, 4])
        # The dearest request can make it, even behind a few others, on its tenant's share.
        patience = None if is_patient else 0.6 + 0.005 * max(costs) * max(tenants, 1) / cpus
        return Workload(cpus, load, costs, wait_ms, tenants, patience, has_burst)

    @property
    def per_second(self) -> float:
        return 1000 * self.cpus * self.load / sum(ms * share for ms, share in self.costs.items())

    def streams(self, seconds: float) -> list[tuple[Stream, int]]:
        """Each with its cost. A burst is 0.4 s of work at once."""
        wait = f"&wait={self.wait_ms}" * (self.wait_ms > 0)
        names = [f"X-Tenant: {number}\r\n" for number in range(self.tenants)] or [""]
        spans = [
            (self.per_second, seconds, 0.0),
            *[(40 * self.per_second / self.load, 0.01, 2.0)] * self.has_burst,
        ]
        return [
            (
                Stream(
                    f"/demo/cpu?ms={ms}{wait}", rate * share / len(names), length, start, name, self.patience
                ),
                ms,
            )
            for ms, share in self.costs.items()
            for name in names
            for rate, length, start in spans
        ]

    def __str__(self) -> str:
        parts = [
            f"{self.load:.0%} of {self.cpus} CPU",
            f"{' and '.join(map(str, self.costs))} ms",
            self.wait_ms and f"after {self.wait_ms} ms",
            self.tenants and f"{self.tenants} tenants",
            self.patience and f"patience {self.patience:.1f} s",
            self.has_burst and "a burst",
        ]
        return ", ".join(str(part) for part in parts if part)


def _longest_plain_wait(streams: list[tuple[Stream, int]], cpus: float) -> float:
    """In seconds, in one queue that serves in arrival order and never leaves the CPU idle."""
    longest = free_at = 0.0
    for due, ms in sorted((due, ms) for stream, ms in streams for due in stream.due_times()):
        longest = max(longest, free_at - due)
        free_at = max(free_at, due) + ms / 1000 / cpus
    return longest


def _useful_percent(streams: list[tuple[Stream, int]], cpus: float, seconds: float) -> float:
    """Until the last answer, so that no request is left half done."""
    answers = [(outcome, ms) for stream, ms in streams for outcome in stream.having(SERVED)]
    end = max([seconds, *(outcome.ended for outcome, _ in answers)])
    # Only clients that give up make weft waste CPU time before it has noticed the overload.
    start = _NOTICED_SECONDS if any(stream.having(UNANSWERED) for stream, _ in streams) else 0
    answered_ms = sum(
        ms * min((outcome.ended - start) / (outcome.ended - outcome.due), 1)
        for outcome, ms in answers
        if outcome.ended > start
    )
    return answered_ms / 10 / (end - start) / (_USABLE_SHARE * cpus)


def _check(bench: Bench, workload: Workload, seconds: float) -> Verdict:
    main = workload.streams(seconds)
    # It is another tenant if there are any, and otherwise another route.
    target = "/demo/cpu?" if workload.tenants else "/demo/tenant?name=quiet&"
    fields = "X-Tenant: quiet\r\n" * (workload.tenants > 0)
    quiet = Stream(f"{target}ms={_QUIET_MS}", 40 * workload.cpus / _QUIET_MS, seconds, fields=fields)
    require_descriptors(round(workload.per_second * seconds))
    streams = [(quiet, _QUIET_MS), *main]
    bound = _BOUND_SECONDS
    if workload.load < 1:
        # The promise is for a load that a plain queue could start in time. A fair one serves others first.
        bound = max(bound, 2 * _longest_plain_wait(streams, workload.cpus))
    server = bench.weft.with_flags("--tenant-header", "X-Tenant", "--max-queue-time", f"{1000 * bound:.0f}ms")
    with serving_under(workload.cpus, server) as limited:
        offer(limited.server.port, [stream for stream, _ in streams], grace=_GRACE_SECONDS)

    useful = _useful_percent(streams, workload.cpus, seconds)
    refused = sum(len(stream.having(REFUSED)) for stream, _ in main)
    targets = [
        at_least(85, "the percentage of the usable CPU spent on answered requests", useful)
        if workload.load > 1
        else at_most(0, "the number refused below capacity", refused),
        at_least(100, "the percentage of the quiet group's requests served", quiet.percent(SERVED)),
        at_most(300, "the quiet group's p99, in ms,", quiet.latency(99)),
    ]
    return {_REFUSED: refused, _USEFUL: useful, _QUIET: quiet.latency(99)}, targets


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    if plan.seconds <= _NOTICED_SECONDS:
        raise BenchmarkError(f"--seconds must be over {_NOTICED_SECONDS}")
    yield check_seeds(bench, plan, [_REFUSED, _USEFUL, _QUIET], Workload.draw, _check)


SCENARIO = Scenario(
    "a drawn workload in each round, checked against the promises of admission",
    Plan(rounds=5, seconds=9),
    run,
    by_default=False,
)
