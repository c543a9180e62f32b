"""Runs an echo on Tandem and on its peers, and compares them.

Each run has a fresh server and a fresh client, in separate processes, with one connection. A round
runs every form of every peer once, and odd rounds go in reverse. For each row, a peer is judged by
its form with the highest median of calls a second. Ratios are taken within a round.

To add a peer, write a server and a client and list them in PEERS. The server takes --form, prints
its port and exits when its input closes (server.h). The client takes the flags of load.cc and
prints the fields of Run as JSON.
"""

import argparse
import itertools
import json
import os
import platform
import select
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

# Goes up when a field of the JSON report changes its meaning or goes away.
FORMAT_VERSION = 1
# How long a program may take beyond its planned time before it counts as hung.
GRACE_SECONDS = 30


@dataclass(frozen=True)
class Row:
    name: str
    blocking: bool
    in_flight: int
    payload_bytes: int = 64


@dataclass(frozen=True)
class Peer:
    """The programs <name>_server and <name>_client, and the forms that each offers."""

    name: str
    server_forms: tuple[str, ...]
    async_client_forms: tuple[str, ...]


ROWS = [
    Row("blocking-1", blocking=True, in_flight=1),
    Row("blocking-64", blocking=True, in_flight=64),
    Row("async-256", blocking=False, in_flight=256),
]

# Ratios compare the first with each of the others.
PEERS = [
    Peer("tandem", ("default",), ("callback",)),
    Peer("grpc", ("sync", "callback", "queue", "queues"), ("callback", "queue")),
]


@dataclass(frozen=True)
class Entrant:
    peer: str
    server_form: str
    client_form: str


@dataclass(frozen=True)
class Run:
    """Latencies and CPU times are for one call. Failures include those of the warm-up."""

    calls_per_second: float
    p50_us: float
    p99_us: float
    server_cpu_us: float
    client_cpu_us: float
    failures: int


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Standing:
    """A peer's best form in one row: medians over the rounds, and the failures of all its forms."""

    entrant: Entrant
    figures: Run
    # Tandem's calls a second over this peer's; None for Tandem itself.
    tandem_ratio: Spread | None


Rounds = dict[Entrant, list[Run]]


def entrants(row: Row) -> list[Entrant]:
    return [
        Entrant(peer.name, server_form, client_form)
        for peer in PEERS
        for server_form in peer.server_forms
        for client_form in (("blocking",) if row.blocking else peer.async_client_forms)
    ]


def run_once(row: Row, entrant: Entrant, flags: argparse.Namespace) -> Run:
    with subprocess.Popen(
        [flags.programs / f"{entrant.peer}_server", f"--form={entrant.server_form}"],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
    ) as server:
        try:
            assert server.stdout is not None
            answered, _, _ = select.select([server.stdout], [], [], GRACE_SECONDS)
            port = server.stdout.readline().strip() if answered else ""
            if not port:
                raise subprocess.SubprocessError(f"{entrant.peer}_server did not start")
            output = subprocess.check_output(
                [
                    flags.programs / f"{entrant.peer}_client",
                    f"--port={port}",
                    f"--server_pid={server.pid}",
                    f"--form={entrant.client_form}",
                    f"--in_flight={row.in_flight}",
                    f"--payload_bytes={row.payload_bytes}",
                    f"--warm_up={flags.warm_up}",
                    f"--seconds={flags.seconds}",
                ],
                timeout=flags.warm_up + flags.seconds + GRACE_SECONDS,
            )
        finally:
            server.kill()
    return Run(**json.loads(output))


def run_row(row: Row, flags: argparse.Namespace) -> Rounds:
    rounds: Rounds = {entrant: [] for entrant in entrants(row)}
    for number in range(flags.rounds):
        print(f"{row.name}: round {number + 1} of {flags.rounds}", file=sys.stderr)
        for entrant in reversed(rounds) if number % 2 else rounds:
            rounds[entrant].append(run_once(row, entrant, flags))
    return rounds


