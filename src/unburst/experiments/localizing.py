"""Oneata et al.'s Tables 2, 3 and 4, on events or boxes."""

import copy
import functools
import itertools
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from .. import fast
from ..datasets import Dataset
from ..datasets.annotations import Axes
from ..datasets.reading import Reading
from ..fast.threads import pieces
from ..learning.inputs import Input, usable_inputs
from ..localization.annotations import FINDS, open_annotated, read_events, with_labels
from ..localization.candidates import Candidates, peaks, thin
from ..localization.detect.detector import APART, TwoStages
from ..localization.detect.propose import approximate_vectors
from ..localization.detect.suppress import Searcher
from ..localization.encoder import CellTable, Reach
from ..localization.grid import ends, sizes
from ..localization.limits import Limits, all_windows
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

# Such a function takes windows and the labels that allow each one's size, and gives scores (W, C).
Scorer = Callable[[Ints, NDArray[np.bool_]], Floats]
_ENTRIES_PER_PRODUCT = 2**19


class Normalization(NamedTuple):
    """A power and an l2 normalization. Each is "no" or "exact", or both are "approximate"."""

    power: str
    l2: str

    def vectors(self, table: CellTable, windows: Ints) -> Floats:
        if self.power == "approximate":
            return approximate_vectors(table, windows)
        return table.exact_vectors(windows, power=self.power == "exact", l2=self.l2 == "exact")

    def scorer(self, table: CellTable, rows: range, w: Floats) -> Scorer:
        """Return a function that scores windows in the cheapest way for this normalization."""
        if self.power == "approximate":
            return table.approximate_scores(rows, w)
        if self == ("no", "no"):
            by_cell = table.cell_columns(rows, w)[1:, :, :, 2:].sum(axis=-1)
            by_cell = by_cell.reshape(len(rows), *table.shape[1:], len(w))
            origin = rows.start * np.eye(len(table.shape), dtype=np.int64)[0]
            return lambda at, _: fast.window_sums(by_cell, *(end - origin for end in ends(at)))
        flat = w.reshape(len(w), -1).T

        def score(windows: Ints, _: NDArray[np.bool_]) -> Floats:
            parts = pieces(len(windows), _ENTRIES_PER_PRODUCT // len(flat))
            return np.vstack([self.vectors(table, windows[part]) @ flat for part in parts])

        return score

    def bytes_per_cell(self, labels: int, shape: tuple[int, int]) -> int:
        if self.power == "approximate":
            return 8 * (2 + labels) * shape[0]
        return 8 * labels if self == ("no", "no") else 4 * shape[0] * shape[1]


@dataclass
class EveryWindow:
    """The paper's search, with zero-overlap suppression. `seconds` collects its scoring times."""

    limits: Limits
    normalization: Normalization
    spacing: float
    w: Floats
    bias: Floats
    size_power: float = 0.0
    seconds: list[float] = field(default_factory=list)

    def search(self, table: CellTable) -> Candidates:
        began, parts = time.thread_time(), []
        score = self.normalization.scorer(table, table.rows_under(self.limits.largest), self.w)
        batches = all_windows(self.limits, table.shape, table.core, self.spacing)
        scored = [(windows, allowed, score(windows, allowed)) for windows, allowed in batches]
        self.seconds.append(time.thread_time() - began)
        for windows, allowed, f in scored:
            scores = (f + self.bias) * sizes(windows).prod(axis=1, keepdims=True) ** self.size_power
            parts.append(_allowed(table, windows, allowed, scores))
        return thin(Candidates.join(parts, len(table.shape)), 0.0)

    def separate(self, found: Candidates) -> Candidates:
        return thin(found, 0.0)


@dataclass
class TimedStages:
    """Times the usual detector or, given a `spacing`, its second stage alone on every window."""

    stages: TwoStages
    limits: Limits
    spacing: float | None = None
    seconds: list[float] = field(default_factory=list)

    def search(self, table: CellTable) -> Candidates:
        began = time.thread_time()
        if self.spacing is None:
            found = self.stages.search(table)
            self.seconds.append(time.thread_time() - began)
            return found
        batches = all_windows(self.limits, table.shape, table.core, self.spacing)
        scored = [(at, allowed, self.stages.score(table, at)) for at, allowed in batches]
        self.seconds.append(time.thread_time() - began)
        found = Candidates.join([_allowed(table, *each) for each in scored], len(table.shape))
        return peaks(found, APART[len(table.shape)])[0]

    def separate(self, found: Candidates) -> Candidates:
        return self.stages.separate(found)


def _allowed(
    table: CellTable, windows: Ints, allowed: NDArray[np.bool_], scores: Floats
) -> Candidates:
    row, label = np.nonzero(allowed & table.is_described(windows)[:, None] & (scores > -np.inf))
    return Candidates(windows[row], label, scores[row, label])


_NORMALIZATIONS = [
    *(Normalization(power, l2) for power in ("no", "exact") for l2 in ("no", "exact")),
    Normalization("approximate", "approximate"),
]
# With more windows than this, the finest lattice within the limit is searched instead.
_MOST_WINDOWS, _SPACINGS = 2_000_000, (0.0, 0.1, 0.15, 0.25, 0.35, 0.5)
_MOST_SEARCHED = 30_000_000  # Table 4 stops after so many windows
_METHODS: tuple[Method, ...] = ("exhaustive", "branch_and_bound")


def compare_localizers(
    data: Dataset, test: PathLike | None, recipe: EventRecipe, reading: Reading, progress: Progress
) -> Comparison:
    """Train on the data and test on `test` or, without that, on a third of the data."""
    axes, unseen = data.axes or "t", []
    [[plan, *_]] = plan_views(recipe, data, axes, reading, progress, one_group=True)
    if test:
        how = plan.extractor.reading(reading)
        held_out, _ = read_events(test, None, "test", how)
        unseen = open_annotated(held_out, axes, plan.extractor.kind, how, progress)
        unseen = usable_inputs(_with_known_labels(unseen, plan.labels, test), plan.extractor)
    with (
        threadpool_limits(1, "blas"),  # the pool already fills the cores
        open_corpus(recipe, plan, progress, templates=False, unseen=unseen) as corpus,
    ):
        files, count, labels = corpus.files, len(plan.inputs), plan.labels
        parts = (files[:count], files[count:]) if test else _hold_out(corpus, data.name)
        training, testing = (
            Corpus(part, corpus.vocabulary, labels, corpus.folder) for part in parts
        )
        if missing := set(labels) - {e.label for r in training.recordings for e in r.events}:
            raise InputError(
                f"{data.name}: too few events of {min(missing)!r} to hold some out; give --test"
            )
        study = _Study(training, testing, recipe)
        tables = study.run(progress)
    return Comparison(_describe_method(study, axes, bool(test)), tables, [])


def _with_known_labels(inputs: list[Input], labels: tuple[str, ...], test: PathLike) -> list[Input]:
    listed = {event.label for recording, _ in inputs for event in recording.events}
    if listed.isdisjoint(labels):
        raise InputError(f"{test}: has none of the training labels; give events of the same kinds")
    for label in sorted(listed.difference(labels)):
        warn(f"{test}: {label!r} is no training label, so it counts as background")
    return with_labels(inputs, labels)


def _hold_out(corpus: Corpus, data: PathLike) -> tuple[list[TrainingFile], list[TrainingFile]]:
    """Split the files into a training part and a test part, which is the second fold."""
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
    """Return a stretch of a recording as a file of its own."""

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


def _describe_method(study: "_Study", axes: Axes, has_test: bool) -> str:
    trained, tested = (sum(map(len, part.event_sizes)) for part in (study.training, study.testing))
    text = f"{FINDS[axes].capitalize()}: trained on {trained} and tested on {tested}."
    if not has_test:
        text += " They are one validation fold, and helped to fit the vocabulary."
    text += (
        f"\nAP is the mean over {len(study.training.labels)} labels, in percent. Seconds are CPU "
        "time for all labels, without extraction and encoding."
    )
    if study.spacing:
        text += f" Every window means a lattice, {study.spacing:.0%} of their size apart."
    return text


class _Study:
    """Trains each kind of detector on one corpus, and measures it on another."""

    def __init__(self, training: Corpus, testing: Corpus, recipe: EventRecipe) -> None:
        self.training, self.testing, self._seed = training, testing, recipe.seed
        self._limits = recipe.limits(training.event_sizes)
        self.spacing = next((s for s in _SPACINGS if self._is_affordable(s)), _SPACINGS[-1])

    def run(self, progress: Progress) -> list[Measurements]:
        quality: list[tuple[str | float, ...]] = []
        cost: list[tuple[str | float, ...]] = []
        labels, shape, limits = len(self.training.labels), self.training.encoder.shape, self._limits
        for normalization in _NORMALIZATIONS:
            progress.note("Power normalization: {}. l2: {}.".format(*normalization))
            build = functools.partial(EveryWindow, limits, normalization, self.spacing)
            learner = WholeWindowLearner(self.training, limits, normalization.vectors, build)
            plain = self._learn(learner)
            rescaled = replace(plain, size_power=1.0, seconds=[])
            setting = "every window", *normalization
            quality.append((*setting, "no", *self._test(plain, learner.reach)))
            quality.append((*setting, "size", *self._test(rescaled, learner.reach)))
            seconds = min(sum(plain.seconds), sum(rescaled.seconds))
            cost.append((*setting, seconds, normalization.bytes_per_cell(labels, shape)))
        progress.note("Two stages.")
        two_stages = TwoStageLearner(self.training, limits)
        stages = self._learn(two_stages)
        self._test(stages, two_stages.reach)  # this loads the kernels, which must not be timed
        exact, approximate = (each.bytes_per_cell(labels, shape) for each in _NORMALIZATIONS[-2:])
        for name, spacing, memory in (
            ("two stages", None, exact + approximate),
            ("second stage on every window", self.spacing, exact),
        ):
            timed = TimedStages(stages, limits, spacing)
            quality.append(
                (name, "exact", "exact", "learned", *self._test(timed, two_stages.reach))
            )
            cost.append((name, "exact", "exact", sum(timed.seconds), memory))
        columns, ap = ("search", "power", "l2"), [f"AP@{iou}" for iou in OVERLAPS]
        return [
            Measurements("Oneata, Table 2: localization", (*columns, "rescaling", *ap), quality),
            Measurements("Oneata, Table 3: cost", (*columns, "seconds", "bytes a cell"), cost),
            self._time_methods(plain),
        ]

    def _learn(self, learner: Learner[Learned]) -> Learned:
        iou = usual_iou(self.training.axes)
        *_, last = train_rounds(self.training, learner, iou, self._seed)
        return last.detector

    def _test(self, detector: Searcher, reach: Reach) -> list[float]:
        """Return the mean AP on the test files, at each of OVERLAPS."""
        with running():  # not on a cluster, since the detectors time themselves
            found = self.testing.search([detector] * self.testing.folds.count, reach)
        result = evaluate(self.testing.detections(found), self.testing.recordings)
        return list(result.mean_ap.values())

    def _is_affordable(self, spacing: float) -> bool:
        counts = (
            len(windows)
            for grid in self.testing.grids
            for windows, _ in all_windows(self._limits, grid.shape, range(grid.shape[0]), spacing)
        )
        return all(total <= _MOST_WINDOWS for total in itertools.accumulate(counts))

    def _time_methods(self, detector: EveryWindow) -> Measurements:
        """Time the searches of Table 4 with `unburst.fast`, which ignores limits on aspect."""
        seconds, windows, pairs = Counter[str](), 0.0, 0
        for file, grid in enumerate(self.testing.grids):
            if windows >= _MOST_SEARCHED:
                break
            tables = self.testing.tables(file, Reach.without_context(np.ones(1, np.int64)))
            columns = np.concatenate([t.cell_columns(t.core, detector.w)[1:] for t in tables])
            by_column = np.moveaxis(columns, 3, 0)
            mass, sqnorm, *scores = by_column.reshape(len(by_column), *grid.shape, -1)
            smallest, largest, _ = self._limits.within(grid.shape)
            for score, bias, low, high in zip(
                scores, detector.bias, smallest, largest, strict=True
            ):
                if windows >= _MOST_SEARCHED:
                    break
                if pairs == 0:  # this loads the kernels, which must not be timed
                    _time_searches((mass, score, sqnorm), low, high, bias)
                seconds.update(_time_searches((mass, score, sqnorm), low, high, bias))
                windows += np.prod((high - low + 1) * (np.add(grid.shape, 1) - (low + high) / 2))
                pairs += 1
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
