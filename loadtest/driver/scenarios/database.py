"""Server CPU for requests that use PostgreSQL or Redis, which share the generator's core."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from .. import build, client, contest
from ..bench import Bench, Plan, Scenario, two_cores
from ..errors import UnavailableError
from ..loads import Steady
from ..peers import NET_HTTP, WEFT
from ..process import output_of, spawn, wait_until
from ..report import Table
from ..servers import Command, Server, two_free_ports
from ..targets import at_least

# The title, the load, and the share of Go's CPU that weft may use.
_ROWS = {
    "row": ("One row by its key", Steady("/row", 256), 0.5),
    "redis": ("One Redis GET", Steady("/cached", 256), 0.4),
    "twenty": ("Twenty queries", Steady("/twenty"), 1.0),
    "transaction": ("A transaction of five statements", Steady("/move"), 1.0),
    "thousand": ("A thousand rows into structs", Steady("/thousand"), 1.0),
    "alone": ("One row, for one client", Steady("/row", 1), 1.0),
}
_WORLD = (
    "create table world as select generate_series(1, 10000) id, 0 n; alter table world add primary key (id)"
)


@contextmanager
def _databases(directory: Path) -> Iterator[dict[str, str]]:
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


def _given(urls: dict[str, str], server: Server) -> Server:
    return replace(server, command=lambda site: replace(server.command(site), environment=urls))


def _go() -> Server:
    pq, redigo = (build.debian_version(f"golang-github-{name}-dev") for name in ("lib-pq", "gomodule-redigo"))
    program = build.go_program("peers/bank.go", with_debian_packages=True)
    version = f"{output_of(build.go(), 'env', 'GOVERSION')}, lib/pq {pq}, redigo {redigo}"
    return Server(NET_HTTP, version, lambda site: Command([program, site.address]), checked=())


def run(bench: Bench, plan: Plan) -> Iterator[Table]:
    servers = [*bench.weft_apps("bank"), *([_go()] if NET_HTTP in bench.peer_names else [])]
    bench.versions |= {server.name: server.version for server in servers}
    with _databases(bench.scratch / "databases") as urls:
        entrants = [contest.Entrant(_given(urls, server)) for server in servers]
        for row in plan.rows:
            title, load, share = _ROWS[row]
            rounds = contest.interleave(row, entrants, load, plan)
            table = contest.tabulate(title, row, [server.name for server in servers], rounds)
            table.targets.append(contest.within(table, share, NET_HTTP))
            if row == "row":
                table.targets.append(
                    at_least(1.7, "weft's rate over Go's", table.ratio(contest.RATE, [WEFT], [NET_HTTP]))
                )
            yield table


SCENARIO = Scenario(
    "server CPU with PostgreSQL and Redis",
    Plan(rounds=5, seconds=1, rows=tuple(_ROWS)),
    run,
    by_default=False,
)
