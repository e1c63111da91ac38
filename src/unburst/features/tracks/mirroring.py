"""The trajectories that a video would give in a mirror, without extracting them again."""

import numpy as np

from ...datasets.descriptors import Descriptors
from .settings import HISTOGRAMS, TIME_CELLS

# An orientation's bin when its x part changes sign, and when its y part does.
_X_FLIPPED, _Y_FLIPPED = (4 - np.arange(8)) % 8, -np.arange(8) % 8
# In MBHx both the flow and the x axis change sign, so only the gradient's y part does.
_BINS = {"hog": [_X_FLIPPED], "hof": [np.append(_X_FLIPPED, 8)], "mbh": [_Y_FLIPPED, _X_FLIPPED]}


def mirrored(found: Descriptors) -> Descriptors:
    """Left and right exchanged, in every channel and in the positions."""
    channels = {}
    for name, x in found.channels.items():
        if name == "shape":
            channels[name] = x * np.tile(np.array([-1, 1], x.dtype), x.shape[1] // 2)
        else:
            entries = np.arange(x.shape[1]).reshape(len(HISTOGRAMS[name]), TIME_CELLS, 2, 2, -1)
            pairs = zip(entries[:, :, ::-1], _BINS[name], strict=True)
            channels[name] = x.take(np.ravel([cells[..., bins] for cells, bins in pairs]), axis=1)
    positions = found.positions.copy()
    positions[:, 0] = found.extent[0] - positions[:, 0]
    return found._replace(channels=channels, positions=positions)
