"""A real PostgreSQL in a scratch directory. By default it listens only on a socket there."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import PATIENCE, wait_until

_OPTIONS = ["listen_addresses=", "fsync=off", "jit=off", "max_connections=150", "shared_buffers=8MB"]


def _programs() -> Path:
    """Debian keeps them off the PATH, and scripts/setup unpacks them under /usr/local."""
    found = [*Path("/usr/local/lib").glob("postgresql/*/bin/initdb")]
    found += [*Path("/usr/lib").glob("postgresql/*/bin/initdb"), shutil.which("initdb")]
    assert found[0], "PostgreSQL is missing: run scripts/setup"
    return Path(found[0]).resolve().parent


def _owner() -> dict:
    """How to run the server, which refuses to be root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Session:
    """One connection, through psql."""

    def __init__(self, psql: subprocess.Popen) -> None:
        self._psql = psql

    def run(self, sql: str) -> str:
        """Waits for the statements, which must succeed, and returns their rows."""
        self._psql.stdin.write(f"{sql};\n\\echo (end)\n")
        self._psql.stdin.flush()
        rows = []
        while (line := self._psql.stdout.readline()) != "(end)\n":
            assert line, f"psql failed at: {sql}"
            rows.append(line)
        return "".join(rows).strip()


class Postgres:
    def __init__(self) -> None:
        self._bin = _programs()
        # pytest's own directories are closed to other users, and too deep for a socket.
        self.directory = Path(tempfile.mkdtemp(prefix="weft-postgres-"))
        self.owner = _owner()
        self._server: subprocess.Popen | None = None
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        self._env["LC_ALL"] = "C"
        self.url = ""

    def __enter__(self) -> "Postgres":
        return self

    def __exit__(self, *_) -> None:
        self.stop()
        shutil.rmtree(self.directory)

    def _spawn(self, program: str, *arguments: str, **options) -> subprocess.Popen:
        command = [self._bin / program, "-D", "data", *arguments]
        return subprocess.Popen(command, cwd=self.directory, env=self._env, **self.owner, **options)

    def _give(self, path: Path) -> None:
        if self.owner:
            os.chown(path, self.owner["user"], self.owner["group"])

    def install(self, name: str, source: Path) -> None:
        """Copies a file into the data directory, for the server's eyes only."""
        copy = Path(shutil.copy(source, self.directory / "data" / name))
        copy.chmod(0o600)
        self._give(copy)

    def create(self) -> None:
        self._give(self.directory)
        flags = ["--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        assert self._spawn("initdb", *flags, stdout=subprocess.DEVNULL).wait() == 0

    def start(self, *options: str, port: int = 5432) -> None:
        self.url = f"postgresql://test@:{port}/postgres?host={self.directory}"
        flags = ["-k", str(self.directory), "-p", str(port), *(f"--{each}" for each in [*_OPTIONS, *options])]
        with (self.directory / "log").open("a") as log:
            self._server = self._spawn("postgres", *flags, stderr=log)
        wait_until(self._is_ready, "PostgreSQL to start")

    def _is_ready(self) -> bool:
        assert self._server.poll() is None, self.log()
        return subprocess.call([self._bin / "pg_isready", "-q", "-d", self.url], env=self._env) == 0

    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def stop(self) -> None:
        if self._server:
            self._server.send_signal(signal.SIGINT)  # A fast shutdown, which ends every session.
            self._server.wait(PATIENCE)

    @contextmanager
    def deaf(self) -> Iterator[None]:
        """Sessions go on, but a new connection gets no answer, and so neither does a cancel."""
        self._server.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._server.send_signal(signal.SIGCONT)

    @contextmanager
    def session(self) -> Iterator[Session]:
        command = [self._bin / "psql", "--no-psqlrc", "-qAt", "--set=ON_ERROR_STOP=1", self.url]
        env = self._env | {"PGOPTIONS": f"--statement_timeout={PATIENCE}s"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=env, text=True, **pipes) as psql:
            yield Session(psql)
