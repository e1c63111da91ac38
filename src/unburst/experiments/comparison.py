"""`compare`: whether the papers' claims hold on a data set."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..classification.codebook import Codebook, count_entries, encode, fit_codebooks
from ..classification.corpus import Corpus, open_for_training
from ..classification.recipe import Extras, make_recipe
from ..classification.training import check_labels
from ..classification.vectors import Vectors
from ..datasets import Dataset, Split, read_dataset
from ..datasets.descriptors import Descriptors, join
from ..datasets.reading import Reading
from ..datasets.sources import merge
from ..features import Extractor
from ..localization.annotations import read_events
from ..localization.train.plan import EventRecipe
from ..metrics.classes import METRIC_NAMES
from ..reference.types import Floats
from ..runtime.disk import workspace
from ..runtime.errors import InputError, PathLike, raise_problems, refuse_for
from ..runtime.progress import Progress
from .localizing import compare_localizers
from .oneata import Cells, approximate_powers, deviations, encode_by_cell, run_oneata
from .protocol import Protocol
from .results import Comparison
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
    """Both papers' experiments or, with a preset, one paper's with its settings.

    Without `test`, classes are tested on the data's own splits or on folds, and events on a third.
    """
    how = Reading(**reading)
    collection = read_dataset(data, "train", strict=False, reading=how)
    if collection.axes:
        refuse_for("classes", words=words, stabilize=stabilize)
        localizing, (events, _) = (
            EventRecipe(preset, components, dimensions, seed, extractor),
            read_events(collection, None, "train", how),
        )
        return compare_localizers(events, test, localizing, how, Progress(progress))
    sizes = {"components": components, "words": words, "dimensions": dimensions, "seed": seed}
    recipe, shown = make_recipe(preset, extractor, stabilize, **sizes), Progress(progress)
    if preset is None:  # plain vectors, as Trichet's
        recipe = replace(recipe, pyramid="never", extras=Extras())
    if test is not None:
        collection = _one_split(collection, read_dataset(test, "test", strict=False, reading=how))
    elif collection.splits:  # classes are compared on every split
        collection = read_dataset(data, reading=how)
    raise_problems(collection.problems)
    protocol = Protocol(collection, check_labels(collection.recordings, str(data)), recipe.seed)
    inputs, extractor = open_for_training(collection.recordings, recipe, how, shown)
    rows = np.arange(len(inputs)) if (untested := protocol.untested) is None else untested
    with workspace(0) as folder:
        corpus = Corpus(inputs, extractor, folder, shown)
        sample = corpus.sample(rows, protocol.targets[rows].argmax(axis=1), recipe.seed)
        layout, cells = sample.layout, Cells.on(sample.layout.axes)
        corpus.check_space(2 * count_entries(sample, "fisher", recipe))
        fisher, bags = fit_codebooks(sample, "fisher", recipe, shown), []
        if preset != "oneata":
            bags.append(fit_codebooks(sample, "words", recipe, shown))
            larger = replace(recipe, words=min(round(_LARGER_VOCABULARY * bags[0][0].size), 65536))
            bags.append(fit_codebooks(sample, "words", larger, shown))
        del sample
        powers_of = functools.partial(approximate_powers, codebooks=fisher)
        deviation = deviations(corpus.read(powers_of, layout, "Standardizing", corpus.sampled))

        def encode_all(sets: Iterator[Descriptors]) -> list[Floats]:
            listed = list(sets)
            whole = join(listed) if listed else None
            by_cell = [
                encode_by_cell(whole, *pair, cells) for pair in zip(fisher, deviation, strict=True)
            ]
            kinds = [array for of_a_kind in zip(*by_cell, strict=True) for array in of_a_kind]
            return kinds + encode(listed, [codebook for bag in bags for codebook in bag], extractor)

        arrays = iter(corpus.store(corpus.read(encode_all, layout, "Encoding")))
        exact, powers, ratios, *counts = (
            [next(arrays) for _ in fisher] for _ in range(3 + len(bags))
        )

        def vectors(codebooks: Sequence[Codebook], stored: Sequence[Floats]) -> Vectors:
            return replace(Vectors.whole(codebooks, stored), training=rows)

        for task in protocol.tasks:
            task.leave_out(vectors(fisher, exact).empty)
        measure, parts = METRIC_NAMES[collection.metric], []
        if preset != "oneata":
            histograms = list(map(vectors, bags, counts))
            parts.append(run_trichet(histograms, vectors(fisher, exact), protocol, measure, shown))
        if preset != "trichet":
            found = vectors(fisher, exact), powers, ratios, deviation
            parts.append(run_oneata(*found, cells, protocol, shown))
    learned_from = (
        "all files, which can bias the scores"
        if untested is None
        else "files that are never tested"
    )
    method = (
        f"{collection.name}: {len(inputs)} files, {protocol.targets.shape[1]} labels. Scores are "
        f"{measure}, in percent, ± its deviation over {protocol.spread}.\n"
        f"Vocabularies are learned from {learned_from}."
    )
    tables = [table for its_tables, _ in parts for table in its_tables]
    return Comparison(method, tables, [plot for _, its_plots in parts for plot in its_plots])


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