def rank(rounds: Rounds) -> list[Standing]:
    def rates(entrant: Entrant) -> list[float]:
        return [run.calls_per_second for run in rounds[entrant]]

    standings: list[Standing] = []
    for peer in PEERS:
        forms = [entrant for entrant in rounds if entrant.peer == peer.name]
        best = max(forms, key=lambda entrant: median(rates(entrant)))
        figures = Run(
            calls_per_second=median(rates(best)),
            p50_us=median(run.p50_us for run in rounds[best]),
            p99_us=median(run.p99_us for run in rounds[best]),
            server_cpu_us=median(run.server_cpu_us for run in rounds[best]),
            client_cpu_us=median(run.client_cpu_us for run in rounds[best]),
            failures=sum(run.failures for form in forms for run in rounds[form]),
        )
        spread = None
        if standings:
            ratios = [a / b for a, b in zip(rates(standings[0].entrant), rates(best))]
            spread = Spread(median(ratios), min(ratios), max(ratios))
        standings.append(Standing(best, figures, spread))
    return standings


def print_table(standings: dict[Row, list[Standing]]) -> None:
    lines = [["row", "peer", "server/client", "calls/s", "p50 us", "p99 us", "server CPU us",
              "client CPU us", "failed", "Tandem's ratio (range)"]]
    for row, standing in ((row, each) for row in standings for each in standings[row]):
        entrant, run, ratio = standing.entrant, standing.figures, standing.tandem_ratio
        lines.append([
            row.name, entrant.peer, f"{entrant.server_form}/{entrant.client_form}",
            f"{run.calls_per_second:,.0f}", f"{run.p50_us:,.0f}", f"{run.p99_us:,.0f}",
            f"{run.server_cpu_us:.1f}", f"{run.client_cpu_us:.1f}", str(run.failures),
            f"{ratio.median:.2f}x ({ratio.low:.2f} to {ratio.high:.2f})" if ratio else "",
        ])
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in lines:
        alignments = itertools.chain("<<<", itertools.repeat(">"))
        print("  ".join(f"{c:{a}{w}}" for c, a, w in zip(line, alignments, widths)).rstrip())


def report(results: dict[Row, Rounds], flags: argparse.Namespace) -> dict[str, object]:
    return {
        "format_version": FORMAT_VERSION,
        "machine": {"cores": len(os.sched_getaffinity(0)), "platform": platform.platform()},
        "settings": {"rounds": flags.rounds, "seconds": flags.seconds, "warm_up": flags.warm_up},
        "rows": [
            {
                **asdict(row),
                "best": [asdict(standing) for standing in rank(rounds)],
                "all": [
                    {**asdict(entrant), "rounds": [asdict(run) for run in runs]}
                    for entrant, runs in rounds.items()
                ],
            }
            for row, rounds in results.items()
        ],
    }


def parse_flags() -> argparse.Namespace:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__.split("\n\nTo add")[0])
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=1.0,
                        help="measured in each run; default: %(default)s")
    parser.add_argument("--warm-up", type=float, default=0.25, metavar="SECONDS",
                        help="before each run; default: %(default)s")
    parser.add_argument("--rows", nargs="+", choices=names, default=names, metavar="ROW",
                        help="any of %(choices)s; default: all")
    parser.add_argument("--json", type=Path, metavar="FILE", help="where to write every figure")
    parser.add_argument("--programs", type=Path, required=True, metavar="FOLDER",
                        help="where the servers and clients are; ./dev sets it")
    flags = parser.parse_args()
    if flags.rounds < 1 or not 0 < flags.seconds <= 3600 or not 0 <= flags.warm_up <= 3600:
        parser.error("give at least one round, and times between 0 and 3600 seconds")
    flags.programs = flags.programs.resolve()
    return flags


def main() -> None:
    flags = parse_flags()
    results = {row: run_row(row, flags) for row in ROWS if row.name in flags.rows}
    standings = {row: rank(rounds) for row, rounds in results.items()}
    print_table(standings)
    if flags.json:
        flags.json.write_text(json.dumps(report(results, flags), indent=2) + "\n", encoding="utf-8")
        print(f"\nEvery run's figures are in {flags.json}")
    if any(standing.figures.failures for row in standings.values() for standing in row):
        sys.exit("bench: some calls failed")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")
