"""Server CPU for an echo over gRPC without TLS, beside grpc++ and grpc-go."""

from collections.abc import Iterator
from contextlib import closing

from .. import answers, contest, grpc
from ..bench import Bench, Plan, Scenario
from ..http2 import Http2
from ..loads import Streams
from ..peers import GRPC_CXX, GRPC_GO
from ..report import Table
from ..servers import Instance

_SAY, _CHAT = "/demo.Echo/Say", "/demo.Echo/Chat"
_SMALL, _LARGE = grpc.message(answers.HELLO), grpc.message(b"x" * 500_000)

# The title, the message, the load, and the share of grpc++'s CPU that weft may use.
_ROWS = {
    "unary": ("One call at a time on each of 50 connections", _SMALL, Streams(_SAY, 50, 1), 0.5),
    "unary-many": ("20 calls at a time on each of 10 connections", _SMALL, Streams(_SAY, 10, 20), 0.2),
    "unary-large": ("A call of 500 KB", _LARGE, Streams(_SAY, 10, 1, first_rate=500), 1.0),
    "stream": ("Each of 1,000 messages in a stream", _SMALL, Streams(_CHAT, 10, 1, (), 200, 1000), 1.0),
}


def _check(server: Instance) -> None:
    """h2load sees only the status 200, which a failed call has too."""
    with closing(Http2(server.port)) as connection:
        for method, body in {_SAY: _SMALL, _CHAT: _SMALL * 1000}.items():
            answer = connection.receive(connection.send(method, body, grpc.FIELDS))
            answers.check_body(f"{server.name}'s {method}", answer, body)


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    servers = [*bench.weft_apps("features"), *bench.peers(GRPC_CXX, GRPC_GO)]
    for row in plan.rows:
        title, message, load, share = _ROWS[row]
        load = load.posting(bench.scratch / row, message * load.messages, grpc.FIELDS)
        rounds = contest.interleave(row, [contest.Entrant(server) for server in servers], load, plan, _check)
        table = contest.tabulate(title, row, [server.name for server in servers], rounds)
        table.targets += [contest.within(table, share, GRPC_CXX), contest.within(table, 1, GRPC_GO)]
        yield table


SCENARIO = Scenario(
    "server CPU for gRPC", Plan(rounds=5, seconds=0.5, rows=tuple(_ROWS)), run, by_default=False
)
