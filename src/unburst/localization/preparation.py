"""From checked files to a corpus: descriptors on disk, their projection, and the mixture."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..datasets.annotations import Recording
from ..datasets.errors import InputError, warn
from ..fast.threads import parallel_map
from ..features.base import Descriptors, Facts
from ..features.extractors import Extractor
from ..learning.stored_descriptors import Spool
from ..learning.vocabulary import Projection
from ..reference.types import Floats
from ..runtime.progress import Bar, Progress, workload
from ..runtime.workers import spread
from .corpus import Labelled
from .grid import Cells, ends
from .inputs import Checked

Result = TypeVar("Result")

_SAMPLE = 100_000


def each_recording(
    work: Callable[..., Result],
    checked: Checked,
    title: str,
    progress: Progress,
    problems: list[str] | None = None,
    more: tuple[object, ...] = (),
) -> dict[int, Result]:
    """`spread` of work(bar, recording, facts, *more), by the files' numbers."""
    items = [(*file, *more) for file in checked]
    ends = [0.0, *itertools.accumulate(workload(facts) for _, facts in checked)]
    names, results = [recording.name for recording, _ in checked], {}
    with progress.bar(title, ends[-1]) as bar:
        for n, result in spread(lambda item: work(bar, *item), items, names, problems):
            bar.reach(ends[n + 1])
            results[n] = result
    return results


def extract_all(
    checked: Checked, extractor: Extractor, folder: Path, progress: Progress
) -> list[Labelled]:
    def extract(bar: Bar, _: Recording, facts: Facts, folder: Path) -> Spool:
        # A worker that was given up for dead may still be writing its own copy.
        spool = Spool.write(folder / uuid.uuid4().hex, bar.follow(extractor.extract(facts), facts))
        if not spool.count:
            warn_of_no_descriptors(facts)
        return spool

    spools = each_recording(extract, checked, "Extracting descriptors", progress, more=(folder,))
    return [Labelled(*checked[n], spool) for n, spool in spools.items()]


def sample(files: list[Labelled], cells: Cells, seed: int) -> tuple[Floats, float]:
    """Descriptors, and their mean number in a cell that has any.

    Half come from inside events, which may be too rare to get components of their own. Each label
    has an equal part in that half, however short its events.
    """
    if not any(file.descriptors.count for file in files):
        raise InputError("no file gave descriptors; give larger ones, in which something changes")
    labels = sorted({event.label for file in files for event in file.recording.events})

    def survey(file: Labelled) -> tuple[Floats, int]:
        grid, inside, occupied = cells.grid(file.facts), np.zeros(len(labels)), set()
        for positions, _ in file.descriptors:
            inside += _within(positions, file, labels).sum(axis=1)
            occupied |= set(np.ravel_multi_index(tuple(grid.cells_of(positions).T), grid.shape))
        return inside, len(occupied)

    inside, occupied = map(sum, zip(*parallel_map(survey, files), strict=True))
    total, rng, rows = sum(f.descriptors.count for f in files), np.random.default_rng(seed), []
    share = _SAMPLE / 2 / len(labels) / np.maximum(inside, 1)
    for file in files:
        for positions, x in file.descriptors:
            for chance in (_SAMPLE / 2 / total, share @ _within(positions, file, labels)):
                rows.append(x[rng.random(len(x)) < chance])
    return np.concatenate(rows), total / occupied


def projected(batches: Iterable[Descriptors], projection: Projection) -> Iterator[Descriptors]:
    for positions, values in batches:
        yield Descriptors(positions, projection.apply(values).astype(np.float32))


def project_all(files: list[Labelled], projection: Projection) -> list[Labelled]:
    def project(file: Labelled) -> Labelled:
        raw = file.descriptors
        spool = Spool.write(raw.file.with_suffix(".pca"), projected(raw, projection))
        raw.file.unlink()
        return file._replace(descriptors=spool)

    return list(parallel_map(project, files))


def warn_of_no_descriptors(facts: Facts) -> None:
    cause = "too small or blank" if facts.kind == "image" else "too short, or nothing moves in it"
    warn(f"{facts.path}: no descriptors; it is {cause}")


def _within(positions: Floats, file: Labelled, labels: list[str]) -> Floats:
    """(C, N): whether each descriptor lies in an event of each label."""
    inside = np.zeros((len(labels), len(positions)), bool)
    for event in file.recording.events:
        start, stop = ends(np.array(event.window))
        rows = slice(*np.searchsorted(positions[:, 0], [start[0], stop[0]]))
        at = positions[rows, : len(start)]
        inside[labels.index(event.label), rows] |= ((start <= at) & (at < stop)).all(axis=1)
    return inside
