"""A failure leaves a record that says what happened, and does not flood the log."""

import json
import re
import signal

import pytest
from harness import SHOP, unsanitized, wait_until

NO_CORE = ("prlimit", "--core=0")


def test_a_daemon_that_ends_by_its_own_timeout_is_logged_and_a_periodic_job_goes_on(start):
    server = start(program=SHOP)
    assert server.connect().send("/ledger/jobs", "POST").answer().status == 200
    assert re.search(r"spawned_at=\S*ledger.cc:\d+", server.await_line("did not catch its own timeout"))
    assert "exception=weft::TimedOut" in server.await_line("a periodic job failed")
    server.await_metric("weft_periodic_job_failures_total", lambda count: count >= 3)


def test_an_exception_from_a_handler_is_logged_with_its_type(start):
    server = start(program=SHOP)
    assert server.get("/ledger/missing").status == 500
    assert "error=map::at exception=std::out_of_range" in server.await_line("a handler failed")


def test_a_rate_limited_line_says_how_many_were_left_out(start):
    server = start(program=SHOP)
    client, sent = server.connect(), []
    pattern = r"database is down.* shard=1 suppressed=\d+"
    wait_until(lambda: sent.append(client.get("/ledger/outage")) or server.lines(pattern), "a second line")
    assert len(server.lines("database is down")) < len(sent)


@unsanitized
@pytest.mark.parametrize(
    ("target", "number", "words"),
    [("/crash", signal.SIGSEGV, "SIGSEGV"), ("/ledger/terminate", signal.SIGABRT, "std::out_of_range")],
)
def test_a_crash_is_one_record_of_a_json_log(start, target, number, words):
    server = start("--log-format=json", program=SHOP, launcher=NO_CORE)
    server.expected_status = -number
    server.connect().send(target)
    server.wait()
    (crash,) = [record for record in map(json.loads, server.log) if record["level"] == "error"]
    assert words in crash["msg"] and f"route {target}" in crash["msg"] and "crashed" in crash["dump"]
