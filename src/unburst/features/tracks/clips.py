"""A whole video's dense trajectories, placed in the original picture."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice, tee
from typing import TypeAlias

import cv2
import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name

from ...datasets.descriptors import Descriptors
from ...media.base import Frame
from ...media.video import Video
from ..base import part_at
from . import LEAST_SIDE, Tracking
from .camera import without_camera
from .flow import SCALE_FACTOR, flow_pyramid, frame_pyramid, scale_sizes, start_flow
from .tracking import Tracker, Tracks, find_corners

Timed: TypeAlias = tuple[float, Frame]  # a frame and its seconds

_LONGEST_STEP = 0.5  # seconds between the frames of one track, in a video with holes
# Besides the settings, these can change the last bits of a track.
LIBRARIES = [library.__version__ for library in (cv2, numba, np)], get_host_cpu_name()


def placed_tracks(
    video: Video,
    settings: Tracking,
    short_side: int,
    least_step: float,
    part: int = 0,
    part_seconds: float = 0.0,
) -> Iterator[Descriptors]:
    """Yield the tracks that end in each frame, at their middles. Part 0 begins with no rows."""
    no_rows = {name: np.empty((0, width), np.float32) for name, width in settings.widths.items()}
    if not part:
        yield Descriptors(no_rows, np.empty((0, 3)), "xyt")
    longest = max(_LONGEST_STEP, 10 / video.rate, 2 * least_step) if video.holes else np.inf

    def frames(start: float | None = None) -> Iterator[Timed]:
        if not settings.gray_by_rgb:
            return video.frames(short_side, "gray", start or 0.0)
        colored = video.frames(short_side, "bgr24", start or 0.0)
        return ((time, np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY))) for time, bgr in colored)

    def track(frames: Iterator[Timed]) -> Iterator[tuple[float, Tracks]]:
        stretches = _stretches(_thinned(frames, least_step), longest)
        return chain.from_iterable(_all_tracks(each, settings) for each in stretches)

    lead = part_seconds / max(2 * settings.restart, 1)  # half a track
    found = _restarting(track, frames, part_seconds, lead, part) if lead else track(frames())
    for time, tracks in found:
        centers = tracks.points.mean(axis=1) * (min(video.size) / short_side)
        channels = {name: tracks.channels[name] for name in settings.channels}
        positions = np.column_stack([centers, np.full(len(centers), time)])
        yield Descriptors(channels, positions, "xyt", reached=time)


def _restarting(
    track: Callable[[Iterator[Timed]], Iterator[tuple[float, Tracks]]],
    frames_from: Callable[[float], Iterator[Timed]],
    seconds: float,
    lead: float,
    part: int,
) -> Iterator[tuple[float, Tracks]]:
    """Yield the tracks from this part on, starting afresh `lead` seconds before each part.

    So no part depends on an earlier one. Frames that the next part needs too are held for it.
    """
    frames = frames_from(max((part - 1e-5) * seconds - lead, 0))

    def is_later(timed: Timed) -> bool:
        return part_at(timed[0] + lead, seconds) > part

    def noted() -> Iterator[Timed]:
        for timed in frames:
            if is_later(timed):
                held.append(timed)
            yield timed

    held = list(islice((f for f in frames if part_at(f[0] + lead, seconds) >= part), 1))
    while held:
        part = max(part, part_at(held[0][0], seconds))  # the video may have paused
        own, held = chain(held, noted()), list(filter(is_later, held))
        for time, found in track(own):
            if (its := part_at(time, seconds)) > part:
                break
            if its == part:
                yield time, found
        while not held and next(own, None):  # read on to the first frame of the next part
            pass
        part += 1


def _thinned(frames: Iterator[Timed], least_step: float) -> Iterator[Timed]:
    """Yield the frames that come at least `least_step` seconds after the last that was kept."""
    latest = -np.inf
    for time, frame in frames:
        if time - latest >= least_step:
            latest = time
            yield time, frame


def _stretches(frames: Iterator[Timed], longest_step: float) -> Iterator[Iterator[Timed]]:
    """Split the frames at each hole in the video, because a track across one is false motion."""
    start = latest = -np.inf

    def stretch_start(timed: Timed) -> float:
        nonlocal start, latest
        if timed[0] - latest > longest_step:
            start = timed[0]
        latest = timed[0]
        return start

    return (stretch for _, stretch in groupby(frames, stretch_start))


def _all_tracks(frames: Iterator[Timed], settings: Tracking) -> Iterator[tuple[float, Tracks]]:
    copies = zip(tee(frames, len(settings.skips)), settings.skips, strict=True)
    # Merging by time keeps the copies together, so that only a few frames are held.
    yield from heapq.merge(*(_tracks(*copy, settings) for copy in copies), key=lambda pair: pair[0])


def _tracks(
    frames: Iterator[Timed], skip: int, settings: Tracking
) -> Iterator[tuple[float, Tracks]]:
    first = list(islice(frames, skip + 1))
    skip = max(len(first) - 1, 1)  # a very short clip gets a smaller skip
    frames = islice(chain(first, frames), 0, None, skip)
    # A still point drifts as a random walk, whose spread grows with the root of the time.
    settings = replace(settings, least_spread=settings.least_spread * skip**0.5)
    # A clip that is shorter than a track gets tracks of its own length.
    opening = list(islice(frames, settings.steps + 1))
    return dense_trajectories(chain(opening, frames), settings, max(len(opening) - 1, 1))


def dense_trajectories(
    frames: Iterable[Timed], settings: Tracking, steps: int
) -> Iterator[tuple[float, Tracks]]:
    """Yield for each frame after the first (middle time, the tracks that end in that frame)."""
    frames = iter(frames)
    time, previous = next(frames, (0.0, np.zeros((0, 0), np.uint8)))
    if min(previous.shape) < max(settings.patch, LEAST_SIDE):
        return
    times = deque([time], maxlen=steps + 1)
    sizes = scale_sizes(previous, settings.patch)
    trackers = [Tracker(size, SCALE_FACTOR**n, settings, steps) for n, size in enumerate(sizes)]
    optical_flow = start_flow(settings.flow, previous, sizes)
    for time, frame in frames:
        times.append(time)
        pictures = frame_pyramid(previous, sizes)
        corners = [find_corners(picture) for picture in pictures]
        flows = own_flows = optical_flow.to(frame)
        if settings.stabilize:
            own_flows = flow_pyramid(without_camera(flows[0], corners[0]), sizes)
        levels = map(Tracker.step, trackers, pictures, corners, flows, own_flows)
        yield (times[0] + time) / 2, _join(list(levels))
        previous = frame


def _join(levels: list[Tracks]) -> Tracks:
    points, scales, channels = zip(*levels, strict=True)
    joined = {name: np.concatenate([each[name] for each in channels]) for name in channels[0]}
    return Tracks(np.concatenate(points), np.concatenate(scales), joined)
