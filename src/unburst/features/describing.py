"""An input's descriptors: extracted, found in the cache, or read from a file that holds them."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ..datasets.descriptors import Descriptors, descriptor_source
from ..media.base import Media
from ..media.ready import Ready
from ..runtime.errors import InputError, PathLike, warn
from . import DenseSift, Patches, Spectrogram, Trajectories, from_saved
from .base import Extractor, in_frames, part_at
from .caching import through_cache
from .pair import Pair, interleaved, second_reader
from .ready import AsGiven

_NOUNS = {
    "video": ("a video", "videos"),
    "image": ("an image", "images"),
    "sound": ("sound", "sound"),
    "sequence": ("a sequence", "sequences"),
    "descriptors": ("a set of descriptors", "ready descriptors"),
}


def saved_extractor(path: PathLike | None) -> Extractor | None:
    """Return the extractor with which `unburst extract` made this file, or None."""
    try:
        made_with = from_saved(json.loads((path and descriptor_source(path)) or "null"))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError):
        return None  # damage is reported when the file is read
    return None if isinstance(made_with, AsGiven) else made_with


def check_fit(extractor: Extractor, media: Media) -> None:
    """Raise InputError unless the extractor can describe these media, or made their descriptors."""
    if isinstance(media, Ready) and (theirs := saved_extractor(media.path)):
        extractor.check_saved(media.name, theirs)
    elif media.kind == extractor.kind:
        extractor.check(media)
    else:
        found, wanted = _NOUNS[media.kind][0], _NOUNS[extractor.kind][1]
        raise InputError(
            f"{media.name}: this is {found}, but the model is for {wanted}; use one model for "
            "each kind"
        )


def describe(extractor: Extractor, media: Media, part: int = 0) -> Iterator[Descriptors]:
    """Yield descriptors at positions in seconds and pixels, from the extractor's `part` on."""
    if isinstance(media, Ready):
        return media.placed()
    if isinstance(extractor, Pair):
        start, other = part * extractor.part, second_reader(media)
        tokens = describe(extractor.tokens, other, part_at(start, extractor.tokens.part))
        both = describe(extractor.own, media, part), tokens
        return interleaved(both, "t") if media.kind == "video" else itertools.chain(*both)
    batches = through_cache(extractor, media, part)
    # The built-in ones cannot overflow.
    if type(extractor) in (DenseSift, Patches, Spectrogram, Trajectories):
        return batches
    return (_checked(found, extractor, media) for found in batches)


def describe_whole(extractor: Extractor, media: Media) -> Iterator[Descriptors]:
    """Yield a whole file's descriptors for classifying or saving, in the form of `in_frames`."""
    if isinstance(media, Ready):
        return media.chunks()
    media.measure(keep_bytes=2**26)
    return in_frames(describe(extractor, media), media)


def between(batches: Iterable[Descriptors], start: float, stop: float) -> Iterator[Descriptors]:
    """Yield the descriptors from `start` until before `stop`, and read no further than that."""
    for found in batches:
        if "t" in found.axes:
            times = found.on("t")[:, 0]
            is_inside = (start <= times) & (times < stop)
            found = found if is_inside.all() else found.take(is_inside)
        yield found
        if found.reached >= stop:
            return


def warning_if_empty(batches: Iterator[Descriptors], name: str) -> Iterator[Descriptors]:
    count = 0
    for found in batches:
        count += len(found.positions)
        yield found
    if not count:
        warn_of_no_descriptors(name)


def warn_of_no_descriptors(name: str) -> None:
    warn(f"{name}: no descriptors; it is too small, short, blank or still")


def _checked(found: Descriptors, extractor: Extractor, media: Media) -> Descriptors:
    """Check a batch, since a mistake in a user's extractor must not reach compiled code."""
    if not isinstance(found, Descriptors) or not isinstance(found.channels, Mapping):
        raise InputError(
            f"{media.name}: {extractor.name} gave no named channels; yield "
            "Descriptors({name: array}, positions, axes)"
        )
    shapes = [np.shape(x) for x in (found.positions, *found.channels.values())]
    rows = len(found.positions)
    if shapes[0] != (rows, len(found.axes)) or any(len(s) != 2 or s[0] != rows for s in shapes):
        raise InputError(
            f"{media.name}: {extractor.name} gave positions and channels of shapes {shapes}; "
            f"yield (N, {len(found.axes)}) and (N, d)"
        )
    if not all(np.isfinite(x).all() for x in (found.positions, *found.channels.values())):
        raise InputError(f"{media.name}: {extractor.name} gave NaN or infinity; yield numbers")
    return found
