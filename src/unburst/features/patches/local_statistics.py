"""Steps, each with statistics of the steps around it, as they arrive."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...reference.types import Floats, Ints
from .stacking import Frames

STATISTICS = 8
MOST_REACH = 1024  # steps
SPREADS = [5, 6, 7]  # the statistics that cannot be negative


def reach_for(steps: int) -> int:
    """How far to look each way, for patches of so many steps: a power of two, near two patches."""
    return int(np.clip(2 ** (round(np.log2(max(steps, 1))) + 1), 8, MOST_REACH))


def in_context(steps: Iterable[Frames], reach: int) -> Iterator[Frames]:
    """Their values have `reach` more rows at each end, or are none. Rows at a gap are repeated."""
    times: Floats = np.empty(0)
    held: list[Floats] = []
    for each in steps:
        before = held or [each.values[:1].repeat(reach, axis=0)]
        values, times = np.vstack([*before, each.values]), np.append(times, each.times)
        if each.before_gap:
            values = np.vstack([values, values[-1:].repeat(reach, axis=0)])
        count = max(len(values) - 2 * reach, 0)
        reached = times[count] if count < len(times) else each.reached
        yield Frames(times[:count], values if count else values[:0], reached, each.before_gap)
        times, held = times[count:], [values[count:]] if count < len(times) else []


def statistics(values: Floats, reach: int, rows: Ints | slice = slice(None)) -> Floats:
    """(T, STATISTICS, C) float32 of the steps of `in_context`, or of some `rows` of them.

    They are the value; its means nearby and all around, their difference and the slope; its
    deviations nearby and all around; and its change from step to step. Sums are made by doubling,
    so they do not depend on where a chunk began.
    """
    count, near = max(len(values) - 2 * reach, 0), reach // 2

    def at(x: Floats, offset: int) -> Floats:
        return x[reach + offset :][:count][rows]

    mean, variance = _doubled(values, np.zeros_like(values), 1, near)
    wide_mean, wide_variance = _doubled(mean, variance, near, 2 * reach)
    change, span = np.abs(np.diff(values, axis=0)), 1
    while span < near:
        change, span = (change[:-span] + change[span:]) / 2, 2 * span
    found = [at(values, 0), at(mean, -near // 2), at(wide_mean, -reach)]
    found += [found[1] - found[2], at(mean, 1) - at(mean, -near)]
    found += [np.sqrt(at(variance, -near // 2)), np.sqrt(at(wide_variance, -reach))]
    stacked = np.stack([*found, at(change, -near // 2)], axis=1)
    return stacked.clip(-1e30, 1e30).astype(np.float32)


def _doubled(mean: Floats, variance: Floats, span: int, wanted: int) -> tuple[Floats, Floats]:
    """From those of the `span` rows that begin at each row, those of `wanted` rows."""
    while span < wanted:
        apart = (mean[span:] - mean[:-span]) / 2
        mean, variance = mean[:-span] + apart, (variance[:-span] + variance[span:]) / 2 + apart**2
        span *= 2
    return mean, variance
