"""What there is to know about a collection, and whether it is time to retrain."""

from typing import Any

import numpy as np

from hashkin.engine import indexing
from hashkin.engine.core import Engine
from hashkin.engine.view import Snapshot
from hashkin.index import kernel_name
from hashkin.store import collections, items, jobs, models, slots, terms
from hashkin.store.collections import Collection
from hashkin.store.jobs import Job

DEFAULT_COLLECTION = "default"

_LABELS_SHOWN = 1_000
_FEWEST_NEW = 20
_NEW_LABEL_SHARE = 0.2
_DRIFT_SAMPLE = 256
_DRIFT_SHARE = 0.25
# From this many numbers on, an exact search takes more than about a millisecond.
_MANY_NUMBERS = 10_000_000


def _is_unborn(engine: Engine, name: str) -> bool:
    """The default collection reports as empty before its first write. Any other is a typo."""
    return name == DEFAULT_COLLECTION and engine.find(name) is None


def list_jobs(engine: Engine, name: str) -> list[Job]:
    if _is_unborn(engine, name):
        return []
    with engine.database.read() as connection:
        return jobs.of_collection(connection, collections.require(connection, name).id)


def list_models(engine: Engine, name: str) -> list[dict[str, Any]]:
    if _is_unborn(engine, name):
        return []
    with engine.database.read() as connection:
        collection = collections.require(connection, name)
        described = models.descriptions(connection, collection.id)
    return [
        {"version": version, "active": version == collection.active_model} | description
        for version, description in described.items()
    ]


def stats(engine: Engine, name: str) -> dict[str, Any]:
    with engine.database.read() as connection:
        common = {"kernel": kernel_name(), "trainers": jobs.count_trainers(connection)}
    if _is_unborn(engine, name):
        return {
            "collection": name,
            "items": 0,
            "labelled": 0,
            "indexing": False,
            "advice": [],
        } | common
    with engine.snapshot(name) as snapshot:
        collection, model = snapshot.collection, snapshot.view.index.model
        fit = snapshot.view.index.fit
        labels = terms.label_counts(snapshot.connection, collection.id)
        commonest = sorted(labels.items(), key=lambda entry: -entry[1])[:_LABELS_SHOWN]
        return common | {
            "collection": name,
            "items": collection.item_count,
            "labelled": collection.labelled_count,
            "labels": dict(commonest),
            "dimensions": collection.dimensions,
            "metric": collection.metric,
            "embedder": collection.embedder,
            "thumbnails": items.has_pictures(snapshot.connection, collection),
            "model": snapshot.view.version,
            "method": model and model.method,
            "bits": model and model.bits,
            "candidates": snapshot.view.index.default_candidates() or None,
            "partitions": len(fit.centres) if fit else None,
            "fit": snapshot.view.fit,
            "indexing": indexing.is_pending(snapshot.view),
            "recall": collection.recall,
            "advice": _advice(snapshot, labels),
        }


def _advice(snapshot: Snapshot, labels: dict[str, int]) -> list[str]:
    collection = snapshot.collection
    if collection.item_count == 0:
        return []
    if collection.active_model is None:
        return _advice_without_model(collection)
    trained = models.descriptions(snapshot.connection, collection.id)[collection.active_model]
    advice = []
    changed = collection.label_changes - trained["label_changes"]
    if changed >= max(_FEWEST_NEW, _NEW_LABEL_SHARE * trained["labelled"]):
        advice.append(f"{changed} items have new labels since the model was trained: retrain.")
    if unseen := sorted(set(labels).difference(trained["labels"])):
        examples = ", ".join(map(repr, unseen[:5])) + (", …" if unseen[5:] else "")
        advice.append(f"The model has not seen the label {examples}: retrain.")
    if (share := _drifted_share(snapshot, trained["next_key"])) >= _DRIFT_SHARE:
        advice.append(
            f"About {share:.0%} of the new items are unlike those that the model was trained on: "
            "label some of them, and retrain."
        )
    if collection.item_count >= 2 * trained["items"] + _FEWEST_NEW:
        advice.append("The collection has more than doubled since the model was trained: retrain.")
    return advice


def _advice_without_model(collection: Collection) -> list[str]:
    if collection.recall is not None:
        return ["There is no model yet, so labels have no say in searches: retrain to make one."]
    advice = ["There is no model yet, so searches are exact: retrain to make one."]
    if collection.item_count * (collection.dimensions or 0) >= _MANY_NUMBERS:
        advice.append(
            f"An exact search reads all {collection.item_count:,} vectors. For far faster ones, "
            "give the query or the collection a recall, such as 0.975."
        )
    return advice


def _drifted_share(snapshot: Snapshot, first_new_key: int) -> float:
    """Of the vectors written since training, for new items or old ones. Each took a new slot."""
    model, collection = snapshot.view.index.model, snapshot.collection
    if model is None or collection.next_key - first_new_key < _FEWEST_NEW:
        return 0
    spread = np.linspace(first_new_key, collection.next_key - 1, _DRIFT_SAMPLE).astype(np.int64)
    sampled = (collection.first_slot + np.unique(spread)).tolist()
    vectors = slots.surviving_vectors(snapshot.connection, sampled)
    return float(model.drifted(vectors).mean()) if len(vectors) >= _FEWEST_NEW else 0
