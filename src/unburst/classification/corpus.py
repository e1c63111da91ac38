"""Passes over the files of a data set, which never hold all their descriptors at once."""

import functools
import itertools
import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..datasets import Descriptors, Recording, join
from ..datasets.reading import Reading
from ..fast.threads import pieces
from ..features import Extractor
from ..features.describing import describe_whole, warning_if_empty
from ..features.network import with_network
from ..features.pair import NoDescriptorsError
from ..learning.inputs import Input, choose_extractor, fitting, open_inputs, training_kind
from ..learning.passes import each_input
from ..learning.vocabulary import SAMPLES, taking_turns
from ..reference.types import Floats, Ints
from ..runtime.disk import check_space
from ..runtime.errors import check_each, raise_problems
from ..runtime.progress import Progress
from .codebook import Layout, Sample, shares
from .recipe import Recipe

Result = TypeVar("Result")

_SAMPLED_FILES = 200
_MOST_SAMPLE_VALUES = 2**28


def open_for_training(
    recordings: Sequence[Recording],
    recipe: Recipe,
    reading: Reading,
    progress: Progress,
    problems: list[str] | None = None,
) -> tuple[list[Input], Extractor]:
    """The inputs that open and fit, and the extractor that suits them."""
    found = [] if problems is None else problems
    kind, reading = training_kind(recordings, recipe.chosen, reading, None)
    inputs = open_inputs(recordings, kind, reading, progress, found, measured=True)
    if not any(each.media.kind == kind for each in inputs):
        raise_problems(found)
    extractor, media = choose_extractor(inputs, kind, recipe.extractors, recipe.chosen)
    extractor = with_network(recipe.network, extractor, media, bool(recipe.chosen))
    extractor = extractor.adapted(media, None)
    inputs = fitting(inputs, extractor, found)
    if problems is None:
        raise_problems(found)
    return inputs, extractor


def read_all(
    work: Callable[[Iterator[Descriptors]], Result],
    inputs: Sequence[Input],
    extractor: Extractor,
    layout: Layout,
    title: str,
    progress: Progress,
    problems: list[str] | None = None,
) -> Iterator[tuple[int, Result]]:
    """`work` on each input's batches, which must have this layout."""

    def checked(each: Input, batches: Iterator[Descriptors]) -> Result:
        name = each.recording.name
        return work(
            layout.check(name, b) for b in warning_if_empty(batches, name) if len(b.positions)
        )

    describe = functools.partial(describe_whole, extractor)
    return each_input(checked, inputs, describe, title, progress, problems)


