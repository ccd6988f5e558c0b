"""A request's vectors as one matrix."""

from collections import Counter

import numpy as np

from hashkin.api import checks
from hashkin.api.checks import Where
from hashkin.api.requests import Vectors
from hashkin.arrays import Floats
from hashkin.engine.core import Engine


def stacked(
    engine: Engine, name: str, vectors: Vectors, where: Where = "vectors[{}]".format
) -> Floats:
    """If their lengths differ, names the first that departs from the collection, or from most."""
    if isinstance(vectors, list) and len(lengths := Counter(map(len, vectors))) > 1:
        collection = engine.find(name)
        expected = (collection and collection.dimensions) or lengths.most_common(1)[0][0]
        row = next(row for row, vector in enumerate(vectors) if len(vector) != expected)
        raise checks.wrong_dimensions(where(row), len(vectors[row]), expected)
    checks.check_dimensions(len(vectors[0]), engine.settings, where(0))
    return np.asarray(vectors, np.float32)
