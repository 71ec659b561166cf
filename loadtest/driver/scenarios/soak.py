"""Everything at once for a long time, gently: a wrong answer ends the run, and a leak misses a target.

Two servers get the same visits, one over TLS, and both proxy to a third. A fourth has the databases and gRPC.
Memory is compared with what it was after a warm-up, since code and pools that have been used once stay
resident.
"""

import math
import os
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPException
from pathlib import Path

from .. import client, databases, metrics, peers, visits
from ..bench import Bench, Plan, Scenario
from ..disturbances import Secret, resize
from ..errors import BenchmarkError
from ..process import output_of
from ..report import Column, Table, progress
from ..servers import Instance, Offer, serving
from ..targets import at_most
from ..visits import Door, Visit

_CPUS = 0.4  # For the driver and the servers together.
_VISITORS = 6
_WARM_UP_SHARE = 0.1
_REPORT_SECONDS = 60
_REST_SECONDS = 45  # Longer than spare threads and idle upstream connections are kept.
_SPARE_MIB = 2
_POOLED = 33  # Two for each of the bank's 16 connections to PostgreSQL, and one for Redis.
_SPARE_THREADS = 2  # The main runtime and the admin listener's each keep one, once they have needed it.

_RESIDENT = Column("resident_mib", "Resident, MiB", 1)
_DESCRIPTORS = Column("descriptors", "Descriptors", 0)
_THREADS = Column("threads", "Threads", 0)
_FIBERS = Column("fibers", "Fibers", 0)
_TIMES = Column("times", "Times", 0)
_ANSWERS = Column("answers", "Answers checked", 0)

_Holdings = dict[Column, float]


@dataclass(frozen=True)
class _Subject:
    server: Instance
    door: Door
    visits: Mapping[Visit, int]
    pooled: int = 0  # How many descriptors it may keep for databases.


