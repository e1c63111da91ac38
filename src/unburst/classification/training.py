"""Training a classifier: vocabulary, vectors, the choices made by validation, and the SVMs."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..datasets.annotations import Metric
from ..features import Extractor
from ..features.pair import each_member
from ..learning.inputs import Input
from ..learning.validation import NETWORK_SHARES, can_keep_groups, choose_network_share, first_best
from ..metrics.classes import METRIC_NAMES, label_targets, precision_steps
from ..reference.types import Floats, Ints
from ..runtime.disk import check_space, workspace
from ..runtime.errors import warn
from ..runtime.progress import Progress
from .codebook import Codebook, count_entries, encode, fit_codebooks
from .model import ClassModel, Part, Support
from .recipe import ClassRecipe
from .sampling import DescriptorLayout, draw_sample, read_all
from .selection import Mix, Selection, select
from .svm import Task, Trial, fit_offsets
from .vectors import Vectors, store_vectors

_FOLDS = 5
# A second encoding may get one of these shares of the kernel. On a tie the first wins.
_SHARES = {"words": (0.5, 0.25, 0.75, 0.1), "mean": (0.5, 0.0, 1.0)}
_ENCODINGS_IN_WORDS = {
    "fisher": "Fisher vectors of {} components",
    "vlad": "VLAD of {} words",
    "words": "a bag of {} words",
}


class _Validated(NamedTuple):
    """The best encoding and SVM setting that validation found for one extractor."""

    extractor: Extractor
    layout: DescriptorLayout
    empty_files: Ints
    mix: Mix
    trial: Trial
    validation: dict[str, float]


def train_model(
    inputs: Sequence[Input],
    labels: tuple[str, ...],
    metric: Metric,
    extractor: Extractor,
    recipe: ClassRecipe,
    progress: Progress,
) -> ClassModel:
    """Train a classifier. Validation weighs the two extractors of a `Pair` against each other."""
    recordings = [each.recording for each in inputs]
    targets, groups = label_targets(recordings, labels), [each.group for each in recordings]
    task = Task(np.arange(len(inputs)), targets, groups, metric, _FOLDS, recipe.seed)
    _warn_of_weak_validation(task, groups, labels)
    with workspace(0) as folder:
        validate = functools.partial(_validate_extractor, inputs, task, recipe, folder, progress)
        best, *others = each_member(validate, extractor)
        if others:
            best = _weigh_network(extractor, best, others[0], task, progress)
        extractor, layout, empty_files, (used, kernels), trial, validation = best
        task.leave_out(empty_files)
        dual, bias = task.fit(kernels, trial.setting)
        parts = [_model_part(chosen, share * dual) for chosen, share in used]
    words = [_in_words(part, *pair, extractor) for part, pair in zip(parts, used, strict=True)]
    choice, is_validated = "; ".join([*words, str(trial.setting)]), task.can_validate.any()
    validation = validation | {"chosen": trial.score} if is_validated else {}
    # A label that validation could not hold out would seem to need a vast offset.
    if metric == "accuracy" and task.can_validate.all():
        bias = bias + fit_offsets(trial.held_out, targets.argmax(axis=1))
    threshold = _best_threshold(trial.held_out, targets) if is_validated else 0.0
    seconds = float(np.median([each.media.duration for each in inputs]))
    return ClassModel(
        extractor, layout, labels, metric, parts, bias, threshold, validation, choice, seconds
    )


def _warn_of_weak_validation(task: Task, groups: list[str], labels: tuple[str, ...]) -> None:
    if not can_keep_groups(task.targets, groups):
        warn("most labels have files of only one group, so validation mixes groups and is too kind")
    if not task.can_validate.any():
        warn("no label has two files to validate on, so the usual settings are taken")
    elif alone := list(itertools.compress(labels, ~task.can_validate)):
        warn(f"too few files or groups to validate on, so it counts them as missed: {alone}")


def _validate_extractor(
    inputs: Sequence[Input],
    task: Task,
    recipe: ClassRecipe,
    folder: Path,
    progress: Progress,
    extractor: Extractor,
) -> _Validated:
    """Encode the files with one extractor, and choose among its encodings."""
    encodings = recipe.encodings
    # A network's features often do best when averaged, and ready descriptors may be such features.
    if recipe.encoding is None and extractor.try_mean:
        encodings += ("mean",)
    mirrors = (False, True) if recipe.try_mirror and extractor.can_mirror else (False,)
    sample = draw_sample(inputs, extractor, task.rows, task.targets, recipe.seed, progress)
    entries = len(mirrors) * sum(count_entries(sample, name, recipe) for name in encodings)
    check_space(folder, 4 * entries * len(inputs))
    if any(mirrors):
        sample = sample.half_mirrored(extractor)
    options: dict[str, list[list[Codebook]]] = {}  # each channel's, without and with mirroring
    for name in encodings:
        skipped = () if name == "mean" else extractor.mean_only
        channels = {channel: x for channel, x in sample.channels.items() if channel not in skipped}
        books = fit_codebooks(sample._replace(channels=channels), name, recipe, progress)
        options[name] = [[replace(book, mirror=mirror) for book in books] for mirror in mirrors]
    layout = sample.layout
    del sample, channels

    codebooks = [book for name in encodings for books in options[name] for book in books]
    work = functools.partial(encode, codebooks=codebooks, extractor=extractor)
    encoded = read_all(work, inputs, extractor, layout, "Encoding", progress)
    arrays = dict(zip(codebooks, store_vectors(encoded, folder), strict=True))
    mixes, validation = [], dict[str, float]()
    for name in encodings:
        vectors = [Vectors.of(books, [arrays[book] for book in books]) for books in options[name]]
        task.leave_out(empty_files := vectors[0].empty_files)
        chosen = select(vectors, task, recipe, progress)
        mixes.append(Mix.of(chosen))
        title, scores = f"the network's {name}" if extractor.is_network else name, chosen.validation
        validation |= {f"{title}, {method}": score for method, score in scores.items()}
        shown = ", ".join(f"{method} {100 * score:.1f}" for method, score in scores.items())
        progress.note(f"Validation of {title}, {METRIC_NAMES[task.metric]}: {shown}")
    shares = _SHARES[encodings[-1]] if len(mixes) > 1 else (0.0,)
    trials = mixes[0].validate_blends(mixes[-1], shares, task)
    best = first_best([trial.score for trial in trials])
    mix = mixes[0].blended(mixes[-1], shares[best])
    return _Validated(extractor, layout, empty_files, mix, trials[best], validation)


def _weigh_network(
    pair: Extractor, own: _Validated, network: _Validated, task: Task, progress: Progress
) -> _Validated:
    """Blend both kernels at the share that validates best, dropping one that gets no share."""
    task.leave_out(network.empty_files)
    trials = own.mix.validate_blends(network.mix, NETWORK_SHARES, task)
    scores = [trial.score for trial in trials]
    share = choose_network_share(scores, METRIC_NAMES[task.metric], progress)
    validation = own.validation | network.validation
    if share in (0, 1):
        return (network if share else own)._replace(validation=validation)
    mix, trial = own.mix.blended(network.mix, share), trials[NETWORK_SHARES.index(share)]
    return _Validated(pair, own.layout, network.empty_files, mix, trial, validation)


def _model_part(chosen: Selection, dual: Floats) -> Part:
    """Turn dual weights into a weight for each entry or, for χ², into support vectors."""
    vectors, plans = chosen.vectors, list(dict.fromkeys(chosen.plans))
    plan_of = np.array([plans.index(plan) for plan in chosen.plans])
    levels = tuple(vectors.codebooks[0].levels[level] for level in vectors.levels)
    codebooks = [replace(codebook, levels=levels) for codebook in vectors.codebooks]
    kept, regions = np.flatnonzero(dual.any(axis=0)), codebooks[0].shape[0]
    count = len(dual) if vectors.is_linear else len(kept)
    tables: list[Floats] = [np.empty((count, *each.shape), np.float32) for each in codebooks]
    rates = np.empty((len(plans), len(codebooks), regions))
    for number, (channel, index, weight, rows) in enumerate(vectors.regions()):
        table = tables[channel][:, number % regions]
        if vectors.is_linear:
            for n, plan in enumerate(plans):
                labels = plan_of == n
                table[labels] = np.float32(weight * dual[labels]) @ rows.normalized(plan)
        else:
            table[:] = vectors.arrays[channel][kept, index]
            means = [vectors.mean_distances[plan, channel, index] for plan in plans]
            rates[:, channel, number % regions] = weight / np.array(means)
    support = None if vectors.is_linear else Support(dual[:, kept], rates)
    return Part(codebooks, plans, plan_of, chosen.cluster_centers, tables, support)


def _in_words(part: Part, chosen: Selection, share: float, extractor: Extractor) -> str:
    first = part.codebooks[0]
    what = _ENCODINGS_IN_WORDS[first.encoding].format(first.size)
    if (first.encoding, first.size) == ("vlad", 1):
        what = "the mean descriptor"
    if any(member.is_network and first.channel in member.widths for member in extractor.members):
        what += f" of the network's {' and '.join(book.channel for book in part.codebooks)}"
    if first.shape[0] > 1:
        what += f" in {first.shape[0]} regions"
    if first.mirror:
        what += " of each video with its mirror image"
    if share < 1:
        what = f"{share:.0%} {what}"
    return f"{what}, normalized by {chosen.choice}"


def _best_threshold(held_out: Floats, targets: Ints) -> float:
    """Return the threshold with the best F1 over all labels, halfway between two scores."""
    counted = targets != 0
    scores, ranked, hits = precision_steps(held_out[counted], targets[counted] > 0)
    best = int(np.argmax(hits / (ranked + hits[-1])))
    return float(scores[best : best + 2].mean())
