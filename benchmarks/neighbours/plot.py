"""Queries a second against recall, a panel a set."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from benchmarks.neighbours.frontier import TARGETS, frontier
from benchmarks.neighbours.measure import LOWEST_RECALL
from benchmarks.neighbours.sets import K
from benchmarks.neighbours.tables import OURS, SetResult

MARKERS = "os^vDPX"


def draw(results: Sequence[SetResult], path: Path) -> None:
    columns = min(2, len(results))
    rows = math.ceil(len(results) / columns)
    figure = Figure(figsize=(6 * columns, 4.2 * rows + 0.6), layout="constrained")
    peers = sorted({name for result in results for name in result.names("graph", "partitioned")})
    lines = {}
    for place, result in enumerate(results, 1):
        axes = figure.add_subplot(rows, columns, place)
        for name in result.names("graph", "partitioned"):
            number = peers.index(name)
            style = (
                {"color": "black", "linewidth": 2.2} if name == OURS else {"color": f"C{number}"}
            )
            points = frontier(result.points(name), "single")
            (lines[name],) = axes.plot(
                [point.recall for point in points],
                [point.rates["single"] for point in points],
                marker=MARKERS[number % len(MARKERS)],
                markersize=3.5,
                **style,
            )
        for target in TARGETS:
            axes.axvline(target, color="grey", linestyle=":", linewidth=1)
        axes.set(
            title=f"{result.name}: {result.items:,} x {result.dimension}",
            xlabel=f"Recall@{K}",
            ylabel="Single queries a second, one core",
            xlim=(LOWEST_RECALL, 1),
            yscale="log",
        )
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.25)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=2 * columns)
    figure.savefig(path, dpi=110)
