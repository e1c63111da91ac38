"""A trained model: a view for each group of labels, and their detections as one list."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..datasets.annotations import Axes, Found
from ..features import Extractor
from ..runtime.errors import warn
from .view import Settled, View

# A count is implausible if it differs by this factor, and by this number, from what the training
# files predict.
_TIMES_OFF, _LEAST_OFF = 20, 30


@dataclass(frozen=True)
class Model:
    views: tuple[View, ...]
    threshold: float

    @property
    def extractor(self) -> Extractor:
        """The first view's extractor. All views open their input in the same way."""
        return self.views[0].extractor

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(label for view in self.views for label in view.labels))

    @property
    def axes(self) -> Axes:
        return self.views[0].axes

    @property
    def is_calibrated(self) -> bool:
        """Whether its scores are probabilities, which those of format 1 are not."""
        return self.views[0].calibration is not None

    def tell_if_implausible(self, found: Iterable[Found], amount: float) -> None:
        """Warn if these detections are far too many or few for `amount` seconds or pictures."""
        counts = Counter(each.label for each in found if each.score >= self.threshold)
        for view in self.views:
            for label, rate in zip(view.labels, view.rates, strict=False):
                fewer, more = sorted([counts[label], rate * amount])
                if more > _TIMES_OFF * fewer + _LEAST_OFF:
                    warn(
                        f"{counts[label]:,} detections of {label!r}, where the training files' "
                        f"rate would give {rate * amount:,.0f}; check some with `unburst review`"
                    )


def in_order_of_time(by_view: Sequence[list[Found]]) -> list[Found]:
    """Merge the views' detections. Those of a single view keep their order."""
    if len(by_view) == 1:
        return by_view[0]
    return sorted((each for its in by_view for each in its), key=lambda each: each.window[0])


def merged(by_view: Sequence[Iterator[Settled]]) -> Iterator[list[Found]]:
    """Yield one recording's detections, each as soon as no view can find an earlier one."""
    if len(by_view) == 1:
        yield from (each.found for each in by_view[0])
        return
    waiting, reached = [list[Found]() for _ in by_view], [-math.inf] * len(by_view)
    while min(reached) < math.inf:
        last = reached.index(min(reached))
        found, reached[last] = next(by_view[last])
        waiting[last] += found
        until = min(reached)
        yield in_order_of_time([[e for e in its if e.window[0] < until] for its in waiting])
        waiting = [[each for each in its if each.window[0] >= until] for its in waiting]
