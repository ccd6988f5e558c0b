"""Spreading a batch over the cores that this process may use."""

import os
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

Result = TypeVar("Result")


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parts(work: Callable[[slice], Result], count: int, least: int, most: int) -> list[Result]:
    """Cover range(count) with equal slices of at most `most`, sharing out no less than `least`."""
    threads = max(1, min(core_count(), count // min(least, most)))
    rounds = max(1, -(-count // (threads * most)))
    size = max(1, -(-count // (threads * rounds)))
    parts = [slice(start, start + size) for start in range(0, count, size)]
    if threads == 1:
        return [work(part) for part in parts]
    # Plain threads, since an executor refuses work once the main thread has ended.
    futures: list[Future[Result]] = [Future() for _ in parts]

    def take_turns(first: int) -> None:
        for part, future in zip(parts[first::threads], futures[first::threads], strict=True):
            try:
                future.set_result(work(part))
            except Exception as error:
                future.set_exception(error)

    for first in range(1, threads):
        try:
            Thread(target=take_turns, args=[first], name="hashkin-scan").start()
        except RuntimeError:  # a limit on memory or processes leaves no room for a thread
            take_turns(first)
    take_turns(0)
    wait(futures)
    return [future.result() for future in futures]
