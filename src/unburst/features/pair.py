"""Two extractors side by side: reading one input twice, and interleaving their descriptors."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..datasets.descriptors import Descriptors
from ..media.base import Media
from ..media.video import Video
from ..runtime.errors import InputError
from .base import Extractor, Scale, part_seconds

Result = TypeVar("Result")


class NoDescriptorsError(InputError):
    """No training file gave any descriptors."""


@dataclass(frozen=True)
class Pair(Extractor):
    """An extractor together with a network's tokens. Each batch comes from one of the two."""

    own: Extractor
    tokens: Extractor

    def __post_init__(self) -> None:
        # Other extractors state these in their class. A frozen instance refuses assignment.
        vars(self).update(
            kind=self.own.kind,
            empty_is_still=self.own.empty_is_still,
            can_mirror=self.own.can_mirror,
            components=self.own.components + self.tokens.components,
            dimensions=max(self.own.dimensions, self.tokens.dimensions),
        )

    @property
    def members(self) -> tuple[Extractor, ...]:
        return self.own, self.tokens

    def member_of(self, found: Descriptors) -> int:
        return 1 if found.channels.keys() & self.tokens.widths.keys() else 0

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
    """Call `work` on each member, skipping the first of a pair if it gives no descriptors.

    Where nothing moves there are no tracks, and the network then serves alone.
    """
    results = []
    for member in extractor.members[:-1]:
        with suppress(NoDescriptorsError):
            results.append(work(member))
    return [*results, work(extractor.members[-1])]


def second_reader(media: Media) -> Media:
    """Return a copy that can be read at the same time as the media, even if they are a stream."""
    other = media.reopened()
    if isinstance(media, Video) and isinstance(other, Video) and isinstance(media.arrays, Iterator):
        media.arrays, other.arrays = copies(media.arrays, 2)
    return other


def copies(chunks: Iterator[Any], count: int) -> list[Iterator[Any]]:
    """Split an iterator into `count` copies. itertools.tee would hold used chunks for longer."""
    queues: list[deque[Any]] = [deque() for _ in range(count)]

    def read(mine: deque[Any]) -> Iterator[Any]:
        while True:
            if not mine:
                try:
                    chunk = next(chunks)
                except StopIteration:
                    return
                for queue in queues:
                    queue.append(chunk)
            yield mine.popleft()

    return list(map(read, queues))


def interleaved(streams: Sequence[Iterable[Descriptors]], axis: str) -> Iterator[Descriptors]:
    """Merge streams that are each sorted on this axis into one sorted stream.

    Only the stream that lags is pulled, so none runs ahead and a live one is not kept waiting.
    """
    rests, told = [_Remainder(iter(stream), axis) for stream in streams], -math.inf
    while True:
        first, second, *_ = sorted(rests, key=lambda rest: rest.next_place)
        if first.next_place == math.inf:
            return
        if first.batch and (len(first.places) or first.next_place > told):
            found = first.take(second.next_place)
            told = min(first.next_place, second.next_place)
            yield found._replace(reached=told if axis == "t" else -math.inf)
        else:
            first.pull()


class _Remainder:
    """The rest of a stream's latest batch. Nothing more will come before `next_place`."""

    def __init__(self, batches: Iterator[Descriptors], axis: str) -> None:
        self._batches, self._axis = batches, axis
        self.batch: Descriptors | None = None
        self.places, self.next_place = np.empty(0), -math.inf

    def pull(self) -> None:
        if (batch := next(self._batches, None)) is None:
            self.next_place = math.inf
            return
        places = batch.on(self._axis)[:, 0]
        order = np.argsort(places, kind="stable") if (np.diff(places) < 0).any() else slice(None)
        self._hold(batch.take(order), places[order], self.next_place)

    def take(self, limit: float) -> Descriptors:
        assert self.batch
        count = int(np.searchsorted(self.places, limit, "right"))
        found, last = self.batch.take(slice(count)), self.places[:count].max(initial=-math.inf)
        self._hold(self.batch.take(slice(count, None)), self.places[count:], float(last))
        return found

    def _hold(self, batch: Descriptors, places: NDArray[Any], last: float) -> None:
        self.batch, self.places = batch, places
        ahead = float(places[0]) if len(places) else batch.reached
        self.next_place = max(self.next_place, last, ahead)
