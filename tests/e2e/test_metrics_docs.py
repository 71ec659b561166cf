"""docs/metrics.md lists exactly what is served."""

import re

from certificates import Authority
from harness import BANK, FOREVER, SOURCE, positive


def documented() -> dict[str, tuple[str, set[str]]]:
    page = (SOURCE / "docs/metrics.md").read_text()
    rows = re.findall(r"^\| `(\w+)(?:\{(.*?)\})?` \| (counter|gauge|histogram) \|", page, re.MULTILINE)
    return {name: (kind, set(re.findall(r"\w+", labels))) for name, labels, kind in rows}


def served(server) -> dict[str, tuple[str, set[str]]]:
    kinds = re.findall(r"^# TYPE (\w+) (\w+)$", server.admin("/metrics").text, re.MULTILINE)
    labels = {name: set(tags) for name, tags, _ in server.series()}
    samples = {name: f"{name}_count" if kind == "histogram" else name for name, kind in kinds}
    return {name: (kind, labels[samples[name]]) for name, kind in kinds if samples[name] in labels}


def test_names_types_and_labels_agree(start, tmp_path):
    server = start("--demo", "--shutdown-timeout=0s")
    # Some series appear only once there has been a request, a call to an upstream, an orphan and a stream.
    with server.connect().send(f"/demo/orphan?ms={FOREVER}&detach=1"):
        server.await_metric("weft_http_client_requests_total", positive)
    server.await_metric("weft_http_requests_total", positive)
    server.await_metric("weft_fibers_orphaned_by_site", positive)
    with server.connect().send("/demo/events"):
        server.await_metric("weft_http_streams", 1)
    server.await_metric("weft_http_stream_duration_seconds_count", 1)
    secure = start(*Authority(tmp_path).issue().flags)
    bank = start(program=BANK, env={"DATABASE_URL": f"host={tmp_path}", "REDIS_URL": f"unix:{tmp_path}/none"})
    assert served(bank) | served(secure) | served(server) == documented()
