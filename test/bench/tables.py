"""Prints the results as tables."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple

from parts import CAPACITY, Results
from rounds import Contender

Comparisons = dict[str, list[Contender]]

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


def ratio(contender: Contender, figure: str) -> str:
    spread = contender.ratios.get(figure)
    return f"{spread.median:.2f}x ({spread.low:.2f} to {spread.high:.2f})" if spread else ""


def print_comparisons(title: str, comparisons: Comparisons, judged_by: str) -> None:
    print_table(
        f"{title}. The ratio is Tandem's {COLUMNS[judged_by][0]} over the peer's.",
        ["row", "peer", "server/client"],
        [*(heading for heading, _ in COLUMNS.values()), "failed", "ratio (range)"],
        ([name, each.entrant.peer, f"{each.entrant.server_form}/{each.entrant.client_form}",
          *(format(each.medians[figure], spec) if each.medians[figure] else "-"
            for figure, (_, spec) in COLUMNS.items()),
          str(each.failures()), ratio(each, judged_by)] for name, each in each_of(comparisons)))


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
        ["server us", "ratio (range)", "client us", "ratio (range)", "failed"],
        ([name, *side(large, base, "server_cpu_us"), *side(large, base, "client_cpu_us"),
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
        ["protocol"], ["queues", "offered", "in time/s", "of capacity", "missed", "failed"],
        ([step.load.scheme, str(step.load.provider["queues"]), f"{step.load.rate / CAPACITY:g}x",
          f"{step.run.calls_per_second:,.0f}", f"{step.run.calls_per_second / CAPACITY:.1%}",
          f"{step.run.missed:,}", str(step.run.failures)] for step in results.overload))


def print_results(results: Results) -> None:
    echoes = {name: row for name, row in results.rows.items() if name != "h2load"}
    h2load = {name: row for name, row in results.rows.items() if name == "h2load"}
    print_comparisons("An echo on one connection", echoes, "calls_per_second")
    print_comparisons("An echo under h2load -c16 -m16", h2load, "server_cpu_us")
    print_comparisons("A ranking of 200 items, 16 in flight", results.rank, "server_cpu_us")
    print_java_warm_ups(results.rows | results.rank)
    print_counts(results.rows)
    print_sleeping(results.sleeping)
    print_idle(results)
    print_scale(results.scale)
    print_open_loops(results)
