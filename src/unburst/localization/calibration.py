"""From a detector's scores to the probability that a detection is right."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from ..reference.types import Floats, Ints

_LEAST_SLOPE, _LEAST_THRESHOLD, _LEAST_ANCHORS = 0.5, 0.25, 100
# Scores are stretched for the fit, so that its penalty holds back the labels' offsets alone.
_STRETCH = 100


class Calibration(NamedTuple):
    slope: float
    offsets: Floats  # (C,)

    @classmethod
    def fit(
        cls, scores: Floats, labels: Ints, hits: NDArray[np.bool_], count: int
    ) -> "Calibration":
        """Platt's sigmoid on held-out detections. His soft targets keep a clean split finite."""
        # Easy data may give no wrong detection to learn from, but the SVM's negatives score −1.
        anchors = max(_LEAST_ANCHORS - int(np.sum(~hits)), 0)
        scores, hits = np.append(scores, [-1.0] * anchors), np.append(hits, np.zeros(anchors, bool))
        labels = np.append(labels, np.arange(anchors) % count)
        right, wrong = hits.sum(), (~hits).sum()
        target = np.where(hits, (right + 1) / (right + 2), 1 / (wrong + 2))
        x = np.column_stack([_STRETCH * scores, np.eye(count)[labels]])
        fitted = LogisticRegression(solver="newton-cholesky").fit(
            np.vstack([x, x]), np.repeat([1, 0], len(x)), np.append(target, 1 - target)
        )
        slope, offsets = _STRETCH * fitted.coef_[0, 0], fitted.coef_[0, 1:] + fitted.intercept_
        # Scores that tell nothing must still keep their order, around the same mean.
        kept = max(float(slope), _LEAST_SLOPE)
        return cls(kept, offsets + (slope - kept) * scores.mean())

    @classmethod
    def guess(cls, count: int) -> "Calibration":
        """Even odds a little below the SVM's boundary, since new events score low."""
        return cls(6.0, np.full(count, 1.5))

    def apply(self, scores: Floats, labels: Ints) -> Floats:
        return np.asarray(expit(self.slope * scores + self.offsets[labels]))


def threshold_for(probabilities: Floats, hits: NDArray[np.bool_], events: int) -> float:
    """Half the best F1, which for true probabilities is the threshold that reaches it."""
    ranked = hits[np.argsort(-probabilities, kind="stable")]
    best = np.max(2 * np.cumsum(ranked) / (np.arange(1, len(hits) + 1) + events))
    return round(max(float(best) / 2, _LEAST_THRESHOLD), 2)
