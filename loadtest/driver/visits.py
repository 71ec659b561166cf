"""What clients do to a server during a soak. Each visit opens and closes its own connections, and checks
every answer that it waits for."""

import gzip
import http.client
import json
import random
import ssl
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from . import answers, client, grpc
from .assets import FILES
from .errors import BenchmarkError
from .http2 import Http2
from .websocket import WebSocket

_LONG_WAIT = "/demo/sleep?ms=600000"
_BODIES = {
    "/plaintext": answers.HELLO,
    "/json": answers.FIXED["/json"][1],
    "/upstream/plaintext": answers.HELLO,
    "/files/4k.bin": FILES["4k.bin"],
}


@dataclass(frozen=True)
class Door:
    """How to reach a server. Both contexts are None for one without TLS."""

    port: int
    tls: ssl.SSLContext | None = None
    tls_for_http2: ssl.SSLContext | None = None


Visit = Callable[[Door], int]  # Returns how many answers it checked.


def http1(door: Door) -> int:
    targets = random.choices(list(_BODIES), k=30)
    with closing(client.Connection(door.port, door.tls)) as connection:
        for target in targets:
            answers.check_body(target, connection.ask(target).body, _BODIES[target])
    return len(targets)


def large_bodies(door: Door) -> int:
    body = random.randbytes(random.randrange(2**19))
    with closing(client.Connection(door.port, door.tls)) as connection:
        for target in ("/echo", "/upstream/echo"):
            answers.check_body(target, connection.ask(target, body).body, body)
        answers.check_body("a large file", connection.ask("/files/1m.bin").body, FILES["1m.bin"])
    return 3


def pipelined(door: Door) -> int:
    bodies = [random.randbytes(random.randrange(200)) for _ in range(16)]
    head = f"POST /echo HTTP/1.1\r\nHost: {client.HOST}\r\nContent-Length: %d\r\n\r\n".encode()
    with client.connect(door.port, door.tls) as connection, connection.makefile("rb") as responses:
        connection.sendall(b"".join(head % len(body) + body for body in bodies))
        for body in bodies:
            answers.check_body("a pipelined status", responses.readline(), b"HTTP/1.1 200 OK\r\n")
            length = int(http.client.parse_headers(responses)["Content-Length"])
            answers.check_body("a pipelined echo", responses.read(length), body)
    return len(bodies)


def http2(door: Door) -> int:
    with closing(Http2(door.port, door.tls_for_http2)) as connection:
        unwanted = connection.send(_LONG_WAIT)
        connection.send(_LONG_WAIT)  # Still waiting at the hang-up.
        expected = {
            connection.send(target): _BODIES[target] for target in random.choices(list(_BODIES), k=12)
        }
        connection.cancel(unwanted)
        for body in (random.randbytes(random.randrange(1, 2**14)) for _ in range(3)):
            expected[connection.send("/echo", body)] = body
        expected[connection.send("/files/1m.bin")] = FILES["1m.bin"]
        for stream, body in expected.items():
            answers.check_body(f"HTTP/2 stream {stream}", connection.receive(stream), body)
    return len(expected)


def websocket(door: Door) -> int:
    with closing(WebSocket(door.port, "/demo/ws", door.tls)) as socket:
        for _ in range(10):
            socket.expect_echo(random.randbytes(random.randrange(20_000)))
        news = _publish(door)
        while socket.receive() != news:  # Others publish too.
            continue
        if random.getrandbits(1):
            socket.say_goodbye()
    return 11


def events(door: Door) -> int:
    with client.connect(door.port, door.tls) as connection, http.client.HTTPResponse(connection) as stream:
        connection.sendall(f"GET /demo/events HTTP/1.1\r\nHost: {client.HOST}\r\n\r\n".encode())
        stream.begin()
        if b"data: %s\n" % _publish(door) not in stream:
            raise BenchmarkError("an event stream ended without the event")
    return 1


def hang_up(door: Door) -> int:
    host = f"HTTP/1.1\r\nHost: {client.HOST}\r\n"
    waits = [_LONG_WAIT, f"/upstream{_LONG_WAIT}", "/demo/spawn?n=50&ms=600000", "/files/1m.bin"]
    if not door.tls:
        waits += ["/demo/fanout?n=3&ms=600000", "/demo/orphan?ms=600000"]
    beginnings = ["", "GET /plain", f"POST /echo {host}Content-Length: 100000\r\n\r\nsome"]
    with client.connect(door.port, door.tls) as connection:
        connection.sendall(
            random.choice([*beginnings, *(f"GET {wait} {host}\r\n" for wait in waits)]).encode()
        )
        time.sleep(random.random() * 0.03)
    return 0


