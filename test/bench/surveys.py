"""The parts that time many variants of a call, each against a base that differs in one thing."""

from dataclasses import dataclass, field, replace

from programs import Entrant, Load
from rounds import FIGURES, Contender, Referee, Spread, spread_of_ratios

KIB = 1024


@dataclass(frozen=True)
class Case:
    load: Load
    # The name of another case of the same survey.
    base: str = ""
    entrant: Entrant = Entrant("tandem", "blocking", "callback")


@dataclass(frozen=True)
class Finding:
    contender: Contender
    base: str
    # This case's figures over its base's.
    over_base: dict[str, Spread] = field(default_factory=dict)


def tandem(server: str = "blocking", client: str = "callback") -> Entrant:
    return Entrant("tandem", server, client)


LONE = Load("blocking", 1)
ASYNC = Load("async", 256)
TRI = replace(ASYNC, scheme="tri")
H2LOAD = Load("h2load", 256, scheme="tri")
DEPLOYED = replace(ASYNC, attachments=True, consumer={"cluster": "failover"})
SAMPLED = replace(ASYNC, sampled=0.1)
CALLER, STREAM, HTTP = tandem(client="blocking"), tandem(client="stream"), tandem(client="h2load")


def echo_of(size: int, scheme: str = "dubbo") -> Load:
    return Load("async", 16, payload_bytes=size, scheme=scheme)


# A round runs a survey's cases in order, so each is listed near its base.
DEPLOYED_CASES = {
    "deployed-otlp": Case(replace(DEPLOYED, sampled=0.1), "deployed-cluster"),
    "deployed-cluster": Case(DEPLOYED, "plain"),
    "plain": Case(ASYNC),
    "deployed-registry": Case(replace(ASYNC, attachments=True, registry=True), "plain"),
}

WAYS = {
    "coroutine-consumer": Case(ASYNC, "callback", tandem(client="coroutine")),
    "deferred-provider": Case(ASYNC, "callback", tandem(server="deferred")),
    "coroutine-provider": Case(ASYNC, "callback", tandem(server="coroutine")),
    "inproc-callback": Case(replace(ASYNC, scheme="inproc"), "callback"),
    "filter": Case(replace(ASYNC, provider={"filter": "pass"}, consumer={"filter": "pass"}),
                   "callback"),
    "spans": Case(replace(ASYNC, spans=True), "callback"),
    "otlp-all": Case(replace(ASYNC, sampled=1), "callback"),
    "otlp-tenth": Case(SAMPLED, "callback"),
    "callback": Case(ASYNC),
    "access-log": Case(replace(ASYNC, access_log=True), "callback"),
    "registry": Case(replace(ASYNC, registry=True), "callback"),
    "connections-100": Case(replace(ASYNC, consumer={"connections": 100}), "callback"),
    "tls-dubbo": Case(replace(ASYNC, tls=True), "callback"),
    "otlp-tenth-tri": Case(replace(TRI, sampled=0.1), "tri"),
    "tri": Case(TRI, "callback"),
    "tls-tri": Case(replace(TRI, tls=True), "tri"),
    "stream-64": Case(replace(TRI, work="stream"), "tri", STREAM),
    "tri-256k": Case(echo_of(256 * KIB, "tri")),
    "stream-256k": Case(replace(echo_of(256 * KIB, "tri"), work="stream"), "tri-256k", STREAM),
    "otlp-tenth-blocking": Case(replace(LONE, sampled=0.1), "blocking", CALLER),
    "blocking": Case(LONE, "", CALLER),
    "inproc-blocking": Case(replace(LONE, scheme="inproc"), "blocking", CALLER),
    "json-http2": Case(replace(H2LOAD, body="json"), "h2load-256", HTTP),
    "h2load-256": Case(H2LOAD, "", HTTP),
    "json-http1": Case(replace(H2LOAD, in_flight=16, body="json", http1=True), "h2load-16", HTTP),
    "h2load-16": Case(replace(H2LOAD, in_flight=16), "", HTTP),
    # An odd size is set against the next power of two, so a ratio below 1 is a fault.
    "bytes-777": Case(echo_of(777), "bytes-1k"),
    "bytes-1k": Case(echo_of(KIB)),
    "bytes-5k": Case(echo_of(5 * KIB), "bytes-8k"),
    "bytes-8k": Case(echo_of(8 * KIB)),
    # A shape is set against as many plain bytes, so its ratio includes protobuf's own work.
    "text": Case(Load("async", 16, work="text"), "bytes-8k"),
    "map": Case(Load("async", 16, work="map"), "bytes-8k"),
    "numbers": Case(Load("async", 16, work="numbers"), "bytes-32k"),
    "bytes-32k": Case(echo_of(32 * KIB)),
    "bytes-37k": Case(echo_of(37 * KIB), "bytes-64k"),
    "bytes-64k": Case(echo_of(64 * KIB)),
}

