"""The last step of a calibrated classifier."""

from dataclasses import dataclass

import numpy as np

from hashkin.arrays import Floats

# Keeps products of probabilities clear of subnormal floats, whose arithmetic is very slow.
_WIDEST_LOG_ODDS = 30


@dataclass(frozen=True, eq=False)
class PartialSoftmax:
    """A softmax over the first `exclusive` scores, and the logistic function of each other."""

    exclusive: int

    def __call__(self, rows: Floats) -> Floats:
        posteriors = np.empty_like(rows)
        rivals, others = rows[:, : self.exclusive], rows[:, self.exclusive :]
        if self.exclusive:
            odds = np.exp(np.maximum(rivals - rivals.max(axis=1, keepdims=True), -_WIDEST_LOG_ODDS))
            posteriors[:, : self.exclusive] = odds / odds.sum(axis=1, keepdims=True)
        bounded = np.minimum(-others, _WIDEST_LOG_ODDS)
        posteriors[:, self.exclusive :] = 1 / (1 + np.exp(bounded))
        return posteriors
