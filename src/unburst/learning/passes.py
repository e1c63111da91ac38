"""A pass over the inputs, which hands each one's descriptors to some work as they come."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ..datasets.descriptors import Descriptors
from ..media.base import Media
from ..runtime.progress import Bar, Progress
from ..runtime.workers import spread
from .inputs import Input

Result = TypeVar("Result")


def each_input(
    work: Callable[..., Result],
    inputs: Sequence[Input],
    describe: Callable[[Media], Iterator[Descriptors]],
    title: str,
    progress: Progress,
    problems: list[str] | None = None,
    details: Sequence[Any] | None = None,
) -> Iterator[tuple[int, Result]]:
    """`spread` of work(input, its descriptors), which also gets its entry in any `details`."""

    def run(item: tuple[Any, ...]) -> tuple[Result, float]:
        each, *detail = item
        return work(each, followed(describe(each.media), each.media, bar), *detail), each.media.end

    items = list(zip(inputs, *([] if details is None else [details]), strict=True))
    ends = [0.0, *itertools.accumulate(workload(each.media) for each in inputs)]
    names = [each.recording.name for each in inputs]
    with progress.bar(title, ends[-1]) as bar:
        for n, (result, end) in spread(run, items, names, problems):
            inputs[n].media.end = end  # a cluster has read a copy
            bar.reach(ends[n + 1])
            yield n, result


def workload(media: Media) -> float:
    """A recording's seconds, or 1 for an image and where they cannot be foreseen."""
    return next((each for each in (media.duration, media.stated) if 0 < each < math.inf), 1.0)


def followed(
    batches: Iterator[Descriptors], media: Media, bar: Bar, start: float = 0, stop: float = math.inf
) -> Iterator[Descriptors]:
    """They advance the bar, by the media's `workload` or by those of its seconds in this span."""
    whole, length = (
        workload(media),
        media.duration if media.end < math.inf else media.stated or math.inf,
    )
    done, most = max(start, 0) / whole, min(stop / whole, 1)
    for found in batches:
        share = done
        if "t" in found.axes and len(found.positions) and media.duration:
            time = found.positions[-1, axis := found.axes.index("t")]
            share = time / found.extent[axis] if found.extent else (time - media.start) / length
            share = min(share, most)
        bar.advance(whole * max(float(share) - done, 0))  # it raises once the work is not wanted
        done = max(done, float(share))
        yield found
