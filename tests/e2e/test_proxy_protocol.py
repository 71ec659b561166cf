"""What --proxy does with redirects, upgrades, interim responses, trailers and silence."""

import queue
import socket

import pytest
from harness import HOST, PATIENCE
from upstream import OK, Ask, Upstream, over_http1, over_http2, read_head

over_each = pytest.mark.parametrize("send", [over_http1, over_http2])

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
SWITCH = b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: upgrade\r\nX-Kept: 1\r\n\r\n"
HANDSHAKE = b"GET /api/ws HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"


@pytest.fixture
def upstream():
    with Upstream() as made:
        yield made


@pytest.fixture
def start_proxy(start, upstream):
    return lambda *flags: start(f"--proxy=/api={upstream.url}/v1", "--shutdown-timeout=1h", *flags)


@pytest.fixture
def proxy(start_proxy):
    return start_proxy()


def test_redirects_to_the_upstream_become_public(start, upstream):
    proxy = start(f"--proxy=/api={upstream.url}/v1", f"--proxy=/={upstream.url}")
    for target, name, given, wanted in [
        ("/api", "location", "URL/v1/login?next=%2F", "/api/login?next=%2F"),
        ("/api", "location", "URL/v1", "/api"),
        ("/api", "refresh", "5; url=URL/v1/login", "5; url=/api/login"),
        ("/api", "location", "URL/v10", "URL/v10"),
        ("/api", "location", "URL0/v1/login", "URL0/v1/login"),
        ("/api", "location", "login", "login"),
        ("/", "location", "URL?a", "/?a"),
        ("/", "location", "URL//other.test", "/.//other.test"),
    ]:
        upstream.answer = (
            f"HTTP/1.1 302 Found\r\n{name}: {given.replace('URL', upstream.url)}\r\n\r\n".encode()
        )
        assert over_http1(proxy.port, Ask(target)).values(name) == [wanted.replace("URL", upstream.url)]


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ([], ["UPSTREAM", "http", "shop.test"]),
        (["--proxy-keep-host"], ["shop.test", "http", "shop.test"]),
        (["--proxy-keep-host", f"--trusted-proxies={HOST}"], ["shop.test", "https", "shop.test"]),
        (["--proxy-keep-host", "--trust-forwarded-host"], ["shop.test", "http", "shop.test"]),
        (
            ["--proxy-keep-host", f"--trusted-proxies={HOST}", "--trust-forwarded-host"],
            ["www.test", "https", "www.test"],
        ),
    ],
)
def test_the_public_host_and_scheme_are_believed_only_from_trusted_proxies(
    start_proxy, upstream, flags, wanted
):
    claims = [("x-forwarded-proto", "https"), ("x-forwarded-host", "www.test")]
    assert over_http1(start_proxy(*flags).port, Ask("/api", headers=claims)).status == 200
    seen = [upstream.requests[0].values(name) for name in ("host", "x-forwarded-proto", "x-forwarded-host")]
    assert seen == [[each.replace("UPSTREAM", upstream.url.removeprefix("http://"))] for each in wanted]


@over_each
@pytest.mark.parametrize("is_trusted", [False, True])
def test_only_a_trusted_peer_may_describe_earlier_hops(start_proxy, upstream, send, is_trusted):
    names = ["x-forwarded-for", "x-forwarded-port", "x-forwarded-prefix", "x-real-ip", "forwarded"]
    proxy = start_proxy(*([f"--trusted-proxies={HOST}"] if is_trusted else []))
    send(proxy.port, Ask("/api", headers=[(name, "192.0.2.1") for name in names]))
    wanted = [[f"192.0.2.1, {HOST}"], *[["192.0.2.1"]] * 3, []] if is_trusted else [[HOST], [], [], [], []]
    assert [upstream.requests[0].values(name) for name in names] == wanted


