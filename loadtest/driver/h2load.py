"""A counted number of requests from h2load."""

import re
from collections.abc import Sequence

from . import build
from .errors import BenchmarkError
from .process import output_of
from .servers import Instance


def send(server: Instance, target: str, requests: int, options: Sequence[str], core: int | None) -> None:
    output = output_of(program(), f"--requests={requests}", *options, server.url(target), core=core)
    try:
        check(output, requests, "http/1.1" if "--h1" in options else "h2")
    except BenchmarkError as error:
        raise BenchmarkError(f"{server.name}: {error}") from None


def check(output: str, requests: int, protocol: str) -> None:
    """h2load exits with 0 whatever became of its requests, and falls back to HTTP/1.1."""
    if not re.search(rf"^Application protocol: {protocol}c?$", output, re.MULTILINE):
        raise BenchmarkError(f"h2load did not speak {protocol}:\n{output}")
    if f" {requests} succeeded, 0 failed" not in output or f"status codes: {requests} 2xx" not in output:
        raise BenchmarkError(f"h2load saw errors:\n{output}")


def successes(output: str) -> int:
    """How many responses had a 2xx status."""
    if not (codes := re.search(r"^status codes: (\d+) 2xx", output, re.MULTILINE)):
        raise BenchmarkError(f"h2load printed no summary:\n{output}")
    return int(codes[1])


def version() -> str:
    return output_of(program(), "--version").removeprefix("h2load ")


def program() -> str:
    return build.find_tool("h2load", "`apt install nghttp2-client`")
