"""A whole video's dense trajectories as descriptor sets, placed in the original picture."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, tee
from pathlib import Path

import av
import cv2
import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name

from ...datasets.descriptors import Descriptors, join
from ...media.video import gray_frames, probe_video
from ...reference.types import Floats
from ...runtime.cache import cached
from ...runtime.cache_entry import Arrays
from ...runtime.fingerprint import fingerprint
from ..base import BATCH, Facts, Frame
from ..trajectory_settings import Trajectories, least_step_seconds
from .dense import dense_trajectories
from .tracking import Tracks

# All that can change a track's bits, besides the video and the settings.
_CODE = (
    fingerprint("unburst.features", "unburst.fast"),
    [library.__version__ for library in (av, cv2, numba, np)],
    av.library_versions,
    get_host_cpu_name(),
)


def describe_clip(path: Path, settings: Trajectories, rate: float) -> Iterator[Descriptors]:
    """Sets of BATCH rows or a frame's worth more, then the rest. At least one, however empty."""
    facts = probe_video(path)
    extent = (*map(float, facts.size), float(round(facts.end * facts.rate)))
    no_rows = {name: np.empty((0, width), np.float32) for name, width in settings.widths.items()}
    empty = Descriptors(no_rows, np.empty((0, 3), np.float32), "xyt", extent)
    waiting, rows = [empty], 0
    settings.check_room(facts, short_side := settings.side_for(facts))
    for time, centers, channels in placed_tracks(facts, settings, short_side, rate):
        if rows >= BATCH:
            yield join(waiting)
            waiting, rows = [empty], 0
        positions = np.column_stack([centers, np.full(len(centers), time * facts.rate)])
        positions = positions.clip(0, extent).astype(np.float32)
        waiting.append(empty._replace(channels=channels, positions=positions))
        rows += len(positions)
    yield join(waiting)


def placed_tracks(
    facts: Facts, settings: Trajectories, short_side: int, rate: float
) -> Iterator[tuple[float, Floats, dict[str, Floats]]]:
    """In order of time: the middle time of some tracks, their centres (N, 2), and their channels.

    The video is scaled to `short_side`, and thinned to about `rate`. Tracks are cached.
    """
    key = repr((_CODE, settings, short_side, rate))
    kept = cached(facts.path, key, lambda: _extract(facts, settings, short_side, rate))
    for time, centers, *channels in kept:
        yield float(time), centers, dict(zip(settings.channels, channels, strict=True))


def _extract(
    facts: Facts, settings: Trajectories, short_side: int, rate: float
) -> Iterator[Arrays]:
    frames = gray_frames(facts.path, short_side, least_step_seconds(rate), settings.gray_by_rgb)
    copies = zip(tee(frames, len(settings.skips)), settings.skips, strict=True)
    # Merging by time keeps the copies together, so that only a few frames are held.
    found = heapq.merge(*(_tracks(*copy, settings) for copy in copies), key=lambda pair: pair[0])
    for time, tracks in found:
        if len(tracks.points):
            centers = tracks.points.mean(axis=1) * (min(facts.size) / short_side)
            yield np.array(time), centers, *(tracks.channels[name] for name in settings.channels)


def _tracks(
    frames: Iterator[tuple[float, Frame]], skip: int, settings: Trajectories
) -> Iterator[tuple[float, Tracks]]:
    first = list(islice(frames, skip + 1))
    skip = max(len(first) - 1, 1)  # the shortest clips have no frame to spare
    frames = islice(chain(first, frames), 0, None, skip)
    # A still point drifts as a random walk, so by the root of the time.
    settings = replace(settings, least_spread=settings.least_spread * skip**0.5)
    # A clip shorter than a track gets tracks of its own length.
    opening = list(islice(frames, settings.steps + 1))
    return dense_trajectories(chain(opening, frames), settings, max(len(opening) - 1, 1))
