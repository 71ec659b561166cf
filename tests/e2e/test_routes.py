import gzip
import resource
from pathlib import Path

import pytest
from harness import FOREVER, HOST, unsanitized


def test_the_basic_routes_answer_and_the_demos_are_off(start):
    server = start()
    assert server.get("/plaintext").body == b"Hello, World!"
    answer = server.get("/json")
    assert (answer.headers.get_content_type(), answer.text) == (
        "application/json",
        '{"message":"Hello, World!"}',
    )
    assert server.connect().send("/echo", "POST", b"\0abc").answer().status == 404
    assert server.get("/demo/sleep?ms=1").status == 404


def test_the_demos_do_what_they_say(demo):
    assert demo.connect().send("/echo", "POST", b"\0abc").answer().body == b"\0abc"
    assert demo.get("/demo/sleep?ms=20").json()["elapsed_ms"] >= 20
    assert demo.get("/demo/spawn?n=200&ms=5").json()["finished"] == 200
    assert demo.get("/demo/block?ms=20").json() == {"interrupted": False}
    before = demo.metric("process_cpu_seconds_total")
    assert demo.get("/demo/cpu?ms=50").status == 200
    assert demo.metric("process_cpu_seconds_total") - before >= 0.05


def test_the_pipeline_reports_backpressure_only_when_its_buffer_fills(demo):
    tight = demo.get("/demo/pipeline?items=50&workers=1&buffer=1").json()
    roomy = demo.get("/demo/pipeline?items=50&workers=4&buffer=50").json()
    assert tight["processed"] == roomy["processed"] == 50
    assert tight["producer_waits"] > roomy["producer_waits"] == 0


def test_a_deadlock_is_named_and_the_server_goes_on(demo):
    answer = demo.get("/demo/deadlock")
    assert answer.status == 500
    assert answer.text.count("waits for a Mutex") == 2 and "deadlock.cc" in answer.text
    assert demo.get("/plaintext").status == 200


def test_a_bad_parameter_is_named(demo):
    for target, name in {
        "sleep?ms=-1": "ms",
        "sleep?ms=": "ms",
        "cpu?ms=600001": "ms",
        "block?ms=1.5": "ms",
        "spawn?n=1000001": "n",
        "spawn?n=99999999999999999999": "n",
        "pipeline?workers=0": "workers",
        "pipeline?buffer=many": "buffer",
    }.items():
        answer = demo.get(f"/demo/{target}")
        assert answer.status == 400 and f"'{name}'" in answer.text, target


@unsanitized
def test_without_stacks_one_request_is_refused_and_the_server_goes_on(start):
    server = start("--demo", "--stack-size=16MiB", env={"MALLOC_ARENA_MAX": "1"})
    mapped = int(Path(f"/proc/{server.pid}/statm").read_text().split()[0]) * resource.getpagesize()
    resource.prlimit(server.pid, resource.RLIMIT_AS, (mapped + (512 << 20),) * 2)
    answer = server.get(f"/demo/spawn?n=1000&ms={FOREVER}")
    assert answer.status == 503 and "stacks" in answer.text
    assert server.get("/demo/spawn?n=4&ms=1").json()["finished"] == 4


@pytest.mark.parametrize("route", ["sleep", "cpu", "block"])
def test_the_504_goes_out_while_the_handler_is_still_busy(start, route):
    server = start("--demo", "--procs=1", "--request-timeout=50ms", "--shutdown-timeout=0s")
    assert server.get(f"/demo/{route}?ms={FOREVER}").status == 504
    if route != "sleep":
        server.expect_abandoned_fibers()
        server.await_metric("weft_fibers_orphaned_by_site", 1, route=f"/demo/{route}")


def test_the_proxy_passes_a_coded_body_on_untouched(start, demo):
    proxy, body = start(f"--proxy=/up=http://{HOST}:{demo.port}"), gzip.compress(b"a=1")
    for coding in ("gzip", "br"):
        client = proxy.connect()
        head = (
            f"POST /up/echo HTTP/1.1\r\nHost: a\r\nContent-Encoding: {coding}\r\nContent-Length: {len(body)}"
        )
        client.socket.sendall(head.encode() + b"\r\n\r\n" + body)
        assert client.answer().body == body
