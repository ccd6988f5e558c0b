"""Keeps child processes running: replaces those that end or hang, after a growing pause."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from ctypes import c_bool
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NoReturn

from hashkin.errors import HashkinError
from hashkin.settings import Settings

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 1.0
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0
_LONGEST_PAUSE_IF_SERVED = 1.0
_STEADY_SECONDS = 10.0
_Process = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn").Process  # type: ignore[attr-defined]


@dataclass
class Child:
    name: str
    run: Callable[[], None]
    heartbeat: c_bool | None = None
    """Shared memory that it keeps setting. Without one, it is never taken to hang or given up."""
    process: BaseProcess | None = None
    starts_at: float = field(default_factory=time.monotonic)
    pause: float = 0.0
    silence: float = 0.0
    failed_starts: int = 0


def supervise(children: Sequence[Child], settings: Settings) -> NoReturn:
    """Raises once a child has used up its attempts to start. The caller stops the others."""
    lifeline = multiprocessing.Pipe(duplex=False)
    while True:
        now = time.monotonic()
        for child in children:
            if child.process is None and child.starts_at <= now:
                process = _Process(target=_live, args=[child.run, *lifeline])
                process.start()
                child.process, child.silence = process, 0.0
                child.failed_starts += child.heartbeat is not None  # until its first beat
        pauses = [child.starts_at - now for child in children if child.process is None]
        sentinels = [child.process.sentinel for child in children if child.process]
        wait(sentinels, min([_LOOK_SECONDS, *pauses]))
        # Any more, and this process was held up as well: the machine was suspended, say.
        watched = min(time.monotonic() - now, _LOOK_SECONDS)
        for child in children:
            if child.process is not None:
                _look_at(child, child.process, watched, settings)


def _look_at(child: Child, process: BaseProcess, watched: float, settings: Settings) -> None:
    status = process.exitcode  # first, so that a beat just before the end is seen
    if child.heartbeat is not None:
        child.silence += watched
        if child.heartbeat.value:
            child.heartbeat.value, child.silence, child.failed_starts = False, 0.0, 0
    if status is not None:
        _schedule_restart(child, f"{child.name} ended with status {status}", settings)
    elif child.silence > settings.hang_seconds:
        logger.error("%s has hung for %.0f s; killing it", child.name, child.silence)
        process.kill()


def _schedule_restart(child: Child, ending: str, settings: Settings) -> None:
    if child.failed_starts >= settings.start_attempts:
        raise HashkinError(f"{ending}, and could not start in {child.failed_starts} attempts")
    has_served = child.heartbeat is not None and not child.failed_starts
    was_steady = time.monotonic() - child.starts_at > _STEADY_SECONDS
    longest = _LONGEST_PAUSE_IF_SERVED if has_served else _LONGEST_PAUSE
    child.pause = _FIRST_PAUSE if was_steady else min(2 * child.pause or _FIRST_PAUSE, longest)
    child.process, child.starts_at = None, time.monotonic() + child.pause
    logger.warning("%s; starting another in %g s", ending, child.pause)


def _live(run: Callable[[], None], lifeline: Connection, supervisors_end: Connection) -> None:
    def stop_with_supervisor() -> None:
        """If that is killed, its children must not hold the port against the next start."""
        lifeline.poll(None)
        signal.alarm(30)  # a handler must wait for a long call into C; the alarm does not
        os.kill(os.getpid(), signal.SIGTERM)

    supervisors_end.close()
    threading.Thread(target=stop_with_supervisor, daemon=True).start()
    run()
