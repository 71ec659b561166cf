"""Whether requests that compute or block are served in order, in fair shares, or refused quickly."""

import signal
import socket
import time
from contextlib import ExitStack

from .. import client
from ..arrivals import REFUSED, SERVED, UNANSWERED, Stream, offer
from ..bench import Bench, require_descriptors
from ..cgroup import limited_to, pids_limited_to
from ..errors import UnavailableError
from ..limited import serving_under
from ..peers import NET_HTTP
from ..report import Column
from ..servers import serving
from ..targets import Target, at_least, at_most
from .result import Result

_SECONDS = 10
_QUICK_REFUSALS = ("--max-queue-time", "500ms")

_SERVED = Column("served", "Served", 0)
_REFUSED = Column("refused", "Refused", 0)
_UNANSWERED = Column("unanswered", "Unanswered", 0)
_P99 = Column("p99_ms", "p99, ms", 0)
_GO_P99 = Column("go_p99_ms", "Go's p99, ms", 0)
_USEFUL = Column("useful_percent", "Useful CPU, %", 0)
_THREADS = Column("threads", "Most threads", 0)
_WASTED = Column("wasted_cpu_s", "Wasted CPU, s", 2)
_SHARE_ERROR = Column("share_error_percent", "Error in shares, %", 1)
COLUMNS = [_SERVED, _REFUSED, _UNANSWERED, _P99, _GO_P99, _USEFUL, _THREADS, _WASTED, _SHARE_ERROR]


def _computing(ms: int, cpus: float, seconds: float, start: float = 0, tenant: str = "") -> Stream:
    """Requests of that cost, which ask for that many CPUs in all."""
    fields = f"X-Tenant: {tenant}\r\n" if tenant else ""
    return Stream(f"/demo/cpu?ms={ms}", cpus * 1000 / ms, seconds, start, fields)


def _figures(stream: Stream) -> dict[Column, float]:
    statuses = {_SERVED: SERVED, _REFUSED: REFUSED, _UNANSWERED: UNANSWERED}
    return {column: len(stream.having(status)) for column, status in statuses.items()} | {
        _P99: stream.latency(99)
    }


def _all_served(stream: Stream, who: str, p99_ms: float) -> list[Target]:
    return [
        at_least(100, f"the percentage of {who} requests served", stream.percent(SERVED)),
        at_most(p99_ms, f"the p99 of {who} requests, in ms,", stream.latency(99)),
    ]


def _all_answered(stream: Stream) -> Target:
    return at_most(0, "the number of requests never answered", len(stream.having(UNANSWERED)))


def overload(bench: Bench, ms: int = 50, cpus: float = 0.5, lead: float = 0, free_rate: int = 0) -> Result:
    """Three times the work that the limit allows, after `lead` seconds at 40%.

    The same route also gets `free_rate` requests a second that cost nothing.
    """
    costly = _computing(ms, 3 * cpus, _SECONDS, lead)
    streams = [costly]
    if lead:
        streams.append(_computing(ms, 0.4 * cpus, lead))
    if free_rate:
        streams.append(Stream("/demo/cpu?ms=0", free_rate, lead + _SECONDS))
    threads: list[int] = []
    with serving_under(cpus, bench.weft.with_flags(*_QUICK_REFUSALS)) as limited:
        server = limited.server
        samples = [
            (lead + i / 2, lambda: threads.append(server.usage.threads())) for i in range(2 * _SECONDS)
        ]
        offer(server.port, streams, events=samples)
    served = costly.having(SERVED)
    seconds = max([_SECONDS, *(outcome.ended - lead for outcome in served)])
    useful = 100 * len(served) * ms / 1000 / (cpus * seconds)
    targets = [
        _all_answered(costly),
        at_least(80, "the percentage of the limit spent on answered requests", useful),
        at_most(1000 + 3 * ms / cpus, "the p99, in ms,", costly.latency(99)),
        at_most(40, "the most threads", max(threads)),
    ]
    return Result(_figures(costly) | {_USEFUL: useful, _THREADS: max(threads)}, targets)


def below_capacity(bench: Bench, cpus: float | None = 0.25, load: float = 0.7) -> Result:
    """Work that fits the limit, or one processor, is served about as quickly as by Go."""
    if not (go := bench.peers(NET_HTTP)):
        raise UnavailableError(f"it needs the peer {NET_HTTP}")
    ours, theirs = (_computing(10, load * (cpus or 1), 15) for _ in range(2))
    for server, stream in ((bench.weft, ours), (go[0], theirs)):
        with ExitStack() as stack:
            cgroup = stack.enter_context(limited_to(cpus)).path if cpus else None
            offer(stack.enter_context(serving(server, procs=1, cgroup=cgroup)).port, [stream])
    targets = [
        at_least(98, "the percentage served", ours.percent(SERVED)),
        at_most(1.25 * theirs.latency(99), "the p99, in ms, which may be 1.25 times Go's,", ours.latency(99)),
    ]
    return Result(_figures(ours) | {_GO_P99: theirs.latency(99)}, targets)


