"""Checks a contained build of loadtest/bank.cc, which uses every optional library."""

from postgres import Postgres
from tools import Container, beside, contained, output

_ZERO_SECONDS = "\0\0\0\0\3\n\x010"
_CURL = ["curl", "-sSi", "--noproxy", "*", "--http2-prior-knowledge", "-Hcontent-type: application/grpc"]


def assert_grpc_reaches_postgres(container: Container, *command: str, user: str = "0:0") -> None:
    with Postgres() as postgres:
        postgres.create()
        postgres.start()
        postgres.directory.chmod(0o755)
        (message := postgres.directory / "message").write_text(_ZERO_SECONDS)
        (socket := container.root / ".s.PGSQL.5432").touch()
        output("mount", "--bind", postgres.directory / socket.name, socket)
        try:
            urls = ["DATABASE_URL=host=/ user=test dbname=postgres", "REDIS_URL=unix:/none"]
            with contained(container, "env", *urls, *command, user=user) as server:
                answer = beside(
                    server, *_CURL, "--data-binary", f"@{message}", "127.0.0.1:8080/bank.Bank/Slow"
                )
        finally:
            output("umount", socket)
    assert "grpc-status: 0" in answer and _ZERO_SECONDS in answer
