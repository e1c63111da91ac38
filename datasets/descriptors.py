"""The local descriptors of one file, wherever they came from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Descriptors(NamedTuple):
    """N descriptors in one or more named channels, and where in their file they lie.

    A long file comes in several batches, in order of time. `axes` names the columns of
    `positions`: "xyt", "xy", "t", or "" where nothing is known. x and y are pixels of the upright
    picture. t is seconds, except in saved files, which count frames and state their `extent`.
    """

    channels: dict[str, NDArray[Any]]  # (N, d) each
    positions: NDArray[Any]  # (N, len(axes))
    axes: str
    extent: tuple[float, ...] = ()  # on each axis, 0 ≤ position ≤ extent
    reached: float = -math.inf  # no later batch lies before this time; an empty one may say so

    @property
    def values(self) -> NDArray[Any]:
        """All channels side by side."""
        parts = list(self.channels.values())
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def on(self, axes: str) -> NDArray[Any]:
        """The positions on some of the axes, in this order."""
        return self.positions[:, [self.axes.index(axis) for axis in axes]]

    def take(self, rows: Any) -> "Descriptors":
        channels = {name: x[rows] for name, x in self.channels.items()}
        return self._replace(channels=channels, positions=self.positions[rows])


def join(batches: Sequence[Descriptors]) -> Descriptors:
    if len(batches) == 1:
        return batches[0]
    names = batches[0].channels
    return batches[-1]._replace(
        channels={name: np.concatenate([b.channels[name] for b in batches]) for name in names},
        positions=np.concatenate([b.positions for b in batches]),
    )
