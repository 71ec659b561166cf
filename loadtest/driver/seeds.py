"""Runs one drawn workload in each round."""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

from .bench import Bench, Plan
from .errors import BenchmarkError
from .report import Column, Table, progress
from .targets import Target, at_most

Drawn = TypeVar("Drawn")
Verdict = tuple[dict[Column, float], list[Target]]


def check_seeds(
    bench: Bench,
    plan: Plan,
    columns: Sequence[Column],
    draw: Callable[[int], Drawn],
    check: Callable[[Bench, Drawn, float], Verdict],
) -> Table:
    first = plan.seed or random.randrange(1, 1_000_000)
    table = Table("Drawn workloads", ["Seed", "Workload"], columns, name="seeds")
    broken = []
    for seed in range(first, first + plan.rounds):
        workload = draw(seed)
        figures, targets = check(bench, workload, plan.seconds)
        missed = [target for target in targets if not target.met]
        progress(f"{'FAIL' if missed else 'ok  '} seed {seed}: {workload}")
        table.record([str(seed), str(workload)], figures)
        table.targets += missed
        broken += [seed] * bool(missed)
    table.targets.append(at_most(0, "the number of seeds that broke a promise", len(broken)))
    if broken:
        bench.fail(table.title, BenchmarkError(f"these seeds broke a promise: {broken}"))
    return table
