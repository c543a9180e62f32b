"""Starts the servers and clients of the C++ peers, and makes one run with them.

To add a peer, write <name>_server and <name>_client, and list their forms in FORMS. The server
takes --form and prints its port. The client takes the flags of load.cc and prints the fields of Run
as JSON. Both exit when their input closes (program.h).
"""

import json
import os
import select
import socket
import struct
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from pathlib import Path

# How long a program may take beyond its planned time before it counts as hung.
GRACE_SECONDS = 120

# Each peer's server forms, and its asynchronous client forms. "blocking" is a form of every client.
FORMS = {
    "tandem": (["default"], ["callback"]),
    "grpc": (["sync", "callback", "queue", "queues"], ["callback", "queue"]),
    "java": (["default"], ["callback"]),
    "bare": (["pool"], ["callback"]),
}


class BenchError(Exception):
    """A program did not do its part, so there is no figure."""


@dataclass(frozen=True)
class Entrant:
    peer: str
    server_form: str
    client_form: str


@dataclass(frozen=True)
class Load:
    """What a client does. The flags of load.cc and tandem_flags.h explain the fields."""

    # "blocking", "async" or "h2load".
    caller: str
    in_flight: int
    payload_bytes: int = 64
    background: int = 0
    sleep_ms: int = 0
    rate: float = 0
    deadline_ms: int = 0
    work: str = "echo"
    # The rest is for Tandem alone. `provider` and `consumer` are the URL parameters of each side.
    scheme: str = "dubbo"
    services: int = 1
    provider: dict[str, object] = field(default_factory=dict)
    consumer: dict[str, object] = field(default_factory=dict)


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


@dataclass(frozen=True)
class Run:
    """Latencies, CPU times and counts are for one call. Failures include those of the warm-up."""

    calls_per_second: float
    p50_us: float
    p99_us: float
    server_cpu_us: float
    client_cpu_us: float
    failures: int
    server_peak_mib: float
    # With the load driver's record of latencies, at about six bytes for each call. 0 for h2load.
    client_peak_mib: float = 0
    # Calls that were refused or late, under a load with a deadline.
    missed: int = 0
    server_counts: Counts | None = None
    client_counts: Counts | None = None


class Program:
    """A process that answers in lines. A `with` block ends it."""

    def __init__(self, name: str, command: Sequence[str | Path], preload: Path | None = None):
        self.name = name
        environment = None
        if preload:
            # LD_PRELOAD cannot hold a path with a space.
            folders = filter(None, [str(preload.parent), os.environ.get("LD_LIBRARY_PATH")])
            environment = {
                **os.environ, "LD_PRELOAD": preload.name, "LD_LIBRARY_PATH": ":".join(folders),
            }
        # If the runner dies, the kernel hangs up on a stopped process in a group of its own.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment,
            process_group=0,
        )
        self.pid = self._process.pid

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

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


@dataclass(frozen=True)
class Programs:
    """The built programs, and how long each run is."""

    folder: Path
    warm_up: float
    seconds: float
    # Lifts Tandem's default limits on time and on waiting calls, which a slow machine could reach.
    patient: bool

    @contextmanager
    def server(
        self, entrant: Entrant, load: Load, counted: bool = False
    ) -> Iterator[tuple[Program, int]]:
        """Yields a fresh server and its port."""
        flags = [f"--form={entrant.server_form}"]
        if entrant.peer == "tandem":
            flags = self._tandem_flags(load, load.provider, {"queues": 100_000})
        with self._start(f"{entrant.peer}_server", flags, counted) as server:
            yield server, int(server.answer())

    def client(
        self, entrant: Entrant, load: Load, server: Program, port: int, counted: bool = False
    ) -> Program:
        flags = [
            *self.client_flags(entrant, load, server, port),
            f"--background={load.background}", f"--sleep_ms={load.sleep_ms}", f"--rate={load.rate}",
            f"--deadline_ms={load.deadline_ms}", f"--counted={counted}",
        ]
        if entrant.peer == "tandem":
            limit_ms = GRACE_SECONDS * 1000 // 2
            lifted: dict[str, object] = {"timeout": limit_ms, "connect.timeout": limit_ms}
            flags += self._tandem_flags(load, load.consumer, lifted)
        return self._start(f"{entrant.peer}_client", flags, counted)

    def client_flags(self, entrant: Entrant, load: Load, server: Program, port: int) -> list[str]:
        """Those that every client takes, Java's too."""
        return [
            f"--port={port}", f"--server_pid={server.pid}", f"--form={entrant.client_form}",
            f"--in_flight={load.in_flight}", f"--payload_bytes={load.payload_bytes}",
            f"--warm_up={self.warm_up}", f"--seconds={self.seconds}",
        ]

    def run(self, entrant: Entrant, load: Load, counted: bool = False) -> Run:
        with self.server(entrant, load, counted) as (server, port):
            with self.client(entrant, load, server, port, counted) as client:
                figures = json.loads(client.answer(self.warm_up + self.seconds))
            if counted:
                for side in ("server_counts", "client_counts"):
                    figures[side] = Counts(**figures[side])
            return Run(**figures, server_peak_mib=server.peak_mib())

    def _start(self, name: str, flags: list[str], counted: bool) -> Program:
        preload = self.folder / "libcounts.so" if counted else None
        return Program(name, [self.folder / name, *flags], preload)

    def _tandem_flags(
        self, load: Load, parameters: dict[str, object], lifted: dict[str, object]
    ) -> list[str]:
        if self.patient:
            parameters = lifted | parameters
        return [
            f"--scheme={load.scheme}", f"--work={load.work}", f"--services={load.services}",
            "--parameters=" + "&".join(f"{key}={value}" for key, value in parameters.items()),
        ]
