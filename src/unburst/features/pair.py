"""Two extractors side by side, whose descriptors lie at different positions."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from ..datasets.descriptors import Descriptors
from ..media.base import Media
from ..media.video import Video
from ..runtime.errors import InputError
from .base import Extractor, Scale
from .parts import part_seconds

Result = TypeVar("Result")

_AS_OWN = ("kind", "empty_is_still", "can_mirror")


class NoDescriptorsError(InputError):
    """Not one training file gave any."""


@dataclass(frozen=True)
class Pair(Extractor):
    """Each of its batches is one member's. `describe` runs both."""

    own: Extractor
    tokens: Extractor

    def __post_init__(self) -> None:
        vars(self).update(
            {name: getattr(self.own, name) for name in _AS_OWN},
            components=self.own.components + self.tokens.components,
            dimensions=max(self.own.dimensions, self.tokens.dimensions),
        )

    @property
    def members(self) -> tuple[Extractor, ...]:
        return self.own, self.tokens

    def adapted(self, media: Sequence[Media], scale: Scale | None) -> Self:
        return type(self)(self.own.adapted(media, scale), self.tokens.adapted(media, scale))

    def prepare(self) -> None:
        self.own.prepare()
        self.tokens.prepare()

    def check(self, media: Media) -> None:
        self.own.check(media)
        self.tokens.check(media)

    def mirrored(self, found: Descriptors) -> Descriptors:
        return self.own.mirrored(found)

    @property
    def period(self) -> float:
        return self.own.period

    @property
    def margin(self) -> float:
        return self.own.margin

    @property
    def delay(self) -> float:
        return max(self.own.delay, self.tokens.delay)

    @property
    def part(self) -> float:
        return part_seconds(self.own)

    def least_cell(self, media: Media) -> float:
        return max(self.own.least_cell(media), self.tokens.least_cell(media))

    def __str__(self) -> str:
        return f"{self.own}, and {self.tokens}"


def each_member(work: Callable[[Extractor], Result], extractor: Extractor) -> list[Result]:
    """Where nothing moves there are no tracks, and the network serves alone."""
    results = []
    for member in extractor.members[:-1]:
        with suppress(NoDescriptorsError):
            results.append(work(member))
    return [*results, work(extractor.members[-1])]


def second_reader(media: Media) -> Media:
    """A copy that can be read while the media are, even if they are a stream."""
    other = media.reopened()
    if isinstance(media, Video) and isinstance(other, Video) and isinstance(media.arrays, Iterator):
        media.arrays, other.arrays = copies(media.arrays, 2)
    return other


def copies(chunks: Iterator[Any], count: int) -> list[Iterator[Any]]:
    """itertools.tee would hold dozens of chunks after all readers have passed them."""
    queues: list[deque[Any]] = [deque() for _ in range(count)]

    def read(mine: deque[Any]) -> Iterator[Any]:
        while True:
            for chunk in () if mine else itertools.islice(chunks, 1):
                for queue in queues:
                    queue.append(chunk)
            if not mine:
                return
            yield mine.popleft()

    return list(map(read, queues))
