"""Dense trajectories over several scales, frame by frame."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from ...media.base import Frame
from .camera import without_camera
from .corners import find_corners
from .flow import start_flow
from .scales import SCALE_FACTOR, flow_pyramid, frame_pyramid, scale_sizes
from .settings import LEAST_SIDE, Tracking
from .tracking import Tracker, Tracks


def dense_trajectories(
    frames: Iterable[tuple[float, Frame]], settings: Tracking, steps: int
) -> Iterator[tuple[float, Tracks]]:
    """For each frame after the first, the middle time of the tracks that end in it, and those."""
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
