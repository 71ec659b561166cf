"""By default no secret is shown, and no client's claim is believed."""

import hashlib
import http.client

import pytest
from harness import FOREVER, HOST, PATIENCE, positive, wait_until


def ask(port, target, headers, source=HOST):
    connection = http.client.HTTPConnection(HOST, port, PATIENCE, (source, 0))
    try:
        connection.request("GET", target, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_debug_is_closed_to_a_sidecar_on_loopback(start):
    port = start().admin_port
    assert [ask(port, "/debug/sched", {}, source) for source in (HOST, "127.0.0.6")] == [200, 403]


def test_debug_answers_no_forwarded_request(start):
    port = start().admin_port
    for name in ("X-Forwarded-For", "x-forwarded-proto", "Via", "Forwarded", "X-Real-IP"):
        assert [ask(port, target, {name: "a"}) for target in ("/debug/sched", "/metrics")] == [403, 200], name


def test_a_querys_values_are_shown_nowhere(start):
    upstream = start("--demo")
    flags = ("--demo", "--access-log", "--slow-request=1ms", "--proxy-timeout=10ms")
    server = start(*flags, f"--proxy=/up=http://{HOST}:{upstream.port}")
    assert server.get(f"/up/demo/sleep?ms={FOREVER}&access_token=SECRET&flag").status == 504
    server.await_line("slow request")
    server.start_requests(1, f"/demo/sleep?ms={FOREVER}&access_token=SECRET")
    for target in ("/debug/requests", "/debug/fibers?list=1", "/metrics"):
        assert "SECRET" not in server.admin(target).text
    assert not server.lines("SECRET")
    assert "/up/demo/sleep?ms&access_token&flag" in server.await_line("msg=request")


def test_the_access_log_has_a_querys_values_on_request(start, tmp_path):
    (tmp_path / "weft.toml").write_text("access_log = true\naccess_log_query = true")
    server = start("--config", tmp_path / "weft.toml")
    server.get("/plaintext?page=2")
    assert "/plaintext?page=2" in server.await_line("msg=request")


@pytest.mark.parametrize(
    ("header", "value"), [("X-Api-Key", "SECRET"), ("authorization", "SECRET"), ("X-Caller", "Bearer SECRET")]
)
def test_a_credential_names_a_tenant_only_by_its_hash(start, header, value):
    server = start("--demo", "--access-log", "--slow-request=1ms", f"--tenant-header={header}")
    assert ask(server.port, "/demo/cpu?ms=20", {header: value}) == 200
    label = "sha256:" + hashlib.sha256(value.encode()).hexdigest()[:12]
    wait_until(lambda: "/demo/cpu" in server.admin("/debug/requests").text, "the request's record")
    for target in ("/debug/requests", "/debug/sched", "/metrics"):
        assert "SECRET" not in server.admin(target).text
    server.await_metric("weft_tenant_cpu_seconds_total", positive, tenant=label)
    assert not server.lines("SECRET")


def test_an_ordinary_header_names_a_tenant_readably(start):
    server = start("--demo", "--tenant-header=X-Tenant")
    assert ask(server.port, "/demo/cpu?ms=20", {"X-Tenant": "acme"}) == 200
    server.await_metric("weft_tenant_cpu_seconds_total", positive, tenant="acme")
