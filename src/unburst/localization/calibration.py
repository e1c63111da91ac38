"""From a detector's scores to the probability that a detection is right."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from ..reference.types import Floats, Ints

_LEAST_SLOPE, _LEAST_THRESHOLD, _LEAST_ANCHORS = 0.5, 0.25, 100
# Scores are stretched for the fit, so that its penalty holds back the labels' offsets alone.
_STRETCH = 100
_USUAL_SLOPE = 6.0
LEAST_F1 = 0.3  # held-out detections that reach less cannot tell where a threshold should lie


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
    def guess(cls, levels: Floats) -> "Calibration":
        """With even odds at each label's level."""
        return cls(_USUAL_SLOPE, -_USUAL_SLOPE * levels)

    def apply(self, scores: Floats, labels: Ints) -> Floats:
        return np.asarray(expit(self.slope * scores + self.offsets[labels]))

    def scores_of(self, probability: float) -> Floats:
        """For each label."""
        return np.asarray((logit(probability) - self.offsets) / self.slope)


def even_odds(examples: Ints) -> Floats:
    """The score that parts events from the rest, for an SVM that has learned from so many.

    The background scores about −1. A new event scores far less than the examples' +1, the more so
    the fewer they are.
    """
    return np.minimum(-0.7 / np.sqrt(np.maximum(examples, 1)), -0.2)


def threshold_for(probabilities: Floats, hits: NDArray[np.bool_], events: int) -> float:
    """Half the best F1, which for true probabilities is the threshold that reaches it."""
    best = best_f1(hits[np.argsort(-probabilities, kind="stable")], events)
    return round(max(best / 2, _LEAST_THRESHOLD), 2)


def best_f1(hits: NDArray[np.bool_], events: int) -> float:
    """Of detections that are ranked best first."""
    return float(np.max(2 * np.cumsum(hits) / (np.arange(1, len(hits) + 1) + events)))
