"""Dense SIFT. Both sides spread the pictures over the threads, as training does."""

from collections.abc import Iterator

import cv2
import numpy as np

from unburst.fast.threads import parallel_map
from unburst.features.sift import DenseSift
from unburst.media.base import Frame
from unburst.reference.types import Floats

from . import samples
from .row import Peer, Row


def rows() -> Iterator[Row]:
    pictures = samples.pictures()[::7]
    grids = [(picture, _keypoints(picture)) for picture in pictures]

    def describe(picture: Frame) -> Floats:
        return DenseSift().describe_gray(picture / np.float32(255))[0]

    def by_opencv(grid: tuple[Frame, list[cv2.KeyPoint]]) -> Floats:
        return np.asarray(cv2.SIFT.create().compute(*grid)[1])

    peer = Peer("OpenCV `SIFT.compute`", lambda: list(parallel_map(by_opencv, grids)), 0.1, _gap)
    yield Row(
        f"Dense SIFT, {len(pictures)} photos, {sum(len(grid[1]) for grid in grids):,} points",
        lambda: list(parallel_map(describe, pictures)),
        [peer],
    )


def _keypoints(picture: Frame) -> list[cv2.KeyPoint]:
    """The default grids. OpenCV's bin is 1.5 keypoint sizes wide."""
    return [
        cv2.KeyPoint(x - 0.5, y - 0.5, size / 1.5, 0)
        for size, step in zip(DenseSift().bin_sizes, DenseSift().steps, strict=True)
        for x, y in DenseSift((size,), (step,)).describe_gray(picture / 255)[1].tolist()
    ]


def _gap(ours: list[Floats], theirs: list[Floats]) -> float:
    """1 − the median cosine. OpenCV smooths and weights differently, and turns the other way."""
    roots = np.sqrt(np.concatenate(theirs).reshape(-1, 16, 8)[:, :, -np.arange(8)].reshape(-1, 128))
    products = np.sum(np.concatenate(ours) * roots, axis=1)
    return float(1 - np.median(products / np.linalg.norm(roots, axis=1).clip(1)))