class Corpus:
    """The files of a training run, and a temporary folder for what is computed from them."""

    def __init__(
        self, inputs: Sequence[Input], extractor: Extractor, folder: Path, progress: Progress
    ) -> None:
        self.inputs, self.extractor = list(inputs), extractor
        self._folder, self._progress, self._numbers = folder, progress, itertools.count()
        self.sampled: list[int] = []

    def read(
        self,
        work: Callable[[Iterator[Descriptors]], Result],
        layout: Layout,
        title: str,
        numbers: Sequence[int] | None = None,
    ) -> Iterator[Result]:
        """`work` on each file, or on some, in order. All damaged files are raised at the end."""
        inputs = self.inputs if numbers is None else [self.inputs[n] for n in numbers]
        return (r for _, r in read_all(work, inputs, self.extractor, layout, title, self._progress))

    def check_space(self, entries: int) -> None:
        """For this many entries in the vectors of each file."""
        check_space(self._folder, 4 * entries * len(self.inputs))

    def sample(self, rows: Ints, strata: Ints, seed: int) -> Sample:
        """Descriptors from some of these files, which take turns by stratum."""
        order = rows[taking_turns(strata, seed)]
        quota = math.ceil(SAMPLES / min(len(order), _SAMPLED_FILES))
        draw = functools.partial(_draw, quota=quota, seed=seed)
        drawn: dict[int, tuple[Descriptors, int]] = {}
        for batch in pieces(len(order), _SAMPLED_FILES):
            numbers, problems = order[batch].tolist(), list[str]()
            found = self._pass(draw, numbers, "Sampling descriptors", problems)
            drawn |= {numbers[n]: each for n, each in found if each}
            self.sampled += numbers
            if problems:
                self._check_the_rest(problems)
            parts = [part for part, _ in drawn.values()]
            values = sum(x.size for part in parts for x in part.channels.values())
            if (
                2 * sum(len(p.positions) for p in parts) > SAMPLES
                or 2 * values > _MOST_SAMPLE_VALUES
            ):
                break
        if not drawn:
            raise NoDescriptorsError(
                "no training file has descriptors: all are too small, short or still"
            )
        layout = _common_layout(
            [(self.inputs[n].recording.name, part) for n, (part, _) in drawn.items()]
        )
        channels = {
            name: np.concatenate([p.channels[name] for p in parts]) for name in layout.widths
        }
        where = np.concatenate([shares(part) for part in parts])
        return Sample(
            channels, where, layout, float(np.median([count for _, count in drawn.values()]))
        )

    def store(self, rows: Iterable[Sequence[Floats]]) -> list[Floats]:
        """Each file's float32 arrays, stacked on disk. Plain writes report a full disk."""
        paths: list[Path] = []
        with ExitStack() as stack:
            for arrays in rows:
                if not paths:
                    paths, shapes = (
                        [self._new_path(".f32") for _ in arrays],
                        [a.shape for a in arrays],
                    )
                    streams = [stack.enter_context(path.open("wb")) for path in paths]
                for stream, array in zip(streams, arrays, strict=True):
                    stream.write(np.ascontiguousarray(array, np.float32).data)
        stored = zip(paths, shapes, strict=True)
        return [np.memmap(path, np.float32, "r").reshape(-1, *shape) for path, shape in stored]

    def _check_the_rest(self, problems: list[str]) -> None:
        """Training cannot go on, but one round of fixes should be enough."""
        rest = sorted({*range(len(self.inputs))} - {*self.sampled})
        list(self._pass(lambda _, b, __: deque(b, 0), rest, "Checking the other files", problems))
        raise_problems(problems)

    def _pass(
        self, work: Callable[..., Any], numbers: list[int], title: str, problems: list[str]
    ) -> Iterator[tuple[int, Any]]:
        inputs = [self.inputs[n] for n in numbers]
        describe = functools.partial(describe_whole, self.extractor)
        return each_input(work, inputs, describe, title, self._progress, problems, numbers)

    def _new_path(self, suffix: str) -> Path:
        return self._folder / f"{next(self._numbers)}{suffix}"


def _draw(
    _: Input, batches: Iterator[Descriptors], number: int, quota: int, seed: int
) -> tuple[Descriptors, int] | None:
    """Up to `quota` of a file's descriptors, each as likely as any other, and their number."""
    random = np.random.default_rng([seed, number])
    chosen, keys, count = None, np.empty(0), 0
    for found in batches:
        count += len(found.positions)
        if len(found.positions):
            width = sum(x.shape[1] for x in found.channels.values())
            most = max(quota * min(_MOST_SAMPLE_VALUES // width, SAMPLES) // SAMPLES, 1)
            keys = np.append(keys, random.random(len(found.positions)))
            best = np.argsort(keys)[:most]
            chosen = join([chosen, found] if chosen else [found]).take(best)
            keys = keys[best]
    return (chosen, count) if chosen else None


def _common_layout(named: list[tuple[str, Descriptors]]) -> Layout:
    layouts = [Layout.of(found) for _, found in named]
    usual = Counter(map(str, layouts)).most_common(1)[0][0]
    layout = next(each for each in layouts if str(each) == usual)
    check_each(lambda pair: layout.check(*pair), named)
    return layout
