"""Several listeners, Unix and inherited sockets, client certificates, and errors on each protocol."""

import hashlib
import json
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from certificates import Authority, SecureConnection
from harness import FOREVER, HOST, PATIENCE, SHOP, WEFT, Connection, Server, run, wait_until


class UnixConnection(Connection):
    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(path))


@pytest.fixture
def path(tmp_path_factory) -> Path:
    """Short enough for a socket, and with capitals, which a setting must keep."""
    return tmp_path_factory.mktemp("s") / "Weft.sock"


def other_port(server: Server) -> int:
    return int(server.await_line("also listening.*127").rpartition(":")[2].strip('"'))


def showing(authority: Authority, pair) -> ssl.SSLContext:
    context = authority.client_context()
    context.load_cert_chain(pair.cert, pair.key)
    return context


def curl(*arguments) -> str:
    command = ["curl", "-sS", "--noproxy", "*", *map(str, arguments)]
    return subprocess.check_output(command, text=True, timeout=PATIENCE)


def test_three_kinds_of_listener_share_metrics_and_one_drain(start, authority, pair, path):
    others = [f"--also-listen=http://{HOST}:0", f"--also-listen=unix:{path}"]
    server = start(
        "--demo", "--shutdown-timeout=0", *pair.flags, f"--tls-client-ca={authority.ca_file}", *others
    )
    with (
        SecureConnection(server.port, showing(authority, pair)) as secure,
        Connection(other_port(server)) as plain,
        UnixConnection(path) as local,
    ):
        for client in (secure, plain, local):
            assert client.get("/plaintext").status == 200
            client.send(f"/demo/sleep?ms={FOREVER}")
        server.await_metric("weft_http_requests_total", 3, route="/plaintext")
        server.await_metric("weft_http_requests_in_flight", 3)
        server.signal()
        assert [client.answer().status for client in (secure, plain, local)] == [503] * 3
    server.wait()
    assert not path.exists()


def test_a_stale_socket_is_replaced_and_no_other_file_is(start, path):
    def refusal() -> str:
        result = run(f"--listen=unix:{path}", f"--admin-listen={HOST}:0")
        assert result.returncode == 1
        return result.stderr

    path.write_text("precious")
    assert "not a socket" in refusal() and path.read_text() == "precious"
    path.unlink()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    start(f"--also-listen=unix:{path}")
    assert "in use" in refusal()
    with UnixConnection(path) as client:
        assert client.get("/plaintext").status == 200


def test_the_admin_listener_and_health_work_on_a_unix_socket(start, path):
    start(f"--admin-listen=unix:{path}")
    assert run("health", f"--admin-listen=unix:{path}").stdout == "ready\n"
    with UnixConnection(path) as client:
        assert client.get("/debug/sched").status == 200


def test_restarts_on_an_inherited_socket_refuse_no_connection():
    stop = threading.Event()
    statuses: list[int] = []

    def visit(port: int) -> None:
        while not stop.is_set():
            with Connection(port) as client:
                statuses.append(client.get("/plaintext").status)

    with socket.create_server((HOST, 0)) as held, ThreadPoolExecutor() as pool:
        flags = [f"--listen=fd:{held.fileno()}", f"--admin-listen={HOST}:0", "--max-queue-time=off"]
        visitors = [pool.submit(visit, held.getsockname()[1]) for _ in range(4)]
        try:
            for is_last in [False] * 10 + [True]:
                with Server([WEFT, *flags], inherited=[held.fileno()]) as server:
                    server.await_start()
                    server.await_metric("weft_http_requests_total", lambda count: count >= 20)
                    if is_last:
                        stop.set()
                        for visitor in visitors:
                            visitor.result()
        finally:
            stop.set()
    assert set(statuses) == {200}


def test_a_successor_on_an_inherited_socket_serves_and_then_takes_the_admin_port():
    with socket.create_server((HOST, 0)) as held, ExitStack() as stack:

        def launch(admin_port: int) -> Server:
            flags = ["--demo", f"--listen=fd:{held.fileno()}", f"--admin-listen={HOST}:{admin_port}"]
            server = stack.enter_context(Server([WEFT, *flags], inherited=[held.fileno()]))
            server.await_start()
            return server

        first = launch(0)
        (slow,) = first.start_requests(1, f"/demo/sleep?ms={FOREVER}")
        first.signal()
        first.await_line("shutting down")
        second = launch(first.admin_port)
        assert second.get("/plaintext").status == 200
        slow.close()
        second.await_line("admin listener is open")
        assert second.admin("/readyz").status == 200

        third = launch(second.admin_port)  # Before its predecessor is told to stop.
        second.signal()
        third.await_line("admin listener is open")
        assert third.admin("/readyz").status == 200


def test_any_other_server_waits_for_the_admin_address_only_if_its_holder_is_shutting_down(start, path):
    admin = f"--admin-listen=unix:{path}"
    first = start(admin, "--shutdown-delay=10m")
    refused = run(f"--listen={HOST}:0", admin)
    assert refused.returncode == 1 and "in use" in refused.stderr

    first.signal()
    first.await_line("shutting down")
    with start(admin) as impatient:  # It can stop while it waits.
        assert impatient.get("/plaintext").status == 200
    second = start(admin)
    first.expect_abandoned_fibers()
    first.signal()
    second.await_line("admin listener is open")
    assert run("health", admin).stdout == "ready\n"


