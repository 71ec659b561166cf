import json
import re
import socket
import struct
import subprocess
import sys

from harness import FOREVER, SOURCE, wait_until


def test_every_byte_level_case_passes(start):
    cases = SOURCE / "tests/cases"
    command = [
        sys.executable,
        cases / "http1_check.py",
        "--port",
        str(start("--demo").port),
        cases / "http1_cases.json",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_hang_up_ends_the_handler_and_counts_as_499(demo):
    (client,) = demo.start_requests(1, f"/demo/sleep?ms={FOREVER}")
    client.close()
    demo.await_metric("weft_http_requests_total", 1, route="/demo/sleep", code="499")
    demo.await_metric("weft_http_requests_in_flight", 0)
    assert demo.metric("weft_context_cancellations_total", cause="client_gone") == 1


def test_a_client_that_shuts_only_its_write_side_gets_its_answer(demo):
    client = demo.connect().send("/demo/block?ms=100")
    client.socket.shutdown(socket.SHUT_WR)
    assert client.answer().json() == {"interrupted": False}


def test_a_reset_in_the_middle_of_an_answer_harms_nobody(demo):
    client = demo.connect().send("/echo", "POST", bytes(8 << 20))
    assert client.socket.recv(12) == b"HTTP/1.1 200"
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()
    demo.await_metric("weft_http_connections", 0)
    assert demo.get("/plaintext").status == 200


def test_a_connection_closed_before_its_first_byte_is_no_error(demo):
    for _ in range(20):
        demo.connect().close()
    assert demo.get("/plaintext").status == 200
    demo.await_metric("weft_http_connections", 0)
    demo.await_metric("weft_http_requests_total", 1)
    demo.signal()
    demo.wait()
    assert not demo.lines("level=(warn|error)")


def test_the_idle_timeout_closes_idle_connections_but_spares_a_request_that_has_begun(start):
    server = start("--idle-timeout=1s", "--header-timeout=60s")
    begun, idle = server.connect(), server.connect()
    begun.socket.sendall(b"GET /plaintext HTTP/1.1\r\nHost: a\r\n\r\nGET /plain")
    assert begun.answer().status == idle.get("/plaintext").status == 200
    assert idle.ends()  # So the earlier connection's idle timeout has passed too.
    begun.socket.sendall(b"text HTTP/1.1\r\nHost: a\r\n\r\n")
    assert begun.answer().status == 200


def test_a_slow_head_gets_408(start):
    client = start("--header-timeout=300ms").connect()
    client.socket.sendall(b"GET / HTTP/1.1\r\n")
    assert client.answer().status == 408


def test_size_limits_follow_their_flags(start):
    server = start("--demo", "--max-body-size=1KiB", "--max-header-size=1KiB")
    assert server.connect().send("/echo", "PUT", bytes(1024)).answer().body == bytes(1024)
    assert server.connect().send("/echo", "PUT", bytes(1025)).answer().status == 413
    assert server.get("/" + "a" * 2000).status == 414


def test_a_body_limit_of_off_takes_any_body(start):
    server, body = start("--demo", "--max-body-size=off"), bytes(9 << 20)
    assert server.connect().send("/echo", "PUT", body).answer().body == body

    # The largest length that can be stated must not wrap around to an empty body.
    client = server.connect()
    client.socket.sendall(f"PUT /echo HTTP/1.1\r\nHost: a\r\nContent-Length: {2**64 - 1}\r\n\r\nx".encode())
    client.socket.shutdown(socket.SHUT_WR)
    assert client.answer().status == 400


def test_a_body_limit_of_zero_takes_no_body_and_says_so(start):
    server = start("--demo", "--max-body-size=0")
    assert server.connect().send("/echo", "PUT", b"x").answer().status == 413
    assert server.lines("level=warn.*max_body_size.*'off'")


def test_a_young_connection_stays_open(start):
    client = start("--max-connection-age=1h").connect()
    assert [client.get("/plaintext").headers["Connection"] for _ in range(3)] == [None] * 3


def test_an_old_connection_is_asked_to_close(start):
    client = start("--max-connection-age=50ms").connect()
    wait_until(lambda: client.get("/plaintext").headers["Connection"] == "close", "the connection to age")
    assert client.ends()


def test_the_access_log_has_a_line_for_a_request(start):
    server = start("--access-log", "--log-format=json")
    for target, route, status in [("/json?a", "/json", 200), ("/missing", "unmatched", 404)]:
        client = server.connect()
        body = client.get(target).body
        line = json.loads(server.await_line(re.escape(target)))
        wanted = {"method": "GET", "target": target, "route": route, "status": status, "bytes": len(body)}
        assert {name: line[name] for name in wanted} == wanted
        assert line["peer"] == "{}:{}".format(*client.socket.getsockname())
