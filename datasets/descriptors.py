"""The local descriptors of one file, wherever they came from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class DescriptorSet(NamedTuple):
    """N descriptors in one or more channels, and where in their file they lie.

    A long file comes as several sets that differ only in their rows. `axes` names the columns of
    `positions`: "xyt", "xy", "t", or "" where nothing is known. x and y are pixels of the upright
    picture, and t is frames. On each axis, 0 ≤ position ≤ extent.
    """

    channels: dict[str, NDArray[Any]]  # (N, d) each
    positions: NDArray[np.float32]  # (N, len(axes))
    axes: str
    extent: tuple[float, ...]


def join_sets(sets: Sequence[DescriptorSet]) -> DescriptorSet:
    if len(sets) == 1:
        return sets[0]
    channels = {name: np.concatenate([s.channels[name] for s in sets]) for name in sets[0].channels}
    return sets[0]._replace(
        channels=channels, positions=np.concatenate([s.positions for s in sets])
    )
