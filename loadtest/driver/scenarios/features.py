"""Server CPU for each of the library's features, on a small and a large input, beside Go's."""

import gzip
import json
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import urlencode

from .. import answers, client, contest
from ..bench import Bench, Plan, Scenario, two_cores
from ..loads import Streams
from ..peers import NET_HTTP, go_with_packages
from ..report import Table
from ..servers import Instance, serving


@dataclass(frozen=True)
class _Row:
    """{upstream} in the target or a flag is the URL of another server."""

    title: str
    target: str
    answer: bytes
    body: bytes | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    share: float = 1  # Of Go's CPU, that weft may use.


def _order(lines: int) -> bytes:
    draw = random.Random(lines)
    items = [
        {
            "product": f"item {draw.randrange(10**6)}",
            "count": draw.randrange(99),
            "price": draw.randrange(99) + 0.5,
        }
        for _ in range(lines)
    ]
    return json.dumps({"customer": 1, "lines": items}, separators=(",", ":")).encode()


def _json(lines: int) -> _Row:
    order, fields = _order(lines), {"Content-Type": "application/json"}
    return _Row(f"A struct from and to {len(order):,} B of JSON", "/orders", order, order, fields, share=0.5)


def _gzip(lines: int) -> _Row:
    text = _order(lines)
    return _Row(f"gzip of {len(text):,} B", "/compressed/echo", text, text, {"Accept-Encoding": "gzip"})


def _multipart(parts: int, size: int) -> _Row:
    boundary = "----FormBoundary7MA4YWxkTrZu0gW"
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'.encode()
    body = (head + random.Random(size).randbytes(size) + b"\r\n") * parts + f"--{boundary}--\r\n".encode()
    fields = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
    return _Row(
        f"An upload of {parts} parts of {size:,} B", "/multipart", b"%d" % (parts * size), body, fields
    )


def _form(count: int) -> _Row:
    others = [(f"field{number}", f"Zoë & {number}") for number in range(count - 3)]
    pairs = [("first", "a b"), *others[::2], ("middle", "é"), *others[1::2], ("last", "z")]
    fields = {"Content-Type": "application/x-www-form-urlencoded"}
    return _Row(
        f"Three of a form's {count:,} fields", "/form", "a béz".encode(), urlencode(pairs).encode(), fields
    )


def _call(kilobytes: int) -> _Row:
    target = f"/call?url={{upstream}}/whole/{kilobytes}"
    return _Row(f"A client call for {kilobytes:,} KB", target, b"%d000" % kilobytes)


def _response(title: str, route: str, kilobytes: int, *flags: str) -> _Row:
    return _Row(title, f"/{route}/{kilobytes}", b"x" * 1000 * kilobytes, flags=flags)


# Each is made when it is run, since some are large.
_ROWS: dict[str, Callable[[], _Row]] = {
    "struct": lambda: _json(4),
    "struct-medium": lambda: _json(400),
    "struct-large": lambda: _json(40_000),
    "gzip": lambda: _gzip(40),
    "gzip-large": lambda: _gzip(20_000),
    "multipart": lambda: _multipart(5, 100),
    "multipart-large": lambda: _multipart(2, 2_000_000),
    "form": lambda: _form(6),
    "form-large": lambda: _form(2000),
    "client": lambda: _call(1),
    "client-large": lambda: _call(1000),
    "access-log": lambda: _response("A response with an access log", "whole", 1, "--access-log"),
    "spans": lambda: _response("A response with a span", "whole", 1, "--otlp-endpoint", "{upstream}"),
    "response": lambda: _response("A response of 100 KB", "whole", 100),
    "response-large": lambda: _response("A response of 10 MB", "whole", 10_000),
    "pieces": lambda: _response("A response of 1 MB, written 1 KB at a time", "pieces", 1000),
}


def _check(row: _Row, server: Instance) -> None:
    with closing(client.Connection(server.port)) as connection:
        answer = connection.ask(row.target, row.body, "".join(f"{n}: {v}\r\n" for n, v in row.fields.items()))
    body = gzip.decompress(answer.body) if "Accept-Encoding" in row.fields else answer.body
    answers.check_body(f"{server.name}'s {row.target}", body, row.answer)


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    servers = bench.weft_apps("features")
    if NET_HTTP in bench.peer_names:
        servers.append(go_with_packages(NET_HTTP, "peers/features.go", "golang-opentelemetry-otel-dev"))
    bench.versions |= {server.name: server.version for server in servers}
    with serving(servers[0], procs=1, core=two_cores()[1]) as upstream:
        url = upstream.url("")
        for name in plan.rows:
            row = _ROWS[name]()
            row = replace(row, target=row.target.format(upstream=url))
            load = Streams(row.target, connections=16, streams=1, options=["--h1"], first_rate=200)
            if row.body:
                load = load.posting(bench.scratch / name, row.body, row.fields)
            flags = tuple(flag.format(upstream=url) for flag in row.flags)
            entrants = [contest.Entrant(replace(server, flags=flags)) for server in servers]
            rounds = contest.interleave(name, entrants, load, plan, partial(_check, row))
            table = contest.tabulate(row.title, name, [server.name for server in servers], rounds)
            table.targets.append(contest.within(table, row.share, NET_HTTP))
            yield table


SCENARIO = Scenario(
    "server CPU for each feature", Plan(rounds=5, seconds=0.3, rows=tuple(_ROWS)), run, by_default=False
)
