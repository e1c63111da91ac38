"""Extractors, which turn media into descriptors. Subclass `Extractor` to add your own."""

from collections.abc import Sequence
from typing import Any

from ..media.base import Media
from ..runtime.errors import InputError
from .base import REGISTERED, Extractor, Scale, without_checks
from .network.tokens import Tokens
from .oscillations import Oscillations, differ_in_gain
from .pair import Pair
from .patches import Patches
from .ready import AsGiven
from .sift import DenseSift
from .spectrogram import Spectrogram
from .trajectory_settings import Trajectories

__all__ = ["AsGiven", "DenseSift", "Extractor", "Patches", "Scale", "Spectrogram", "Trajectories"]

USUAL: dict[str, type[Extractor]] = {
    each.kind: each for each in (Trajectories, DenseSift, Patches, Spectrogram, AsGiven)
}


class UnknownExtractorError(InputError):
    """A file names an extractor that this program has not defined."""


def usual_views(extractor: Extractor, media: Sequence[Media], scale: Scale) -> list[Extractor]:
    """Return the extractors that a Localizer tries if the user has chosen none.

    For a table, these include spectrograms of its channels.
    """
    views = extractor.views(media, scale)
    if not isinstance(views[0], Patches):
        return views
    oscillations = Oscillations.beside(views[0], scale)
    if oscillations and differ_in_gain(media):
        return [*oscillations, *views]
    return [*views, *oscillations]


def to_saved(extractor: Extractor) -> dict[str, Any]:
    """Return an extractor as models and descriptor files record it."""
    if isinstance(extractor, Pair):
        return to_saved(extractor.own) | {"network": to_saved(extractor.tokens)}
    settings = extractor.settings()
    return {"input": extractor.kind, "extractor_name": extractor.name, "extractor": settings}


def from_saved(saved: dict[str, Any]) -> Extractor:
    """Rebuild an extractor from what `to_saved` returned, or from an older descriptor file."""
    rates = {"frame_rates": saved["frame_rates"]} if "frame_rates" in saved else {}
    own = _class_of(saved).from_settings(dict(saved["extractor"]) | rates)
    if "network" not in saved:
        return own
    tokens = from_saved(saved["network"])
    if not isinstance(tokens, Tokens) or tokens.kind != own.kind:
        raise ValueError("its network does not fit its extractor")
    return Pair(own, tokens)


def given_from_saved(saved: dict[str, Any]) -> Extractor:
    """Restore an estimator's `extractor` argument, whose settings may not have been chosen yet."""
    try:
        return from_saved(saved)
    except ValueError:
        return without_checks(_class_of(saved), saved["extractor"])


def _class_of(saved: dict[str, Any]) -> type[Extractor]:
    """Return the registered class that a file names, or else the usual one. Nothing is imported."""
    name = saved.get("extractor_name") or USUAL[saved["input"]].name
    if name not in REGISTERED:
        raise UnknownExtractorError(
            f"it uses the extractor {str(name)[:80]!r}; open it in Python, after importing the "
            "module that defines that class"
        )
    return REGISTERED[name]
