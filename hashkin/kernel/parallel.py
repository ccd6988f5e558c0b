"""Spreading a batch over the cores that this process may use."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
    with ThreadPoolExecutor(threads, "hashkin-scan") as pool:
        return list(pool.map(work, parts))
