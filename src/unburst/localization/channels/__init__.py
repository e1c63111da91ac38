"""Letting the labels choose among the channels of a pose, or of any wide sequence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...datasets.annotations import Recording
from ...features import Extractor, Patches
from ...features.patches.chosen_channels import MOST_COLUMNS, ChosenChannels
from ...features.patches.trees import Trees
from ...learning.folds import assign_folds
from ...learning.inputs import Input
from ...media.sequence import Folds
from ...media.sequence import Sequence as Samples
from ...reference.types import Ints
from ...runtime.progress import Progress
from .choice import Choice, choose
from .sampling import FOLDS, sample_steps

_FEW_CHANNELS = 8  # PCA leaves each of so many several dimensions


def with_chosen_channels(
    extractor: Extractor,
    inputs: Sequence[Input],
    labels: tuple[str, ...],
    seed: int,
    progress: Progress,
) -> Extractor:
    """Any other extractor stays as it is. The media remember which trees have not seen them."""
    media = [each.media for each in inputs if isinstance(each.media, Samples)]
    if type(extractor) is not Patches or not extractor.choose or len(media) < len(inputs):
        return extractor
    skeleton, recordings = extractor.skeleton, [each.recording for each in inputs]
    unmixed = replace(extractor, mixing="")
    widest = replace(unmixed, skeleton=skeleton and replace(skeleton, place=True))
    if widest.step_width > MOST_COLUMNS or not (skeleton or widest.frame_width > _FEW_CHANNELS):
        return extractor
    with progress.bar("Choosing channels", 2) as bar:
        for each, folds in zip(media, _assign_folds(recordings, labels), strict=True):
            each.folds = folds
        steps = sample_steps(recordings, media, labels, widest, seed)
        bar.advance(1)
        places = widest.frame_width - unmixed.frame_width
        choice = choose(steps, widest, places, seed) if steps.is_random.any() else None
    if not choice:
        return extractor
    if choice.has_seen_all:
        progress.note("The examples are too few to hold any out, so validation will flatter them.")
    made = widest if choice.uses_place else unmixed
    offered = np.flatnonzero(np.arange(widest.step_width) % widest.frame_width < made.frame_width)
    return replace(made, chosen=_chosen(choice, offered))


def _assign_folds(recordings: Sequence[Recording], labels: tuple[str, ...]) -> list[Folds]:
    """By group; else by file, if groups are too few; else by stretches with as many events."""
    counts = np.array([[sum(e.label == c for e in r.events) for c in labels] for r in recordings])
    for groups in ([each.group for each in recordings], [""] * len(recordings)):
        folds = assign_folds(counts, groups, FOLDS, 0)
        totals = np.bincount(folds, counts.sum(axis=1), FOLDS)
        if totals.min() >= totals.max() / 5:
            return [Folds((), fold) for fold in folds.tolist()]
    starts = (sorted(event.window[0] for event in each.events) for each in recordings)
    return [
        Folds(tuple(its[len(its) * k // FOLDS] for k in range(1, FOLDS) if its), n % FOLDS)
        for n, its in enumerate(starts)
    ]


def _chosen(choice: Choice, offered: Ints) -> ChosenChannels:
    """With columns numbered among the `offered`, and the trees' features among their inputs."""
    kept = tuple(np.flatnonzero(choice.is_kept[offered]).tolist())
    if not choice.trees:
        return ChosenChannels(kept)
    trees = Trees(*(np.array([[its[n] for its in row] for row in choice.trees]) for n in range(3)))
    statistic, column = np.divmod(trees.features, len(choice.is_kept))
    inputs, number = np.unique(column, return_inverse=True)
    trees = trees._replace(features=statistic * len(inputs) + number)
    return ChosenChannels(kept, tuple(np.searchsorted(offered, inputs).tolist()), trees.as_text())
