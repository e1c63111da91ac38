"""Oneata et al.'s Tables 2, 3 and 4, on events or boxes."""

import copy
import functools
import itertools
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from .. import fast
from ..datasets import Dataset
from ..datasets.annotations import Axes
from ..datasets.reading import Reading
from ..learning.inputs import Input, fitting
from ..localization.annotations import FINDS, open_annotated, read_events, with_labels
from ..localization.candidates import Candidates
from ..localization.detect.suppress import Searcher
from ..localization.encoder import Reach
from ..localization.limits import all_windows
from ..localization.train.corpus import Corpus
from ..localization.train.describe import open_corpus
from ..localization.train.files import TrainingFile
from ..localization.train.learners import Learner, TwoStageLearner, WholeWindowLearner
from ..localization.train.mining import Learned, train_rounds
from ..localization.train.plan import EventRecipe, plan_views
from ..metrics.counts import usual_iou
from ..metrics.detections import OVERLAPS, evaluate
from ..reference.types import Floats, Ints, Method
from ..runtime.errors import InputError, PathLike, warn
from ..runtime.progress import Progress
from ..runtime.workers import running
from .results import Comparison, Measurements
from .windows import Exhaustive, Normalization, Timed

_NORMALIZATIONS = [
    *itertools.starmap(Normalization, itertools.product(("no", "exact"), repeat=2)),
    Normalization("approximate", "approximate"),
]
# Beyond this many windows, a lattice stands for all of them, and Table 4 takes fewer files.
_MOST_WINDOWS, _SPACINGS, _MOST_SEARCHED = 2_000_000, (0.0, 0.1, 0.15, 0.25, 0.35, 0.5), 30_000_000
_METHODS: tuple[Method, ...] = ("exhaustive", "branch_and_bound")


def compare_localizers(
    data: Dataset, test: PathLike | None, recipe: EventRecipe, reading: Reading, progress: Progress
) -> Comparison:
    axes, unseen = data.axes or "t", []
    [[plan, *_]] = plan_views(recipe, data, axes, reading, progress, one_group=True)
    if test:
        held_out, _ = read_events(test, None, "test", how := plan.extractor.reading(reading))
        unseen = open_annotated(held_out, axes, plan.extractor.kind, how, progress)
        unseen = fitting(_known(unseen, plan.labels, test), plan.extractor)
    its_files = open_corpus(recipe, plan, progress, templates=False, unseen=unseen)
    with threadpool_limits(1, "blas"), its_files as corpus:  # the pool already fills the cores
        files, count, labels = corpus.files, len(plan.inputs), plan.labels
        parts = (files[:count], files[count:]) if test else _hold_out(corpus, data.name)
        training, testing = (
            Corpus(part, corpus.vocabulary, labels, corpus.folder) for part in parts
        )
        if missing := set(labels) - {e.label for its in training.recordings for e in its.events}:
            raise InputError(
                f"{data.name}: too few events of {min(missing)!r} to hold some out; give --test"
            )
        study = _Study(training, testing, recipe, progress)
        tables = study.run()
    return Comparison(_method(study, axes, bool(test)), tables, [])


def _known(checked: list[Input], labels: tuple[str, ...], test: PathLike) -> list[Input]:
    listed = {event.label for recording, _ in checked for event in recording.events}
    if listed.isdisjoint(labels):
        raise InputError(f"{test}: has none of the training labels; give events of the same kinds")
    for label in sorted(listed.difference(labels)):
        warn(f"{test}: {label!r} is no training label, so it counts as background")
    return with_labels(checked, labels)


def _hold_out(corpus: Corpus, data: PathLike) -> tuple[list[TrainingFile], list[TrainingFile]]:
    """The training files, and the second fold."""
    training, testing = list[TrainingFile](), list[TrainingFile]()
    for n, (file, grid) in enumerate(zip(corpus.files, corpus.grids, strict=True)):
        stretches = list(corpus.folds.within(n, range(grid.shape[0])))
        if len(stretches) == 1 or "t" not in corpus.encoder.cells.axes:
            (testing if stretches[0][0] == 1 else training).append(file)
            continue
        for fold, rows in stretches:
            start, end = (grid.origin[0] + row * grid.step[0] for row in (rows.start, rows.stop))
            (testing if fold == 1 else training).append(_stretch(file, start, end))
    if not any(file.recording.events for file in testing):
        raise InputError(f"{data}: too few events to hold some out; give --test")
    return training, testing


def _stretch(file: TrainingFile, start: float, end: float) -> TrainingFile:
    def inside(rows: list[Any]) -> list[Any]:
        return [row for row in rows if start <= (row.start + row.end) / 2 < end]

    whole, media = file.recording, copy.copy(file.media)
    regions: list[Any] = whole.complete
    clipped = (row._replace(start=max(row.start, start), end=min(row.end, end)) for row in regions)
    recording = replace(
        whole,
        name=f"{whole.name}@{start}",
        events=inside(whole.events),
        rejected=inside(whole.rejected),
        complete=[row for row in clipped if row.start < row.end],
    )
    media.start, media.end = start, min(end, media.end)
    return TrainingFile(recording, media, file.descriptors.between(start, end))


def _method(study: "_Study", axes: Axes, has_test: bool) -> str:
    counts = [sum(len(r.events) for r in c.recordings) for c in (study.training, study.testing)]
    split = "" if has_test else " They are one validation fold, and helped to fit the vocabulary."
    lattice = f" Every window means a lattice, {study.spacing:.0%} of their size apart." * (
        study.spacing > 0
    )
    return (
        f"{FINDS[axes].capitalize()}: trained on {counts[0]} and tested on {counts[1]}.{split}\n"
        f"AP is the mean over {len(study.training.labels)} labels, in percent. Seconds are CPU "
        f"time for all labels, without extraction and encoding.{lattice}"
    )


