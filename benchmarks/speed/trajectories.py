"""Dense trajectories against OpenCV's optical flow alone.

Both sides decode the same files, shrink them to the same size, and follow every frame from coarse
to fine. Both spread the clips over the threads, as training does.
"""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from unburst.datasets.reading import Reading
from unburst.fast.threads import parallel_map
from unburst.features.trajectory_settings import Trajectories
from unburst.media.base import Frame
from unburst.media.video import Video
from unburst.reference.types import Floats

from . import samples
from .data import real_data
from .row import Peer, Row

_CLIPS, _WIDTH, _HEIGHT = 6, 320, 240
_SHORT_SIDE = 120
_SETTINGS = Trajectories(short_side=_SHORT_SIDE, skips=(1,))
_CLEAR_MOTION = 0.25  # pixels a frame, after shrinking


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        paths = _clips(Path(scratch))
        frames = sum(len(_frames(path)) for path in paths)
        name = "one OpenCV Farnebäck call a frame"
        yield Row(
            f"Dense trajectories, {frames} frames of 160 × 120",
            lambda: list(parallel_map(_tracks, paths)),
            [Peer(name, lambda: list(parallel_map(_flows, paths)), 0.2, _gap)],
        )


def _clips(scratch: Path) -> list[Path]:
    if folder := real_data("jhmdb"):
        paths = sorted(folder.glob("videos/*/*"))
        return paths[:: len(paths) // _CLIPS][:_CLIPS]
    return [
        _write_clip(scratch / f"{n}.mp4", *samples.pictures()[n : n + 2]) for n in range(_CLIPS)
    ]


def _write_clip(path: Path, background: Frame, figure: Frame) -> Path:
    """A square that slides over a still background."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=30, options={"b": "2M"})
        stream.width, stream.height = _WIDTH, _HEIGHT
        for left in range(40, 80):
            picture = np.asarray(cv2.resize(background, (_WIDTH, _HEIGHT)), np.uint8)
            picture[60:180, left : left + 120] = figure[:120, :120]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        container.mux(stream.encode())
    return path


def _tracks(path: Path) -> list[tuple[Floats, ...]]:
    return [(found.positions, *found.channels.values()) for found in _SETTINGS.describe(path)]


def _frames(path: Path) -> list[Frame]:
    return [frame for _, frame in Video.from_file(path, Reading()).frames(_SHORT_SIDE, "gray")]


def _flows(path: Path) -> list[Floats]:
    """With our scale factor, window and iterations. OpenCV leaves out scales under 32 pixels."""
    settings = 2**-0.5, 5, 10, 2, 7, 1.5, cv2.OPTFLOW_FARNEBACK_GAUSSIAN
    return [
        cv2.calcOpticalFlowFarneback(*pair, None, *settings)  # type: ignore[call-overload]
        for pair in itertools.pairwise(_frames(path))
    ]


def _gap(ours: list[list[tuple[Floats, ...]]], theirs: list[list[Floats]]) -> float:
    """1 − the median cosine between a track's middle steps and the peer's flow there."""
    cosines = []
    for sets, flows in zip(ours, map(np.array, theirs), strict=True):
        # Tracks lack the camera's motion, so only frames that are mostly at rest are compared.
        moving = np.mean(np.abs(flows[:, ::8, ::8]).max(axis=3) > _CLEAR_MOTION, axis=(1, 2))
        for positions, shapes, *_ in sets:
            shrunk = positions * [_SHORT_SIDE / _HEIGHT, _SHORT_SIDE / _HEIGHT, 1]
            x, y, t = np.minimum(shrunk.astype(int), np.subtract(flows.shape[2::-1], 1)).T
            steps, flow = shapes.reshape(-1, _SETTINGS.steps, 2)[:, 2:4].sum(1), flows[t, y, x]
            length, speed = np.linalg.norm([steps, flow], axis=2)
            clear = (speed > _CLEAR_MOTION) & (moving[t] < 0.2)
            cosines.append(np.sum(steps * flow, axis=1)[clear] / (length * speed)[clear])
    return float(1 - np.median(np.concatenate(cosines)))
