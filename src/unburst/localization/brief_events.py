"""How the detector is sized for events of a few frames, in a few chosen channels or in odds."""

import numpy as np

from ..features import Extractor, Patches
from ..features.patches.chosen_channels import ChosenChannels
from ..reference.types import Floats
from .candidates import Candidates

_BRIEF = 8  # steps: a shorter patch shows no pattern that the trees have not seen
_WINDOWS_BESIDE = [[-1, 0], [1, 2]]


def vocabulary_sizes(extractor: Extractor) -> tuple[int, int]:
    """Components and dimensions. Events of a few steps cannot fill a large Fisher vector."""
    if not (chosen := _chosen_if_brief(extractor)):
        return extractor.components, extractor.dimensions
    channels = max(len(chosen.kept) + len(chosen.trees), 2)
    return min(2 * channels, extractor.components), min(3 * channels, extractor.dimensions)


def reads_odds(extractor: Extractor) -> bool:
    chosen = _chosen_if_brief(extractor)
    return bool(chosen and chosen.trees)


def with_wide_context(shares: Floats) -> Floats:
    """A quarter of a brief window is a frame, too little to tell a piece from a whole event."""
    return np.vstack([shares, _WINDOWS_BESIDE])


def on_whole_frames(found: Candidates, extractor: Extractor) -> Candidates:
    """Where events are brief, a cell is a frame, and they were marked on whole frames."""
    if not _chosen_if_brief(extractor):
        return found
    rounded = np.floor(found.windows + 0.5)
    return found._replace(windows=np.where(np.diff(rounded) > 0, rounded, found.windows))


def is_brief(patches: Patches) -> bool:
    return patches.steps < _BRIEF and patches.pool == 1


def _chosen_if_brief(extractor: Extractor) -> ChosenChannels | None:
    return extractor.chosen if isinstance(extractor, Patches) and is_brief(extractor) else None
