"""An OTLP collector over HTTP that accepts everything and decodes nothing.

A real one would be on another machine, and here would take the cores that are being measured.
"""

import re
import socketserver

ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


class Discard(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        length = 0
        try:
            for line in self.rfile:
                if header := re.match(rb"content-length: *(\d+)", line, re.IGNORECASE):
                    length = int(header[1])
                elif line == b"\r\n":
                    self.rfile.read(length)
                    self.wfile.write(ANSWER)
        except ConnectionError:
            pass  # A program is killed when its run ends.


class Collector(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Discard)
