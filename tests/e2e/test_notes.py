"""The service in examples/notes, over a real PostgreSQL.

A slow query here is one that waits for a row that the test has locked, so it lasts exactly as long as needed.
"""

import http.client
import json
import socket
from contextlib import contextmanager

import pytest
from harness import BUILD, HOST, SOURCE, Answer, Connection, Server, run, wait_until
from postgres import Postgres, Session

NOTES = BUILD / "examples/notes/notes"
ADA, BOB = "ada-s3cret", "bob-s3cret"
ACCOUNTS = {"WEFT_ACCOUNTS": f"ada:{ADA},bob:{BOB}"}
TEXT = {"text": "new"}


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        server.create()
        server.start()
        with server.session() as session:
            session.run((SOURCE / "examples/notes/schema.sql").read_text())
        yield server


@pytest.fixture
def sql(postgres):
    """A session, on a board with Ada's notes 1 and 2."""
    with postgres.session() as session:
        session.run("TRUNCATE notes RESTART IDENTITY")
        session.run("INSERT INTO notes (author, text) VALUES ('ada', 'one'), ('ada', 'two')")
        yield session


@pytest.fixture
def notes(postgres, sql, start):
    """Starts the service on one processor, with no timeout unless a flag gives one."""

    def start_notes(*flags) -> Server:
        env = ACCOUNTS | {"WEFT_DATABASE": postgres.url}
        usual = ["--procs=1", "--request-timeout=off"]
        server = start(*usual, *flags, program=NOTES, env=env)
        await_readiness(server, 200)
        return server

    return start_notes


def await_readiness(server: Server, status: int) -> None:
    wait_until(lambda: server.admin("/readyz").status == status, f"/readyz to answer {status}")


def send(server: Server, method: str, target: str, body=b"", login=f"Bearer {ADA}") -> Connection:
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"{method} {target} HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(content)}\r\n"
    head += "Content-Type: application/json\r\n"
    head += f"Authorization: {login}\r\n" if login else ""
    connection = server.connect()
    connection.socket.sendall(f"{head}\r\n".encode() + content)
    return connection


def call(*request, **options) -> Answer:
    with send(*request, **options) as connection:
        return connection.answer()


@contextmanager
def note_1_locked(postgres: Postgres):
    with postgres.session() as holder:
        holder.run("BEGIN; SELECT FROM notes WHERE id = 1 FOR UPDATE")
        yield


def slow_queries(sql: Session) -> int:
    return int(
        sql.run("SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query ~ '^(UPDATE|DELETE)'")
    )


def await_slow_queries(sql: Session, count: int) -> None:
    wait_until(lambda: slow_queries(sql) == count, f"{count} slow queries")


def test_a_note_is_created_read_edited_and_deleted(notes):
    server = notes()
    note = {"id": 3, "author": "bob", "text": "Zoë'); DROP TABLE notes; --"}
    created = call(server, "POST", "/notes", {"text": note["text"]}, f"bearer {BOB}")
    assert (created.status, created.headers["Location"], created.json()) == (201, "/notes/3", note)
    assert call(server, "GET", "/notes/3").json() == note
    assert server.metric("notes_created_total") == 1

    assert [call(server, method, "/notes/3", TEXT).status for method in ("PUT", "DELETE")] == [404, 404]
    assert call(server, "PUT", "/notes/1", TEXT).json()["text"] == "new"
    assert call(server, "DELETE", "/notes/2").status == 204
    assert [each["text"] for each in call(server, "GET", "/notes").json()] == [note["text"], "new"]


def test_a_list_that_takes_many_reads_is_whole(notes, sql):
    sql.run("INSERT INTO notes (author, text) SELECT 'bob', repeat('x', 1000) FROM generate_series(1, 101)")
    listed = call(notes(), "GET", "/notes").json()
    assert listed == [{"id": number, "author": "bob", "text": "x" * 1000} for number in range(103, 3, -1)]


