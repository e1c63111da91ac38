"""The shapes that each label's windows may have, and all windows of those shapes."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..fast.threads import pieces
from ..reference.types import Floats, Ints

_WINDOWS_PER_BATCH = 2**16


class Limits(NamedTuple):
    """Each label's smallest and largest size in cells, and its range of width over height."""

    smallest: Ints  # (C, D)
    largest: Ints  # (C, D)
    aspect: Floats  # (C, 2) least and most

    @classmethod
    def around(cls, by_label: list[Floats]) -> "Limits":
        """Return limits a little wider than each label's sizes (n, D), ignoring outliers.

        A label with few examples gets wider limits, since they show little of its range.
        """
        loose = np.array([[1 + x.shape[1] / 2 / len(x)] for x in by_label])
        low, high = np.stack([np.quantile(x, [0.02, 0.98], axis=0) for x in by_label], axis=1)
        # A box of a cell or two has another aspect once it is rounded.
        rounded = [
            np.quantile(_aspect(np.stack([x, np.rint(x).clip(1)])), [0.02, 0.98]) for x in by_label
        ]
        ratios = np.multiply(rounded, [0.8, 1.25]) * loose ** np.array([-1, 1])
        smallest = np.floor(low / 1.1 / loose).clip(1).astype(np.int64)
        return cls(smallest, np.ceil(high * 1.2 * loose).astype(np.int64), ratios)

    @classmethod
    def in_time(cls, lengths: Ints) -> "Limits":
        """Make limits from the lengths (C, 2) of each label's shortest and longest window."""
        return cls(lengths[:, :1], lengths[:, 1:], np.ones(lengths.shape))

    @property
    def slack(self) -> int:
        """How far a window's start may move on the first axis, once it has been proposed."""
        return int(self.largest[:, 0].max()) // 2

    def of(self, labels: Ints | int | np.intp) -> "Limits":
        return Limits._make(each[labels] for each in self)

    def within(self, shape: tuple[int, ...]) -> "Limits":
        """Return the limits clipped to a grid of this shape, so that a small grid has a window."""
        smallest, largest = np.minimum(self.smallest, shape), np.minimum(self.largest, shape)
        too_small = (smallest < self.smallest).any(axis=1, keepdims=True)
        return Limits(smallest, largest, np.where(too_small, [0, np.inf], self.aspect))

    def allow(self, sizes: Ints) -> NDArray[np.bool_]:
        """Return whether each label allows each size (…, D). The two broadcast."""
        ratio, (least, most) = _aspect(sizes.clip(1)), np.moveaxis(self.aspect, -1, 0)
        allowed: NDArray[np.bool_] = (least <= ratio) & (ratio <= most)
        for a in range(sizes.shape[-1]):
            allowed &= (self.smallest[..., a] <= sizes[..., a]) & (
                sizes[..., a] <= self.largest[..., a]
            )
        return allowed


def all_windows(
    limits: Limits, shape: tuple[int, ...], core: range, spacing: float = 0.0
) -> Iterator[tuple[Ints, NDArray[np.bool_]]]:
    """Yield batches of windows (W, 2D) that start in `core`, and the labels (W, C) allowing them.

    With a `spacing`, the windows form a lattice whose steps are about that share of their size.
    """
    limits = limits.within(shape)
    lengths = [
        _lengths(limits.smallest[:, a], limits.largest[:, a], spacing) for a in range(len(shape))
    ]
    allowed = limits.allow(_shapes(lengths))
    for c in np.flatnonzero(~allowed.any(axis=tuple(range(len(shape))))):
        # The lattice has passed over this label's aspect ratios, so it gets a shape of its own.
        own = _shapes(list(map(range, limits.smallest[c], limits.largest[c] + 1)))[..., 0, :]
        for size in (fitting := own[limits.of(c).allow(own)])[len(fitting) // 2 :][:1]:
            lengths = [sorted({*its, length}) for its, length in zip(lengths, size, strict=True)]
        allowed = limits.allow(_shapes(lengths))
    spans = [core, *map(range, shape[1:])]
    by_axis = [_intervals(*each, spacing) for each in zip(spans, lengths, shape, strict=True)]
    counts, is_wanted = [its.shape[1] for its in by_axis], np.asarray(allowed.any(axis=-1))
    for batch in pieces(math.prod(counts), _WINDOWS_PER_BATCH):
        picks = np.unravel_index(np.arange(batch.start, batch.stop), counts)
        kinds = tuple(its[2][pick] for its, pick in zip(by_axis, picks, strict=True))
        if len(kept := np.flatnonzero(is_wanted[kinds])):
            picked = [
                its.take(pick[kept], axis=1) for its, pick in zip(by_axis, picks, strict=True)
            ]
            starts, stops, kinds = zip(*picked, strict=True)
            yield np.column_stack([*starts, *stops]), allowed[kinds]


def count_windows(limits: Limits, shape: tuple[int, ...], spacing: float) -> float:
    """Estimate the pairs of a window and a label that `all_windows` gives, ignoring aspect."""
    counts = np.ones(len(limits.smallest))
    for smallest, largest, cells in zip(limits.smallest.T, limits.largest.T, shape, strict=True):
        lengths = np.array(_lengths(smallest, largest, spacing))
        starts = (cells - lengths) / np.rint(spacing * lengths).clip(1) + 1
        counts *= ((smallest[:, None] <= lengths) & (lengths <= largest[:, None])) @ starts
    return float(counts.sum())


def _shapes(lengths: Sequence[Sequence[int]]) -> Ints:
    """Return every combination of one length on each axis, as (n₀, …, 1, D)."""
    return np.stack(np.meshgrid(*lengths, indexing="ij"), axis=-1)[..., None, :]


def _lengths(smallest: Ints, largest: Ints, spacing: float) -> list[int]:
    """Return the lattice's lengths. At least one lies within each label's range."""
    ranges = list(zip(smallest.tolist(), largest.tolist(), strict=True))
    lengths, last = [int(smallest.min())], int(largest.max())
    while (length := lengths[-1]) < last:
        unmet = [high for low, high in ranges if low > length]
        lengths.append(min(length + max(round(1.5 * spacing * length), 1), last, *unmet))
    return lengths


def _intervals(span: range, lengths: list[int], cells: int, spacing: float) -> Ints:
    """Return the lattice's intervals that start in `span`, sorted by their start.

    The rows (3, n) are start, stop, and the index into `lengths`. Intervals of one length are
    spread evenly from one end of the axis to the other.
    """
    starts = []
    for length in lengths:
        last = cells - length
        steps = math.ceil(last / max(round(spacing * length), 1))
        first, stop = (-(-end * steps // last) if last else end for end in (span.start, span.stop))
        starts.append(np.arange(first, min(stop, steps + 1)) * last // max(steps, 1))
    start, kind = np.concatenate(starts), np.repeat(range(len(starts)), list(map(len, starts)))
    return np.array([start, start + np.take(lengths, kind), kind])[:, start.argsort(kind="stable")]


def _aspect(sizes: Floats) -> Floats:
    return sizes[..., -2] / sizes[..., -1] if sizes.shape[-1] > 1 else np.ones(sizes.shape[:-1])
