"""TLS, with real clients. E2E_FULL_SIZE=1 swaps the certificate ten times."""

import os
import re
import signal
import socket
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from certificates import MountedSecret, Pair, SecureConnection
from harness import HOST, PATIENCE, Connection, positive, run, unsanitized
from test_resources import traced

SWAPS = 10 if os.environ.get("E2E_FULL_SIZE") else 3
HANDSHAKES = "weft_tls_handshakes_total"
RELOADS = "weft_tls_certificate_reloads_total"
EXPIRY = "weft_tls_certificate_expiry_timestamp_seconds"
DAY = 86400


@pytest.fixture
def connect(authority):
    context = authority.client_context()
    return lambda server, session=None: SecureConnection(server.port, context, session)


@pytest.fixture
def server(start, pair):
    return start("--demo", "--procs=1", *pair.flags)


def output_of(*command, send: bytes = b"") -> bytes:
    return subprocess.run(command, input=send, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_curl_echoes_a_large_body_under_an_rsa_chain(start, authority, version):
    server, body = start("--demo", *authority.issue(key="rsa:2048").flags), os.urandom(3 << 20)
    curl = ["curl", "-sSf", "--noproxy", "*", f"--http{version}", "--cacert", authority.ca_file]
    curl += ["-w", "%{http_version}", "--data-binary", "@-", f"https://{HOST}:{server.port}/echo"]
    assert output_of(*curl, send=body) == body + version.encode()


def test_h2load_is_served_over_http2(server):
    report = output_of("h2load", "-n2000", "-c4", "-m16", f"https://{HOST}:{server.port}/plaintext").decode()
    assert "Application protocol: h2" in report and "2000 2xx" in report, report


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_s_client_verifies_negotiates_and_resumes(server, authority, tmp_path, version):
    command = ["openssl", "s_client", "-connect", f"{HOST}:{server.port}", f"-tls{version.replace('.', '_')}"]
    command += ["-CAfile", authority.ca_file, "-verify_return_error", "-alpn", "other,http/1.1", "-ign_eof"]
    request = b"GET /plaintext HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n"
    for flag, outcome in (("-sess_out", "New"), ("-sess_in", "Reused")):
        output = output_of(*command, flag, tmp_path / "session", send=request).decode(errors="replace")
        assert f"{outcome}, TLSv{version}" in output
        assert "ALPN protocol: http/1.1" in output and "Hello, World!" in output
    assert [server.metric(HANDSHAKES, result=each) for each in ("full", "resumed", "failed")] == [1, 1, 0]


def test_tls_1_1_is_refused(server):
    command = ["openssl", "s_client", "-connect", f"{HOST}:{server.port}", "-tls1_1"]
    command += ["-cipher", "DEFAULT@SECLEVEL=0"]
    result = subprocess.run(command, input="", capture_output=True, text=True, timeout=PATIENCE)
    assert "alert protocol version" in result.stderr


def test_plain_http_is_told_to_use_https(server):
    answer = server.get("/plaintext")
    assert answer.status == 400 and "https" in answer.text


def test_a_bad_pair_is_named_at_start(authority, pair, tmp_path):
    for key, problem in ((authority.issue().key, "is not the key"), (tmp_path / "absent", "No such file")):
        result = run("--listen", f"{HOST}:0", "--admin-listen", f"{HOST}:0", *Pair(pair.cert, key).flags)
        assert result.returncode == 2
        assert str(key) in result.stderr and problem in result.stderr


def test_the_end_of_a_request_inside_openssl_is_served(server, connect):
    # Each is one record, and larger than the server's first read. Nothing follows to wake the poller.
    with connect(server) as client:
        for size in (400, 512, 2048, 9000, 16000):
            assert client.send("/echo", "POST", b"x" * size).answer().body == b"x" * size
        client.socket.sendall(
            b"GET /plaintext HTTP/1.1\r\nHost: test\r\nPadding: 64 bytes in all\r\n\r\n" * 200
        )
        received = b""
        while received.count(b"Hello, World!") < 200:
            piece = client.socket.recv(65536)
            assert piece
            received += piece


def test_a_failed_handshake_ends_no_other_connection(server, connect):
    with connect(server) as bystander:
        for failures in range(1, 6):
            with Connection(server.port) as stranger:
                stranger.socket.sendall(b"\x16\x03\x01\x00\x04\x01\x00\x00\x00")  # An empty ClientHello.
                server.await_metric(HANDSHAKES, failures, result="failed")
            assert bystander.get("/plaintext").status == 200
    server.await_line("TLS handshake failed")
    assert len(server.lines("TLS handshake failed")) < 5


@unsanitized
def test_a_client_that_leaves_raises_no_sigpipe(server, connect, tmp_path):
    body = b"x" * (4 << 20)
    with traced(server, tmp_path / "trace"):  # It shows the signal even if that is ignored.
        for resets in (False, True):
            with connect(server) as client:
                client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
                client.send("/echo", "POST", body)
        server.await_metric("weft_http_connections", 0)
        with connect(server) as client:
            assert client.get("/plaintext").status == 200
    trace = (tmp_path / "trace").read_text()
    assert re.search("EPIPE|ECONNRESET", trace) and "SIGPIPE" not in trace


def test_a_tcp_health_check_is_no_error(server, connect):
    for resets in (False, True) * 5:
        with Connection(server.port) as probe:
            probe.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
    with connect(server) as client:
        assert client.get("/plaintext").status == 200
    server.await_metric("weft_http_connections", 0)
    assert server.metric(HANDSHAKES, result="failed") == 0
    server.signal()
    server.wait()
    assert not server.lines("TLS|level=(warn|error)")


@unsanitized
def test_a_request_is_one_read_and_one_write(server, connect, tmp_path):
    requests = 200
    with connect(server) as client:
        client.get("/plaintext")
        with traced(server, tmp_path / "trace"):
            for _ in range(requests):
                client.get("/plaintext")
    calls = Counter(re.findall(rf"(\w+)\(\d+<TCP:\[[\d.]+:{server.port}->", (tmp_path / "trace").read_text()))
    assert 2 * requests - 1 <= calls.total() <= 2 * requests + 5, calls


@unsanitized
def test_idle_connections_hold_no_buffers(server, connect):
    def resident() -> int:
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) * 1024

    def growth_for_each(count: int, body_size: int) -> float:
        before = resident()
        for _ in range(count):
            clients.append(connect(server))
            clients[-1].send("/echo", "POST", b"x" * body_size).answer()
        server.await_metric("weft_fibers", lambda value: value >= len(clients), state="hibernating")
        return (resident() - before) / count

    clients = []
    growth_for_each(50, 16000)
    # OpenSSL's other state depends on its version. Either of its buffers, once filled, would add 16 KiB.
    assert growth_for_each(100, 16000) < growth_for_each(100, 1) + 6 * 1024
    for client in clients:
        client.close()


