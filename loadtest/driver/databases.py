"""PostgreSQL and Redis, with what loadtest/bank.cc expects in them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from . import build, client
from .bench import two_cores
from .errors import UnavailableError
from .process import output_of, spawn, wait_until
from .servers import Server, two_free_ports

_WORLD = (
    "create table world as select generate_series(1, 10000) id, 0 n; alter table world add primary key (id)"
)


@contextmanager
def running(directory: Path) -> Iterator[dict[str, str]]:
    """Starts both servers, and gives their URLs."""
    initdb = next(Path("/usr").glob("lib/postgresql/*/bin/initdb"), None)
    initdb = initdb or next(Path("/usr/local").glob("lib/postgresql/*/bin/initdb"), None)
    if not initdb:
        raise UnavailableError("PostgreSQL is not installed; get it with `scripts/setup bench`")
    redis = directory / "redis-server"  # Debian's redis-tools has the server under another name.
    directory.mkdir()
    redis.symlink_to(build.find_tool("redis-check-rdb", "`scripts/setup bench`"))
    owner = []
    if os.geteuid() == 0:  # PostgreSQL refuses to be root.
        shutil.chown(directory, "nobody")
        owner = ["setpriv", "--reuid=nobody", "--pdeathsig=keep"]
    data, core = directory / "data", two_cores()[1]
    pg_port, redis_port = map(str, two_free_ports())
    output_of(*owner, initdb, "--username=bench", "--auth=trust", "--no-sync", "--no-locale", data)
    with ExitStack() as stack:
        log = stack.enter_context((directory / "log").open("w"))
        flags = ["-h", client.HOST, "-p", pg_port, "-k", "", "-F"]
        stack.enter_context(
            spawn([*owner, initdb.with_name("postgres"), "-D", data, *flags], output=log, core=core)
        )
        flags = ["--bind", client.HOST, "--port", redis_port, "--save", ""]
        stack.enter_context(spawn([redis, *flags], output=log, core=core))
        wait_until(
            lambda: (directory / "log").read_text().count("to accept connections") == 2, "the databases"
        )
        url = f"postgresql://bench@{client.HOST}:{pg_port}/postgres?sslmode=disable"
        output_of(initdb.with_name("psql"), url, "-c", _WORLD)
        output_of("redis-cli", "-h", client.HOST, "-p", redis_port, "SET", "k", "Hello, World!")
        yield {"DATABASE_URL": url, "REDIS_URL": f"redis://{client.HOST}:{redis_port}"}


def given(urls: dict[str, str], server: Server) -> Server:
    return replace(server, command=lambda site: replace(server.command(site), environment=urls))
