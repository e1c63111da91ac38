"""The times that a player shows, from stamps that may be missing, start late, or jump."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..reference.types import Floats
from .video_packets import Packets

REORDER = 16  # frames by which a codec may decode ahead

_USUAL_REORDER = 4
_LONGEST_PAUSE = 10  # seconds, after which FFmpeg too takes a broadcast clock to have been reset
_LONGEST_DROPOUT = 600  # seconds
_MOST_STRAYS = 3  # stamps in a row that damage may have changed
# Seconds by which sound is ahead for no reason but the encoder's warm-up, or the order of sending.
_WARM_UP = 0.15
_INTERLEAVE = 0.5


class Timeline(NamedTuple):
    stamps: Floats  # for each packet, in ticks on one clock
    period: float  # the usual ticks between frames
    leaps: list[tuple[int, float]]  # where a jump forward was closed: the packet, and the ticks


def one_clock(packets: Packets, second: float, period: float, broadcast: bool) -> Timeline:
    """`second` and the stated `period` are in ticks. A `broadcast` format may reset its clock."""
    decoded = packets.dts if np.isfinite(packets.dts).any() else packets.pts
    known = np.flatnonzero(np.isfinite(decoded))
    steps = np.diff(decoded[known]) / np.diff(known)
    period = float(np.median(steps[steps > 0])) if (steps > 0).any() else period
    decoded = _filled(decoded, period)
    # Frames leave the decoder in the order of showing, so stamps in the other order will do.
    stamps = (packets.pts if np.isfinite(packets.pts).all() else decoded).copy()
    far = max(second, 2 * REORDER * period)
    absurd = max(far, second * (_LONGEST_PAUSE if broadcast else _LONGEST_DROPOUT))
    _mend_strays(decoded, stamps, period, far, absurd)

    steps = np.diff(decoded, prepend=decoded[0])
    joins = (steps < -far) | (broadcast & packets.key & (steps < 0))
    if broadcast:
        longest = second * np.where(packets.key, _LONGEST_PAUSE, _LONGEST_DROPOUT)
        # Where the file has room for the missing frames, they were there, and took their time.
        has_room = packets.skipped > steps / period * _bytes_per_frame(packets) / 4
        joins |= (steps > np.maximum(longest, far)) & ~has_room
    leaps = []
    for n, following in pairwise([*np.flatnonzero(joins).tolist(), len(stamps)]):
        jump = stamps[n:following].min() - stamps[max(n - REORDER, 0) : n].max() - period
        stamps[n:] -= jump
        if steps[n] > 0:
            leaps.append((n, float(jump)))
    return Timeline(stamps, period, leaps)


def lead_in(
    packets: Packets, second: float, period: float, sound: float | None, edited: bool
) -> float:
    """The ticks that a player counts before the first frame, which may not be decodable.

    `sound` is the stamp at which the sound starts. An `edited` file has a clock that starts at 0.
    """
    stamps = np.where(np.isnan(packets.pts), packets.dts, packets.pts)[~packets.hidden]
    first = np.fmin.reduce(stamps[:REORDER])
    starts = [] if sound is None or first - sound > _LONGEST_DROPOUT * second else [sound]
    # A silent trim leaves a blank up to its first keyframe. A longer blank is a clock's offset.
    keys = stamps[packets.key[~packets.hidden]]
    if edited and first < np.diff(keys, append=stamps.max()).max(initial=0):
        starts = [0]
    start = min(starts, default=first)
    slack = second * (_WARM_UP if packets.key[0] else _INTERLEAVE)
    delay = 0 if packets.hidden[0] else np.nan_to_num(first - packets.dts[0])
    slack += np.clip(delay, 0, _USUAL_REORDER * period)
    return float(first - start) if first - start > slack else 0.0


def _filled(stamps: Floats, period: float) -> Floats:
    """A missing stamp follows from the last one that is known."""
    numbers, known = np.arange(len(stamps)), np.isfinite(stamps)
    last = np.maximum.accumulate(np.where(known, numbers, known.argmax()))
    return np.asarray(np.nan_to_num(stamps[last]) + period * (numbers - last))


def _mend_strays(decoded: Floats, stamps: Floats, period: float, far: float, absurd: float) -> None:
    """In place. A clock that jumps and at once comes back has not jumped."""
    np.copyto(stamps, decoded, where=abs(stamps - decoded) > absurd)
    for n in np.flatnonzero(abs(np.diff(decoded)) > far) + 1:
        ahead = decoded[n : n + _MOST_STRAYS + 1] - decoded[n - 1]
        strays = int(((ahead > 0) & (ahead <= far)).argmax())
        if len(ahead) <= _MOST_STRAYS and abs(ahead).min() > absurd:  # nothing is left to come back
            strays = len(ahead)
        for clock in (decoded, stamps):
            clock[n : n + strays] = clock[n - 1] + period * np.arange(1, strays + 1)


def _bytes_per_frame(packets: Packets) -> float:
    span = np.fmax.reduce(packets.position) - packets.skipped.max()
    return float(span / len(packets.position))