def test_swaps_under_load_fail_no_request(start, authority, pair, connect, tmp_path):
    secret = MountedSecret(tmp_path / "secret", pair)
    server = start(*secret.pair.flags, "--max-connection-age=100ms")  # So wrk keeps shaking hands too.
    with connect(server) as client:
        client.get("/plaintext")
        ticket = client.socket.session

    command = ["wrk", "-t1", "-c4", f"-d{PATIENCE * SWAPS}s", f"--timeout={PATIENCE}s"]
    with subprocess.Popen(
        [*command, f"https://{HOST}:{server.port}/plaintext"], stdout=subprocess.PIPE
    ) as wrk:
        try:
            served, days = pair, 1
            for swap in range(SWAPS):
                fresh = authority.issue(days=swap + 2)
                if swap == 1:
                    secret.swap(Pair(fresh.cert, served.key))
                else:
                    secret.swap(fresh)
                    served, days = fresh, swap + 2
                server.await_metric(RELOADS, swap + 1)
                with connect(server) as client:
                    assert client.socket.getpeercert(binary_form=True) == served.leaf
                assert round((server.metric(EXPIRY) - time.time()) / DAY) == days
        finally:
            wrk.send_signal(signal.SIGINT)
        report = wrk.communicate(timeout=PATIENCE)[0].decode()

    assert "Socket errors" not in report and "Non-2xx" not in report, report
    assert int(re.search(r"(\d+) requests in", report)[1]) > 0
    assert server.metric(RELOADS, result="failed") == 1
    assert len(server.lines("old one stays.*is not the key")) == 1
    with connect(server, ticket) as client:
        assert client.socket.session_reused


def test_files_that_go_missing_leave_the_old_pair_serving(start, authority, connect):
    old, new = authority.issue(), authority.issue()
    server, leaf = start(*old.flags), old.leaf
    old.cert.unlink()
    server.await_metric(RELOADS, 1, result="failed")
    with connect(server) as client:
        assert client.socket.getpeercert(binary_form=True) == leaf
    old.key.write_text(new.key.read_text())
    old.cert.write_text(new.cert.read_text())
    server.await_metric(RELOADS, 1, result="ok")
    with connect(server) as client:
        assert client.socket.getpeercert(binary_form=True) == new.leaf


@pytest.mark.parametrize("target", ["/demo/fanout?n=3&ms=1", "/demo/orphan?ms=1"])
def test_the_demos_that_call_their_own_server_do_so_over_tls(server, connect, target):
    with connect(server) as client:
        assert client.get(target).status == 200
    server.await_metric("weft_http_requests_total", positive, route="/demo/sleep", code="200")


def test_the_proxy_calls_only_an_upstream_that_it_trusts(start, server, authority):
    mapping = f"--proxy=/up=https://{HOST}:{server.port}"
    trusting = start(mapping, env={"SSL_CERT_FILE": str(authority.ca_file)})
    body = os.urandom(1 << 20)
    for _ in range(2):
        assert trusting.connect().send("/up/echo", "POST", body).answer().body == body
    assert server.metric(HANDSHAKES) == 1

    wary = start(mapping)
    assert wary.get("/up/plaintext").status == 502
    wary.await_line("certificate is not trusted")
    wary.await_metric("weft_http_client_errors_total", positive, kind="tls")


def test_the_proxy_says_that_a_request_came_over_tls(start, pair, connect):
    with socket.create_server((HOST, 0)) as upstream:
        upstream.settimeout(PATIENCE)
        proxy = start(*pair.flags, f"--proxy=/=http://{HOST}:{upstream.getsockname()[1]}")
        with connect(proxy).send("/"), upstream.accept()[0] as call:
            assert b"X-Forwarded-Proto: https\r\n" in call.recv(65536)


def test_a_bad_preface_after_alpn_chose_http2_is_a_connection_error(server, authority):
    context = authority.client_context()
    context.set_alpn_protocols(["h2"])
    with SecureConnection(server.port, context, None) as client:
        client.socket.sendall(b"INVALID CONNECTION PREFACE\r\n\r\n")
        received = b"".join(iter(lambda: client.socket.recv(4096), b""))
    assert received.endswith(bytes.fromhex("000008 07 00 00000000 00000000 00000001"))  # PROTOCOL_ERROR
