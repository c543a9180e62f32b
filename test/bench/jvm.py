"""Runs Java Dubbo's server and client, which live long so that their compiled code stays warm."""

import json
import os
import signal
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from process import Program
from programs import Entrant, Load, Programs, Run, as_flags

# The rate is steady when the median of the last WINDOW runs is within STEADY_WITHIN of the median
# of the WINDOW before them. Noise can hide a slow climb, so in each of the last runs the JIT
# compilers must also have used less than QUIET_COMPILER of a core.
WARMING_RUN_SECONDS = 2
WINDOW = 3
STEADY_WITHIN = 0.05
QUIET_COMPILER = 0.1


@dataclass(frozen=True)
class WarmUp:
    seconds: float
    steady: bool
    # For each run.
    calls_per_second: list[float]
    compiler_seconds: list[float]
    failures: int


def is_steady(rates: list[float], compiling: list[float]) -> bool:
    if len(rates) < 2 * WINDOW or max(compiling[-WINDOW:]) > QUIET_COMPILER * WARMING_RUN_SECONDS:
        return False
    earlier, later = median(rates[-2 * WINDOW:-WINDOW]), median(rates[-WINDOW:])
    return abs(later - earlier) < STEADY_WITHIN * earlier


class Jvms:
    """The pair, which `stack` ends. Between runs both are stopped, so they take no CPU."""

    def __init__(self, programs: Programs, stack: ExitStack):
        java = ["java", f"@{programs.folder}/java/dubbo-3.3.args"]
        self._server = stack.enter_context(
            Program("Java's server", [*java, "org.example.bench.Server"]))
        self._client = stack.enter_context(
            Program("Java's client", [*java, "org.example.bench.Client"]))
        self._ports = dict(zip(["dubbo", "tri"], map(int, self._server.answer().split())))
        self._signal(signal.SIGSTOP)

    def warm_up(
        self, programs: Programs, entrant: Entrant, load: Load, most_seconds: float
    ) -> WarmUp:
        warming = replace(programs, warm_up=0, seconds=WARMING_RUN_SECONDS)
        began = time.monotonic()
        rates: list[float] = []
        compiling: list[float] = []
        failures = 0
        while time.monotonic() - began < most_seconds and not is_steady(rates, compiling):
            before = self._compiler_seconds()
            run = self.run(warming, entrant, load)
            rates.append(run.calls_per_second)
            compiling.append(self._compiler_seconds() - before)
            failures += run.failures
        seconds = time.monotonic() - began
        return WarmUp(seconds, is_steady(rates, compiling), rates, compiling, failures)

    def run(self, programs: Programs, entrant: Entrant, load: Load) -> Run:
        """Its peaks of memory are those of the processes' whole lives."""
        fields = programs.client_fields(entrant, load, self._server.pid, self._ports[load.scheme])
        fields |= {"work": load.work, "scheme": load.scheme}
        if "serialization" in load.consumer:
            fields["serialization"] = load.consumer["serialization"]
        self._signal(signal.SIGCONT)
        self._client.tell(" ".join(as_flags(fields)))
        figures = json.loads(self._client.answer(programs.warm_up + programs.seconds))
        self._signal(signal.SIGSTOP)
        return Run(**figures, server_peak_mib=self._server.peak_mib(),
                   client_peak_mib=self._client.peak_mib())

    def _compiler_seconds(self) -> float:
        ticks = 0
        for program in (self._server, self._client):
            for thread in Path(f"/proc/{program.pid}/task").iterdir():
                with suppress(FileNotFoundError, ProcessLookupError):  # The thread has just ended.
                    name, _, fields = (thread / "stat").read_bytes().rpartition(b")")
                    if b"CompilerThre" in name:
                        user_ticks, system_ticks = fields.split()[11:13]
                        ticks += int(user_ticks) + int(system_ticks)
        return ticks / os.sysconf("SC_CLK_TCK")

    def _signal(self, number: int) -> None:
        for program in (self._server, self._client):
            os.kill(program.pid, number)
