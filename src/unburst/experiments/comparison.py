"""`compare`: whether the papers' claims hold on a data set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..classification.codebook import Codebook, encode, fit_codebooks
from ..classification.corpus import open_corpus, read_all
from ..classification.inputs import as_inputs, read_classes
from ..classification.recipe import Extras, make_recipe
from ..classification.sources import choose_source
from ..classification.training import check_labels
from ..classification.vectors import Vectors
from ..datasets import task_of
from ..datasets.descriptors import Descriptors, join
from ..datasets.errors import PathLike, refuse_for
from ..features.sift import DenseSift
from ..features.trajectory_settings import Trajectories
from ..localization.recipe import Recipe
from ..metrics.classes import METRIC_NAMES
from ..reference.types import Floats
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
    extractor: Trajectories | DenseSift | None = None,
    stabilize: bool | None = None,
    axes: str | None = None,
    rate: float | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Comparison:
    """Both papers' experiments or, with a preset, one paper's with its settings.

    Events and boxes are tested on `test`, or else on a third of `data`.
    """
    if task_of(data) == "events":
        refuse_for("classes", words=words, extractor=extractor, stabilize=stabilize, axes=axes)
        localizing = Recipe(preset, components, dimensions, seed)
        return compare_localizers(data, test, localizing, rate, Progress(progress))
    refuse_for("events", test=test)
    sizes = {"components": components, "words": words, "dimensions": dimensions, "seed": seed}
    recipe, shown = make_recipe(preset, extractor, stabilize, **sizes), Progress(progress)
    if preset is None:  # plain vectors, as Trichet's
        recipe = replace(recipe, pyramid="never", extras=Extras())
    collection = read_classes(data)
    protocol = Protocol(collection, check_labels(collection.items, str(data)), recipe.seed)
    inputs, untested = as_inputs(collection.items), protocol.untested
    rows = np.arange(len(inputs)) if untested is None else untested
    source = choose_source(inputs, recipe, axes, rate)
    with open_corpus(source.check(inputs, rate, shown), shown) as corpus:
        sample = corpus.sample(rows, protocol.targets[rows].argmax(axis=1), recipe.seed)
        layout, cells = sample.layout, Cells.on(sample.layout.axes)
        fisher, bags = fit_codebooks(sample, "fisher", recipe, shown), []
        if preset != "oneata":
            bags.append(fit_codebooks(sample, "words", recipe, shown))
            larger = replace(recipe, words=min(round(_LARGER_VOCABULARY * bags[0][0].size), 65536))
            bags.append(fit_codebooks(sample, "words", larger, shown))
        del sample
        sampled = [corpus.files[number] for number in corpus.sampled]
        deviation = deviations(
            read_all(
                sampled, layout, lambda s: approximate_powers(s, fisher), "Standardizing", shown
            )
        )

        def encode_all(sets: Iterator[Descriptors]) -> list[Floats]:
            listed = list(sets)
            whole = join(listed) if listed else None
            by_cell = [
                encode_by_cell(whole, *pair, cells) for pair in zip(fisher, deviation, strict=True)
            ]
            kinds = [array for of_a_kind in zip(*by_cell, strict=True) for array in of_a_kind]
            return kinds + encode(listed, [codebook for bag in bags for codebook in bag])

        arrays = iter(corpus.store(read_all(corpus.files, layout, encode_all, "Encoding", shown)))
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
