"""`Localizer`: learn events and objects from labelled files, and find them in new ones."""

import functools
import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Self, TypeVar

from .datasets import Dataset, Descriptors, read_windows
from .datasets.annotations import Axes, Found, is_ambiguous
from .datasets.reading import Reading
from .datasets.sources import name_apart
from .estimator import Estimator
from .features import Extractor
from .features.describing import describe
from .learning.inputs import Input, Inputs, by_name, find_recordings
from .learning.passes import each_in_pieces, each_input, workload
from .learning.results import Results
from .learning.resuming import stored_detections, unless_done
from .learning.stream import Stream
from .localization.annotations import open_annotated, read_events
from .localization.in_memory import RUN
from .localization.model import Model, in_order_of_time, merged
from .localization.view import View
from .media.base import Media
from .metrics.counts import at_threshold
from .metrics.detections import Evaluation, check_protocol, evaluate
from .metrics.matching import TOLERANCE, check_tolerance
from .model_file import Arrays, ReadArray
from .model_file import events as storage
from .review.ordering import with_near_misses
from .runtime.errors import InputError, PathLike, complete, raise_problems, warn, whole_number
from .runtime.progress import Progress

Result = TypeVar("Result")


class Localizer(Estimator[Model]):
    """Finds events in time, boxes in images, or boxes in time, whichever it was trained on.

    `components` is the size of the Gaussian mixture and `dimensions` that of the descriptors after
    PCA. `preset="oneata"` is that paper's recipe. `progress` shows bars on stderr. `rate` and the
    other `reading` options supply what an input does not state: see docs/reference/python.md. Bad
    input raises `InputError`.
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
        # Training's modules are slow to import, and prediction needs none of them.
        from .localization.train.plan import EventRecipe, plan_views
        from .localization.train.training import train_model

        recipe, progress = EventRecipe(**self._settings()), Progress(self.progress)
        given = Reading(rate, **reading)
        data, axes = read_events(X, y, "train", given, self.extractor)
        by_row = all(each.counts == RUN for each in data.recordings)
        how = self._training_reading(data.recordings, given, may_hold_y=by_row)
        plans = plan_views(recipe, data, axes, how, progress)
        self.model_, self.validation_ = train_model(recipe, plans, progress)
        # Otherwise a new file with the name of a training file would be treated as that file.
        views = (replace(v, extractor=v.extractor.after_training()) for v in self.model.views)
        self.model_ = replace(self.model, views=tuple(views))
        self._remember_reading(given, how)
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
        """Search recordings, folders or manifests, and return the detections.

        Detections come file by file: events in order of time, and boxes best first. By default they
        are those that reach the model's threshold, or the given `threshold`. `top` keeps the best
        few of each file instead, and `all_candidates` keeps all that `evaluate` ranks.
        `near_misses` adds the best of the rest, for review. If some files cannot be used, the
        `IncompleteError` has the results of the others.
        """
        select, how = self.selection(all_candidates, threshold, top), Reading(rate, **reading)
        if near_misses:
            select = with_near_misses(select, self.threshold if threshold is None else threshold)
        problems: list[str] = []
        recordings = find_recordings(X, self.model.extractor, how, problems)
        found, amount = Results[Found]([], self.axes, [], self.labels), 0.0
        for inputs in self._open_in_batches(recordings, how, problems, self.axes):
            more, searched = self._detect(inputs, select, problems)
            found.add(more)
            amount += sum(workload(each.media) for each in searched)
        if threshold is None and top is None and not all_candidates:
            self.model.tell_if_implausible(found, amount)
        return complete(found, [each.name for each in found.searched], problems)

    def stream(
        self,
        rate: float | None = None,
        *,
        all_candidates: bool = False,
        threshold: float | None = None,
        hurry: bool = False,
        **reading: Any,
    ) -> Stream[Found]:
        """Search one recording that arrives in chunks, with the same results as `predict`.

        With `hurry` it answers sooner, but ends and scores may then differ a little.
        """
        views = [view.hurried() if hurry else view for view in self.model.views]
        select = self.selection(all_candidates, threshold)

        def work(described: list[tuple[Media, Iterator[Descriptors]]]) -> Iterator[list[Found]]:
            pairs = zip(views, described, strict=True)
            by_view = [view.detect(media.name, media, batches) for view, (media, batches) in pairs]
            return map(select, merged(by_view))

        delay = max(view.delay for view in views)
        return self._stream(work, self.axes, delay, Reading(rate, **reading))

    def selection(
        self, all_candidates: bool = False, threshold: float | None = None, top: int | None = None
    ) -> Callable[[list[Found]], list[Found]]:
        """Return the function that `predict` uses to filter candidates, keeping their order."""
        if threshold is None:
            threshold = -math.inf if all_candidates or top is not None else self.threshold
        elif not isinstance(threshold, numbers.Real) or math.isnan(threshold):
            raise InputError(f"threshold must be a number, got {threshold!r}")
        elif self.model.is_calibrated and threshold > 1:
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
        """Score the windows that manifests list, in their order and without moving them.

        A row without a label gets the best label, or with `all_labels` one row for each label.
        """
        model, problems = self.model, list[str]()
        if not model.is_calibrated:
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

        def score(view: View, inputs: list[Input]) -> dict[int, list[list[Found]]]:
            def work(each: Input, batches: Iterator[Descriptors]) -> list[list[Found]]:
                return view.score(each.recording, each.media, batches)

            describing = functools.partial(describe, view.extractor)
            progress = Progress(self.progress)
            return dict(each_input(work, inputs, describing, "Searching", progress, problems))

        found, done = list[Found](), list[Input]()
        for proposed in manifests:
            by_line, inputs = [], self._open_annotated(proposed, how, problems)
            for each, by_view in self._each_view(score, inputs):
                done.append(each)
                for row, *scored in zip(each.recording.events, *by_view, strict=True):
                    by_label = sorted(itertools.chain(*scored), key=lambda its: its.label)
                    by_line.append((row.line, _wanted(by_label, row.label, all_labels)))
            found += [each for _, its in sorted(by_line, key=lambda pair: pair[0]) for each in its]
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
        """Measure average precision on annotated data, by one of `unburst.metrics.PROTOCOLS`.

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
        found, _ = self._detect(inputs, list, None)
        durations = [each.media.duration for each in inputs]
        counts = at_threshold(found, recordings, self.threshold, None, durations, tolerance)
        return replace(evaluate(found, recordings, protocol), at_threshold=counts)

    def score(self, X: Inputs, y: Any = None, rate: float | None = None) -> float:
        """Return the mean AP at an IoU of 0.5. X is read with the options that `fit` was given."""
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
        return self._fitting(inputs, problems)

    def _detect(
        self,
        inputs: list[Input],
        select: Callable[[list[Found]], list[Found]],
        problems: list[str] | None,
    ) -> tuple[Results[Found], list[Input]]:
        """Return what was found, and the inputs that could be searched."""

        def search(view: View, inputs: list[Input]) -> dict[int, list[Found]]:
            def settle(each: Input, searched: Iterable[Any]) -> list[Found]:
                parts = view.settle(each.recording.name, each.media, searched)
                return select([found for part in parts for found in select(part.found)])

            how = view.division, "Searching", Progress(self.progress), problems
            pack = functools.partial(storage.pack, Model((view,), self.threshold))
            return unless_done(
                lambda left: each_in_pieces(view.search, settle, left, *how),
                inputs,
                stored_detections(pack, self.axes),
            )

        by_file = self._each_view(search, inputs)
        found = [each for _, by_view in by_file for each in select(in_order_of_time(by_view))]
        searched = [each for each, _ in by_file]
        return Results(found, self.axes, searched, self.labels), searched

    def _each_view(
        self, work: Callable[[View, list[Input]], dict[int, Result]], inputs: list[Input]
    ) -> list[tuple[Input, list[Result]]]:
        """Pair each input with its results from all views. An input that fails is dropped."""
        done = [(each, list[Result]()) for each in inputs]
        for view in self.model.views:
            results = work(view, [each for each, _ in done])
            done = [(done[n][0], [*done[n][1], result]) for n, result in results.items()]
        return done

    @property
    def _extractors(self) -> list[Extractor]:
        return [view.extractor for view in self.model.views]


def _wanted(by_label: list[Found], label: str, all_labels: bool) -> list[Found]:
    """Return a window's result for `label` or, if that is empty, its best result or all."""
    if label:
        return [each for each in by_label if each.label == label]
    return by_label if all_labels else [max(by_label, key=lambda each: each.score)]
