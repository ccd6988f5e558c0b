"""Timing rivals in one process."""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

ROUNDS = 5


@contextmanager
def using_cores(count: int) -> Iterator[None]:
    """hashkin takes as many threads as it has cores, and FAISS as many as OpenMP allows."""
    every = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(every)[:count])
    try:
        with threadpool_limits(count):
            yield
    finally:
        os.sched_setaffinity(0, every)


def seconds_each(calls: Mapping[str, Callable[[Any], object]], inputs: Sequence) -> dict:
    """By name, the median round's seconds a call.

    Rivals take turns, so that a slow spell of the machine falls on all of them.
    """
    times = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            call(inputs[0])
            started = time.perf_counter()
            for one in inputs:
                call(one)
            times[name].append((time.perf_counter() - started) / len(inputs))
    return {name: statistics.median(own) for name, own in times.items()}


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms"