def test_bad_input_is_told_what_is_wrong(notes):
    server = notes()
    for method, target, body, status, reason in [
        ("GET", "/notes/1x", b"", 400, "whole number"),
        ("GET", f"/notes/{2**63}", b"", 400, "whole number"),
        ("GET", "/notes/9", b"", 404, "nothing at"),
        ("GET", "/nothing", b"", 404, "No route"),
        ("PATCH", "/notes/1", b"", 405, "takes only"),
        ("POST", "/notes", b"{", 400, "not valid JSON"),
        ("POST", "/notes", b'{"text": "\xff"}', 400, "not valid JSON"),
        ("POST", "/notes", b"[" * 8000 + b"]" * 8000, 400, "nested"),
        ("POST", "/notes", b" " * 20_000, 413, "larger than"),
        ("POST", "/notes", {}, 422, "'text' is missing"),
        ("POST", "/notes", {"text": 7}, 422, "must be a string"),
        ("POST", "/notes", {"text": "x" * 1001}, 422, "1,000 bytes"),
        ("POST", "/notes", {"text": "a\0b"}, 422, "NUL"),
    ]:
        answer = call(server, method, target, body)
        assert (answer.status, answer.headers["Content-Type"]) == (status, "application/problem+json"), target
        assert reason in answer.json()["detail"]
    assert call(server, "POST", "/notes", {"text": "\1" * 1000}).status == 201  # The longest NOTIFY.


def test_only_a_known_token_gets_in_and_none_is_logged(notes):
    server = notes("--access-log", "--log-level=debug")
    for login in ("", "Bearer", f"Bearer {ADA[:-1]}", f"Bearer {ADA}x", f"Basic {ADA}"):
        answer = call(server, "GET", "/events", login=login)
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert call(server, "GET", "/notes/1").status == 200
    server.await_line("/notes/1")
    assert not server.lines("s3cre")


@pytest.mark.parametrize(
    ("flag", "status", "said"),
    [
        ("--database=postgresql://ada:s3cret@/notes", 0, "# database is secret, and is set"),
        ("--database=postgresql://ada:s3cret@[/notes", 2, "must be a URL"),
        ("--accounts=s3cret", 2, "must be USER:TOKEN"),
    ],
)
def test_config_checks_its_secrets_and_shows_none(flag, status, said):
    result = run("config", flag, program=NOTES, env=ACCOUNTS)
    printed = result.stdout + result.stderr
    assert result.returncode == status and said in printed and "s3cret" not in printed


def test_50_slow_queries_hold_up_no_other_and_finish_without_their_clients(notes, postgres, sql):
    server = notes()
    with note_1_locked(postgres):
        clients = [send(server, "PUT", "/notes/1", TEXT) for _ in range(50)]
        await_slow_queries(sql, 50)
        assert call(server, "GET", "/notes/2").json()["text"] == "two"
        assert server.metric("weft_sched_threads") < 50

        for client in clients:
            client.close()
        assert call(server, "GET", "/notes/2").status == 200
    server.await_metric("weft_http_requests_in_flight", 0)
    assert sql.run("SELECT count(*) FROM notes WHERE text = 'one'") == "0"


def test_a_timeout_answers_504_and_cancels_the_query(notes, postgres, sql):
    server, earlier = notes("--request-timeout=200ms", "--pool-size=1"), len(postgres.log())
    with note_1_locked(postgres):
        assert call(server, "PUT", "/notes/1", TEXT).status == 504
        # The only connection comes back without its query.
        wait_until(lambda: call(server, "GET", "/notes/2").status == 200, "an answer in time")
        await_slow_queries(sql, 0)
    assert "canceling statement due to user request" in postgres.log()[earlier:]


def test_a_request_ends_although_the_database_takes_no_cancel(notes, postgres, sql):
    server = notes("--request-timeout=3s")
    with note_1_locked(postgres):
        client = send(server, "PUT", "/notes/1", TEXT)
        await_slow_queries(sql, 1)
        with postgres.deaf():
            assert client.answer().status == 504
            server.await_metric("weft_http_requests_in_flight", 0)
        await_slow_queries(sql, 0)


