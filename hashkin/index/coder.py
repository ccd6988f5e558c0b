"""What an index derives from its model once, and uses on every query and write."""

from functools import cached_property

import numpy as np

from hashkin.arrays import Bytes, Floats, Integers
from hashkin.errors import InvalidInputError
from hashkin.index.blocks import to_blocks
from hashkin.index.entries import Entries, Labels
from hashkin.index.partitions import nearest_centres
from hashkin.index.plan import Planner
from hashkin.model import Encoding, Model


class Coder:
    """Without a model, codes have no bytes and everything lies in one partition."""

    def __init__(self, model: Model | None) -> None:
        self.model = model
        self.code_bytes = model.code_bytes if model else 0
        self.kept = model.predictions_kept if model else 0
        self.centres: Bytes = np.zeros((1, self.code_bytes), np.uint8)
        if model and model.partitions:
            self.centres = np.ascontiguousarray(model.partitions.centres)
        self.centre_blocks = to_blocks(self.centres)
        self.planner = Planner(model)

    @cached_property
    def likeness(self) -> Floats:
        """1 for each bit that serves mode `similar`: the likeness tables', or else all."""
        tables = self.model.tables if self.model else ()
        bits = np.repeat([t.role == "likeness" for t in tables], [t.bits for t in tables])
        return (bits if bits.any() else ~bits).astype(np.float32)

    def entries(
        self, keys: Integers, rows: Integers, encoding: Encoding | None, labels: Labels | None
    ) -> Entries:
        """Items in the index's own types, each with its partition."""
        encoding = self._checked(encoding, len(keys))
        partitions = np.zeros(len(keys), np.uint16)
        if len(self.centres) > 1:
            partitions = nearest_centres(encoding.codes, self.centres, self.centre_blocks)
        given = Labels.of(None, len(keys)) if labels is None or self.model is None else labels
        return Entries(np.array(keys, np.int64), rows.astype("u4"), partitions, encoding, given)

    def _checked(self, encoding: Encoding | None, count: int) -> Encoding:
        if self.model is None or not count:
            predictions = np.zeros((count, self.kept), np.uint16)
            codes = np.zeros((count, self.code_bytes), np.uint8)
            return Encoding(codes, predictions, predictions.astype(np.float16))
        if encoding is None or encoding.codes.shape != (count, self.code_bytes):
            raise InvalidInputError(f"each item needs a code of {self.code_bytes} bytes")
        if encoding.categories.shape != (count, self.kept):
            raise InvalidInputError(f"each item needs {self.kept} predictions")
        return Encoding(
            np.ascontiguousarray(encoding.codes, np.uint8),
            np.ascontiguousarray(encoding.categories, np.uint16),
            np.ascontiguousarray(encoding.probabilities, np.float16),
        )
