"""The default method on awkward collections, through the code that serves."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from hashkin.index import Search
from hashkin.trainer import Auto
from hashkin.trainer.data import TrainingSet
from hashkin.trainer.pipeline import train
from tests.samples import clusters

ORDER = np.random.default_rng(0).permutation(1797)
PIXELS, DIGITS = (array[ORDER] for array in load_digits(return_X_y=True))
# Noise leaves exact search something to get wrong.
NOISY = (PIXELS + np.random.default_rng(1).normal(scale=4, size=PIXELS.shape)).astype(np.float32)
QUERIES = 300


def only(labels, shown):
    return np.where(np.isin(np.arange(len(labels)), shown), labels, -1)


def index_of(vectors, labels):
    return train(Auto(seed=0), TrainingSet.from_arrays(vectors, labels, "l2")).index


def keys_found(index, queries, mode, k=10):
    return np.array([hits.keys for hits in index.search(queries, Search(k, mode))])


def gain(vectors, truth, given, k=10):
    """In precision over exact search. The last items are the queries."""
    index = index_of(vectors[:-QUERIES], given[:-QUERIES])
    semantic, exact = (
        (truth[keys_found(index, vectors[-QUERIES:], mode, k)] == truth[-QUERIES:, None]).mean()
        for mode in ("semantic", "exact")
    )
    return semantic - exact


def test_a_few_labels_beat_exact_search_whatever_the_origin():
    gains = [gain(NOISY + offset, DIGITS, only(DIGITS, range(300))) for offset in (0, 100)]
    assert gains[0] > 0.03
    assert gains[1] == pytest.approx(gains[0], abs=0.01)


def test_everything_labelled():
    assert gain(NOISY, DIGITS, DIGITS) > 0.05


def test_two_classes():
    assert gain(NOISY, DIGITS % 2, only(DIGITS % 2, range(400))) > 0.005


def test_five_labels_a_class():
    shown = [np.flatnonzero(digit == DIGITS)[:5] for digit in range(10)]
    assert gain(NOISY, DIGITS, only(DIGITS, shown)) > -0.01


def test_a_tenth_of_the_labels_wrong():
    given = np.where(np.arange(len(DIGITS)) % 10, DIGITS, (DIGITS + 3) % 10)
    assert gain(NOISY, DIGITS, only(given, range(400))) > 0.02


def test_a_few_wild_vectors():
    vectors = NOISY.copy()
    vectors[[10, 500, 900], [0, 30, 60]] = 1e9, -9999, 1e5
    assert gain(vectors, DIGITS, only(DIGITS, range(300))) > 0.03


def test_a_thousand_classes():
    vectors, kinds = clusters(6000 + QUERIES, dimensions=32, classes=1000, spread=0.9)
    assert gain(vectors, kinds, only(kinds, range(3000)), k=5) > -0.01


def test_a_class_a_hundredth_the_size_of_another_is_not_swallowed():
    vectors, kinds = clusters(6000, classes=2, spread=1.5)
    stored = np.flatnonzero((kinds == 0) | (np.arange(6000) < 60))
    queries = vectors[1001::2][:QUERIES]
    index = index_of(vectors[stored], only(kinds[stored], [*range(16), *range(60, 860)]))
    semantic, exact = (
        kinds[stored[keys_found(index, queries, mode)]].mean() for mode in ("semantic", "exact")
    )
    assert semantic > exact - 0.01


def test_several_labels_an_item():
    tags = np.eye(10, dtype=bool)[DIGITS] | np.eye(10, dtype=bool)[DIGITS // 2]
    index = index_of(NOISY[:-QUERIES], (tags & (np.arange(len(tags)) < 400)[:, None])[:-QUERIES])
    semantic, exact = (
        (tags[keys_found(index, NOISY[-QUERIES:], mode)] & tags[-QUERIES:, None]).any(axis=2).mean()
        for mode in ("semantic", "exact")
    )
    assert semantic > exact


def test_classes_that_nobody_labelled_are_found_as_by_exact_search():
    unseen = np.flatnonzero(DIGITS >= 7)[-150:]
    stored = np.setdiff1d(np.arange(len(DIGITS)), unseen)
    truth = DIGITS[stored]
    index = index_of(NOISY[stored], only(truth, np.flatnonzero(truth < 7)[:300]))
    semantic, exact = (
        (truth[keys_found(index, NOISY[unseen], mode)] == DIGITS[unseen, None]).mean()
        for mode in ("semantic", "exact")
    )
    assert semantic > exact - 0.02


@pytest.mark.parametrize("mode", ["semantic", "similar"])
def test_without_labels_it_finds_the_nearest(mode):
    index = index_of(NOISY[:-QUERIES], None)
    found, true = (keys_found(index, NOISY[-QUERIES:], own) for own in (mode, "exact"))
    assert (found[:, :, None] == true[:, None]).any(axis=2).mean() >= 0.95
    assert index.model.bits == 256


def test_a_near_duplicate_comes_first_even_with_a_wrong_label():
    given = np.where(np.arange(len(DIGITS)) % 10, DIGITS, (DIGITS + 3) % 10)
    index = index_of(PIXELS, given)
    noise = np.random.default_rng(2).normal(size=PIXELS.shape)
    noise *= (0.01 * np.linalg.norm(PIXELS, axis=1) / np.linalg.norm(noise, axis=1))[:, None]
    first = keys_found(index, PIXELS + noise, "semantic", k=1)[:, 0]
    assert first.tolist() == list(range(len(PIXELS)))
    assert index.model.bits == 256


@pytest.mark.parametrize("mode", ["semantic", "similar"])
def test_items_in_a_crowd_that_shares_one_code_find_themselves(mode):
    crowd = PIXELS[0] + np.random.default_rng(3).normal(scale=0.01, size=(400, 64))
    vectors = np.vstack([PIXELS, crowd]).astype(np.float32)
    index = index_of(vectors, only(np.resize(DIGITS, len(vectors)), range(300)))
    assert keys_found(index, vectors, mode, k=1)[:, 0].tolist() == list(range(len(vectors)))
