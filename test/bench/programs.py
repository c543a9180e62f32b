"""Starts the servers and clients of every peer but Java, and makes one run with them.

A built-in peer is <name>_server and <name>_client, with its forms in peers.py. The server takes
--form and prints its port. The client takes the flags of load.cc and prints the fields of Run as
JSON. Both exit when their input closes (program.h).
"""

import json
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from fixtures import Fixtures
from peers import OutsidePeer, fill_in
from process import GRACE_SECONDS, BenchError, Counts, Program


@dataclass(frozen=True)
class Entrant:
    peer: str
    server_form: str
    client_form: str


@dataclass(frozen=True)
class Load:
    """What a client does. The flags of load.cc and of Tandem's programs explain the fields."""

    # "blocking", "async" or "h2load".
    caller: str
    in_flight: int
    payload_bytes: int = 64
    background: int = 0
    sleep_ms: int = 0
    rate: float = 0
    deadline_ms: int = 0
    work: str = "echo"
    # Pins the server and the client to the same core.
    one_core: bool = False
    # What h2load sends: "grpc" or "json", on HTTP/2 unless `http1`.
    body: str = "grpc"
    http1: bool = False
    # The rest is for Tandem alone, but Java follows the scheme and the consumer's serialization.
    # `provider` and `consumer` are the URL parameters of each side.
    scheme: str = "dubbo"
    services: int = 1
    provider: dict[str, object] = field(default_factory=dict)
    consumer: dict[str, object] = field(default_factory=dict)
    attachments: bool = False
    spans: bool = False
    # The share of traces that both sides export over OTLP.
    sampled: float = 0
    spin_us: int = 0
    sleep_one_in: int = 0
    # Sleeps last tenfold in the middle third of the measured period.
    slowdown: bool = False
    tls: bool = False
    access_log: bool = False
    registry: bool = False

    def kind(self) -> str:
        """One of peers.KINDS."""
        if self.caller == "blocking":
            return "lone" if self.in_flight == 1 else "threads"
        return "direct" if self.provider.get("dispatcher") == "direct" else "async"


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
    # Those that succeeded in the measured period. 0 unless the client is built on load.cc.
    calls: int = 0
    # Calls that were refused or late, under a load with a deadline.
    missed: int = 0
    server_counts: Counts | None = None
    client_counts: Counts | None = None

    @property
    def cpu_us(self) -> float:
        return self.server_cpu_us + self.client_cpu_us


