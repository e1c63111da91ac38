"""Each channel's usual range, which reveals a file in another unit or with a dead sensor."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...media.blocks import Blocks
from ...media.levels import BLOCK_ROWS, LevelTally, levels_of
from ...media.sequence import Sequence, listed
from ...reference.types import Floats
from .stacking import Frames

_BLOCKS_IN_A_WINDOW = 64  # a window's blocks are judged together
_FLAT_BLOCKS = 6  # a sensor is dead if this many blocks are constant, and at least a third of all
_FAR = 3  # a tenfold change of unit exceeds this factor, and livelier motion does not
_CHANNELS_PER_CHANCE = 50  # one channel in this many may be out of range by chance
_FAULTS = "far outside the usual range", "far smaller than usual", "constant or missing"


class Ranges(NamedTuple):
    """Five numbers for each channel, taken from short blocks of the training rows."""

    low: Floats
    high: Floats
    quiet: Floats  # the deviation within a usual file's calmer blocks
    least_spread: Floats  # the deviation within the calmest blocks
    least_size: Floats  # the absolute values in the faintest blocks

    @property
    def size(self) -> Floats:
        return np.asarray(np.maximum(np.abs(self.low), np.abs(self.high)))

    @property
    def tolerance(self) -> Floats:
        """How far a value may lie outside the range. Large values get more, since they drift."""
        return np.asarray(np.maximum(self.high - self.low, self.size / 2))


def learn_ranges(
    media: list[Sequence], channels: tuple[str, ...], are_clips: bool
) -> Ranges | None:
    """Learn the channels' usual ranges. A file that is unlike the rest is reported and ignored."""
    tallies = {each: each.levels for each in media if each.levels and len(each.levels.sample)}
    if not tallies:
        return None
    columns = {each: _columns(each.channels, channels) for each in tallies}
    own = np.array([_own_ranges(tally)[:, columns[each]] for each, tally in tallies.items()])
    if are_clips:  # clips differ by class, so fewer of them may count as odd
        most_odd = len(own) // 100 + (1 if len(own) > 3 else 0)
        others = _without_extremes(own, most_odd)
        more = others.tolerance / 2
        others = others._replace(low=others.low - more, high=others.high + more)
    else:
        most_odd = (len(own) + 1) // 3
        others = _without_extremes(own, most_odd)
    is_usual = np.ones(len(own), bool)
    for n, (each, tally) in enumerate(tallies.items()):
        if most_odd and (
            faults := _faults(tally.sample[None, ..., columns[each]], others, channels)
        ):
            each.tell("range", f"unlike the other training files: {faults}")
            is_usual[n] = False
    if is_usual.any():
        own = own[is_usual]
    # The most extreme file is limited, so that its fill values cannot set the range.
    widest, most = _without_extremes(own, 0), _without_extremes(own, 1 if len(own) > 2 else 0)
    return most._replace(
        low=np.maximum(widest.low, most.low - _FAR * most.tolerance),
        high=np.minimum(widest.high, most.high + _FAR * most.tolerance),
    )


def warning_if_unusual(
    frames: Iterable[Frames], media: Sequence, channels: tuple[str, ...], ranges: Ranges
) -> Iterator[Frames]:
    """Yield the same frames, and warn at the first window of them that is far from the ranges."""
    blocks, windows, has_judged = Blocks(BLOCK_ROWS), Blocks(_BLOCKS_IN_A_WINDOW), False

    def judge(levels: Floats) -> None:
        if faults := _faults(levels, ranges, channels):
            media.tell("range", f"unlike the training data, so results may be wrong: {faults}")

    for each in frames:
        if len(complete := windows.push(levels_of(blocks.push(each.values)))):
            judge(complete)
            has_judged = True
        yield each
    # The short remainder of a long recording is too little to judge.
    if windows.waiting > (_BLOCKS_IN_A_WINDOW // 4 if has_judged else 0):
        judge(windows.rest())
    elif blocks.waiting and not has_judged:
        judge(levels_of(blocks.rest())[None])


def _columns(present: tuple[str, ...], channels: tuple[str, ...]) -> list[int]:
    if present == channels:  # as for arrays, whose channels have no names to look up
        return list(range(len(present)))
    return [present.index(name) for name in channels]


def _own_ranges(tally: LevelTally) -> Floats:
    """Return the five rows of `Ranges` for one file."""
    spread, size = tally.sample[:, 2], np.abs(tally.sample[:, :2]).max(axis=1)
    least = np.quantile([spread, size], 0.02, axis=1, method="lower")
    return np.array([tally.low, tally.high, np.quantile(spread, 0.25, axis=0), *least])


def _without_extremes(own: Floats, count: int) -> Ranges:
    """Return the ranges that span `own` (files, 5, C), without the `count` most extreme files."""
    low, high, quiet, spread, size = np.sort(own, axis=0).transpose(1, 0, 2)
    return Ranges(low[count], high[-1 - count], np.median(quiet, 0), spread[count], size[count])


def _faults(levels: Floats, usual: Ranges, channels: tuple[str, ...]) -> str:
    """Describe the faults of the first faulty window of (windows, blocks, 3, C), or return ""."""
    masks = _fault_masks(levels, usual)
    is_faulty = masks.any(axis=1).sum(axis=1) > len(channels) // _CHANNELS_PER_CHANCE
    if not is_faulty.any():
        return ""
    first = zip(_FAULTS, masks[is_faulty.argmax()], strict=True)
    told = [f"{fault} in {listed(channels, mask)}" for fault, mask in first if mask.any()]
    return f"values are {', and '.join(told)}; check the units and the sensor"


def _fault_masks(levels: Floats, usual: Ranges) -> NDArray[np.bool_]:
    """Return (windows, 3, C): whether a channel is too large, too small, or dead.

    A change of unit also scales the noise in calm blocks. More or less activity does not.
    """
    low, high, spread = levels.transpose(2, 1, 0, 3).copy()  # (blocks, windows, C) each
    blocks, quiet = len(low), np.quantile(spread, 0.25, axis=0)
    outside = (low < usual.low - usual.tolerance) | (high > usual.high + usual.tolerance)
    count = outside.sum(axis=0)
    often, mostly = count > max(blocks / 20, 1), count > blocks / 2
    large = mostly | (often & (quiet > _FAR * usual.quiet))

    size = np.maximum(-low.min(axis=0), high.max(axis=0))
    shrunk = size < usual.size / _FAR
    # A new posture takes gravity from one axis but gives it to another, so not all of them shrink.
    least_size = usual.least_size / np.where(shrunk.all(axis=1, keepdims=True), _FAR, _FAR**4)
    small = (shrunk & (quiet < usual.least_spread / _FAR)) | (size < least_size)

    flat = (spread == 0).sum(axis=0)
    dead = (flat >= min(blocks, max(blocks / 3, _FLAT_BLOCKS))) & (usual.least_spread > 0)
    return np.stack([large & ~dead, small & ~large & ~dead, dead], axis=1)
