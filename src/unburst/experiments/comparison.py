"""`compare`: whether the papers' claims hold on a data set."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..classification.codebook import count_entries, encode, fit_codebooks
from ..classification.labels import check_labels, open_for_training
from ..classification.recipe import ClassRecipe, Extras, make_recipe
from ..classification.sampling import draw_sample, read_all
from ..classification.vectors import Vectors, store_vectors
from ..datasets import Dataset, Split, read_dataset
from ..datasets.descriptors import Descriptors, join
from ..datasets.reading import Reading
from ..datasets.sources import merge
from ..fast.threads import pieces
from ..features import Extractor
from ..learning.inputs import Input
from ..localization.annotations import read_events
from ..localization.train.plan import EventRecipe
from ..metrics.classes import METRIC_NAMES
from ..reference.types import Floats
from ..runtime.disk import workspace
from ..runtime.errors import InputError, PathLike, raise_problems, refuse_for
from ..runtime.progress import Progress
from .localizing import compare_localizers
from .oneata import CellSizes, encode_by_cell, fit_deviations, run_oneata
from .protocol import SplitProtocol
from .results import Comparison, Plot, ScoreTable
from .trichet import run_trichet

_LARGER_VOCABULARY = 2.5  # the paper's are 4,000 and 10,000


def compare(
    data: PathLike,
    *,
    test: PathLike | None = None,
    preset: str | None = None,
    components: int | None = None,
    words: int | None = None,
    dimensions: int | None = None,
    extractor: Extractor | None = None,
    stabilize: bool | None = None,
    seed: int = 0,
    progress: bool = False,
    **reading: Any,
) -> Comparison:
    """Run both papers' experiments or, with a preset, one paper's with its settings.

    Without `test`, classes are tested on the data's own splits or on folds, and events on a
    held-out third of the data.
    """
    how, shown = Reading(**reading), Progress(progress)
    dataset = read_dataset(data, "train", strict=False, reading=how)
    if dataset.axes:
        refuse_for("classes", words=words, stabilize=stabilize)
        for_events = EventRecipe(preset, components, dimensions, seed, extractor)
        events, _ = read_events(dataset, None, "train", how)
        return compare_localizers(events, test, for_events, how, shown)
    sizes = {"components": components, "words": words, "dimensions": dimensions}
    recipe = make_recipe(preset, extractor, stabilize, seed=seed, **sizes)
    if preset is None:  # plain vectors, as in Trichet's paper
        recipe = replace(recipe, pyramid="never", extras=Extras())
    if test is not None:
        dataset = _one_split(dataset, read_dataset(test, "test", strict=False, reading=how))
    elif dataset.splits:  # classes are compared on every split
        dataset = read_dataset(data, reading=how)
    raise_problems(dataset.problems)
    protocol = SplitProtocol(dataset, check_labels(dataset.recordings, str(data)), recipe.seed)
    inputs, extractor = open_for_training(dataset.recordings, recipe, how, shown)
    tables, plots = _compare_classifiers(inputs, extractor, protocol, recipe, preset, shown)
    source = "files that are never tested"
    if protocol.untested is None:
        source = "all files, which can bias the scores"
    method = (
        f"{dataset.name}: {len(inputs)} files, {protocol.targets.shape[1]} labels. Scores are "
        f"{METRIC_NAMES[dataset.metric]}, in percent, ± its deviation over {protocol.spread}.\n"
        f"Vocabularies are learned from {source}."
    )
    return Comparison(method, tables, plots)


def _compare_classifiers(
    inputs: list[Input],
    extractor: Extractor,
    protocol: SplitProtocol,
    recipe: ClassRecipe,
    preset: str | None,
    progress: Progress,
) -> tuple[list[ScoreTable], list[Plot]]:
    """Encode the files once for both papers, and run the experiments that the preset allows."""
    rows = np.arange(len(inputs)) if protocol.untested is None else protocol.untested
    sample = draw_sample(inputs, extractor, rows, protocol.targets, recipe.seed, progress)
    layout, sampled, cells = sample.layout, sample.files, CellSizes.on(sample.layout.axes)
    with workspace(8 * count_entries(sample, "fisher", recipe) * len(inputs)) as folder:
        fisher, bags = fit_codebooks(sample, "fisher", recipe, progress), []
        if preset != "oneata":
            bags.append(fit_codebooks(sample, "words", recipe, progress))
            larger = replace(recipe, words=min(round(_LARGER_VOCABULARY * bags[0][0].size), 65536))
            bags.append(fit_codebooks(sample, "words", larger, progress))
        del sample
        deviations = fit_deviations(
            [inputs[n] for n in sampled], extractor, layout, fisher, progress
        )

        def encode_all(batches: Iterator[Descriptors]) -> list[Floats]:
            listed = list(batches)
            whole, pairs = join(listed) if listed else None, zip(fisher, deviations, strict=True)
            by_channel = [encode_by_cell(whole, *pair, cells) for pair in pairs]
            by_kind = [array for kind in zip(*by_channel, strict=True) for array in kind]
            return by_kind + encode(listed, [book for bag in bags for book in bag], extractor)

        encoded = read_all(encode_all, inputs, extractor, layout, "Encoding", progress)
        arrays = store_vectors(encoded, folder)
        sums, powers, ratios, *counts = (arrays[kind] for kind in pieces(len(arrays), len(fisher)))
        exact, *histograms = (
            replace(Vectors.of(*pair), training=rows)
            for pair in zip([fisher, *bags], [sums, *counts], strict=True)
        )
        for task in protocol.tasks:
            task.leave_out(exact.empty_files)
        tables, plots = run_trichet(histograms, exact, protocol, progress) if bags else ([], [])
        if preset == "trichet":
            return tables, plots
        table, plot = run_oneata(exact, powers, ratios, deviations, cells, protocol, progress)
        return [*tables, table], [*plots, plot]


def _one_split(training: Dataset, testing: Dataset) -> Dataset:
    both = merge(
        [
            training._replace(splits=[Split("test", training.recordings, [])]),
            testing._replace(splits=[Split("test", [], testing.recordings)]),
        ]
    )
    if shared := len(training.recordings) + len(testing.recordings) - len(both.recordings):
        raise InputError(f"{testing.name}: {shared} of its files also train; list each file once")
    learned, tested = (
        {label for each in part.recordings for label in each.labels} for part in (training, testing)
    )
    if unknown := tested - learned:
        raise InputError(f"{testing.name}: {min(unknown)!r} is no training label; leave it out")
    return both