def fibers(door: Door) -> int:
    count = random.randrange(1, 300)
    return _expect_field(door, f"/demo/spawn?n={count}&ms=5", "finished", count)


def compressed(door: Door) -> int:
    with closing(client.Connection(door.port, door.tls)) as connection:
        answer = connection.ask("/files/8k.txt", fields="Accept-Encoding: gzip\r\n")
    answers.check_body("a compressed file", gzip.decompress(answer.body), FILES["8k.txt"])
    return 1


def traced(door: Door) -> int:
    with closing(client.Connection(door.port, door.tls)) as connection:
        for _ in range(10):
            parent = f"traceparent: 00-{random.randbytes(16).hex()}-{random.randbytes(8).hex()}-01\r\n"
            answer = connection.ask("/upstream/plaintext", fields=parent)
            answers.check_body("a traced call", answer.body, answers.HELLO)
    return 10


def new_tenant(door: Door) -> int:
    return _expect_field(door, f"/demo/tenant?name={random.randbytes(8).hex()}&ms=1", "cpu_ms", 1)


def hog(door: Door) -> int:
    """Long enough to be preempted, and two of them, so that one is."""
    with closing(client.Connection(door.port, door.tls)) as other:
        other.send("/demo/cpu?ms=25")
        _expect_field(door, "/demo/cpu?ms=25", "cpu_ms", 25)
        other.receive()
    return 2


def blocking(door: Door) -> int:
    with client.crowd(door.port, 8, tls=door.tls) as blockers:
        blockers.send("/demo/block?ms=100")
        reports = [json.loads(answer.body)["interrupted"] for answer in blockers.receive(10)]
    if reports != [False] * 8:
        raise BenchmarkError(f"asked whether they were interrupted, 8 blocking calls said {reports}")
    return len(reports)


def transfer(door: Door) -> int:
    with closing(client.Connection(door.port, door.tls)) as connection:
        connection.ask("/move")
        answers.check_body("the sum of all rows", connection.ask("/sum").body, b"0")
        answers.check_body("a cached value", connection.ask("/cached").body, answers.HELLO)
    return 2


def typed_rows(door: Door) -> int:
    keys = random.sample(range(1, 10_001), 5)
    return sum(_expect_field(door, f"/rows/{key}", "id", key) for key in keys)


def grpc_calls(door: Door) -> int:
    with closing(Http2(door.port, door.tls_for_http2)) as connection:
        unwanted, *_ = (
            connection.send("/bank.Bank/Slow", grpc.message(b"600"), grpc.FIELDS) for _ in range(2)
        )
        texts = (random.randbytes(random.randrange(1, 500)).hex().encode() for _ in range(40))
        bodies = [b"".join(grpc.message(next(texts)) for _ in range(5)) for _ in range(8)]
        expected = {connection.send("/bank.Bank/Relay", body, grpc.FIELDS): body for body in bodies}
        connection.cancel(unwanted)
        for stream, body in expected.items():
            answers.check_body("a gRPC stream", connection.receive(stream), body)
    return len(expected)


def hang_up_on_query(door: Door) -> int:
    with closing(client.Connection(door.port, door.tls)) as connection:
        connection.send(random.choice(["/slow/600", "/move", "/twenty", "/cached"]))
        time.sleep(random.random() * 0.005)
    return 0


def _publish(door: Door) -> bytes:
    news = random.randbytes(8).hex().encode()
    client.post(door.port, "/demo/events", news, door.tls)
    return news


def _expect_field(door: Door, target: str, field: str, value: int) -> int:
    if json.loads(body := client.get(door.port, target, door.tls).body)[field] != value:
        raise BenchmarkError(f"{target} answered {body!r}")
    return 1


# For the program weft, with how often to choose each.
WEIGHTS: dict[Visit, int] = {
    http1: 8,
    large_bodies: 2,
    pipelined: 4,
    http2: 6,
    websocket: 4,
    events: 4,
    hang_up: 10,
    fibers: 2,
    compressed: 2,
    traced: 2,
    new_tenant: 4,
    hog: 1,
    blocking: 1,
}
# For loadtest/bank.cc.
BANK_WEIGHTS: dict[Visit, int] = {transfer: 2, typed_rows: 2, grpc_calls: 2, hang_up_on_query: 3}
