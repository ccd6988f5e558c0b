"""A plan carried out by the C kernel, in one call."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats, Integers, Metric
from hashkin.index.coder import Coder
from hashkin.index.contents import Contents
from hashkin.index.plan import Plan
from hashkin.index.scope import Scope
from hashkin.index.segment import Segment
from hashkin.index.terms import Columns
from hashkin.kernel import native
from hashkin.model.network import contiguous, network_of

_INTEGER, _FLOAT = np.dtype(np.int64), np.dtype(np.float32)


class Compiled:
    def __init__(self, variant: str, contents: Contents, metric: Metric, coder: Coder) -> None:
        base, tail = contents.base, contents.tail
        self._variant = variant
        self._handle = native.contents(
            base.matrix.shape[1],
            coder.code_bytes,
            coder.kept,
            metric == "cosine",
            _arrays_of(base.segment, base.matrix),
            _arrays_of(tail.segment, tail.vectors),
            base.starts,
            coder.centre_blocks,
            _model_part(coder),
        )

    def run(
        self, plan: Plan, scope: Scope, queries: NDArray[Any], excluded: Integers | None
    ) -> Columns:
        shape = len(queries), plan.results
        columns = (
            np.empty(shape, _INTEGER),
            np.empty(shape, _FLOAT),
            np.empty(shape, _INTEGER),
            np.empty(shape, _FLOAT),
        )
        native.search(self._variant, self._handle, scope, plan, queries, excluded, *columns)
        return columns


def _arrays_of(segment: Segment, vectors: Floats) -> tuple[NDArray[Any], ...]:
    """In the order of csrc/bind_contents.c."""
    return (
        segment.keys,
        segment.blocks,
        segment.rows,
        segment.partitions,
        segment.categories,
        segment.probabilities,
        segment.label_starts,
        segment.label_categories,
        segment.sorted_slots,
        vectors,
    )


def _model_part(coder: Coder) -> tuple[object, ...] | None:
    if (model := coder.model) is None:
        return None
    ranking = model.ranking
    return (
        network_of(model).handle,
        len(model.categories),
        coder.likeness,
        contiguous(model.category_weights),
        contiguous(ranking.bit_scales) if ranking else None,
        contiguous(ranking.bit_readings) if ranking else None,
        ranking.strength if ranking else 0,
    )
