"""Each channel's usual range, by which another unit or a dead sensor is noticed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...media.blocks import Blocks
from ...media.levels import BLOCK_ROWS, LevelTally, levels_of
from ...media.sequence import Sequence, listed
from ...reference.types import Floats
from .stacking import Frames

_BLOCKS_IN_A_WINDOW = 64  # that are judged together
_FLAT_BLOCKS = 6  # and a third of all, show a sensor that died on the way
_FAR = 3  # times: a tenfold change of unit must stand out, and another person's vigour must not
_CHANNELS_PER_CHANCE = 50  # among this many, one may be far by chance


class Ranges(NamedTuple):
    """(C,) each, from the levels of short blocks of rows."""

    low: Floats
    high: Floats
    quiet: Floats  # the spread of a usual file's calmer blocks
    least_spread: Floats
    least_size: Floats  # of the absolute values

    @property
    def size(self) -> Floats:
        size: Floats = np.maximum(np.abs(self.low), np.abs(self.high))
        return size

    @property
    def tolerance(self) -> Floats:
        """Beyond the range. It is never small against the values, which may drift."""
        tolerance: Floats = np.maximum(self.high - self.low, self.size / 2)
        return tolerance


def learn_ranges(
    media: list[Sequence], channels: tuple[str, ...], are_clips: bool
) -> Ranges | None:
    """From measured media with these channels. Those far from the others are told and left out."""
    tallies = {each: each.levels for each in media if each.levels and len(each.levels.sample)}
    if not tallies:
        return None
    columns = {each: _columns(each.channels, channels) for each in tallies}
    own = np.array([_own_ranges(tally)[:, columns[each]] for each, tally in tallies.items()])
    # Clips differ by their class, so one stands out only if it is nearly alone, and farther.
    odd = (len(own) > 3) + len(own) // 100 if are_clips else (len(own) + 1) // 3
    others, usual = _without_extremes(own, odd), np.ones(len(own), bool)
    more = are_clips * others.tolerance / 2
    others = others._replace(low=others.low - more, high=others.high + more)
    for n, (each, tally) in enumerate(tallies.items()):
        if odd and (faults := _faults(tally.sample[..., columns[each]], others, channels)):
            each.tell("range", f"unlike the other training files: {faults}")
            usual[n] = False
    own = own[usual] if usual.any() else own
    # One file's fill values or frozen stretch must not decide.
    widest, most = _without_extremes(own, 0), _without_extremes(own, int(len(own) > 2))
    return most._replace(
        low=np.maximum(widest.low, most.low - _FAR * most.tolerance),
        high=np.minimum(widest.high, most.high + _FAR * most.tolerance),
    )


def watched(
    frames: Iterable[Frames], media: Sequence, channels: tuple[str, ...], ranges: Ranges
) -> Iterator[Frames]:
    """The same frames. The first window of them that is far from the ranges is told."""
    blocks, windows, judged = Blocks(BLOCK_ROWS), Blocks(_BLOCKS_IN_A_WINDOW), 0

    def judge(window: Floats) -> None:
        if "range" not in media.told and (faults := _faults(window, ranges, channels)):
            media.tell("range", f"unlike the training data, so results may be wrong: {faults}")

    for each in frames:
        if len(whole := blocks.push(each.values)):
            for window in windows.push(levels_of(whole)):
                judge(window)
                judged += 1
        yield each
    if windows.waiting > bool(judged) * _BLOCKS_IN_A_WINDOW // 4:
        judge(windows.rest()[0])
    elif blocks.waiting and not judged:
        judge(levels_of(blocks.rest()))


def _columns(present: tuple[str, ...], channels: tuple[str, ...]) -> list[int]:
    return list(range(len(present))) if present == channels else [*map(present.index, channels)]


def _own_ranges(tally: LevelTally) -> Floats:
    """The five rows of Ranges, for one file."""
    spread, size = tally.sample[:, 2], np.abs(tally.sample[:, :2]).max(axis=1)
    least = np.quantile([spread, size], 0.02, axis=1, method="lower")
    return np.array([tally.low, tally.high, np.quantile(spread, 0.25, axis=0), *least])


def _without_extremes(own: Floats, count: int) -> Ranges:
    """What spans all files (files, 5, C) but this many at each extreme."""
    low, high, quiet, spread, size = np.sort(own, axis=0).transpose(1, 0, 2)
    return Ranges(low[count], high[-1 - count], np.median(quiet, 0), spread[count], size[count])


def _faults(levels: Floats, usual: Ranges, channels: tuple[str, ...]) -> str:
    """What is wrong with these blocks, if anything.

    Another unit also scales the calm blocks and the noise, while rest and vigour do not.
    """
    low, high, spread = levels.transpose(1, 0, 2)
    outside = (low < usual.low - usual.tolerance) | (high > usual.high + usual.tolerance)
    count, quiet = outside.sum(axis=0), np.quantile(spread, 0.25, axis=0)
    size = np.abs(levels[:, :2]).max(axis=(0, 1))
    often, mostly = count > max(len(levels) / 20, 1), count > len(levels) / 2
    large = mostly | (often & (quiet > _FAR * usual.quiet))
    flat = (spread == 0).sum(axis=0)
    dead = (flat >= min(len(levels), max(len(levels) / 3, _FLAT_BLOCKS))) & (usual.least_spread > 0)
    shrunk = size < usual.size / _FAR
    # A new posture takes gravity from one axis, but gives it to another.
    least_size = usual.least_size / (_FAR if shrunk.all() else _FAR**4)
    small = (shrunk & (quiet < usual.least_spread / _FAR)) | (size < least_size)
    if (large | small | dead).sum() <= len(channels) // _CHANNELS_PER_CHANCE:
        return ""
    found = {
        "far outside the usual range": large & ~dead,
        "far smaller than usual": small & ~dead & ~large,
        "constant or missing": dead,
    }
    told = [f"{what} in {listed(channels, mask)}" for what, mask in found.items() if mask.any()]
    return f"values are {', and '.join(told)}; check the units and the sensor"
