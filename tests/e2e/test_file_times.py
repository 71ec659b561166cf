"""A time that a build tool gives to every file says nothing about a file's content."""

import os
import urllib.request

import pytest
from harness import HOST


@pytest.mark.parametrize("time", [0, 1, 315532801])
def test_a_placeholder_time_gives_no_validator(start, tmp_path, time):
    (tmp_path / "index.html").write_text("content")
    os.utime(tmp_path / "index.html", (time, time))
    server = start(f"--static=/={tmp_path}")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    date = "Tue, 01 Jan 1980 00:00:01 GMT"
    for headers in (
        {},
        {"If-Modified-Since": date},
        {"If-None-Match": f'"{time:x}.0-7"'},
        {"Range": "bytes=1-", "If-Range": date},
        {"Range": "bytes=1-", "If-Range": ""},
    ):
        with direct.open(urllib.request.Request(f"http://{HOST}:{server.port}/", headers=headers)) as answer:
            assert (answer.status, answer.read()) == (200, b"content")
            assert "ETag" not in answer.headers and "Last-Modified" not in answer.headers