# Sixteen of the largest would have to wait for the default `outbox`.
SIZES = {
    f"size-{scheme}-{kib}k": Case(
        replace(echo_of(kib * KIB, scheme), in_flight=16 if kib <= 1000 else 4),
        f"size-{scheme}-{kib // 10}k" if kib >= 10 else "")
    for scheme in ("dubbo", "tri") for kib in (1, 10, 100, 1000, 8, 80, 800, 8000)
}


def beside_bare(name: str, load: Load, client: str) -> dict[str, Case]:
    """The bare peer always sleeps when it has nothing to do."""
    return {name: Case(load, f"{name}-bare", tandem(client=client)),
            f"{name}-bare": Case(load, "", Entrant("bare", "pool", client))}


POLLING = {
    **{name: case for rate in (100, 1000, 10_000, 30_000) for name, case in
       beside_bare(f"rate-{rate}", Load("async", 128, rate=rate), "callback").items()},
    "cpu-bound-1": Case(replace(LONE, spin_us=200), "", CALLER),
    "cpu-bound-8": Case(Load("blocking", 8, spin_us=200), "", CALLER),
    **beside_bare("one-core", replace(LONE, one_core=True), "blocking"),
}


def batch_of(size: int, in_flight: int, scheme: str = "dubbo") -> Case:
    # The queue has room for the calls that a closed loop keeps waiting.
    provider: dict[str, object] = {"threads": 1, "queues": in_flight, "batch.size": size}
    return Case(Load("async", in_flight, scheme=scheme, provider=provider), "", tandem("batching"))


BATCHING = {
    **{f"batch-{size}-of-{in_flight}": batch_of(size, in_flight) for size, in_flight in
       [(32, 1), (8, 16), (32, 20), (32, 32), (32, 50), (32, 256), (128, 128), (128, 512)]},
    "batch-32-of-64-tri": batch_of(32, 64, "tri"),
}

SURVEYS = {"deployed": DEPLOYED_CASES, "ways": WAYS, "sizes": SIZES, "polling": POLLING,
           "batching": BATCHING}


def measure(referee: Referee, survey: str, names: list[str], rounds: int) -> dict[str, Finding]:
    """Runs the whole survey if `names` has it, or else the cases that it has and their bases."""
    cases = SURVEYS[survey]
    asked = {name for name in cases if survey in names or name in names}
    wanted = asked | {cases[name].base for name in asked}
    contenders = {name: Contender(case.entrant, case.load) for name, case in cases.items()
                  if name in wanted and case.entrant.peer in referee.peers}
    if contenders:
        referee.run_rounds(survey, list(contenders.values()), rounds)
    findings = {}
    for name, each in contenders.items():
        base = contenders.get(cases[name].base)
        findings[name] = Finding(each, cases[name].base if base else "")
        for figure in FIGURES:
            if base and (spread := spread_of_ratios(each, base, figure)):
                findings[name].over_base[figure] = spread
    return findings
