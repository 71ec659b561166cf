"""From the command line to plans, and from tables to verdicts."""

import math

import pytest
from driver import cli
from driver.arrivals import UNANSWERED, Outcome, Stream
from driver.report import Column, Table
from driver.scenarios import SCENARIOS, overload
from driver.targets import at_least, at_most

TIME = Column("ms", "Time, ms", 1)


def table_of(**samples: list[float]) -> Table:
    table = Table("Less <is> better", ["Server"], [TIME])
    for name, values in samples.items():
        for value in values:
            table.record([name], {TIME: value})
    return table


def test_rows_choose_their_scenarios() -> None:
    plans = cli.parse_options(["--rows", "spawn,json", "--rounds", "7"]).plans
    assert {name: (plan.rows, plan.rounds) for name, plan in plans.items()} == {
        "requests": (["json"], 7),
        "runtime": (["spawn"], 7),
    }


def test_the_long_scenarios_run_only_when_named() -> None:
    assert set(SCENARIOS) - set(cli.parse_options([]).plans) == {
        "database",
        "features",
        "grpc",
        "pressure",
        "pressure-v2",
        "fairness",
        "random",
        "random-memory",
        "million",
        "soak",
    }


def test_a_row_of_another_scenario_is_refused(capsys: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(SystemExit):
        cli.parse_options(["idle", "--rows", "json"])
    assert "'json'" in capsys.readouterr().err


def test_a_verdict_gives_its_figure_and_its_bound() -> None:
    targets = [
        at_most(1.15, "x", 1.15),
        at_least(12, "x", 9.5),
        at_most(9, "x", math.inf),
        at_most(1, "x", None),
    ]
    assert [target.markdown() for target in targets] == [
        "- Met: x is 1.15 (at most 1.15)",
        "- **Missed**: x is 9.5 (at least 12)",
        "- **Missed**: x is unbounded (at most 9)",
        "- Not measured: x (at most 1)",
    ]


def test_a_ratio_pairs_the_rounds_and_needs_both_rows() -> None:
    table = table_of(weft=[1, 2, 4], peer=[2, 10, 8])
    assert table.ratio(TIME, ["peer"], ["weft"]) == 2
    assert table.ratio(TIME, ["absent"], ["weft"]) is None


def test_under_overload_only_timely_answers_within_the_step_count() -> None:
    stream = Stream("/", 1, 1)
    stream.outcomes = [
        Outcome(0.9, 200, 200),  # Due before the step, and answered in it.
        Outcome(2, 200, 1000),
        Outcome(0.1, 200, 20),
        Outcome(2, 200, 1001),
        Outcome(2, 503, 1),
        Outcome(2, UNANSWERED, math.inf),
        Outcome(4.9, 200, 200),
    ]
    assert overload.answered_in_time([stream], start=1, end=5) == 2


def test_arrivals_have_their_exact_count_and_repeat_at_another_start() -> None:
    first, later = (Stream("/", 12.5, 6, start).due_times() for start in (0, 10))
    assert len(first) == 75 and 0 <= first[0] < first[-1] <= 6
    assert [due - 10 for due in later] == pytest.approx(first)
