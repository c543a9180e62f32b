"""Loads a server with nghttp2's h2load, so that Tandem and gRPC face the same client.

h2load cannot compare bodies. So a call counts as failed unless h2load says that it succeeded and
the total of data bytes is that of whole echoes; a gRPC error has status 200, but no data.
"""

import re
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import wire
from process import GRACE_SECONDS, BenchError
from programs import Entrant, Load, Programs, Run

CONNECTIONS = 16
# h2load's totals are exact only for a fixed number of calls, so this stands in for time.
CALLS_FOR_A_SECOND = 60_000
# A request's headers and body, for each value of Load.body. The reply has the same body.
REQUESTS = {
    "grpc": (wire.GRPC_HEADERS, wire.GRPC_BODY),
    "json": (wire.JSON_HEADERS, wire.JSON_BODY),
}


@dataclass(frozen=True)
class Batch:
    calls: int
    calls_per_second: float
    cpu_seconds: float
    failures: int


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def send(load: Load, port: int, seconds: float, *flags: str) -> Batch:
    calls = max(load.in_flight, round(seconds * CALLS_FOR_A_SECOND))
    headers, body = REQUESTS[load.body]
    cpu_before = children_cpu_seconds()
    output = subprocess.check_output(
        [
            "h2load", f"-c{CONNECTIONS}", f"-m{load.in_flight // CONNECTIONS}", f"-n{calls}",
            *(f"--header={name}: {value}" for name, value in headers.items()),
            *(["--h1"] if load.http1 else []),
            *flags, f"http://127.0.0.1:{port}{wire.GRPC_PATH}",
        ],
        text=True, timeout=10 * seconds + GRACE_SECONDS,
    )
    totals = re.search(r"([\d.]+) req/s.* (\d+) succeeded.*\((\d+)\) data", output, re.DOTALL)
    if not totals:
        raise BenchError(f"h2load printed no totals:\n{output}")
    wrong_bytes = abs(int(totals[3]) - calls * len(body))
    failures = max(calls - int(totals[2]), -(-wrong_bytes // len(body)))
    return Batch(calls, float(totals[1]), children_cpu_seconds() - cpu_before, failures)


def run(programs: Programs, entrant: Entrant, load: Load, counted: bool = False) -> Run:
    with (tempfile.TemporaryDirectory() as folder,
          programs.server(entrant, load, counted) as (server, port)):
        body, log = Path(folder, "body"), Path(folder, "log")
        body.write_bytes(REQUESTS[load.body][1])
        data = f"--data={body}"
        warming = send(load, port, programs.warm_up, data)

        counts_before, cpu_before = server.counts() if counted else None, server.cpu_seconds()
        measured = send(load, port, programs.seconds, data)
        server_cpu_seconds = server.cpu_seconds() - cpu_before
        counts = counts_before and server.counts().for_each_call(counts_before, measured.calls)

        # The log costs h2load a write for each call, so latencies come from a batch of their own.
        logged = send(load, port, programs.seconds / 3, data, f"--log-file={log}")
        latencies_us = sorted(int(line.split()[2]) for line in log.read_bytes().splitlines()) or [0]
        return Run(
            calls_per_second=measured.calls_per_second,
            p50_us=latencies_us[len(latencies_us) // 2],
            p99_us=latencies_us[len(latencies_us) * 99 // 100],
            server_cpu_us=server_cpu_seconds * 1e6 / measured.calls,
            client_cpu_us=measured.cpu_seconds * 1e6 / measured.calls,
            failures=warming.failures + measured.failures + logged.failures,
            server_peak_mib=server.peak_mib(),
            server_counts=counts,
        )
