"""Server CPU for requests that use PostgreSQL or Redis, which share the generator's core."""

from collections.abc import Iterator

from .. import contest, databases
from ..bench import Bench, Plan, Scenario
from ..loads import Steady
from ..peers import NET_HTTP, WEFT, go_with_packages
from ..report import Table
from ..servers import Server
from ..targets import at_least

# The title, the load, and the share of Go's CPU that weft may use.
_ROWS = {
    "row": ("One row by its key", Steady("/row", 256), 0.5),
    "redis": ("One Redis GET", Steady("/cached", 256), 0.4),
    "twenty": ("Twenty queries", Steady("/twenty"), 1.0),
    "transaction": ("A transaction of five statements", Steady("/move"), 1.0),
    "thousand": ("A thousand rows into structs", Steady("/thousand"), 1.0),
    "alone": ("One row, for one client", Steady("/row", 1), 1.0),
}


def _go() -> Server:
    drivers = (f"golang-github-{name}-dev" for name in ("lib-pq", "gomodule-redigo"))
    return go_with_packages(NET_HTTP, "peers/bank.go", *drivers)


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    servers = [*bench.weft_apps("bank"), *([_go()] if NET_HTTP in bench.peer_names else [])]
    bench.versions |= {server.name: server.version for server in servers}
    with databases.running(bench.scratch / "databases") as urls:
        entrants = [contest.Entrant(databases.given(urls, server)) for server in servers]
        for row in plan.rows:
            title, load, share = _ROWS[row]
            rounds = contest.interleave(row, entrants, load, plan)
            table = contest.tabulate(title, row, [server.name for server in servers], rounds)
            table.targets.append(contest.within(table, share, NET_HTTP))
            if row == "row":
                table.targets.append(
                    at_least(1.7, "weft's rate over Go's", table.ratio(contest.RATE, [WEFT], [NET_HTTP]))
                )
            yield table


SCENARIO = Scenario(
    "server CPU with PostgreSQL and Redis",
    Plan(rounds=5, seconds=1, rows=tuple(_ROWS)),
    run,
    by_default=False,
)
