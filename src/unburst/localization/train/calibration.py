"""Calibrating the scores and choosing the threshold, from what held-out detectors found.

A label's probability is a sigmoid of the score. The score at which the odds are even is its level.
Each level and slope on a grid is weighed by how well it explains the evidence:

- Where all events are listed, each candidate is right or wrong with that probability.
- Elsewhere, a marked example is a random one of all events. So it falls on a candidate in
  proportion to that candidate's probability. A level that is too high leaves examples below it,
  and one that is too low spreads the probability over more candidates than it must.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, softmax

from ...datasets.overlap import overlaps, volumes
from ...metrics.matching import is_listed
from ...reference.types import Floats, Ints
from ..candidates import Candidates
from ..detect.calibrate import Calibration
from ..detect.suppress import RUNNER_UP, SAME_PLACE, compete
from .corpus import Corpus
from .files import sampling_weights, seconds_unread
from .marks import neighbourhoods

LEAST_THRESHOLD = RUNNER_UP + 0.05
# The prior puts a level 40% of the way from the background's −1 up to the best candidates.
_USUAL_HEIGHT, _LEVEL_DEVIATION, _USUAL_SLOPE = 0.4, 0.2, 16
_ODD = 0.1  # the share of examples that are so faint or so odd that they say nothing of the level
_SCORES = np.linspace(-1.5, 1.5, 301)
# A level below −0.7 would lie within the background, and report a good part of it.
_LEVELS, _SLOPES = np.linspace(-0.7, 0.6, 66), np.geomspace(2, 32, 17)
_LOG_ODDS = _SLOPES[:, None, None] * (_SCORES - _LEVELS[:, None])  # (slopes, levels, scores)
_PROVISIONAL_SLOPE = 3.0  # before calibration; it lets only likely candidates beat others


class Evidence(NamedTuple):
    """The scores of one label's candidates and events. An event that was not found scores −∞."""

    right: Floats  # candidates that hit an event, where all events are listed
    wrong: Floats  # candidates that hit none there, or that a person has rejected
    unlisted: Floats  # the other candidates, which lie where not all events are listed
    listed_events: Floats
    examples: Floats  # the events that are marked where not all are listed
    places: float  # how many events the searched files have room for
    weights: Floats | float = 1.0  # how many each of `unlisted` stands for, if excerpts were read

    @property
    def log_ranks(self) -> Floats:
        """For each event, log(1 + r), where r is the scaled count of other candidates above it."""
        events = np.append(self.listed_events, self.examples)
        others = -np.append(self.wrong, self.unlisted)
        weights = np.append(np.ones(len(self.wrong)), self.weights * np.ones(len(self.unlisted)))
        order = np.argsort(others)
        ahead = np.append(0, weights[order].cumsum())[np.searchsorted(others[order], -events)]
        outranking = np.where(events > -np.inf, ahead, self.places)
        # Unlabelled events outrank an example too, so ranks up to their usual number tell little.
        unlabelled = self.places / 50 if len(self.examples) else 0
        return np.asarray(np.log1p(outranking / max(len(events), unlabelled, 1)))


def gather_evidence(
    corpus: Corpus, held_out: list[Candidates], files: Ints, iou: float
) -> list[Evidence]:
    """Judge the candidates of these files, for each label. One is right if it reaches `iou`."""
    by_file = [_judge_file(corpus, file, held_out[file], iou) for file in files.tolist()]
    volume = sum(volumes(corpus.read[file]).sum() for file in files)
    if unread := sum(map(seconds_unread, corpus.recordings)):
        volume += unread / corpus.encoder.cells.seconds
    evidence = []
    for label, sizes in enumerate(corpus.event_sizes):
        parts = [by_label[label] for by_label in by_file]
        scores = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        places = float(volume / np.median(sizes.prod(axis=1)))
        evidence.append(Evidence(**scores, places=places))
    return evidence


def _judge_file(
    corpus: Corpus, file: int, found: Candidates, iou: float
) -> list[dict[str, Floats]]:
    """Return for each label what one file adds to the fields of its `Evidence`."""
    recording, grid, marks = corpus.recordings[file], corpus.grids[file], corpus.marks[file]
    found = winners(corpus, found)
    found = found.take(marks.unsure.overlap(found.windows, found.labels) < iou)
    # A label's only example was learned by every detector, so finding it proves nothing.
    is_held_out = corpus.can_hold_out(file, *marks.events)
    events, learned = marks.events.take(is_held_out), marks.events.take(~is_held_out)
    found = found.take(learned.overlap(found.windows, found.labels) == 0)
    by_label = []
    for number, label in enumerate(corpus.labels):
        own, marked = found.take(found.labels == number), events.windows[events.labels == number]
        misses = marks.events.overlap(own.windows, own.labels) < iou
        is_rejected = marks.rejected.overlap(own.windows, own.labels) >= iou
        is_known = is_listed(recording, label, grid.from_cells(own.windows))
        is_wrong = (is_known | is_rejected) & misses
        best = _best_scores(marked, own)
        is_listed_event = is_listed(recording, label, grid.from_cells(marked))
        by_label.append(
            {
                "right": own.scores[is_known & ~is_wrong],
                "wrong": own.scores[is_wrong],
                "unlisted": own.scores[~is_known & ~is_wrong],
                "weights": sampling_weights(recording, grid, own.windows)[~is_known & ~is_wrong],
                "listed_events": best[is_listed_event],
                "examples": best[~is_listed_event],
            }
        )
    return by_label


