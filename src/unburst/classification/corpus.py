"""Passes over the files of a data set, which never hold all their descriptors at once."""

import itertools
import math
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from ..datasets import DescriptorSet, join_sets, read_descriptors, write_descriptors
from ..datasets.errors import InputError, InputWarning, raise_problems
from ..fast.threads import parallel_map, pieces
from ..progress import Progress
from ..reference.types import Floats, Ints
from ..vocabulary import SAMPLES
from .codebook import Layout, Sample, shares
from .sources import Readable

Result = TypeVar("Result")

_SAMPLED_FILES = 200
_MOST_SAMPLE_VALUES = 2**28
# Sampled files up to this size are kept on disk, so that they need not be extracted again.
_MOST_KEPT_BYTES = 2**25


def read_all(
    files: Sequence[Readable],
    layout: Layout,
    work: Callable[[Iterator[DescriptorSet]], Result],
    title: str,
    progress: Progress,
) -> Iterator[Result]:
    """`work` on the sets of each file, in order. Files without descriptors get a warning."""

    def read(file: Readable) -> tuple[Result, int]:
        counts = []

        def sets() -> Iterator[DescriptorSet]:
            for found in file.describe():
                layout.check(file.name, found)
                counts.append(len(found.positions))
                if counts[-1]:
                    yield found

        return work(sets()), sum(counts)

    results = each_file(read, files, title, progress)
    for file, (result, count) in zip(files, results, strict=True):
        if not count:
            message = f"{file.name}: no descriptors (too small, short or still), so its vector is 0"
            warnings.warn(message, InputWarning, stacklevel=2)
        yield result


def each_file(
    work: Callable[[Readable], Result], files: Sequence[Readable], title: str, progress: Progress
) -> Iterator[Result]:
    """One file to a thread. BLAS would start threads of its own, and fight them."""
    with threadpool_limits(1, "blas"):
        yield from progress.over(parallel_map(work, files), title, len(files))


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
        drawn: dict[str, tuple[DescriptorSet, int]] = {}
        for batch in pieces(len(order), _SAMPLED_FILES):
            numbers = order[batch].tolist()
            with threadpool_limits(1, "blas"):
                found = parallel_map(lambda n: self._draw(n, quota, seed), numbers)
                found = self._progress.over(found, "Sampling descriptors", len(numbers))
                drawn |= {f"{n}": each for n, each in zip(numbers, found, strict=True) if each}
            self.sampled += numbers
            parts = [part for part, _ in drawn.values()]
            values = sum(x.size for part in parts for x in part.channels.values())
            if (
                2 * sum(len(p.positions) for p in parts) > SAMPLES
                or 2 * values > _MOST_SAMPLE_VALUES
            ):
                break
        if not drawn:
            raise InputError("no training file has descriptors: all are too small, short or still")
        layout = _common_layout([(self.files[int(n)].name, part) for n, (part, _) in drawn.items()])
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

    def _draw(self, number: int, quota: int, seed: int) -> tuple[DescriptorSet, int] | None:
        """Up to `quota` of a file's descriptors, each as likely as any other, and their number."""
        random, file = np.random.default_rng([seed, number]), self.files[number]
        kept: list[DescriptorSet] = []
        chosen, keys, count, size = None, np.empty(0), 0, 0
        for found in file.describe():
            count += len(found.positions)
            size += sum(x.nbytes for x in found.channels.values())
            kept = [*kept, found] if size <= _MOST_KEPT_BYTES else []
            if len(found.positions):
                width = sum(x.shape[1] for x in found.channels.values())
                most = max(quota * min(_MOST_SAMPLE_VALUES // width, SAMPLES) // SAMPLES, 1)
                keys = np.append(keys, random.random(len(found.positions)))
                best = np.argsort(keys)[:most]
                chosen, keys = (
                    select(join_sets([chosen, found] if chosen else [found]), best),
                    keys[best],
                )
        if kept and chosen:
            write_descriptors(kept, path := self._new_path(".npz"))
            self.files[number] = Readable(file.name, lambda: read_descriptors(path))
        return (chosen, count) if chosen else None

    def _new_path(self, suffix: str) -> Path:
        return self._folder / f"{next(self._numbers)}{suffix}"


@contextmanager
def open_corpus(files: Sequence[Readable], progress: Progress) -> Iterator[Corpus]:
    with tempfile.TemporaryDirectory(prefix="unburst-", ignore_cleanup_errors=True) as folder:
        yield Corpus(files, Path(folder), progress)


def select(found: DescriptorSet, rows: Ints) -> DescriptorSet:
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


def _common_layout(named: list[tuple[str, DescriptorSet]]) -> Layout:
    layouts = [Layout.of(found) for _, found in named]
    usual = Counter(map(str, layouts)).most_common(1)[0][0]
    layout, problems = next(each for each in layouts if str(each) == usual), []
    for name, found in named:
        try:
            layout.check(name, found)
        except InputError as problem:
            problems.append(str(problem))
    raise_problems(problems)
    return layout
