"""What the annotations say of the candidates that held-out detectors found."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ...datasets.overlap import overlaps, volumes
from ...fast.threads import pieces
from ...metrics.matching import is_checked, is_listed
from ...reference.types import Floats, Ints
from ..candidates import Candidates
from ..detect.suppress import SAME_PLACE, compete
from .corpus import Corpus
from .knowledge import Windows


class Evidence(NamedTuple):
    """Scores of one label's candidates and events. An event that was not found scores −∞."""

    right: Floats  # candidates that hit an event, where all events are listed
    wrong: Floats  # those that miss there, or that were rejected
    unlisted: Floats  # all that lie elsewhere, but for the rejected
    listed_events: Floats
    examples: Floats  # the events that are marked elsewhere
    places: float  # how many events the searched files have room for
    # Those of `unlisted` that are no example stand for so many more, which were left unread.
    unmarked: Floats = np.empty(0)
    unread: float = 0.0

    @property
    def log_ranks(self) -> Floats:
        """For each event, by the candidates that score more and are not known to be events."""
        events = np.append(self.listed_events, self.examples)
        others = np.sort(-np.append(self.wrong, self.unlisted))
        outranking = np.where(events > -np.inf, np.searchsorted(others, -events), self.places)
        # Unlabelled events outrank an example too, so ranks up to their usual number tell little.
        unlabelled = self.places / 50 if len(self.examples) else 0
        return np.asarray(np.log1p(outranking / max(len(events), unlabelled, 1)))


def gather(
    corpus: Corpus, held_out: list[Candidates], searched: Ints, iou: float
) -> list[Evidence]:
    """For each label. A candidate is right if it overlaps an event by `iou`."""
    by_file = [_of_file(corpus, n, held_out[n], iou) for n in searched.tolist()]
    unread = 1 / min(its.read_share for its in corpus.recordings) - 1
    volume = (1 + unread) * sum(volumes(corpus.read[n]).sum() for n in searched)
    evidence = []
    for by_label, sizes in zip(zip(*by_file, strict=True), corpus.sizes_by_label, strict=True):
        right, wrong, unlisted, listed, examples, unmarked = map(
            np.concatenate, zip(*by_label, strict=True)
        )
        places = float(volume / np.median(sizes.prod(axis=1)))
        evidence.append(
            Evidence(right, wrong, unlisted, listed, examples, places, unmarked, unread)
        )
    return evidence


def winners(corpus: Corpus, found: Candidates) -> Candidates:
    """Where labels compete, without those that lose their place to another label."""
    if not corpus.is_exclusive:
        return found
    # Any rising function will do, as long as it lets only likely candidates beat others.
    ranked = found._replace(scores=expit(3 * found.scores))
    return found.take(compete(ranked, ranked.scores).scores == ranked.scores)


def is_answered(corpus: Corpus, source: int, found: Candidates) -> NDArray[np.bool_]:
    """Whether the annotations tell if each candidate is right."""
    windows, answered = corpus.grids[source].from_cells(found.windows), found.labels < 0
    for label in np.unique(found.labels):
        own = found.labels == label
        answered[own] = is_checked(corpus.recordings[source], corpus.labels[label], windows[own])
    return answered


def _of_file(corpus: Corpus, source: int, found: Candidates, iou: float) -> list[list[Floats]]:
    recording, grid, known = (
        corpus.recordings[source],
        corpus.grids[source],
        corpus.knowledge[source],
    )
    found = winners(corpus, found)
    found = found.take(known.unsure.overlap(found.windows, found.labels) < iou)
    # A label's only example was learned by every detector, so its own place says nothing.
    is_held_out = corpus.is_held_out(source, *known.events)
    events, learned = known.events.take(is_held_out), known.events.take(~is_held_out)
    found = found.take(learned.overlap(found.windows, found.labels) == 0)
    overlap = known.events.overlap(found.windows, found.labels)
    is_rejected = known.rejected.overlap(found.windows, found.labels) >= iou
    by_label = []
    for number, label in enumerate(corpus.labels):
        own, marked = found.labels == number, events.take(events.labels == number)
        listed = own & is_listed(recording, label, grid.from_cells(found.windows))
        wrong = (listed | (own & is_rejected)) & (overlap < iou)
        best = _best_scores(marked, found.take(own))
        is_listed_event = is_listed(recording, label, grid.from_cells(marked.windows))
        candidates = [
            found.scores[rows] for rows in (listed & ~wrong, wrong, own & ~listed & ~wrong)
        ]
        unmarked = found.scores[own & ~listed & ~wrong & (overlap < iou)]
        by_label.append([*candidates, best[is_listed_event], best[~is_listed_event], unmarked])
    return by_label


def _best_scores(events: Windows, found: Candidates) -> Floats:
    """Of the candidates in each event's place. Its ends may be marked loosely."""
    best, axes = np.full(len(events.labels), -np.inf), found.windows.shape[1] // 2
    order = np.argsort(events.windows[:, 0])
    for rows in (order[piece] for piece in pieces(len(order), 64)):
        low, high = events.windows[rows[0], 0], events.windows[rows, axes].max()
        near = found.take((found.windows[:, 0] < high) & (found.windows[:, axes] > low))
        is_hit = overlaps(events.windows[rows], near.windows) >= SAME_PLACE
        best[rows] = np.where(is_hit, near.scores, -np.inf).max(axis=1, initial=-np.inf)
    return best
