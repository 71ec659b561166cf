"""The end-to-end tests drive the programs of one build, E2E_BUILD_DIR, through sockets and signals."""

from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("harness")

from certificates import Authority, Pair  # noqa: E402
from cgroups import inside, memory_cgroup_of  # noqa: E402
from harness import HOST, WEFT, Server  # noqa: E402


@pytest.fixture(scope="module")
def authority(tmp_path_factory) -> Authority:
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def pair(authority) -> Pair:
    return authority.issue()


@pytest.fixture
def start():
    """Starts servers, which must end cleanly with the test."""
    with ExitStack() as stack:

        def start_server(*flags, program=WEFT, launcher=(), env=None) -> Server:
            addresses = ["--listen", f"{HOST}:0", "--admin-listen", f"{HOST}:0"]
            # On a busy machine any test's requests may queue, so only those that ask for it are shed.
            env = {"WEFT_MAX_QUEUE_TIME": "off", **(env or {})}
            server = stack.enter_context(Server([*launcher, program, *addresses, *map(str, flags)], env))
            server.await_start()
            return server

        yield start_server


@pytest.fixture
def pod():
    """A memory cgroup of 128 MiB. Ask for it before `start`, so that it outlasts the server."""
    with memory_cgroup_of(128) as path:
        yield [*inside(path), "prlimit", "--core=0"]


@pytest.fixture
def demo(start) -> Server:
    return start("--demo")
