"""Under a real CPU limit, in a cgroup that the test makes."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from cgroups import cgroup_of, inside
from harness import FOREVER, positive, wrk


@pytest.fixture
def half_a_cpu():
    """Ask for it before `start`, so that the server has left when it is removed."""
    with cgroup_of(0.5) as cgroup:
        yield cgroup


def set_limit(cgroup, cpus: float):
    file = cgroup / "cpu.max" if (cgroup / "cpu.max").exists() else cgroup / "cpu.cfs_quota_us"
    file.write_text(str(round(cpus * 100_000)))


def throttled_share(server, periods: int = 20) -> float:
    """Beside two hogs, the share of the next periods in which the kernel freezes the server."""
    server.expect_abandoned_fibers()
    server.start_requests(2, f"/demo/cpu?ms={FOREVER}")
    # The first warning reads the program's symbols, on a thread that is not paced.
    server.await_line("computes for long")
    before = server.metric("weft_cpu_periods_total"), server.metric("weft_cpu_throttled_periods_total")
    # Scrapes spend the quota too, so it sleeps through the periods rather than poll.
    server.get(f"/demo/sleep?ms={periods * 100}")
    throttled = server.metric("weft_cpu_throttled_periods_total") - before[1]
    return throttled / (server.metric("weft_cpu_periods_total") - before[0])


def test_pacing_keeps_hogs_from_freezing_the_container(half_a_cpu, start):
    server = start("--demo", "--shutdown-timeout=0s", launcher=inside(half_a_cpu))
    assert (server.metric("weft_cpu_limit_cores"), server.metric("weft_sched_procs")) == (0.5, 1)
    assert throttled_share(server) < 0.5
    server.await_metric("weft_sched_paced_seconds_total", positive)


def test_without_pacing_the_kernel_throttles(half_a_cpu, start):
    server = start("--demo", "--shutdown-timeout=0s", "--pacing=off", launcher=inside(half_a_cpu))
    server.expect_abandoned_fibers()
    server.start_requests(2, f"/demo/cpu?ms={FOREVER}")
    server.await_metric("weft_cpu_throttled_periods_total", positive)
    server.await_metric("weft_cpu_throttled_seconds_total", positive)
    assert server.metric("weft_sched_paced_seconds_total") == 0


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="resizing needs two CPUs")
def test_processors_follow_the_limit_under_load(half_a_cpu, start):
    server = start(launcher=inside(half_a_cpu))
    with ThreadPoolExecutor() as pool:
        load = pool.submit(wrk, server.port, "/plaintext", seconds=3)
        for cpus, procs in ((1.5, 2), (0.5, 1)):
            set_limit(half_a_cpu, cpus)
            server.await_metric("weft_sched_procs", procs)
            server.await_metric("weft_cpu_limit_cores", cpus)
        assert load.result() > 0
