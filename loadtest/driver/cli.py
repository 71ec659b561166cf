"""The command line."""

import argparse
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

from . import chart, wrk
from .bench import Bench, Plan, Scenario, raise_descriptor_limit
from .errors import BenchmarkError, UnavailableError
from .peers import PEERS
from .report import progress
from .scenarios import SCENARIOS
from .targets import Target

_FAILURES = (BenchmarkError, OSError, subprocess.SubprocessError)

_Item = TypeVar("_Item")
_Number = TypeVar("_Number", int, float)


def main() -> int:
    options = parse_options(sys.argv[1:])
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _unwind)
    raise_descriptor_limit()
    with tempfile.TemporaryDirectory(prefix="weft-loadtest-") as scratch:
        Path(scratch).chmod(0o711)  # nginx's workers give up root.
        bench = Bench(options.weft, options.peers, Path(scratch))
        try:
            _run(bench, options)
        except _FAILURES as error:
            bench.fail("the run", error)
    return 1 if bench.failed else 0


def parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="loadtest/run",
        description="Benchmarks weft beside its peers, on loopback.",
        epilog="scenarios:\n" + "".join(_describe(name, scenario) for name, scenario in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", type=_one_of(list(SCENARIOS)), metavar="SCENARIO")
    add(
        "--weft",
        type=_list_of(_program),
        default=[],
        metavar="PATH[,BEFORE]",
        help="default: build the tuned binary in build/run; a second binary is compared with the first",
    )
    add(
        "--peers",
        type=_list_of(_one_of(list(PEERS))),
        default=list(PEERS),
        help=f"{','.join(PEERS)}, or '' for none",
    )
    add("--rows", type=_list_of(str), metavar="ROW,...", help="only these parts of the scenarios")
    add("--rounds", type=_between(int, 1, 1000), metavar="N", help="how often to take each measurement")
    add("--seconds", type=_between(float, 0.1, 86_400.0), help="the length of one measurement")
    add(
        "--connections",
        type=_list_of(_between(int, 1, 1_000_000)),
        metavar="N,...",
        help="plaintext, idle and million",
    )
    add(
        "--memory", type=_list_of(_between(int, 16, 1024)), metavar="MIB,...", help="pressure and pressure-v2"
    )
    add("--seed", type=_between(int, 1, 10**9), metavar="N", help="random: the first round's seed")
    add("--json", type=Path, metavar="FILE", help="also write every sample to this file")
    add("--charts", type=Path, metavar="DIR", help="also draw each table as SVG in this directory")
    options = parser.parse_intermixed_args(arguments)
    if len(options.weft) > 2:
        parser.error("--weft takes one or two programs")
    options.plans = _plans(options)
    known = {row for plan in options.plans.values() for row in plan.rows}
    if unknown := [row for row in options.rows or [] if row not in known]:
        parser.error(f"no chosen scenario has the row {unknown[0]!r}; --help lists the rows")
    return options


def _describe(name: str, scenario: Scenario) -> str:
    plan = scenario.plan
    notes = plan.summary() + ("" if scenario.by_default else "; only if named")
    rows = f"{'':13} rows: {','.join(plan.rows)}\n" if plan.rows else ""
    return f"  {name:<11} {scenario.summary} ({notes})\n{rows}"


def _plans(options: argparse.Namespace) -> dict[str, Plan]:
    """Without a scenario's name, --rows chooses those that have the rows."""
    plans = {}
    for name in options.scenarios or [name for name, scenario in SCENARIOS.items() if scenario.by_default]:
        own = SCENARIOS[name].plan
        plan = replace(own, **{key: value for key in asdict(own) if (value := getattr(options, key))})
        rows = [row for row in plan.rows if row in own.rows]
        if rows or options.scenarios or not options.rows:
            plans[name] = replace(plan, rows=rows or own.rows)
    return plans


def _run(bench: Bench, options: argparse.Namespace) -> None:
    machine, start = _machine(), time.monotonic()
    with suppress(UnavailableError):  # A scenario that needs wrk says so.
        bench.versions["wrk"] = wrk.version()
    if options.charts:
        options.charts.mkdir(parents=True, exist_ok=True)
    results: dict[str, object] = {}
    verdicts: list[tuple[str, Target]] = []
    for number, (name, plan) in enumerate(options.plans.items(), 1):
        progress(
            f"== {name}: scenario {number} of {len(options.plans)}, after {time.monotonic() - start:.0f} s"
        )
        tables: list[dict[str, object]] = []
        try:
            for table in SCENARIOS[name].run(bench, plan):
                print(table.markdown(), flush=True)
                tables.append(table.json())
                verdicts += [(table.title, target) for target in table.targets]
                if options.charts:
                    file = options.charts / f"{name}-{table.name or len(tables)}.svg"
                    file.write_text(table.image or chart.svg(table))
                results[name] = {"plan": asdict(plan), "tables": tables}
                _save(options.json, machine, bench, results)  # Now, so that a later failure loses nothing.
        except UnavailableError as reason:
            bench.skip(name, reason)
        except _FAILURES as error:
            bench.fail(name, error)
        if tables:
            print(f"Medians of {plan.summary()}, with the range in brackets.\n")
    _save(options.json, machine, bench, results)

    _summarise(verdicts)
    print("### Set-up\n")
    for line in [
        machine,
        *(f"{name}: {text}" for name, text in bench.versions.items()),
        *bench.skipped,
        *bench.failed,
    ]:
        print(f"- {line}")
    progress(f"== done after {time.monotonic() - start:.0f} s")


def _summarise(verdicts: Sequence[tuple[str, Target]]) -> None:
    if not verdicts:
        return
    counts = Counter(target.met for _, target in verdicts)
    print(f"### Targets\n\n{counts[True]} met, {counts[False]} missed, {counts[None]} not measured.\n")
    if missed := [f"{target.markdown()}, in: {title}\n" for title, target in verdicts if target.met is False]:
        print("".join(missed))


def _save(file: Path | None, machine: str, bench: Bench, results: dict[str, object]) -> None:
    if file:
        context = {
            "machine": machine,
            "versions": bench.versions,
            "skipped": bench.skipped,
            "failed": bench.failed,
        }
        file.write_text(json.dumps({**context, "scenarios": results}, indent=2) + "\n")


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return f"{len(os.sched_getaffinity(0))} x {next(models, platform.machine())}, Linux {platform.release()}"


def _unwind(number: int, _frame: object) -> None:
    """Leaves through every `with` block, and lets no second signal cut that short."""
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    sys.exit(128 + number)


def _program(text: str) -> Path:
    path = Path(text).absolute()
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return path


def _one_of(names: Sequence[str]) -> Callable[[str], str]:
    def name(text: str) -> str:
        if text not in names:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(names)}")
        return text

    return name


def _between(kind: Callable[[str], _Number], low: _Number, high: _Number) -> Callable[[str], _Number]:
    def number(text: str) -> _Number:
        with suppress(ValueError):
            if low <= (value := kind(text)) <= high:
                return value
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from {low:g} to {high:g}")

    return number


def _list_of(item: Callable[[str], _Item]) -> Callable[[str], list[_Item]]:
    return lambda text: [item(part) for part in text.split(",") if part]