def beside_loops(bench: Bench, ms: int = 20, loops: int = 32) -> Result:
    """Ordinary requests that compute, beside endless ones on the same route."""
    ordinary = _computing(ms, 0.2, _SECONDS, start=2)
    with serving(bench.weft, procs=1) as server, ExitStack() as endless:
        offer(server.port, [_computing(ms, 0.2, 2)])
        for _ in range(loops):
            connection = endless.enter_context(client.connect(server.port))
            connection.sendall(client.request(server.port, "/demo/cpu?ms=600000"))
            time.sleep(0.1)
        offer(server.port, [ordinary])
    return Result(_figures(ordinary), _all_served(ordinary, "ordinary", 7 * ms))


def noisy_tenant(bench: Bench, quiet_ms: int = 10, noisy_ms: int = 20) -> Result:
    """One tenant asks for ten times what there is, and another for 15%. The figures are the quiet one's."""
    quiet = _computing(quiet_ms, 0.15, _SECONDS, 2, "quiet")
    noisy = _computing(noisy_ms, 10, _SECONDS + 2, 0, "noisy")
    with serving(bench.weft.with_flags("--tenant-header", "X-Tenant", *_QUICK_REFUSALS), procs=1) as server:
        offer(server.port, [quiet, noisy])
    share = 100 * len(noisy.having(SERVED)) * noisy_ms / 1000 / noisy.seconds
    targets = [
        *_all_served(quiet, "the quiet tenant's", 10 * quiet_ms),
        at_least(70, "the noisy tenant's percentage of the CPU", share),
    ]
    return Result(_figures(quiet), targets)


def weights(bench: Bench) -> Result:
    """Three tenants each ask for more than there is, with requests of different costs."""
    costs = {1: 50, 2: 5, 4: 20}  # In ms, by weight.
    streams = {
        weight: Stream(f"/demo/tenant?name=t{weight}&weight={weight}&ms={ms}", 1200 / ms, _SECONDS + 2)
        for weight, ms in costs.items()
    }
    with serving(bench.weft.with_flags(*_QUICK_REFUSALS), procs=1) as server:
        offer(server.port, list(streams.values()))
    used = {
        weight: costs[weight] * sum(2 <= outcome.ended < stream.seconds for outcome in stream.having(SERVED))
        for weight, stream in streams.items()
    }
    per_weight = max(sum(used.values()), 1) / sum(costs)
    error = 100 * max(abs(ms / weight / per_weight - 1) for weight, ms in used.items())
    return Result({_SHARE_ERROR: error}, [at_most(10, "the largest error in a tenant's share, in %,", error)])


def already_gone(bench: Bench, clients: int = 100) -> Result:
    """Clients ask a route that is known to be costly for work, and close before weft has read them."""
    warm_up = _computing(50, 0.4, 3)
    with serving(bench.weft) as server:
        offer(server.port, [warm_up])
        server.process.send_signal(signal.SIGSTOP)
        for _ in range(clients):
            # Not client.connect(), whose reset is easier to notice than an ordinary close.
            with socket.create_connection((client.HOST, server.port), 10) as connection:
                connection.sendall(client.request(server.port, warm_up.target))
        before = server.usage.cpu_seconds()
        server.process.send_signal(signal.SIGCONT)
        time.sleep(6)
        wasted = server.usage.cpu_seconds() - before
    return Result({_WASTED: wasted}, [at_most(0.5, "the CPU time spent on them, in seconds,", wasted)])


def hung_dependency(bench: Bench, pids: int = 256, per_second: int = 200) -> Result:
    """Blocking calls of 2 s arrive faster than a pids limit allows. The figures are the light route's."""
    light, blocking = Stream("/plaintext", 50, 6), Stream("/demo/block?ms=2000", per_second, 6)
    require_descriptors(6 * per_second)
    with pids_limited_to(pids) as cgroup, serving(bench.weft, cgroup=cgroup) as server:
        offer(server.port, [light, blocking], grace=4)
    refusal_ms = blocking.latency(99, REFUSED) if blocking.having(REFUSED) else 0
    targets = [
        *_all_served(light, "light", 50),
        _all_answered(blocking),
        at_least(pids, "the number of blocking calls served", len(blocking.having(SERVED))),
        at_most(700, "the p99 of refusals, in ms,", refusal_ms),
    ]
    return Result(_figures(light), targets)
