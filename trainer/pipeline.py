"""From a collection's items to a model, their codes and an index that is ready to search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from hashkin.index import Index, calibrate, partition
from hashkin.index.vectors import Vectors
from hashkin.model import Encoding, Model, Partitions
from hashkin.progress import Progress, silent, within

from .base import Method
from .data import TrainingSet
from .familiarity import fit_familiarity
from .outliers import without_outliers

Encoder: TypeAlias = Callable[[Model, Vectors, Progress], Encoding]


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    encoding: Encoding
    """In the order of the training set's keys."""
    index: Index
    """In memory, over the training set's own vectors."""


def encode_locally(model: Model, vectors: Vectors, progress: Progress) -> Encoding:
    """Encode every vector in this process, a batch at a time."""
    parts = [model.encode(vectors.matrix[:0])]
    done = 0
    for batch in vectors.batches():
        progress("encoding", done / len(vectors))
        parts.append(model.encode(batch))
        done += len(batch)
    return Encoding.concatenate(parts)


def train(
    method: Method,
    data: TrainingSet,
    progress: Progress = silent,
    encode: Encoder = encode_locally,
    *,
    calibrated: bool = True,
) -> Trained:
    """Learn a model, encode every item with it, and tune its search on those codes.

    Without `calibrated` the index has no partitions and the default numbers of candidates,
    which is all that a full ranking or a trial on held-out labels needs.
    """
    usual = without_outliers(data)
    model = method.learn(usual, within(progress, 0, 0.6))
    encoding = encode(model, data.vectors, within(progress, 0.6, 0.85))
    model = method.refine(model, data, encoding)
    progress("indexing", 0.85)
    if calibrated and (centres := partition(encoding.codes, method.seed)) is not None:
        model = replace(model, partitions=Partitions(centres, {}))
    labels = data.labels_among(model.categories)
    index = Index.build(data.metric, data.keys, data.vectors, model, encoding, labels)
    if calibrated:
        progress("calibrating", 0.9)
        model = calibrate(index, method.seed)
        model = replace(model, familiarity=fit_familiarity(usual, method.seed))
        index = index.tuned(model)
    progress("indexing", 1)
    return Trained(model, encoding, index)