class _Soak:
    def __init__(self, subjects: Mapping[str, _Subject], upstream: Instance, secret: Secret) -> None:
        self.times: Counter[str] = Counter()
        self.answers: Counter[str] = Counter()
        self.most_cpus = 0.0
        self._subjects, self._secret = subjects, secret
        self._servers = [upstream, *(subject.server for subject in subjects.values())]
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._start = self._cpu_at_start = 0.0

    def run(self, what: str, seconds: float) -> None:
        self._stop.clear()
        self._start, self._cpu_at_start = time.monotonic(), self._cpu()
        jobs: list[Callable[[], None]] = [self._visit] * _VISITORS + [self._swap, self._inspect]
        jobs += [partial(self._resize, subject.server) for subject in self._subjects.values()]
        with ThreadPoolExecutor(len(jobs)) as pool:
            try:
                futures = [pool.submit(self._repeat, job) for job in jobs]
                while (left := self._start + seconds - time.monotonic()) > 0:
                    if wait(futures, min(left, _REPORT_SECONDS), FIRST_EXCEPTION).done:
                        break
                    self._report(what, seconds)
            finally:
                self._stop.set()
        for future in futures:
            future.result()
        self.most_cpus = max(self.most_cpus, self._cpus())

    def _repeat(self, job: Callable[[], None]) -> None:
        while not self._stop.is_set():
            job()

    def _visit(self) -> None:
        """Then waits until everyone's use of CPU since it began is within the allowance."""
        start, cpu = time.monotonic(), self._cpu()
        name, subject = random.choice(list(self._subjects.items()))
        (visit,) = random.choices(list(subject.visits), list(subject.visits.values()))
        try:
            self._count(visit.__name__.replace("_", " "), visit(subject.door))
        except (BenchmarkError, OSError, HTTPException) as error:
            raise BenchmarkError(f"{name}, {visit.__name__}: {error}") from error
        while (excess := (self._cpu() - cpu) / _CPUS - (time.monotonic() - start)) > 0:
            if self._stop.wait(excess + 0.01):
                break

    def _swap(self) -> None:
        for subject in self._subjects.values():
            if subject.door.tls:
                self._secret.swap(subject.server)
                self._count("certificate swap")
        self._stop.wait(3 * random.random())

    def _inspect(self) -> None:
        for subject in self._subjects.values():
            for report in ("requests", "fibers", "pprof/profile?seconds=1"):
                client.get(subject.server.admin_port, f"/debug/{report}")
            self._count("profile and dump")
        self._stop.wait(20 * random.random())

    def _resize(self, server: Instance) -> None:
        cores, procs = os.sched_getaffinity(0), metrics.total(server, "weft_sched_procs")
        for mask, expected in (({random.choice(list(cores))}, 1.0), (cores, procs)):
            resize(server, mask, expected)
            if procs > 1:
                self._count("resize")
            self._stop.wait(5 * random.random())

    def _count(self, what: str, answers: int = 0) -> None:
        with self._lock:
            self.times[what] += 1
            self.answers[what] += answers

    def _report(self, what: str, seconds: float) -> None:
        with self._lock:
            checked = self.answers.total()
        resident = " and ".join(
            f"{s.server.usage.resident_bytes() / 2**20:.1f}" for s in self._subjects.values()
        )
        when = f"{what}: {time.monotonic() - self._start:.0f} s of {seconds:.0f}"
        progress(f"{when}, {checked:,} answers, {resident} MiB, {self._cpus():.2f} CPUs")

    def _cpu(self) -> float:
        return time.process_time() + sum(server.usage.cpu_seconds() for server in self._servers)

    def _cpus(self) -> float:
        return (self._cpu() - self._cpu_at_start) / (time.monotonic() - self._start)


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    secret = Secret(bench.scratch / "secret")
    # Whatever else the machine is doing must not bring a 503.
    program = _without_line_tables(bench, bench.programs[peers.WEFT])
    weft = peers.weft(peers.WEFT, program).with_flags("--max-queue-time", "10s")
    with ExitStack() as stack:
        upstream = stack.enter_context(serving(weft, procs=1))
        # The upstream is no collector, so every export fails.
        collector = f"http://{client.HOST}:{upstream.port}"
        weft = weft.with_flags("--compress", "on", "--server-timing", "on", "--otlp-endpoint", collector)
        offer = Offer(files=bench.files, upstream=upstream.port)
        plain = stack.enter_context(serving(weft.offering(offer)))
        secure = stack.enter_context(serving(weft.offering(replace(offer, certificate=secret.mounted))))
        urls = stack.enter_context(databases.running(bench.scratch / "soak"))
        program = _without_line_tables(bench, bench.beside_weft("bank")[peers.WEFT])
        service = replace(weft, command=peers.weft_app(program), checked=())
        bank = stack.enter_context(serving(databases.given(urls, service)))
        secure_door = Door(secure.port, secret.trust("http/1.1"), secret.trust("h2"))
        subjects = {
            "plain": _Subject(plain, Door(plain.port), visits.WEIGHTS),
            "TLS": _Subject(secure, secure_door, visits.WEIGHTS),
            "bank": _Subject(bank, Door(bank.port), visits.BANK_WEIGHTS, _POOLED),
        }
        soak = _Soak(subjects, upstream, secret)
        start = {name: _holdings(subject.server) for name, subject in subjects.items()}
        soak.run("warm-up", plan.seconds * _WARM_UP_SHARE)
        warm = _at_rest(subjects, {name: _limits(subjects[name], start[name], math.inf) for name in subjects})
        soak.run("soak", plan.seconds)
        limits = {name: _limits(subjects[name], start[name], warm[name][_RESIDENT]) for name in subjects}
        end = _at_rest(subjects, limits)

    work = Table(
        f"A soak of {plan.seconds:g} s, with no wrong answer", ["Event"], [_TIMES, _ANSWERS], name="work"
    )
    for event, times in soak.times.most_common():
        work.record([event], {_TIMES: times, _ANSWERS: soak.answers[event]})
    work.targets.append(at_most(0.5, "the CPUs used in all", soak.most_cpus))
    yield work

    held = Table(
        "What the servers held at rest",
        ["Server", "When"],
        [_RESIDENT, _DESCRIPTORS, _THREADS, _FIBERS],
        name="held",
    )
    for name in subjects:
        for when, holdings in {"at the start": start, "warmed up": warm, "at the end": end}.items():
            held.record([name, when], holdings[name])
        for column, limit in limits[name].items():
            held.targets.append(at_most(limit, f'"{column.heading}" of the {name} server', end[name][column]))
    yield held


def _without_line_tables(bench: Bench, program: Path) -> Path:
    """As in the image. Profiles load line tables a part at a time and keep them, which would hide a leak."""
    output_of("strip", "--strip-debug", "-o", bench.scratch / program.name, program)
    return bench.scratch / program.name


def _limits(subject: _Subject, start: _Holdings, warm_mib: float) -> _Holdings:
    return {
        _RESIDENT: warm_mib + _SPARE_MIB,
        _DESCRIPTORS: start[_DESCRIPTORS] + subject.pooled,
        _THREADS: start[_THREADS] + _SPARE_THREADS,
        _FIBERS: start[_FIBERS],
    }


def _at_rest(subjects: Mapping[str, _Subject], limits: Mapping[str, _Holdings]) -> dict[str, _Holdings]:
    progress("soak: resting")
    deadline = time.monotonic() + _REST_SECONDS
    while True:
        time.sleep(2)
        now = {name: _holdings(subject.server) for name, subject in subjects.items()}
        settled = all(now[name][column] <= limit for name in now for column, limit in limits[name].items())
        if settled or time.monotonic() > deadline:
            return now


def _holdings(server: Instance) -> _Holdings:
    fibers = metrics.total(server, "weft_fibers")
    server.usage.wait_until_quiet()  # By then it has closed the scrape's connection.
    return {
        _RESIDENT: server.usage.resident_bytes() / 2**20,
        _DESCRIPTORS: server.usage.descriptors(),
        _THREADS: len(server.usage.thread_seconds()),
        _FIBERS: fibers,
    }


SCENARIO = Scenario(
    "every protocol and disturbance, to find leaks", Plan(rounds=1, seconds=1800), run, by_default=False
)
