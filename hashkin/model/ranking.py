"""How mode `semantic` weighs category against likeness."""

from dataclasses import dataclass

import numpy as np

from hashkin.arrays import Floats


@dataclass(frozen=True, eq=False)
class Ranking:
    """An item's score is its distance times exp(-agreement), and its bits estimate that.

    Agreement is the sum over categories of the query's pull times the square root of the item's
    probability, which is 1 for a given label. As the distance is only ever scaled, by a bounded
    factor, a near-duplicate comes first whatever its label.
    """

    strength: float
    """The agreement of a query and an item that surely share their one category."""
    bit_scales: Floats
    """(bits,): what a unit of the query's projection is worth; 0 for category bits."""
    bit_readings: Floats
    """(categories, bits): what a bit adds to the root of an item's probability; 0 for likeness."""

    def pulls(self, probabilities: Floats, trust: Floats) -> Floats:
        """(queries, categories), from the queries' probabilities and their (queries, 1) trust.

        A trusted query pulls items of its likeliest categories. One that may be of a category
        nobody labelled pulls items that the classifier sees as it sees the query.
        """
        mixed = trust * _unit(probabilities) + (1 - trust) * _unit(np.sqrt(probabilities))
        pulls: Floats = self.strength * mixed
        return pulls

    def bit_weights(self, projections: Floats, pulls: Floats) -> Floats:
        """(queries, bits), signed: the sign is the bit wanted, the size what the other costs."""
        weights: Floats = projections * self.bit_scales + pulls @ self.bit_readings
        return weights

    def blend(self, distances: Floats, agreement: Floats) -> Floats:
        """Final scores, each independent of the other candidates."""
        scores: Floats = distances * np.exp(-agreement)
        return scores


def _unit(rows: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    unit: Floats = rows / np.maximum(lengths, np.float32(1e-12))
    return unit
