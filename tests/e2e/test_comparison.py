"""weft beside real nginx, as a proxy and a file server, over HTTP/1.1 and HTTP/2.

weft must do what nginx does, except in the cases listed at the end. E2E_WITH_GO=1 builds Go's
ReverseProxy and FileServer as well, and checks what those lists say about Go.
"""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import HOST, wait_until
from upstream import OK, Ask, Message, Upstream, over_http1, over_http2

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
CONFIG = """
daemon off; master_process off; pid pid; events {{}}
http {{
  access_log off; types {{ text/css css; text/html html; }}
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen {host}:{ports[0]}; listen {host}:{ports[1]} ssl http2;
    ssl_certificate {pair.cert}; ssl_certificate_key {pair.key};
    proxy_buffer_size 16k; proxy_buffers 4 16k;
    location /api {{ proxy_pass {upstream}; proxy_http_version 1.1; }}
    location /files {{ alias {site}; }}
  }}
}}
"""

# Each server states these in its own way.
OWN_HEADERS = {"connection", "content-length", "date", "host", "server", "transfer-encoding", "via"}
OWN_HEADERS |= {"x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-request-id"}
PAST, FUTURE = "Sun, 06 Nov 1994 08:49:37 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"

PATHS = [
    "",
    "/",
    "/a/",
    "//a",
    "/a//b",
    "/a%2Fb",
    "/a%20b",
    "/%7e",
    "/a+b",
    "/a;b=c",
    "/a:b@c",
    "/caf%C3%A9",
    "/%25",
]
PATHS += [
    "/caf\xc3\xa9",
    "/[a]",
    "/a|b",
    "/.a",
    "/...",
    "?",
    "/?a=b&a=c",
    "/?a=%zz",
    "/?a=/../b",
    "/?a?b",
    "/?a={}",
]
PATHS += ["/a/../b", "/a/./b", "/%zz", "/" + "a" * 4000]
METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND", "PURGE", "LIST", "QUERY"]
BODIES: dict[str, bytes | list[bytes] | None] = {
    "absent": None,
    "empty": b"",
    "sized": b"a\0\xff",
    "parts": [b"a", b"b"],
    "no parts": [],
}
HEADERS = {
    "repeated": [("x-a", "1"), ("x-b", "2"), ("x-a", "3")],
    "empty": [("x-a", "")],
    "spaces": [("x-a", "a  b\tc")],
    "high bytes": [("x-a", "caf\xc3\xa9 \xff")],
    "long": [("x-a", "a" * 4000)],
    "many": [(f"x-{number}", "a") for number in range(80)],
    "underscore": [("x_a", "1")],
    "cookie": [("cookie", "a=1; b=2")],
    "credentials": [("authorization", "Basic YTpi")],
    "conditions": [("range", "bytes=0-1"), ("if-none-match", '"a"'), ("accept-encoding", "gzip")],
    "forwarded": [("forwarded", "for=192.0.2.1")],
}
STATUSES = [
    200,
    201,
    202,
    203,
    204,
    205,
    206,
    226,
    299,
    300,
    301,
    304,
    307,
    400,
    401,
    404,
    418,
    429,
    499,
    500,
    503,
    599,
    600,
    999,
]
TYPED = b"HTTP/1.1 200 OK\r\nContent-Type: a/b\r\n"
CHUNKED = TYPED + b"Transfer-Encoding: chunked\r\n"
ANSWERS = {
    "empty": TYPED + b"Content-Length: 0\r\n\r\n",
    "until the close": TYPED + b"\r\nbody",
    "nothing until the close": TYPED + b"\r\n",
    "HTTP/1.0": b"HTTP/1.0 200 OK\r\nContent-Type: a/b\r\n\r\nbody",
    "no reason": b"HTTP/1.1 200\r\nContent-Type: a/b\r\n\r\nbody",
    "odd reason": b"HTTP/1.1 200 Tr\xe8s  bien\r\nContent-Type: a/b\r\n\r\nbody",
    "no type": OK,
    "large": TYPED + b"Content-Length: 100000\r\n\r\n" + b"a" * 100_000,
    "chunks": CHUNKED + b"\r\n1;a=b\r\na\r\n00A\r\n0123456789\r\n0\r\n\r\n",
    "no chunks": CHUNKED + b"\r\n0\r\n\r\n",
    "chunks in capitals": TYPED + b"Transfer-Encoding: CHUNKED\r\n\r\n1\r\na\r\n0\r\n\r\n",
    "trailers": CHUNKED + b"Trailer: Sum\r\n\r\n1\r\na\r\n0\r\nSum: 1\r\n\r\n",
    "bare LF": b"HTTP/1.1 200 OK\nContent-Type: a/b\nContent-Length: 1\n\na",
    "cookies": TYPED + b"Set-Cookie: a=1; Path=/\r\nSet-Cookie: b=2\r\n\r\n",
    "repeated": TYPED + b"Vary: a\r\nVary: b\r\nWWW-Authenticate: a\r\nWWW-Authenticate: b\r\n\r\n",
    "odd values": TYPED + b"A:1\r\nB:  2 \r\nC:\r\nD: caf\xc3\xa9\r\nE_F: 1\r\n\r\n",
    "long header": TYPED + b"A: " + b"a" * 8000 + b"\r\n\r\n",
    "keep-alive": TYPED + b"Keep-Alive: timeout=5\r\n\r\n",
    "encoded": TYPED + b"Content-Encoding: br\r\n\r\nnot really",
    "padded length": TYPED + b"Content-Length: 002 \r\n\r\nok",
    "longer than its length": TYPED + b"Content-Length: 2\r\n\r\nok and more",
    "foreign redirect": TYPED + b"Location: https://other.test/a\r\n\r\n",
    "relative redirect": TYPED + b"Location: ../a\r\n\r\n",
    "length and chunks": CHUNKED + b"Content-Length: 11\r\n\r\n1\r\na\r\n0\r\n\r\n",
    "two lengths": TYPED + b"Content-Length: 1\r\nContent-Length: 1\r\n\r\na",
    "folded": TYPED + b"A: 1\r\n 2\r\n\r\n",
    "bad length": TYPED + b"Content-Length: a\r\n\r\n",
    "no answer": b"",
}
FILES = [
    "",
    "/",
    "/a.css",
    "/a.css?v=1",
    "/%61.css",
    "/a.css/",
    "/A.css",
    "/empty.css",
    "/none",
    "/dir",
    "/dir/",
    "/dir?a=1",
]
FILES += [
    "/dir/index.html",
    "/dir//b%20c.css",
    "/dir/b%20c.css",
    "/dir/b+c.css",
    "/dir%2Fb%20c.css",
    "/.hidden.css",
]
FILES += ["/inward.css", "/outward.css", "/dir/../a.css"]
RANGES = ["0-0", "2-", "-3", "0-99", "-99", "10-", "5-2", "a", " 1-2"]
CONDITIONS = [
    ("if-modified-since", PAST),
    ("if-modified-since", FUTURE),
    ("if-modified-since", "soon"),
    ("if-unmodified-since", PAST),
]
CONDITIONS += [
    ("if-unmodified-since", FUTURE),
    ("if-none-match", "*"),
    ("if-none-match", '"a"'),
    ("if-match", "*"),
    ("if-match", '"a"'),
]


