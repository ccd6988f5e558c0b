"""Seeded operations on two engines, each checked against a dictionary and brute force.

    python -m benchmarks.operations [--operations 1000000] [--changes 0.05] [--seed 0] [--postgres]

An operation is one call, however many items it carries. The share given by --changes are not
queries, and the tally counts each kind. Needs the `test` extra.
"""

import argparse
import logging
import random
from collections import Counter
from contextlib import ExitStack
from logging.handlers import BufferingHandler

from benchmarks.crash import report
from hashkin.index.fitting import MIN_ITEMS
from tests.engine.mirror import DIMENSIONS, FILTERS, Mirror
from tests.engine.support import NAME
from tests.postgres import Postgres

_CHANGES = {
    "write": 450,
    "label": 250,
    "delete": 200,
    "delete_matching": 15,
    "import_": 15,
    "compact": 30,
    "restart": 15,
    "retrain": 8,
    "roll_back": 4,
    "recreate": 3,
}
_LONGEST_CHANGES = 8
_ROUNDS_A_LARGE_ONE = 25


class Round:
    """One collection's life. Runs of changes alternate with runs of queries."""

    def __init__(self, mirror: Mirror, chance: random.Random, is_large: bool) -> None:
        self.tally: Counter[str] = Counter()
        self._mirror, self._chance = mirror, chance
        self._ids = [str(number) for number in range(2 * MIN_ITEMS if is_large else 80)]
        first = self._items(self._ids if is_large else self._some_ids())
        mirror.start(chance.choice([2, 10, 1000]), chance.random() < 0.5, first)
        mirror.compact(0)
        self.tally["rounds with a fit"] += mirror.engines[0].require(NAME).fit is not None

    def run(self, length: int, share_of_changes: float) -> None:
        while self.tally["operations"] < length:
            changes = [self._change] * self._chance.randint(1, _LONGEST_CHANGES)
            queries = [self._query] * round(len(changes) * (1 / share_of_changes - 1))
            for step in (changes + queries)[: length - self.tally["operations"]]:
                self.tally[step()] += 1
                self.tally["operations"] += 1
        for engine in self._mirror.engines:
            self._mirror.check_contents(engine)

    def _query(self) -> str:
        chance, mirror = self._chance, self._mirror
        mode = "hash" if mirror.model and chance.random() < 0.2 else "exact"
        is_filtered, engine = chance.random() < 0.4, chance.choice(mirror.engines)
        chosen = chance.choice(FILTERS[1:]) if is_filtered else FILTERS[0]
        mirror.query(engine, self._vector(), chance.choice([1, 3, 10, 50]), mode, *chosen)
        return f"query ({mode}{', filtered' if is_filtered else ''})"

    def _change(self) -> str:
        chance, mirror = self._chance, self._mirror
        (name,) = chance.choices(list(_CHANGES), list(_CHANGES.values()))
        if len(mirror.items) < 2 or (name == "roll_back" and not mirror.model):
            name = "write"
        getattr(mirror, name)(chance.randrange(2), *self._arguments(name))
        if name in ("import_", "restart", "retrain"):
            mirror.check_contents(chance.choice(mirror.engines))
        return name

    def _arguments(self, name: str) -> tuple:
        chance, seldom = self._chance, self._chance.random() < 0.2
        match name:
            case "write" | "recreate":
                return (self._items(self._some_ids()),)
            case "import_":
                return self._items(self._some_ids()), seldom
            case "label":
                return chance.randrange(len(self._ids)), self._labels(), self._metadata(), seldom
            case "delete":
                return (self._some_ids()[:4],)
            case "delete_matching":
                return (chance.choice(FILTERS[1:]),)
            case "restart":
                return (seldom,)
            case "retrain":
                meanwhile = self._items(self._some_ids()), self._some_ids()
                return chance.randrange(10), seldom, chance.choice([None, meanwhile])
            case "roll_back":
                return (chance.randrange(3),)
        return ()

    def _some_ids(self) -> list[str]:
        return self._chance.sample(self._ids, self._chance.randint(1, 8))

    def _items(self, ids: list[str]) -> dict:
        return {id_: (self._vector(), self._labels(), self._metadata()) for id_ in ids}

    def _vector(self) -> list[int]:
        return self._chance.choices(range(-3, 4), k=DIMENSIONS)

    def _labels(self) -> list[str] | None:
        count = self._chance.randint(-1, 2)
        return None if count < 0 else self._chance.sample("abc", count)

    def _metadata(self) -> dict | None:
        if (count := self._chance.randint(-1, 2)) < 0:
            return None
        return {name: self._chance.randrange(4) for name in self._chance.sample("nm", count)}


def run(
    operations: int,
    seed: int,
    changes: float,
    database_url: str | None = None,
    round_length: int = 5000,
) -> Counter[str]:
    """Raises AssertionError at the first disagreement. Returns what the run covered."""
    tally: Counter[str] = Counter()
    for number, done in enumerate(range(0, operations, round_length)):
        with ExitStack() as stack:
            logger, warnings = logging.getLogger("hashkin"), BufferingHandler(2**62)
            logger.addHandler(warnings)
            stack.callback(logger.removeHandler, warnings)
            mirror = Mirror(database_url)
            stack.callback(mirror.teardown)
            is_large = number % _ROUNDS_A_LARGE_ONE == 1
            this_round = Round(mirror, random.Random(f"{seed} {number}"), is_large)
            this_round.run(min(round_length, operations - done), changes)
            # Rebuilding and maintenance's patience would hide a fault from the checks.
            assert not warnings.buffer, warnings.buffer[0].getMessage()
            tally += this_round.tally
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--operations", type=int, default=1_000_000)
    parser.add_argument("--changes", type=float, default=0.05)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", action="store_true", help="start a PostgreSQL of its own")
    options = parser.parse_args()
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if options.postgres else None
        tally = run(options.operations, options.seed, options.changes, url)
    report(tally)


if __name__ == "__main__":
    main()
