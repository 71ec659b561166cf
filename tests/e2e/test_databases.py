"""The clients of PostgreSQL and Redis, against real servers. tests/data has the tests that need no HTTP."""

import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from certificates import Authority
from harness import BANK, BUILD, HOST, environment, wait_until, wrk
from postgres import Postgres

WORLD = (
    "CREATE TABLE world AS SELECT generate_series(1, 10000) id, 0 n; ALTER TABLE world ADD PRIMARY KEY (id)"
)
SLEEPERS = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serving(command: list, port: int, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(lambda: accepts(port), f"{command[0]} to start")
            yield
        finally:
            process.terminate()


def redis(port: int, *flags: str):
    # Debian's redis-tools has the server under this name, with no service.
    command = ["redis-server", "--bind", HOST, "--save", "", "--port", str(port), *flags]
    return serving(command, port, executable=shutil.which("redis-check-rdb"))


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        server.create()
        server.start()
        with server.session() as session:
            session.run(WORLD)
        yield server


@pytest.fixture
def bank(postgres, start):
    def start_bank(*flags, **env):
        env = {"DATABASE_URL": postgres.url, "REDIS_URL": f"redis://{HOST}:1"} | env
        return start(*flags, program=BANK, env=env)

    return start_bank


def passes(tests: str, **env: str) -> None:
    command = [BUILD / "tests/data/data_test", f"--gtest_filter={tests}"]
    result = subprocess.run(command, env=environment(env), capture_output=True, text=True, errors="replace")
    assert result.returncode == 0 and "[       OK ]" in result.stdout, result.stdout + result.stderr


def test_postgres(postgres):
    passes("Postgres*", DATABASE_URL=postgres.url)


def test_postgres_behind_pgbouncer(postgres, pair):
    """With its large buffer, it also sends longer TLS records than PostgreSQL does."""
    port, directory = free_port(), postgres.directory
    for name, source in (("bouncer.crt", pair.cert), ("bouncer.key", pair.key)):
        (directory / name).write_bytes(source.read_bytes())
    (directory / "users").write_text('"test" ""\n')
    (directory / "pgbouncer.ini").write_text(
        f"[databases]\npostgres = host={directory}\n[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {port}\n"
        "unix_socket_dir =\nauth_type = trust\nauth_file = users\n"
        "pool_mode = transaction\ndefault_pool_size = 3\npkt_buf = 65536\n"
        # Without these two, PgBouncer loads the system's CA certificates, which a bare Debian lacks.
        "server_tls_sslmode = disable\nclient_tls_ca_file = bouncer.crt\n"
        "client_tls_sslmode = require\n"
        "client_tls_cert_file = bouncer.crt\nclient_tls_key_file = bouncer.key\n"
    )
    with serving(["pgbouncer", "-q", "pgbouncer.ini"], port, cwd=directory, **postgres.owner):
        passes("Postgres.*", DATABASE_URL=f"postgresql://test@{HOST}:{port}/postgres")


def test_redis_with_a_password():
    port = free_port()
    with redis(port, "--requirepass", "s3/cret"):
        passes("Redis.*", REDIS_URL=f"redis://:s3%2Fcret@{HOST}:{port}/2")


def test_tls_to_both_needs_a_trusted_certificate(bank, tmp_path):
    authority = Authority(tmp_path)
    pair, pg_port, redis_port = authority.issue(), free_port(), free_port()
    tls = ["--tls-port", str(redis_port), "--tls-cert-file", pair.cert, "--tls-key-file", pair.key]
    with Postgres() as secure, redis(free_port(), *tls, "--tls-auth-clients", "no"):
        secure.create()
        secure.install("server.crt", pair.cert)
        secure.install("server.key", pair.key)
        secure.start(f"listen_addresses={HOST}", "ssl=on", port=pg_port)
        urls = {"REDIS_URL": f"rediss://{HOST}:{redis_port}"}
        urls["DATABASE_URL"] = f"postgresql://test@{HOST}:{pg_port}/postgres?sslmode=verify-full"
        trust = {"PGSSLROOTCERT": str(authority.ca_file), "SSL_CERT_FILE": str(authority.ca_file)}
        passes("*.EachReply*:Redis.Replies*:Postgres.AStream*", **urls, **trust)
        wary = bank(**urls)
        assert [wary.get(target).status for target in ("/slow/0", "/cached")] == [500, 500]
        wary.await_line("PostgreSQL.*certificate")
        wary.await_line("Redis.*certificate")


def test_a_hang_up_cancels_the_query_and_a_slow_request_names_it(bank, postgres):
    server = bank()
    with postgres.session() as sql:
        clients = server.start_requests(8, "/slow/600")
        wait_until(lambda: sql.run(SLEEPERS) == "8", "the queries to start")
        for client in clients:
            client.close()
        wait_until(lambda: sql.run(SLEEPERS) == "0", "the queries to end")
    server.await_metric("weft_http_requests_total", 8, code="499")
    shown = server.admin("/debug/requests").text
    assert "select pg_sleep($1::text::float)" in shown and "bank.cc:" in shown
    assert server.get("/row").status == 200
    assert server.metric("weft_database_connections_total", system="postgres") <= 9


def test_a_grpc_deadline_cancels_the_query(bank, postgres):
    server = bank()
    with grpc.insecure_channel(f"{HOST}:{server.port}", [("grpc.enable_http_proxy", 0)]) as channel:
        slow = channel.unary_unary("/bank.Bank/Slow")
        assert slow(b"\n\x010") == b"\n\x010"  # It now has a connection to the database.
        assert slow.future(b"\n\x03600", timeout=1).code() == grpc.StatusCode.DEADLINE_EXCEEDED
    server.await_metric("weft_database_calls_total", 1, result="cancelled")
    with postgres.session() as sql:
        wait_until(lambda: sql.run(SLEEPERS) == "0", "the query to end")


def test_concurrent_reads_share_connections(bank):
    server = bank()
    shared = "weft_database_shared_calls_total"
    wait_until(lambda: wrk(server.port, "/row", 64) and server.metric(shared, system="postgres"), "sharing")


def test_transfers_keep_their_sum_through_a_restart(bank, postgres):
    server = bank()

    def transfer_until(status: int) -> None:
        wait_until(lambda: server.get("/move").status == status, f"an answer of {status}")

    with ThreadPoolExecutor(8) as threads:
        transfer_until(200)
        failing = [threads.submit(transfer_until, 500) for _ in range(8)]
        postgres.stop()
        for each in failing:
            each.result()
    postgres.start()
    transfer_until(200)
    with postgres.session() as sql:
        assert sql.run("SELECT sum(n), bool_or(n <> 0) FROM world") == "0|t"


def test_redis_is_used_again_when_it_returns(bank):
    port = free_port()
    server = bank(REDIS_URL=f"redis://{HOST}:{port}")
    for _ in range(2):
        with redis(port):
            wait_until(lambda: server.get("/cached").text == "nothing", "Redis to be used")
        assert server.get("/cached").status == 500
