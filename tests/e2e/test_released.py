"""The last release's names, which tests/released lists, still work."""

import re
import shutil
import tomllib

from harness import HOST, SOURCE, Connection, run
from test_metrics_docs import documented

RELEASED = SOURCE / "tests/released"


def rows(name: str) -> list[list[str]]:
    return [line.split() for line in (RELEASED / name).read_text().splitlines()]


def methods_of(port: int, path: str) -> list[str]:
    """From the 405 for a method that no route has, so that no handler runs."""
    with Connection(port) as client:
        head = f"PATCH {path} HTTP/1.1\r\nHost: {HOST}\r\nOrigin: http://{HOST}\r\n\r\n"
        client.socket.sendall(head.encode())
        return client.answer().headers.get("Allow", "").split(", ")


def test_flags():
    offered = re.findall(r"--[\w-]+", run("--help").stdout)
    assert [flag for (flag,) in rows("flags.txt") if flag not in offered] == []


def test_the_config_file(pair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(pair.cert, "tls.crt")
    shutil.copy(pair.key, "tls.key")
    result = run("config", "--config", RELEASED / "weft.toml")
    assert result.returncode == 0, result.stderr
    given, printed = tomllib.loads((RELEASED / "weft.toml").read_text()), tomllib.loads(result.stdout)
    assert {key: printed.get(key) for key in given} == given


def test_routes(start, demo):
    plain = start()
    ports = {"main": plain.port, "demo": demo.port, "admin": plain.admin_port}
    routes = rows("routes.txt")
    assert [(method, path) for at, method, path in routes if method not in methods_of(ports[at], path)] == []


def test_metrics():
    present = documented()
    for kind, series in rows("metrics.txt"):
        name, *labels = re.findall(r"\w+", series)
        assert present.get(name) == (kind, set(labels)), name