class _Study:
    def __init__(
        self, training: Corpus, testing: Corpus, recipe: EventRecipe, progress: Progress
    ) -> None:
        self.training, self.testing, self._seed, self._progress = (
            training,
            testing,
            recipe.seed,
            progress,
        )
        self._limits = recipe.limits(training.event_sizes)
        self.spacing = next((s for s in _SPACINGS if self._is_affordable(s)), _SPACINGS[-1])

    def run(self) -> list[Measurements]:
        quality: list[tuple[str | float, ...]] = []
        cost: list[tuple[str | float, ...]] = []
        labels, shape = len(self.training.labels), self.training.encoder.shape
        for normalization in _NORMALIZATIONS:
            self._progress.note("Power normalization: {}. l2: {}.".format(*normalization))
            build = functools.partial(Exhaustive, self._limits, normalization, self.spacing)
            learner = WholeWindowLearner(self.training, self._limits, normalization.vectors, build)
            plain = self._learn(learner)
            rescaled = replace(plain, size_power=1.0, seconds=[])
            for name, found in zip(
                ("no", "size"), self._search([plain, rescaled], learner.reach), strict=True
            ):
                quality.append(("every window", *normalization, name, *self._ap(found)))
            seconds = min(sum(plain.seconds), sum(rescaled.seconds))
            cost.append(
                (
                    "every window",
                    *normalization,
                    seconds,
                    normalization.bytes_per_cell(labels, shape),
                )
            )
        self._progress.note("Two stages.")
        two_stages = TwoStageLearner(self.training, self._limits)
        stages = self._learn(two_stages)
        exact, approximate = (each.bytes_per_cell(labels, shape) for each in _NORMALIZATIONS[-2:])
        timed = {
            "two stages": Timed(stages),
            "second stage on every window": Timed(stages, self.spacing),
        }
        results = self._search([Timed(stages), *timed.values()], two_stages.reach)[
            1:
        ]  # the first warms up
        for (name, each), found in zip(timed.items(), results, strict=True):
            quality.append((name, "exact", "exact", "learned", *self._ap(found)))
            memory = exact + approximate * (each.spacing is None)
            cost.append((name, "exact", "exact", sum(each.seconds), memory))
        columns = ("search", "power", "l2")
        ap = tuple(f"AP@{iou}" for iou in OVERLAPS)
        return [
            Measurements("Oneata, Table 2: localization", (*columns, "rescaling", *ap), quality),
            Measurements("Oneata, Table 3: cost", (*columns, "seconds", "bytes a cell"), cost),
            self._searches(plain),
        ]

    def _learn(self, learner: Learner[Learned]) -> Learned:
        iou = usual_iou(self.training.axes)
        *_, last = train_rounds(self.training, learner, iou, self._seed)
        return last.detector

    def _search(self, detectors: Sequence[Searcher], reach: Reach) -> list[list[Candidates]]:
        with running():  # not on a cluster, since the detectors time themselves
            folds = self.testing.folds.count
            return [self.testing.search([each] * folds, reach) for each in detectors]

    def _ap(self, found: list[Candidates]) -> list[float]:
        result = evaluate(self.testing.detections(found), self.testing.recordings)
        return list(result.mean_ap.values())

    def _is_affordable(self, spacing: float) -> bool:
        counts = (
            len(windows)
            for grid in self.testing.grids
            for windows, _ in all_windows(self._limits, grid.shape, range(grid.shape[0]), spacing)
        )
        return all(total <= _MOST_WINDOWS for total in itertools.accumulate(counts))

    def _searches(self, detector: Exhaustive) -> Measurements:
        """Table 4, with `unburst.fast`, which knows no limit on the aspect ratio."""
        seconds, windows, pairs = Counter[str](), 0.0, 0
        for n, grid in enumerate(self.testing.grids):
            tables = self.testing.tables(n, Reach.without_context(np.ones(1, np.int64)))
            columns = np.concatenate([t.cell_columns(t.core, detector.w)[1:] for t in tables])
            mass, sqnorm, *scores = np.moveaxis(columns, 3, 0).reshape(
                columns.shape[3], *grid.shape, -1
            )
            for score, bias, low, high, _ in zip(
                scores, detector.bias, *self._limits.within(grid.shape), strict=True
            ):
                if windows < _MOST_SEARCHED:
                    for _ in range(1 + (pairs == 0)):  # once more at first, to load the kernels
                        spent = _time_searches((mass, score, sqnorm), low, high, bias)
                    seconds.update(spent)
                    windows += np.prod(
                        (high - low + 1) * (np.add(grid.shape, 1) - (low + high) / 2)
                    )
                    pairs += 1
            if windows >= _MOST_SEARCHED:
                break
        title = f"Oneata, Table 4: the approximate score, on {pairs} pairs of a file and a label"
        return Measurements(title, ("step", "seconds"), list(seconds.items()))


def _time_searches(
    cell_sums: tuple[Floats, Floats, Floats], low: Ints, high: Ints, bias: float
) -> dict[str, float]:
    began = time.process_time()
    sums = fast.IntegralSums(*cell_sums)
    spent = {"integral sums": time.process_time() - began}
    for top, method in itertools.product((1, 10), _METHODS):
        began = time.process_time()
        sums.search(min_size=low, max_size=high, top=top, bias=bias, method=method)
        spent[f"{method.replace('_', ' ')}, top {top}"] = time.process_time() - began
    return spent
