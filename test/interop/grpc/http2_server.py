"""http2_server.py CASE: plays the server in one of gRPC's negative HTTP/2 cases, on loopback.

It writes raw frames, keeps to the client's windows, and answers every request as large_unary.
Each line of input names one of COUNTS, and is answered with its value.
"""

import socket
import struct
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM, ACK, END_HEADERS, PADDED = 1, 1, 4, 8
MAX_CONCURRENT_STREAMS, INITIAL_WINDOW_SIZE = 3, 4
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
FIRST_WINDOW = 65535
LARGEST_FRAME = 16384

CASES = ["plain", "goaway", "rst_after_header", "rst_during_data", "rst_after_data", "ping",
         "max_streams", "data_frame_padding", "no_df_padding_sanity_test"]
COUNTS = {
    "port": 0,
    "connections": 0,
    "closed": 0,  # connections that the client has closed
    "requests": 0,  # that came whole
    "most_streams": 0,  # open at once on one connection
    "pings": 0,  # from the client
    "acknowledgements": 0,  # of our pings
    "stalls": 0,  # times that a reply had to wait for a window
}
COUNTS_LOCK = threading.Lock()


def count(name: str) -> int:
    with COUNTS_LOCK:
        COUNTS[name] += 1
        return COUNTS[name]


class Frame(NamedTuple):
    kind: int
    flags: int
    stream: int
    body: bytes = b""

    def encode(self) -> bytes:
        head = struct.pack(">IBBI", len(self.body), self.kind, self.flags, self.stream)
        return head[1:] + self.body


def header_block(fields: dict[bytes, bytes]) -> bytes:
    """HPACK without tables: each name and value is a literal of under 127 bytes."""
    return b"".join(bytes([0, len(name)]) + name + bytes([len(value)]) + value
                    for name, value in fields.items())


def protobuf_field(number: int, value: bytes) -> bytes:
    head, size = bytearray([number << 3 | 2]), len(value)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes(head) + bytes([size]) + value


def large_reply() -> bytes:
    """A SimpleResponse whose payload.body has 314159 bytes, behind gRPC's prefix."""
    message = protobuf_field(1, protobuf_field(2, bytes(314159)))
    return struct.pack(">BI", 0, len(message)) + message


