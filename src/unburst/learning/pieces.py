"""A pass that divides a long video or sound among the workers, and joins what they find."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from ..datasets.descriptors import Descriptors
from ..features import Extractor
from ..features.base import part_at, part_seconds
from ..features.describing import describe, warn_of_no_descriptors, warning_if_empty
from ..media.base import Media
from ..runtime.progress import Progress
from ..runtime.workers import count_workers, spread
from .inputs import Input
from .passes import followed, workload

Result = TypeVar("Result")

# A piece repeats about a part's work. Several pieces for a worker even out busy and quiet hours.
_LEAST_PARTS, _AMPLE_PARTS, _MOST_FOR_A_WORKER = 2, 40, 4


class Span(NamedTuple):
    """Seconds. A file's first piece has no start, and its last no stop: a header may be wrong."""

    start: float = -math.inf
    stop: float = math.inf


WHOLE = Span()


class Division(NamedTuple):
    """Pieces begin at multiples of `step` seconds, and need descriptors from `before` earlier.

    A `step` of 0 leaves files whole.
    """

    extractor: Extractor
    step: float
    before: float = 0.0

    def spans(self, media: Media, share: float) -> list[Span]:
        """`share` is the seconds that fall to each worker."""
        part = part_seconds(self.extractor)
        if not (part and self.step and media.path and media.kind == self.extractor.kind):
            return [WHOLE]
        if media.can_skip:
            share /= min(max(share // (_AMPLE_PARTS * part), 1), _MOST_FOR_A_WORKER)
        seconds = workload(media)
        count = min(math.ceil(seconds / share - 0.1), int(seconds / (_LEAST_PARTS * part)))
        steps = {round(seconds * n / count / self.step) for n in range(1, count)} - {0}
        cuts = [n * self.step for n in sorted(steps) if n * self.step < seconds]
        return [Span(*ends) for ends in itertools.pairwise([-math.inf, *cuts, math.inf])]


class _Piece(NamedTuple):
    items: list[Any]
    descriptors: int
    end: float  # of the recording, if the piece has come to know it


def each_in_pieces(
    work: Callable[..., Iterable[Any]],
    join: Callable[[Input, Iterable[Any]], Result],
    inputs: Sequence[Input],
    division: Division,
    title: str,
    progress: Progress,
    problems: list[str] | None = None,
    details: Sequence[Any] = (),
) -> Iterator[tuple[int, Result]]:
    """As `each_input`, with join(input, the items that work(media, batches, span, *details) gives).

    The batches may begin before the span, and go on for as long as `work` pulls them. If its items
    do not depend on where a file is cut, no result depends on the number of workers.
    """
    extractor, seconds = division.extractor, part_seconds(division.extractor)
    total = sum(workload(each.media) for each in inputs)
    workers = count_workers() if seconds else 1
    spans = [
        division.spans(each.media, total / workers) if workers > 1 else [WHOLE] for each in inputs
    ]

    def run(task: tuple[Input, Span, Sequence[Any]]) -> Any:
        each, span, details = task
        if span == WHOLE:
            batches = followed(describe(extractor, each.media), each.media, bar)
            batches = warning_if_empty(batches, each.media.name)
            return join(each, work(each.media, batches, span, *details)), each.media.measurements
        media, counts = each.media.reopened(), [0]
        batches = describe(extractor, media, part_at(span.start - division.before, seconds))
        batches = _counted(followed(batches, media, bar, *span), counts)
        return _Piece(list(work(media, batches, span, *details)), counts[0], media.end)

    def items(media: Media, pieces: Iterable[tuple[int, _Piece]], done: list[int]) -> Iterator[Any]:
        for task, piece in pieces:
            bar.reach(ends[task])
            done.append(piece.descriptors)
            media.end = min(media.end, piece.end)
            yield from piece.items

    owners = [n for n, its in enumerate(spans) for _ in its]
    tasks = [(each, s, details) for each, its in zip(inputs, spans, strict=True) for s in its]
    lengths = (min(stop, workload(each.media)) - max(start, 0) for each, (start, stop), _ in tasks)
    ends = list(itertools.accumulate(lengths))
    with progress.bar(title, total) as bar:
        results = spread(run, tasks, [each.recording.name for each, *_ in tasks], problems)
        for n, its in itertools.groupby(results, lambda pair: owners[pair[0]]):
            if len(spans[n]) == 1:
                task, (result, inputs[n].media.measurements) = next(
                    its
                )  # a cluster has read a copy
                bar.reach(ends[task])
                yield n, result
                continue
            done: list[int] = []
            own = itertools.islice(its, len(spans[n]))  # so as not to wait for the next file
            result = join(inputs[n], items(inputs[n].media, own, done))
            if len(done) == len(spans[n]):  # or a piece has failed, and `spread` says why
                if not any(done):
                    warn_of_no_descriptors(inputs[n].media.name)
                yield n, result


def _counted(batches: Iterator[Descriptors], counts: list[int]) -> Iterator[Descriptors]:
    for found in batches:
        counts[0] += len(found.positions)
        yield found
