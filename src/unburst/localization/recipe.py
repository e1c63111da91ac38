"""From checked files to a model, by the defaults or by the paper's recipe."""

import functools
import itertools
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ..datasets.annotations import Axes, is_difficult
from ..datasets.errors import InputError, warn, whole_number
from ..features.extractors import Extractor, SiftExtractor, TrajectoryExtractor
from ..features.trajectory_settings import INRIA
from ..learning.vocabulary import Projection, fit_mixture, fit_projection
from ..runtime.progress import Progress
from .corpus import Corpus, Labelled, split_into_folds
from .encoder import Encoder
from .grid import Cells, sizes
from .inputs import Checked, check_fit
from .learners import Learner, TwoStageLearner, WholeWindowLearner
from .limits import Limits
from .memory import check_training
from .model import Model
from .one_stage import OneStage
from .planning import plan
from .preparation import extract_all, project_all, sample
from .proposals import approximate_vectors
from .training import train
from .two_stages import TwoStages

_MASS_WEIGHT = 4.0  # 2 to 8 cross-validate alike, on video and on sensors
_COMPONENTS, _DIMENSIONS = 32, {"video": 64, "image": 32, "sequence": 32}
# Oneata et al., section 5.1.
_PAPER_COMPONENTS, _PAPER_DIMENSIONS, _PAPER_CELL, _PAPER_WINDOWS = 128, 64, 5, (20, 180)


@dataclass(frozen=True)
class Recipe:
    preset: str | None = None
    components: int | None = None
    dimensions: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.preset not in (None, "oneata"):
            raise InputError(f"preset must be oneata for events, got {self.preset!r}")
        for name, most in (("components", 4096), ("dimensions", 4096), ("seed", 2**32 - 1)):
            if (value := getattr(self, name)) is not None or name == "seed":
                object.__setattr__(self, name, whole_number(name, value, name != "seed", most))

    def train(self, checked: Checked, axes: Axes, progress: Progress) -> Model:
        checked, labels = learnable(checked)
        extractor, cells = self.plan(checked, axes, progress)
        with workspace() as folder:
            files = extract_all(checked, extractor, folder, progress)
            projection, encoder = self.learn_vocabulary(files, extractor, cells, progress)
            files, folds = split_into_folds(project_all(files, projection))
            corpus = Corpus(files, encoder, labels, folder)
            if not corpus.has_background:
                warn("the files hold nothing but events; add some without, or expect false alarms")
            limits = self.limits(corpus)
            by_duration = functools.partial(OneStage, limits, size_power=1.0)
            learner: Learner[OneStage | TwoStages] = (
                WholeWindowLearner(corpus, limits, approximate_vectors, by_duration)
                if self.preset
                else TwoStageLearner(corpus, limits)
            )
            # An IoU of 0.5 on three axes asks for more than annotations agree on.
            iou = 0.2 if self.preset or axes == "txy" else 0.5
            detector, calibration, threshold, summary = train(
                corpus, learner, np.array(folds), iou, self.seed, progress
            )
        progress.note(summary)
        return Model(extractor, projection, encoder, labels, detector, calibration, threshold)

    def plan(self, checked: Checked, axes: Axes, progress: Progress) -> tuple[Extractor, Cells]:
        if self.preset and axes != "t":
            raise InputError("the preset oneata searches in time only; leave it out for boxes")
        extractor, cells = plan(checked, axes)
        if self.preset and not isinstance(extractor, SiftExtractor):
            cells = Cells(axes, _PAPER_CELL / extractor.rate)
            _check_lengths(checked, extractor.rate)
            if isinstance(extractor, TrajectoryExtractor):
                side = max(int(np.median([min(facts.size) for _, facts in checked])), INRIA.patch)
                tracks = replace(INRIA, short_side=side, channels=("mbh",))
                extractor = replace(extractor, tracks=tracks)
        check_fit(checked, extractor, cells)
        components, dimensions = self._sizes(extractor)
        check_training(checked, cells, components, min(dimensions, extractor.length))
        progress.note(f"Reading {extractor}, in cells of {cells}.")
        return extractor, cells

    def learn_vocabulary(
        self, files: list[Labelled], extractor: Extractor, cells: Cells, progress: Progress
    ) -> tuple[Projection, Encoder]:
        components, dimensions = self._sizes(extractor)
        mass_weight = 0.0 if self.preset else _MASS_WEIGHT
        x, density = sample(files, cells, self.seed)
        projection = fit_projection(x, dimensions)
        mixture = fit_mixture(projection.apply(x), components, self.seed, progress)
        # In a sequence, a cell without descriptors is missing data and says nothing.
        still_mass = density if extractor.kind == "video" and not self.preset else 0.0
        encoder = Encoder(mixture, cells, density, mass_weight, still_mass, extractor.margin)
        return projection, encoder

    def _sizes(self, extractor: Extractor) -> tuple[int, int]:
        components, dimensions = (
            (_PAPER_COMPONENTS, _PAPER_DIMENSIONS)
            if self.preset
            else (_COMPONENTS, _DIMENSIONS[extractor.kind])
        )
        return self.components or components, self.dimensions or dimensions

    def limits(self, corpus: Corpus) -> Limits:
        count = len(corpus.labels)
        if self.preset:
            return Limits.in_time(np.tile(_PAPER_WINDOWS, (count, 1)) // _PAPER_CELL)
        events, labels = map(np.concatenate, zip(*corpus.truth, strict=True))
        return Limits.around([sizes(events[labels == c]) for c in range(count)])


def learnable(checked: Checked) -> tuple[Checked, tuple[str, ...]]:
    """Without the labels that have only difficult boxes, and the other labels."""
    events = [event for recording, _ in checked for event in recording.events]
    labels = {event.label for event in events if not is_difficult(event)}
    for label in sorted({event.label for event in events} - labels):
        warn(f"every box of {label!r} is marked difficult, so it is not learned")
    return with_labels(checked, labels), tuple(sorted(labels))


def with_labels(checked: Checked, labels: Collection[str]) -> Checked:
    return [
        (replace(recording, events=[e for e in recording.events if e.label in labels]), facts)
        for recording, facts in checked
    ]


def _check_lengths(checked: Checked, rate: float) -> None:
    """An event must be able to overlap one of the paper's windows by its IoU of 0.2."""
    events = [event for recording, _ in checked for event in recording.events]
    frames = rate * sizes(np.array([event.window for event in events]))[:, 0]
    fits = (_PAPER_WINDOWS[0] / 5 <= frames) & (frames <= 5 * _PAPER_WINDOWS[1])
    if unfit := {e.label for e in events} - {e.label for e in itertools.compress(events, fits)}:
        raise InputError(
            f"label {min(unfit)!r}: its events are far from the preset's windows of "
            f"{_PAPER_WINDOWS[0]} to {_PAPER_WINDOWS[1]} frames; leave out --preset"
        )


@contextmanager
def workspace() -> Iterator[Path]:
    """A temporary folder. BLAS gets one thread, since the pool already fills the cores."""
    with tempfile.TemporaryDirectory(prefix="unburst-") as folder, threadpool_limits(1, "blas"):
        yield Path(folder)
