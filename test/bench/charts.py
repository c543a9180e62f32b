"""Draws the benchmark's charts from its JSON, and puts them beside it.

Usage: /usr/bin/python3 test/bench/charts.py build/bench/results.json
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

# Imported by name because they come without type hints.
matplotlib = importlib.import_module("matplotlib")
figures = importlib.import_module("matplotlib.figure")
ticker = importlib.import_module("matplotlib.ticker")

INK, FAINT_INK, RULE = "#1f2328", "#59636e", "#d8dee4"
# Each peer's name and colour, in the order of the bars.
PEERS = {
    "tandem": ("Tandem", "#0b62d6"),
    "grpc": ("gRPC C++", "#e08a1e"),
    "java": ("Java Dubbo", "#8f63b8"),
    "bare": ("Bare libuv", "#aab2bb"),
}
OUTSIDE_COLOUR = "#2a9d6f"
ROWS = {
    "blocking-1": "1 blocking caller",
    "blocking-64": "64 blocking callers",
    "async-256": "256 asynchronous calls",
    "direct-256": "256 asynchronous, dispatcher=direct",
    "large-16": "16 asynchronous calls of 64 KiB",
    "huge-16": "16 asynchronous calls of 1 MiB",
    "tri-blocking-1": "tri://, 1 blocking caller",
    "tri-blocking-64": "tri://, 64 blocking callers",
    "tri-async-256": "tri://, 256 asynchronous calls",
    "tri-huge-16": "tri://, 16 asynchronous calls of 1 MiB",
    "h2load": "gRPC protocol, from h2load -c16 -m16",
}
STYLE = {
    "font.size": 10, "text.color": INK, "axes.labelcolor": INK, "axes.edgecolor": RULE,
    "xtick.color": FAINT_INK, "ytick.color": FAINT_INK,
    "axes.spines.top": False, "axes.spines.right": False,
}


def short(number: float) -> str:
    rounded = float(f"{number:.3g}")
    if rounded >= 1e6:
        return f"{rounded / 1e6:g}M"
    return f"{rounded / 1e3:g}k" if rounded >= 1e3 else f"{rounded:g}"


def times(ratio: float) -> str:
    return f"{ratio:.1f}×" if ratio >= 1 else f"{ratio:.2f}×"


def duration(microseconds: float) -> str:
    if microseconds >= 1e6:
        return f"{microseconds / 1e6:g} s"
    return f"{microseconds / 1e3:g} ms" if microseconds >= 1e3 else f"{microseconds:g} µs"


def name_and_colour(peer: str) -> tuple[str, str]:
    return PEERS.get(peer, (peer, OUTSIDE_COLOUR))


def host_of(report: Any) -> str:
    return "Client and server share {cores} cores of {cpu}, on {kernel}".format(**report["machine"])


def draw_row(axes: Any, name: str, contenders: list[Any], most_bars: int) -> None:
    rates = [each["medians"]["calls_per_second"] for each in contenders]
    peers = [each["entrant"]["peer"] for each in contenders]
    ratios = {peer: ratio["median"] for peer, each in zip(peers, contenders)
              if (ratio := each["ratios"].get("calls_per_second"))}
    for place, (peer, rate) in enumerate(zip(peers, rates)):
        label, colour = short(rate), name_and_colour(peer)[1]
        if peer == "tandem" and "grpc" in ratios:
            label += f"   {times(ratios['grpc'])} gRPC"
        elif peer != "grpc" and peer in ratios:
            label += f"   Tandem is {times(ratios[peer])}"
        axes.barh(place, rate, height=0.72, color=colour)
        axes.annotate(label, (rate, place), xytext=(5, 0), textcoords="offset points", va="center",
                      fontweight="bold" if peer == "tandem" else "normal",
                      color=colour if peer == "tandem" else FAINT_INK)
    axes.set_title(ROWS.get(name, name), loc="left", fontsize=10.5, fontweight="bold")
    axes.set_yticks(range(len(rates)), [name_and_colour(peer)[0] for peer in peers])
    axes.tick_params(length=0, labelcolor=INK)
    # The space on the right is for the longest bar's label.
    axes.set(xticks=[], xlim=(0, 1.75 * max(*rates, 1)), ylim=(most_bars - 0.5, -0.5))
    axes.spines["bottom"].set_visible(False)


def draw_rows(report: Any) -> Any:
    rows = report["rows"]
    lines = (len(rows) + 1) // 2
    figure = figures.Figure(figsize=(11, 0.8 + 1.7 * lines), layout="constrained")
    figure.get_layout_engine().set(hspace=0.1, wspace=0.05, w_pad=0.15, h_pad=0.08)
    figure.suptitle("Echo calls a second", x=0.014, ha="left", fontsize=14, fontweight="bold")
    figure.supxlabel(
        f"{host_of(report)}.\n64 bytes unless stated; "
        f"medians of {report['settings']['rounds']} rounds. Each panel has its own scale. "
        "Bare libuv has no framework, and never polls.",
        x=0.014, ha="left", fontsize=9, color=FAINT_INK)
    most_bars = max(len(PEERS), *map(len, rows.values()))
    for number, (name, contenders) in enumerate(rows.items(), start=1):
        draw_row(figure.add_subplot(lines, 2, number), name, contenders, most_bars)
    return figure


def draw_open_loop(report: Any) -> Any:
    figure = figures.Figure(figsize=(11, 4.4), layout="constrained")
    figure.suptitle("Latency against offered load, from when each call was due", x=0.014, ha="left",
                    fontsize=14, fontweight="bold")
    figure.supxlabel(f"{host_of(report)}.", x=0.014, ha="left", fontsize=9, color=FAINT_INK)
    panels = figure.subplots(1, 2, sharey=True)
    for axes, percentile in zip(panels, ("p50", "p99")):
        for peer, (name, colour) in PEERS.items():
            points = [(step["load"]["rate"], max(step["run"][f"{percentile}_us"], 1))
                      for step in report["open_loop"] if step["entrant"]["peer"] == peer]
            if points:
                axes.loglog(*zip(*points), "o-", markersize=4, color=colour, label=name)
        axes.set_title(percentile, loc="left", fontweight="bold")
        axes.set_xlabel("Offered calls a second")
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(lambda value, _: short(value))
        axes.yaxis.set_major_formatter(lambda value, _: duration(value))
        axes.minorticks_off()
        axes.grid(color=RULE, linewidth=0.6)
    panels[0].legend(frameon=False, loc="upper left")
    return figure


def draw_contest(panels: Any, name: str, contest: Any) -> None:
    pools = [contest["adaptive"], *contest["fixed"]]
    colours = [PEERS["tandem"][1],
               *(INK if each == contest["best"] else PEERS["bare"][1] for each in pools[1:])]
    for axes, figure, scale in zip(panels, ("calls_per_second", "p99_us"), (1, 1000)):
        values = [each["medians"][figure] / scale for each in pools]
        bars = axes.barh(range(len(pools)), values, height=0.72, color=colours)
        axes.bar_label(bars, [f"{value:,.0f}" for value in values], padding=3, color=FAINT_INK,
                       fontsize=9)
        axes.set(xticks=[], yticks=[], xlim=(0, 1.3 * max(*values, 1)),
                 ylim=(len(pools) - 0.5, -0.5))
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(length=0, labelcolor=INK)
    panels[0].set_yticks(range(len(pools)), ["adaptive", *(
        "threads={threads}, queues={queues}".format(**each["load"]["provider"])
        for each in pools[1:])])
    panels[0].annotate(name, (0, 1.04), xycoords=("subfigure fraction", "axes fraction"),
                       xytext=(10, 0), textcoords="offset points", fontweight="bold",
                       annotation_clip=False).set_in_layout(False)
    panels[0].set_title(" ")
    panels[0].set_xlabel("Calls in time, a second", loc="left", color=FAINT_INK)
    panels[1].set_xlabel("p99, ms", loc="left", color=FAINT_INK)


def draw_contests(report: Any) -> Any:
    contests = report["contests"]
    lines = (len(contests) + 1) // 2
    figure = figures.Figure(figsize=(11, 0.9 + 2.7 * lines), layout="constrained")
    figure.suptitle("threadpool=adaptive against fixed pools", x=0.014, ha="left", fontsize=14,
                    fontweight="bold")
    figure.supxlabel(
        f"{host_of(report)}.\nMedians of {report['settings']['survey_rounds']} rounds, with a "
        "deadline of 1 s. The best fixed pool is black.",
        x=0.014, ha="left", fontsize=9, color=FAINT_INK)
    for part, (name, contest) in zip(figure.subfigures(lines, 2, squeeze=False).flat,
                                     contests.items()):
        draw_contest(part.subplots(1, 2), name, contest)
    return figure


def main(path: Path) -> None:
    report = json.loads(path.read_text(encoding="utf-8"))
    matplotlib.rcParams.update(STYLE)
    for part, suffix, draw in (("rows", "calls", draw_rows),
                               ("open_loop", "open-loop", draw_open_loop),
                               ("contests", "pools", draw_contests)):
        chart = path.with_name(f"{path.stem}-{suffix}.png")
        if report[part]:
            draw(report).savefig(chart, dpi=130)
            print(f"A chart is in {chart}")
        else:
            chart.unlink(missing_ok=True)  # It would show another run.


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
