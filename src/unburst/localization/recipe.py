"""From checked files to a model, by the defaults or by the paper's recipe."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ..datasets import Dataset, Event
from ..datasets.annotations import Axes, is_ambiguous, is_difficult
from ..datasets.errors import InputError, PathLike, warn, whole_number
from ..datasets.reading import Reading
from ..features import Extractor, Spectrogram, Trajectories
from ..features.base import check_extractor, working_rate
from ..features.network import refuse_beside_preset, with_network
from ..features.pair import each_member
from ..features.trajectory_settings import INRIA
from ..learning.inputs import Input, choose_extractor, fitting, training_kind
from ..learning.vocabulary import Projection, fit_mixture, fit_projection
from ..media.base import Media
from ..metrics.thresholded import usual_iou
from ..runtime.disk import workspace
from ..runtime.progress import Progress
from .annotations import check_time_unit, open_annotated, with_labels
from .bouts import Bouts, plain_vocabulary
from .corpus import Corpus, Labelled
from .cutting import cut_for_folds
from .encoder import Encoder
from .grid import Cells, sizes
from .joining import Joining
from .learners import Learner, TwoStageLearner, WholeWindowLearner
from .limits import Limits
from .memory import check_header_length, check_training
from .model import Model
from .one_stage import OneStage
from .planning import fit_cells, measure
from .preparation import extract_all, project_all, raw_bytes, sample, vocabulary_files
from .proposals import approximate_vectors
from .training import Trained, svm_cost, train, untrained
from .two_stages import TwoStages
from .validation import Validation, validate
from .weighing import Described, weighed

_MASS_WEIGHT = 4.0  # 2 to 8 cross-validate alike, on video and on sensors
# A stretch that is searched at once holds this many of the longest windows, and at least so many
# cells. Longer ones are searched faster, and make a stream wait longer.
_WINDOWS_IN_A_STRETCH, _LEAST_STRETCH = 4, 64
# Oneata et al., section 5.1.
_PAPER_COMPONENTS, _PAPER_DIMENSIONS, _PAPER_CELL, _PAPER_WINDOWS = 128, 64, 5, (20, 180)


class Plan(NamedTuple):
    """What is settled before any descriptor is extracted."""

    inputs: list[Input]
    labels: tuple[str, ...]
    extractor: Extractor
    cells: Cells


@dataclass(frozen=True)
class Recipe:
    preset: str | None = None
    components: int | None = None
    dimensions: int | None = None
    seed: int = 0
    extractor: Extractor | None = None
    network: PathLike | None = None

    def __post_init__(self) -> None:
        if self.preset not in (None, "oneata"):
            raise InputError(f"preset must be oneata for events, got {self.preset!r}")
        refuse_beside_preset(self.preset, self.network)
        check_extractor(self.extractor)
        for name, most in (("components", 4096), ("dimensions", 4096), ("seed", 2**32 - 1)):
            if (value := getattr(self, name)) is not None or name == "seed":
                object.__setattr__(self, name, whole_number(name, value, name != "seed", most))

    def train(self, plan: Plan, progress: Progress) -> tuple[Model, Validation]:
        axes = plan.cells.axes
        with self._described(plan, progress) as (extractor, files, projection, build_corpus):
            corpus = build_corpus(cut_for_folds(files))
            if not corpus.has_background:
                warn("the files hold nothing but events; add some without, or expect false alarms")
            limits = self.limits(corpus)
            trained = self._trained(corpus, limits, extractor, progress)
            exclusive = corpus.is_exclusive and not self.preset
            iou = 0.2 if self.preset else usual_iou(len(axes))
            calibration, threshold, report = validate(corpus, trained, iou, exclusive)
            detector, joining = trained.detector, Joining.never(len(plan.labels))
            if axes == "t" and isinstance(detector, TwoStages):
                events = [its.events for its in trained.guess.knowledge]
                reported = calibration.scores_of(threshold)
                slips = 0.2 if len(corpus.partial) else 0.02  # guesses have more
                joining = Joining.learn(
                    events, slips, trained.background, reported, detector.proposer
                )
        longest = int(limits.largest[:, 0].max())
        stretch = max(_WINDOWS_IN_A_STRETCH * longest, _LEAST_STRETCH) if "t" in axes else None
        learned = corpus.encoder, plan.labels, detector, calibration, threshold, joining, exclusive
        return Model(extractor, projection, *learned, stretch), report

    def _trained(
        self, corpus: Corpus, limits: Limits, extractor: Extractor, progress: Progress
    ) -> Trained[Any]:
        if extractor.gives_odds:
            bouts = Bouts.of(corpus.encoder, limits)
            return untrained(corpus, bouts, bouts.reach(limits.largest.max(axis=0)))
        by_duration = functools.partial(OneStage, limits, size_power=1.0)
        learner: Learner[OneStage | TwoStages] = (
            WholeWindowLearner(corpus, limits, approximate_vectors, by_duration)
            if self.preset
            else TwoStageLearner(corpus, limits)
        )
        cost = svm_cost(sum(len(its.labels) for its in corpus.truth))
        return train(corpus, learner, self.seed, progress, cost)

    def plan(self, data: Dataset, axes: Axes, reading: Reading, progress: Progress) -> Plan:
        if self.preset and axes != "t":
            raise InputError("the preset oneata searches in time only; leave it out for boxes")
        kind, reading = training_kind(data.recordings, self.extractor, reading, axes)
        check = functools.partial(check_header_length, _longest(data))
        inputs, labels = _learnable(
            open_annotated(data, axes, kind, reading, progress, check=check)
        )
        if "t" in axes:
            check_time_unit(inputs, data.name)
        extractor, media = choose_extractor(inputs, kind, (), self.extractor)
        scale, cells = measure(inputs, axes)
        is_saved = extractor.kind != kind
        if self.preset and extractor == Trajectories() and not is_saved:
            side = max(int(np.median([min(each.size) for each in media])), INRIA.patch)
            extractor = replace(INRIA, short_side=side, channels=("mbh",), enlarge=True)
        extractor = with_network(self.network, extractor, media, bool(self.extractor))
        extractor = extractor.adapted(media, None if is_saved else scale)
        cells = fit_cells(cells, extractor, media)
        if self.preset:
            rate = _frame_rate(extractor, media)
            cells = Cells(axes, _PAPER_CELL / rate)
            _check_lengths(inputs, rate)
        fitting(inputs, extractor)
        if not self.preset:
            recordings, opened = zip(*inputs, strict=True)
            extractor = extractor.taught(recordings, opened, self.seed, progress)
        components, dimensions = self._sizes(extractor)
        length = sum(extractor.widths.values()) or dimensions
        check_training(inputs, cells, components, min(dimensions, length))
        progress.note(f"Reading {extractor}, in cells of {cells}.")
        return Plan(inputs, labels, extractor, cells)

    @contextmanager
    def _described(self, plan: Plan, progress: Progress) -> Iterator[Described]:
        def prepare(member: Extractor) -> Described:
            its = self.prepared(plan._replace(extractor=member), [], progress)
            return Described(member, *stack.enter_context(its))

        with ExitStack() as stack:
            yield weighed(each_member(prepare, plan.extractor), self.seed, progress)

    @contextmanager
    def prepared(
        self, plan: Plan, unseen: Sequence[Input], progress: Progress
    ) -> Iterator[tuple[list[Labelled], Projection, Callable[[list[Labelled]], Corpus]]]:
        """The plan's files and then the `unseen`, projected and on disk, and how to encode them.

        BLAS gets one thread, since the pool already fills the cores.
        """
        inputs, (_, labels, extractor, cells) = [*plan.inputs, *unseen], plan
        first = vocabulary_files(plan.inputs, extractor, self.seed)
        rest = sorted({*range(len(inputs))} - {*first})
        early, late = ([inputs[n] for n in numbers] for numbers in (first, rest))
        row = 2 * self._sizes(extractor)[1] + 8
        needed = raw_bytes(early, extractor).sum() + row * sum(extractor.count(m) for _, m in late)
        with workspace(needed) as folder, threadpool_limits(1, "blas"):
            files = extract_all(early, extractor, cells.axes, folder, progress)
            projection, encoder = self._vocabulary(files, extractor, cells, progress)
            files = project_all(files, projection)
            files += extract_all(late, extractor, cells.axes, folder, progress, projection)
            files = [files[n] for n in np.argsort([*first, *rest])]
            yield files, projection, lambda some: Corpus(some, encoder, labels, folder)

    def _vocabulary(
        self, files: list[Labelled], extractor: Extractor, cells: Cells, progress: Progress
    ) -> tuple[Projection, Encoder]:
        components, dimensions = self._sizes(extractor)
        mass_weight = 0.0 if self.preset else _MASS_WEIGHT
        x, density = sample(files, cells, self.seed)
        if extractor.gives_odds:
            projection, mixture = plain_vocabulary(dimensions)
        else:
            projection = fit_projection(x, dimensions)
            mixture = fit_mixture(projection.apply(x), components, self.seed, progress)
        # In a sequence, a cell without descriptors is missing data and says nothing.
        still_mass = density if extractor.empty_is_still and not self.preset else 0.0
        encoder = Encoder(mixture, cells, density, mass_weight, still_mass, extractor.margin)
        return projection, encoder

    def _sizes(self, extractor: Extractor) -> tuple[int, int]:
        if extractor.gives_odds:
            return 1, sum(extractor.widths.values())
        own = extractor.components, extractor.dimensions
        components, dimensions = (_PAPER_COMPONENTS, _PAPER_DIMENSIONS) if self.preset else own
        return self.components or components, self.dimensions or dimensions

    def limits(self, corpus: Corpus) -> Limits:
        count = len(corpus.labels)
        if self.preset:
            return Limits.in_time(np.tile(_PAPER_WINDOWS, (count, 1)) // _PAPER_CELL)
        return Limits.around(corpus.sizes_by_label)


def _learnable(inputs: list[Input]) -> tuple[list[Input], tuple[str, ...]]:
    """Without the labels that have only difficult boxes, and the other labels."""
    events = [event for recording, _ in inputs for event in recording.events]
    labels = {event.label for event in events if not is_difficult(event)}
    for label in sorted({event.label for event in events if not is_ambiguous(event)} - labels):
        warn(f"every box of {label!r} is marked difficult, so it is not learned")
    rejected = {row.label for recording, _ in inputs for row in recording.rejected}
    for label in sorted(rejected - labels - {""}):
        warn(f"no row says yes to {label!r}, so it is not learned")
    return with_labels(inputs, labels), tuple(sorted(labels))


def _longest(data: Dataset) -> float:
    """The seconds of the longest event in time, or 0."""
    events = (e for each in data.recordings for e in each.events if isinstance(e, Event))
    return max((event.end - event.start for event in events), default=0.0)


def _frame_rate(extractor: Extractor, media: list[Media]) -> float:
    """Of the frames that the paper's sizes count. Sound has too many, so its steps count."""
    if isinstance(extractor, Trajectories) and extractor.frame_rates:
        return extractor.frame_rates[0]
    if isinstance(extractor, Spectrogram):
        return 1 / extractor.period
    return working_rate([each.rate for each in media])


def _check_lengths(inputs: list[Input], rate: float) -> None:
    """An event must be able to overlap one of the paper's windows by its IoU of 0.2."""
    events = [event for recording, _ in inputs for event in recording.events]
    frames = rate * sizes(np.array([event.window for event in events]))[:, 0]
    fits = (_PAPER_WINDOWS[0] / 5 <= frames) & (frames <= 5 * _PAPER_WINDOWS[1])
    if unfit := {e.label for e in events} - {e.label for e in itertools.compress(events, fits)}:
        raise InputError(
            f"label {min(unfit)!r}: its events are far from the preset's windows of "
            f"{_PAPER_WINDOWS[0]} to {_PAPER_WINDOWS[1]} frames; leave out --preset"
        )
