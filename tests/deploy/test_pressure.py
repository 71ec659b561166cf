"""The short form of `loadtest/run pressure`: cases whose verdicts do not depend on the machine's speed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pytest
from driver import client
from driver.bench import Bench, raise_descriptor_limit
from driver.cgroup import memory_limited_to
from driver.errors import UnavailableError
from driver.pressure import drains, on_host, probes, threads
from driver.pressure.floods import FLOODS
from driver.pressure.result import Result
from driver.scenarios import drawn_memory
from driver.servers import serving
from harness import WEFT

LIMIT_MIB = 64
PROBE_TIMEOUT = 3  # Seconds. Longer than the kubelet's, to allow for a busy machine.

SHORT_FLOODS = [
    "tls_storm",
    "http2_uploads",
    "missing_files",
    "half_heads",
    "unread_echoes",
    "http2_unread_files",
    "http2_unread_bodies",
    "http2_large_headers",
    "http2_waking",
    "websocket_unfinished",
    "websocket_unread_echoes",
]
OTHER_CASES: dict[str, Callable[[Bench], Result]] = {
    "thread_memory": threads.thread_memory,
    "no_descriptors": partial(probes.no_descriptors, timeout=PROBE_TIMEOUT),
    "stalled_admin_clients": partial(probes.stalled_admin_clients, timeout=PROBE_TIMEOUT),
    "drain_when_full": drains.drain_when_full,
    "drain_under_arrivals": drains.drain_under_arrivals,
}


@pytest.fixture
def bench(tmp_path: Path) -> Bench:
    raise_descriptor_limit()
    return Bench([WEFT], [], tmp_path)


@pytest.fixture(scope="module")
def memory_cgroups() -> None:
    """The only reason to skip. Anything else that is missing fails the test."""
    try:
        with memory_limited_to(LIMIT_MIB * 2**20):
            pass
    except UnavailableError as reason:
        pytest.skip(f"cannot make a memory cgroup: {reason}")


@pytest.mark.usefixtures("memory_cgroups")
@pytest.mark.parametrize("name", SHORT_FLOODS)
def test_the_server_survives_a_flood_and_serves_afterwards(bench: Bench, name: str) -> None:
    result = on_host.run(bench.weft, FLOODS[name], LIMIT_MIB, judges_speed=False)
    print(result)
    assert not result.missed


@pytest.mark.usefixtures("memory_cgroups")
def test_the_server_survives_when_many_large_requests_resume_together(bench: Bench) -> None:
    # They pause behind the uploads, and are all resumed when those are cancelled.
    workload = drawn_memory.Workload(
        limit_mib=LIMIT_MIB,
        sizes_kib=(500, 2000),
        wait_ms=0,
        hold_ms=1000,
        helpers=50,
        tenants=4,
        is_burst=False,
        long_polls=0,
        pooled_calls=0,
        slow_readers=100,
        stalled_uploads=300,
    )
    figures, targets = drawn_memory.check(bench, workload, seconds=3)
    assert figures, targets  # A server that was killed gives none.


@pytest.mark.usefixtures("memory_cgroups")
def test_a_dump_names_functions_without_line_tables_when_they_would_not_fit(bench: Bench) -> None:
    with memory_limited_to(24 * 2**20) as cgroup, serving(bench.weft, cgroup=cgroup.path) as server:
        # A fiber's entry point is never inlined.
        assert b"Worker::run_fibers\n" in client.get(server.admin_port, "/debug/fibers").body
        assert cgroup.oom_kills() == 0


@pytest.mark.parametrize("name", OTHER_CASES)
def test_threads_probes_and_drains_meet_their_targets(bench: Bench, name: str) -> None:
    result = OTHER_CASES[name](bench)
    print(result)
    assert not result.missed
