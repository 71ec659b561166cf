import subprocess
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("running")

from running import HOST, PROGRAMS, WEFT, Server  # noqa: E402


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start_server(*flags, program=WEFT, env=None):
            addresses = ["--listen", f"{HOST}:0", "--admin-listen", f"{HOST}:0"]
            # On a busy machine any request may queue, so only the tests that ask for it get refusals.
            env = {"WEFT_MAX_QUEUE_TIME": "off"} | (env or {})
            server = stack.enter_context(Server([program, *addresses, *flags], env))
            assert server.await_start()
            return server

        yield start_server


@pytest.fixture
def service(start):
    return start(program=PROGRAMS / "service")


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """A directory with tls.crt and tls.key."""
    directory = tmp_path_factory.mktemp("keys")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout tls.key -out tls.crt"
        f" -subj /CN=localhost -addext subjectAltName=IP:{HOST}"
    )
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    return directory
