"""Matching detections with true events, on any axes."""

import math
import numbers
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..datasets.annotations import (
    Annotation,
    Box,
    Event,
    Found,
    Recording,
    is_ambiguous,
    is_difficult,
)
from ..datasets.overlap import ROUNDING, intersections, joined, volumes
from ..datasets.overlap import overlaps as overlaps
from ..reference.types import Floats, Ints
from ..runtime.errors import InputError

AnyFound = TypeVar("AnyFound", bound=Found)

HIT, FALSE_ALARM, IGNORED = 1, 0, -1
_CHUNK = 512
_HALF = 0.5 - ROUNDING
_PAIRS_AT_A_TIME = 2**20
TOLERANCE = 0.2  # seconds
_SHARE_OF_LENGTH = 0.5


def best_first(detections: Iterable[AnyFound]) -> list[AnyFound]:
    return sorted(detections, key=lambda found: (-found.score, found.path, found.window[0]))


class Matcher:
    """Matches ranked detections with the true events of their file and label, at any IoU.

    `unchecked` marks the detections in a partly labelled file that its labels say nothing about.
    """

    def __init__(
        self, ranked: Sequence[Found], recordings: Sequence[Recording], least: float
    ) -> None:
        ranks, numbers = defaultdict(list), defaultdict(list)
        for rank, found in enumerate(ranked):
            ranks[found.path, found.label].append(rank)
        truth: list[Annotation] = []
        unsure: list[bool] = []
        labels = {label for _, label in ranks}
        for recording in recordings:
            for event in (*recording.events, *recording.unsure):
                for label in labels if is_ambiguous(event) else [event.label]:
                    numbers[recording.name, label].append(len(truth))
                truth.append(event)
            unsure += [False] * len(recording.events) + [True] * len(recording.unsure)
        found_windows, true_windows = [f.window for f in ranked], [e.window for e in truth]
        if len(set(map(len, found_windows + true_windows))) > 1:
            raise InputError(
                "the detections and the truth have different axes; give all of them times, boxes "
                "or both"
            )
        windows = np.array(found_windows, np.float64), np.array(true_windows, np.float64)
        pairs: list[tuple[Ints, Ints, Floats]] = [(np.arange(0), np.arange(0), np.empty(0))]
        crowds = np.array([isinstance(event, Box) and event.crowd for event in truth], dtype=bool)
        for key in ranks.keys() & numbers.keys():
            rows, columns = np.array(ranks[key]), np.array(numbers[key])
            pairs += _close_pairs(*windows, crowds, rows, columns, least)
        rank_of, truth_of, iou_of = map(np.concatenate, zip(*pairs, strict=True))
        order = np.lexsort((truth_of, -iou_of, crowds[truth_of], rank_of))
        self._rank, self._truth, self._iou = rank_of[order], truth_of[order], iou_of[order]
        self._difficult = np.array([is_difficult(event) for event in truth], dtype=bool)
        self._ambiguous = np.array([is_ambiguous(event) for event in truth], dtype=bool)
        self._difficult[unsure] = self._ambiguous[unsure] = True
        self._events, self.unchecked = truth, np.zeros(len(ranked), bool)
        partial = {each.name: each for each in recordings if each.partial}
        for (name, label), its in ranks.items():
            if name in partial:
                self.unchecked[its] = ~is_checked(partial[name], label, windows[0][its])

    def outcomes(
        self, iou: float, *, only_best: bool = False, ignore_difficult: bool = True
    ) -> NDArray[np.int8]:
        """Return HIT, FALSE_ALARM or IGNORED for each detection, matching the best ones first.

        Each takes the unmatched event that it overlaps most. With `only_best`, it has no second
        choice if its best event is taken or difficult. An `unchecked` one is ignored unless it
        hits.
        """
        return self._match(iou, only_best, ignore_difficult)[0]

    def found_events(self, iou: float) -> list[Annotation]:
        return [self._events[number] for number in sorted(self._match(iou, False, True)[1])]

    def _match(
        self, iou: float, only_best: bool, ignore_difficult: bool
    ) -> tuple[NDArray[np.int8], set[int]]:
        close = self._iou >= iou - ROUNDING
        if only_best:
            close &= np.diff(self._rank, prepend=-1) > 0
        ranks, truths = self._rank[close], self._truth[close]
        spared = (self._difficult if ignore_difficult else self._ambiguous)[truths]
        outcomes = np.where(self.unchecked, IGNORED, FALSE_ALARM).astype(np.int8)
        outcomes[ranks[spared]] = IGNORED
        taken, last = set(), -1
        for rank, truth in zip(ranks[~spared].tolist(), truths[~spared].tolist(), strict=True):
            if rank != last and truth not in taken:
                taken.add(truth)
                outcomes[rank], last = HIT, rank
        return outcomes, taken


