"""How mode `semantic` weighs category against likeness."""

from dataclasses import dataclass

import numpy as np

from hashkin.arrays import Floats


@dataclass(frozen=True, eq=False)
class Ranking:
    """The two scores of mode `semantic`: one on codes, then one on the stored vectors."""

    bit_scales: Floats
    """(bits,): what a unit of the query's projection on each bit is worth."""
    category_weight: float
    """How much a sure difference in category stretches a distance."""

    def bit_weights(self, projections: Floats, probabilities: Floats) -> Floats:
        """(queries, bits): what an item pays for differing from the query in each bit."""
        weights: Floats = np.abs(projections) * self.bit_scales
        return weights

    def blend(self, distances: Floats, agreement: Floats, probabilities: Floats) -> Floats:
        """(queries, candidates) final scores, each independent of the other candidates.

        `distances` are by the collection's metric; `agreement` is the chance that query and
        candidate share a category; `probabilities` are the queries' own, (queries, categories).
        """
        scores: Floats = distances * (1 + self.category_weight * (1 - agreement))
        return scores