@over_each
def test_a_name_that_cgi_would_mistake_for_another_is_dropped(start_proxy, upstream, send):
    headers = [(name, "sent") for name in ("x_user", "x.user", "x_forwarded_for", "proxy", "x-kept2")]
    send(start_proxy(f"--trusted-proxies={HOST}").port, Ask("/api", headers=headers))
    assert [name for name, value in upstream.requests[0].headers if value == "sent"] == ["x-kept2"]


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ([], {"allow-origin": "*", "allow-credentials": "true"}),
        (["--cors-origin=https://a.test"], {"allow-origin": "https://a.test"}),
        (["--cors-origin=https://b.test"], {}),
    ],
)
def test_a_cors_policy_replaces_the_upstreams(start_proxy, upstream, flags, wanted):
    upstream.answer = OK.replace(
        b"\r\n", b"\r\nAccess-Control-Allow-Origin: *\r\nACCESS-CONTROL-Allow-Credentials: true\r\n", 1
    )
    response = over_http1(start_proxy(*flags).port, Ask("/api", headers=[("origin", "https://a.test")]))
    seen = [each for each in response.headers if each[0].startswith("access-control-")]
    assert seen == [(f"access-control-{name}", value) for name, value in wanted.items()]


@over_each
def test_a_get_goes_in_chunks_only_if_it_has_a_body(proxy, upstream, send):
    for parts in ([], [b"ab", b"c"]):
        assert send(proxy.port, Ask("/api", body=parts)).body == b"ok"
        request = upstream.requests[-1]
        assert (request.body, bool(request.values("transfer-encoding"))) == (b"".join(parts), bool(parts))


def test_neither_a_forward_proxy_nor_a_user_agent_is_added(start, upstream):
    with Upstream() as forward:
        # To the resolver this is 127.0.0.1, but it is a name to the rules for forward proxies.
        proxy = start(f"--proxy=/={upstream.url.replace(HOST, '127.1')}", env={"HTTP_PROXY": forward.url})
        assert proxy.get("/").text == "ok"
        assert (forward.requests, upstream.requests[0].values("user-agent")) == ([], [])


def test_the_upstream_may_be_a_unix_socket(start, tmp_path_factory):
    with Upstream(tmp_path_factory.mktemp("s") / "app") as upstream:
        proxy = start(f"--proxy=/a={upstream.url}", f"--proxy=/b={upstream.url}:/v1")
        assert proxy.get("/a/x").text == proxy.get("/b/x").text == "ok"
        assert [request.line for request in upstream.requests] == ["GET /x HTTP/1.1", "GET /v1/x HTTP/1.1"]
        assert proxy.metric("weft_http_client_requests_total", upstream=upstream.url) == 2


@over_each
def test_any_method_is_forwarded(proxy, upstream, send):
    for method in ("LIST", "QUERY", "GETX", "GE", "DESCRIBE", "x-y.z"):
        assert send(proxy.port, Ask("/api/x", method, body=b"q")).body == b"ok"
        assert (upstream.requests[-1].line, upstream.requests[-1].body) == (f"{method} /v1/x HTTP/1.1", b"q")


@pytest.mark.parametrize(("send", "version"), [(over_http1, "1.1"), (over_http2, "2.0")])
def test_via_and_max_forwards_count_the_hop(proxy, upstream, send, version):
    send(proxy.port, Ask("/api", "OPTIONS", [("via", "1.0 edge"), ("max-forwards", "3")]))
    assert send(proxy.port, Ask("/api", "OPTIONS", [("max-forwards", "0")])).status == 204
    [request] = upstream.requests
    assert (request.values("via"), request.values("max-forwards")) == ([f"1.0 edge, {version} weft"], ["2"])


@over_each
def test_interim_responses_are_relayed(proxy, upstream, send):
    upstream.answer = b"HTTP/1.1 102\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\nKeep-Alive: 1\r\n\r\n" + OK
    response = send(proxy.port, Ask("/api"))
    assert [(each.status, each.headers) for each in response.interim] == [
        (102, []),
        (103, [("link", "</a>")]),
    ]
    assert (response.body, response.values("link")) == (b"ok", [])


def test_http_1_0_gets_neither_interim_responses_nor_trailers(proxy, upstream):
    upstream.answer = b"HTTP/1.1 103 Hints\r\n\r\n" + CHUNKED + b"\r\n2\r\nok\r\n0\r\nSum: 1\r\n\r\n"
    client = proxy.connect().socket
    client.sendall(b"GET /api HTTP/1.0\r\n\r\n")
    with client.makefile("rb") as stream:
        assert (read_head(stream).status, stream.read()) == (200, b"ok")


@over_each
def test_bare_line_feeds_in_a_head_are_repaired(proxy, upstream, send):
    upstream.answer = b"HTTP/1.1 200 OK\nA: 1\r\nB:\nContent-Length: 3\n\na\nb"
    response = send(proxy.port, Ask("/api"))
    assert (response.values("a"), response.values("b"), response.body) == (["1"], [""], b"a\nb")


