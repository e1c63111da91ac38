"""Training a classifier: vocabulary, vectors, the choices made by validation, and the SVMs."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np

from ..datasets.annotations import Metric, Recording
from ..features import Extractor
from ..features.network.tokens import CLASS_TOKEN, PATCH_TOKENS, Tokens
from ..features.pair import each_member
from ..learning.inputs import Input
from ..learning.validation import NETWORK_SHARES, can_keep_groups, choose_network_share
from ..metrics.classes import METRIC_NAMES, label_targets, precision_steps
from ..reference.types import Floats, Ints
from ..runtime.disk import workspace
from ..runtime.errors import InputError, warn
from ..runtime.progress import Progress
from .codebook import Layout, Sample, count_entries, encode, fit_codebooks
from .corpus import Corpus
from .mixing import Mix, best_blend
from .model import ClassModel, Part, Support
from .offsets import fit_offsets
from .recipe import Recipe
from .selection import Selection, select
from .svm import Task, Trial
from .vectors import Vectors

MOST_FILES = 20_000  # the kernel between them is held in memory
_FOLDS = 5
# What a second encoding may get of the kernel. On a tie the first wins.
_SHARES = {"words": (0.5, 0.25, 0.75, 0.1), "mean": (0.5, 0.0, 1.0)}


class _Side(NamedTuple):
    """The best that validation finds with one extractor's descriptors."""

    extractor: Extractor
    layout: Layout
    empty: Ints  # the files without any
    mix: Mix
    trial: Trial
    validation: dict[str, float]


def check_labels(items: Sequence[Recording], name: str) -> tuple[str, ...]:
    """The labels to learn, in order."""
    labels = tuple(sorted({label for item in items for label in item.labels}))
    if len(items) > MOST_FILES:
        raise InputError(f"{name}: {len(items):,} files are more than {MOST_FILES:,}; give fewer")
    if not labels or len({item.labels for item in items}) < 2:
        raise InputError(
            f"{name}: all files have the same labels; give files of two or more classes"
        )
    return labels


def train_model(
    inputs: Sequence[Input],
    labels: tuple[str, ...],
    metric: Metric,
    extractor: Extractor,
    recipe: Recipe,
    progress: Progress,
) -> ClassModel:
    items = [each.recording for each in inputs]
    rows, targets = np.arange(len(items)), label_targets(items, labels)
    groups_of_files = [item.group for item in items]
    task = Task(rows, targets, groups_of_files, metric, _FOLDS, recipe.seed)
    _warn_of_weak_validation(task, groups_of_files, labels)
    with workspace(0) as folder:

        def validated(member: Extractor) -> _Side:
            corpus = Corpus(inputs, member, Path(mkdtemp(dir=folder)), progress)
            return _best_encodings(corpus, task, recipe, progress)

        first, *second = each_member(validated, extractor)
        best = _weighed(extractor, first, second[0], task, progress) if second else first
        extractor, layout, empty, (used, kernels), trial, validation = best
        task.leave_out(empty)
        dual, bias = task.fit(kernels, trial.setting)
        parts = [_part(each, share * dual) for each, share in used]
    described = (_in_words(part, *pair) for part, pair in zip(parts, used, strict=True))
    choice, validates = "; ".join([*described, str(trial.setting)]), task.validated.any()
    validation = validation | {"chosen": trial.score} if validates else {}
    # A label that validation could not hold out would seem to need a vast offset.
    if metric == "accuracy" and task.validated.all():
        bias = bias + fit_offsets(trial.held_out, targets.argmax(axis=1))
    threshold = _best_threshold(trial.held_out, targets) if validates else 0.0
    seconds = float(np.median([each.media.duration for each in inputs]))
    return ClassModel(
        extractor, layout, labels, metric, parts, bias, threshold, validation, choice, seconds
    )


def _warn_of_weak_validation(task: Task, groups: list[str], labels: tuple[str, ...]) -> None:
    if not can_keep_groups(task.targets, groups):
        warn("most labels have files of only one group, so validation mixes groups and is too kind")
    if not task.validated.any():
        warn("no label has two files to validate on, so the usual settings are taken")
    elif alone := list(itertools.compress(labels, ~task.validated)):
        warn(f"too few files or groups to validate on, so it counts them as missed: {alone}")


