"""Counts the instructions of a call on each side with callgrind, which no host's speed moves.

Only the measured period counts (callgrind.h). The kernel's instructions are left out, and the load
driver's are in the consumer's. The profiles stay, for callgrind_annotate.
"""

import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import surveys
from process import BenchError
from programs import Load
from rounds import Referee

LOADS = {"instructions-plain": surveys.ASYNC, "instructions-deployed": surveys.DEPLOYED,
         "instructions-sampled": surveys.SAMPLED}


@dataclass(frozen=True)
class Instructions:
    """For each call. The latency is that under callgrind."""

    consumer: float
    provider: float
    calls: int
    p99_us: float
    failures: int
    profiles: str


def total_in(profile: Path) -> int:
    total = re.search(rb"^totals: (\d+)", profile.read_bytes(), re.MULTILINE)
    if not total:
        raise BenchError(f"{profile} has no total")
    return int(total[1])


def count(referee: Referee, name: str, load: Load) -> Instructions:
    print(name, file=sys.stderr)
    programs = referee.programs
    folder = programs.folder / "callgrind" / name
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    # Calls are some fifty times slower, and those in flight at each end of the period must be few
    # among all.
    profiled = replace(programs, warm_up=8 * programs.warm_up, seconds=4 * programs.seconds,
                       patient=True, profiles=folder)
    run = referee.run(surveys.tandem(), load, programs=profiled)
    consumer, provider = (total_in(folder / f"tandem_{side}.2") / max(run.calls, 1)
                          for side in ("client", "server"))
    return Instructions(consumer, provider, run.calls, run.p99_us, run.failures, str(folder))
