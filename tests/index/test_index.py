from dataclasses import replace

import numpy as np
import pytest

from hashkin.index import Search
from hashkin.index.calibration import calibrate
from hashkin.index.suggestions import suggest
from tests.index.support import (
    KERNELS,
    MODES,
    Items,
    clustered,
    listed,
    partitioned,
    random_model,
    true_distances,
    using,
)
from tests.samples import clusters

QUERIES = clustered(20, seed=7)


@pytest.fixture(scope="module")
def many():
    return Items.random(range(6000))


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_exact_search_is_brute_force(many, metric):
    found = many.index(None, metric).search(QUERIES, Search(25, "exact"))
    for query, hits in zip(QUERIES, found, strict=True):
        distances = true_distances(many.vectors, query, metric)
        assert hits.distances == pytest.approx(np.sort(distances)[:25], abs=1e-5)
        assert hits.distances == pytest.approx(distances[hits.keys], abs=1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_a_changed_index_answers_as_a_rebuilt_one_and_leaves_the_old_alone(mode):
    items, random = Items.random(range(900)), np.random.default_rng(0)
    model = partitioned(random_model(), items.vectors)
    first = index = items.index(model)
    before = listed(first.search(QUERIES, Search(15, mode)))
    for turn in range(1, 9):
        keys = random.choice(1200, 140, replace=False)
        written, removed = Items.random(np.sort(keys[:80]), seed=turn), keys[80:]
        index, items = index.changed(written.changes(model, removed)), items.after(written, removed)
        answers = (own.search(QUERIES, Search(15, mode)) for own in (index, items.index(model)))
        assert listed(next(answers)) == listed(next(answers))
    assert listed(first.search(QUERIES, Search(15, mode))) == before


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("count", [3, 12, 3000])
def test_the_scan_widens_until_it_has_enough(many, mode, count):
    model = partitioned(random_model(), many.vectors, probes=1)
    index, query = many.index(model), QUERIES[:1]
    farthest = true_distances(many.vectors, query[0], "l2").argsort()[-count:]
    others = np.setdiff1d(many.keys, farthest)
    (filtered,) = index.search(query, Search(10, mode), allowed=index.select(farthest))
    (left,) = index.changed(many[:0].changes(model, others)).search(query, Search(10, mode))
    for hits in filtered, left:
        assert len(set(hits.keys)) == min(10, count)
        assert set(hits.keys) <= set(farthest)


@pytest.mark.parametrize("mode", MODES)
def test_an_exhaustive_search_ignores_the_partitions(many, mode):
    model, search = random_model(), Search(30, mode, exhaustive=True)
    divided = many.index(partitioned(model, many.vectors, probes=1))
    assert listed(divided.search(QUERIES, search)) == listed(
        many.index(model).search(QUERIES, search)
    )


def test_calibration_reaches_its_recalls_on_new_queries(many):
    queries = clustered(300, seed=8)
    rough = replace(random_model(tables=(13, 13, 64)), candidates={"similar": 10, "hash": 40})
    rough = many.index(partitioned(rough, many.vectors, count=100, probes=1))
    index = rough.tuned(calibrate(rough, seed=0))

    def recall(found, true):
        pairs = zip(found, true, strict=True)
        return np.mean([own.distances <= best.distances[-1] for own, best in pairs])

    exact = index.search(queries, Search(10, "exact"))
    assert recall(rough.search(queries, Search(10, "similar")), exact) < 0.8
    assert recall(index.search(queries, Search(10, "similar")), exact) >= 0.95
    for mode, count in index.default_candidates().items():
        every = index.first_stage(queries, mode, count, exhaustive=True)
        assert recall(index.first_stage(queries, mode, count), every) >= 0.985
        assert index.model.partitions.probes[mode] < 50


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("mode", ["semantic", "similar"])
def test_a_stored_vector_finds_itself_however_few_partitions_are_scanned(many, mode, kernel):
    model = partitioned(random_model(tables=(13, 13, 64)), many.vectors, probes=1)
    with using(kernel):
        found = many.index(model).search(many.vectors[:200], Search(1, mode))
    assert [hits.keys[0] for hits in found] == list(range(200))


def test_items_unlike_any_seen_in_training_are_still_found_by_their_neighbours():
    random = np.random.default_rng(0)
    known, unknown = (
        (random.normal(size=(4000, 6)) @ np.eye(6, 40, shift)).astype(np.float32)
        for shift in (0, 20)
    )
    model = partitioned(random_model(40, (13, 13, 200)), known, count=200)
    model = calibrate(Items(np.arange(4000), known, np.zeros((4000, 4))).index(model), seed=0)
    vectors, queries = np.vstack([known, unknown[100:]]), unknown[:100]
    index = Items(np.arange(7900), vectors, np.zeros((7900, 4))).index(model)
    found, exact = (index.search(queries, Search(10, mode)) for mode in ("similar", "exact"))
    pairs = zip(found, exact, strict=True)
    assert np.mean([np.isin(own.keys, best.keys) for own, best in pairs]) > 0.95


def test_suggestions_are_unlabelled_and_go_where_labels_are_missing():
    vectors, kinds = clusters(1000, classes=10, spread=0.2)
    index = Items(np.arange(1000), vectors, None).index(None)
    assert set(kinds[suggest(index, np.zeros(0, int), 10)]) == set(range(10))
    labelled = np.flatnonzero(kinds < 5)[:50]
    assert set(kinds[suggest(index, labelled, 5)]) == set(range(5, 10))
    assert sorted([*labelled, *suggest(index, labelled, 5000)]) == list(range(1000))
