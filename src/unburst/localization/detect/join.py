"""An event that is longer than any window comes out in pieces, which are joined here.

The first stage scores short windows, the probes. Two detections are pieces of one event if every
probe from the middle of one to the middle of the other is more like both than like background.
"""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...fast.jit import kernel, kernel_input
from ...fast.window_search.label_scores import LabelScores
from ...reference.types import Floats, Ints
from ..candidates import Candidates
from ..encoder import CellTable
from ..grid import ends
from .propose import Proposer

# A piece's probes must beat the background by this much, or they could not show a pause.
_LEAST_CONTRAST = 0.5
# A probe this far below the piece's usual probe is a pause, since short pauses are blurred.
_DEEPEST_DIP = 1.5
ANY_GAP = 1e9  # cells
PROBE, _STEP = 6, 2  # cells
_TOUCHING = 2.0  # cells: a shorter pause cannot be seen


class Joining(NamedTuple):
    gaps: Floats  # (C,) cells: the most that may lie between two pieces, or 0 to join none
    background: Floats  # (C,) a high score for a window without any event
    reported: Floats  # (C,) the least score of a piece

    @classmethod
    def never(cls, labels: int) -> "Joining":
        return cls(*np.zeros((3, labels)))

    @classmethod
    def learn(
        cls,
        events: Sequence[tuple[Floats, Ints]],
        clear: Floats,
        reported: Floats,
        first: Proposer,
    ) -> "Joining":
        """Learn when to join from each file's events, and from `clear` background vectors."""
        gaps = np.full(len(reported), ANY_GAP)
        for label in range(len(gaps)):
            own = (np.sort(windows[labels == label], axis=0) for windows, labels in events)
            pauses = np.concatenate([each[1:, 0] - each[:-1, 1] for each in own])
            # A probe may miss a short pause, so such a label's pieces must lie closer than that.
            if len(pauses) and (pause := np.quantile(pauses, 0.02, method="lower")) < 2 * PROBE:
                gaps[label] = pause / 2 if pause >= _TOUCHING else 0
        scores = clear @ first.w.reshape(len(gaps), -1).T + first.bias
        return cls(gaps, np.quantile(scores, 0.9, axis=0) if len(scores) else 0 * gaps, reported)

    def probes(
        self, table: CellTable, found: Candidates, score: LabelScores, bias: Floats
    ) -> Candidates:
        """Return the core's probes that beat the background, for labels that may be joined."""
        labels = np.union1d(found.labels[self._is_piece(found)], np.flatnonzero(self.gaps > PROBE))
        if not len(labels):
            return Candidates.join([], len(table.shape))
        starts = np.arange(table.core.start + table.core.start % _STEP, table.core.stop, _STEP)
        windows = np.add.outer(starts, [0, PROBE])
        scores = (score(windows, np.ones((len(windows), len(bias)), bool)) + bias)[:, labels]
        row, label = np.nonzero(scores > self.background[labels])
        return Candidates(windows[row], labels[label], scores[row, label])

    def join(self, found: Candidates, probes: Candidates) -> tuple[Candidates, Ints, Floats]:
        """Join the pieces of long events, and return three things.

        They are the joined candidates, the index of each old candidate among them, and for each
        joined one the latest start of a piece that could still continue it.
        """
        windows, into = found.windows.astype(np.float64), np.arange(len(found.labels))
        scores, open_until = found.scores.copy(), ends(windows)[1][:, 0].copy()
        is_piece = self._is_piece(found)
        for label in np.unique(found.labels[is_piece]):
            own, its = np.flatnonzero(found.labels == label), probes.take(probes.labels == label)
            own, first, before = own[np.argsort(windows[own, 0])], 0, (-np.inf, -np.inf)
            places = np.flatnonzero(is_piece[own])
            spans = _alike(windows[own[places]], its, self.background[label])
            for place, (middle, back, reach) in zip(places.tolist(), spans.tolist(), strict=True):
                n, head, stop = own[place], own[first], windows[own[place], 1]
                if back <= before[0] and middle <= before[1] and windows[n, 0] <= open_until[head]:
                    windows[head, 1], scores[head] = stop, max(scores[head], scores[n])
                    into[own[first : place + 1]] = head
                else:
                    first, head = place, n
                before = middle, reach
                open_until[head] = min(max(reach, stop), stop + self.gaps[label])
        kept, into = np.unique(into, return_inverse=True)
        return Candidates(windows, found.labels, scores).take(kept), into, open_until[kept]

    def _is_piece(self, found: Candidates) -> NDArray[np.bool_]:
        return (found.scores >= self.reported[found.labels]) & (self.gaps[found.labels] > 0)


def _alike(pieces: Floats, probes: Candidates, background: float) -> Floats:
    """Return (n, 3): each piece's middle, and the ends of the run of similar probes around it.

    A probe is similar if it scores nearer to the piece's own probes than to the background.
    """
    places, middles = probes.windows.mean(axis=1), pieces.mean(axis=1)
    firsts, lasts = places.searchsorted(pieces[:, 0]), places.searchsorted(pieces[:, 1], "right")
    levels = np.full(len(pieces), np.inf)
    for n, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        if last > first:
            contrast = statistics.median(probes.scores[first:last].tolist()) - background
            if contrast >= _LEAST_CONTRAST:
                levels[n] = background + max(contrast / 2, contrast - _DEEPEST_DIP)
    nearest = places.searchsorted(middles - _STEP / 2)
    return _runs(places, kernel_input(probes.scores), middles, nearest, levels)


@kernel
def _runs(places: Floats, scores: Floats, middles: Floats, nearest: Ints, levels: Floats) -> Floats:
    """Return each middle, and the ends of the run of probes around it that exceed its level."""
    spans, half = np.empty((len(middles), 3)), _STEP / 2
    for n, middle in enumerate(middles):
        back = ahead = middle
        for probe in range(nearest[n], len(places)):
            if places[probe] - half > ahead:
                break
            if scores[probe] > levels[n]:
                back, ahead = min(back, places[probe] - half), places[probe] + half
        for probe in range(nearest[n] - 1, -1, -1):
            if places[probe] + half < back or scores[probe] <= levels[n]:
                break
            back = places[probe] - half
        spans[n, 0], spans[n, 1], spans[n, 2] = middle, back, ahead
    return spans
