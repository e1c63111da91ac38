"""Building a corpus: extract the descriptors, learn the vocabulary, and project them."""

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
from ...features.base import part_seconds
from ...features.describing import between
from ...features.pair import NoDescriptorsError, Pair, interleaved
from ...learning.inputs import Input
from ...learning.passes import Division, TimeSpan, each_in_pieces, workload
from ...learning.vocabulary import fit_mixture, fit_projection, taking_turns
from ...media.base import Media
from ...reference.types import Floats
from ...runtime.disk import check_space, workspace
from ...runtime.errors import raise_problems
from ...runtime.progress import Progress
from ..detect.bouts import plain_vocabulary
from ..encoder import Encoder, PictureUnits, Second, marked
from ..grid import CellSize, ends
from ..rows import in_row_order, plain
from .corpus import Corpus, Vocabulary
from .files import StoredDescriptors, TrainingFile, only_excerpts, seconds_read
from .plan import EventRecipe, ViewPlan

# If the raw descriptors would exceed MOST_RAW_BYTES, only SAMPLED_RAW_BYTES of them are kept raw.
MOST_RAW_BYTES, SAMPLED_RAW_BYTES = 3e9, 5e8
_TELLING_SHARE = 0.1  # once this share is extracted, it tells how much disk the rest will take
_SAMPLE = 100_000  # descriptors, for the vocabulary
_MASS_WEIGHT = 4.0  # 2 to 8 cross-validate alike, on video and on sensors


@contextmanager
def open_corpus(
    recipe: EventRecipe,
    plan: ViewPlan,
    progress: Progress,
    *,
    templates: bool,
    unseen: Sequence[Input] = (),
) -> Iterator[Corpus]:
    """Give a corpus of the plan's files, whose descriptors stay on disk during the block.

    The `unseen` files come last in the corpus, and are not used to fit the vocabulary.
    """
    inputs, extractor, axes = [*plan.inputs, *unseen], plan.extractor, plan.cells.axes
    if not recipe.preset:
        recordings, media = zip(*plan.inputs, strict=True)
        extractor = extractor.taught(recordings, media, recipe.seed, progress)
    # The first files are stored raw until the vocabulary exists. The rest are projected at once.
    counts = np.array([_descriptors_read(each, extractor) for each in inputs])
    raw_bytes = counts * (4 * sum(extractor.widths.values()) + 16)
    first = _vocabulary_files(plan.inputs, raw_bytes[: len(plan.inputs)], recipe.seed)
    rest = sorted({*range(len(inputs))} - {*first})
    parts = extractor.row_parts
    projected_row = 2 * (parts.descriptors * recipe.sizes(extractor)[1] + parts.picture) + 8
    with workspace(raw_bytes[first].sum() + projected_row * counts[rest].sum()) as folder:
        files = _extract([inputs[n] for n in first], extractor, axes, folder, progress)
        vocabulary = _fit_vocabulary(recipe, files, extractor, plan.cells, templates, progress)
        files = list(parallel_map(functools.partial(_project, vocabulary), files))
        files += _extract([inputs[n] for n in rest], extractor, axes, folder, progress, vocabulary)
        files = [files[n] for n in np.argsort([*first, *rest])]
        yield Corpus(files, vocabulary, plan.labels, folder)


def _descriptors_read(each: Input, extractor: Extractor) -> float:
    """Estimate how many descriptors the file or its excerpts give."""
    count = extractor.count(each.media)
    return count * seconds_read(*each) / each.media.duration if each.recording.excerpts else count


def _vocabulary_files(inputs: Sequence[Input], raw_bytes: Floats, seed: int) -> list[int]:
    """Return the indices of the files to fit the vocabulary to: all, or some with every label."""
    if raw_bytes.sum() <= MOST_RAW_BYTES:
        return list(range(len(inputs)))
    labels_by_file = [{event.label for event in each.recording.events} for each in inputs]
    counts = Counter(label for labels in labels_by_file for label in labels)
    rarest = [min(sorted(labels), key=counts.__getitem__, default="") for labels in labels_by_file]
    order = taking_turns(np.unique(rarest, return_inverse=True)[1], seed)
    affordable = int(np.searchsorted(np.cumsum(raw_bytes[order]), SAMPLED_RAW_BYTES))
    return sorted(order[: max(affordable, len(set(rarest)))].tolist())


