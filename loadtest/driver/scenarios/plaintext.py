"""Server CPU for the lightest request, at few connections and at many."""

from collections.abc import Iterator

from .. import contest
from ..bench import Bench, Plan, Scenario, require_descriptors
from ..errors import UnavailableError
from ..loads import Steady
from ..peers import EPOLL, FASTHTTP, HYPER, NET_HTTP, NGINX, WEFT
from ..report import Table
from ..targets import at_most


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    servers = bench.servers()
    for connections in plan.connections:
        what = f"/plaintext at {connections:,} connections"
        try:
            require_descriptors(connections)
        except UnavailableError as reason:
            bench.skip(what, reason)
            continue
        entrants = [contest.Entrant(server) for server in servers]
        rounds = contest.interleave(what, entrants, Steady("/plaintext", connections), plan)
        names = [server.name for server in servers]
        table = contest.tabulate(f"{what}, on one core", str(connections), names, rounds)
        table.targets += [
            contest.within(table, 1.12, EPOLL),
            contest.within(table, 1, HYPER),
            contest.better(table, 2.2, NET_HTTP),
            contest.better(table, 1.1, NGINX),
            contest.better(table, 1.1, FASTHTTP),
            at_most(1, "weft's user CPU over hyper's", table.ratio(contest.USER, [WEFT], [HYPER])),
        ]
        yield table


SCENARIO = Scenario(
    "server CPU per request", Plan(rounds=8, seconds=0.4, connections=(64, 1_000, 10_000)), run
)
