"""The probability of a score, and the threshold, from all that held-out detectors found.

A label's probability is a sigmoid of the score, with even odds at its level. Each level and slope
on a grid is weighed by how well it explains the evidence:

- Where all events are listed, each candidate is right or wrong with that probability.
- Elsewhere, a marked example is a random one of all events. So it falls on a candidate in
  proportion to that candidate's probability. A level that is too high leaves examples below it,
  and one that is too low spreads the probability over more candidates than it must.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, log_expit, softmax

from ...reference.types import Floats
from ..detect.calibrate import Calibration
from ..detect.suppress import RUNNER_UP
from .evidence import Evidence

LEAST_THRESHOLD = RUNNER_UP + 0.05
# Before any evidence, a level lies this far from the background's −1 up to the best candidates.
_USUAL_HEIGHT, _LEVEL_DEVIATION, _USUAL_SLOPE = 0.4, 0.2, 16
_ODD = 0.1  # the share of examples that are so faint or so odd that they say nothing of the level
_SCORES = np.linspace(-1.5, 1.5, 301)
# Any lower level would lie within the background, and report a good part of it.
_LEVELS, _SLOPES = np.linspace(-0.7, 0.6, 66), np.geomspace(2, 32, 17)
_LOG_ODDS = _SLOPES[:, None, None] * (_SCORES - _LEVELS[:, None])  # (slopes, levels, scores)


def calibrate(evidence: Sequence[Evidence]) -> Calibration:
    """The mean of all levels and slopes, by their chances. The labels share one slope."""
    fits = np.array([_log_likelihood(its) for its in evidence])  # (C, slopes, levels)
    usual = np.array([_usual_level(its) for its in evidence])[:, None, None]
    fits -= ((_LEVELS - usual) / _LEVEL_DEVIATION) ** 2 / 2
    by_slope = np.logaddexp.reduce(fits, axis=2).sum(axis=0)
    chances = softmax(by_slope - (np.log(_SLOPES / _USUAL_SLOPE) / 0.4) ** 2 / 2)
    slope, levels = float(chances @ _SLOPES), softmax(fits, axis=2) @ _LEVELS @ chances
    return Calibration(slope, -slope * levels)


def _usual_level(evidence: Evidence) -> float:
    """The fewer and the more varied the examples, the less even the best candidates score."""
    best = np.sort(np.append(evidence.right, evidence.unlisted))[-5:]
    top = best.mean() if len(best) else 1.0
    return float(_USUAL_HEIGHT * (top + 1) - 1)


def _log_likelihood(evidence: Evidence) -> Floats:
    """(slopes, levels)."""
    right, wrong, unlisted = map(_counts, (evidence.right, evidence.wrong, evidence.unlisted))
    unlisted += evidence.unread * _counts(evidence.unmarked)
    total = log_expit(_LOG_ODDS) @ right + log_expit(-_LOG_ODDS) @ wrong
    chances = expit(_LOG_ODDS)
    chances /= (chances @ unlisted)[..., None] + 1e-9
    examples = evidence.examples[evidence.examples > -np.inf]
    chances = (1 - _ODD) * chances + _ODD / evidence.places
    return np.asarray(total + np.log(chances) @ _counts(examples))


def _counts(scores: Floats) -> Floats:
    """How many are nearest to each of the grid's."""
    nearest = np.searchsorted((_SCORES[1:] + _SCORES[:-1]) / 2, scores)
    return np.bincount(nearest, minlength=len(_SCORES)).astype(np.float64)


def expected_hits(evidence: Sequence[Evidence], calibration: Calibration) -> tuple[Floats, Floats]:
    """Each candidate's probability, and its expected hits: 1 or 0 where that is known."""
    probabilities, hits = [], []
    for label, its in enumerate(evidence):
        right, wrong, unlisted = (calibration.apply(x, np.array(label)) for x in its[:3])
        probabilities += [right, wrong, unlisted]
        hits += [np.ones(len(right)), np.zeros(len(wrong)), unlisted]
    return np.concatenate(probabilities), np.concatenate(hits)


def threshold_for(probabilities: Floats, hits: Floats, listed_events: int) -> float:
    """Half the best F1, which for true probabilities is the threshold that reaches it."""
    found = np.cumsum(hits[np.argsort(-probabilities, kind="stable")])
    events = max(listed_events, hits.sum())
    best = np.max(2 * found / (np.arange(1, len(found) + 1) + events), initial=0)
    return round(max(float(best) / 2, LEAST_THRESHOLD), 2) if len(found) else 0.5
