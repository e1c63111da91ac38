"""Descriptors from a pretrained network. torch is imported only when one is run."""

from collections.abc import Sequence

from ...datasets.errors import InputError, PathLike
from ...media.base import Media
from ..base import Extractor
from .pretrained import Network
from .tokens import ImageTokens, VideoTokens

__all__ = ["ImageTokens", "Network", "VideoTokens", "with_network"]


def with_network(network: PathLike | None, own: Extractor, media: Sequence[Media]) -> Extractor:
    """The network's tokens in place of the extractor that these media would get without it."""
    if network is None:
        return own
    if other := next((each for each in media if each.kind != "image"), None):
        raise InputError(f"{other.name}: a network describes only images; leave out --network")
    return ImageTokens(Network.open(network))
