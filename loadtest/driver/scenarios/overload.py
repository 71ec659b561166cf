"""Handlers of 20 ms under a CPU limit, offered from half of what the limit allows to ten times as much."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .. import curves
from ..arrivals import REFUSED, SERVED, Stream, offer
from ..bench import Bench, Plan, Scenario, require_descriptors
from ..cgroup import Periods
from ..limited import QUOTA_USED, THROTTLED, serving_under
from ..peers import HYPER, NET_HTTP, WEFT
from ..report import Column, Table, progress
from ..servers import Server
from ..stats import percentile
from ..targets import Target, at_least, at_most
from ..usage import CpuTime

_CPUS = 0.5
_COST_MS = 20
_CAPACITY = _CPUS * 1000 / _COST_MS  # Requests a second.
_STEPS = (50, 70, 100, 150, 300, 500, 1000)  # In percent of the capacity.
_IN_TIME_MS = 1000
_LEAD_SECONDS = 1.5  # Of each step's load, before it is measured.
_RECOVERY_SECONDS = 2
_LIGHT_RATE = 100
_AFTERWARDS = f"{_STEPS[0]}, {_RECOVERY_SECONDS} s after {_STEPS[-1]}"

_IN_TIME = Column("in_time_percent", "Answered within 1 s, % of capacity", 0)
_REFUSED = Column("refused_percent", "Refused with a 503, %", 1)
_P50 = Column("accepted_p50_ms", "Accepted p50, ms", 0)
_P99 = Column("accepted_p99_ms", "Accepted p99, ms", 0)
_LIGHT = Column("light_p99_ms", "A light request's p99, ms", 1)
_LIGHT_FAILED = Column("light_failed_percent", "Light, not served, %", 1)
_COLUMNS = [_IN_TIME, _REFUSED, _P50, _P99, _LIGHT, _LIGHT_FAILED, QUOTA_USED, THROTTLED]


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    require_descriptors(round((_CAPACITY * _STEPS[-1] / 100 + 2 * _LIGHT_RATE) * (plan.seconds + 4)))
    # With the default bound, the mildest overload would take 15 s to be noticed.
    wefts = [replace(weft.with_flags("--max-queue-time", "500ms"), name=weft.name) for weft in bench.wefts]
    servers = [*wefts, *bench.peers(NET_HTTP, HYPER)]
    title = f"Requests that compute for {_COST_MS} ms, under a limit of {_CPUS} CPU"
    table = Table(title, ["Offered, % of capacity", "Server"], _COLUMNS, name="curve")
    afterwards = []
    for _ in plan.each_round("overload"):
        for step in _STEPS:
            progress(f"overload: {step}% of capacity")
            for server in servers:
                during, after = _measure(server, step, plan.seconds)
                table.record([str(step), server.name], during)
                afterwards += [(server.name, after)] if after else []
    for name, after in afterwards:
        table.record([_AFTERWARDS, name], after)
    table.targets += targets(table)
    table.image = _draw(table, [server.name for server in servers])
    yield table


def _costly(percent: int, seconds: float, start: float) -> Stream:
    return Stream(f"/demo/cpu?ms={_COST_MS}", _CAPACITY * percent / 100, seconds, start)


def _measure(server: Server, step: int, seconds: float) -> tuple[dict[Column, float], dict[Column, float]]:
    """The figures of the step and, for the last one, of the time after it.

    Each step has a new server, so that it does not inherit a backlog.
    """
    end = _LEAD_SECONDS + seconds
    lead, costly = _costly(step, _LEAD_SECONDS, 0), _costly(step, seconds, _LEAD_SECONDS)
    light = Stream("/plaintext", _LIGHT_RATE, seconds, _LEAD_SECONDS)
    # `after` has the very arrivals of the first step, so their latencies can be compared.
    pause, after = (
        _costly(_STEPS[0], _RECOVERY_SECONDS, end),
        _costly(_STEPS[0], seconds, end + _RECOVERY_SECONDS),
    )
    streams = [lead, costly, light, *([pause, after] if step == _STEPS[-1] else [])]

    readings: list[tuple[Periods, CpuTime]] = []
    with serving_under(_CPUS, server) as limited:
        events = [(at, lambda: readings.append(limited.reading())) for at in (_LEAD_SECONDS, end)]
        offer(limited.server.port, streams, grace=_IN_TIME_MS / 1000, events=events)
    during = {
        _IN_TIME: 100 * answered_in_time([lead, costly], _LEAD_SECONDS, end) / seconds / _CAPACITY,
        **_service(costly),
        _LIGHT: light.latency(99),
        _LIGHT_FAILED: 100 - light.percent(SERVED),
        **limited.figures(*readings),
    }
    return during, _service(after) if after.outcomes else {}


def answered_in_time(streams: Sequence[Stream], start: float, end: float) -> int:
    """Counts by when the answer came, so that work done after the load has ended earns nothing."""
    served = (outcome for stream in streams for outcome in stream.having(SERVED))
    return sum(outcome.ms <= _IN_TIME_MS and start <= outcome.ended < end for outcome in served)


def _service(stream: Stream) -> dict[Column, float]:
    """A request that was never answered was not refused either, so it counts as accepted."""
    accepted = [outcome.ms for outcome in stream.outcomes if outcome.status != REFUSED] or [math.inf]
    return {_REFUSED: stream.percent(REFUSED), _P50: percentile(accepted, 50), _P99: percentile(accepted, 99)}


def targets(table: Table) -> list[Target]:
    def medians(column: Column, steps: Sequence[int] = _STEPS) -> list[float]:
        return [value for step in steps if (value := table.median(column, str(step), WEFT)) is not None]

    fitting, beyond = [step for step in _STEPS if step <= 70], [step for step in _STEPS if step > 100]
    slowdown = table.ratio(_P50, [_AFTERWARDS, WEFT], [str(_STEPS[0]), WEFT])
    return [
        at_least(
            85,
            "the lowest percentage of capacity answered in time, past 100%,",
            min(medians(_IN_TIME, beyond)),
        ),
        at_most(2, "the highest percentage refused, at 70% or below,", max(medians(_REFUSED, fitting))),
        at_most(15, "a light request's highest p99, in ms,", max(medians(_LIGHT))),
        at_most(0, "the highest percentage of light requests not served", max(medians(_LIGHT_FAILED))),
        at_least(95, "the lowest percentage of the quota used, past 100%,", min(medians(QUOTA_USED, beyond))),
        at_most(5, "the highest percentage of periods throttled", max(medians(THROTTLED))),
        at_most(1.5, "the median latency after the overload, over the usual one,", slowdown),
        at_most(2, "the percentage refused after the overload", table.median(_REFUSED, _AFTERWARDS, WEFT)),
    ]


def _draw(table: Table, servers: Sequence[str]) -> str:
    percent, milliseconds = (0, 50, 100), (0.1, 1, 10, 100, 1000, 10_000)
    panels = [
        curves.Panel(_IN_TIME, percent),
        curves.Panel(_LIGHT, milliseconds),
        curves.Panel(_REFUSED, percent),
        curves.Panel(QUOTA_USED, percent),
        curves.Panel(THROTTLED, percent),
    ]

    def median(step: str, server: str) -> str:
        value = table.median(_P50, step, server) or math.inf
        return _P50.cell([value]) + " ms" * math.isfinite(value)

    notes = [
        f"Median latency at {_STEPS[0]}%:",
        f"usual → {_RECOVERY_SECONDS} s after {_STEPS[-1]:,}%",
        *(f"{name}: {median(str(_STEPS[0]), name)} → {median(_AFTERWARDS, name)}" for name in servers),
    ]
    return curves.svg(table, _STEPS, servers, panels, notes)


SCENARIO = Scenario("from half to ten times the work that a CPU limit allows", Plan(rounds=1, seconds=6), run)
