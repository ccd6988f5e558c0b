import tracemalloc

import numpy as np
import pytest

from hashkin.index import Vectors, vectors
from hashkin.trainer import make_method
from hashkin.trainer.data import TrainingSet
from hashkin.trainer.pipeline import train
from tests.samples import clusters

DIMENSIONS = 128


def peak_bytes(method, count, labelled):
    """The most that training, encoding and indexing hold at once, besides the vectors."""
    matrix, kinds = clusters(2000, DIMENSIONS)
    keys = np.arange(count)
    labels = kinds[keys[:labelled] % 2000].astype(str).tolist()
    data = TrainingSet.of("l2", Vectors(matrix, keys % 2000), keys, keys[:labelled], labels)
    tracemalloc.start()
    try:
        len(train(method, data, served=False).index)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(vectors, "_BATCH_BYTES", 1 << 19)


@pytest.mark.parametrize("name", ["bdchr", "itq", "itq-cca", "ksh", "lsh", "splh"])
def test_memory_grows_with_the_codes_and_not_with_the_vectors(name):
    method = make_method(name, bits=8, tables=1)
    few, many = (peak_bytes(method, count, 100) for count in (12_000, 60_000))
    assert (many - few) / 48_000 < 4 * DIMENSIONS / 5


def test_no_matrix_of_all_pairs_is_made_from_many_labels():
    assert peak_bytes(make_method("bdchr", bits=2, tables=2), 16_000, 16_000) < 16_000**2
