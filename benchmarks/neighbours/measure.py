"""Timing all the entrants of one set, in turns."""

import gc
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.neighbours.builds import Build, cached_build, folder_of, fresh_build
from benchmarks.neighbours.entrant import Entrant, Peer
from benchmarks.neighbours.frontier import (
    CALLS,
    TARGETS,
    Point,
    at_recall,
    frontier,
    nearest_either_side,
)

ROUNDS = 3
LOWEST_RECALL = 0.8
# Sweeps ran at other times, and a machine's speed drifts: a build this far behind may still win.
MARGIN = 1.5
# Queries a second above which a few more trials cost little.
CHEAP_RATE = 2000
# The seconds of single queries in one pass, where they decide a figure and where they only draw.
DECIDING_SECONDS, DRAWING_SECONDS = 0.4, 0.06
# A short pass is repeated for this long in each turn, and a long one gets no turn after this long.
TURN_SECONDS, MOST_SECONDS = 0.1, 1.5


@dataclass
class Trial:
    entrant: Entrant
    point: Point
    call: str
    count: int
    """How many of the queries a pass asks."""
    best_rate: float = 0
    spent: float = 0

    def take_turn(self) -> None:
        queries = self.entrant.data.queries[: self.count]
        find_one, find_many = self.entrant.finders(**self.point.setting)
        if self.call == "single":
            find, inputs = find_one, [query.reshape(self.entrant.query_shape) for query in queries]
        else:
            find, inputs = find_many, [queries]
        # The last queries warm the index up, since a short pass takes the first.
        for query in self.entrant.data.queries[-max(1, self.count // 20) :]:
            find_one(query.reshape(self.entrant.query_shape))
        until = self.spent + TURN_SECONDS
        while True:
            started = time.perf_counter()
            for one in inputs:
                find(one)
            seconds = time.perf_counter() - started
            self.best_rate = max(self.best_rate, self.count / seconds)
            self.spent += seconds
            # Repeating a few queries would find their items in the CPU's cache.
            if self.spent >= until or self.count < len(self.entrant.data.queries):
                return


def measure(cache: Path, entrants: Sequence[Entrant]) -> list[Build]:
    """Each entrant's build, with only the points and rates that were timed now."""
    with ExitStack() as stack:
        builds = {}
        for entrant in entrants:
            if isinstance(entrant, Peer):
                builds[entrant] = cached_build(cache, entrant)
            else:
                folder = Path(stack.enter_context(TemporaryDirectory(dir=cache)))
                stack.callback(entrant.close)
                builds[entrant] = fresh_build(entrant, folder)
        trials = [
            trial
            for name in dict.fromkeys(entrant.name for entrant in entrants)
            for trial in planned({key: build for key, build in builds.items() if key.name == name})
        ]
        for entrant in {trial.entrant for trial in trials}:
            if isinstance(entrant, Peer):
                entrant.load(folder_of(cache, entrant))
        gc.disable()
        stack.callback(gc.enable)
        for _, trial in product(range(ROUNDS), trials):
            if trial.spent < MOST_SECONDS:
                trial.take_turn()

    rates = {}
    for trial in trials:
        rates.setdefault(trial.point, {})[trial.call] = trial.best_rate
    return [
        replace(build, points=[replace(p, rates=rates[p]) for p in build.points if p in rates])
        for build in builds.values()
    ]


def planned(builds: Mapping[Entrant, Build]) -> Iterator[Trial]:
    """Of builds that share a name: the points around each target, and enough to draw a curve."""
    owners = {point: entrant for entrant, build in builds.items() for point in build.points}
    seconds = {}
    for call, target in product(CALLS, TARGETS):
        rated = {build: at_recall(build.points, call, target) for build in builds.values()}
        best = max(rate for rate, _ in rated.values())
        for build, (rate, points) in rated.items():
            if rate and rate * MARGIN >= best:
                # Noise in the sweep's rates may have hidden the nearest points.
                nearest = nearest_either_side(build.points, target) if rate > CHEAP_RATE else ()
                seconds |= {(point, call): DECIDING_SECONDS for point in (*points, *nearest)}
    for point in frontier(owners, "single"):
        if point.recall >= LOWEST_RECALL:
            seconds.setdefault((point, "single"), DRAWING_SECONDS)
    for (point, call), allowed in seconds.items():
        count = len(owners[point].data.queries)
        if call == "single":
            count = min(count, max(10, round(allowed * point.rates[call])))
        yield Trial(owners[point], point, call, count)
