"""The metrics that are read from the database and the data folder, whichever worker asks."""

from collections.abc import Callable, Iterator, Mapping
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric

from hashkin.engine.core import Engine
from hashkin.errors import UnavailableError
from hashkin.store import jobs
from hashkin.store.collections import Collection


class Gauges:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[Metric]:
        try:
            collections = [row for row in self._engine.collections() if row.name]
            with self._engine.database.read() as connection:
                counts = dict.fromkeys(get_args(jobs.State), 0) | jobs.count_by_state(connection)
        except UnavailableError:
            collections, counts = [], {}
        yield GaugeMetricFamily(
            "hashkin_database_up", "Whether the database answers.", bool(counts)
        )
        yield _family("jobs", "The jobs on record.", "state", counts)
        by_collection: list[tuple[str, str, Callable[[Collection], float | None]]] = [
            ("items", "Items stored.", lambda row: row.item_count),
            ("labelled_items", "Items with a given label.", lambda row: row.labelled_count),
            ("model_version", "The active model; 0 for none.", lambda row: row.active_model or 0),
            ("index_age_seconds", "Since this machine's index file was written.", self._index_age),
        ]
        for name, meaning, read in by_collection:
            yield _family(name, meaning, "collection", {str(r.name): read(r) for r in collections})

    def _index_age(self, collection: Collection) -> float | None:
        return self._engine.index_store(collection).folder.age(collection.active_model)


def _family(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> Metric:
    gauge = GaugeMetricFamily(f"hashkin_{name}", meaning, labels=[label])
    for labelled, value in values.items():
        if value is not None:
            gauge.add_metric([labelled], value)
    return gauge
