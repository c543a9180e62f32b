"""The peers' forms, and the peers that live outside the checkout.

A peer lists its forms for each kind of load that it can run:

  lone     One caller that waits for each reply, on a thread or on a fiber.
  threads  Several such callers, each on a thread of the operating system.
  async    Calls in flight without a thread each. Handlers run on workers, where they may block.
  direct   The same, but handlers and callbacks may run on the thread that reads the socket.

An outside peer is a JSON file, such as outside_example.json, with these keys:

  server       A command line, in which {form} and {payload_bytes} are replaced. The program listens
               on 127.0.0.1 and prints its port as one line.
  client       The same, also with {port}, {server_pid}, {in_flight}, {warm_up} and {seconds}. The
               program does what load.cc does with these, and prints one line of JSON with
               calls_per_second, p50_us, p99_us, server_cpu_us, client_cpu_us and failures.
  environment  Optional variables for both.
  forms        For each kind of load, a list of `server` forms and a list of `client` forms.

Both programs start in the file's folder, and must not fork or print anything else to standard
output. After their line they stay until their input closes or they are killed.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from process import BenchError

KINDS = ["lone", "threads", "async", "direct"]
SERVER_FIELDS = ["form", "payload_bytes"]
CLIENT_FIELDS = [*SERVER_FIELDS, "port", "server_pid", "in_flight", "warm_up", "seconds"]


@dataclass(frozen=True)
class Forms:
    """Every server form is tried with every client form."""

    server: list[str]
    client: list[str]


def forms_by_kind(server: list[str], asynchronous: list[str],
                  direct: list[str] | None = None) -> dict[str, Forms]:
    blocking = Forms(server, ["blocking"])
    return {"lone": blocking, "threads": blocking, "async": Forms(server, asynchronous),
            "direct": Forms(direct or server, asynchronous)}


# Tandem is first wherever peers are compared, so ratios are its figures over the others'.
BUILT_IN = {
    "tandem": forms_by_kind(["blocking"], ["callback"]),
    "grpc": forms_by_kind(["sync", "callback", "queue", "queues"], ["callback", "queue"]),
    "java": forms_by_kind(["default"], ["callback"]),
    "bare": forms_by_kind(["pool"], ["callback"], direct=["direct"]),
}


@dataclass(frozen=True)
class OutsidePeer:
    folder: Path
    server: list[str]
    client: list[str]
    environment: dict[str, str]
    forms: dict[str, Forms]


def fill_in(command: list[str], fields: dict[str, object]) -> list[str]:
    return [word.format_map(fields) for word in command]


def object_of(name: str, value: object, keys: list[str] | None = None) -> dict[str, object]:
    if not isinstance(value, dict):
        raise ValueError(f"{name} must be an object")
    for key in value:
        if keys and key not in keys:
            raise ValueError(f"{name} has the key {key!r}, which is none of {', '.join(keys)}")
    return value


def strings_of(name: str, value: object) -> list[str]:
    if not (isinstance(value, list) and value and all(isinstance(each, str) for each in value)):
        raise ValueError(f"{name} must be a list of one or more strings")
    return value


def command_of(name: str, value: object, fields: list[str]) -> list[str]:
    command = strings_of(name, value)
    try:
        fill_in(command, dict.fromkeys(fields, ""))
    except KeyError as error:
        raise ValueError(f"{name} uses {error}, which is none of {', '.join(fields)}") from error
    return command


def forms_of(name: str, value: object) -> Forms:
    sides = ["server", "client"]
    lists = object_of(name, value, sides)
    return Forms(*(strings_of(f"{name}.{side}", lists.get(side)) for side in sides))


def read_outside_peer(path: Path) -> OutsidePeer:
    try:
        peer = object_of("the file", json.loads(path.read_text(encoding="utf-8-sig")),
                         ["server", "client", "environment", "forms"])
        environment = object_of("environment", peer.get("environment", {}))
        return OutsidePeer(
            folder=path.absolute().parent,
            server=command_of("server", peer.get("server"), SERVER_FIELDS),
            client=command_of("client", peer.get("client"), CLIENT_FIELDS),
            environment={name: str(value) for name, value in environment.items()},
            forms={kind: forms_of(f"forms.{kind}", forms)
                   for kind, forms in object_of("forms", peer.get("forms"), KINDS).items()})
    except ValueError as error:
        raise BenchError(f"{path}: {error}") from error
