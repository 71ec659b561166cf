"""Two instances are restarted in turn under load, behind a real HAProxy or a gRPC client that balances."""

import csv
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
from harness import BUILD, HOST, PATIENCE, WEFT, Server, wait_until
from tools import DEPLOY, daemon, fetch, free_ports

ROUNDS = 10
TARGETS = ["/plaintext@20", "/json@5", "/demo/sleep?ms=300", "/demo/cpu?ms=5", "/demo/block?ms=20"]

# With no retries, HAProxy cannot hide a refused connection.
CONFIG = """
global
    nbthread 1
defaults
    mode http
    retries 0
    timeout connect 10s
    timeout client 30s
    timeout server 30s
frontend stats
    bind {host}:{stats}
    stats uri /
listen weft
    bind {host}:{front}
    balance roundrobin
    option httpchk GET /readyz
    timeout check 10s
    default-server check inter 100ms fall 1 rise 1
    server a {host}:{a[0]} port {a[1]}
    server b {host}:{b[0]} port {b[1]}
"""


def test_no_request_fails(tmp_path):
    front, stats, *rest = free_ports(6)
    ports = {"a": rest[:2], "b": rest[2:]}
    (tmp_path / "haproxy.cfg").write_text(CONFIG.format(host=HOST, front=front, stats=stats, **ports))

    def await_state(name: str, state: str) -> None:
        def states() -> dict[str, str]:
            rows = csv.DictReader((fetch(stats, "/;csv") or "").splitlines())
            return {row["svname"]: row["status"] for row in rows}

        wait_until(lambda: states().get(name) == state, f"HAProxy to see {name} {state}")

    with ExitStack() as stack:

        def start(name: str) -> Server:
            addresses = [f"--listen={HOST}:{ports[name][0]}", f"--admin-listen={HOST}:{ports[name][1]}"]
            server = stack.enter_context(Server([WEFT, "--demo", "--shutdown-delay=1s", *addresses]))
            server.await_start()
            return server

        servers = {name: start(name) for name in ports}
        stack.enter_context(daemon("haproxy", "-db", "-f", tmp_path / "haproxy.cfg"))
        for name in servers:
            await_state(name, "UP")

        flags = ["-t1", "-c64", "-d10m", f"--timeout={PATIENCE}", f"--script={DEPLOY}/load/mixed.lua"]
        url = f"http://{HOST}:{front}"
        load = stack.enter_context(daemon("wrk", *flags, url, "--", *TARGETS, stdout=subprocess.PIPE))

        for name in [*ports] * ROUNDS:
            # Slow requests have finished there, so it is under the whole load when the signal comes.
            servers[name].await_metric("weft_http_requests_total", lambda n: n >= 20, route="/demo/sleep")
            servers[name].signal()
            assert servers[name].wait() == 0
            await_state(name, "DOWN")
            servers[name] = start(name)
            await_state(name, "UP")

        load.send_signal(signal.SIGINT)
        report = load.communicate()[0]

    print(report)
    assert int(re.search(r"(\d+) requests in", report)[1]) > 0
    assert "Socket errors" not in report and "Non-2xx" not in report


def test_no_grpc_call_fails():
    """Nothing reads /readyz here, and there is no retry policy, so GOAWAY alone moves the calls."""
    ports, done = free_ports(2), threading.Event()
    options = {
        "grpc.enable_http_proxy": 0,
        "grpc.lb_policy_name": "round_robin",
        "grpc.initial_reconnect_backoff_ms": 100,
    }
    target = "ipv4:" + ",".join(f"{HOST}:{port}" for port in ports)

    with ExitStack() as stack:

        def start(port: int) -> Server:
            addresses = [f"--listen={HOST}:{port}", f"--admin-listen={HOST}:0"]
            server = stack.enter_context(Server([BUILD / "examples/grpc_echo", *addresses]))
            server.await_start()
            return server

        def call_until_done() -> None:
            while not done.is_set():
                assert say(b"\n\5hello", timeout=PATIENCE) == b"\n\5hello"

        servers = {port: start(port) for port in ports}
        say = stack.enter_context(grpc.insecure_channel(target, options.items())).unary_unary(
            "/demo.Echo/Say"
        )
        threads = stack.enter_context(ThreadPoolExecutor(16))
        stack.callback(done.set)
        callers = [threads.submit(call_until_done) for _ in range(16)]

        for port in ports * ROUNDS:
            for server in servers.values():
                server.await_metric("weft_grpc_calls_total", lambda calls: calls >= 200)
            servers[port].signal()
            assert servers[port].wait() == 0
            servers[port] = start(port)

        done.set()
        for caller in callers:
            caller.result()