def _best_encodings(corpus: Corpus, task: Task, recipe: Recipe, progress: Progress) -> _Side:
    extractor, encodings = corpus.extractor, recipe.encodings
    # Features of a network are often best just averaged, and which they are cannot be known.
    if recipe.encoding is None and extractor.try_mean:
        encodings += ("mean",)
    sample = corpus.sample(task.rows, task.targets.argmax(axis=1), recipe.seed)
    layout, source = sample.layout, "the network's " * isinstance(extractor, Tokens)
    mirrors = (False, True) if recipe.try_mirror and extractor.can_mirror else (False,)
    corpus.check_space(len(mirrors) * sum(count_entries(sample, e, recipe) for e in encodings))
    sample = sample.half_mirrored(extractor) if any(mirrors) else sample
    fitted = [fit_codebooks(_taken_by(name, sample), name, recipe, progress) for name in encodings]
    del sample
    groups = [[[replace(b, mirror=m) for b in books] for m in mirrors] for books in fitted]
    codebooks = [codebook for group in groups for books in group for codebook in books]
    encoded = corpus.read(lambda s: encode(s, codebooks, extractor), layout, "Encoding")
    arrays, mixes = iter(corpus.store(encoded)), []
    validation: dict[str, float] = {}
    for name, group in zip(encodings, groups, strict=True):
        options = [Vectors.whole(books, [next(arrays) for _ in books]) for books in group]
        task.leave_out(empty := options[0].empty)
        chosen = select(options, task, recipe, progress)
        mixes.append(Mix.of(chosen))
        scores = chosen.validation
        validation |= {f"{source}{name}, {method}": score for method, score in scores.items()}
        shown = ", ".join(f"{method} {100 * score:.1f}" for method, score in scores.items())
        progress.note(f"Validation of {source}{name}, {METRIC_NAMES[task.metric]}: {shown}")
    shares = _SHARES[encodings[-1]] if mixes[1:] else (0.0,)
    best, trials = best_blend(mixes[0], mixes[-1], shares, task)
    mix = mixes[0].blended(mixes[-1], shares[best])
    return _Side(extractor, layout, empty, mix, trials[best], validation)


def _taken_by(encoding: str, sample: Sample) -> Sample:
    """A picture has one class token, which can only be averaged."""
    kept = (n for n in sample.channels if encoding == "mean" or n != CLASS_TOKEN)
    return sample._replace(channels={name: sample.channels[name] for name in kept})


def _weighed(pair: Extractor, own: _Side, tokens: _Side, task: Task, progress: Progress) -> _Side:
    """Both, unless one of them gets no share."""
    task.leave_out(tokens.empty)
    best, trials = best_blend(own.mix, tokens.mix, NETWORK_SHARES, task)
    share = choose_network_share(
        [each.score for each in trials], METRIC_NAMES[task.metric], progress
    )
    validation = own.validation | tokens.validation
    if share in (0, 1):
        return (tokens if share else own)._replace(validation=validation)
    mix = own.mix.blended(tokens.mix, share)
    return _Side(pair, own.layout, tokens.empty, mix, trials[best], validation)


def _part(chosen: Selection, dual: Floats) -> Part:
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
                table[plan_of == n] = np.float32(weight * dual[plan_of == n]) @ rows.normalized(
                    plan
                )
        else:
            table[:] = vectors.arrays[channel][kept, index]
            means = [vectors.mean_distances[plan, channel, index] for plan in plans]
            rates[:, channel, number % regions] = weight / np.array(means)
    support = None if vectors.is_linear else Support(dual[:, kept], rates)
    return Part(codebooks, plans, plan_of, chosen.cluster_centers, tables, support)


def _in_words(part: Part, chosen: Selection, share: float) -> str:
    first = part.codebooks[0]
    name = {"fisher": "Fisher vectors of {} components", "vlad": "VLAD of {} words"}
    regions = f" in {first.shape[0]} regions" * (first.shape[0] > 1)
    what = name.get(first.encoding, "a bag of {} words").format(first.size)
    if (first.encoding, first.size) == ("vlad", 1):
        what = "the mean descriptor"
    channels = " and ".join(codebook.channel for codebook in part.codebooks)
    what += f" of the network's {channels}" * (first.channel == PATCH_TOKENS) + regions
    what += " of each video with its mirror image" * first.mirror
    return f"{f'{share:.0%} ' * (share < 1)}{what}, normalized by {chosen.choice}"


def _best_threshold(held_out: Floats, targets: Ints) -> float:
    """The score with the best F1 over all labels, halfway to the next one below it."""
    counted = targets != 0
    scores, ranked, hits = precision_steps(held_out[counted], targets[counted] > 0)
    best = int(np.argmax(hits / (ranked + hits[-1])))
    return float(scores[best : best + 2].mean())
