"""An input's descriptors: extracted, found in the cache, or read from a file that holds them."""

import itertools
import json
from collections.abc import Iterator, Mapping

import numpy as np

from ..datasets.descriptors import Descriptors, descriptor_source
from ..media.base import Media
from ..media.ready import Ready
from ..runtime.errors import InputError, PathLike, warn
from . import DenseSift, Patches, Spectrogram, Trajectories, from_saved
from .base import Extractor, in_frames
from .caching import through_cache
from .merging import merged
from .pair import Pair, second_reader
from .parts import part_at
from .ready import AsGiven

_NOUNS = {
    "video": ("a video", "videos"),
    "image": ("an image", "images"),
    "sound": ("sound", "sound"),
    "sequence": ("a sequence", "sequences"),
    "descriptors": ("a set of descriptors", "ready descriptors"),
}


def saved_extractor(path: PathLike | None) -> Extractor | None:
    """What `unburst extract` made this file with, if it did."""
    try:
        made_with = from_saved(json.loads((path and descriptor_source(path)) or "null"))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError):
        return None  # damage is reported when the file is read
    return None if isinstance(made_with, AsGiven) else made_with


def check_fit(extractor: Extractor, media: Media) -> None:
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
    """At positions in seconds and pixels. A `part` above 0 is where the extractor resumes."""
    if isinstance(media, Ready):
        return media.placed()
    if isinstance(extractor, Pair):
        start, other = part * extractor.part, second_reader(media)
        tokens = describe(extractor.tokens, other, part_at(start, extractor.tokens.part))
        both = describe(extractor.own, media, part), tokens
        return merged(both, "t") if media.kind == "video" else itertools.chain(*both)
    batches = through_cache(extractor, media, part)
    if type(extractor) in (DenseSift, Patches, Spectrogram, Trajectories):  # none can overflow
        return batches
    return (_checked(found, extractor, media) for found in batches)


def describe_whole(extractor: Extractor, media: Media) -> Iterator[Descriptors]:
    """As descriptor files hold them: in frames, with the extent, and in full batches."""
    if isinstance(media, Ready):
        return media.chunks()
    media.measure(keep_bytes=2**26)
    return in_frames(describe(extractor, media), media)


def telling_if_none(batches: Iterator[Descriptors], name: str) -> Iterator[Descriptors]:
    count = 0
    for found in batches:
        count += len(found.positions)
        yield found
    if not count:
        tell_of_none(name)


def tell_of_none(name: str) -> None:
    warn(f"{name}: no descriptors; it is too small, short, blank or still")


def _checked(found: Descriptors, extractor: Extractor, media: Media) -> Descriptors:
    """A mistake in a user's extractor must not reach a kernel."""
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
