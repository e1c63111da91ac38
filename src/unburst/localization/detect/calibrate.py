"""From a detector's scores to the probability that a detection is right."""

from typing import NamedTuple

import numpy as np

from ...reference.types import Floats, Ints


def sigmoid(x: Floats) -> Floats:
    """Return 1 / (1 + exp(−x)). Importing scipy's would take longer than a short search."""
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


class Calibration(NamedTuple):
    slope: float
    offsets: Floats  # (C,)

    def apply(self, scores: Floats, labels: Ints) -> Floats:
        return sigmoid(self.slope * scores + self.offsets[labels])

    def scores_of(self, probability: float) -> Floats:
        """Return for each label the score that has this probability."""
        return np.asarray((np.log(probability / (1 - probability)) - self.offsets) / self.slope)
