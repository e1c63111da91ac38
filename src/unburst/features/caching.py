"""An extractor's descriptors in the cache on disk."""

from collections.abc import Iterator

import numpy as np

from ..datasets.descriptors import Descriptors
from ..media.base import Media
from ..runtime.cache import cached
from ..runtime.cache_entry import Arrays
from .base import Extractor


def through_cache(extractor: Extractor, media: Media) -> Iterator[Descriptors]:
    """What it extracts, which is kept if it has a `cache_key` and the media are a file."""
    if not media.path or (key := extractor.cache_key(media)) is None:
        return extractor.extract(media)
    key = repr((extractor.name, extractor.version, key))
    return map(_unpack, cached(media.path, key, lambda: map(_pack, extractor.extract(media))))


def _pack(found: Descriptors) -> Arrays:
    names = np.array([found.axes, *found.channels])
    return names, np.array(found.reached), found.positions, *found.channels.values()


def _unpack(arrays: Arrays) -> Descriptors:
    names, reached, positions, *values = arrays
    axes, *channels = names.tolist()
    return Descriptors(
        dict(zip(channels, values, strict=True)), positions, axes, (), float(reached)
    )