def _best_scores(events: Floats, found: Candidates) -> Floats:
    """Return for each event the best score of a candidate that overlaps it, even loosely."""
    best = np.full(len(events), -np.inf)
    for rows, is_near in neighbourhoods(events, found.windows):
        is_hit = overlaps(events[rows], found.windows[is_near]) >= SAME_PLACE
        best[rows] = np.where(is_hit, found.scores[is_near], -np.inf).max(axis=1, initial=-np.inf)
    return best


def as_predicted(found: Candidates, calibration: Calibration, exclusive: bool) -> Candidates:
    """Give a whole file's candidates the probabilities that `predict` would give them."""
    calibrated = found._replace(scores=calibration.apply(found.scores, found.labels))
    return compete(calibrated, found.scores) if exclusive else calibrated


def winners(corpus: Corpus, found: Candidates) -> Candidates:
    """Drop the candidates that lose their place to another label, if labels compete."""
    provisional = Calibration(_PROVISIONAL_SLOPE, np.zeros(len(corpus.labels)))
    after = as_predicted(found, provisional, corpus.is_exclusive).scores
    return found.take(after == provisional.apply(found.scores, found.labels))


def calibrate(evidence: Sequence[Evidence]) -> Calibration:
    """Return the posterior mean of each label's level, and of the slope that they share."""
    fits = np.array([_log_likelihood(each) for each in evidence])  # (C, slopes, levels)
    usual = np.array([_usual_level(each) for each in evidence])[:, None, None]
    fits -= ((_LEVELS - usual) / _LEVEL_DEVIATION) ** 2 / 2
    by_slope = np.logaddexp.reduce(fits, axis=2).sum(axis=0)
    chances = softmax(by_slope - (np.log(_SLOPES / _USUAL_SLOPE) / 0.4) ** 2 / 2)
    slope, levels = float(chances @ _SLOPES), softmax(fits, axis=2) @ _LEVELS @ chances
    return Calibration(slope, -slope * levels)


def _usual_level(evidence: Evidence) -> float:
    """Return the prior's mean level, which is lower when the best candidates score low."""
    best = np.sort(np.append(evidence.right, evidence.unlisted))[-5:]
    top = best.mean() if len(best) else 1.0
    return float(_USUAL_HEIGHT * (top + 1) - 1)


def _log_likelihood(evidence: Evidence) -> Floats:
    """Return the log-likelihood (slopes, levels) of one label's evidence."""
    right, wrong = _histogram(evidence.right), _histogram(evidence.wrong)
    unlisted = _histogram(evidence.unlisted, evidence.weights)
    total = log_expit(_LOG_ODDS) @ right + log_expit(-_LOG_ODDS) @ wrong
    chances = expit(_LOG_ODDS)
    chances /= (chances @ unlisted)[..., None] + 1e-9
    examples = evidence.examples[evidence.examples > -np.inf]
    chances = (1 - _ODD) * chances + _ODD / evidence.places
    return np.asarray(total + np.log(chances) @ _histogram(examples))


def _histogram(scores: Floats, weights: Floats | float = 1.0) -> Floats:
    """Count the scores that are nearest to each of _SCORES."""
    nearest = np.searchsorted((_SCORES[1:] + _SCORES[:-1]) / 2, scores)
    return np.bincount(nearest, np.broadcast_to(weights, len(scores)), len(_SCORES)).astype(float)


def choose_threshold(by_view: Sequence[tuple[Sequence[Evidence], Calibration]]) -> float:
    """Return the threshold with the best F1, which for true probabilities is half that F1.

    A candidate whose truth is unknown counts as a hit with its probability.
    """
    rows, listed_events = [], 0
    for evidence, calibration in by_view:
        for label, each in enumerate(evidence):
            scores = each.right, each.wrong, each.unlisted
            right, wrong, unlisted = (calibration.apply(x, np.array(label)) for x in scores)
            for columns in (right, 1, 1), (wrong, 0, 1), (unlisted, unlisted, each.weights):
                rows.append(np.column_stack(np.broadcast_arrays(*columns)))
            listed_events += len(each.listed_events)
    probabilities, hits, weights = np.vstack(rows).T
    if not len(probabilities):
        return 0.5
    order = np.argsort(-probabilities, kind="stable")
    found, reported = np.cumsum((hits * weights)[order]), np.cumsum(weights[order])
    best_f1 = np.max(2 * found / (reported + max(listed_events, found[-1])))
    return round(max(float(best_f1) / 2, LEAST_THRESHOLD), 2)
