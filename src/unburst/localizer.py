"""`Localizer`: learn events and objects from labelled files, and find them in new ones."""

import dataclasses
import math
import numbers
import os
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

import numpy as np

from .datasets import read_windows
from .datasets.annotations import Axes, Found, Recording, found_at
from .datasets.errors import (
    InputError,
    PathLike,
    complete,
    raise_problems,
    warn,
    whole_number,
)
from .features.base import Facts
from .localization import storage
from .localization.detection import rounded
from .localization.inputs import (
    Checked,
    check_fit,
    check_manifest,
    check_recordings,
    find_recordings,
    read_labelled,
)
from .localization.model import Model
from .localization.preparation import each_recording
from .localization.recipe import Recipe
from .metrics.detections import Evaluation, check_protocol, evaluate
from .model_file.archive import ReadArray, write_model
from .runtime.progress import Bar, Progress

Result = TypeVar("Result")


class Localizer:
    """Finds events in time, boxes in images, or boxes in time, as its annotations show.

    `components` is the size of the Gaussian mixture and `dimensions` that of the descriptors after
    PCA. `preset="oneata"` is that paper's recipe. `progress` shows bars on stderr. Where a method
    takes `rate`, it is the frames a second of .npy inputs. Bad input raises `InputError`.
    """

    def __init__(
        self,
        *,
        preset: str | None = None,
        components: int | None = None,
        dimensions: int | None = None,
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        self.recipe = Recipe(preset, components, dimensions, seed)
        self.progress = progress
        self._model: Model | None = None

    @property
    def model(self) -> Model:
        if self._model is None:
            raise RuntimeError("this Localizer is not trained; call fit(), or use unburst.load()")
        return self._model

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    @property
    def axes(self) -> Axes:
        """What it finds: "t" for intervals, "xy" for boxes, and "txy" for boxes in time."""
        return self.model.axes

    @property
    def threshold(self) -> float:
        """The lowest score that `predict` reports, chosen by validation."""
        return self.model.threshold

    def fit(self, manifest: PathLike, *, rate: float | None = None) -> Self:
        """Learn from a manifest, a folder of VOC XML files, or ActivityNet's JSON."""
        progress = Progress(self.progress)
        self._model = self.recipe.train(*read_labelled(manifest, "train", rate, progress), progress)
        return self

    def predict(
        self,
        inputs: PathLike | Iterable[PathLike],
        *,
        all_candidates: bool = False,
        threshold: float | None = None,
        top: int | None = None,
        rate: float | None = None,
    ) -> list[Found]:
        """What is in files, folders or manifests: file by file, in order of time or best first.

        In place of the model's threshold, `top` keeps the best of each file, `threshold` those that
        reach it, and `all_candidates` all that `evaluate` ranks. If some files cannot be used, an
        `IncompleteError` has the results of the others.
        """
        select = self.selection(all_candidates, threshold, top)
        paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        problems: list[str] = []
        recordings = find_recordings(paths, self.model.extractor.kind, problems)
        done, candidates = self.search(recordings, rate, problems)
        return complete(select(candidates), done, problems)

    def search(
        self, recordings: list[Recording], rate: float | None, problems: list[str]
    ) -> tuple[list[str], list[Found]]:
        """The names and candidates of the files that can be used. The others join `problems`."""
        checked = check_recordings(recordings, rate, Progress(self.progress), problems)
        return self._detect(checked, problems)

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
        self, manifest: PathLike, *, all_labels: bool = False, rate: float | None = None
    ) -> list[Found]:
        """Score the windows that a manifest proposes, in its order and where they stand.

        A row without a label gets the best one, or with `all_labels` a row for each.
        """
        model, proposed = self.model, read_windows(manifest)
        if not model.calibration:
            raise InputError("a model of format 1 cannot score given windows; train it again")
        raise_problems(
            [
                f"{proposed.where(recording, row)}: the model has not learned {row.label!r}; leave "
                f"the label empty, or give one of {', '.join(model.labels)}"
                for recording in proposed.recordings
                for row in recording.events
                if row.label not in ("", *model.labels)
            ]
        )

        def score(bar: Bar, recording: Recording, facts: Facts) -> list[tuple[int, Found]]:
            windows = np.reshape([row.window for row in recording.events], (-1, 2 * len(self.axes)))
            return [
                (row.line, found_at(self.axes, recording.name, label, row.window, rounded(value)))
                for row, scores in zip(
                    recording.events, model.score(windows, facts, bar), strict=True
                )
                for c, (label, value) in enumerate(zip(model.labels, scores, strict=True))
                if (label == row.label if row.label else all_labels or c == scores.argmax())
            ]

        problems: list[str] = []
        checked = check_manifest(proposed, self.axes, rate, Progress(self.progress), problems)
        done, rows = self._each(score, checked, problems)
        rows.sort(key=lambda pair: pair[0])
        return complete([found for _, found in rows], done, problems)

    def evaluate(
        self, manifest: PathLike, *, protocol: str = "plain", rate: float | None = None
    ) -> Evaluation:
        """Average precision on labelled files, by one of `unburst.metrics.PROTOCOLS`."""
        check_protocol(protocol)
        checked, _ = read_labelled(manifest, "test", rate, Progress(self.progress), self.axes)
        recordings = [recording for recording, _ in checked]
        for label in sorted({e.label for item in recordings for e in item.events} - {*self.labels}):
            warn(f"{manifest}: the model has not learned {label!r}, so its AP is 0")
        return evaluate(self._detect(checked, None)[1], recordings, protocol)

    def save(self, path: PathLike) -> None:
        """Write the model as one file, whole or not at all."""
        header, arrays = storage.pack(self.model)
        write_model(
            path, "events", {"parameters": dataclasses.asdict(self.recipe)} | header, arrays
        )

    @classmethod
    def from_file(cls, header: dict[str, Any], array: ReadArray, progress: bool) -> Self:
        localizer = cls(**header["parameters"], progress=progress)
        localizer._model = storage.unpack(header, array)
        return localizer

    def _detect(
        self, checked: Checked, problems: list[str] | None
    ) -> tuple[list[str], list[Found]]:
        detect = self.model.detect
        return self._each(lambda bar, file, facts: detect(file.name, facts, bar), checked, problems)

    def _each(
        self,
        work: Callable[[Bar, Recording, Facts], list[Result]],
        checked: Checked,
        problems: list[str] | None,
    ) -> tuple[list[str], list[Result]]:
        checked = check_fit(checked, self.model.extractor, self.model.encoder.cells, problems)
        by_file = each_recording(work, checked, "Searching", Progress(self.progress), problems)
        done = [checked[n][0].name for n in by_file]
        return done, [result for results in by_file.values() for result in results]
