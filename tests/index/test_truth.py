import numpy as np
import pytest

from hashkin.index import Index, Search, Vectors, vectors
from hashkin.index.truth import nearest_keys
from tests.index.support import clustered


@pytest.mark.parametrize("metric", ["l2", "cosine"])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e12, 0), (1, 50)])
@pytest.mark.parametrize("asked", [1, 40])
def test_it_agrees_with_exact_search_even_among_copies(monkeypatch, metric, scale, offset, asked):
    monkeypatch.setattr(vectors, "_BATCH_BYTES", 10_000)
    items = np.tile(clustered(1000) * np.float32(scale) + np.float32(offset), (3, 1))
    index = Index.build(metric, 7 * np.arange(len(items)), Vectors(items))
    exact = index.search(items[-asked:], Search(11, "exact"))
    assert nearest_keys(index, items[-asked:], 11).tolist() == [h.keys.tolist() for h in exact]