def cases() -> dict[str, tuple[Ask, bytes]]:
    plain = TYPED + b"Content-Length: 2\r\n\r\nok"
    made = {f"path {path[:20]}": (Ask(f"/api{path}"), plain) for path in PATHS}
    made |= {
        f"{method}, body {name}": (Ask("/api", method, body=body), plain)
        for method in METHODS
        for name, body in BODIES.items()
    }
    made |= {f"header {name}": (Ask("/api", headers=headers), plain) for name, headers in HEADERS.items()}
    made |= {f"status {status}": (Ask("/api"), plain.replace(b"200", b"%d" % status)) for status in STATUSES}
    made |= {f"answer {name}": (Ask("/api"), answer) for name, answer in ANSWERS.items()}
    made |= {f"HEAD {name}": (Ask("/api", "HEAD"), ANSWERS[name]) for name in ("empty", "large", "chunks")}
    made |= {f"file {path}": (Ask(f"/files{path}"), b"") for path in FILES}
    made |= {
        f"file by {method}": (Ask("/files/a.css", method), b"") for method in ("HEAD", "POST", "OPTIONS")
    }
    made |= {
        f"range {each}": (Ask("/files/a.css", headers=[("range", f"bytes={each}")]), b"") for each in RANGES
    }
    made |= {
        f"{name} {value[:3]}": (Ask("/files/a.css", headers=[(name, value)]), b"")
        for name, value in CONDITIONS
    }
    return made


def passed_on(message: Message) -> list[tuple[str, str]]:
    return sorted((each for each in message.headers if each[0] not in OWN_HEADERS), key=lambda each: each[0])


