"""A request's vectors as one matrix."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from hashkin.arrays import Floats
from hashkin.engine import checks
from hashkin.engine.checks import Where
from hashkin.engine.core import Engine


def stacked(engine: Engine, name: str, vectors: Sequence[Any], where: Where) -> Floats:
    """If their lengths differ, names the first that departs from the collection, or from most."""
    lengths = Counter(map(len, vectors))
    if len(lengths) > 1:
        collection = engine.find(name)
        expected = (collection and collection.dimensions) or lengths.most_common(1)[0][0]
        row = next(row for row, vector in enumerate(vectors) if len(vector) != expected)
        raise checks.wrong_dimensions(where(row), len(vectors[row]), expected)
    checks.check_dimensions(len(vectors[0]), engine.settings, where(0))
    return np.concatenate(vectors).reshape(len(vectors), -1)