def _extract(
    inputs: Sequence[Input],
    extractor: Extractor,
    axes: Axes,
    folder: Path,
    progress: Progress,
    vocabulary: Vocabulary | None = None,
) -> list[TrainingFile]:
    """Store each file's descriptors: raw or, with a vocabulary, projected and in half precision."""
    recordings = {media.name: recording for recording, media in inputs}

    def store(
        media: Media, batches: Iterator[Descriptors], span: TimeSpan, folder: Path
    ) -> list[StoredDescriptors]:
        batches = in_row_order(between(batches, *span), axes, media.name)
        batches = only_excerpts(batches, recordings[media.name])
        if vocabulary:
            batches = map(_compact, vocabulary.project(batches, media.name))
        # The name is random, since a worker that was given up for dead may still be writing.
        return [StoredDescriptors.write(folder / uuid.uuid4().hex, batches)]

    def join(_: Input, pieces: Iterable[StoredDescriptors]) -> StoredDescriptors:
        return functools.reduce(StoredDescriptors.extended, pieces)

    files, done, written = [], 0.0, 0
    total = sum(workload(each.media) for each in inputs)
    division, title = Division(extractor, part_seconds(extractor)), "Extracting descriptors"
    for n, stored in each_in_pieces(store, join, inputs, division, title, progress, None, [folder]):
        files.append(TrainingFile(*inputs[n], stored))
        done, written = done + workload(inputs[n].media), written + stored.nbytes
        # Require only half, since the first files may be the busiest.
        if done >= _TELLING_SHARE * total:
            check_space(folder, written / done * (total - done) / 2)
    _check_widths(files)
    return files


def _check_widths(files: list[TrainingFile]) -> None:
    widths = {m.name: stored.row["values"].shape[0] for _, m, stored in files if stored.count}
    counts = Counter(widths.values())
    usual = max(counts, key=counts.__getitem__, default=0)
    raise_problems(
        [
            f"{name}: its descriptors have {width} numbers, and the others' {usual}; make them all "
            "the same way"
            for name, width in widths.items()
            if width != usual
        ]
    )


def _project(vocabulary: Vocabulary, file: TrainingFile) -> TrainingFile:
    """Replace a file's raw descriptors on disk by the projected ones."""
    raw = file.descriptors
    batches = vocabulary.project(raw, file.media.name)
    stored = StoredDescriptors.write(raw.file.with_suffix(".pca"), batches)
    raw.file.unlink()
    return file._replace(descriptors=stored)


def _compact(batch: Descriptors) -> Descriptors:
    """Convert values to float16, and positions without time to float32, to save disk space."""
    half = np.finfo(np.float16).max
    positions = batch.positions if "t" in batch.axes else batch.positions.astype(np.float32)
    return plain(batch.values.clip(-half, half).astype(np.float16), positions, batch.axes)


def _fit_vocabulary(
    recipe: EventRecipe,
    files: list[TrainingFile],
    extractor: Extractor,
    cells: CellSize,
    templates: bool,
    progress: Progress,
) -> Vocabulary:
    per_row = extractor.row_parts.descriptors
    rows, rows_in_a_cell = _sample(files, cells, _SAMPLE / per_row, recipe.seed)
    x, picture = extractor.split(rows)
    units = None
    if extractor.gives_odds:
        projection, mixture = plain_vocabulary(x.shape[1])
    else:
        components, dimensions = recipe.sizes(extractor)
        projection = fit_projection(x, dimensions)
        mixture = fit_mixture(projection.apply(x), components, recipe.seed, progress)
        if templates and picture.size:
            units = picture_units(picture)
    density = rows_in_a_cell * per_row
    mass_weight = 0.0 if recipe.preset else _MASS_WEIGHT
    still_mass = density if extractor.empty_is_still and not recipe.preset else 0.0
    encoder = Encoder(
        mixture, cells, density, mass_weight, still_mass, extractor.margin, picture=units
    )
    return Vocabulary(extractor, projection, encoder)


