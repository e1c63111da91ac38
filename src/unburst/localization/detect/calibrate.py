"""From a detector's scores to the probability that a detection is right."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ...reference.types import Floats, Ints


class Calibration(NamedTuple):
    slope: float
    offsets: Floats  # (C,)

    def apply(self, scores: Floats, labels: Ints) -> Floats:
        return np.asarray(expit(self.slope * scores + self.offsets[labels]))

    def scores_of(self, probability: float) -> Floats:
        """For each label."""
        return np.asarray((logit(probability) - self.offsets) / self.slope)
