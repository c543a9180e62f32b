"""Measures what doing nothing costs: memory for each connection, and CPU."""

import json
import resource
import socket
import struct
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

import wire
from process import GRACE_SECONDS, BenchError
from programs import Entrant, Load, Programs

# Opened first and left out of the figure, as they pay for what a server sets up only once.
WARMING_CONNECTIONS = 100

SERVERS: list[tuple[Entrant, str, wire.Caller]] = [
    (Entrant("tandem", "blocking", "socket"), "dubbo", wire.call_dubbo),
    (Entrant("tandem", "blocking", "socket"), "tri", wire.call_grpc),
    (Entrant("grpc", "queue", "socket"), "grpc", wire.call_grpc),
    (Entrant("bare", "pool", "socket"), "bare", wire.call_bare),
]


@dataclass(frozen=True)
class IdleMemory:
    """The growth of a server's resident memory. The kernel's own for each socket is not in it."""

    peer: str
    protocol: str
    connections: int
    bytes_for_each: float
    failures: int


@dataclass(frozen=True)
class IdleCpu:
    """All the CPU time of Tandem's provider and of its one consumer, after their last call."""

    seconds: float
    server_cpu_us: float
    client_cpu_us: float
    failures: int


def allow_files(count: int) -> None:
    """For this process, and for those that it starts."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < count:
        raise BenchError(f"idle needs {count} open files, but `ulimit -Hn` is {most}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def connect_and_call(port: int, call: wire.Caller, count: int, stack: ExitStack) -> int:
    """Leaves the connections open until `stack` ends, and returns how many calls failed."""
    failures = 0
    for _ in range(count):
        connection = stack.enter_context(
            socket.create_connection(("127.0.0.1", port), GRACE_SECONDS))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Closes with a reset, so that thousands of ports are not left in TIME_WAIT.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("2i", 1, 0))
        failures += not call(connection)
    return failures


def measure_memory(programs: Programs, peers: list[str], connections: int) -> list[IdleMemory]:
    allow_files(connections + 2 * WARMING_CONNECTIONS)
    results = []
    for entrant, protocol, call in SERVERS:
        if entrant.peer not in peers:
            continue
        load = Load("blocking", 1, scheme=protocol)
        with ExitStack() as stack, programs.server(entrant, load) as (server, port):
            failures = connect_and_call(port, call, WARMING_CONNECTIONS, stack)
            before = server.memory_bytes("VmRSS")
            failures += connect_and_call(port, call, connections, stack)
            time.sleep(programs.warm_up)
            for_each = (server.memory_bytes("VmRSS") - before) / connections
        results.append(IdleMemory(entrant.peer, protocol, connections, for_each, failures))
    return results


def measure_cpu(programs: Programs) -> IdleCpu:
    entrant, load = Entrant("tandem", "blocking", "callback"), Load("async", 256)
    seconds = 5 * programs.seconds
    briefly = replace(programs, seconds=programs.warm_up)
    with (programs.server(entrant, load) as (server, port),
          briefly.client(entrant, load, server.pid, port) as client):
        failures = json.loads(client.answer(2 * programs.warm_up))["failures"]
        time.sleep(programs.warm_up)
        server_before, client_before = server.cpu_seconds(), client.cpu_seconds()
        time.sleep(seconds)
        return IdleCpu(seconds, (server.cpu_seconds() - server_before) * 1e6,
                       (client.cpu_seconds() - client_before) * 1e6, failures)