def picture_units(picture: Floats) -> PictureUnits | None:
    """Return the units that standardize the picture's numbers, or None if none of them varies."""
    origin, deviation = np.median(picture, axis=0), picture.std(axis=0, dtype=np.float64)
    if not deviation.any():
        return None
    return PictureUnits(origin.astype(np.float64), np.where(deviation > 0, deviation, 1))


def _sample(
    files: list[TrainingFile], cells: CellSize, count: float, seed: int
) -> tuple[Floats, float]:
    """Draw about `count` rows. Also return the mean number of rows in a cell that has any.

    Half come from inside events, which may otherwise be too rare to get components of their own.
    Each label has an equal part in that half, however short its events are.
    """
    total = sum(file.descriptors.count for file in files)
    if not total:
        raise NoDescriptorsError(
            "no file gave descriptors; give larger ones, in which something changes"
        )
    labels = sorted({event.label for file in files for event in file.recording.events})

    def survey(file: TrainingFile) -> tuple[Floats, int]:
        grid = cells.grid(file.media)
        inside, occupied = np.zeros(len(labels)), np.zeros(grid.shape, bool)
        for batch in file.descriptors:
            inside += _is_in_events(batch.positions, file, labels).sum(axis=1)
            occupied[tuple(grid.cells_of(batch.positions).T)] = True
        return inside, int(occupied.sum())

    inside, occupied = map(sum, zip(*parallel_map(survey, files), strict=True))
    chance_by_label = count / 2 / len(labels) / np.maximum(inside, 1)
    rng, rows = np.random.default_rng(seed), []
    for file in files:
        for batch in file.descriptors:
            x, is_inside = batch.values, _is_in_events(batch.positions, file, labels)
            rows.append(x[rng.random(len(x)) < count / 2 / total])
            rows.append(x[rng.random(len(x)) < chance_by_label @ is_inside])
    return np.concatenate(rows), total / occupied


def _is_in_events(positions: Floats, file: TrainingFile, labels: list[str]) -> Floats:
    """Return (labels, positions): whether each position lies in an event of each label."""
    inside = np.zeros((len(labels), len(positions)), bool)
    for event in file.recording.events:
        start, stop = ends(np.array(event.window))
        rows = slice(*np.searchsorted(positions[:, 0], [start[0], stop[0]]))
        at = positions[rows, : len(start)]
        inside[labels.index(event.label), rows] |= ((start <= at) & (at < stop)).all(axis=1)
    return inside


def join_corpora(own: Corpus, network: Corpus) -> Corpus:
    """Join the descriptors and vocabularies of an extractor and a network, with equal mass."""
    width = max(corpus.vocabulary.projection.axes.shape[1] for corpus in (own, network))
    files = []
    for first, second in zip(own.files, network.files, strict=True):
        streams = [
            (_compact(marked(batch, 0, width)) for batch in first.descriptors),
            (_compact(marked(batch, 1, width)) for batch in second.descriptors),
        ]
        path = first.descriptors.file.with_suffix(".pair")
        stored = StoredDescriptors.write(path, interleaved(streams, own.encoder.cells.axes[0]))
        files.append(first._replace(descriptors=stored))
    weight = own.encoder.density / network.encoder.density
    tokens = Second(network.vocabulary.projection, network.encoder.mixture, weight)
    pair = Pair(own.vocabulary.extractor, network.vocabulary.extractor)
    vocabulary = Vocabulary(pair, own.vocabulary.projection, replace(own.encoder, second=tokens))
    return Corpus(files, vocabulary, own.labels, own.folder)
