"""A pass over the inputs, which hands each one's descriptors to some work as they come.

The workers share the files. A long video or sound can also be shared among them, in pieces.
"""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from ..datasets.descriptors import Descriptors
from ..features import Extractor
from ..features.base import part_at, part_seconds
from ..features.describing import describe, warn_of_no_descriptors
from ..media.base import Media
from ..runtime.progress import Bar, Progress
from ..runtime.workers import count_workers, spread
from .inputs import Input

Result = TypeVar("Result")

# Each piece repeats about one part of the extractor's work, so it must span several parts.
_LEAST_PARTS, _AMPLE_PARTS = 2, 40
_MOST_PIECES_FOR_A_WORKER = 4  # several pieces even out busy and quiet hours


class TimeSpan(NamedTuple):
    """A piece of a file, in seconds. The outer ends are infinite, since a header may be wrong."""

    start: float = -math.inf
    stop: float = math.inf


WHOLE = TimeSpan()


class Division(NamedTuple):
    """How to cut files into pieces, which begin at multiples of `step` seconds.

    A piece needs the descriptors from `before` seconds earlier. A `step` of 0 leaves files whole.
    """

    extractor: Extractor
    step: float
    before: float = 0.0

    def spans(self, media: Media, share: float) -> list[TimeSpan]:
        """Cut a file into spans for the workers, each of which should get `share` seconds."""
        part = part_seconds(self.extractor)
        if not (part and self.step and media.path and media.kind == self.extractor.kind):
            return [WHOLE]
        if media.can_skip:
            share /= min(max(share // (_AMPLE_PARTS * part), 1), _MOST_PIECES_FOR_A_WORKER)
        seconds = workload(media)
        count = min(math.ceil(seconds / share - 0.1), int(seconds / (_LEAST_PARTS * part)))
        steps = {round(seconds * n / count / self.step) for n in range(1, count)} - {0}
        cuts = [n * self.step for n in sorted(steps) if n * self.step < seconds]
        return [TimeSpan(*ends) for ends in itertools.pairwise([-math.inf, *cuts, math.inf])]


class _Job(NamedTuple):
    """What one worker is sent. A cluster checks that its worker can see every Path in it."""

    input: Input
    span: TimeSpan
    details: Sequence[Any]  # further arguments of the work


def each_input(
    work: Callable[..., Result],
    inputs: Sequence[Input],
    read: Callable[[Media], Iterator[Descriptors]],
    title: str,
    progress: Progress,
    problems: list[str] | None = None,
    details: Sequence[Any] | None = None,
) -> Iterator[tuple[int, Result]]:
    """Call work(input, read(media), details[n]) on each input n, and yield n with the result.

    Results come in order. Errors are appended to `problems`, or raised at the end if that is None.
    """

    def run(job: _Job, bar: Bar) -> Result:
        media = job.input.media
        return work(job.input, _advancing(bar, read(media), media, WHOLE), *job.details)

    jobs = [_Job(each, WHOLE, [details[n]] if details else []) for n, each in enumerate(inputs)]
    return _run_jobs(run, jobs, title, progress, problems)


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
    """Do as `each_input` does, but cut long files into pieces.

    work(media, batches, span, *details) gives the items of one piece, and join(input, items) makes
    a file's result from those of all its pieces. The batches may begin before the span, and go on
    for as long as `work` pulls them. The items must not depend on where a file is cut.
    """
    extractor, part = division.extractor, part_seconds(division.extractor)
    workers = count_workers() if part else 1
    share = sum(workload(each.media) for each in inputs) / workers
    spans = [division.spans(each.media, share) if workers > 1 else [WHOLE] for each in inputs]
    jobs = [_Job(each, span, details) for n, each in enumerate(inputs) for span in spans[n]]
    input_of = [n for n in range(len(inputs)) for _ in spans[n]]

    def run(job: _Job, bar: Bar) -> tuple[Any, int]:
        """Return a whole file's result or a piece's items, and the number of descriptors."""
        media, span, count = job.input.media, job.span, 0

        def batches() -> Iterator[Descriptors]:
            nonlocal count
            first = 0 if span == WHOLE else part_at(span.start - division.before, part)
            for batch in _advancing(bar, describe(extractor, media, first), media, span):
                count += len(batch.positions)
                yield batch

        items = work(media, batches(), span, *job.details)
        result = join(job.input, items) if span == WHOLE else list(items)
        return result, count

    def items_of(pieces: Iterable[tuple[int, Any]], counts: list[int]) -> Iterator[Any]:
        for _, (items, count) in pieces:
            counts.append(count)
            yield from items

    with closing(_run_jobs(run, jobs, title, progress, problems)) as results:
        for n, pieces in itertools.groupby(results, lambda pair: input_of[pair[0]]):
            if spans[n] == [WHOLE]:
                _, (result, count) = next(pieces)
                counts = [count]
            else:  # without islice, the last piece would wait for the next file's first
                counts = []
                result = join(inputs[n], items_of(itertools.islice(pieces, len(spans[n])), counts))
            if len(counts) == len(spans[n]):  # otherwise a piece has failed, and is reported
                if not any(counts):
                    warn_of_no_descriptors(inputs[n].media.name)
                yield n, result


def _run_jobs(
    work: Callable[[_Job, Bar], Result],
    jobs: list[_Job],
    title: str,
    progress: Progress,
    problems: list[str] | None,
) -> Generator[tuple[int, Result], None, None]:
    """Run the jobs under one progress bar, and copy what they measured back to the media."""

    def run(job: _Job) -> tuple[Result, Any]:
        if job.span != WHOLE:  # other threads are reading the same file
            job = job._replace(input=Input(job.input.recording, job.input.media.reopened()))
        return work(job, bar), job.input.media.measurements

    names = [job.input.recording.name for job in jobs]
    amounts = (min(stop, workload(each.media)) - max(start, 0) for each, (start, stop), _ in jobs)
    done = list(itertools.accumulate(amounts, initial=0.0))
    with progress.bar(title, done[-1]) as bar:
        for n, (result, measurements) in spread(run, jobs, names, problems):
            media = jobs[n].input.media  # a piece, or a cluster, has read only a copy of it
            if jobs[n].span == WHOLE:
                media.measurements = measurements
            else:
                media.end = min(media.end, measurements[0])
            bar.reach(done[n + 1])
            yield n, result


def workload(media: Media) -> float:
    """Return a recording's seconds as its amount of work, or 1 if it has no known duration."""
    return next((each for each in (media.duration, media.stated) if 0 < each < math.inf), 1.0)


def _advancing(
    bar: Bar, batches: Iterator[Descriptors], media: Media, span: TimeSpan
) -> Iterator[Descriptors]:
    """Yield the batches, while the bar advances by the share of the span that they have covered."""
    amount = workload(media)
    seconds = media.duration if media.end < math.inf else media.stated or math.inf
    done, most = max(span.start, 0) / amount, min(span.stop / amount, 1)
    for batch in batches:
        share = done
        if "t" in batch.axes and len(batch.positions) and media.duration:
            axis = batch.axes.index("t")
            time = float(batch.positions[-1, axis])
            share = time / batch.extent[axis] if batch.extent else (time - media.start) / seconds
            share = max(min(share, most), done)
        bar.advance(amount * (share - done))  # this raises once the work is no longer wanted
        done = share
        yield batch
