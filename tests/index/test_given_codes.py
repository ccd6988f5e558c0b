"""Hamming scans that stop early, or count in single bytes, still give the true nearest codes."""

import numpy as np
import pytest

from hashkin.index import Index, Vectors
from tests.index.support import KERNELS, Items, partitioned, random_model, using


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bits", [8, 56, 160, 256, 536, 1024])
@pytest.mark.parametrize("sorted_by_partition", [False, True])
def test_nearest_codes_are_those_of_a_plain_count(kernel, bits, sorted_by_partition):
    items, model = Items.random(np.arange(3000)), random_model(tables=(bits // 2, bits // 2))
    if sorted_by_partition:
        model = partitioned(model, items.vectors)
    encoding = model.encode(items.vectors)
    strangers = np.random.default_rng(0).integers(256, size=(4, bits // 8), dtype=np.uint8)
    queries = np.vstack([encoding.codes[:4], ~encoding.codes[:4], strangers])
    counts = np.bitwise_count(queries[:, None] ^ encoding.codes).sum(axis=2)
    with using(kernel):
        index = Index.build("l2", items.keys, Vectors(items.vectors), model, encoding)
        for k in (1, 20, 300):
            found = index.nearest_codes(queries, k, exhaustive=True)
            assert ([hits.keys for hits in found] == counts.argsort(kind="stable")[:, :k]).all()
            assert ([hits.distances for hits in found] == np.sort(counts)[:, :k]).all()