@dataclass(frozen=True)
class Programs:
    """The programs, and how each run is made."""

    folder: Path
    outside: dict[str, OutsidePeer]
    fixtures: Fixtures
    warm_up: float
    seconds: float
    # Lifts Tandem's default limits on time and on waiting calls, which a slow machine could reach.
    patient: bool
    # URL parameters for both sides of Tandem. A load's own replace them.
    parameters: dict[str, object]
    show_commands: bool
    # If set, programs run under callgrind, which writes there.
    profiles: Path | None = None

    @contextmanager
    def server(
        self, entrant: Entrant, load: Load, counted: bool = False
    ) -> Iterator[tuple[Program, int]]:
        """Yields a fresh server and its port."""
        fields: dict[str, object] = {"form": entrant.server_form}
        if entrant.peer in self.outside:
            fields["payload_bytes"] = load.payload_bytes
        if entrant.peer == "tandem":
            fields |= self._tandem_fields(load, self._provider_parameters(load))
            fields |= {"spin_us": load.spin_us, "sleep_one_in": load.sleep_one_in}
            if load.slowdown:
                third = self.seconds / 3
                fields |= {"slow_from": self.warm_up + third, "slow_for": third}
        with self._start(entrant.peer, "server", fields, load, counted) as server:
            if not (port := server.answer().strip()).isdecimal():
                raise BenchError(f"{server.name} printed {port!r} in place of its port")
            yield server, int(port)
        self.fixtures.access_log.unlink(missing_ok=True)

    def client(
        self, entrant: Entrant, load: Load, server_pid: int, port: int, counted: bool = False
    ) -> Program:
        fields = self.client_fields(entrant, load, server_pid, port) | {
            "background": load.background, "sleep_ms": load.sleep_ms, "rate": load.rate,
            "deadline_ms": load.deadline_ms, "counted": counted, "callgrind": bool(self.profiles),
        }
        if entrant.peer == "tandem":
            fields |= self._tandem_fields(load, self._consumer_parameters(load))
            fields["attachments"] = load.attachments
        return self._start(entrant.peer, "client", fields, load, counted)

    def client_fields(
        self, entrant: Entrant, load: Load, server_pid: int, port: int
    ) -> dict[str, object]:
        """Those that every client takes, Java's and an outside peer's too."""
        return {
            "port": port, "server_pid": server_pid, "form": entrant.client_form,
            "in_flight": load.in_flight, "payload_bytes": load.payload_bytes,
            "warm_up": self.warm_up, "seconds": self.seconds,
        }

    def run(self, entrant: Entrant, load: Load, counted: bool = False) -> Run:
        with ExitStack() as stack:
            server, port = None, 0
            if load.scheme != "inproc":
                server, port = stack.enter_context(self.server(entrant, load, counted))
            client = stack.enter_context(
                self.client(entrant, load, server.pid if server else 0, port, counted))
            line = client.answer(self.warm_up + self.seconds)
            peak_mib = server.peak_mib() if server else 0
            if self.profiles:
                for program in filter(None, [client, server]):
                    program.finish()
        try:
            figures = json.loads(line)
            if counted:
                for side in ("server_counts", "client_counts"):
                    figures[side] = Counts(**figures[side])
            return Run(**figures, server_peak_mib=peak_mib)
        except (ValueError, TypeError) as error:
            raise BenchError(f"{client.name} printed {line!r}: {error}") from error

    def _start(
        self, peer: str, side: str, fields: dict[str, object], load: Load, counted: bool
    ) -> Program:
        name = f"{peer}_{side}"
        if outside := self.outside.get(peer):
            command = fill_in(outside.server if side == "server" else outside.client, fields)
            environment, folder = outside.environment, outside.folder
        else:
            command = [str(self.folder / name), *as_flags(fields)]
            environment, folder = self._environment(load, counted), None
        if self.profiles:
            command = ["valgrind", "--quiet", "--tool=callgrind", "--fair-sched=yes", "--vgdb=no",
                       f"--callgrind-out-file={self.profiles / name}", *command]
        if load.one_core:
            command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
        if self.show_commands:
            print(shlex.join(command), file=sys.stderr)
        return Program(name, command, environment, folder)

    def _environment(self, load: Load, counted: bool) -> dict[str, str]:
        # Keeps the registry's cache out of the home folder.
        environment = {"XDG_CACHE_HOME": str(self.fixtures.folder)}
        if load.sampled:
            environment |= {"OTEL_EXPORTER_OTLP_ENDPOINT": self.fixtures.collector,
                            "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
                            "OTEL_TRACES_SAMPLER_ARG": str(load.sampled)}
        if counted:
            # LD_PRELOAD cannot hold a path with a space.
            folders = filter(None, [str(self.folder), os.environ.get("LD_LIBRARY_PATH")])
            environment |= {"LD_PRELOAD": "libcounts.so", "LD_LIBRARY_PATH": ":".join(folders)}
        return environment

    def _provider_parameters(self, load: Load) -> dict[str, object]:
        parameters: dict[str, object] = {"queues": 100_000} if self.patient else {}
        if load.tls:
            certificate, key = self.fixtures.certificate_and_key
            parameters |= {"ssl-enabled": "true", "ssl.cert": certificate, "ssl.key": key}
        if load.access_log:
            parameters["accesslog"] = self.fixtures.access_log
        return parameters | self.parameters | load.provider

    def _consumer_parameters(self, load: Load) -> dict[str, object]:
        # On inproc:// the client's one URL serves both sides.
        parameters = self._provider_parameters(load) if load.scheme == "inproc" else {}
        if self.patient:
            limit_ms = GRACE_SECONDS * 1000 // 2
            parameters |= {"timeout": limit_ms, "connect.timeout": limit_ms}
        if load.tls:
            parameters |= {"ssl-enabled": "true", "ssl.ca": self.fixtures.certificate_and_key[0]}
        return parameters | self.parameters | load.consumer

    def _tandem_fields(self, load: Load, parameters: dict[str, object]) -> dict[str, object]:
        return {
            "scheme": load.scheme, "work": load.work, "services": load.services,
            "spans": load.spans, "registry": self.fixtures.registry if load.registry else "",
            "parameters": "&".join(f"{key}={quote(str(text))}" for key, text in parameters.items()),
        }


def as_flags(fields: dict[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in fields.items()]
