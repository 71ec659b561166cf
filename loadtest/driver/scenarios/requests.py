"""Server CPU for each kind of request, beside the peers that can do the same work."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from .. import answers, client, contest, h2load, peers
from ..assets import FILES
from ..bench import Bench, Plan, Scenario, two_cores
from ..errors import UnavailableError
from ..http2 import Http2
from ..loads import Bursts, Handshakes, Load, Steady, Streams
from ..peers import EPOLL, FASTHTTP, HYPER, NET_HTTP, NGINX
from ..report import Table
from ..servers import Instance, Offer, Server, serving
from ..targets import Target

_PROGRAMMABLE = (NET_HTTP, FASTHTTP, HYPER)
_REAL = (*_PROGRAMMABLE, NGINX)
_DEPTH = 16
_ECHO = random.Random(0).randbytes(64 * 1024)


@dataclass(frozen=True)
class _Row:
    title: str
    load: Load
    peers: Sequence[str]
    targets: Callable[[Table], list[Target]]
    check: Callable[[Bench, Instance], None] = lambda _bench, _server: None  # /plaintext always is.
    offer: Callable[[Bench, ExitStack], Offer] = lambda _bench, _stack: Offer()
    wefts: Callable[[Bench], list[Server]] = lambda bench: bench.wefts


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    for name in plan.rows:
        try:
            yield _measure(bench, plan, name, _ROWS[name])
        except UnavailableError as reason:
            bench.skip(f"the row {name}", reason)


def _measure(bench: Bench, plan: Plan, name: str, row: _Row) -> Table:
    if isinstance(row.load, Handshakes | Streams):
        bench.versions["h2load"] = h2load.version()
    servers = [*row.wefts(bench), *bench.peers(*row.peers)]
    with ExitStack() as stack:
        offer = row.offer(bench, stack)
        entrants = [contest.Entrant(server.offering(offer)) for server in servers]
        rounds = contest.interleave(name, entrants, row.load, plan, partial(row.check, bench))
    table = contest.tabulate(row.title, name, [server.name for server in servers], rounds)
    table.targets += row.targets(table)
    return table


def _within(factor: float, *rivals: str) -> Callable[[Table], list[Target]]:
    return lambda table: [contest.within(table, factor, rival) for rival in rivals]


def _tls(bench: Bench, _: ExitStack) -> Offer:
    return Offer(certificate=bench.certificate)


def _upstream(_: Bench, stack: ExitStack) -> Offer:
    # The cheapest there is, since it shares wrk's core.
    return Offer(upstream=stack.enter_context(serving(peers.epoll(), core=two_cores()[1])).port)


def _check_routes(_: Bench, server: Instance) -> None:
    for name in (f"resource{number}" for number in range(100)):
        answer = client.get(server.port, f"/api/v1/{name}/12345")
        answers.check(f"{server.name}'s {name}", answer, "text/plain", name.encode())


def _check_echo(_: Bench, server: Instance) -> None:
    answers.check(f"{server.name}'s /echo", client.post(server.port, "/echo", _ECHO), answers.BYTES, _ECHO)


def _check_http2(bench: Bench, server: Instance) -> None:
    with closing(Http2(server.port, bench.certificate.trust("h2"))) as connection:
        body = connection.receive(connection.send("/plaintext"))
    answers.check_body(f"{server.name}'s /plaintext over HTTP/2", body, answers.HELLO)


def _check_proxy(_: Bench, server: Instance) -> None:
    answer = client.get(server.port, "/upstream/plaintext")
    answers.check(f"{server.name}'s proxy", answer, "text/plain", answers.HELLO)


def _static(file: str, size: str) -> _Row:
    def check(_: Bench, server: Instance) -> None:
        answer = client.get(server.port, f"/files/{file}")
        answers.check(f"{server.name}'s {file}", answer, answers.BYTES, FILES[file])

    return _Row(
        f"A static file of {size}",
        Steady(f"/files/{file}"),
        [NGINX],
        _within(1, NGINX),
        check,
        lambda bench, _: Offer(files=bench.files),
    )


_ROWS = {
    "pipelined": _Row(
        f"/plaintext, pipelined {_DEPTH} deep",
        Steady("/plaintext", script=["pipelined.lua", str(_DEPTH)], depth=_DEPTH),
        [*_REAL, EPOLL],
        lambda table: [
            contest.better(table, 12, NET_HTTP),
            contest.better(table, 1.2, FASTHTTP),
            contest.better(table, 1.2, HYPER),
        ],
    ),
    "json": _Row("/json, serialised each time", Steady("/json"), _PROGRAMMABLE, _within(1, *_PROGRAMMABLE)),
    "routes": _Row(
        "Browser-sized headers, over 100 routes",
        Steady("/", script=["browser.lua"]),
        _REAL,
        _within(1, *_REAL),
        _check_routes,
        lambda _bench, _stack: Offer(routes=100),
        lambda bench: bench.weft_apps("many_routes"),
    ),
    "echo": _Row(
        "An echo of 64 KiB",
        Bursts("/echo", script=["post.lua", str(len(_ECHO))]),
        _PROGRAMMABLE,
        _within(1, *_PROGRAMMABLE),
        _check_echo,
    ),
    "connect": _Row(
        "A new connection for each request",
        Bursts("/plaintext?close", header="Connection: close"),  # Only hyper needs the query.
        _REAL,
        _within(1, *_REAL),
    ),
    "tls": _Row(
        "/plaintext over TLS 1.3", Steady("/plaintext"), [NET_HTTP, NGINX], _within(1, NGINX), offer=_tls
    ),
    "handshake": _Row(
        "A full TLS 1.3 handshake for each request",
        Handshakes("/plaintext"),
        [NET_HTTP, NGINX],
        _within(1, NGINX),
        offer=_tls,
    ),
    "http2": _Row(
        f"/plaintext over HTTP/2 and TLS, on {Streams.connections} connections of {Streams.streams} streams",
        Streams("/plaintext"),
        [NET_HTTP, NGINX],
        lambda table: [contest.better(table, 4, NET_HTTP), contest.within(table, 1, NGINX)],
        _check_http2,
        _tls,
    ),
    "static": _static("4k.bin", "4 KiB"),
    "static-large": _static("1m.bin", "1 MiB"),
    "proxy": _Row(
        "/plaintext through the proxy",
        Steady("/upstream/plaintext"),
        [NGINX],
        _within(1, NGINX),
        _check_proxy,
        _upstream,
    ),
}

SCENARIO = Scenario(
    "server CPU for other kinds of request", Plan(rounds=8, seconds=0.3, rows=tuple(_ROWS)), run
)