def outcome(ask: Ask, response: Message, requests: list[Message]) -> dict[str, object]:
    """What a user could tell apart. The text of a server's own errors and redirects is left out."""
    seen: dict[str, object] = {"status": response.status, "whole": response.is_whole}
    if ask.target.startswith("/files"):
        if response.status in (200, 206):
            seen |= {"body": response.body, "range": response.values("content-range")}
            seen |= {
                "type": response.values("content-type")[0].split(";")[0],
                "length": response.values("content-length"),
            }
    elif requests and response.status != 502:
        seen |= {
            "request": requests[0].line,
            "upload": requests[0].body,
            "request headers": passed_on(requests[0]),
        }
        seen |= {"headers": passed_on(response), "body": response.body, "trailers": response.trailers}
        seen |= {"length": response.values("content-length")} if ask.method == "HEAD" else {}
    return seen


@pytest.fixture
def site(tmp_path) -> Path:
    root = tmp_path / "site"
    (root / "dir").mkdir(parents=True)
    for name in ("a.css", "index.html", "dir/index.html", "dir/b c.css", ".hidden.css", "../outside.css"):
        (root / name).write_text("0123456789")
    (root / "empty.css").touch()
    (root / "inward.css").symlink_to("a.css")
    (root / "outward.css").symlink_to("../outside.css")
    return root


def start_nginx(stack: ExitStack, upstream: str, site: Path, pair) -> list[int]:
    with socket.socket() as plain, socket.socket() as secure:
        # Bound but not listening, these keep the ports from others until nginx has them too.
        for placeholder in (plain, secure):
            placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            placeholder.bind((HOST, 0))
        ports = [plain.getsockname()[1], secure.getsockname()[1]]
        config = CONFIG.format(host=HOST, ports=ports, pair=pair, upstream=upstream, site=site)
        (site.parent / "nginx.conf").write_text("user root;" + config if os.getuid() == 0 else config)
        command = [str(NGINX), "-p", str(site.parent), "-c", "nginx.conf", "-e", "errors"]
        stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        wait_until((site.parent / "pid").exists, "nginx to listen")
    return ports


def start_go(stack: ExitStack, upstream: str, site: Path, pair) -> list[int]:
    program = site.parent / "reference_proxy"
    subprocess.run(["go", "build", "-o", program, Path(__file__).with_name("reference_proxy.go")], check=True)
    process = stack.enter_context(
        subprocess.Popen([program, upstream, site, pair.cert, pair.key], stdout=subprocess.PIPE)
    )
    stack.callback(process.kill)
    assert process.stdout
    return [int(process.stdout.readline()) for _ in range(2)]


@pytest.mark.skipif(not NGINX, reason="nginx is not installed: run scripts/setup")
def test_weft_does_what_nginx_does_or_has_a_reason(start, site, authority, pair):
    context, problems, differing = authority.client_context(), [], set()
    with ExitStack() as stack:
        upstream = stack.enter_context(Upstream())
        flags = [f"--proxy=/api={upstream.url}/api", f"--static=/files={site}"]
        servers = {"weft": [start(*flags).port, start(*flags, *pair.flags).port]}
        servers["nginx"] = start_nginx(stack, upstream.url, site, pair)
        if os.environ.get("E2E_WITH_GO"):
            servers["go"] = start_go(stack, upstream.url, site, pair)

        def observe(ports: list[int], ask: Ask, version: int) -> dict[str, object]:
            upstream.requests.clear()
            response = over_http1(ports[0], ask) if version == 1 else over_http2(ports[1], ask, context)
            return outcome(ask, response, upstream.requests)

        for name, (ask, answer) in cases().items():
            upstream.answer = answer
            for version in (1, 2):
                seen = {server: observe(ports, ask, version) for server, ports in servers.items()}
                if seen["weft"] == seen["nginx"]:
                    continue
                differing.add(name)
                if name in LIKE_GO and seen["weft"] == seen.get("go", seen["weft"]):
                    continue
                if seen["weft"]["status"] != OWN_WAY.get(name):
                    problems.append(f"{name}, HTTP/{version}: {seen}")
    assert not problems, "\n".join(problems)
    assert differing >= OWN_WAY.keys() - NEWER_NGINX_AGREES


# weft differs from nginx, and does exactly what Go does.
LIKE_GO = {"status 204", "answer trailers", "answer bad length", "if-modified-since Fri"}

# weft differs from both, and gives this status. docs/proxy.md and docs/files.md give the reasons.
OWN_WAY = {
    "path /a/../b": 400,
    "path /a/./b": 400,
    "file /dir/../a.css": 400,
    "header forwarded": 200,
    "answer length and chunks": 502,
    "answer two lengths": 502,
    "file /dir//b%20c.css": 301,
    "file /dir%2Fb%20c.css": 404,
    "file /.hidden.css": 404,
    "file /outward.css": 404,
    "range 5-2": 200,
    "range a": 200,
}
NEWER_NGINX_AGREES = {"answer length and chunks", "answer two lengths"}
