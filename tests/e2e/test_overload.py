"""More than the server can take, and clients that hold on to it."""

import select
import socket

from harness import HOST, PATIENCE, unsanitized, wait_until

REFUSALS = "weft_http_refusals_total"


def test_a_queue_too_long_gets_503s_until_it_has_passed(start):
    server = start("--demo", "--procs=1", "--max-queue-time=20ms")
    clients = [server.connect() for _ in range(100)]
    for client in clients:
        client.send("/demo/cpu?ms=20")
    answers = [client.answer() for client in clients]
    refused = [answer for answer in answers if answer.status != 200]
    assert {(answer.status, answer.headers["Retry-After"]) for answer in refused} == {(503, "1")}
    assert server.metric(REFUSALS, cause="queue_time") == len(refused)
    assert server.admin("/healthz").status == 200
    wait_until(lambda: clients[0].get("/demo/cpu?ms=2").status == 200, "the overload to pass")


def test_a_slow_first_request_gets_no_later_one_refused(start):
    server = start("--demo", "--procs=1", "--max-queue-time=30s")
    assert server.get("/demo/cpu?ms=1000").status == 200
    clients = [server.connect().send("/demo/cpu?ms=1") for _ in range(100)]
    assert {client.answer().status for client in clients} == {200}


@unsanitized
def test_an_upload_that_only_declares_a_large_body_takes_no_room_from_another(start):
    server, size = start("--demo", "--max-memory=100MiB", "--max-body-size=1GiB"), 30 << 20
    head = f"POST /echo HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {size}\r\n\r\n".encode()
    stalled, steady = server.connect(), server.connect()
    stalled.socket.sendall(head + bytes(100_000))
    steady.socket.sendall(head + bytes(size))
    assert len(steady.answer().body) == size
    assert server.get("/plaintext").status == 200
    stalled.socket.close()


def test_a_body_that_drips_gets_408(start):
    server = start("--demo", "--body-timeout=300ms", "--min-body-rate=1KiB")
    client = server.connect()
    client.socket.sendall(f"POST /echo HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: 1000\r\n\r\n".encode())
    for _ in range(999):
        client.socket.sendall(b"x")
        if select.select([client.socket], [], [], 0.02)[0]:
            break
    assert client.answer().status == 408
    server.await_metric(REFUSALS, 1, cause="slow_body")


def test_a_client_that_never_reads_is_cut_off(start):
    server = start("--demo", "--write-timeout=100ms")
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(PATIENCE)
        client.connect((HOST, server.port))
        client.sendall(
            f"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: {8 << 20}\r\n\r\n".encode() + bytes(8 << 20)
        )
        server.await_metric(REFUSALS, 1, cause="slow_reader")
        server.await_metric("weft_http_connections", 0)


def test_each_refusal_is_counted_by_its_cause(start):
    server = start("--header-timeout=200ms", "--max-header-size=1KiB", "--max-body-size=10B")
    requests = {
        "malformed": b"GET /%zz HTTP/1.1\r\nHost: a\r\n\r\n",
        "header_size": b"GET / HTTP/1.1\r\nHost: " + b"a" * 2000,
        "body_size": b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 11\r\n\r\n",
        "slow_header": b"GET / HTTP/1.1\r\n",
    }
    for cause, request in requests.items():
        client = server.connect()
        client.socket.sendall(request)
        assert client.answer().status >= 400
        assert server.metric(REFUSALS, cause=cause) == 1
    assert server.metric(REFUSALS) == len(requests)


def test_the_longest_idle_connection_makes_room(start):
    server = start("--max-connections=1")
    oldest = server.connect()
    oldest.get("/plaintext")
    assert server.get("/plaintext").status == 200
    assert oldest.ends()
    assert server.metric(REFUSALS, cause="connection_limit") >= 1
