"""gRPC's messages, for methods that take and give a google.protobuf.StringValue."""

FIELDS = {"content-type": "application/grpc", "te": "trailers"}


def message(text: bytes) -> bytes:
    size, varint = len(text), b""
    while size > 127:
        size, varint = size >> 7, varint + bytes([128 | size & 127])
    encoded = b"\n" + varint + bytes([size]) + text
    return b"\0" + len(encoded).to_bytes(4) + encoded
