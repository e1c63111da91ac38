"""One linear classifier for each label, and the search for its best windows."""

from dataclasses import dataclass

import numpy as np

from .. import fast
from ..datasets.manifest import Detection
from ..features.base import Facts
from ..reference.types import CellSums, Floats, Ints, Windows
from .encoder import Encoder


@dataclass(frozen=True)
class Detectors:
    labels: tuple[str, ...]
    w: Floats  # (C, K + 1, 2d + 1)
    bias: Floats  # (C,)
    sizes: Ints  # (C, 2) the shortest and longest window, in cells
    size_power: float = 0.0

    def search(self, sums: CellSums, rho: float) -> list[Windows]:
        """For each label, all windows with descriptors that overlap no better one, best first."""
        cells = len(sums.mass)
        occupied_before = np.append(0, np.cumsum(sums.mass[:, :-1].any(axis=1)))
        found = []
        for score, bias, (shortest, longest) in zip(sums.score, self.bias, self.sizes, strict=True):
            start, stop, values = fast.search(
                sums.mass,
                score,
                sums.sqnorm,
                min_size=min(shortest, cells),
                max_size=longest,
                top=None,
                rho=rho,
                bias=bias,
                size_power=self.size_power,
            )
            # In units of a middling window, so that one threshold serves short and long events.
            unit = np.sqrt(shortest * longest) ** self.size_power
            kept = (occupied_before[stop] > occupied_before[start])[:, 0]
            found.append(Windows(start[kept], stop[kept], values[kept] / unit))
        return found

    def detect(self, sums: CellSums, encoder: Encoder, name: str, facts: Facts) -> list[Detection]:
        """The windows of `search` in seconds, in order of time."""
        detections = []
        for label, windows in zip(self.labels, self.search(sums, encoder.rho), strict=True):
            seconds = facts.start + np.hstack(windows[:2]) * encoder.cell_seconds
            rows = np.column_stack([seconds.clip(max=facts.end), windows.score]).round(6)
            detections += [Detection(name, label, *row) for row in rows.tolist()]
        return sorted(detections, key=lambda detection: detection.start)
