"""A run's results, and the tables made from them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from statistics import geometric_mean

from benchmarks.neighbours.builds import Build
from benchmarks.neighbours.frontier import CALLS, TARGETS, Point, at_recall

OURS, RIVAL, FLAT = "hashkin", "SymphonyQG", "FAISS flat"
FIGURES = tuple(product(CALLS, TARGETS))
HEADINGS = [f"{call.capitalize()}, {target}" for call, target in FIGURES]

Rows = Iterator[list[str]]


@dataclass
class SetResult:
    name: str
    items: int
    dimension: int
    builds: list[Build]

    def names(self, *kinds: str) -> list[str]:
        return list(dict.fromkeys(build.name for build in self.builds if build.kind in kinds))

    def points(self, name: str) -> list[Point]:
        return [point for build in self.builds if build.name == name for point in build.points]

    def rate(self, name: str, call: str, target: float) -> float:
        return at_recall(self.points(name), call, target)[0]


def save_results(path: Path, results: Sequence[SetResult]) -> None:
    path.write_text(json.dumps([asdict(result) for result in results], indent=1))


def load_results(path: Path) -> list[SetResult]:
    return [
        SetResult(**fields | {"builds": [Build.from_json(build) for build in fields["builds"]]})
        for fields in json.loads(path.read_text())
    ]


def rate_rows(results: Sequence[SetResult]) -> Rows:
    """Queries a second at each target, over all of an index's builds."""
    yield ["Set", "Index", *HEADINGS]
    for result in results:
        for name in result.names("graph", "partitioned"):
            rates = (result.rate(name, *figure) for figure in FIGURES)
            yield [result.name, name, *(rounded(rate) if rate else "not reached" for rate in rates)]


def build_rows(results: Sequence[SetResult]) -> Rows:
    """Each build's cost, and its own single queries a second where it was near enough to time."""
    yield ["Set", "Index", "Settings", "Build", "Bytes an item", *HEADINGS[: len(TARGETS)]]
    for result in results:
        for build in result.builds:
            if build.kind != "exact":
                rates = (at_recall(build.points, "single", target)[0] for target in TARGETS)
                costs = f"{build.seconds:.1f} s", f"{build.bytes_an_item:,.0f}"
                cells = (rounded(rate) if rate else "" for rate in rates)
                yield [result.name, build.name, build.label, *costs, *cells]


def lead_rows(results: Sequence[SetResult]) -> Rows:
    """Our rate over SymphonyQG's, and over that of the fastest partitioned peer in each cell."""
    yield ["hashkin's rate over", "Set", *HEADINGS]
    for title in (RIVAL, "Best partitioned peer"):
        ratios = {}
        for result in results:
            present = result.names("graph", "partitioned")
            wanted = {RIVAL} if title == RIVAL else set(result.names("partitioned")) - {OURS}
            if OURS in present and (rivals := wanted.intersection(present)):
                ratios[result.name] = [lead(result, rivals, *figure) for figure in FIGURES]
        if len(ratios) > 1:
            columns = zip(*ratios.values(), strict=True)
            ratios["Geometric mean"] = [all(own) and geometric_mean(own) for own in columns]
        for name, own in ratios.items():
            yield [title, name, *(f"{ratio:.2f}" if ratio else "not reached" for ratio in own)]


def lead(result: SetResult, rivals: set[str], call: str, target: float) -> float:
    """0 if either side does not reach the target."""
    theirs = max(result.rate(name, call, target) for name in rivals)
    return theirs and result.rate(OURS, call, target) / theirs


def cost_rows(results: Sequence[SetResult]) -> Rows:
    """Our build beside the quickest of SymphonyQG's, and our bytes beside the dimension."""
    yield ["Set", "hashkin's build", f"{RIVAL}'s quickest", "Ratio", "Bytes an item", "Less d"]
    for result in results:
        theirs = min((build.seconds for build in result.builds if build.name == RIVAL), default=0)
        for build in result.builds:
            if build.name == OURS:
                beside = (
                    (f"{theirs:.1f} s", f"{build.seconds / theirs:.2f}") if theirs else ("", "")
                )
                sizes = (f"{build.bytes_an_item - less:.0f}" for less in (0, result.dimension))
                yield [result.name, f"{build.seconds:.1f} s", *beside, *sizes]


def exact_rows(results: Sequence[SetResult]) -> Rows:
    yield ["Set", "Exact search", "Recall", "Single", "Over flat", "Batch", "Over flat"]
    for result in results:
        for name in result.names("exact"):
            cells = []
            for call in CALLS:
                rate, flat = result.rate(name, call, 0), result.rate(FLAT, call, 0)
                cells += [rounded(rate), f"{rate / flat:.2f}" if flat else ""]
            recall = min((point.recall for point in result.points(name)), default=0)
            yield [result.name, name, f"{recall:.4f}", *cells]


def rounded(rate: float) -> str:
    """To three significant figures."""
    return f"{float(f'{rate:.3g}'):,g}"


TABLES = {
    "neighbour-rates": rate_rows,
    "neighbour-builds": build_rows,
    "neighbour-lead": lead_rows,
    "neighbour-costs": cost_rows,
    "neighbour-exact": exact_rows,
}
