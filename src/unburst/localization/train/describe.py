"""From checked files to a corpus: descriptors on disk, their projection, and the mixture."""

import functools
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...datasets.annotations import Axes
from ...datasets.descriptors import Descriptors
from ...fast.threads import parallel_map
from ...features import Extractor
from ...features.pair import NoDescriptorsError
from ...features.parts import between, part_seconds
from ...learning.folds import taking_turns
from ...learning.inputs import Input
from ...learning.passes import workload
from ...learning.pieces import Division, Span, each_in_pieces
from ...learning.vocabulary import fit_mixture, fit_projection
from ...media.base import Media
from ...reference.types import Floats
from ...runtime.disk import check_space, workspace
from ...runtime.errors import raise_problems
from ...runtime.progress import Progress
from ..detect.bouts import plain_vocabulary
from ..encoder import Encoder, PictureUnits
from ..grid import Cells, ends
from ..rows import in_row_order, plain
from .corpus import Corpus
from .excerpts import only_excerpts, seconds_read
from .files import Labelled, StoredDescriptors, Vocabulary
from .plan import Plan
from .recipe import Recipe

_MOST_RAW_BYTES, _SAMPLED_RAW_BYTES = 3e9, 5e8
_TELLING_SHARE = 0.1  # of the recordings, from which the size of the rest is judged
_SAMPLE = 100_000  # descriptors, for the vocabulary
_MASS_WEIGHT = 4.0  # 2 to 8 cross-validate alike, on video and on sensors


@contextmanager
def described(
    recipe: Recipe, plan: Plan, unseen: Sequence[Input], progress: Progress, *, templates: bool
) -> Iterator[Corpus]:
    """The plan's files and then the `unseen`, projected and on disk."""
    inputs, extractor, axes = [*plan.inputs, *unseen], plan.extractor, plan.cells.axes
    if not recipe.preset:
        recordings, media = zip(*plan.inputs, strict=True)
        extractor = extractor.taught(recordings, media, recipe.seed, progress)
    first = vocabulary_files(plan.inputs, extractor, recipe.seed)
    rest = sorted({*range(len(inputs))} - {*first})
    early, late = ([inputs[n] for n in numbers] for numbers in (first, rest))
    parts = extractor.row_parts
    row = 2 * (parts.descriptors * recipe.sizes(extractor)[1] + parts.picture) + 8
    needed = raw_bytes(early, extractor).sum() + row * sum(_count(each, extractor) for each in late)
    with workspace(needed) as folder:
        files = extract_all(early, extractor, axes, folder, progress)
        vocabulary = _vocabulary(recipe, files, extractor, plan.cells, templates, progress)
        files = project_all(files, vocabulary)
        files += extract_all(late, extractor, axes, folder, progress, vocabulary)
        files = [files[n] for n in np.argsort([*first, *rest])]
        yield Corpus(files, vocabulary, plan.labels, folder)


def _vocabulary(
    recipe: Recipe,
    files: list[Labelled],
    extractor: Extractor,
    cells: Cells,
    templates: bool,
    progress: Progress,
) -> Vocabulary:
    per_row = extractor.row_parts.descriptors
    rows, rows_in_a_cell = sample(files, cells, _SAMPLE / per_row, recipe.seed)
    (x, picture), density = extractor.split(rows), rows_in_a_cell * per_row
    if extractor.gives_odds:
        (projection, mixture), templates = plain_vocabulary(x.shape[1]), False
    else:
        components, dimensions = recipe.sizes(extractor)
        projection = fit_projection(x, dimensions)
        mixture = fit_mixture(projection.apply(x), components, recipe.seed, progress)
    mass_weight = 0.0 if recipe.preset else _MASS_WEIGHT
    # In a sequence, a cell without descriptors is missing data and says nothing.
    still_mass = density if extractor.empty_is_still and not recipe.preset else 0.0
    units = picture_units(picture) if templates and picture.size else None
    encoder = Encoder(mixture, cells, density, mass_weight, still_mass, extractor.margin)
    return Vocabulary(extractor, projection, replace(encoder, picture=units))


def picture_units(picture: Floats) -> PictureUnits | None:
    """None if nothing varies in it."""
    origin, deviation = np.median(picture, axis=0), picture.std(axis=0, dtype=np.float64)
    if not deviation.any():
        return None
    return PictureUnits(origin.astype(np.float64), np.where(deviation > 0, deviation, 1))


def _count(each: Input, extractor: Extractor) -> float:
    """About how many of its descriptors are read."""
    count = extractor.count(each.media)
    return count * seconds_read(each) / each.media.duration if each.recording.excerpts else count


def raw_bytes(inputs: Sequence[Input], extractor: Extractor) -> Floats:
    """What each one's descriptors take on disk, as far as the extractor can foresee."""
    row = 4 * sum(extractor.widths.values()) + 16
    return np.array([row * _count(each, extractor) for each in inputs])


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
    vocabulary: Vocabulary | None = None,
) -> list[Labelled]:
    """With a `vocabulary`, they are stored projected, in half precision."""

    recordings = {media.name: recording for recording, media in inputs}

    def store(
        media: Media, batches: Iterator[Descriptors], span: Span, folder: Path
    ) -> list[StoredDescriptors]:
        name = media.name
        ordered = in_row_order(between(batches, *span), axes, name)
        ordered = only_excerpts(ordered, recordings[name])
        if vocabulary:
            ordered = map(compact, vocabulary.project(ordered, name))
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


def sample(files: list[Labelled], cells: Cells, count: float, seed: int) -> tuple[Floats, float]:
    """About `count` rows, and their mean number in a cell that has any.

    Half come from inside events, which may be too rare to get components of their own. Each label
    has an equal part in that half, however short its events.
    """
    if not any(file.descriptors.count for file in files):
        raise NoDescriptorsError(
            "no file gave descriptors; give larger ones, in which something changes"
        )
    labels = sorted({event.label for file in files for event in file.recording.events})

    def survey(file: Labelled) -> tuple[Floats, int]:
        grid = cells.grid(file.media)
        inside, occupied = np.zeros(len(labels)), np.zeros(grid.shape, bool)
        for _, positions, *_ in file.descriptors:
            inside += _within(positions, file, labels).sum(axis=1)
            occupied[tuple(grid.cells_of(positions).T)] = True
        return inside, int(occupied.sum())

    inside, occupied = map(sum, zip(*parallel_map(survey, files), strict=True))
    total, rng, rows = sum(f.descriptors.count for f in files), np.random.default_rng(seed), []
    share = count / 2 / len(labels) / np.maximum(inside, 1)
    for file in files:
        for batch in file.descriptors:
            positions, x = batch.positions, batch.values
            for chance in (count / 2 / total, share @ _within(positions, file, labels)):
                rows.append(x[rng.random(len(x)) < chance])
    return np.concatenate(rows), total / occupied


def project_all(files: list[Labelled], vocabulary: Vocabulary) -> list[Labelled]:
    def project(file: Labelled) -> Labelled:
        raw = file.descriptors
        stored = StoredDescriptors.write(
            raw.file.with_suffix(".pca"), vocabulary.project(raw, file.media.name)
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
