"""One stream of descriptors from several, in order of time or of place."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..datasets.descriptors import Descriptors


def merged(streams: Sequence[Iterable[Descriptors]], axis: str) -> Iterator[Descriptors]:
    """Streams that are each in order on this axis, cut into batches that are in order together.

    Only the stream that lags is pulled, so neither runs ahead and a live one is not kept waiting.
    """
    readers, told = [_Reader(iter(stream), axis) for stream in streams], -math.inf
    while True:
        first, second, *_ = sorted(readers, key=lambda reader: reader.next_place)
        if first.next_place == math.inf:
            return
        if first.batch and (len(first.places) or first.next_place > told):
            found = first.take(second.next_place)
            told = min(first.next_place, second.next_place)
            yield found._replace(reached=told if axis == "t" else -math.inf)
        else:
            first.pull()


class _Reader:
    """What is left of a stream's latest batch, and the place before which nothing is to come."""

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
