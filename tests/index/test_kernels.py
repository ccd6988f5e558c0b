"""Every variant of the C kernel against NumPy, and NumPy against counting unpacked bits."""

from dataclasses import replace

import numpy as np
import pytest

from hashkin.errors import InvalidInputError
from hashkin.index import Index, Search, Vectors, kernel_name
from hashkin.index.blocks import to_blocks
from hashkin.index.partitions import nearest_centres
from hashkin.model import Affine, Model, Table
from tests.index.support import (
    C_KERNELS,
    KERNELS,
    MODES,
    Items,
    clustered,
    listed,
    partitioned,
    random_model,
    using,
)

# Around every byte, and around the limits of 8-bit and 16-bit sums.
LENGTHS = [*range(1, 34), 63, 64, 65, 96, 128, 129, 160, 192, 255, 256, 257, 320, 1024, 2115, 4096]


def answers(kernel, index, ask):
    with using(kernel):
        return ask(replace(index))


def sign_index(vectors):
    """Its codes are the vectors' signs."""
    bits = vectors.shape[1]
    projection = Affine(np.eye(bits, dtype=np.float32))
    model = Model("signs", "l2", bits, (), projection, (Table(bits, "likeness"),))
    return Index.build(
        "l2", np.arange(len(vectors)), Vectors(vectors), model, model.encode(vectors)
    )


def test_the_c_kernel_is_built_and_is_the_default():
    assert "portable" in KERNELS
    with using(""):
        assert kernel_name() == KERNELS[0] != "numpy"


def test_an_unknown_kernel_is_refused_with_the_choices():
    with using("mmx"), pytest.raises(InvalidInputError, match=r"'mmx'.*portable, numpy"):
        kernel_name()


@pytest.mark.parametrize("bits", LENGTHS)
def test_distances_equal_a_count_of_unpacked_bits(bits):
    random, top = np.random.default_rng(bits), min(31, 65_535 // bits)
    queries = random.integers(-top, top + 1, (3, bits)).astype(np.float32)
    queries[:, 0], queries[0] = top, top
    vectors = random.choice(np.float32([-1, 1]), (131, bits))
    vectors[7] = -1  # as far from the first query as a code can be
    index = sign_index(vectors)
    differing = (queries[:, None] >= 0) != (vectors >= 0)
    for mode, weights in ("hash", 1), ("similar", np.abs(queries)[:, None]):
        distances = (differing * weights).sum(axis=2)
        for count in 5, len(vectors):
            keys = distances.argsort(axis=1, kind="stable")[:, :count]
            expected = [keys.tolist(), np.take_along_axis(distances, keys, 1).tolist()]
            for kernel in KERNELS:
                with using(kernel):
                    hits = listed(replace(index).first_stage(queries, mode, count))
                assert [[own[0] for own in hits], [own[1] for own in hits]] == expected, kernel


@pytest.mark.parametrize("bits", [40, 256, 700])
@pytest.mark.parametrize("in_partitions", [False, True])
def test_leaving_blocks_early_loses_no_code(bits, in_partitions):
    """Few results among several shelves of codes, stored, recent and gathered by a filter."""
    random = np.random.default_rng(bits)
    vectors = random.choice(np.float32([-1, 1]), (15_000, bits))
    queries = random.integers(-31, 32, (3, bits)).astype(np.float32)
    queries[:, 0] = 31
    vectors[::601] = np.where(random.random((25, bits)) < 0.7, queries[0], vectors[::601])
    model, keys = sign_index(vectors[:1]).model, np.arange(len(vectors))
    model = partitioned(model, vectors) if in_partitions else model
    items = Items(keys, vectors, np.zeros((len(keys), 0), bool))
    removed = keys[4000:4300]
    index = items[:10_000].index(model).changed(items[10_000:].changes(model, removed))
    live = np.setdiff1d(keys, removed)
    differing = (queries[:, None] >= 0) != (vectors >= 0)

    def nearest(weights, among):
        distances = (differing[:, among] * weights).sum(axis=2)
        return among[distances.argsort(axis=1, kind="stable")[:, :5]].tolist()

    for kernel in C_KERNELS:
        with using(kernel):
            own = replace(index)
            hits = own.first_stage(queries, "similar", 5, exhaustive=True)
            assert [h.keys.tolist() for h in hits] == nearest(np.abs(queries)[:, None], live)
            for among in live, live[live % 9 < 4]:
                hits = own.search(queries, Search(5, "hash", 5, exhaustive=True), own.select(among))
                assert [h.keys.tolist() for h in hits] == nearest(1, among), kernel


def changed_index(model, metric):
    items = Items.random(np.arange(0, 6000, 2))
    model = partitioned(replace(model, metric=metric), items.vectors, radius=5)
    written = Items.random(np.arange(5701, 6100, 3), seed=1)
    return items.index(model).changed(written.changes(model, removed=np.arange(0, 600, 4)))


def assert_alike(found, expected):
    for own, reference in zip(found, expected, strict=True):
        np.testing.assert_allclose(own.distances, reference.distances, rtol=1e-5, atol=1e-6)
        assert own.keys.tolist() == reference.keys.tolist()
        assert own.predicted.tolist() == reference.predicted.tolist()
        assert own.confidence.tolist() == reference.confidence.tolist()


@pytest.mark.parametrize("tables", [(1, 1), (13, 13, 24), (32,) * 5 + (96,), (7,) * 40 + (3,)])
@pytest.mark.parametrize(("metric", "ranked"), [("l2", True), ("cosine", True), ("l2", False)])
def test_whole_searches_equal_the_reference(tables, metric, ranked):
    model = random_model(tables=tables)
    index = changed_index(model if ranked else replace(model, ranking=None), metric)
    queries, keys = clustered(9, seed=5), index.keys()

    def ask(index):
        filters = None, index.select(keys[keys % 10 < 7]), index.select(keys[::40])
        return [
            hits
            for mode in MODES
            for allowed in filters
            for search in (Search(10, mode), Search(4, mode, 300, 3, exhaustive=True))
            for part, excluded in ((queries[:1], None), (queries, keys[:360:40]))
            for hits in index.search(part, search, allowed, excluded)
        ]

    found = [answers(kernel, index, ask) for kernel in C_KERNELS]
    assert_alike(found[0], answers("numpy", index, ask))
    assert all(listed(own) == listed(found[0]) for own in found[1:])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("width", [1, 5, 32, 40])
def test_a_code_belongs_to_the_first_of_its_nearest_centres(kernel, width):
    random = np.random.default_rng(width)
    codes, centres = (random.integers(256, size=(n, width), dtype=np.uint8) for n in (300, 70))
    codes[0] = 0  # as the lanes that pad the last block are
    with using(kernel):
        nearest = nearest_centres(codes, centres, to_blocks(centres))
    assert (nearest == np.bitwise_count(codes[:, None] ^ centres).sum(axis=2).argmin(axis=1)).all()


@pytest.mark.parametrize("kernel", C_KERNELS)
@pytest.mark.parametrize("metric", ["l2", "cosine"])
@pytest.mark.parametrize("dimensions", [1, 31, 32, 33, 100, 384])
def test_rescoring_gives_the_very_distances_of_exact_search(kernel, metric, dimensions):
    vectors = np.random.default_rng(dimensions).standard_normal((9, dimensions), np.float32)
    for count in range(1, len(vectors)):
        with using(kernel):
            index = replace(sign_index(vectors[:count]), metric=metric)
            rescored, exact = (index.search(vectors, Search(9, m)) for m in ("similar", "exact"))
        assert listed(rescored) == listed(exact)
