"""Prometheus metrics. `hashkin serve` names a folder through which workers add theirs up."""

import os
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Summary, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from hashkin import backend
from hashkin.admission import Budget

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_own = CollectorRegistry()
_requests = Counter(
    "hashkin_requests", "Requests answered.", ["method", "route", "status"], registry=_own
)
_durations = Histogram(
    "hashkin_request_seconds",
    "Time to answer.",
    ["method", "route"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30),
    registry=_own,
)


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _requests.labels(method, route, str(status)), _durations.labels(method, route)


def observe(method: str, route: str, status: int, seconds: float) -> None:
    count, durations = _series(method, route, status)
    count.inc()
    durations.observe(seconds)


def _gauge(name: str, meaning: str, *labels: str, mode: Any = "livesum") -> Gauge:
    return Gauge(f"hashkin_{name}", meaning, labels, registry=_own, multiprocess_mode=mode)


_waiting = _gauge("requests_waiting", "Requests that wait for admission.", "budget")
_in_use = _gauge("budget_used", "Bytes or threads that requests hold.", "budget")
_shed = Counter("hashkin_requests_shed", "Requests that waited in vain.", ["budget"], registry=_own)
_rebuilds = Counter("hashkin_index_rebuilds", "From the database.", ["cause"], registry=_own)
_memory = _gauge("memory_bytes", "The workers' resident memory, without mapped files.")
_loaded = _gauge("collections_loaded", "Collections in memory, summed over the workers.")
_recall = Summary("hashkin_recall", "Of sampled live queries.", ["collection"], registry=_own)


class Reporter:
    """Copies a worker's state into the metrics, where whichever worker is scraped can read it."""

    def __init__(self, engine: backend.Engine, budgets: Sequence[Budget]) -> None:
        self._engine = engine
        self._budgets = budgets
        self._recall = backend.RecallMonitor(engine)
        self._process = psutil.Process()
        self._counted: dict[object, int] = {}
        self._lock = threading.Lock()

    def update(self) -> None:
        self.update_budgets()
        memory = self._process.memory_info()
        _memory.set(memory.rss - getattr(memory, "shared", 0))
        _loaded.set(len(self._engine.loaded))
        for cause, count in backend.rebuilds.copy().items():
            self._count_up(_rebuilds.labels(cause), count)
        if sampled := self._recall.sample():
            _recall.labels(sampled.collection).observe(sampled.share)

    def update_budgets(self) -> None:
        for budget in self._budgets:
            _waiting.labels(budget.name).set(budget.waiting)
            _in_use.labels(budget.name).set(budget.used)
            self._count_up(_shed.labels(budget.name), budget.shed)

    def _count_up(self, counter: Counter, total: int) -> None:
        with self._lock:
            counter.inc(total - self._counted.get(counter, 0))
            self._counted[counter] = total


def exposition() -> str:
    registry = _own
    if folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
        for path in Path(folder).glob("gauge_live*.db"):
            if not psutil.pid_exists(int(path.stem.rpartition("_")[2])):
                path.unlink(missing_ok=True)  # a replaced worker's last values
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(registry).decode()
