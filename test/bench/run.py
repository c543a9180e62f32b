"""Compares Tandem with gRPC C++, Java Dubbo, a bare libuv echo and any outside peers.

Each run of a C++ peer has a fresh server and a fresh client, in separate processes. Every reply is
checked. The benchmark fails if a call does, and never judges speed.
"""

import argparse
import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from urllib.parse import parse_qsl

import parts
import tables
from fixtures import Fixtures
from host import this_host
from peers import read_outside_peer
from process import BenchError
from programs import Programs
from rounds import Referee

# Goes up when a field of the JSON report changes its meaning or goes away.
FORMAT_VERSION = 2


def name_and_file(text: str) -> tuple[str, Path]:
    name, _, file = text.partition("=")
    if not name or not file or name in parts.PEERS:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=FILE with a name of its own")
    return name, Path(file)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=parts.NAMES + parts.SINGLE_ROWS,
                        default=parts.NAMES, metavar="PART",
                        help=f"any of {', '.join(parts.NAMES)}; default: all. These rows of theirs "
                             f"also run singly, with their base: {', '.join(parts.SINGLE_ROWS)}")
    parser.add_argument("--peers", nargs="+", choices=parts.PEERS, default=parts.PEERS,
                        metavar="PEER", help="any of %(choices)s; Tandem always runs; default: all")
    parser.add_argument("--outside", action="append", type=name_and_file, default=[],
                        metavar="NAME=FILE",
                        help="one more peer, whose command lines are in FILE; see peers.py")
    parser.add_argument("--parameters", default="", metavar="KEY=VALUE&...",
                        help="URL parameters for both sides of Tandem, in place of its defaults")
    parser.add_argument("--rounds", type=int,
                        help="default: 5, and 3 for ways, sizes, polling, batching and pools")
    parser.add_argument("--seconds", type=float, default=1.0,
                        help="measured in each run; default: %(default)s")
    parser.add_argument("--warm-up", type=float, default=0.25, metavar="SECONDS",
                        help="before each run; default: %(default)s")
    parser.add_argument("--java-warm-up", type=float, default=60, metavar="SECONDS",
                        help="the longest that Java is warmed for a row; default: %(default)s")
    parser.add_argument("--no-counts", dest="counts", action="store_false",
                        help="leave out the runs that count allocations and system calls")
    parser.add_argument("--show-commands", action="store_true",
                        help="print each server's and client's command line, to run it by hand")
    parser.add_argument("--smoke", action="store_true",
                        help="only check that everything works; the figures mean nothing")
    parser.add_argument("--json", type=Path, metavar="FILE",
                        help="where to write every figure; the charts go beside it")
    parser.add_argument("--programs", type=Path, required=True, metavar="FOLDER",
                        help="where the servers and clients are; ./dev sets it")
    flags = parser.parse_args()
    if flags.smoke:
        flags.rounds, flags.seconds, flags.warm_up, flags.java_warm_up = 1, 0.08, 0, 0
    flags.rounds, flags.survey_rounds = (5, 3) if flags.rounds is None else (flags.rounds,) * 2
    if (flags.rounds < 1 or not 0 < flags.seconds <= 3600
            or not all(0 <= time <= 3600 for time in (flags.warm_up, flags.java_warm_up))):
        parser.error("give at least one round, and times between 0 and 3600 seconds")
    return flags


def write_report(results: parts.Results, flags: argparse.Namespace) -> None:
    settings = ["rounds", "survey_rounds", "seconds", "warm_up", "java_warm_up", "parameters",
                "smoke"]
    report = {
        "format_version": FORMAT_VERSION,
        "machine": asdict(this_host()),
        "settings": {name: getattr(flags, name) for name in settings},
        **asdict(results),
    }
    flags.json.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    print(f"\nEvery run's figures are in {flags.json}", flush=True)
    # The system's own Python is the one that has the system's matplotlib.
    python = shutil.which("/usr/bin/python3") or sys.executable
    subprocess.run([python, Path(__file__).with_name("charts.py"), flags.json], check=True)


def main() -> None:
    flags = parse_flags()
    folder = flags.programs.resolve()
    outside = {name: read_outside_peer(file) for name, file in flags.outside}
    with ExitStack() as stack:
        programs = Programs(
            folder, outside, Fixtures(folder, stack), flags.warm_up, flags.seconds,
            patient=flags.smoke, parameters=dict(parse_qsl(flags.parameters)),
            show_commands=flags.show_commands)
        peers = ["tandem", *flags.peers, *outside]
        referee = Referee(programs, peers, flags.rounds, flags.java_warm_up, stack)
        results = parts.measure(referee, flags.rows, flags.survey_rounds, flags.counts, flags.smoke)
    print(f"\n{this_host()}")
    tables.print_results(results)
    if flags.json:
        write_report(results, flags)
    if referee.failures:
        raise BenchError(f"{referee.failures} calls failed")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")
