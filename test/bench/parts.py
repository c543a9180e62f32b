"""What the benchmark measures: each part's loads, its peers and its results."""

import sys
from dataclasses import dataclass, field, replace

import idle
import instructions
import pools
import surveys
from peers import BUILT_IN
from programs import Entrant, Load, Run
from rounds import Contender, Referee

PEERS = list(BUILT_IN)
CPP_PEERS = ["tandem", "grpc", "bare"]
GRPC_PEERS = ["tandem", "grpc"]

ASYNC = surveys.ASYNC
LARGE = Load("async", 16, payload_bytes=64 << 10)
HUGE = Load("async", 16, payload_bytes=1 << 20)
DIRECT: dict[str, object] = {"dispatcher": "direct"}

# Outside peers join the rows on dubbo://.
ROWS = {
    "blocking-1": (Load("blocking", 1), PEERS),
    "blocking-64": (Load("blocking", 64), PEERS),
    "async-256": (ASYNC, PEERS),
    "direct-256": (replace(ASYNC, provider=DIRECT, consumer=DIRECT), CPP_PEERS),
    "large-16": (LARGE, PEERS),
    "huge-16": (HUGE, CPP_PEERS),
    "tri-blocking-1": (Load("blocking", 1, scheme="tri"), GRPC_PEERS),
    "tri-blocking-64": (Load("blocking", 64, scheme="tri"), GRPC_PEERS),
    "tri-async-256": (surveys.TRI, GRPC_PEERS),
    "tri-huge-16": (replace(HUGE, scheme="tri"), GRPC_PEERS),
    "h2load": (surveys.H2LOAD, GRPC_PEERS),
}

OBJECTS = Load("async", 16, work="rank-mapped")
RANKINGS = {
    "protobuf": Load("async", 16, work="rank"),
    "Java objects": OBJECTS,
    "Java objects, tri://": replace(OBJECTS, scheme="tri"),
    "Java objects, fastjson2": replace(OBJECTS, consumer={"serialization": "fastjson2"}),
    "Java objects, 1 item": replace(OBJECTS, work="rank-small"),
    "Java objects, 1 item, tri://": replace(OBJECTS, work="rank-small", scheme="tri"),
    "Java objects, 20 texts": replace(OBJECTS, work="rank-text"),
}

SLEEPING = {
    "sleep-200": Load("async", 200, sleep_ms=10),
    "mixed": Load("blocking", 1, background=100, sleep_ms=10),
}

# Ten times the base, then the base.
SCALES = {
    "100 connections, over 10": (replace(ASYNC, consumer={"connections": 100}),
                                 replace(ASYNC, consumer={"connections": 10})),
    "the same, 25 calls on each": (replace(ASYNC, in_flight=2560, consumer={"connections": 100}),
                                   replace(ASYNC, consumer={"connections": 10})),
    "2,560 in flight, over 256": (replace(ASYNC, in_flight=2560), ASYNC),
    "100 services, over 10": (replace(ASYNC, services=100), replace(ASYNC, services=10)),
    "640 KiB, over 64 KiB": (replace(LARGE, payload_bytes=640 << 10), LARGE),
}

# A peer climbs these until it completes less than SATURATED of what is offered.
OFFERED_LOADS = [1000 * thousands for thousands in (
    5, 10, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000, 10_000)]
SATURATED = 0.9
MOST_OUTSTANDING = 512

OVERLOAD_THREADS = 20
OVERLOAD_QUEUES: list[dict[str, object]] = [{}, {"queues": 0}, {"queues": 100_000}]
# Enough lanes for every call that can be outstanding before its deadline.
OVERLOAD = Load("async", 4096, sleep_ms=10, deadline_ms=100)
CAPACITY = OVERLOAD_THREADS * 1000 / OVERLOAD.sleep_ms

NAMES = [*ROWS, *surveys.SURVEYS, "instructions", "rank", *SLEEPING, "idle", "scale", "open-loop",
         "overload", "pools"]
# The rows of the parts above that can also run alone.
SINGLE_ROWS = [*(name for cases in surveys.SURVEYS.values() for name in cases), *instructions.LOADS]

# A smoke test runs these in place of a part whose other rows differ only in a number or a flag.
SMOKE_ROWS = {
    "sizes": ["size-dubbo-8000k", "size-tri-8000k"],
    "polling": ["rate-1000", "cpu-bound-8", "one-core"],
    "batching": ["batch-32-of-32"],
    "instructions": ["instructions-deployed"],
}
SMOKE_COUNTS = ["async-256", "h2load"]


