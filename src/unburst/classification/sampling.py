"""Passes over the files that sample or encode their descriptors, a batch at a time."""

import functools
import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..datasets import Descriptors, join
from ..fast.threads import pieces
from ..features import Extractor
from ..features.describing import describe_whole, warning_if_empty
from ..features.pair import NoDescriptorsError
from ..learning.inputs import Input
from ..learning.passes import each_input
from ..learning.vocabulary import SAMPLES, taking_turns
from ..reference.types import Floats, Ints
from ..runtime.errors import InputError, check_each, raise_problems
from ..runtime.progress import Progress

Result = TypeVar("Result")

SAMPLED_FILES = 200  # at a time, until they have given enough descriptors
_MOST_SAMPLE_VALUES = 2**28


class DescriptorLayout(NamedTuple):
    """The width of each channel and the axes, which all files of a model must share."""

    widths: dict[str, int]
    axes: str

    @classmethod
    def of(cls, batch: Descriptors) -> "DescriptorLayout":
        return cls({name: x.shape[1] for name, x in batch.channels.items()}, batch.axes)

    def __str__(self) -> str:
        channels = ", ".join(f"{width} in {name!r}" for name, width in self.widths.items())
        return f"{channels} numbers, at positions in {self.axes or 'no axis'}"

    def check(self, name: str, batch: Descriptors) -> None:
        if (theirs := self.of(batch)) != self:
            raise InputError(
                f"{name}: its descriptors have {theirs}, but the others have {self}; make them "
                "all the same way"
            )

    def checked(
        self, name: str, batches: Iterable[Descriptors], extractor: Extractor
    ) -> Iterator[Descriptors]:
        """Yield the batches that are not empty, checking the layout of all but a network's."""
        others = [member.widths.keys() for member in extractor.members[1:]]
        for batch in batches:
            if len(batch.positions):
                if batch.channels.keys() not in others:
                    self.check(name, batch)
                yield batch


def read_all(
    work: Callable[[Iterator[Descriptors]], Result],
    inputs: Sequence[Input],
    extractor: Extractor,
    layout: DescriptorLayout,
    title: str,
    progress: Progress,
    problems: list[str] | None = None,
) -> Iterator[tuple[int, Result]]:
    """Call `work` on each input's batches, after checking their layout. Yield (index, result)."""

    def run(each: Input, batches: Iterator[Descriptors]) -> Result:
        name = each.recording.name
        return work(layout.checked(name, warning_if_empty(batches, name), extractor))

    describe = functools.partial(describe_whole, extractor)
    return each_input(run, inputs, describe, title, progress, problems)


def relative_positions(batch: Descriptors) -> Floats:
    """Return the positions scaled to run from 0 to 1, or zeros (N, 1) if there are no axes."""
    if not batch.axes:
        return np.zeros((len(batch.positions), 1))
    where: Floats = (batch.positions / np.maximum(batch.extent, 1e-9)).clip(0, 1)
    return where


class DescriptorSample(NamedTuple):
    """The descriptors that a vocabulary is learned from."""

    channels: dict[str, Floats]
    where: Floats  # their `relative_positions`
    layout: DescriptorLayout
    in_a_file: float  # how many descriptors a median file has in all
    files: list[int]  # the indices of the inputs that were read for it

    def half_mirrored(self, extractor: Extractor) -> "DescriptorSample":
        """Mirror half of the sample, so that the vocabulary also suits mirrored video."""
        half, axes = {name: x[::2] for name, x in self.channels.items()}, self.layout.axes
        where = self.where[::2].astype(np.float32)
        other = extractor.mirrored(Descriptors(half, where, axes, (1,) * len(axes)))
        both = {
            name: np.vstack([x[1::2], other.channels[name]]) for name, x in self.channels.items()
        }
        return self._replace(channels=both, where=np.vstack([self.where[1::2], other.positions]))


def draw_sample(
    inputs: Sequence[Input],
    extractor: Extractor,
    rows: Ints,
    targets: Ints,
    seed: int,
    progress: Progress,
) -> DescriptorSample:
    """Draw descriptors from the inputs at these `rows`, taking the labels in turn."""
    problems: list[str] = []

    def read(work: Callable[..., Any], files: list[int], title: str) -> dict[int, Any]:
        describe, some = functools.partial(describe_whole, extractor), [inputs[n] for n in files]
        results = each_input(work, some, describe, title, progress, problems, files)
        return {files[n]: result for n, result in results if result}

    order = rows[taking_turns(targets[rows].argmax(axis=1), seed)].tolist()
    draw = functools.partial(_draw, math.ceil(SAMPLES / min(len(order), SAMPLED_FILES)), seed)
    drawn: dict[int, tuple[Descriptors, int]] = {}
    for piece in pieces(len(order), SAMPLED_FILES):
        drawn |= read(draw, order[piece], "Sampling descriptors")
        files = order[: piece.stop]
        if problems:  # report all damaged files at once, so that one round of fixes is enough
            rest = sorted({*range(len(inputs))} - {*files})
            read(lambda _, batches, __: deque(batches, 0), rest, "Checking the other files")
            raise_problems(problems)
        parts = [part for part, _ in drawn.values()]
        count = sum(len(part.positions) for part in parts)
        values = sum(x.size for part in parts for x in part.channels.values())
        if count > SAMPLES / 2 or values > _MOST_SAMPLE_VALUES / 2:
            break
    if not drawn:
        raise NoDescriptorsError(
            "no training file has descriptors: all are too small, short or still"
        )
    layouts = [DescriptorLayout.of(part) for part in parts]
    counts = Counter(map(str, layouts))
    layout = max(layouts, key=lambda each: counts[str(each)])
    check_each(lambda n: layout.check(inputs[n].recording.name, drawn[n][0]), drawn)
    channels = {name: np.vstack([part.channels[name] for part in parts]) for name in layout.widths}
    where = np.vstack([relative_positions(part) for part in parts])
    in_a_file = float(np.median([total for _, total in drawn.values()]))
    return DescriptorSample(channels, where, layout, in_a_file, files)


def _draw(
    quota: int, seed: int, _: Input, batches: Iterator[Descriptors], file: int
) -> tuple[Descriptors, int] | None:
    """Return up to `quota` random descriptors of a file, and the number that it has in all.

    Wide descriptors get a lower quota. Each gets a random key, and the lowest keys are kept.
    """
    random = np.random.default_rng([seed, file])
    chosen, keys, count = None, np.empty(0), 0
    for batch in batches:
        if len(batch.positions):
            count += len(batch.positions)
            width = sum(x.shape[1] for x in batch.channels.values())
            most = max(quota * min(_MOST_SAMPLE_VALUES // width, SAMPLES) // SAMPLES, 1)
            keys = np.append(keys, random.random(len(batch.positions)))
            lowest = np.argsort(keys)[:most]
            chosen, keys = join([chosen, batch] if chosen else [batch]).take(lowest), keys[lowest]
    return (chosen, count) if chosen else None
