"""What some loads need besides a server and a client. Each is made on first use."""

import subprocess
import tempfile
import threading
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from collector import Collector
from process import Program


class Fixtures:
    """`stack` ends and removes them all."""

    def __init__(self, programs: Path, stack: ExitStack):
        self._programs = programs
        self._stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tandem-bench-")))
        self.access_log = self.folder / "access.log"

    @cached_property
    def certificate_and_key(self) -> tuple[Path, Path]:
        """Self-signed, for 127.0.0.1."""
        certificate, key = self.folder / "server.pem", self.folder / "server.key"
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-days", "1", "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1",
             "-keyout", key, "-out", certificate], check=True, capture_output=True)
        return certificate, key

    @cached_property
    def collector(self) -> str:
        """The URL of one that takes OTLP."""
        collector = self._stack.enter_context(Collector())
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        self._stack.callback(collector.shutdown)
        return f"http://127.0.0.1:{collector.server_address[1]}"

    @cached_property
    def registry(self) -> str:
        """The URL of a ZooKeeper."""
        zookeeper = self._stack.enter_context(
            Program("ZooKeeper", [self._programs / "zookeeper"], {"TMPDIR": str(self.folder)}))
        self._stack.callback(zookeeper.finish)
        return zookeeper.answer().strip()
