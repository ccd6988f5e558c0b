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


@pytest.mark.parametrize("radius", [0, 1, 12])
@pytest.mark.parametrize("probes", [1, 9, 80])
def test_every_kernel_probes_the_same_of_many_partitions(probes, radius):
    items = Items.random(np.arange(4000))
    model = partitioned(random_model(tables=(64, 64)), items.vectors, 700, probes, radius)
    assert len(model.partitions.centres) > 600
    queries, answers = model.encode(items.vectors[:30]).codes, []
    for kernel in KERNELS:
        with using(kernel):
            answers.append([h.keys.tolist() for h in items.index(model).nearest_codes(queries, 40)])
    assert answers == [answers[-1]] * len(KERNELS)