@dataclass(frozen=True)
class Step:
    """One run of an open loop."""

    entrant: Entrant
    load: Load
    run: Run


@dataclass
class Results:
    rows: dict[str, list[Contender]] = field(default_factory=dict)
    surveyed: dict[str, dict[str, surveys.Finding]] = field(default_factory=dict)
    instruction_counts: dict[str, instructions.Instructions] = field(default_factory=dict)
    rank: dict[str, list[Contender]] = field(default_factory=dict)
    sleeping: dict[str, list[Contender]] = field(default_factory=dict)
    idle_memory: list[idle.IdleMemory] = field(default_factory=list)
    idle_cpu: idle.IdleCpu | None = None
    scale: dict[str, list[Contender]] = field(default_factory=dict)
    open_loop: list[Step] = field(default_factory=list)
    overload: list[Step] = field(default_factory=list)
    contests: dict[str, pools.Contest] = field(default_factory=dict)


def climb(referee: Referee, offered_loads: list[int]) -> list[Step]:
    """The peers take turns at each load, in the forms that are best for async-256."""
    climbers = [referee.enter(peer, ASYNC).entrant for peer in CPP_PEERS if peer in referee.peers]
    steps = []
    for rate in offered_loads:
        load = Load("async", MOST_OUTSTANDING, rate=rate)
        for entrant in climbers.copy():
            print(f"open-loop: {entrant.peer} at {rate:,} calls a second", file=sys.stderr)
            steps.append(Step(entrant, load, referee.run(entrant, load)))
            if steps[-1].run.calls_per_second < SATURATED * rate:
                climbers.remove(entrant)
    return steps


def overload(referee: Referee) -> list[Step]:
    entrant = referee.enter("tandem", OVERLOAD).entrant
    # A queue takes a while to grow deep.
    programs = referee.programs
    longer = replace(programs, warm_up=4 * programs.warm_up, seconds=2 * programs.seconds)
    steps = []
    for scheme in ("dubbo", "tri"):
        for queue in OVERLOAD_QUEUES:
            print(f"overload: {scheme}:// with {queue or 'no queues'}", file=sys.stderr)
            for times in (2, 5):
                load = replace(OVERLOAD, rate=times * CAPACITY, scheme=scheme,
                               provider={"threads": OVERLOAD_THREADS, **queue},
                               consumer={"timeout": OVERLOAD.deadline_ms})
                steps.append(Step(entrant, load, referee.run(entrant, load, programs=longer)))
    return steps


def measure(
    referee: Referee, names: list[str], survey_rounds: int, counts: bool, smoke: bool
) -> Results:
    if smoke:
        names = [row for name in names for row in SMOKE_ROWS.get(name, [name])]
    results = Results()
    for name, (load, peers) in ROWS.items():
        if name in names:
            outside = list(referee.programs.outside) if load.scheme == "dubbo" else []
            results.rows[name] = referee.compare_peers(name, load, peers + outside)
            if counts and (name in SMOKE_COUNTS or not smoke):
                referee.count(results.rows[name])
    for survey in surveys.SURVEYS:
        rounds = referee.rounds if survey == "deployed" else survey_rounds
        results.surveyed[survey] = surveys.measure(referee, survey, names, rounds)
    for name, load in instructions.LOADS.items():
        if name in names or "instructions" in names:
            results.instruction_counts[name] = instructions.count(referee, name, load)
    if "rank" in names:
        for form, load in RANKINGS.items():
            results.rank[form] = referee.compare_peers(f"rank as {form}", load, ["tandem", "java"])
    for name, load in SLEEPING.items():
        if name in names:
            results.sleeping[name] = referee.compare_peers(name, load, ["tandem", "bare"])
    if "idle" in names:
        print("idle", file=sys.stderr)
        connections = 200 if smoke else 10_000
        results.idle_memory = idle.measure_memory(referee.programs, referee.peers, connections)
        results.idle_cpu = idle.measure_cpu(referee.programs)
        referee.failures += sum(each.failures for each in results.idle_memory)
        referee.failures += results.idle_cpu.failures
    if "scale" in names:
        for name, loads in SCALES.items():
            results.scale[name] = referee.compare(
                name, [referee.enter("tandem", load) for load in loads])
    if "open-loop" in names:
        ends = [OFFERED_LOADS[0], OFFERED_LOADS[-1]]
        results.open_loop = climb(referee, ends if smoke else OFFERED_LOADS)
    if "overload" in names:
        results.overload = overload(referee)
    if "pools" in names:
        results.contests = pools.measure(referee, survey_rounds, smoke)
    return results
