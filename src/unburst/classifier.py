"""`Classifier`: learn the labels of whole files, and give them to new ones."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from .classification import storage
from .classification.corpus import checking, each_file
from .classification.inputs import Inputs, find_inputs, read_labelled
from .classification.model import ClassModel
from .classification.recipe import make_recipe
from .classification.sources import Given, choose_source
from .classification.training import check_labels, train_model
from .datasets.errors import PathLike, complete, warn
from .datasets.items import Prediction
from .features.sift import DenseSift
from .features.trajectory_settings import Trajectories
from .metrics.classes import ClassEvaluation, evaluate_classes, label_targets
from .model_file.archive import ReadArray, write_model
from .reference.types import Floats
from .runtime.progress import Progress


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies videos, images, sequences or sets of descriptors.

    A setting that is None follows from the preset, the data or validation; docs/classifying.md
    explains each. `X` is a folder of class folders, a benchmark's folder or a manifest. As in
    scikit-learn, it may also be a list of files or of arrays (N, d), with their labels in `y`.
    `split` picks one of a benchmark's, from 1. `rate` is the frames a second of .npy files that
    are sequences. Bad input raises `InputError`. Prediction first does all the files that it can,
    and raises an `IncompleteError` with their results.
    """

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
        extractor: Trajectories | DenseSift | None = None,
        stabilize: bool | None = None,
        axes: str | None = None,
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        self.preset, self.encoding, self.pyramid = preset, encoding, pyramid
        self.components, self.words, self.dimensions = components, words, dimensions
        self.normalization, self.calibration = normalization, calibration
        self.extractor, self.stabilize, self.axes = extractor, stabilize, axes
        self.seed, self.progress = seed, progress

    @property
    def model(self) -> ClassModel:
        if not hasattr(self, "model_"):
            raise NotFittedError(
                "this Classifier is not trained; call fit(), or use unburst.load()"
            )
        return self.model_

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    def fit(
        self,
        X: Inputs,
        y: Iterable[Any] | None = None,
        *,
        split: int = 1,
        rate: float | None = None,
    ) -> Self:
        """Learn from the data, or from its training part if it states one."""
        settings = {k: v for k, v in self.get_params().items() if k not in ("axes", "progress")}
        recipe, progress = make_recipe(**settings), Progress(self.progress)
        found = read_labelled(X, y, split, "train", progress)
        labels = check_labels(found.items, found.name)
        labels = (
            tuple(sorted(found.values, key=found.values.__getitem__)) if found.values else labels
        )
        source = choose_source(found.inputs, recipe, self.axes, rate)
        idle = {
            "words": "words" not in recipe.encodings,
            "components": recipe.encodings == ("words",),
            "stabilize": source.kind != "video",
        }
        for name in (name for name in idle if idle[name] and settings[name] is not None):
            warn(f"{name} has no effect on this model")
        files = source.check(found.inputs, rate, progress)
        self.model_ = train_model(
            files, found.items, labels, found.metric, source, recipe, progress
        )
        self.classes_ = np.array([found.values.get(label, label) for label in labels])
        return self

    def classify(
        self, inputs: Inputs, *, all_candidates: bool = False, rate: float | None = None
    ) -> list[Prediction]:
        """Each file's label with its score, in files, folders or manifests.

        A model of multi-label data gives every label above its threshold, so perhaps none.
        `all_candidates` gives every label. A file's labels come best first.
        """
        names, scores, problems = self._batch(inputs, rate, repeats=False)
        predictions = [
            Prediction(name, self.labels[label], float(row[label]))
            for name, row, chosen in zip(names, scores, self._chosen(scores), strict=True)
            for label in np.argsort(-row, kind="stable")
            if all_candidates or chosen[label]
        ]
        return complete(predictions, names, problems)

    def predict(self, X: Inputs, *, rate: float | None = None) -> NDArray[Any]:
        """One label for each input. For multi-label data, a 0 or 1 for each of `classes_`."""
        names, scores, problems = self._batch(X, rate, repeats=True)
        chosen, single = self._chosen(scores), self.model.metric == "accuracy"
        labels = self.classes_[chosen.argmax(axis=1)] if single else chosen.astype(np.int64)
        return complete(np.asarray(labels), names, problems)

    def decision_function(self, X: Inputs, *, rate: float | None = None) -> Floats:
        """SVM margins (inputs, classes_). For two classes, half the second's lead: (inputs,)."""
        names, scores, problems = self._batch(X, rate, repeats=True)
        binary = self.model.metric == "accuracy" and len(self.labels) == 2
        return complete((scores[:, 1] - scores[:, 0]) / 2 if binary else scores, names, problems)

    def evaluate(
        self,
        X: Inputs,
        y: Iterable[Any] | None = None,
        *,
        split: int = 1,
        rate: float | None = None,
    ) -> ClassEvaluation:
        """Accuracy, AP and confusion on the data, or on its test part if it states one."""
        known = self.labels
        found = read_labelled(X, y, split, "test", Progress(self.progress))
        unknown = sorted({label for item in found.items for label in item.labels} - set(known))
        for label in unknown:
            warn(f"{found.name}: the model has not learned {label!r}, so it is never given")
        _, scores = self._scores(found.inputs, rate, None)
        scores = np.pad(scores, [(0, 0), (0, len(unknown))], constant_values=-np.inf)
        labels = (*known, *unknown)
        result = evaluate_classes(scores, label_targets(found.items, labels), labels, found.metric)
        return dataclasses.replace(result, ap=result.ap | dict.fromkeys(unknown, 0.0))

    def score(self, X: Inputs, y: Iterable[Any] | None = None) -> float:
        """Mean class accuracy, or mean AP for multi-label data."""
        result = self.evaluate(X, y)
        return result.mean_ap if result.accuracy is None else result.accuracy

    def save(self, path: PathLike) -> None:
        """Write the model as one file, whole or not at all."""
        header, arrays = storage.pack(self.model)
        given = {k: v for k, v in self.get_params().items() if k not in ("extractor", "progress")}
        parameters = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
        facts = {"parameters": parameters, "classes": self.classes_.tolist()}
        write_model(path, "classes", facts | header, arrays)

    @classmethod
    def from_file(cls, header: dict[str, Any], array: ReadArray, progress: bool) -> Self:
        model = storage.unpack(header, array)
        used = model.source.extractor
        extractor = used if isinstance(used, Trajectories | DenseSift) else None
        classifier = cls(**header["parameters"], extractor=extractor, progress=progress)
        classifier.model_ = model
        classifier.classes_ = np.array(header["classes"]).reshape(len(model.labels))
        return classifier

    def _batch(
        self, inputs: Inputs, rate: float | None, *, repeats: bool
    ) -> tuple[list[str], Floats, list[str]]:
        """The names and scores of the inputs that can be used, and the problems of the others."""
        problems: list[str] = []
        given = find_inputs(inputs, self.model.source, problems, repeats=repeats)
        return *self._scores(given, rate, problems), problems

    def _scores(
        self, given: Sequence[Given], rate: float | None, problems: list[str] | None
    ) -> tuple[list[str], Floats]:
        model, progress = self.model, Progress(self.progress)
        files = model.source.check(given, rate, progress, problems)
        work = checking(model.scores, model.layout)
        scores = dict(each_file(work, files, "Classifying", progress, problems))
        rows = np.reshape([*scores.values()], (len(scores), len(model.labels)))
        return [files[n].name for n in scores], rows

    def _chosen(self, scores: Floats) -> NDArray[np.bool_]:
        if self.model.metric != "accuracy":
            return scores >= self.model.threshold
        chosen: NDArray[np.bool_] = scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])
        return chosen
