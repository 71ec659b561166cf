import subprocess
import time
from pathlib import Path

from harness import FOREVER, positive, wrk

NAMES = """
    weft_sched_procs weft_sched_idle_procs weft_sched_threads weft_sched_spinning_threads
    weft_sched_idle_threads weft_sched_max_threads weft_sched_thread_waits_total
    weft_sched_latency_seconds_count weft_sched_switches_total weft_sched_steals_total
    weft_sched_preemptions_total weft_sched_handoffs_total weft_sched_paced_seconds_total
    weft_netpoll_events_total weft_timers weft_fibers_spawned_total weft_fibers_orphaned
    weft_cpu_limit_cores weft_cpu_periods_total weft_cpu_throttled_periods_total
    weft_cpu_throttled_seconds_total weft_http_requests_in_flight weft_http_max_connections
    weft_log_dropped_lines_total weft_build_info process_cpu_seconds_total process_resident_memory_bytes
    process_open_fds process_max_fds process_start_time_seconds
"""
LABELLED = {
    ("weft_sched_runqueue_length", "queue"): "global background admission 0 1",
    ("weft_stacks", "guarded"): "true false",
    ("weft_fibers", "state"): "running runnable waiting blocked hibernating",
    ("weft_blocking_calls", "state"): "busy queued",
    ("weft_http_connections", "state"): "idle active",
    ("weft_http_request_duration_seconds_count", "route"): "/plaintext /json unmatched",
    ("weft_context_cancellations_total", "cause"): (
        "client_gone deadline request_done sibling_failed shutdown explicit overloaded"
    ),
}


def test_every_series_with_fixed_labels_exists_from_the_start(start):
    series = start("--procs=2").series()
    assert set(NAMES.split()) <= {name for name, _, _ in series}
    for (name, label), values in LABELLED.items():
        assert {labels[label] for found, labels, _ in series if found == name} == set(values.split())
    assert not any(value for name, _, value in series if name == "weft_context_cancellations_total")


def test_promtool_is_silent(demo):
    for target in ("/plaintext", "/absent", "/demo/sleep?ms=x"):
        demo.get(target)
    answer = demo.admin("/metrics")
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    result = subprocess.run(["promtool", "check", "metrics"], input=answer.body, capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_the_count_of_requests_agrees_with_wrk(start):
    server, connections = start("--procs=2"), 64
    answered = wrk(server.port, "/plaintext", connections)
    server.await_metric("weft_http_connections", 0)
    counted = server.metric("weft_http_requests_total", route="/plaintext", method="GET")
    # wrk stops with a request in flight on each connection.
    assert 0 < answered <= counted <= answered + connections
    assert server.metric("weft_http_request_duration_seconds_count", route="/plaintext") == counted
    assert server.metric("weft_sched_latency_seconds_count") > 0


def test_clients_cannot_add_labels(demo):
    for number in range(3):
        demo.connect().send(f"/absent/{number}", "PROPFIND").answer()
    demo.await_metric("weft_http_requests_total", 3, route="unmatched", method="other")


def test_gauges_follow_connections_and_fibers(demo):
    for _ in range(10):
        demo.connect().get("/plaintext")
    demo.start_requests(3, f"/demo/sleep?ms={FOREVER}")
    demo.await_metric("weft_http_connections", 10, state="idle")
    demo.await_metric("weft_http_connections", 3, state="active")
    demo.await_metric("weft_fibers", 10, state="hibernating")
    demo.await_metric("weft_timers", positive)


def test_the_process_metrics_agree_with_the_kernel(start):
    before = time.time()
    server = start()
    assert before <= server.metric("process_start_time_seconds") <= time.time()
    directory = Path(f"/proc/{server.pid}/fd")
    # The scrape's own connection is the one more.
    server.await_metric("process_open_fds", lambda count: count == len(list(directory.iterdir())) + 1)


def test_scrapes_do_not_show_in_the_metrics(demo):
    for _ in range(5):
        demo.admin("/healthz")
    assert demo.metric("weft_http_requests_total") == demo.metric("weft_http_connections") == 0
