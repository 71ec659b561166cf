"""examples/grpc_echo under Python's grpcio, in cases like those of gRPC's interoperability tests."""

import gzip
import itertools
import queue
import subprocess

import grpc
import pytest
from certificates import Authority
from google.protobuf.wrappers_pb2 import StringValue
from harness import BUILD, HOST, PATIENCE, positive

Code = grpc.StatusCode
TEXT = {
    "request_serializer": lambda text: StringValue(value=text).SerializeToString(),
    "response_deserializer": lambda data: StringValue.FromString(data).value,
}


class Echo:
    def __init__(self, server, credentials=None):
        self.server = server
        target, options = f"{HOST}:{server.port}", [("grpc.enable_http_proxy", 0)]
        secure = credentials and grpc.secure_channel(target, credentials, options)
        self.channel = secure or grpc.insecure_channel(target, options)
        self.say = self.channel.unary_unary("/demo.Echo/Say", **TEXT)
        self.chat = self.channel.stream_stream("/demo.Echo/Chat", **TEXT)


@pytest.fixture
def connect(start):
    echoes = []

    def start_echo(*flags, credentials=None) -> Echo:
        echoes.append(Echo(start(*flags, program=BUILD / "examples/grpc_echo"), credentials))
        return echoes[-1]

    yield start_echo
    for each in echoes:
        each.channel.close()


def failure_of(call, *arguments, **options) -> grpc.RpcError:
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value


def say_with_curl(server, text: str, *headers: str) -> bytes:
    message = StringValue(value=text).SerializeToString()
    command = [
        "curl",
        "-si",
        "--http2-prior-knowledge",
        "--data-binary",
        "@-",
        "-Hcontent-type: application/grpc",
    ]
    command += [*(f"-H{each}" for each in headers), f"http://{HOST}:{server.port}/demo.Echo/Say"]
    return subprocess.check_output(command, input=len(message).to_bytes(5) + message, timeout=PATIENCE)


def test_unary_calls_of_any_size_with_compression_and_metadata_over_tls(connect, tmp_path):
    authority = Authority(tmp_path)
    echo = connect(
        *authority.issue().flags, credentials=grpc.ssl_channel_credentials(authority.ca_file.read_bytes())
    )
    for compression in grpc.Compression:
        for text in ("é", "x" * 271_828):
            answer, call = echo.say.with_call(
                text, metadata=[("note-bin", b"\0\xff")], compression=compression
            )
            assert answer == text and dict(call.trailing_metadata())["note-bin"] == b"\0\xff"
        assert (
            failure_of(echo.say, "x" * (5 << 20), compression=compression).code() == Code.RESOURCE_EXHAUSTED
        )


def test_each_failure_has_its_status(connect):
    echo = connect("--request-timeout=2s")
    empty = failure_of(echo.say, "", metadata=[("note-bin", b"kept")])
    assert (empty.code(), empty.details()) == (Code.INVALID_ARGUMENT, "Say something, 100%: ¿sí?")
    assert dict(empty.trailing_metadata())["note-bin"] == b"kept"
    assert failure_of(echo.say, "a", metadata=[("user", "mallory")]).code() == Code.PERMISSION_DENIED
    assert failure_of(echo.say, "a", metadata=[("user", "nobody")]).code() == Code.RESOURCE_EXHAUSTED
    assert failure_of(echo.say, "wait").code() == Code.DEADLINE_EXCEEDED
    assert failure_of(echo.channel.unary_unary("/demo.Echo/Sing"), b"").code() == Code.UNIMPLEMENTED
    assert failure_of(echo.channel.unary_unary("/demo.Echo/Say"), b"\x0a\x7f").code() == Code.INTERNAL
    two = echo.channel.stream_unary("/demo.Echo/Say", **TEXT)
    assert failure_of(two, iter("ab")).code() == Code.UNIMPLEMENTED
    echo.server.await_metric("weft_http_requests_total", 1, code="403")
    assert echo.server.metric("weft_http_requests_total", code="200") == 0
    for code in (
        "INVALID_ARGUMENT",
        "PERMISSION_DENIED",
        "RESOURCE_EXHAUSTED",
        "DEADLINE_EXCEEDED",
        "INTERNAL",
    ):
        echo.server.await_metric("weft_grpc_calls_total", 1, route="/demo.Echo/Say", code=code)
    assert echo.server.metric("weft_grpc_calls_total", code="OK") == 0
    with echo.server.connect() as connection:
        assert connection.send("/demo.Echo/Say", "POST").answer().status == 415


