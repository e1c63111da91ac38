"""What shows that a video has a hole, and how that is told."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..datasets.errors import warn
from ..reference.types import Floats
from .video_clock import Timeline
from .video_packets import Packets

Span: TypeAlias = tuple[float, float]

IN_A_ROW = 3  # frames that must be missing; an interlaced frame may have two packets
_NEAR = 7  # packets around a hole, among which its signs may show
_HEADERS = 1024  # bytes that a container may put between two packets
_PAGED = ("mpegts", "mpeg", "asf", "ogg")  # whose packets share pages, and so have rough positions
_PAGE = 4096
_STEADY = ("mpegts", "mpeg", "ogg")  # which seldom pause, and often lose packets without a trace
_LONG_GAP = 5  # frames
_MOST_GAPS_IF_STEADY = 0.06  # for each frame
_SPANS_NAMED = 3
_MOMENT = 0.2  # seconds


def holes(container: str, packets: Packets, timeline: Timeline, lacks_bytes: bool) -> list[Span]:
    """In ticks. Frames also pause in whole files, so a gap counts only beside a sign of damage."""
    order = np.argsort(timeline.stamps, kind="stable")
    stamps = timeline.stamps[order]
    steps = np.diff(stamps) / timeline.period
    gaps = np.flatnonzero(steps > 1.5)
    signs = packets.corrupt | _skips_bytes(container, packets, order[gaps + 1])
    is_hole = maximum_filter1d(signs, _NEAR)[order[gaps + 1]]
    if (lacks_bytes or container in _STEADY) and len(gaps) <= _MOST_GAPS_IF_STEADY * len(order):
        is_hole |= steps[gaps] > _LONG_GAP
    marked = packets.corrupt
    if container in ("mpegts", "hls"):
        # Where two whole files meet, the packet counter breaks, and marks the frames before.
        marked = marked & ~np.roll(packets.key, -1) & ~np.roll(packets.key, -2)
    spans = [(stamps[n], stamps[n + 1]) for n in gaps[is_hole]]
    return spans + [(stamp, stamp) for stamp in timeline.stamps[marked]]


def passed_over(stamps: Floats, decoded: Floats) -> Floats:
    """Those that gave no frame, IN_A_ROW or more."""
    stamps = np.sort(stamps)
    in_a_row = minimum_filter1d(~np.isin(stamps, decoded), IN_A_ROW, mode="constant")
    return np.asarray(stamps[maximum_filter1d(in_a_row, IN_A_ROW)])


def merge(spans: Iterable[Span], within: float) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + within:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def tell_damage(name: str, spans: Iterable[Span], duration: float) -> None:
    """One warning for all these spans of seconds."""
    merged, faults = merge(spans, within=1), []
    if merged and merged[-1][1] >= duration - _MOMENT:
        faults.append(f"cut short or damaged at its end, {duration:.1f} s")
        merged = merged if merged[-1][0] < duration - 2 * _MOMENT else merged[:-1]
    places = [
        f"at {start:.1f} s" if end - start < _MOMENT else f"from {start:.1f} to {end:.1f} s"
        for start, end in merged[:_SPANS_NAMED]
    ]
    if len(merged) > _SPANS_NAMED:
        places.append(f"in {len(merged)} places in all")
    if places:
        faults.insert(0, f"damaged {', '.join(places)}")
    if faults:
        warn(
            f"{name}: the video is {', and '.join(faults)}, so events may be missing; copy it "
            "again if you can"
        )


def _skips_bytes(container: str, packets: Packets, gaps: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether far more unused bytes come before each packet than do away from these gaps."""
    # These two are read by their index, and may keep other things between the frames.
    if container == "avi" or "mp4" in container:
        return np.zeros_like(packets.corrupt)
    is_near = maximum_filter1d(np.isin(np.arange(len(packets.skipped)), gaps), _NEAR)
    usual = packets.skipped[~is_near].max(initial=0)
    slack = _PAGE + packets.largest if container in _PAGED else _HEADERS
    return np.asarray(packets.skipped > 2 * usual + slack)
