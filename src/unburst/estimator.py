"""What `Classifier` and `Localizer` have in common."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from .datasets.annotations import Axes, Recording
from .datasets.descriptors import Descriptors
from .datasets.reading import Reading
from .fast.threads import pieces
from .features import Extractor, given_from_saved, to_saved
from .features.describing import check_fit, describe
from .features.network.weights import public_name
from .features.pair import copies
from .learning.inputs import Input, is_table, open_inputs, usable_inputs
from .learning.stream import Stream, as_chunk
from .learning.table_channels import common_channels, without_label_columns
from .media.base import Media
from .media.opening import open_chunks
from .model_file import Arrays, ReadArray, write_model
from .runtime.errors import InputError, PathLike
from .runtime.progress import Progress

Row = TypeVar("Row")

_FILES_AT_A_TIME = 1000  # an opened file holds its header, and a video the times of its frames


class _Trained(Protocol):
    @property
    def extractor(self) -> Extractor: ...

    @property
    def labels(self) -> tuple[str, ...]: ...


Model = TypeVar("Model", bound=_Trained)


class Estimator(Generic[Model]):
    """A base class that follows scikit-learn's estimator protocol without importing it.

    Importing scikit-learn takes longer than most predictions do.
    """

    task: str
    progress: bool
    extractor: Extractor | None
    model_: Model
    _columns: tuple[str, ...] = ()  # of the training tables, unless the extractor picks its own
    _fit_reading = Reading()  # for `score`, to which model selection passes only X and y

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, by name."""
        names = sorted(inspect.signature(type(self)).parameters)
        return {name: getattr(self, name) for name in names}

    def set_params(self, **params: Any) -> Self:
        """Change arguments of the constructor. They take effect at the next `fit`."""
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise InputError(
                    f"a {type(self).__name__} has no parameter {name!r}; it has {', '.join(known)}"
                )
            setattr(self, name, value)
        return self

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn's pipelines and searches to pass on arguments other than X and y."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for name in ("fit", "predict", "decision_function", "score"):
            if method := getattr(self, name, None):
                arguments = inspect.signature(method).parameters.keys() - {"X", "y", "reading"}
                for argument in sorted(arguments):
                    getattr(request, name).add_request(param=argument, alias=True)
        return request

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = (f"{k}={v!r}" for k, v in self.get_params().items() if v != defaults[k].default)
        return f"{type(self).__name__}({', '.join(changed)})"

    @property
    def model(self) -> Model:
        if not hasattr(self, "model_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(
                f"this {type(self).__name__} is not trained; call fit(), or use unburst.load()"
            )
        return self.model_

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    @property
    def _extractors(self) -> list[Extractor]:
        """The extractors that describe each input."""
        return [self.model.extractor]

    def save(self, path: PathLike) -> None:
        """Write the model as one file, whole or not at all."""
        write_model(path, self.task, *self._as_saved())

    def _as_saved(self) -> tuple[dict[str, Any], Arrays]:
        """Return the header and the arrays of its model file."""
        header, arrays = self._pack()
        given = {
            k: v.item() if isinstance(v, np.generic) else v for k, v in self._settings().items()
        }
        if self.extractor is not None:
            given["extractor"] = to_saved(self.extractor)
        if network := given.pop("network", None):
            given["network"] = public_name(network)
        common = {"parameters": given, **to_saved(self.model.extractor), "labels": self.labels}
        columns = {"columns": self._columns} if self._columns else {}
        return common | columns | header, arrays

    @classmethod
    def from_file(cls, header: dict[str, Any], array: ReadArray, progress: bool) -> Self:
        """Restore a trained estimator from what `save` wrote. `unburst.load` calls this."""
        given = dict(header["parameters"])
        if given["extractor"]:
            given["extractor"] = given_from_saved(given["extractor"])
        estimator = cls(**given | {"progress": progress})
        estimator._unpack(header, array)
        estimator._columns = tuple(map(str, header.get("columns", ())))
        return estimator

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        raise NotImplementedError

    def _unpack(self, header: dict[str, Any], array: ReadArray) -> None:
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        return {k: v for k, v in self.get_params().items() if k != "progress"}

    def _training_reading(
        self, recordings: Sequence[Recording], given: Reading, *, may_hold_y: bool
    ) -> Reading:
        """Return the reading options with the tables' channels, if the extractor cannot choose."""
        channels = without_label_columns(recordings, given, may_hold_y=may_hold_y)
        if not channels and self._must_pick_columns():
            channels = common_channels(recordings, given)
        return replace(given, channels=channels or given.channels)

    def _remember_reading(self, given: Reading, used: Reading) -> None:
        self._columns = (used.channels or ()) if self._must_pick_columns() else ()
        self._fit_reading = replace(given, channels=None)

    def _must_pick_columns(self) -> bool:
        given = self.extractor
        return given is not None and given.kind == "sequence" and given.picked_columns is None

    def _reading(self, given: Reading, recordings: Sequence[Recording] = ()) -> Reading:
        """Complete the reading options from the model. An array's columns are taken by position."""
        if self._columns and recordings and not given.channels and all(map(is_table, recordings)):
            given = replace(given, channels=self._columns)
        return self.model.extractor.reading(given)

    def _score_reading(self, rate: float | None) -> Reading:
        return self._fit_reading if rate is None else replace(self._fit_reading, rate=rate)

    def _open(
        self,
        recordings: Sequence[Recording],
        reading: Reading,
        problems: list[str] | None,
        axes: Axes | None = None,
    ) -> list[Input]:
        """Open the recordings that fit the model. Errors are added to `problems`, or raised."""
        extractor, shown = self.model.extractor, Progress(self.progress)
        reading = self._reading(reading, recordings)
        opened = open_inputs(recordings, extractor.kind, reading, shown, problems, axes=axes)
        return self._fitting(opened, problems)

    def _open_in_batches(
        self,
        recordings: Sequence[Recording],
        reading: Reading,
        problems: list[str],
        axes: Axes | None = None,
    ) -> Iterator[list[Input]]:
        """Open a batch at a time, so that memory does not grow with the number of files."""
        batches = pieces(len(recordings), _FILES_AT_A_TIME)
        for batch in batches:
            if len(batches) > 1:
                place = f"{batch.start + 1:,} to {batch.stop:,} of {len(recordings):,}"
                Progress(self.progress).note(f"Files {place}")
            yield self._open(recordings[batch], reading, problems, axes)

    def _fitting(self, inputs: list[Input], problems: list[str] | None) -> list[Input]:
        for extractor in self._extractors:
            inputs = usable_inputs(inputs, extractor, problems)
        return inputs

    def _stream(
        self,
        work: Callable[[list[tuple[Media, Iterator[Descriptors]]]], Iterator[Iterable[Row]]],
        axes: Axes,
        delay: float,
        reading: Reading,
    ) -> Stream[Row]:
        """Start a stream. `work` gets the media and the descriptors of each extractor."""
        if (extractor := self.model.extractor).kind == "image" or "t" not in axes:
            raise InputError("a model of pictures has no time to stream along; call predict")

        channels = extractor.picked_columns or self._columns
        opened: list[Input] = []

        def run(given: Iterator[Any]) -> Iterator[Iterable[Row]]:
            chunks: Iterator[Any] = (as_chunk(each, extractor.kind, channels) for each in given)
            first = Recording("stream", Path("stream"), content=next(chunks))
            how, chunks = self._reading(reading, [first]), itertools.chain([first.content], chunks)
            described = []
            readers = copies(chunks, len(self._extractors))
            for its, own in zip(self._extractors, readers, strict=True):
                media = open_chunks(first.name, own, its.kind, how)
                check_fit(its, media)
                media.place_on(axes)
                described.append((media, describe(its, media)))
            opened.append(Input(replace(first, content=None), media))
            return work(described)

        return Stream(run, axes, delay + max(each.delay for each in self._extractors), opened)
