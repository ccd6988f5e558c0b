"""Prometheus metrics. `hashkin serve` names a folder through which workers add theirs up."""

import os
from collections.abc import Iterator, Sequence
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from hashkin.store.collections import Collection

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


class _StoredState(Collector):
    def __init__(self, collections: Sequence[Collection] | None) -> None:
        self._collections = collections

    def collect(self) -> Iterator[Metric]:
        is_up = self._collections is not None
        yield GaugeMetricFamily("hashkin_database_up", "Whether the database answers.", int(is_up))
        for name, meaning, column in (
            ("hashkin_items", "Items stored.", "item_count"),
            ("hashkin_labelled_items", "Items with a given label.", "labelled_count"),
            ("hashkin_model_version", "The active model; 0 for none.", "active_model"),
        ):
            gauge = GaugeMetricFamily(name, meaning, labels=["collection"])
            for collection in self._collections or ():
                gauge.add_metric([collection.name or ""], getattr(collection, column) or 0)
            yield gauge


def exposition(collections: Sequence[Collection] | None) -> bytes:
    """`collections` is None when the database does not answer."""
    registry = CollectorRegistry()
    registry.register(_StoredState(collections))
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_own)
    return generate_latest(registry)
