"""A labelled file as a data set to evaluate on."""

from pathlib import Path

import numpy as np

from hashkin.arrays import Metric
from hashkin.errors import InvalidInputError
from hashkin.files import ReadOptions, read_items

from ..data import TrainingSet


def read_dataset(
    path: Path, metric: Metric | None = None, options: ReadOptions | None = None
) -> TrainingSet:
    """All of a file, in memory. The metric defaults to the file's own, or else l2."""
    source = read_items(path, options or ReadOptions())
    batches = list(source.batches())
    labels = [own for batch in batches for own in batch.labels or [None] * len(batch)]
    if not any(labels):
        raise InvalidInputError(
            f"{path} has no labels, and evaluation needs them to tell which items are relevant "
            f"(read as: {source.layout}); --labels-key says where a file keeps them"
        )
    vectors = np.concatenate([batch.vectors for batch in batches])
    return TrainingSet.from_arrays(vectors, labels, metric or source.metric or "l2")
