"""Prints the results as tables."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple

from host import this_host
from parts import CAPACITY, Results
from pools import Contest, goodput
from rounds import Contender, Spread
from surveys import Finding

Comparisons = dict[str, list[Contender]]
Findings = dict[str, Finding]

# The heading and the format of each figure.
COLUMNS = {
    "calls_per_second": ("calls/s", ",.0f"),
    "p50_us": ("p50 us", ",.0f"),
    "p99_us": ("p99 us", ",.0f"),
    "server_cpu_us": ("server CPU us", ",.2f"),
    "client_cpu_us": ("client CPU us", ",.2f"),
    "server_peak_mib": ("server MiB", ",.0f"),
    "client_peak_mib": ("client MiB", ",.0f"),
}
TIMES = ["calls_per_second", "p50_us", "p99_us", "server_cpu_us", "client_cpu_us"]


def print_table(title: str, labels: list[str], figures: list[str],
                body: Iterable[list[str]]) -> None:
    """`labels` and `figures` are headings. A table with no body is left out."""
    lines = [labels + figures, *body]
    if len(lines) == 1:
        return
    print(f"\n{title}")
    widths = [max(map(len, column)) for column in zip(*lines)]
    alignments = "<" * len(labels) + ">" * len(figures)
    for line in lines:
        print("  ".join(f"{c:{a}{w}}" for c, a, w in zip(line, alignments, widths)).rstrip())


def each_of(comparisons: Comparisons) -> Iterator[tuple[str, Contender]]:
    return ((name, each) for name, contenders in comparisons.items() for each in contenders)


def times(spread: Spread | None) -> str:
    return f"{spread.median:.2f}x ({spread.low:.2f} to {spread.high:.2f})" if spread else ""


def ratio(contender: Contender, figure: str) -> str:
    return times(contender.ratios.get(figure))


def headings(figures: Iterable[str]) -> list[str]:
    return [*(COLUMNS[figure][0] for figure in figures), "failed"]


def cells(each: Contender, figures: Iterable[str]) -> list[str]:
    return [*(format(each.medians[figure], COLUMNS[figure][1]) if each.medians[figure] else "-"
              for figure in figures), str(each.failures())]


def print_comparisons(title: str, comparisons: Comparisons, judged_by: str) -> None:
    print_table(
        f"{title}. The ratio is Tandem's {COLUMNS[judged_by][0]} over the peer's.",
        ["row", "peer", "server/client"],
        [*headings(COLUMNS), "ratio (range)"],
        ([name, each.entrant.peer, f"{each.entrant.server_form}/{each.entrant.client_form}",
          *cells(each, COLUMNS), ratio(each, judged_by)] for name, each in each_of(comparisons)))


def print_variants(title: str, findings: Findings) -> None:
    def slowest_first(name: str) -> float:
        spread = findings[name].over_base.get("calls_per_second")
        return spread.median if spread else float("inf")

    print_table(
        f"{title}. Ratios are over the base, slowest first.", ["row", "base"],
        ["in flight", *headings(TIMES), "calls/s ratio (range)", "CPU ratio (range)"],
        ([name, each.base, str(each.contender.load.in_flight), *cells(each.contender, TIMES),
          times(each.over_base.get("calls_per_second")), times(each.over_base.get("cpu_us"))]
         for name in sorted(findings, key=slowest_first) for each in [findings[name]]))


def print_sizes(findings: Findings) -> None:
    def for_bytes(each: Contender) -> list[str]:
        size = each.load.payload_bytes
        return [f"{each.medians['calls_per_second'] * size / 2**20:,.0f}",
                f"{each.medians['cpu_us'] * 1000 / size:.3f}"]

    print_table(
        "The cost of a byte of payload, which travels both ways. Ratios are of a call's CPU over "
        "that at a tenth of the size.", ["row"],
        ["in flight", *headings(TIMES), "MiB/s", "CPU ns a byte", "server ratio", "client ratio",
         "both"],
        ([name, str(each.contender.load.in_flight), *cells(each.contender, TIMES),
          *for_bytes(each.contender),
          *(times(each.over_base.get(cpu)) for cpu in ("server_cpu_us", "client_cpu_us", "cpu_us"))]
         for name, each in findings.items()))


def print_polling(findings: Findings) -> None:
    def share_of_ideal(each: Contender) -> str:
        load = each.load
        busy_cores = min(load.in_flight, this_host().cores)
        ideal = busy_cores * 1e6 / load.spin_us if load.spin_us else load.rate
        return f"{each.medians['calls_per_second'] / ideal:.1%}" if ideal else ""

    print_table(
        "Where polling could cost: open loops, handlers that need the cores, and one core for both "
        "sides", ["row"], [*headings(TIMES), "of the ideal", "CPU over bare's (range)"],
        ([name, *cells(each.contender, TIMES), share_of_ideal(each.contender),
          times(each.over_base.get("cpu_us"))] for name, each in findings.items()))


def print_batching(findings: Findings) -> None:
    def against_ideal(each: Contender) -> list[str]:
        size = min(int(str(each.load.provider["batch.size"])), each.load.in_flight)
        ideal = size / (5e-3 + 50e-6 * size)
        return [f"{ideal:,.0f}", f"{each.medians['calls_per_second'] / ideal:.1%}"]

    print_table(
        "Batching on one thread, at 5 ms a batch and 50 us a call. A row is named for batch.size "
        "and the calls in flight.", ["row"], [*headings(TIMES), "ideal", "of the ideal"],
        ([name, *cells(each.contender, TIMES), *against_ideal(each.contender)]
         for name, each in findings.items()))


def print_instructions(results: Results) -> None:
    print_table(
        "Instructions for each call under callgrind, with 256 in flight", ["row", "profiles"],
        ["consumer", "provider", "calls", "p99 us", "failed"],
        ([name, each.profiles,
          *(f"{figure:,.0f}" for figure in
            (each.consumer, each.provider, each.calls, each.p99_us, each.failures))]
         for name, each in results.instruction_counts.items()))


def print_counts(rows: Comparisons) -> None:
    print_table(
        "Counts for each call, from a run of their own",
        ["row", "peer", "side"],
        ["allocations", "system calls", "of them futex", "context switches", "page faults"],
        ([name, each.entrant.peer, side, *(f"{count:.3f}" for count in astuple(counts))]
         for name, each in each_of(rows) if each.counted
         for side, counts in (("server", each.counted.server_counts),
                              ("client", each.counted.client_counts)) if counts))


def print_java_warm_ups(comparisons: Comparisons) -> None:
    print_table(
        "Java's warm-up", ["row"], ["seconds", "steady"],
        ([name, f"{each.warm_up.seconds:.0f}", "yes" if each.warm_up.steady else "no"]
         for name, each in each_of(comparisons) if each.warm_up))


def print_sleeping(sleeping: Comparisons) -> None:
    def share(each: Contender) -> float:
        return each.medians["calls_per_second"] / (each.load.in_flight * 1000 / each.load.sleep_ms)

    print_table(
        "200 calls in flight that each sleep 10 ms", ["peer"],
        ["calls/s", "of the ideal", "p99 us", "failed"],
        ([each.entrant.peer, f"{each.medians['calls_per_second']:,.0f}", f"{share(each):.1%}",
          f"{each.medians['p99_us']:,.0f}", str(each.failures())]
         for each in sleeping.get("sleep-200", [])))
    print_table(
        "One blocking caller's fast calls, beside 100 that sleep 10 ms", ["peer"],
        ["calls/s", "p50 us", "p99 us", "failed", "Tandem's p99 over it (range)"],
        ([each.entrant.peer,
          *(f"{each.medians[figure]:,.0f}" for figure in ("calls_per_second", "p50_us", "p99_us")),
          str(each.failures()), ratio(each, "p99_us")] for each in sleeping.get("mixed", [])))


def print_idle(results: Results) -> None:
    print_table(
        "A server's memory for idle connections, each after one call", ["peer", "protocol"],
        ["connections", "bytes for each", "failed"],
        ([each.peer, each.protocol, f"{each.connections:,}", f"{each.bytes_for_each:,.0f}",
          str(each.failures)] for each in results.idle_memory))
    if cpu := results.idle_cpu:
        print(f"In {cpu.seconds:g} idle seconds Tandem's provider used {cpu.server_cpu_us:,.0f} us "
              f"of CPU, and its connected consumer {cpu.client_cpu_us:,.0f} us.")


def print_scale(scale: Comparisons) -> None:
    def side(large: Contender, base: Contender, figure: str) -> list[str]:
        return [f"{large.medians[figure]:,.2f} / {base.medians[figure]:,.2f}", ratio(base, figure)]

    print_table(
        "Tandem's CPU for each call at ten times the size", ["size"],
        ["server us", "ratio (range)", "client us", "ratio (range)", "p99 us", "failed"],
        ([name, *side(large, base, "server_cpu_us"), *side(large, base, "client_cpu_us"),
          f"{large.medians['p99_us']:,.0f} / {base.medians['p99_us']:,.0f}",
          str(large.failures() + base.failures())] for name, (large, base) in scale.items()))


def print_open_loops(results: Results) -> None:
    print_table(
        "Open loop: latency from when each call was due", ["peer"],
        ["offered/s", "calls/s", "p50 us", "p99 us", "failed"],
        ([step.entrant.peer, f"{step.load.rate:,.0f}", f"{step.run.calls_per_second:,.0f}",
          f"{step.run.p50_us:,.0f}", f"{step.run.p99_us:,.0f}", str(step.run.failures)]
         for step in sorted(results.open_loop, key=lambda step: step.entrant.peer, reverse=True)))
    print_table(
        f"Overload of Tandem: a capacity of {CAPACITY:,.0f} calls a second, a deadline of 100 ms",
        ["protocol"],
        ["queues", "offered", "in time/s", "of capacity", "p99 us", "missed", "failed"],
        ([step.load.scheme, str(step.load.provider.get("queues", "unset")),
          f"{step.load.rate / CAPACITY:g}x",
          f"{step.run.calls_per_second:,.0f}", f"{step.run.calls_per_second / CAPACITY:.1%}",
          f"{step.run.p99_us:,.0f}", f"{step.run.missed:,}", str(step.run.failures)]
         for step in results.overload))


def print_contests(contests: dict[str, Contest]) -> None:
    for name, contest in contests.items():
        best = contest.best
        print_table(
            name, ["pool"], ["in time/s", "of the best", "p99 ms", "of the best", "failed"],
            (["&".join(f"{key}={value}" for key, value in each.load.provider.items())
              + (" (the best)" if each is best else ""),
              f"{goodput(each):,.0f}", f"{goodput(each) / max(goodput(best), 1):.2f}",
              f"{each.medians['p99_us'] / 1000:,.1f}",
              f"{each.medians['p99_us'] / max(best.medians['p99_us'], 1):.2f}",
              str(each.failures())] for each in [contest.adaptive, *contest.fixed]))


def print_results(results: Results) -> None:
    echoes = {name: row for name, row in results.rows.items() if name != "h2load"}
    h2load = {name: row for name, row in results.rows.items() if name == "h2load"}
    print_comparisons("An echo on one connection", echoes, "calls_per_second")
    print_comparisons("An echo under h2load -c16 -m16", h2load, "server_cpu_us")
    print_variants("As deployed, with a new traceparent and one more attachment",
                   results.surveyed["deployed"])
    print_variants("Ways to call", results.surveyed["ways"])
    print_sizes(results.surveyed["sizes"])
    print_polling(results.surveyed["polling"])
    print_batching(results.surveyed["batching"])
    print_instructions(results)
    print_comparisons("A ranking of 200 items unless it says otherwise, 16 in flight",
                      results.rank, "server_cpu_us")
    print_java_warm_ups(results.rows | results.rank)
    print_counts(results.rows)
    print_sleeping(results.sleeping)
    print_idle(results)
    print_scale(results.scale)
    print_open_loops(results)
    print_contests(results.contests)
