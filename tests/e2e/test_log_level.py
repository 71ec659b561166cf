"""/debug/log-level reads and changes the level of a running server."""

from harness import HOST, Answer, Connection, Server


def put_level(server: Server, body: str, origin: str = "") -> Answer:
    head = f"PUT /debug/log-level HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(body)}"
    if origin:
        head += f"\r\nOrigin: {origin}"
    with Connection(server.admin_port) as client:
        client.socket.sendall(f"{head}\r\n\r\n{body}".encode())
        return client.answer()


def test_a_change_takes_effect_and_is_logged_at_any_level(start):
    server = start("--access-log")
    assert server.admin("/debug/log-level").text == "info\n"
    earlier = "info"
    for body, level in (("error", "error"), ("WARNING\r\n", "warn"), (" debug\n", "debug"), ("warn", "warn")):
        assert put_level(server, body).text == server.admin("/debug/log-level").text == f"{level}\n"
        server.await_line(f"log level has changed.*from={earlier} to={level}")
        earlier = level
    server.get("/plaintext")
    server.signal()
    server.wait()
    assert not server.lines("/plaintext")


def test_a_bad_level_or_a_foreign_page_changes_nothing(start):
    server = start()
    for body in ("", "loud", "debug\nerror"):
        answer = put_level(server, body)
        assert answer.status == 400 and "debug, info, warn or error" in answer.text
    assert put_level(server, "debug", origin="https://other.example").status == 403
    assert server.admin("/debug/log-level").text == "info\n"


def test_it_is_closed_to_peers_that_may_not_debug(start):
    server = start("--debug-allow=192.0.2.0/24")
    assert server.admin("/debug/log-level").status == put_level(server, "debug").status == 403
