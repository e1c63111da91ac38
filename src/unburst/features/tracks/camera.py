"""The part of the flow that the camera causes, modelled as a homography."""

import math

import numpy as np

from ...fast.jit import kernel
from ...reference.types import Floats
from .corners import Mask
from .homography import fit_homography

_SAMPLES = 300  # about this many grid points, before the plain ones are dropped
_LEAST_INLIERS = 25
_TOLERANCE = 1 / 240  # of the short side


def without_camera(flow: Floats, corners: Mask) -> Floats:
    """The flow less the homography that most textured points follow; all of it if there is none."""
    height, width = corners.shape
    gap = max(round(math.sqrt(height * width / _SAMPLES)), 1)
    textured = corners[gap // 2 :: gap, gap // 2 :: gap]
    y, x = (gap * index + gap // 2 for index in np.nonzero(textured))
    if len(x) < _LEAST_INLIERS:
        return flow
    points = np.column_stack([x, y]).astype(np.float32)
    tolerance = _TOLERANCE * min(height, width)
    homography, inliers = fit_homography(points, points + flow[y, x], tolerance)
    if inliers < _LEAST_INLIERS:
        return flow
    # A fit to one part of the picture can send another part towards infinity.
    depths = (
        np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ homography[2]
    )
    if not np.all(np.abs(depths - 1) < 0.25):
        return flow
    return _subtract(flow.reshape(height, -1), homography).reshape(flow.shape)


@kernel
def _subtract(flow: Floats, h: Floats) -> Floats:
    """Flow is (height, width · 2): with a fixed step between pixels, the loop vectorizes."""
    rest = np.empty_like(flow)
    for y in range(flow.shape[0]):
        for i in range(flow.shape[1] // 2):
            x = np.float64(np.int32(i))
            nearness = 1 / (h[2, 0] * x + h[2, 1] * y + h[2, 2])
            to_x, to_y = h[0, 0] * x + h[0, 1] * y + h[0, 2], h[1, 0] * x + h[1, 1] * y + h[1, 2]
            rest[y, 2 * i] = flow[y, 2 * i] + x - to_x * nearness
            rest[y, 2 * i + 1] = flow[y, 2 * i + 1] + y - to_y * nearness
    return rest
