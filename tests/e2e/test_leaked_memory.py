"""A leak. It is apart from test_memory.py because it mostly waits, for the 30 s that the server allows."""

import gzip

from harness import HOARDER, wait_until


def test_a_leak_is_logged_shows_in_the_heap_profile_and_in_the_end_fails_the_probes(pod, start):
    server = start(program=HOARDER, launcher=pod, env={"WEFT_MAX_QUEUE_TIME": "200ms"})
    wait_until(lambda: any(server.get("/leak?kib=256").status == 503 for _ in range(100)), "a refusal")
    server.await_line("memory is short, and requests hold little")
    assert server.admin("/healthz").status == 200

    profile = gzip.decompress(server.admin("/debug/pprof/heap").body)
    # There is no room for line tables now, so it names the function. A string in it follows its length.
    assert b"[route /leak]" in profile and b"\x04leak" in profile

    wait_until(lambda: server.admin("/healthz").status == 503, "the probe to fail", patience=90)
    assert "memory" in server.admin("/readyz").text
    server.await_line("only a restart can help")
