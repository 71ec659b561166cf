"""A tunnel passes each side's half-close on, and loses nothing that was sent before it."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from harness import HOST, PATIENCE
from test_proxy_protocol import HANDSHAKE, SWITCH

PAYLOAD = bytes(range(250)) * 2000


def read_to_end(end: socket.socket) -> bytes:
    return b"".join(iter(lambda: end.recv(65536), b""))


def skip_head(end: socket.socket) -> None:
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = end.recv(1)
        assert byte
        head += byte


def half_close(end: socket.socket) -> None:
    socket.socket.shutdown(end, socket.SHUT_WR)  # An SSLSocket's own would stop decrypting.


@pytest.fixture(params=["http", "https"])
def open_tunnel(request, start, authority, pair):
    """Gives the proxy, and the two ends of a tunnel through it."""
    is_secure = request.param == "https"

    def begin(*flags):
        listener = stack.enter_context(socket.create_server((HOST, 0)))
        listener.settimeout(PATIENCE)
        mapping = f"--proxy=/api={request.param}://{HOST}:{listener.getsockname()[1]}"
        proxy = start(
            mapping, *flags, *(pair.flags if is_secure else []), env={"SSL_CERT_FILE": str(authority.ca_file)}
        )
        client = proxy.connect().socket
        if is_secure:
            client = stack.enter_context(authority.client_context().wrap_socket(client, server_hostname=HOST))
        client.sendall(HANDSHAKE)
        upstream = stack.enter_context(listener.accept()[0])
        upstream.settimeout(PATIENCE)
        if is_secure:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pair.cert, pair.key)
            # Otherwise OpenSSL answers a close with an alert, which a half-closed socket cannot send.
            context.options |= ssl.OP_IGNORE_UNEXPECTED_EOF
            upstream = stack.enter_context(context.wrap_socket(upstream, server_side=True))
        skip_head(upstream)
        upstream.sendall(SWITCH)
        skip_head(client)
        return proxy, {"client": client, "upstream": upstream}

    with ExitStack() as stack:
        yield begin


@pytest.mark.parametrize("first", ["client", "upstream"])
def test_each_direction_ends_by_itself(open_tunnel, first):
    proxy, ends = open_tunnel()
    early, (late,) = ends.pop(first), ends.values()

    def send(end: socket.socket) -> None:
        end.sendall(PAYLOAD)
        half_close(end)

    with ThreadPoolExecutor() as threads:
        for sender, receiver in [(early, late), (late, early)]:
            sent = threads.submit(send, sender)
            assert read_to_end(receiver) == PAYLOAD
            sent.result()
    proxy.await_metric("weft_http_requests_total", 1)


@pytest.mark.parametrize("first", ["client", "upstream"])
def test_a_late_reader_that_has_written_gets_everything(open_tunnel, first):
    _, ends = open_tunnel()
    early, (late,) = ends.pop(first), ends.values()
    early.sendall(PAYLOAD)  # The buffers of four sockets hold it.
    half_close(early)
    for byte in (b"a", b"b", b"c"):
        late.sendall(byte)
        assert early.recv(1) == byte
    assert read_to_end(late) == PAYLOAD


def test_a_half_closed_tunnel_ends_when_it_stays_silent(open_tunnel):
    proxy, ends = open_tunnel("--proxy-timeout=1s")
    half_close(ends["upstream"])
    assert read_to_end(ends["client"]) == read_to_end(ends["upstream"]) == b""
    proxy.await_metric("weft_http_requests_total", 1)
