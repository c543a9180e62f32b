"""Compares peers, or loads, in alternating rounds.

A peer with several forms first runs each once, and only its best goes on. A round then runs every
contender once, and odd rounds go in reverse. Ratios are taken within a round.
"""

import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

import h2load
from jvm import Jvms, WarmUp
from peers import BUILT_IN, Forms
from programs import Entrant, Load, Programs, Run

# The figures of Run that get a median and a ratio.
FIGURES = ["calls_per_second", "p50_us", "p99_us", "server_cpu_us", "client_cpu_us", "cpu_us",
           "server_peak_mib", "client_peak_mib"]


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Trial:
    entrant: Entrant
    run: Run


@dataclass
class Contender:
    """A peer's best form under one load, and all that was measured of it."""

    entrant: Entrant
    load: Load
    trials: list[Trial] = field(default_factory=list)
    warm_up: WarmUp | None = None
    rounds: list[Run] = field(default_factory=list)
    # A further run, with counts. Counting takes time, so its other figures are not used.
    counted: Run | None = None
    medians: dict[str, float] = field(default_factory=dict)
    # The first contender's figures over this one's. Empty for the first.
    ratios: dict[str, Spread] = field(default_factory=dict)

    def failures(self) -> int:
        runs = [*(trial.run for trial in self.trials), *self.rounds, self.counted, self.warm_up]
        return sum(run.failures for run in runs if run)


def spread_of_ratios(first: Contender, other: Contender, figure: str) -> Spread | None:
    pairs = [(getattr(a, figure), getattr(b, figure)) for a, b in zip(first.rounds, other.rounds)]
    ratios = [a / b for a, b in pairs if b > 0]
    return Spread(median(ratios), min(ratios), max(ratios)) if ratios else None


@dataclass
class Referee:
    """Makes every run of a benchmark, and keeps the total of failed calls."""

    programs: Programs
    peers: list[str]
    rounds: int
    java_warm_up: float
    # Ends the JVMs.
    stack: ExitStack
    failures: int = 0
    _jvms: Jvms | None = None
    _trials: dict[tuple[tuple[Entrant, ...], int, int], list[Trial]] = field(default_factory=dict)

    def run(
        self, entrant: Entrant, load: Load, counted: bool = False, programs: Programs | None = None
    ) -> Run:
        programs = programs or self.programs
        if entrant.peer == "java":
            run = self._java().run(programs, entrant, load)
        elif load.caller == "h2load":
            run = h2load.run(programs, entrant, load, counted)
        else:
            run = programs.run(entrant, load, counted)
        self.failures += run.failures
        return run

    def enter(self, peer: str, load: Load) -> Contender:
        """The peer's form with the most calls a second, or under h2load the least server CPU."""
        listed = self._forms(peer)[load.kind()]
        clients = ["h2load"] if load.caller == "h2load" else listed.client
        forms = [Entrant(peer, server, client) for server in listed.server for client in clients]
        if len(forms) == 1:
            return Contender(forms[0], load)

        def merit(trial: Trial) -> float:
            run = trial.run
            return -run.server_cpu_us if load.caller == "h2load" else run.calls_per_second

        shape = (tuple(forms), load.in_flight, load.payload_bytes)
        if shape not in self._trials:
            self._trials[shape] = [Trial(form, self.run(form, load)) for form in forms]
        return Contender(max(self._trials[shape], key=merit).entrant, load, self._trials[shape])

    def compare_peers(self, name: str, load: Load, peers: list[str]) -> list[Contender]:
        print(f"{name}: choosing forms", file=sys.stderr)
        return self.compare(name, [self.enter(peer, load) for peer in peers
                                   if peer in self.peers and load.kind() in self._forms(peer)])

    def compare(self, name: str, contenders: list[Contender]) -> list[Contender]:
        for each in contenders:
            if each.entrant.peer == "java":
                print(f"{name}: warming Java", file=sys.stderr)
                each.warm_up = self._java().warm_up(
                    self.programs, each.entrant, each.load, self.java_warm_up)
                self.failures += each.warm_up.failures
        self.run_rounds(name, contenders, self.rounds)
        for each in contenders[1:]:
            for figure in FIGURES:
                if spread := spread_of_ratios(contenders[0], each, figure):
                    each.ratios[figure] = spread
        return contenders

    def run_rounds(self, name: str, contenders: list[Contender], rounds: int) -> None:
        """Fills in each contender's rounds and medians."""
        for number in range(rounds):
            print(f"{name}: round {number + 1} of {rounds}", file=sys.stderr)
            for each in reversed(contenders) if number % 2 else contenders:
                each.rounds.append(self.run(each.entrant, each.load))
        for each in contenders:
            for figure in FIGURES:
                each.medians[figure] = median(getattr(run, figure) for run in each.rounds)

    def count(self, contenders: list[Contender]) -> None:
        for each in contenders:
            if each.entrant.peer != "java" and each.entrant.peer not in self.programs.outside:
                each.counted = self.run(each.entrant, each.load, counted=True)

    def _forms(self, peer: str) -> dict[str, Forms]:
        return BUILT_IN.get(peer) or self.programs.outside[peer].forms

    def _java(self) -> Jvms:
        self._jvms = self._jvms or Jvms(self.programs, self.stack)
        return self._jvms