def data_frames(case: str, stream: int) -> Iterator[Frame]:
    reply = large_reply()
    if case == "rst_during_data":
        reply = reply[:len(reply) // 2]
    size = 5 if "padding" in case else LARGEST_FRAME
    for start in range(0, len(reply), size):
        piece = reply[start:start + size]
        if case == "data_frame_padding":
            yield Frame(DATA, PADDED, stream, bytes([255]) + piece + bytes(255))
        else:
            yield Frame(DATA, 0, stream, piece)


def script(case: str, stream: int) -> Iterator[Frame]:
    """The frames that answer one request."""
    def ping(number: int) -> list[Frame]:
        return [Frame(PING, 0, 0, struct.pack(">II", stream, number))] if case == "ping" else []

    yield from ping(1)
    yield Frame(HEADERS, END_HEADERS, stream,
                header_block({b":status": b"200", b"content-type": b"application/grpc"}))
    yield from ping(2) + ping(3)
    if case != "rst_after_header":
        yield from data_frames(case, stream)
    yield from ping(4)
    if case.startswith("rst_"):
        yield Frame(RST_STREAM, 0, stream, bytes(4))
    else:
        yield Frame(HEADERS, END_HEADERS | END_STREAM, stream, header_block({b"grpc-status": b"0"}))


class Connection:
    """Serves one client, on a thread of its own."""

    def __init__(self, peer: socket.socket, case: str) -> None:
        self.peer = peer
        self.case = case
        self.initial_window = FIRST_WINDOW
        self.window = FIRST_WINDOW
        self.open_streams: dict[int, int] = {}  # each with its window, less the initial one
        self.waiting: deque[Frame] = deque()
        self.unacknowledged: set[bytes] = set()
        self.gone_away = False

    def serve(self) -> None:
        with self.peer, self.peer.makefile("rb") as source, suppress(ConnectionError):
            limit = 1 if self.case == "max_streams" else 100
            self.send(Frame(SETTINGS, 0, 0, struct.pack(">HI", MAX_CONCURRENT_STREAMS, limit)))
            if source.read(len(PREFACE)) == PREFACE:
                while len(head := source.read(9)) == 9:
                    size, kind, flags, stream = struct.unpack(">IBBI", b"\0" + head)
                    self.receive(Frame(kind, flags, stream, source.read(size)))
                    self.send_what_fits()
        count("closed")

    def send(self, *frames: Frame) -> None:
        self.peer.sendall(b"".join(frame.encode() for frame in frames))

    def receive(self, frame: Frame) -> None:
        if frame.kind == SETTINGS and not frame.flags & ACK:
            settings = {key: value for key, value in struct.iter_unpack(">HI", frame.body)}
            self.initial_window = settings.get(INITIAL_WINDOW_SIZE, self.initial_window)
            self.send(Frame(SETTINGS, ACK, 0))
        elif frame.kind == PING and not frame.flags & ACK:
            count("pings")
            self.send(Frame(PING, ACK, 0, frame.body))
        elif frame.kind == PING and frame.body in self.unacknowledged:
            self.unacknowledged.remove(frame.body)
            count("acknowledgements")
        elif frame.kind == WINDOW_UPDATE and frame.stream == 0:
            self.window += int.from_bytes(frame.body, "big")
        elif frame.kind == WINDOW_UPDATE and frame.stream in self.open_streams:
            self.open_streams[frame.stream] += int.from_bytes(frame.body, "big")
        elif frame.kind == HEADERS and not self.gone_away:
            self.open_streams[frame.stream] = 0
            with COUNTS_LOCK:
                COUNTS["most_streams"] = max(COUNTS["most_streams"], len(self.open_streams))
        elif frame.kind == DATA and frame.stream in self.open_streams:
            self.receive_data(frame)

    def receive_data(self, frame: Frame) -> None:
        if frame.body:
            credit = struct.pack(">I", len(frame.body))
            self.send(*(Frame(WINDOW_UPDATE, 0, stream, credit) for stream in (0, frame.stream)))
        if frame.flags & END_STREAM:
            self.waiting.extend(script(self.case, frame.stream))
            if count("requests") == 1 and self.case == "goaway":
                self.waiting.append(Frame(GOAWAY, 0, 0, struct.pack(">II", frame.stream, 0)))
                self.gone_away = True

    def send_what_fits(self) -> None:
        ready = []
        while self.waiting:
            frame = self.waiting[0]
            if frame.kind == DATA:
                size = len(frame.body)
                if size > min(self.window, self.initial_window + self.open_streams[frame.stream]):
                    count("stalls")
                    break
                self.window -= size
                self.open_streams[frame.stream] -= size
            elif frame.kind == PING:
                self.unacknowledged.add(frame.body)
            elif frame.kind == RST_STREAM or (frame.kind == HEADERS and frame.flags & END_STREAM):
                del self.open_streams[frame.stream]
            ready.append(self.waiting.popleft())
        if ready:
            self.send(*ready)


def accept(listener: socket.socket, case: str) -> None:
    while True:
        peer, _ = listener.accept()
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        count("connections")
        threading.Thread(target=Connection(peer, case).serve, daemon=True).start()


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1] not in CASES:
        sys.exit(f"name one of the cases {', '.join(CASES)}")
    listener = socket.create_server(("127.0.0.1", 0))
    COUNTS["port"] = listener.getsockname()[1]
    threading.Thread(target=accept, args=(listener, sys.argv[1]), daemon=True).start()
    for line in sys.stdin:
        print(COUNTS[line.strip()], flush=True)


if __name__ == "__main__":
    main()
