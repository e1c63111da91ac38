"""`Classifier`: learn the labels of whole files, and give them to new ones."""

import dataclasses
import numbers
from collections.abc import Iterator
from math import inf
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .classification.labels import check_labels, open_for_training, read_classes
from .classification.model import ClassModel
from .classification.recipe import make_recipe
from .classification.sampling import read_all
from .datasets import Descriptors, Detection, Prediction
from .datasets.annotations import Metric
from .datasets.reading import Reading
from .estimator import Estimator
from .features import Extractor
from .learning.inputs import Input, Inputs, find_recordings, recording_axes
from .learning.results import Results
from .learning.resuming import stored_scores, unless_done
from .learning.stream import Stream
from .learning.table_channels import left_out
from .media.base import Media
from .metrics.classes import ClassEvaluation, evaluate_classes, label_targets, mean_score
from .model_file import Arrays, ReadArray
from .model_file import classes as storage
from .reference import checks
from .reference.types import Floats, Ints
from .runtime.errors import InputError, PathLike, complete, warn
from .runtime.progress import Progress


class Classifier(Estimator[ClassModel]):
    """Classifies videos, images, sounds, sequences or sets of descriptors.

    A setting that is None follows from the preset, the data or validation;
    docs/reference/classifying.md explains each. `X` is one or several folders of class folders,
    benchmarks or manifests. As in scikit-learn, it may also be a list of files, DataFrames or
    arrays, with their labels in `y`. `split` counts a benchmark's splits from 1. `rate` and the
    other `reading` options supply what a file does not state: see docs/reference/python.md. Bad
    input raises `InputError`. If only some files cannot be classified, the `IncompleteError` has
    the results of the others.
    """

    task = "classes"

    def __init__(
        self,
        *,
        preset: str | None = None,
        encoding: str | None = None,
        components: int | None = None,
        words: int | None = None,
        dimensions: int | None = None,
        pyramid: str | None = None,
        normalization: str | None = None,
        calibration: str | None = None,
        extractor: Extractor | None = None,
        network: PathLike | None = None,
        stabilize: bool | None = None,
        axes: str | None = None,
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        self.preset, self.encoding, self.pyramid = preset, encoding, pyramid
        self.components, self.words, self.dimensions = components, words, dimensions
        self.normalization, self.calibration = normalization, calibration
        self.extractor, self.stabilize, self.axes = extractor, stabilize, axes
        self.network, self.seed, self.progress = network, seed, progress

    def fit(
        self, X: Inputs, y: Any = None, rate: float | None = None, *, split: int = 1, **reading: Any
    ) -> Self:
        """Learn from the data, or from its training part if it states one."""
        from .classification.training import train_model  # slow to import

        settings = {k: v for k, v in self._settings().items() if k != "axes"}
        recipe, progress = make_recipe(**settings), Progress(self.progress)
        given = Reading(rate, axes=reading.pop("axes", self.axes), **reading)
        most_axes = recording_axes(X, self.extractor, given)
        data, values = read_classes(X, y, "train", split, given, most_axes, progress)
        how = self._training_reading(data.recordings, given, may_hold_y=y is not None)
        labels = check_labels(data.recordings, data.name)
        labels = tuple(sorted(values, key=values.__getitem__)) if values else labels
        inputs, extractor = open_for_training(data.recordings, recipe, how, progress)
        idle = {
            "words": "words" not in recipe.encodings,
            "components": recipe.encodings == ("words",),
            "stabilize": not hasattr(extractor.members[0], "stabilize"),
        }
        for name in (name for name in idle if idle[name] and settings[name] is not None):
            warn(f"{name} has no effect on this model")
        if inputs[0].media.channels or self.network:
            progress.note(f"Reading {extractor}.{left_out(inputs[0].media)}")
        self.model_ = train_model(inputs, labels, data.metric, extractor, recipe, progress)
        self.classes_ = np.array([values.get(label, label) for label in labels])
        self._remember_reading(given, how)
        return self

    def classify(
        self, X: Inputs, rate: float | None = None, *, all_candidates: bool = False, **reading: Any
    ) -> Results[Prediction]:
        """Return each input's label with its score. `X` may also be folders and manifests.

        A model of multi-label data gives every label above its threshold, which may be none.
        `all_candidates` gives every label. A file's labels come best first.
        """
        done, scores, problems = self._batch(X, Reading(rate, **reading), repeats=False)
        done.extend(
            Prediction(name, self.labels[label], float(row[label]))
            for name, row, chosen in zip(_names(done), scores, self._chosen(scores), strict=True)
            for label in np.argsort(-row, kind="stable")
            if all_candidates or chosen[label]
        )
        return complete(done, _names(done), problems)

    def predict(self, X: Inputs, rate: float | None = None, **reading: Any) -> NDArray[Any]:
        """Return a label for each input, or for multi-label data a 0 or 1 for each class."""
        done, scores, problems = self._batch(X, Reading(rate, **reading), repeats=True)
        chosen, single = self._chosen(scores), self.model.metric == "accuracy"
        labels = self.classes_[chosen.argmax(axis=1)] if single else chosen.astype(np.int64)
        return complete(np.asarray(labels), _names(done), problems)

    def decision_function(self, X: Inputs, rate: float | None = None, **reading: Any) -> Floats:
        """Return the SVM margins as (inputs, classes).

        For two classes the shape is (inputs,), and a positive margin means the second class.
        """
        done, scores, problems = self._batch(X, Reading(rate, **reading), repeats=True)
        if self.model.metric == "accuracy" and len(self.labels) == 2:
            scores = (scores[:, 1] - scores[:, 0]) / 2
        return complete(scores, _names(done), problems)

    def stream(
        self, rate: float | None = None, *, seconds: float | None = None, **reading: Any
    ) -> Stream[Detection]:
        """Classify a stream in pieces of `seconds`, by default as long as a usual training file."""
        if seconds is not None and not (isinstance(seconds, numbers.Real) and 0 < seconds < inf):
            raise InputError(f"seconds must be a positive number, got {seconds!r}")
        if not (length := seconds or self.model.seconds):
            raise InputError("this model does not know how long a piece should be; give seconds")

        def work(described: list[tuple[Media, Iterator[Descriptors]]]) -> Iterator[list[Detection]]:
            [(media, batches)] = described
            for start, end, scores in self.model.score_pieces(media, batches, length):
                chosen = np.flatnonzero(self._chosen(scores[None])[0])
                yield [
                    Detection(media.name, self.labels[c], start, end, float(scores[c]))
                    for c in chosen
                ]

        return self._stream(work, "t", self.model.extractor.period, Reading(rate, **reading))

    def evaluate(
        self, X: Inputs, y: Any = None, rate: float | None = None, *, split: int = 1, **reading: Any
    ) -> ClassEvaluation:
        """Measure accuracy, AP and confusion on the data, or on its test part if it states one."""
        scores, targets, labels, metric = self._test(X, y, split, Reading(rate, **reading))
        result = evaluate_classes(scores, targets, labels, metric)
        unknown = dict.fromkeys(labels[len(self.labels) :], 0.0)
        return dataclasses.replace(result, ap=result.ap | unknown)

    def score(
        self,
        X: Inputs,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        rate: float | None = None,
    ) -> float:
        """Return the mean class accuracy, or the mean AP for multi-label data.

        X is read with the options that `fit` was given.
        """
        scores, targets, _, metric = self._test(X, y, 1, self._score_reading(rate))
        weights = checks.sample_weight(sample_weight, len(scores))
        if metric == "accuracy":
            return mean_score(scores, targets, metric, weights)
        known, present = len(self.labels), np.any(targets > 0, axis=0)
        share = present[:known].sum() / max(present.sum(), 1)  # an unknown label's AP is 0
        return mean_score(scores[:, :known], targets[:, :known], metric, weights) * float(share)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        header, arrays = storage.pack(self.model)
        return {"classes": self.classes_.tolist()} | header, arrays

    def _unpack(self, header: dict[str, Any], array: ReadArray) -> None:
        self.model_ = storage.unpack(header, array)
        self.classes_ = np.array(header["classes"]).reshape(len(self.labels))

    def _test(
        self, X: Inputs, y: Any, split: int, reading: Reading
    ) -> tuple[Floats, Ints, tuple[str, ...], Metric]:
        """Return scores and targets. Labels that the model does not know get the last columns."""
        known, most_axes = self.labels, recording_axes(X, self.model.extractor, reading)
        data, _ = read_classes(X, y, "test", split, reading, most_axes, Progress(self.progress))
        unknown = sorted({label for each in data.recordings for label in each.labels} - set(known))
        for label in unknown:
            warn(f"{data.name}: the model has not learned {label!r}, so it is never given")
        _, scores = self._scores(self._open(data.recordings, reading, None), None)
        scores = np.pad(scores, [(0, 0), (0, len(unknown))], constant_values=-np.inf)
        labels = (*known, *unknown)
        return scores, label_targets(data.recordings, labels), labels, data.metric

    def _batch(
        self, X: Inputs, reading: Reading, *, repeats: bool
    ) -> tuple[Results[Prediction], Floats, list[str]]:
        """Classify the inputs. Return an empty `Results` for them, their scores, and the errors."""
        problems: list[str] = []
        found = find_recordings(X, self.model.extractor, reading, problems, repeats=repeats)
        done = Results[Prediction](labels=self.labels)
        rows: list[Floats] = [np.empty((0, len(self.labels)))]
        for inputs in self._open_in_batches(found, reading, problems):
            usable, scores = self._scores(inputs, problems)
            done.add(Results(inputs=usable))
            rows.append(scores)
        return done, np.vstack(rows), problems

    def _scores(
        self, inputs: list[Input], problems: list[str] | None
    ) -> tuple[list[Input], Floats]:
        model, progress = self.model, Progress(self.progress)
        how = model.extractor, model.layout, "Classifying", progress, problems
        stored = stored_scores(self._as_saved)
        scores = unless_done(lambda left: read_all(model.scores, left, *how), inputs, stored)
        rows = np.reshape([*scores.values()], (len(scores), len(model.labels)))
        return [inputs[n] for n in scores], rows

    def _chosen(self, scores: Floats) -> NDArray[np.bool_]:
        """Return (inputs, labels): whether each input is given each label."""
        if self.model.metric != "accuracy":
            return scores >= self.model.threshold
        chosen: NDArray[np.bool_] = scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])
        return chosen


def _names(done: Results[Prediction]) -> list[str]:
    return [each.name for each in done.searched]
