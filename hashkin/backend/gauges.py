"""The metrics that are read from the database, and so are the same for every process."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric

from hashkin.backend.catalogue import list_collections
from hashkin.engine.core import Engine
from hashkin.errors import UnavailableError
from hashkin.store import jobs


class Gauges:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[Metric]:
        try:
            collections, is_up = list_collections(self._engine)["collections"], 1
            with self._engine.database.read() as connection:
                counts = jobs.count_by_state(connection)
        except UnavailableError:
            collections, counts, is_up = [], {}, 0
        by_state = GaugeMetricFamily("hashkin_jobs", "The jobs on record.", labels=["state"])
        for state in get_args(jobs.State) if is_up else ():
            by_state.add_metric([state], counts.get(state, 0))
        yield by_state
        yield GaugeMetricFamily("hashkin_database_up", "Whether the database answers.", is_up)
        for name, meaning, field in (
            ("hashkin_items", "Items stored.", "items"),
            ("hashkin_labelled_items", "Items with a given label.", "labelled"),
            ("hashkin_model_version", "The active model; 0 for none.", "model"),
        ):
            gauge = GaugeMetricFamily(name, meaning, labels=["collection"])
            for collection in collections:
                gauge.add_metric([collection.name], getattr(collection, field) or 0)
            yield gauge
