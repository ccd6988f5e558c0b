from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from hashkin.trainer.evaluation.ties import TiedRanking

GROUP = st.integers(1, 4).flatmap(lambda size: st.tuples(st.just(size), st.integers(0, size)))


def ranking(groups):
    distances = np.repeat(np.arange(len(groups)), [size for size, _ in groups])
    return TiedRanking.of(distances, np.concatenate([np.arange(n) < r for n, r in groups]))


def every_order(groups):
    within = [
        [[place in chosen for place in range(n)] for chosen in combinations(range(n), r)]
        for n, r in groups
    ]
    return [np.concatenate(parts) for parts in product(*within)]


def plain_average_precision(relevant):
    places = np.flatnonzero(relevant) + 1
    return np.mean(np.arange(1, len(places) + 1) / places) if len(places) else 0


@pytest.mark.parametrize(
    ("groups", "expected"), [([(2, 1), (3, 2), (1, 0)], 181 / 270), ([(4, 2)], 49 / 72)]
)
def test_worked_examples(groups, expected):
    assert ranking(groups).average_precision() == pytest.approx(expected, rel=1e-12)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(GROUP, min_size=1, max_size=4), st.integers(1, 20))
def test_each_measure_is_the_mean_over_every_order_within_ties(groups, depth):
    tied, orders = ranking(groups), every_order(groups)
    for found, measure in (
        (tied.average_precision(), plain_average_precision),
        (tied.average_precision(depth), lambda order: plain_average_precision(order[:depth])),
        (tied.precision_at(depth), lambda order: order[:depth].mean()),
    ):
        assert found == pytest.approx(np.mean([measure(order) for order in orders]))


def test_without_ties_it_is_scikit_learns_measure_and_the_curves_area():
    relevant = np.random.default_rng(0).random(50_000) < np.linspace(0.9, 0, 50_000)
    untied = TiedRanking.of(np.arange(50_000), relevant)
    expected = average_precision_score(relevant, -np.arange(50_000))
    assert untied.average_precision() == pytest.approx(expected)
    assert untied.precision_curve().mean() == pytest.approx(expected, abs=1e-3)


def test_one_great_tie_scores_as_chance_however_it_is_sorted():
    tied = ranking([(100_000, 10_000)])
    assert tied.average_precision() == pytest.approx(0.1, abs=1e-3)
    assert tied.precision_curve() == pytest.approx(0.1)


def test_a_query_with_nothing_relevant_scores_nothing():
    assert not ranking([(3, 0)]).precision_curve().any()