def test_too_much_metadata_is_refused_with_a_status(connect):
    echo = connect("--max-header-size=1KiB")
    failure = failure_of(echo.say, "a", metadata=[("token", "t" * 1_500)])
    assert failure.code() == Code.RESOURCE_EXHAUSTED
    assert "headers are larger" in failure.details()
    assert echo.say("a") == "a"


def test_a_stream_is_held_to_no_limit_on_bodies(connect):
    echo = connect("--max-body-size=1KiB", "--body-timeout=100ms", "--request-timeout=100ms")
    assert list(echo.chat(iter([]))) == []
    with echo.server.connect() as connection:  # What is not gRPC still is.
        assert connection.send("/demo.Echo/Chat", "POST", bytes(2000)).answer().status == 413
    requests = queue.Queue()
    answers = echo.chat(iter(requests.get, None), timeout=PATIENCE)
    for text in ("a", "b" * 4_590):
        requests.put(text)
        assert next(answers) == text
        assert failure_of(echo.say, "wait").code() == Code.DEADLINE_EXCEEDED  # So both timeouts have passed.
    requests.put("bye")  # The server ends it, although the client has not.
    assert list(answers) == []
    requests.put(None)

    failing = echo.chat(iter(["a", ""]))
    assert next(failing) == "a" and failure_of(next, failing).code() == Code.INVALID_ARGUMENT


def test_a_cancellation_or_a_deadline_ends_the_handler(connect):
    echo = connect()
    for begin in (lambda: echo.say.future("wait"), lambda: echo.chat(iter(["wait"]))):
        call = begin()
        echo.server.await_metric("weft_http_requests_in_flight", 1)
        call.cancel()
        echo.server.await_metric("weft_http_requests_in_flight", 0)
    echo.server.await_metric("weft_grpc_calls_total", 2, code="CANCELLED")
    # grpcio resets the stream at its own deadline, so only a header of our own shows that weft keeps one.
    assert b"grpc-status: 4" in say_with_curl(echo.server, "wait", "grpc-timeout: 1m")


def test_a_large_answer_is_compressed_if_the_call_uses_gzip(connect):
    server, text = connect().server, "x" * 5000
    assert text.encode() in say_with_curl(server, text)
    assert b"\0\0\0\0\7\n\5small" in say_with_curl(server, "small", "grpc-encoding: gzip")
    head, _, body = say_with_curl(server, text, "grpc-encoding: gzip").partition(b"\r\n\r\n")
    assert b"grpc-encoding: gzip" in head and body[0] == 1
    assert StringValue.FromString(gzip.decompress(body[5 : 5 + int.from_bytes(body[1:5])])).value == text


def test_a_client_that_does_not_read_stops_being_read(connect):
    echo, sent = connect("--write-timeout=500ms"), itertools.count()
    call = echo.chat("x" * 100_000 for _ in sent)
    echo.server.await_metric("weft_grpc_calls_total", positive, route="/demo.Echo/Chat")
    assert next(sent) < 500  # Most of that is in the client's own windows and buffers.
    call.cancel()


def test_health_follows_the_drain(connect):
    echo = connect()
    check = echo.channel.unary_unary("/grpc.health.v1.Health/Check")
    assert check(b"") == check(b"\n\tdemo.Echo") == b"\x08\x01"
    assert failure_of(check, b"\n\1x").code() == Code.NOT_FOUND
    watch = echo.channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")
    assert next(watch) == b"\x08\x01"
    echo.server.signal()
    assert list(watch) == [b"\x08\x02"]
    assert echo.server.wait() == 0


def test_reflection_describes_the_service(connect):
    ask = connect().channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
    services, files, unknown = ask(iter([b"\x3a\0", b"\x22\x0ddemo.Echo.Say", b"\x22\1x"]))
    assert b"demo.Echo" in services and b"grpc.health.v1.Health" in services and b"no such" in unknown
    assert b"demo.Echo.proto" in files and b"google/protobuf/wrappers.proto" in files
