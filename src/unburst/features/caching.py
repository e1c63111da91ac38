"""Caching an extractor's descriptors on disk."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..datasets.descriptors import Descriptors
from ..datasets.kinds import is_wfdb_header
from ..media.base import Media
from ..runtime.cache import Arrays, cached
from .base import Extractor, part_at, part_seconds

_PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"<")  # how such files begin


def stands_alone(media: Media) -> bool:
    """Return whether the media's file holds all their content, unlike a playlist or a header."""
    if not media.path or is_wfdb_header(media.path):
        return False
    if media.kind == "video":
        with suppress(OSError), media.path.open("rb") as file:  # reading it will name the cause
            return not file.peek().startswith(_PLAYLISTS)
    return True


def through_cache(extractor: Extractor, media: Media, first: int = 0) -> Iterator[Descriptors]:
    """Yield the descriptors from part `first` on, from the cache if there is a `cache_key`."""
    seconds = part_seconds(extractor)

    def extract(part: int) -> Iterator[Descriptors]:
        return extractor.resume(media, part) if part else extractor.extract(media)

    def records(part: int) -> Iterator[Arrays | int]:
        for found in extract(part):
            if (reached := part_at(found.reached, seconds)) > part:
                yield (part := reached)
            yield _pack(found)

    if not media.path or not stands_alone(media) or (key := extractor.cache_key(media)) is None:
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
