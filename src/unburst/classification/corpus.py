"""Passes over the files of a data set, which never hold all their descriptors at once."""

import functools
import itertools
import math
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..datasets import Descriptors, join
from ..datasets.errors import InputError, check_each, raise_problems, warn
from ..fast.threads import pieces
from ..learning.vocabulary import SAMPLES
from ..reference.types import Floats, Ints
from ..runtime.progress import Progress
from ..runtime.workers import spread
from .codebook import Layout, Sample, shares
from .sources import Readable

Result = TypeVar("Result")

_SAMPLED_FILES = 200
_MOST_SAMPLE_VALUES = 2**28


def read_all(
    files: Sequence[Readable],
    layout: Layout,
    work: Callable[[Iterator[Descriptors]], Result],
    title: str,
    progress: Progress,
) -> Iterator[Result]:
    """`work` on the sets of each file, in order. All damaged files are raised at the end."""
    return (result for _, result in each_file(checking(work, layout), files, title, progress))


def checking(
    work: Callable[[Iterator[Descriptors]], Result], layout: Layout
) -> Callable[[Readable, None], Result]:
    """`work` on a file's sets, which must have this layout. A file without any gets a warning."""

    def sets(file: Readable) -> Iterator[Descriptors]:
        is_empty = True
        for found in file.describe():
            layout.check(file.name, found)
            if len(found.positions):
                is_empty = False
                yield found
        if is_empty:
            warn(f"{file.name}: no descriptors (too small, short or still), so its vector is 0")

    return lambda file, _: work(sets(file))


def each_file(
    work: Callable[[Readable, Any], Result],
    files: Sequence[Readable],
    title: str,
    progress: Progress,
    problems: list[str] | None = None,
    details: Sequence[object] | None = None,
) -> Iterator[tuple[int, Result]]:
    """`spread` with a bar. `work` takes a file and its entry in `details`."""

    def read(item: tuple[Readable, object]) -> Result:
        (name, describe), detail = item
        return work(Readable(name, lambda: bar.watch(describe())), detail)

    items = list(zip(files, details or [None] * len(files), strict=True))
    with progress.bar(title, len(files)) as bar:
        for number, result in spread(read, items, [file.name for file in files], problems):
            bar.reach(number + 1)
            yield number, result


class Corpus:
    """The files of a training run, and a temporary folder for what is computed from them."""

    def __init__(self, files: Sequence[Readable], folder: Path, progress: Progress) -> None:
        self.files, self._folder, self._progress = list(files), folder, progress
        self._numbers = itertools.count()
        self.sampled: list[int] = []

    def sample(self, rows: Ints, strata: Ints, seed: int) -> Sample:
        """Descriptors from some of these files, which take turns by stratum."""
        order = _taking_turns(rows, strata, np.random.default_rng(seed))
        quota = math.ceil(SAMPLES / min(len(order), _SAMPLED_FILES))
        draw = functools.partial(_draw, quota=quota, seed=seed)
        drawn: dict[int, tuple[Descriptors, int]] = {}
        for batch in pieces(len(order), _SAMPLED_FILES):
            numbers = order[batch].tolist()
            files, problems = [self.files[n] for n in numbers], list[str]()
            found = each_file(
                draw, files, "Sampling descriptors", self._progress, problems, numbers
            )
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
            raise InputError("no training file has descriptors: all are too small, short or still")
        layout = _common_layout([(self.files[n].name, part) for n, (part, _) in drawn.items()])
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
                    stream.write(array.astype(np.float32, copy=False).tobytes())
        stored = zip(paths, shapes, strict=True)
        return [np.memmap(path, np.float32, "r").reshape(-1, *shape) for path, shape in stored]

    def _check_the_rest(self, problems: list[str]) -> None:
        """Training cannot go on, but one round of fixes should be enough."""
        rest = [self.files[n] for n in sorted({*range(len(self.files))} - {*self.sampled})]
        list(each_file(_read_through, rest, "Checking the other files", self._progress, problems))
        raise_problems(problems)

    def _new_path(self, suffix: str) -> Path:
        return self._folder / f"{next(self._numbers)}{suffix}"


@contextmanager
def open_corpus(files: Sequence[Readable], progress: Progress) -> Iterator[Corpus]:
    with tempfile.TemporaryDirectory(prefix="unburst-", ignore_cleanup_errors=True) as folder:
        yield Corpus(files, Path(folder), progress)


def _draw(file: Readable, number: int, quota: int, seed: int) -> tuple[Descriptors, int] | None:
    """Up to `quota` of a file's descriptors, each as likely as any other, and their number."""
    random = np.random.default_rng([seed, number])
    chosen, keys, count = None, np.empty(0), 0
    for found in file.describe():
        count += len(found.positions)
        if len(found.positions):
            width = sum(x.shape[1] for x in found.channels.values())
            most = max(quota * min(_MOST_SAMPLE_VALUES // width, SAMPLES) // SAMPLES, 1)
            keys = np.append(keys, random.random(len(found.positions)))
            best = np.argsort(keys)[:most]
            chosen = select(join([chosen, found] if chosen else [found]), best)
            keys = keys[best]
    return (chosen, count) if chosen else None


def _read_through(file: Readable, _: None) -> None:
    deque(file.describe(), maxlen=0)


def select(found: Descriptors, rows: Ints) -> Descriptors:
    channels = {name: x[rows] for name, x in found.channels.items()}
    return found._replace(channels=channels, positions=found.positions[rows])


def _taking_turns(rows: Ints, strata: Ints, random: np.random.Generator) -> Ints:
    """Shuffled, with every stratum's first file before any second one."""
    order = random.permutation(len(rows))
    seen: Counter[int] = Counter()
    turns = []
    for stratum in strata[order].tolist():
        turns.append(seen[stratum])
        seen[stratum] += 1
    return rows[order[np.argsort(turns, kind="stable")]]


def _common_layout(named: list[tuple[str, Descriptors]]) -> Layout:
    layouts = [Layout.of(found) for _, found in named]
    usual = Counter(map(str, layouts)).most_common(1)[0][0]
    layout = next(each for each in layouts if str(each) == usual)
    check_each(lambda pair: layout.check(*pair), named)
    return layout
