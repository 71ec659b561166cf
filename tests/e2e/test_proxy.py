"""--proxy in front of a real nginx. E2E_FULL_SIZE=1 passes 1 GiB each way."""

import http.client
import os
import re
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import FOREVER, HOST, PATIENCE, run, unsanitized, wait_until

MIB = 1 << 20
SIZE = (1024 if os.environ.get("E2E_FULL_SIZE") else 64) * MIB
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")

# One process, which writes only under its prefix, and stays the user who started it.
CONFIG = """
daemon off; master_process off; pid pid; events {}
http {
  access_log off; root .; client_max_body_size 0;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen ADDRESS;
    location /chunked/ { alias ./; ssi on; ssi_types *; }
    location /sink/ { proxy_pass http://SINK; proxy_request_buffering off; proxy_http_version 1.1; }
    location /seen/ {
      add_header Set-Cookie a=1; add_header Set-Cookie b=2; add_header Keep-Alive timeout=5;
      return 200 "$request_uri|$http_x_forwarded_for|$http_x_forwarded_proto|$http_x_forwarded_host|$http_x_kept|$http_x_hop$http_te";
    }
  }
}
"""  # noqa: E501


class Nginx:
    """Serves /large from a file, and passes /sink/ on to a listener of the test's."""

    def __init__(self, directory: Path, sink: socket.socket) -> None:
        self.sink = sink
        with (directory / "large").open("wb") as file:
            file.truncate(SIZE)
        # Bound but not listening, this keeps the port from others until nginx has it too.
        with socket.socket() as placeholder:
            placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            placeholder.bind((HOST, 0))
            address = f"{HOST}:{placeholder.getsockname()[1]}"
            config = CONFIG.replace("ADDRESS", address).replace("SINK", f"{HOST}:{sink.getsockname()[1]}")
            (directory / "nginx.conf").write_text("user root;" + config if os.getuid() == 0 else config)
            self.url = f"http://{address}"
            self.process = subprocess.Popen([NGINX, "-p", directory, "-c", "nginx.conf", "-e", "stderr"])
            wait_until((directory / "pid").exists, "nginx to listen")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


@pytest.fixture
def nginx(tmp_path):
    if not NGINX:
        pytest.skip("nginx is not installed: run scripts/setup")
    with socket.create_server((HOST, 0)) as sink:
        sink.settimeout(PATIENCE)
        server = Nginx(tmp_path, sink)
        yield server
        server.kill()


@pytest.fixture
def proxy(start, nginx):
    return start(f"--proxy=/up={nginx.url}", f"--proxy=/a/b/={nginx.url}/seen/", "--max-body-size=2GiB")


def begin(server, target: str, method: str = "GET") -> http.client.HTTPResponse:
    response = http.client.HTTPResponse(server.connect().send(target, method).socket, method=method)
    response.begin()
    return response


def read_slowly(stream) -> int:
    total = 0
    while total < SIZE and (piece := stream.read(MIB)):
        total += len(piece)
        time.sleep(0.003)
    return total


def peak_memory(server) -> int:
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])


def test_the_raw_path_and_only_end_to_end_headers_pass(proxy):
    client = proxy.connect()
    client.socket.sendall(
        b"GET /%61/b/c%2Fd?e=%20 HTTP/1.1\r\nHost: shop\r\nConnection: keep-alive, X-Hop\r\nX-Hop: 1\r\n"
        b"TE: trailers\r\nX-Kept: yes\r\nX-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\n\r\n"
    )
    answer = client.answer()
    assert answer.text == "/seen/c%2Fd?e=%20|127.0.0.1|http|shop|yes|"
    assert answer.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert "Keep-Alive" not in answer.headers
    assert proxy.get("/a/b?q").text.startswith("/seen/?q|")
    assert begin(proxy, "/up/large", "HEAD").headers["Content-Length"] == str(SIZE)
    assert proxy.metric("weft_http_client_connections_total") == 2  # One for each mapping.


@unsanitized
def test_large_bodies_pass_both_ways_to_slow_readers_in_little_memory(proxy, nginx):
    before = peak_memory(proxy)
    assert read_slowly(begin(proxy, "/up/large")) == SIZE

    def receive() -> int:
        connection, _ = nginx.sink.accept()
        with connection, connection.makefile("rb") as stream:
            while stream.readline().strip():
                pass
            total = read_slowly(stream)
            connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
            return total

    with ThreadPoolExecutor() as threads:
        received, client = threads.submit(receive), proxy.connect()
        client.socket.sendall(f"PUT /up/sink/ HTTP/1.1\r\nHost: a\r\nContent-Length: {SIZE}\r\n\r\n".encode())
        for _ in range(SIZE // MIB):
            client.socket.sendall(bytes(MIB))
        assert (client.answer().status, received.result()) == (204, SIZE)
    growth = peak_memory(proxy) - before
    print(f"resident memory grew by {growth / MIB:.1f} MiB")
    assert growth < 32 * MIB


@pytest.mark.parametrize("target", ["/up/large", "/up/chunked/large"])
def test_an_upstream_killed_in_mid_body_never_looks_complete(proxy, nginx, target):
    response = begin(proxy, target)
    assert (response.status, response.chunked) == (200, "chunked" in target)
    response.read(MIB)
    nginx.kill()
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        response.read()
    assert proxy.get(target).status == 502


@pytest.mark.parametrize(("prefix", "forwarded"), [("/", {"/json", "/plaintext"}), ("/json/", {"/json"})])
def test_it_takes_the_place_of_the_built_in_routes_that_it_covers(start, prefix, forwarded):
    proxy = start(f"--proxy={prefix}=http://{HOST}:{start().port}/absent")
    assert {path for path in ("/json", "/plaintext") if proxy.get(path).status == 404} == forwarded


def test_the_upstream_call_ends_with_its_client_or_its_deadline(start):
    upstream = start("--demo")
    mapping = f"--proxy=/=http://{HOST}:{upstream.port}"
    client = start(mapping).connect().send(f"/demo/sleep?ms={FOREVER}")
    upstream.await_metric("weft_http_requests_in_flight", 1)
    client.close()
    upstream.await_metric("weft_http_requests_in_flight", 0)

    assert start(mapping, "--request-timeout=50ms").get(f"/demo/sleep?ms={FOREVER}").status == 504
    upstream.await_metric("weft_http_requests_in_flight", 0)


def test_the_body_limit_holds_for_chunks_too(start):
    upstream = start("--demo")
    client = start(f"--proxy=/up=http://{HOST}:{upstream.port}", "--max-body-size=4").connect()
    head = b"POST /up/echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
    client.socket.sendall(head + b"4\r\nfour\r\n0\r\n\r\n")
    assert client.answer().body == b"four"
    client.socket.sendall(head + b"5\r\nfive!\r\n0\r\n\r\n")
    assert client.answer().status == 413


@pytest.mark.parametrize("mapping", ["/api", f"api=http://{HOST}", f"/api=ftp://{HOST}", "/api=http://"])
def test_a_bad_mapping_stops_the_start(mapping):
    result = run(f"--listen={HOST}:0", f"--admin-listen={HOST}:0", f"--proxy={mapping}")
    assert result.returncode == 2 and mapping in result.stderr
