"""What threads cost, and how many of them run at once."""

import time
from contextlib import suppress

from .. import client, probe
from ..bench import Bench, require_descriptors, two_cores
from ..errors import BenchmarkError
from ..process import spawn, wait_until
from ..report import Column
from ..servers import Instance, serving
from ..targets import at_least, at_most
from .recovery import RECOVERY, await_recovery, with_recovery
from .result import Result

_BUSY_SECONDS = 12

_THREADS = Column("threads", "Threads", 0)
_EACH = Column("kib_per_call", "KiB per blocked call", 1)
_RUNNABLE = Column("runnable_threads", "Most runnable threads", 0)
_LIGHT_ERRORS = Column("probe_errors", "Probe errors", 0)
COLUMNS = [_THREADS, _EACH, _RUNNABLE, probe.P99, _LIGHT_ERRORS, RECOVERY]


def thread_memory(bench: Bench, calls: int = 500) -> Result:
    """What a blocked handler costs. In Go it costs 32 KiB.

    The calls come one at a time, which costs the most: each thread then reads a request, and so fills its
    allocator's cache. Of a burst, one thread reads many, and how many depends on the machine.
    """
    require_descriptors(calls)
    with serving(bench.weft.with_flags("--max-queue-time", "off")) as instance:
        usage = instance.usage
        before = usage.resident_bytes()
        with client.crowd(instance.port, calls) as callers:
            with suppress(BenchmarkError):  # The target reports a shortfall.
                for count, caller in enumerate(callers, start=1):
                    caller.send("/demo/block?ms=600000")
                    _await_threads(instance, count)
            each, threads = (usage.resident_bytes() - before) / 1024 / calls, usage.threads()
            callers.expect_silence("blocked calls")
        recovery = await_recovery(instance)
    targets = [at_most(40, "KiB per blocked call", each), at_least(calls, "the number of threads", threads)]
    return with_recovery(Result({_THREADS: threads, _EACH: each}, targets), recovery)


def _await_threads(server: Instance, count: int) -> None:
    wait_until(lambda: server.usage.threads() >= count, "a thread for each call", pause=0.001)


def busy_neighbours(bench: Bench, per_second: int = 20) -> Result:
    """Computations of a second arrive while other processes keep both of the server's cores busy.

    It does not wait for a recovery, since the computations cannot be cancelled and outlast the case.
    """
    require_descriptors(per_second * _BUSY_SECONDS + probe.CONNECTIONS)
    cores = two_cores()
    pinned = bench.weft.launched_by("taskset", "--cpu-list", ",".join(map(str, cores)))
    loop = ["sh", "-c", "while :; do :; done"]
    with serving(pinned) as instance, spawn(loop, core=cores[0]), spawn(loop, core=cores[1]):
        return _count_runnable_threads(instance, per_second)


def _count_runnable_threads(server: Instance, per_second: int) -> Result:
    port, count = server.port, per_second * _BUSY_SECONDS
    with (
        probe.connected(port, _BUSY_SECONDS, rate=200) as light,
        probe.connected(
            port, _BUSY_SECONDS, "/demo/cpu?ms=1000", rate=per_second, connections=count
        ) as heavy,
    ):
        light.start()
        heavy.start()
        runnable, end = 0, time.monotonic() + _BUSY_SECONDS
        while time.monotonic() < end:
            time.sleep(0.25)
            runnable = max(runnable, server.usage.runnable_threads())
        threads = server.usage.threads()
        latencies = light.finish(any_status=True)
    figures = {
        _THREADS: threads,
        _RUNNABLE: runnable,
        probe.P99: latencies.figures()[probe.P99],
        _LIGHT_ERRORS: sum(status != 200 for status in latencies.statuses),
    }
    return Result(figures, [at_most(8, "the most threads that were runnable at once", runnable)])
