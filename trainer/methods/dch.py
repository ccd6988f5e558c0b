"""Dual Complementary Hashing (Li, Cheng and Lu, Neurocomputing 2013).

Reconstructed from the account of it in the BDCHR paper, not from its own.
"""

import numpy as np

from hashkin.arrays import Floats
from hashkin.progress import Progress, within
from hashkin.recipes import DchSettings

from .bdchr import wrongly_hashed
from .splh import Splh, sequential_bits


class Dch(Splh):
    """SPLH tables, each learned from the pairs that all earlier tables hashed wrongly."""

    name = "dch"
    settings: DchSettings

    def _directions(
        self, features: Floats, weights: Floats, covariance: Floats, progress: Progress
    ) -> Floats:
        settings, tables = self.settings, []
        for done in range(settings.tables):
            part = within(progress, done / settings.tables, (done + 1) / settings.tables)
            table = sequential_bits(features, weights, covariance, settings.bits, settings, part)
            weights = wrongly_hashed(features @ table, weights, settings.delta)
            tables.append(table)
        return np.hstack(tables)
