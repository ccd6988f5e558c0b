"""How mode `semantic` weighs category against likeness."""

from dataclasses import dataclass

import numpy as np

from hashkin.arrays import Floats


@dataclass(frozen=True, eq=False)
class Ranking:
    """An item's score is its distance times exp(-agreement), and its bits estimate that.

    Agreement is the sum over categories of the query's category weight times the square root of
    the item's probability, which is 1 for a given label. As the distance is only ever scaled, by a
    bounded factor, a near-duplicate comes first whatever its label.

    Novelty, the chance of belonging to a category that nobody labelled, counts as one category
    more, after the others. So a query of such a category is drawn to items that are novel too.
    """

    strength: float
    """The agreement of a query and an item that surely share their one category."""
    bit_scales: Floats
    """(bits,): what a unit of the query's projection is worth; 0 for category bits."""
    bit_readings: Floats
    """(categories + 1, bits): each bit's worth for a unit of category weight; 0 for likeness."""

    def query_weights(self, probabilities: Floats, novelty: Floats) -> Floats:
        """(queries, categories + 1) category weights, from probabilities and a novelty column."""
        query_weights: Floats = self.strength * _unit(
            np.hstack([probabilities * (1 - novelty), novelty])
        )
        return query_weights

    def bit_weights(self, projections: Floats, query_weights: Floats) -> Floats:
        """(queries, bits): what it costs an item to differ from the query in each bit.

        No weight opposes the query's own bit, so that a near-duplicate is always a candidate.
        """
        weights = projections * self.bit_scales + query_weights @ self.bit_readings
        return np.where((weights >= 0) == (projections >= 0), np.abs(weights), np.float32(0))


def _unit(rows: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    unit: Floats = rows / np.maximum(lengths, np.float32(1e-12))
    return unit
