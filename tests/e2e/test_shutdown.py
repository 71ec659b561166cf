import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, FOREVER, HOST, PATIENCE, WEFT, Server, environment, wait_until


def refuses(port: int) -> bool:
    with socket.socket() as attempt:
        return attempt.connect_ex((HOST, port)) != 0


def upload_in_progress(server: Server):
    """A request that ends when the test sends its last byte."""
    client = server.connect()
    client.socket.sendall(b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na")
    server.await_metric("weft_http_requests_in_flight", 1)
    return client


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_and_exits_0(start, number):
    server = start("--demo")
    client = upload_in_progress(server)
    server.signal(number)
    wait_until(lambda: refuses(server.port), "the listener to close")
    assert (server.admin("/readyz").status, server.admin("/healthz").status) == (503, 200)
    client.socket.sendall(b"b")
    answer = client.answer()
    assert (answer.body, answer.headers["Connection"]) == (b"ab", "close")
    client.close()
    assert server.wait() == 0


def test_it_serves_on_unready_for_the_delay_and_a_second_signal_exits_at_once(start):
    server = start("--shutdown-delay=10m")
    assert server.admin("/readyz").status == 200
    server.signal()
    server.await_line("shutting down")
    answer = server.admin("/readyz")
    assert (answer.status, answer.text) == (503, "shutting down\n")
    assert server.get("/plaintext").status == 200
    server.expect_abandoned_fibers()
    server.signal()
    server.await_line("second signal")


def test_a_signal_straight_after_the_first_line_is_not_lost():
    for _ in range(20):
        command = [WEFT, "--listen", f"{HOST}:0", "--admin-listen", f"{HOST}:0"]
        with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE) as process:
            try:
                assert b"serving" in process.stderr.readline()
                process.terminate()
                assert process.wait(PATIENCE) == 0
            finally:
                process.kill()


def test_the_drain_follows_the_delay(start):
    server = start("--shutdown-delay=100ms")
    server.signal()
    assert server.wait() == 0


def test_idle_and_unused_connections_do_not_hold_it(start):
    server = start("--shutdown-timeout=10m", "--header-timeout=10m")
    unused, idle = server.connect(), server.connect()
    idle.get("/plaintext")
    server.signal()
    assert unused.ends() and idle.ends()
    assert server.wait() == 0


def test_a_busy_keep_alive_client_does_not_hold_it(start):
    server = start("--shutdown-timeout=10m")
    client = server.connect()
    client.get("/plaintext")
    server.signal()
    wait_until(lambda: client.get("/plaintext").headers["Connection"] == "close", "Connection: close")
    client.close()
    assert server.wait() == 0


def test_the_timeout_cancels_what_is_left(start):
    server = start("--demo", "--shutdown-timeout=50ms")
    (client,) = server.start_requests(1, f"/demo/sleep?ms={FOREVER}")
    server.signal()
    assert client.answer().status == 503
    assert server.wait() == 0


def test_a_hog_is_named_and_left_behind(start):
    server = start("--demo", "--shutdown-timeout=50ms")
    server.expect_abandoned_fibers()
    server.start_requests(1, f"/demo/cpu?ms={FOREVER}")
    server.signal()
    assert "/demo/cpu" in server.await_line("outlasted the shutdown timeout")


@pytest.mark.parametrize("number", [signal.SIGPIPE, signal.SIGHUP])
def test_other_signals_do_not_end_it(demo, number):
    demo.process.send_signal(number)
    assert demo.get("/plaintext").status == demo.admin("/readyz").status == 200


def test_it_obeys_sigterm_as_pid_1(start):
    launcher = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not shutil.which("unshare") or subprocess.run([*launcher, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a PID namespace here")
    server = start(launcher=launcher)
    server.pid = int(Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text())
    assert f"NSpid:\t{server.pid}\t1\n" in Path(f"/proc/{server.pid}/status").read_text()
    server.signal()
    assert server.wait() == 0


def test_the_hello_example_serves_and_drains():
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind((HOST, 8080))
        except OSError:
            pytest.skip("the example's port, 8080, is in use")
    with Server([BUILD / "examples/hello"]) as server:
        server.await_start()
        assert server.get("/hello/Ada%20L").text == "Hello, Ada L"
