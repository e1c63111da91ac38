"""A recording's descriptors in parts of a fixed length, each of which needs no earlier part."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeAlias, TypeVar

from ..datasets.descriptors import Descriptors
from ..media.base import Frame
from .base import Extractor, is_built_in

Found = TypeVar("Found")
Timed: TypeAlias = tuple[float, Frame]


def part_seconds(extractor: Extractor) -> float:
    """0 if it has no parts. A user's subclass may `extract` other things than it would `resume`."""
    return extractor.part if is_built_in(type(extractor)) else 0.0


def part_at(time: float, seconds: float) -> int:
    """Frames often fall right on a part's edge, where rounding must not pick the side."""
    return math.floor(max(time, 0) / seconds + 1e-6) if seconds else 0


def between(batches: Iterable[Descriptors], start: float, stop: float) -> Iterator[Descriptors]:
    """Those from `start` and before `stop`. It pulls no more batches than it needs."""
    for found in batches:
        if "t" in found.axes:
            times = found.on("t")[:, 0]
            is_inside = (start <= times) & (times < stop)
            found = found if is_inside.all() else found.take(is_inside)
        yield found
        if found.reached >= stop:
            return


def restarting(
    track: Callable[[Iterator[Timed]], Iterator[tuple[float, Found]]],
    frames_from: Callable[[float], Iterator[Timed]],
    seconds: float,
    lead: float,
    part: int,
) -> Iterator[tuple[float, Found]]:
    """What `track` finds from this part on, if it begins anew `lead` seconds before each part."""
    frames = frames_from(max((part - 1e-5) * seconds - lead, 0))

    def is_later(timed: Timed) -> bool:
        return part_at(timed[0] + lead, seconds) > part

    def noted() -> Iterator[Timed]:
        for timed in frames:
            if is_later(timed):
                held.append(timed)
            yield timed

    held = list(islice((f for f in frames if part_at(f[0] + lead, seconds) >= part), 1))
    while held:
        part = max(part, part_at(held[0][0], seconds))  # the video may have paused
        own, held = chain(held, noted()), list(filter(is_later, held))
        for time, found in track(own):
            if (its := part_at(time, seconds)) > part:
                break
            if its == part:
                yield time, found
        while not held and next(own, None):
            pass
        part += 1
