"""Starts one of the benchmark's programs, reads its answers and looks at its process."""

import os
import select
import socket
import struct
import subprocess
import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

# How long a program may take beyond its planned time before it counts as hung.
GRACE_SECONDS = 120


class BenchError(Exception):
    """A program did not do its part, so there is no figure."""


@dataclass(frozen=True)
class Counts:
    """As in counts.h. counts.cc says what each includes."""

    allocations: float
    system_calls: float
    futex_calls: float
    context_switches: float
    page_faults: float

    def for_each_call(self, before: "Counts", calls: int) -> "Counts":
        return Counts(*((new - old) / calls for new, old in zip(astuple(self), astuple(before))))


class Program:
    """A process that answers in lines. A `with` block ends it."""

    def __init__(self, name: str, command: Sequence[str | Path],
                 environment: dict[str, str] | None = None, folder: Path | None = None):
        self.name = name
        # If the runner dies, the kernel hangs up on a stopped process in a group of its own.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            env={**os.environ, **(environment or {})}, cwd=folder, process_group=0,
        )
        self.pid = self._process.pid

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    def finish(self) -> None:
        """Closes its input and waits for it to end, for a program that has files to complete."""
        assert self._process.stdin is not None
        self._process.stdin.close()
        self._process.wait(GRACE_SECONDS)

    def tell(self, line: str) -> None:
        print(line, file=self._process.stdin, flush=True)

    def answer(self, planned_seconds: float = 0) -> str:
        output = self._process.stdout
        assert output is not None
        if not select.select([output], [], [], planned_seconds + GRACE_SECONDS)[0]:
            raise BenchError(f"{self.name} hangs")
        if not (line := output.readline()):
            raise BenchError(f"{self.name} ended with status {self._process.wait()}")
        return line

    def cpu_seconds(self) -> float:
        # Linux's id for the process's clock, as clock_getcpuclockid() makes it.
        return time.clock_gettime(~self.pid << 3 | 2)

    def memory_bytes(self, kind: str) -> int:
        """`kind` is VmRSS for what is resident now, or VmHWM for its peak."""
        words = Path(f"/proc/{self.pid}/status").read_text(encoding="utf-8").split()
        if f"{kind}:" not in words:
            raise BenchError(f"{self.name} ended with status {self._process.wait()}")
        return int(words[words.index(f"{kind}:") + 1]) * 1024

    def peak_mib(self) -> float:
        return self.memory_bytes("VmHWM") / 2**20

    def counts(self) -> Counts:
        with socket.socket(socket.AF_UNIX) as asker:
            asker.connect(f"\0tandem-bench-counts-{self.pid}".ljust(108, "\0"))
            return Counts(*struct.unpack("5Q", asker.recv(40, socket.MSG_WAITALL)))