@over_each
@pytest.mark.parametrize(("chunks", "body"), [(b"2\r\nok\r\n", b"ok"), (b"", b"")])
def test_trailers_are_relayed(proxy, upstream, send, chunks, body):
    upstream.answer = CHUNKED + b"\r\n" + chunks + b"0\r\nSum:  1 \r\nContent-Length: 9\r\nSum: 2\r\n\r\n"
    response = send(proxy.port, Ask("/api"))
    assert (response.body, response.trailers, response.is_whole) == (body, [("sum", "1"), ("sum", "2")], True)


@over_each
def test_the_upstream_decides_whether_the_client_continues(proxy, upstream, send):
    ask = Ask("/api", "PUT", [("expect", "100-continue")], b"upload")
    assert [each.status for each in send(proxy.port, ask).interim] == [100]
    assert upstream.requests[0].body == b"upload"

    upstream.answer = lambda _, stream: stream.write(b"HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n")
    response = send(proxy.port, ask)
    assert (response.status, response.interim) == (401, [])


def test_an_upstream_that_ignores_the_expectation_gets_the_body(proxy, upstream):
    upstream.answer = lambda _, stream: stream.write(OK[:-2] + stream.read(2))
    assert over_http1(proxy.port, Ask("/api", "PUT", [("expect", "100-continue")], b"up")).body == b"up"


def test_silence_ends_at_the_timeout(start_proxy, upstream):
    upstream.answer = lambda _, stream: stream.read()
    proxy = start_proxy("--proxy-timeout=20ms")
    assert proxy.get("/api").status == 504
    assert proxy.metric("weft_http_client_errors_total", kind="timeout") == 1


@pytest.fixture
def open_stream(upstream):
    """Sends a request, and gives the client's and the upstream's ends once the head has passed."""
    ends, releases, clients = queue.Queue(), queue.Queue(), []

    def begin(proxy, request: bytes, head: bytes):
        def answer(_, stream):
            stream.write(head)
            stream.flush()
            ends.put(stream)
            releases.get()

        upstream.answer = answer
        client = proxy.connect().socket
        client.sendall(request)
        clients.append(client.makefile("rb"))
        return client, clients[-1], read_head(clients[-1]), ends.get(timeout=PATIENCE)

    begin.close_upstream = lambda: releases.put(None)
    yield begin
    releases.put(None)
    for client in clients:
        client.close()


@pytest.mark.parametrize("ender", ["client", "upstream", "drain"])
def test_a_tunnel_carries_bytes_until_one_side_or_a_drain_ends_it(proxy, upstream, open_stream, ender):
    client, near, head, far = open_stream(proxy, HANDSHAKE + b"early", SWITCH + b"hello")
    assert (head.status, head.values("upgrade"), head.values("x-kept")) == (101, ["websocket"], ["1"])
    assert upstream.requests[0].values("upgrade") == ["websocket"]
    assert (near.read(5), far.read(5)) == (b"hello", b"early")
    if ender == "client":
        client.sendall(b"last words")
        client.shutdown(socket.SHUT_WR)
        assert far.read() == b"last words"
        open_stream.close_upstream()
        assert near.read() == b""
    elif ender == "upstream":
        far.write(b"last words")
        open_stream.close_upstream()
        assert near.read() == b"last words"
    else:
        proxy.signal()
        assert (near.read(), far.read(), proxy.wait()) == (b"", b"", 0)


def test_only_a_websocket_is_tunnelled(proxy, upstream):
    upstream.answer = SWITCH.replace(b"websocket", b"h2c")
    for protocol, passed in [("h2c", []), ("h2c, websocket", ["websocket"])]:
        ask = Ask("/api", headers=[("connection", "upgrade"), ("upgrade", protocol)])
        assert (over_http1(proxy.port, ask).status, upstream.requests[-1].values("upgrade")) == (502, passed)


def test_a_drain_ends_an_event_stream_cleanly(start_proxy, open_stream):
    proxy = start_proxy("--proxy-timeout=off")
    head = CHUNKED + b"Content-Type: text/event-stream\r\n\r\n"
    _, near, _, far = open_stream(proxy, b"GET /api HTTP/1.1\r\nHost: a\r\n\r\n", head)
    proxy.signal()
    assert (near.read(5), far.read()) == (b"0\r\n\r\n", b"")
