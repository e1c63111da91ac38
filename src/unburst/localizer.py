"""`Localizer`: learn events and objects from labelled files, and find them in new ones."""

import functools
import math
import numbers
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .datasets import Dataset, Descriptors, read_windows
from .datasets.annotations import Axes, Found, found_at, is_ambiguous
from .datasets.errors import InputError, PathLike, complete, raise_problems, warn, whole_number
from .datasets.merging import name_apart
from .datasets.reading import Reading
from .estimator import Estimator
from .features import Extractor
from .features.describing import describe
from .learning.inputs import Input, Inputs, by_name, find_recordings, fitting
from .learning.passes import each_input
from .learning.pieces import each_in_pieces
from .learning.results import Results
from .learning.stream import Stream
from .localization.annotations import open_annotated, read_events
from .localization.detection import rounded
from .localization.in_memory import RUN
from .localization.model import Model
from .localization.recipe import Recipe
from .media.base import Media
from .metrics.detections import Evaluation, check_protocol, evaluate
from .metrics.thresholded import at_threshold
from .metrics.tolerance import TOLERANCE, check_tolerance
from .model_file import events as storage
from .model_file.archive import Arrays, ReadArray
from .review.companion import with_near_misses
from .runtime.progress import Progress


class Localizer(Estimator[Model]):
    """Finds events in time, boxes in images, or boxes in time, as its annotations show.

    `components` is the size of the Gaussian mixture and `dimensions` that of the descriptors after
    PCA. `preset="oneata"` is that paper's recipe. `progress` shows bars on stderr. `rate` and the
    other `reading` options say what an input does not: see docs/reference/python.md. Bad input
    raises `InputError`.
    """

    task = "events"

    def __init__(
        self,
        extractor: Extractor | None = None,
        *,
        network: PathLike | None = None,
        preset: str | None = None,
        components: int | None = None,
        dimensions: int | None = None,
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        self.extractor, self.network, self.preset = extractor, network, preset
        self.components, self.dimensions = components, dimensions
        self.seed, self.progress = seed, progress

    @property
    def axes(self) -> Axes:
        """What it finds: "t" for intervals, "xy" for boxes, and "txy" for boxes in time."""
        return self.model.axes

    @property
    def threshold(self) -> float:
        """The lowest score that `predict` reports, chosen by validation."""
        return self.model.threshold

    def fit(self, X: Inputs, y: Any = None, rate: float | None = None, **reading: Any) -> Self:
        """Learn from one or several annotation files or folders, or from recordings and `y`.

        With `y`, X is a list, or a dict by name, of paths, DataFrames or arrays. For each, `y`
        holds its (label, start, end) tuples, or one label for each row.
        """
        recipe, progress = Recipe(**self._settings()), Progress(self.progress)
        given = Reading(rate, **reading)
        data, axes = read_events(X, y, "train", given, self.extractor)
        by_row = all(each.counts == RUN for each in data.recordings)
        how = self._training_reading(data.recordings, given, may_hold_y=by_row)
        self.model_, self.validation_ = recipe.train(
            recipe.plan(data, axes, how, progress), progress
        )
        self._remember(given, how)
        return self

    def predict(
        self,
        X: Inputs,
        rate: float | None = None,
        *,
        all_candidates: bool = False,
        threshold: float | None = None,
        top: int | None = None,
        near_misses: bool = False,
        **reading: Any,
    ) -> Results[Found]:
        """What is in recordings, folders or manifests: one by one, in order of time or best first.

        In place of the model's threshold, `top` keeps the best of each file, `threshold` those that
        reach it, and `all_candidates` all that `evaluate` ranks. `near_misses` adds the best of the
        rest, for review. If some files cannot be used, an `IncompleteError` has the results of the
        others.
        """
        select, how = self.selection(all_candidates, threshold, top), Reading(rate, **reading)
        if near_misses:
            select = with_near_misses(select, self.threshold if threshold is None else threshold)
        problems: list[str] = []
        recordings = find_recordings(X, self.model.extractor, how, problems)
        found = self._detect(self._open(recordings, how, problems, self.axes), select, problems)
        return complete(found, [each.name for each in found.searched], problems)

    def stream(
        self,
        rate: float | None = None,
        *,
        all_candidates: bool = False,
        threshold: float | None = None,
        **reading: Any,
    ) -> Stream[Found]:
        """For one recording that arrives in chunks. It gives what `predict` gives for the whole."""
        model, select = self.model, self.selection(all_candidates, threshold)

        def work(media: Media, batches: Iterator[Descriptors]) -> Iterator[list[Found]]:
            return map(select, model.detect(media.name, media, batches))

        return self._stream(work, self.axes, model.delay, Reading(rate, **reading))

    def selection(
        self, all_candidates: bool = False, threshold: float | None = None, top: int | None = None
    ) -> Callable[[list[Found]], list[Found]]:
        """The function by which `predict` picks among all candidates. It keeps their order."""
        if threshold is None:
            threshold = -math.inf if all_candidates or top is not None else self.threshold
        elif not isinstance(threshold, numbers.Real) or math.isnan(threshold):
            raise InputError(f"threshold must be a number, got {threshold!r}")
        elif self.model.calibration and threshold > 1:
            raise InputError(f"threshold must be a probability, from 0 to 1, got {threshold}")
        most = None if top is None else whole_number("top", top, 1, 10**9)

        def select(found: list[Found]) -> list[Found]:
            by_file: dict[str, list[int]] = {}
            for n in sorted(range(len(found)), key=lambda n: -found[n].score):
                by_file.setdefault(found[n].path, []).append(n)
            best = sorted(n for ranked in by_file.values() for n in ranked[:most])
            return [found[n] for n in best if found[n].score >= threshold]

        return select

    def score_windows(
        self,
        manifest: PathLike | Iterable[PathLike],
        *,
        all_labels: bool = False,
        rate: float | None = None,
        **reading: Any,
    ) -> Results[Found]:
        """Score the windows that manifests propose, in their order and where they stand.

        A row without a label gets the best one, or with `all_labels` a row for each.
        """
        model, problems = self.model, list[str]()
        if not model.calibration:
            raise InputError("a model of format 1 cannot score given windows; train it again")
        how = self._reading(Reading(rate, **reading))
        manifests = [read_windows(path, how) for _, path in by_name(manifest)]
        raise_problems(
            [
                f"{proposed.where(recording, row)}: the model has not learned {row.label!r}; leave "
                f"the label empty, or give one of {', '.join(model.labels)}"
                for proposed in manifests
                for recording in proposed.recordings
                for row in recording.events
                if row.label not in ("", *model.labels)
            ]
        )
        name_apart(recording for proposed in manifests for recording in proposed.recordings)

        def score(each: Input, batches: Iterator[Descriptors]) -> list[tuple[int, Found]]:
            rows, name = each.recording.events, each.recording.name
            windows = np.reshape([row.window for row in rows], (-1, 2 * len(self.axes)))
            return [
                (row.line, found_at(self.axes, name, label, row.window, rounded(value)))
                for row, scores in zip(rows, model.score(windows, each.media, batches), strict=True)
                for c, (label, value) in enumerate(zip(model.labels, scores, strict=True))
                if (label == row.label if row.label else all_labels or c == scores.argmax())
            ]

        found, done = list[Found](), list[Input]()
        for proposed in manifests:
            its, rows = self._each(score, self._open_annotated(proposed, how, problems), problems)
            found += [each for _, each in sorted(rows, key=lambda pair: pair[0])]
            done += its
        names = [each.recording.name for each in done]
        return complete(Results(found, self.axes, done, self.labels), names, problems)

    def evaluate(
        self,
        X: Inputs,
        y: Any = None,
        rate: float | None = None,
        *,
        protocol: str = "plain",
        tolerance: float = TOLERANCE,
        **reading: Any,
    ) -> Evaluation:
        """Average precision on data such as `fit` takes, by one of `unburst.metrics.PROTOCOLS`.

        `at_threshold` in the result has precision, recall and F1: by overlap, and for events in
        time also by their ends, within `tolerance` seconds.
        """
        check_protocol(protocol)
        check_tolerance(tolerance)
        how = self._reading(Reading(rate, **reading))
        data, _ = read_events(X, y, "test", how, self.model.extractor)
        inputs = self._open_annotated(data, how, None)
        recordings = [each.recording for each in inputs]
        listed = {e.label for each in recordings for e in each.events if not is_ambiguous(e)}
        for label in sorted(listed - {*self.labels}):
            warn(f"{data.name}: the model has not learned {label!r}, so its AP is 0")
        found = self._detect(inputs, list, None)
        durations = [each.media.duration for each in inputs]
        counts = at_threshold(found, recordings, self.threshold, None, durations, tolerance)
        return replace(evaluate(found, recordings, protocol), at_threshold=counts)

    def score(self, X: Inputs, y: Any = None, rate: float | None = None) -> float:
        """Mean AP at an IoU of 0.5, for model selection. X is read as that of `fit` was."""
        return self.evaluate(X, y, **vars(self._score_reading(rate))).mean_ap[0.5]

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        return storage.pack(self.model)

    def _unpack(self, header: dict[str, Any], array: ReadArray) -> None:
        self.model_ = storage.unpack(header, array)

    def _open_annotated(
        self, data: Dataset, reading: Reading, problems: list[str] | None
    ) -> list[Input]:
        extractor, progress = self.model.extractor, Progress(self.progress)
        how = self._reading(reading, data.recordings)
        inputs = open_annotated(data, self.axes, extractor.kind, how, progress, problems)
        return fitting(inputs, extractor, problems)

    def _detect(
        self,
        inputs: list[Input],
        select: Callable[[list[Found]], list[Found]],
        problems: list[str] | None,
    ) -> Results[Found]:
        model = self.model

        def settle(each: Input, searched: Iterable[Any]) -> list[Found]:
            parts = model.settle(each.recording.name, each.media, searched)
            return select([found for part in parts for found in select(part)])

        how = model.division, "Searching", Progress(self.progress), problems
        by_file = dict(each_in_pieces(model.search, settle, inputs, *how))
        found = [each for its in by_file.values() for each in its]
        return Results(found, self.axes, [inputs[n] for n in by_file], self.labels)

    def _each(
        self, work: Callable[..., list[Any]], inputs: list[Input], problems: list[str] | None
    ) -> tuple[list[Input], list[Any]]:
        how, progress = functools.partial(describe, self.model.extractor), Progress(self.progress)
        by_file = dict(each_input(work, inputs, how, "Searching", progress, problems))
        return [inputs[n] for n in by_file], [row for rows in by_file.values() for row in rows]