def _close_pairs(
    found: Floats, truth: Floats, crowds: NDArray[np.bool_], rows: Ints, columns: Ints, least: float
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Yield the pairs of a detection and an event that overlap by `least`, with their overlap.

    As in COCO, the overlap with a crowd is the share of the detection that lies inside it.
    """
    end = found.shape[1] // 2
    # Neighbours go together, so that each chunk meets only a few of a long recording's events.
    rows = rows[np.argsort(found[rows, 0])]
    for first in range(0, len(rows), _CHUNK):
        chunk = rows[first : first + _CHUNK]
        low, high = found[chunk[0], 0], found[chunk, end].max()
        near = columns[(truth[columns, 0] < high) & (truth[columns, end] > low)]
        table = overlaps(found[chunk], truth[near])
        if (is_crowd := crowds[near]).any():
            inside = intersections(found[chunk], truth[near[is_crowd]])
            table[:, is_crowd] = inside / np.maximum(volumes(found[chunk]), ROUNDING)[:, None]
        row, column = np.nonzero((table > 0) & (table >= least - ROUNDING))
        yield chunk[row], near[column], table[row, column]


def is_checked(recording: Recording, label: str, windows: Floats) -> NDArray[np.bool_]:
    """Return for each window whether the labels decide if a detection there is right.

    They do on a rejected window, where all events are listed, and on a listed event of its label.
    """

    def of(rows: Sequence[Annotation], wanted: str) -> Floats:
        listed = [row.window for row in rows if row.label == wanted]
        return np.reshape(np.array(listed, np.float64), (-1, windows.shape[1]))

    events, rejected = of(recording.events, label), of(recording.rejected, label)
    empty, checked = of(recording.rejected, ""), is_listed(recording, label, windows)
    step = max(_PAIRS_AT_A_TIME // (len(recording.events) + len(recording.rejected) + 1), 1)
    for first in range(0, len(windows), step):
        some, its = windows[first : first + step], checked[first : first + step]
        smaller = np.minimum.outer(volumes(some), volumes(events))
        its |= (intersections(some, events) > _HALF * smaller).any(axis=1)
        its |= (overlaps(some, rejected) > _HALF).any(axis=1)
        its |= intersections(some, empty).max(axis=1, initial=0) > _HALF * volumes(some)
    return checked


def is_listed(recording: Recording, label: str, windows: Floats) -> NDArray[np.bool_]:
    """Return whether half of each window lies where all events of this label are listed."""
    if not recording.partial:
        return np.ones(len(windows), bool)
    regions = np.array([row.window for row in _complete(recording, label)], np.float64)
    if windows.shape[1] == 2:
        shared = intersections(windows, joined(regions)).sum(axis=1)
    else:
        shared = intersections(windows, regions.reshape(-1, windows.shape[1])).max(1, initial=0)
    return np.asarray(shared > _HALF * volumes(windows))


def listed_amount(recording: Recording, label: str, whole: float) -> float:
    """Return how much is labelled completely for this label: seconds, or 1 for a picture."""
    if not recording.partial:
        return whole
    spans = [
        (getattr(row, "start", -math.inf), getattr(row, "end", math.inf))
        for row in _complete(recording, label)
        if isinstance(row, Event) or row.xmax == math.inf  # part of a frame does not count
    ]
    return min(float(volumes(joined(spans)).sum()), whole)


def _complete(recording: Recording, label: str) -> list[Annotation]:
    return [row for row in recording.complete if row.label in ("", label)]


def check_tolerance(seconds: float) -> None:
    if not (isinstance(seconds, numbers.Real) and 0 <= seconds < math.inf):
        raise InputError(f"tolerance must be a number of seconds, 0 or more, got {seconds!r}")


def hits_within(found: Floats, events: Floats, tolerance: float) -> NDArray[np.bool_]:
    """Return which intervals (n, 2) hit an event (m, 2), in the matching with the most hits.

    The starts must agree to the tolerance, and the ends to that or to half the event's length.
    """
    from scipy.sparse import csr_array  # these are slow to import, and prediction needs neither
    from scipy.sparse.csgraph import maximum_bipartite_matching

    events, slack = events[np.argsort(events[:, 0])], tolerance + ROUNDING
    firsts = np.searchsorted(events[:, 0], found[:, 0] - slack)
    counts = np.searchsorted(events[:, 0], found[:, 0] + slack, "right") - firsts
    rows = np.repeat(np.arange(len(found)), counts)
    columns = np.arange(len(rows)) + (firsts + counts - counts.cumsum())[rows]
    starts, ends = events[columns].T
    allowed = np.maximum(slack, _SHARE_OF_LENGTH * (ends - starts) + ROUNDING)
    fits = np.abs(found[rows, 1] - ends) <= allowed
    places = np.array([rows[fits], columns[fits]], np.int32)  # scipy before 1.15 takes no int64
    pairs = csr_array((fits[fits], places), (len(found), len(events)))
    return np.asarray(maximum_bipartite_matching(pairs, "column") >= 0)
