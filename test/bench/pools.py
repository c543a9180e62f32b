"""Sets `threadpool=adaptive`, with no parameter, against fixed pools that are set by hand."""

from dataclasses import dataclass, replace

from host import this_host
from programs import Entrant, Load
from rounds import Contender, Referee

CORES = this_host().cores
# Enough lanes for every call that can be outstanding before its deadline.
OPEN = Load("async", 8192, deadline_ms=1000)

LOADS = {
    "CPU-bound: 1 ms, at twice the capacity": replace(OPEN, spin_us=1000, rate=2000 * CORES),
    "Blocking: 100 ms, 5,000 a second": replace(OPEN, sleep_ms=100, rate=5000),
    "Mixed: one in ten blocks, at 1.5 times the capacity": replace(
        OPEN, spin_us=1000, sleep_ms=100, sleep_one_in=10, rate=1670 * CORES),
    "Slowdown: 10, 100, then 10 ms, 5,000 a second": replace(
        OPEN, sleep_ms=10, sleep_one_in=1, slowdown=True, rate=5000),
}

# Threads and queues. Each load has its best among these, and pools on both sides of that.
FIXED = [(CORES, 2 * CORES), (CORES, 16 * CORES), (2 * CORES, 0), (4 * CORES, 4 * CORES),
         (16 * CORES, 16 * CORES), (200, 0), (600, 0), (1000, 1000)]
# Pools whose goodput is this close count as equal, and the one with the lower p99 as the better.
TIE = 0.01


@dataclass(frozen=True)
class Contest:
    adaptive: Contender
    fixed: list[Contender]
    best: Contender


def goodput(contender: Contender) -> float:
    return contender.medians["calls_per_second"]


def measure(referee: Referee, rounds: int, smoke: bool) -> dict[str, Contest]:
    programs = referee.programs
    longer = replace(referee, failures=0, programs=replace(
        programs, warm_up=4 * programs.warm_up, seconds=3 * programs.seconds))
    pools: list[dict[str, object]] = [{"threadpool": "adaptive"}]
    for threads, queues in FIXED[-1 if smoke else 0:]:
        pools.append({"threads": threads, "queues": queues})
    contests = {}
    for name, load in list(LOADS.items())[-1 if smoke else 0:]:
        adaptive, *fixed = contenders = [
            Contender(Entrant("tandem", "blocking", "callback"), replace(load, provider=pool))
            for pool in pools]
        longer.run_rounds(name, contenders, rounds)
        most = max(map(goodput, fixed))
        best = min((each for each in fixed if goodput(each) >= (1 - TIE) * most),
                   key=lambda each: each.medians["p99_us"])
        contests[name] = Contest(adaptive, fixed, best)
    referee.failures += longer.failures
    return contests
