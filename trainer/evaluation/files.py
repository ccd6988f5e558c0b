"""A labelled file as a data set to evaluate on."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hashkin.arrays import Metric
from hashkin.errors import InvalidInputError
from hashkin.files import ReadOptions, read_items

from ..data import TrainingSet


def read_dataset(
    path: Path,
    metric: Metric | None = None,
    options: ReadOptions | None = None,
    sheet: Mapping[str, list[str]] | None = None,
) -> TrainingSet:
    """All of a file, in memory. The metric defaults to the file's own, or else l2.

    `sheet` holds labels by id, which take the place of the file's own.
    """
    source = read_items(path, options or ReadOptions())
    batches = list(source.batches())
    labels = [own for batch in batches for own in batch.labels or [None] * len(batch)]
    if sheet:
        ids = [item_id for batch in batches for item_id in batch.ids]
        if sheet.keys().isdisjoint(ids):
            example = next(iter(sheet))
            raise InvalidInputError(f"{path} has none of the sheet's ids, such as {example!r}")
        labels = [sheet.get(item_id, own) for item_id, own in zip(ids, labels, strict=True)]
    if not any(labels):
        raise InvalidInputError(
            f"{path} has no labels, and evaluation needs them to tell which items are relevant "
            f"(read as: {source.layout}); give --labels-key or --labels"
        )
    vectors = np.concatenate([batch.vectors for batch in batches])
    return TrainingSet.from_arrays(vectors, labels, metric or source.metric or "l2")
