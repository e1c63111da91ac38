"""The recipe of Oneata et al., section 5.1, for `preset="oneata"`.

Its detector is the approximate score alone, in time, with zero-overlap suppression.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import fast
from ..features import Extractor, Trajectories
from ..features.base import Example
from ..features.trajectory_settings import INRIA
from ..media.base import Media
from ..reference.types import Floats, Ints
from ..runtime.errors import InputError
from .candidates import Candidates, thin
from .detect.propose import approximate_vectors
from .encoder import CellTable, Reach
from .grid import CellSize, sizes
from .limits import Limits

COMPONENTS, DIMENSIONS, IOU = 128, 64, 0.2
_CELL, _WINDOWS = 5, (20, 180)  # frames


def trajectories(media: Sequence[Media]) -> Trajectories:
    """Return INRIA's settings for MBH trajectories, at the videos' usual size."""
    side = max(int(np.median([min(each.size) for each in media])), INRIA.patch)
    return replace(INRIA, short_side=side, channels=("mbh",), enlarge=True)


def cells(extractor: Extractor, media: Sequence[Media], examples: Sequence[Example]) -> CellSize:
    """Return the paper's cell size. Refuse a label whose events fit none of its windows."""
    rate, events = extractor.counted_frame_rate(media), [event for _, event in examples]
    frames = rate * sizes(np.array([event.window for event in events]))[:, 0]
    fits = (_WINDOWS[0] * IOU <= frames) & (frames <= _WINDOWS[1] / IOU)
    if unfit := {e.label for e in events} - {e.label for e in itertools.compress(events, fits)}:
        raise InputError(
            f"label {min(unfit)!r}: its events are far from the preset's windows of "
            f"{_WINDOWS[0]} to {_WINDOWS[1]} frames; leave out --preset"
        )
    return CellSize("t", _CELL / rate)


def limits(labels: int) -> Limits:
    return Limits.in_time(np.tile(_WINDOWS, (labels, 1)) // _CELL)


@dataclass(frozen=True)
class OneStage:
    limits: Limits
    w: Floats  # (C, K + 1, 2d + 1)
    bias: Floats  # (C,)
    size_power: float

    def reach(self, largest: Ints) -> Reach:
        return Reach.without_context(largest)

    def search(self, table: CellTable) -> Candidates:
        """Return for each label the windows with descriptors that overlap no better one."""
        rows = table.rows_under(self.limits.largest)
        mass, sqnorm, *scores = table.cell_columns(rows, self.w)[1:, 0, 0].swapaxes(0, 1)
        occupied_before, found = np.append(0, np.cumsum(mass[:, :-1].any(axis=1))), []
        smallest, largest, _ = self.limits.within(table.shape)
        for c in np.flatnonzero(np.isfinite(self.bias) & (smallest[:, 0] <= len(rows))):
            start, stop, values = fast.search(
                mass,
                scores[c],
                sqnorm,
                min_size=smallest[c],
                max_size=largest[c],
                top=None,
                bias=self.bias[c],
                size_power=self.size_power,
            )
            windows, labels = np.hstack([start, stop]) + rows.start, np.full(len(values), c)
            kept = (occupied_before[stop] > occupied_before[start])[:, 0] & table.holds(windows)
            found.append(Candidates(windows, labels, values / self._unit[c]).take(kept))
        return Candidates.join(found, 1)

    def separate(self, found: Candidates) -> Candidates:
        return thin(found, 0.0)

    def score(self, table: CellTable, windows: Ints) -> Floats:
        f = approximate_vectors(table, windows) @ self.w.reshape(len(self.w), -1).T
        scores: Floats = (f + self.bias) * sizes(windows) ** self.size_power / self._unit
        return scores

    @property
    def _unit(self) -> Floats:
        """The divisor of each label's scores, which lets one threshold suit all labels."""
        middling: Floats = np.sqrt(self.limits.smallest * self.limits.largest)[:, 0]
        return middling**self.size_power
