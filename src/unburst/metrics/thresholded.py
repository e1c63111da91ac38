"""How right the detections are that reach a threshold."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf

import numpy as np
from numpy.typing import NDArray

from ..datasets.annotations import Found, Recording, is_difficult
from ..reference.types import Floats
from .checked import is_listed, listed_amount
from .classes import precision_steps
from .counts import AtThreshold, Counts, WithinTolerance
from .matching import FALSE_ALARM, HIT, IGNORED, Matcher, best_first
from .tolerance import TOLERANCE, check_tolerance, hits_within

_HOUR = 3600


def usual_iou(axes: int) -> float:
    """A box that stays in place cannot fit a moving thing closely."""
    return 0.2 if axes == 3 else 0.5


def at_threshold(
    detections: Iterable[Found],
    recordings: Sequence[Recording],
    threshold: float,
    iou: float | None = None,
    durations: Sequence[float] | None = None,
    tolerance: float | None = TOLERANCE,
) -> AtThreshold:
    """Give all candidates, so that the best threshold can be told too.

    `iou` is 0.5, or 0.2 for boxes in time. False alarms per hour need the recordings' `durations`
    in seconds. Intervals are also matched by their ends, unless `tolerance` is None.
    """
    ranked = best_first(detections)
    rows = [*ranked[:1], *(row for each in recordings for row in each.rows[:1])]
    axes = len(rows[0].window) // 2 if rows else 1
    iou = usual_iou(axes) if iou is None else iou
    matcher = Matcher(ranked, recordings, iou)
    outcomes, scores = matcher.outcomes(iou), np.array([found.score for found in ranked])
    kept = ranked[: np.count_nonzero(scores >= threshold)]
    if axes == 2:
        amounts = [1.0] * len(recordings)
    else:
        amounts = [0.0] * len(recordings) if durations is None else list(durations)
    tally = _Tally(kept, matcher.unchecked, recordings, amounts, 1 if axes == 2 else _HOUR)
    timed = None
    if axes == 1 and tolerance is not None:
        check_tolerance(tolerance)
        timed = WithinTolerance(tally.counts(tally.rematched(outcomes, tolerance)), tolerance)
    counted = outcomes != IGNORED
    levels, reported, hits = precision_steps(scores[counted], outcomes[counted] == HIT)
    f1s, best = 2 * hits / (reported + tally.events.total()), (0.0, float(threshold))
    if f1s.any():
        place = int(f1s.argmax())
        best = (
            float(f1s[place]),
            _rounded_down(levels[place], max(levels[place + 1 :], default=-inf)),
        )
    per = "picture" if axes == 2 else "hour"
    return AtThreshold(tally.counts(outcomes), float(threshold), iou, per, *best, timed)


def _rounded_down(level: float, next_level: float) -> float:
    """To the fewest decimals, from two on, that let no lower score in."""
    rounded = (float(np.floor(level * 10**n + 1e-9)) / 10**n for n in range(2, 10))
    return next((each for each in rounded if next_level < each <= level), float(level))


class _Tally:
    """Counts the outcomes of the best detections, by label."""

    def __init__(
        self,
        kept: Sequence[Found],
        unchecked: NDArray[np.bool_],
        recordings: Sequence[Recording],
        amounts: Sequence[float],
        unit: float,
    ) -> None:
        self._kept, self._unchecked, self._unit = kept, unchecked, unit
        self._files = {r.name: (r, amount) for r, amount in zip(recordings, amounts, strict=True)}
        self._ranks = defaultdict(list)
        for rank, found in enumerate(kept):
            self._ranks[found.path, found.label].append(rank)
        self.events = Counter(e.label for r in recordings for e in r.events if not is_difficult(e))

    def counts(self, outcomes: NDArray[np.int8]) -> dict[str, Counts]:
        hits, wrong, unchecked, rated = (Counter[str]() for _ in range(4))
        for (name, label), ranks in self._ranks.items():
            its = outcomes[ranks]
            hits[label] += int(np.sum(its == HIT))
            wrong[label] += int(np.sum(its == FALSE_ALARM))
            unchecked[label] += int(np.sum(self._unchecked[ranks] & (its != HIT)))
            recording, amount = self._files.get(name, (None, 0))
            if recording and listed_amount(recording, label, amount):
                listed = is_listed(recording, label, self._windows(ranks))
                rated[label] += int(np.sum(listed & (its == FALSE_ALARM)))
        counts = {}
        for label in sorted({*self.events, *hits}):
            counts[label] = Counts(self.events[label], hits[label], wrong[label], unchecked[label])
            if total := sum(listed_amount(r, label, whole) for r, whole in self._files.values()):
                rate = float(self._unit * rated[label] / total)
                counts[label] = replace(counts[label], false_alarm_rate=rate)
        return counts

    def rematched(self, outcomes: NDArray[np.int8], tolerance: float) -> NDArray[np.int8]:
        """The outcomes if ends decide, and not overlap."""
        rematched = np.where((outcomes == IGNORED) | self._unchecked, IGNORED, FALSE_ALARM)
        for (name, label), ranks in self._ranks.items():
            listed = self._files[name][0].events if name in self._files else []
            events = [e.window for e in listed if e.label == label and not is_difficult(e)]
            hits = hits_within(self._windows(ranks), np.reshape(events, (-1, 2)), tolerance)
            rematched[np.compress(hits, ranks)] = HIT
        return rematched.astype(np.int8)

    def _windows(self, ranks: list[int]) -> Floats:
        return np.array([self._kept[rank].window for rank in ranks], np.float64)
