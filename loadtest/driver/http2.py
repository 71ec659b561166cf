"""As much of an HTTP/2 client (RFC 9113) as checking answers needs.

Of a response's fields it reads only whether the first is the static table's `:status: 200`, as which every
encoder sends it. All the bodies that it sends must fit in the first window of 65,535 bytes.
"""

import re
import ssl
import struct
from collections.abc import Mapping

from .client import HOST, connect
from .errors import BenchmarkError

_DATA, _HEADERS, _RST_STREAM, _SETTINGS, _GOAWAY, _WINDOW_UPDATE, _CONTINUATION = 0, 1, 3, 4, 7, 8, 9
_END_STREAM, _ACK, _END_HEADERS = 1, 1, 4
_INITIAL_WINDOW_SIZE, _WINDOW = 4, 2**30
_CANCEL = 8
_MAX_FRAME_SIZE = 2**14
# Updates of the dynamic table's size may come first (RFC 7541, section 6.3).
_STATUS_200 = re.compile(rb"(?:[\x20-\x3e]|\x3f[\x80-\xff]*[\x00-\x7f])*\x88")


def preface() -> bytes:
    """Opens a connection, with windows so wide that they never hold up a response."""
    return (
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
        + _frame(_SETTINGS, 0, 0, struct.pack("!HI", _INITIAL_WINDOW_SIZE, _WINDOW))
        + _frame(_WINDOW_UPDATE, 0, 0, struct.pack("!I", _WINDOW))
    )


def request(stream: int, fields: Mapping[str, str], body: bytes | None = None) -> bytes:
    """The frames of a whole request."""
    parts = _split(b"".join(b"\0" + _literal(name) + _literal(value) for name, value in fields.items()))
    frames = []
    for number, part in enumerate(parts, 1):
        kind, flags = (_HEADERS, _END_STREAM if body is None else 0) if number == 1 else (_CONTINUATION, 0)
        frames.append(_frame(kind, flags | (_END_HEADERS if number == len(parts) else 0), stream, part))
    parts = [] if body is None else _split(body)
    for number, part in enumerate(parts, 1):
        frames.append(_frame(_DATA, _END_STREAM if number == len(parts) else 0, stream, part))
    return b"".join(frames)


class Http2:
    def __init__(self, port: int, tls: ssl.SSLContext | None = None) -> None:
        self._socket = connect(port, tls)
        self._input = self._socket.makefile("rb")
        self._origin = {":scheme": "https" if tls else "http", ":authority": f"{HOST}:{port}"}
        self._next_stream = 1
        self._bodies: dict[int, bytearray] = {}
        self._open: set[int] = set()
        self._socket.sendall(preface())

    def close(self) -> None:
        self._input.close()
        self._socket.close()

    def send(self, target: str, body: bytes | None = None, extra: Mapping[str, str] | None = None) -> int:
        """Starts a GET, or a POST, and returns its stream."""
        stream, self._next_stream = self._next_stream, self._next_stream + 2
        fields = {":method": "GET" if body is None else "POST", **self._origin, ":path": target}
        self._socket.sendall(request(stream, {**fields, **(extra or {})}, body))
        self._bodies[stream] = bytearray()
        self._open.add(stream)
        return stream

    def cancel(self, stream: int) -> None:
        self._send(_RST_STREAM, 0, stream, struct.pack("!I", _CANCEL))
        self._open.discard(stream)

    def receive(self, stream: int) -> bytes:
        """The body. Any status but 200 is an error."""
        while stream in self._open:
            self._take_frame()
        return bytes(self._bodies.pop(stream))

    def _take_frame(self) -> None:
        length, kind, flags, stream = struct.unpack("!3sBBI", self._read(9))
        payload = self._read(int.from_bytes(length))
        if kind == _SETTINGS and not flags & _ACK:
            self._send(_SETTINGS, _ACK, 0, b"")
        elif kind == _GOAWAY or (kind == _RST_STREAM and stream in self._open):
            raise BenchmarkError(f"the server ended HTTP/2 stream {stream}: {payload!r}")
        elif kind in (_HEADERS, _DATA) and stream in self._open:
            if kind == _DATA:
                self._bodies[stream] += payload
            elif not self._bodies[stream] and not _STATUS_200.match(payload):  # After a body, trailers.
                raise BenchmarkError(f"an HTTP/2 response is not a 200: {payload[:20]!r}")
            if flags & _END_STREAM:
                self._open.remove(stream)

    def _send(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        self._socket.sendall(_frame(kind, flags, stream, payload))

    def _read(self, size: int) -> bytes:
        if len(data := self._input.read(size)) < size:
            raise BenchmarkError("the server closed an HTTP/2 connection")
        return data


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3) + struct.pack("!BBI", kind, flags, stream) + payload


def _split(payload: bytes) -> list[bytes]:
    return [payload[at : at + _MAX_FRAME_SIZE] for at in range(0, len(payload), _MAX_FRAME_SIZE)] or [b""]


def _literal(text: str) -> bytes:
    """RFC 7541, section 5.2, without Huffman coding."""
    length, rest = [min(len(text), 127)], len(text) - 127
    while rest >= 128:
        rest, low = divmod(rest, 128)
        length.append(128 | low)
    if rest >= 0:
        length.append(rest)
    return bytes(length) + text.encode()