def test_an_inherited_descriptor_must_be_a_listening_stream_socket():
    with socket.socket() as idle, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        for fd, complaint in ((idle.fileno(), "not listening"), (datagrams.fileno(), "stream socket")):
            with Server([WEFT, f"--listen=fd:{fd}", f"--admin-listen={HOST}:0"], inherited=[fd]) as server:
                server.expected_status = 2
                server.wait()
                assert server.lines(complaint)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--also-listen=fd:7"], "inherited no such descriptor"),
        (["--listen=fd:3", "--also-listen=fd:3"], "different sockets"),
        (["--also-listen=:80"], "expected http://HOST:PORT"),
        ([f"--also-listen=https://{HOST}:0"], "needs tls_cert"),
        (["--tls-client-ca=ca.crt"], "needs TLS"),
        (["--listen=unix:"], "from 1 to 107 bytes"),
        (["--trusted-proxies=ingress"], "expected an address or a network"),
        (["--cors-origin=https://app.example/"], "with no path"),
    ],
)
def test_a_bad_value_is_explained(flags, complaint):
    result = run(f"--listen={HOST}:0", f"--admin-listen={HOST}:0", *flags)
    assert result.returncode == 2 and complaint in result.stderr


def test_a_handler_sees_the_client_certificate_on_each_protocol_and_after_resuming(start, authority, pair):
    flags = [*pair.flags, f"--tls-client-ca={authority.ca_file}", f"--also-listen=http://{HOST}:0"]
    server = start(*flags, "--procs=1", program=SHOP)
    own = authority.issue("URI:spiffe://acme/billing,IP:10.1.2.3")
    context = showing(authority, own)
    with SecureConnection(server.port, context) as first:
        text = first.get("/client").text
        session = first.socket.session
    _, subject, name, *rest = text.splitlines()
    assert subject == f"CN={name}" and name.startswith("weft test")
    assert rest == [hashlib.sha256(own.leaf).hexdigest(), "URI:spiffe://acme/billing", "IP:10.1.2.3"]

    with SecureConnection(server.port, context, session) as resumed:
        assert resumed.get("/client").text == text and resumed.socket.session_reused
    files = ["--cacert", authority.ca_file, "--cert", own.cert, "--key", own.key]
    assert curl("--http2", *files, f"https://{HOST}:{server.port}/client") == text
    with Connection(other_port(server)) as plain:
        assert plain.get("/client").text == f"{HOST}\n"


def test_a_client_needs_a_certificate_from_the_present_authorities(start, authority, pair, tmp_path):
    trusted = tmp_path / "clients.crt"
    trusted.write_text(authority.ca_file.read_text())
    server = start(*pair.flags, f"--tls-client-ca={trusted}")
    other = Authority(tmp_path)
    known, stranger = showing(authority, pair), showing(authority, other.issue())

    def visit(context: ssl.SSLContext, session: ssl.SSLSession | None = None) -> ssl.SSLSession:
        with SecureConnection(server.port, context, session) as client:
            assert client.get("/plaintext").status == 200
            return client.socket.session

    ticket = visit(known)
    for context in (authority.client_context(), stranger):
        with pytest.raises(OSError):
            visit(context)

    trusted.write_text(other.ca_file.read_text())
    server.await_metric("weft_tls_certificate_reloads_total", 1, result="ok")
    visit(stranger)
    with pytest.raises(OSError):
        visit(known, ticket)


def test_the_access_log_believes_only_a_trusted_proxy(start, path):
    server = start("--access-log", "--trusted-proxies=unix:", f"--also-listen=unix:{path}", program=SHOP)
    claim = ["-H", "X-Forwarded-For: 192.0.2.7"]
    assert curl(*claim, f"http://{HOST}:{server.port}/client") == f"{HOST}\n"
    assert curl(*claim, "--unix-socket", path, "http://localhost/client") == "192.0.2.7\n"
    assert "peer=unix:" in server.await_line("client=192.0.2.7")


def test_a_second_server_is_counted_even_after_its_end(start, path):
    server = start(f"--annex=unix:{path}", program=SHOP)
    both = server.metric("weft_http_max_connections")
    with UnixConnection(path) as client:
        assert client.get("/").status == server.get("/").status == 200
    server.await_metric("weft_http_requests_total", 2, route="/")
    server.get("/close-annex")
    wait_until(lambda: server.metric("weft_http_max_connections") < both, "the second server to end")
    assert server.metric("weft_http_requests_total", route="/") == 2
    assert server.metric("weft_http_requests_total", route="/metrics") == 0


@pytest.mark.parametrize("protocol", ["--http1.1", "--http2"])
def test_the_servers_own_errors_pass_on_error_and_cors(start, authority, pair, protocol):
    server = start("--access-log", *pair.flags, program=SHOP)

    def ask(target: str, *flags: str) -> str:
        return curl(protocol, "--cacert", authority.ca_file, *flags, f"https://{HOST}:{server.port}{target}")

    ask("/toggle-disk")
    try:
        answers = [
            ask("/api/disk", "-i", "-H", "Origin: https://app.example", "-d", body) for body in ("12", "")
        ]
    finally:
        ask("/toggle-disk")
    for status, answer in zip((413, 504), answers, strict=True):
        head, _, body = answer.partition("\n\n")
        assert "access-control-allow-origin: https://app.example" in head.lower()
        assert "content-type: application/problem+json" in head.lower()
        problem = json.loads(body)
        assert problem["status"] == status
        assert f"status={status}" in server.await_line(f"msg=request .*{problem['request_id']}")


def test_a_programs_setting_cannot_take_the_name_of_one_of_wefts():
    result = run("--help", program=SHOP, env={"SHOP_CLASH": "1"})
    assert result.returncode != 0 and "--cors-origin exists already" in result.stderr
