"""An extractor's descriptors in the cache on disk."""

from collections.abc import Iterator

import numpy as np

from ..datasets.descriptors import Descriptors
from ..media.base import Media
from ..runtime.cache import cached
from ..runtime.cache_entry import Arrays
from .base import Extractor
from .parts import part_at, part_seconds


def through_cache(extractor: Extractor, media: Media, first: int = 0) -> Iterator[Descriptors]:
    """What it extracts from this part on. It is kept if there are a file and a `cache_key`."""
    seconds = part_seconds(extractor)

    def extract(part: int) -> Iterator[Descriptors]:
        return extractor.resume(media, part) if part else extractor.extract(media)

    def records(part: int) -> Iterator[Arrays | int]:
        for found in extract(part):
            if (reached := part_at(found.reached, seconds)) > part:
                yield (part := reached)
            yield _pack(found)

    if not media.path or (key := extractor.cache_key(media)) is None:
        return extract(first)
    key = repr((extractor.name, extractor.version, key, seconds))
    return map(_unpack, cached(media.path, key, records, first))


def _pack(found: Descriptors) -> Arrays:
    names = np.array([found.axes, *found.channels])
    return names, np.array(found.reached), found.positions, *found.channels.values()


def _unpack(arrays: Arrays) -> Descriptors:
    names, reached, positions, *values = arrays
    axes, *channels = names.tolist()
    return Descriptors(
        dict(zip(channels, values, strict=True)), positions, axes, (), float(reached)
    )
