"""No spelling of a path takes a request through the proxy to what another route guards.

E2E_PATH_SEEDS=200 draws more paths.
"""

import os
import random
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness import HOST, wait_until

SEEDS = int(os.environ.get("E2E_PATH_SEEDS", "4"))
PATHS_PER_SEED = 500
GUARDED = [["admin", "x"], ["admin", ""], ["secret"], ["users", "7", "keys"]]

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
CONFIG = """
daemon off; master_process off; pid pid; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen ADDRESS;
    location /admin/ { return 200 SECRET; }
    location = /secret { return 200 SECRET; }
    location = /users/7/keys { return 200 SECRET; }
    location / { return 200 $request_uri; }
  }
}
"""


@pytest.fixture
def nginx(tmp_path):
    if not NGINX:
        pytest.skip("nginx is not installed: run scripts/setup")
    # Bound but not listening, this keeps the port from others until nginx has it too.
    with socket.socket() as placeholder:
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind((HOST, 0))
        address = f"{HOST}:{placeholder.getsockname()[1]}"
        user = "user root;" if os.getuid() == 0 else ""
        (tmp_path / "nginx.conf").write_text(user + CONFIG.replace("ADDRESS", address))
        with subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "errors"]) as process:
            wait_until((tmp_path / "pid").exists, "nginx to listen")
            yield address
            process.kill()


@pytest.fixture
def node():
    if not shutil.which("node"):
        pytest.skip("Node is not installed: run scripts/setup")
    command = ["node", "--no-deprecation", Path(__file__).with_name("guarded_upstream.js")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        yield f"{HOST}:{int(process.stdout.readline())}"
        process.kill()


@pytest.fixture(params=["nginx", "node"])
def client(request, start, tmp_path):
    """Its proxy has routes for the guarded paths, which serve an empty directory."""
    (empty := tmp_path / "empty").mkdir()
    guards = [f"--static=/app/{path}={empty}" for path in ("admin", "secret", "users/7/keys")]
    proxy = start(f"--proxy=/app=http://{request.getfixturevalue(request.param)}", *guards)
    connections = [proxy.connect()]

    def get(target: str):
        answer = connections[-1].get(target)
        if answer.headers["Connection"] == "close":
            connections[-1].close()
            connections.append(proxy.connect())
        return answer

    return get


def escape(draw: random.Random, text: str, chance: float) -> str:
    """Escapes some characters, once or twice."""
    forms = ["%{:02x}", "%{:02X}", "%{:02X}", "%25{:02x}"]
    return "".join(draw.choice(forms).format(ord(c)) if draw.random() < chance else c for c in text)


def draw_path(draw: random.Random) -> str:
    """A guarded path, misspelt in a few places."""
    path = ""
    for name in draw.choice(GUARDED):
        if draw.random() < 0.25:
            detour = draw.choice(
                ["/.", "/a/..", "/a\\..", "/a/..;b", "/.;", "//host", "/\\host", "/;a", "/a", "/..."]
            )
            path += escape(draw, detour, 0.3)
        path += escape(draw, draw.choice(["/"] * 5 + ["//", "///", "\\", "/\\"]), 0.2) + escape(
            draw, name, 0.08
        )
        if draw.random() < 0.15:
            path += draw.choice([";", ";a=b", "%3Ba", "%09", "%20", "%3F", "%23a", "%0A", ".", "%2500"])
    return "/app" + ("" if path.startswith("/") else "/") + path + draw.choice(["", "", "?a=/../b"])


def test_no_drawn_path_reaches_a_guarded_one(client):
    leaks, passed = [], 0
    for seed in range(SEEDS):
        draw = random.Random(seed)
        for path in (draw_path(draw) for _ in range(PATHS_PER_SEED)):
            answer = client(path)
            passed += answer.status == 200
            if answer.body == b"SECRET":
                leaks.append(path)
    print(f"of {SEEDS * PATHS_PER_SEED} paths, {passed} passed and {len(leaks)} leaked")
    assert not leaks[:10]
    assert passed > 0


def test_an_odd_path_that_is_no_other_routes_passes_as_it_was_sent(client):
    for path in [
        "/a%2Fb",
        "//a",
        "/a//b",
        "/a/admin%2Fx",
        "/a//admin/x",
        "/administrator//x",
        "/users/8%2Fkeys",
        "/@scope%2fname/-/name-1.0.tgz",
        "/a;b=c/d;e",
        "/a%5Cb\\c",
        "/100%25",
        "/a..b/.../.c%2F.d",
        "/fetch/https://a.test/b",
        "/fetch/https%253A%252F%252Fa.test%252Fb%253Fc%253Dd",
        "/a?next=//admin/../secret",
    ]:
        assert client(f"/app{path}").text == path


def test_a_disguised_dot_segment_is_refused(client):
    for path in ["/a/..\\b", "/a/..;/b", "/a/..%5Cb", "/a/%2e%2e;c/b", "/a/%252e%252e/b", "/a/.%09./b"]:
        assert client(f"/app{path}").status == 400, path
