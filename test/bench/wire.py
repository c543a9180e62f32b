"""One echo call in each protocol, for callers that are none of our clients."""

import base64
import socket
import struct
from collections.abc import Callable

from process import BenchError

DATA = bytes(range(64))
# bench.Payload, with DATA in its first field.
MESSAGE = b"\x0a" + bytes([len(DATA)]) + DATA
GRPC_BODY = struct.pack(">BI", 0, len(MESSAGE)) + MESSAGE
GRPC_PATH = "/bench.Echo/Call"
GRPC_HEADERS = {"content-type": "application/grpc", "te": "trailers"}
JSON_BODY = b'{"data":"' + base64.b64encode(DATA) + b'"}'
JSON_HEADERS = {"content-type": "application/json"}

# Makes the call on a new connection, and says whether the reply was right.
Caller = Callable[[socket.socket], bool]


def receive(connection: socket.socket, size: int) -> bytes:
    received = b""
    while len(received) < size:
        if not (more := connection.recv(size - len(received))):
            raise BenchError("a server closed a connection before it replied")
        received += more
    return received


def call_bare(connection: socket.socket) -> bool:
    frame = struct.pack("3I", len(DATA), 0, 0) + DATA
    connection.sendall(frame)
    return receive(connection, len(frame)) == frame


def hessian(*strings: str) -> bytes:
    return b"".join(b"S" + struct.pack(">H", len(text)) + text.encode() for text in strings)


def call_dubbo(connection: socket.socket) -> bool:
    """docs/reference/wire-format.md explains the bytes."""
    body = b"".join([
        hessian("2.0.2", "bench.Echo", "0.0.0", "call", "Lbench/EchoOuterClass$Payload;"),
        b"C", hessian("com.google.protobuf.GeneratedMessageLite$SerializedForm"),
        b"\x91", hessian("asBytes"),
        b"\x60B", struct.pack(">H", len(MESSAGE)), MESSAGE,
        b"H", hessian("path", "bench.Echo", "remote.application", "bench-client"), b"Z",
    ])
    connection.sendall(struct.pack(">HBBQI", 0xDABB, 0xC2, 0, 1, len(body)) + body)
    status, size = struct.unpack(">3xB8xI", receive(connection, 16))
    return MESSAGE in receive(connection, size) and bool(status == 20)


def call_grpc(connection: socket.socket) -> bool:
    data, headers, settings, ping = 0, 1, 4, 6
    end_stream, ack, end_headers = 1, 1, 4

    def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
        return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload

    fields = {":method": "POST", ":scheme": "http", ":path": GRPC_PATH, ":authority": "bench",
              **GRPC_HEADERS}
    # Literals that ask for no place in the server's table.
    block = "".join(f"\0{len(name):c}{name}{len(text):c}{text}" for name, text in fields.items())
    connection.sendall(
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings, 0, 0)
        + frame(headers, end_headers, 1, block.encode()) + frame(data, end_stream, 1, GRPC_BODY))
    reply = b""
    while True:
        size_and_kind, flags, stream = struct.unpack(">IBI", receive(connection, 9))
        kind, payload = size_and_kind & 0xFF, receive(connection, size_and_kind >> 8)
        if kind in (settings, ping) and not flags & ack:
            connection.sendall(frame(kind, ack, 0, payload if kind == ping else b""))
        if kind == data:
            reply += payload
        if stream == 1 and kind in (data, headers) and flags & end_stream:
            return reply == GRPC_BODY
