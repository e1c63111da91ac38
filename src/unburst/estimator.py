"""What `Classifier` and `Localizer` have in common."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .datasets.annotations import Axes, Recording
from .datasets.descriptors import Descriptors
from .datasets.errors import InputError, PathLike
from .datasets.reading import Reading
from .features import Extractor, from_saved, to_saved
from .features.describing import check_fit, describe
from .learning.inputs import Input, fitting, open_inputs
from .learning.stream import Stream
from .media.base import Media
from .media.opening import open_chunks
from .model_file.archive import Arrays, ReadArray, write_model
from .runtime.progress import Progress

Row = TypeVar("Row")


class _Trained(Protocol):
    @property
    def extractor(self) -> Extractor: ...

    @property
    def labels(self) -> tuple[str, ...]: ...


Model = TypeVar("Model", bound=_Trained)


class Estimator(BaseEstimator, Generic[Model]):  # type: ignore[misc]
    task: str
    progress: bool
    model_: Model

    @property
    def model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError(
                f"this {type(self).__name__} is not trained; call fit(), or use unburst.load()"
            )
        return self.model_

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    def save(self, path: PathLike) -> None:
        """Write the model as one file, whole or not at all."""
        header, arrays = self._pack()
        given = {
            k: v.item() if isinstance(v, np.generic) else v for k, v in self._settings().items()
        }
        given["extractor"] = given["extractor"] and to_saved(given["extractor"])
        common = {"parameters": given, **to_saved(self.model.extractor), "labels": self.labels}
        write_model(path, self.task, common | header, arrays)

    @classmethod
    def from_file(cls, header: dict[str, Any], array: ReadArray, progress: bool) -> Self:
        given = dict(header["parameters"])
        given["extractor"] = given["extractor"] and from_saved(given["extractor"])
        estimator = cls(**given, progress=progress)
        estimator._unpack(header, array)
        return estimator

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        raise NotImplementedError

    def _unpack(self, header: dict[str, Any], array: ReadArray) -> None:
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        return {k: v for k, v in self.get_params(deep=False).items() if k != "progress"}

    def _open(
        self,
        recordings: Sequence[Recording],
        reading: Reading,
        problems: list[str] | None,
        axes: Axes | None = None,
    ) -> list[Input]:
        """Those that fit the model. The others join `problems` or, without it, are raised."""
        extractor, shown = self.model.extractor, Progress(self.progress)
        reading = extractor.reading(reading)
        opened = open_inputs(recordings, extractor.kind, reading, shown, problems, axes=axes)
        return fitting(opened, extractor, problems)

    def _stream(
        self,
        work: Callable[[Media, Iterator[Descriptors]], Iterator[Iterable[Row]]],
        axes: Axes,
        delay: float,
        reading: Reading,
    ) -> Stream[Row]:
        if (extractor := self.model.extractor).kind == "image" or "t" not in axes:
            raise InputError("a model of pictures has no time to stream along; call predict")

        def run(chunks: Iterator[Any]) -> Iterator[Iterable[Row]]:
            media = open_chunks("stream", chunks, extractor.kind, extractor.reading(reading))
            check_fit(extractor, media)
            media.place_on(axes)
            return work(media, describe(extractor, media))

        return Stream(run, axes, delay + extractor.delay)
