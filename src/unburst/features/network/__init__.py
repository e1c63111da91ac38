"""Descriptors from a pretrained network. torch is imported only when one is run."""

from collections.abc import Sequence
from dataclasses import replace

from ...media.base import Media
from ...runtime.errors import InputError, PathLike, warn
from ..base import Extractor
from ..pair import Pair
from .pretrained import Network
from .tokens import ImageTokens, Tokens, VideoTokens

__all__ = [
    "ImageTokens",
    "Network",
    "VideoTokens",
    "refuse_beside_preset",
    "relocated",
    "with_network",
]

_NOT_SEEN = {"sound": "sound", "sequence": "a sequence", "descriptors": "ready descriptors"}


def with_network(
    network: PathLike | None, own: Extractor, media: Sequence[Media], is_chosen: bool
) -> Extractor:
    """Return `own` paired with the network's tokens. For images, tokens replace a default SIFT."""
    if network is None:
        return own
    if other := next((each for each in media if each.kind in _NOT_SEEN), None):
        raise InputError(
            f"{other.name}: a network describes images and video, not {_NOT_SEEN[other.kind]}; "
            "leave out --network"
        )
    tokens = (VideoTokens if own.kind == "video" else ImageTokens)(Network.open(network))
    return Pair(own, tokens) if is_chosen or own.kind == "video" else tokens


def refuse_beside_preset(preset: str | None, network: PathLike | None) -> None:
    if preset and network is not None:
        raise InputError(f"the preset {preset} has no network; leave out one of the two")


def relocated(extractor: Extractor, network: PathLike) -> Extractor:
    """Return a model's extractor with its network taken from this folder or name."""
    if not isinstance(tokens := extractor.members[-1], Tokens):
        warn(f"{network}: the model uses no network, so this has no effect")
        return extractor
    tokens = replace(tokens, network=tokens.network.found_at(network))
    return replace(extractor, tokens=tokens) if isinstance(extractor, Pair) else tokens