def test_a_full_pool_makes_requests_wait_until_their_turn_or_their_end(notes, postgres, sql):
    server = notes("--pool-size=2")
    with note_1_locked(postgres):
        clients = [send(server, "PUT", "/notes/1", TEXT) for _ in range(2)]
        await_slow_queries(sql, 2)
        clients += [send(server, "PUT", "/notes/1", TEXT), send(server, "GET", "/notes/2")]
        server.await_metric("weft_http_requests_in_flight", 4)
        clients.pop().close()
        server.await_metric("weft_http_requests_total", 1, code="499")
        assert slow_queries(sql) == 2
        await_readiness(server, 200)
    assert [client.answer().status for client in clients] == [200] * 3
    assert sql.run("SELECT count(*) FROM pg_stat_activity WHERE query ~ '^UPDATE'") == "2"


def next_change(feed: http.client.HTTPResponse) -> dict:
    return json.loads(next(line for line in feed if line.startswith(b"data:"))[5:])


@contextmanager
def watch(server: Server):
    with send(server, "GET", "/events") as client, http.client.HTTPResponse(client.socket) as feed:
        feed.begin()
        yield feed


def test_the_feed_has_the_changes_of_every_replica(notes):
    first, second = notes(), notes()
    with watch(first) as feed:
        call(second, "POST", "/notes", {"text": "two\nlines"})
        call(first, "DELETE", "/notes/1")
        assert next_change(feed) == {
            "change": "insert",
            "note": {"id": 3, "author": "ada", "text": "two\nlines"},
        }
        assert next_change(feed) == {"change": "delete", "note": {"id": 1, "author": "ada", "text": "one"}}


def test_it_outlives_its_database(notes, postgres):
    server, idle = notes(), notes()
    assert call(idle, "GET", "/notes/1").status == 200
    with watch(server) as feed:
        postgres.stop()
        try:
            assert call(server, "GET", "/notes/1").status == 503
            assert "database: " in server.admin("/readyz").text
            wait_until(lambda: "feed: " in server.admin("/readyz").text, "the feed to notice")
            assert server.admin("/healthz").status == 200
        finally:
            postgres.start()
        await_readiness(server, 200)
        assert call(idle, "PUT", "/notes/1", TEXT).status == 200  # Its pool held a dead connection.
        assert next_change(feed)["change"] == "update"


@pytest.fixture
def silent_port():
    """The kernel accepts connections here, and nothing ever answers them."""
    with socket.create_server((HOST, 0)) as listener:
        yield listener.getsockname()[1]


def test_a_silent_database_times_out(start, silent_port):
    env = ACCOUNTS | {"WEFT_DATABASE": f"postgresql://{HOST}:{silent_port}/notes?connect_timeout=1"}
    server = start("--request-timeout=off", program=NOTES, env=env)
    assert call(server, "GET", "/notes/1").status == 503
    assert "did not answer in time" in server.await_line("the feed is down")


@pytest.mark.parametrize("source", ["url", "variables"])
def test_the_host_after_a_silent_one_is_tried(start, postgres, sql, silent_port, source):
    hosts, ports = f"{HOST},{postgres.url.partition('host=')[2]}", f"{silent_port},5432"
    env = ACCOUNTS | {"WEFT_DATABASE": "postgresql://test@/postgres"}
    if source == "url":
        env["WEFT_DATABASE"] += f"?host={hosts}&port={ports}&connect_timeout=2"
    else:
        env |= {"PGHOST": hosts, "PGPORT": ports, "PGCONNECT_TIMEOUT": "2"}
    server = start("--request-timeout=off", program=NOTES, env=env)
    wait_until(lambda: call(server, "GET", "/notes/1").status == 200, "the second host to be used")


def test_a_connection_that_breaks_in_a_query_answers_503(notes, postgres, sql):
    server = notes("--pool-size=1")
    with note_1_locked(postgres):
        client = send(server, "PUT", "/notes/1", TEXT)
        await_slow_queries(sql, 1)
        sql.run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query ~ '^(UPDATE|DELETE)'")
        assert client.answer().status == 503
    assert call(server, "GET", "/notes/1").status == 200


def test_sigterm_ends_the_feed_and_lets_a_query_finish(notes, postgres, sql):
    server = notes()
    with watch(server) as feed, note_1_locked(postgres):
        client = send(server, "DELETE", "/notes/1")
        await_slow_queries(sql, 1)
        server.signal()
        assert b"data:" not in feed.read()
    with client:
        assert client.answer().status == 204
    assert server.wait() == 0
