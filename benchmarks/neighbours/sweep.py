"""Finding the search settings of a build that are worth timing."""

import math
import sys
import time

import numpy as np

from benchmarks.neighbours.entrant import Entrant, described
from benchmarks.neighbours.frontier import TARGETS, Point
from benchmarks.neighbours.sets import K

ENOUGH_RECALL = max(TARGETS) + 0.001
# Queries a second. Below this, a batch is answered sooner by brute force.
SLOWEST_RATE = 100
PILOT_SECONDS = 0.1


def sweep(entrant: Entrant) -> list[Point]:
    """Climb from the fastest setting, turning the knob that buys the most recall for its time.

    The rates only choose what is timed later. They go by CPU time, which other programs sway less.
    """
    knobs = entrant.knobs()
    places = dict.fromkeys(knobs, 0)

    def tried_at(places: dict[str, int]) -> Point:
        return tried(entrant, {name: knobs[name][place] for name, place in places.items()})

    points = [current := tried_at(places)]
    stalls = 0
    while current.recall < ENOUGH_RECALL and current.rates["batch"] > SLOWEST_RATE and stalls < 4:
        turnable = [name for name, place in places.items() if place + 1 < len(knobs[name])]
        turns = {name: tried_at(places | {name: places[name] + 1}) for name in turnable}
        if not turns:
            break
        points += turns.values()
        name = max(turns, key=lambda name: worth(current, turns[name]))
        stalls = stalls + 1 if gain(current, turns[name]) < 0.01 else 0
        places[name] += 1
        current = turns[name]
    return points


def gain(before: Point, after: Point) -> float:
    """About the share of the missed neighbours that are now found."""
    return math.log((1.0001 - before.recall) / (1.0001 - after.recall))


def worth(before: Point, after: Point) -> float:
    # A cost smaller than the clock's noise must not make a useless turn look free.
    return gain(before, after) / max(math.log(before.rates["batch"] / after.rates["batch"]), 0.04)


def tried(entrant: Entrant, setting: dict[str, float]) -> Point:
    data = entrant.data
    find_one, find_many = entrant.finders(**setting)
    started = time.process_time()
    found = find_many(data.queries)
    batch_rate = len(data.queries) / (time.process_time() - started)
    recalls = data.recalls(found)

    answers = []
    started = time.process_time()
    for query in data.queries:
        answers.append(find_one(query.reshape(entrant.query_shape)))
        if (seconds := time.process_time() - started) > PILOT_SECONDS and len(answers) >= 10:
            break
    # One recall stands for both calls, which is only right while they agree.
    singly = data.recalls([np.resize(keys, K) for keys in answers])
    if abs(lost := (recalls[: len(answers)] - singly).mean()) > 0.005:
        where = f"{entrant.name} ({described(setting)})"
        print(f"{where}: recall differs by {-lost:+.3f} for single queries", file=sys.stderr)

    worst_tenth = np.sort(recalls)[: len(recalls) // 10].mean()
    rates = {"single": len(answers) / seconds, "batch": batch_rate}
    return Point(setting, round(float(recalls.mean()), 6), float(worst_tenth), rates)
