"""How long jobs report where they are."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float], None]
"""Called with a stage's name and the share of the work done, 0 to 1. It may raise to cancel."""


def silent(stage: str, done: float) -> None:
    """Report nothing."""


def within(progress: Progress, start: float, end: float) -> Progress:
    """Report a part of a job as the stretch from `start` to `end` of the whole."""
    return lambda stage, done: progress(stage, start + (end - start) * done)
