"""Prometheus metrics. `hashkin serve` names a folder through which workers add theirs up."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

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


def exposition() -> str:
    registry = _own
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(registry).decode()
