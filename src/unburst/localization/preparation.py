"""From checked files to a corpus: descriptors on disk, their projection, and the mixture."""

import functools
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..datasets.annotations import Axes
from ..datasets.descriptors import Descriptors
from ..datasets.errors import raise_problems
from ..fast.threads import parallel_map
from ..features import Extractor
from ..features.pair import NoDescriptorsError
from ..features.parts import between, part_seconds
from ..learning.folds import taking_turns
from ..learning.inputs import Input
from ..learning.passes import workload
from ..learning.pieces import Division, Span, each_in_pieces
from ..learning.vocabulary import Projection
from ..media.base import Media
from ..reference.types import Floats
from ..runtime.disk import check_space
from ..runtime.progress import Progress
from .corpus import Labelled
from .grid import Cells, ends
from .rows import in_row_order, plain, projected
from .stored_descriptors import StoredDescriptors

_SAMPLE = 100_000
_MOST_RAW_BYTES, _SAMPLED_RAW_BYTES = 3e9, 5e8
_TELLING_SHARE = 0.1  # of the recordings, from which the size of the rest is judged


def raw_bytes(inputs: Sequence[Input], extractor: Extractor) -> Floats:
    """What each one's descriptors take on disk, as far as the extractor can foresee."""
    row = 4 * sum(extractor.widths.values()) + 16
    return np.array([row * extractor.count(each.media) for each in inputs])


def vocabulary_files(inputs: Sequence[Input], extractor: Extractor, seed: int) -> list[int]:
    """All or, if their descriptors would take too much disk, some that show every label."""
    if (size := raw_bytes(inputs, extractor)).sum() <= _MOST_RAW_BYTES:
        return list(range(len(inputs)))
    held = [{event.label for event in each.recording.events} for each in inputs]
    counts = Counter(label for labels in held for label in labels)
    rarest = [min(sorted(labels), key=counts.__getitem__, default="") for labels in held]
    order = taking_turns(np.unique(rarest, return_inverse=True)[1], np.random.default_rng(seed))
    fitting = int(np.searchsorted(np.cumsum(size[order]), _SAMPLED_RAW_BYTES))
    return sorted(order[: max(fitting, len(set(rarest)))].tolist())


def extract_all(
    inputs: Sequence[Input],
    extractor: Extractor,
    axes: Axes,
    folder: Path,
    progress: Progress,
    projection: Projection | None = None,
) -> list[Labelled]:
    """With a `projection`, they are stored projected, in half precision."""

    def store(
        media: Media, batches: Iterator[Descriptors], span: Span, folder: Path
    ) -> list[StoredDescriptors]:
        name = media.name
        ordered = in_row_order(between(batches, *span), axes, name)
        if projection:
            ordered = map(compact, projected(ordered, projection, name))
        # A worker that was given up for dead may still be writing its own copy.
        return [StoredDescriptors.write(folder / uuid.uuid4().hex, ordered)]

    def join(_: Input, pieces: Iterable[StoredDescriptors]) -> StoredDescriptors:
        return functools.reduce(StoredDescriptors.extended, pieces)

    files, done, written = [], 0.0, 0
    total = sum(workload(each.media) for each in inputs)
    how = Division(extractor, part_seconds(extractor)), "Extracting descriptors", progress
    for n, stored in each_in_pieces(store, join, inputs, *how, details=[folder]):
        files.append(Labelled(*inputs[n], stored))
        done, written = done + workload(inputs[n].media), written + stored.nbytes
        if done >= _TELLING_SHARE * total:  # half, since the first files may be the busiest
            check_space(folder, written / done * (total - done) / 2)
    widths = {
        file.media.name: file.descriptors.row["values"].shape
        for file in files
        if file.descriptors.count
    }
    for usual, _ in Counter(widths.values()).most_common(1):
        raise_problems(
            [
                f"{name}: its descriptors have {its[0]} numbers, and the others' {usual[0]}; make "
                "them all the same way"
                for name, its in widths.items()
                if its != usual
            ]
        )
    return files


def sample(files: list[Labelled], cells: Cells, seed: int) -> tuple[Floats, float]:
    """Descriptors, and their mean number in a cell that has any.

    Half come from inside events, which may be too rare to get components of their own. Each label
    has an equal part in that half, however short its events.
    """
    if not any(file.descriptors.count for file in files):
        raise NoDescriptorsError(
            "no file gave descriptors; give larger ones, in which something changes"
        )
    labels = sorted({event.label for file in files for event in file.recording.events})

    def survey(file: Labelled) -> tuple[Floats, int]:
        grid, inside, occupied = cells.grid(file.media), np.zeros(len(labels)), set()
        for _, positions, *_ in file.descriptors:
            inside += _within(positions, file, labels).sum(axis=1)
            occupied |= set(np.ravel_multi_index(tuple(grid.cells_of(positions).T), grid.shape))
        return inside, len(occupied)

    inside, occupied = map(sum, zip(*parallel_map(survey, files), strict=True))
    total, rng, rows = sum(f.descriptors.count for f in files), np.random.default_rng(seed), []
    share = _SAMPLE / 2 / len(labels) / np.maximum(inside, 1)
    for file in files:
        for batch in file.descriptors:
            positions, x = batch.positions, batch.values
            for chance in (_SAMPLE / 2 / total, share @ _within(positions, file, labels)):
                rows.append(x[rng.random(len(x)) < chance])
    return np.concatenate(rows), total / occupied


def project_all(files: list[Labelled], projection: Projection) -> list[Labelled]:
    def project(file: Labelled) -> Labelled:
        raw = file.descriptors
        stored = StoredDescriptors.write(
            raw.file.with_suffix(".pca"), projected(raw, projection, file.media.name)
        )
        raw.file.unlink()
        return file._replace(descriptors=stored)

    return list(parallel_map(project, files))


def compact(found: Descriptors) -> Descriptors:
    """Pixels fit single precision, but seconds need not."""
    half = np.finfo(np.float16).max
    positions = found.positions if "t" in found.axes else found.positions.astype(np.float32)
    return plain(found.values.clip(-half, half).astype(np.float16), positions, found.axes)


def _within(positions: Floats, file: Labelled, labels: list[str]) -> Floats:
    """(C, N): whether each descriptor lies in an event of each label."""
    inside = np.zeros((len(labels), len(positions)), bool)
    for event in file.recording.events:
        start, stop = ends(np.array(event.window))
        rows = slice(*np.searchsorted(positions[:, 0], [start[0], stop[0]]))
        at = positions[rows, : len(start)]
        inside[labels.index(event.label), rows] |= ((start <= at) & (at < stop)).all(axis=1)
    return inside
