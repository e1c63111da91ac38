"""Feeding chunks, as they arrive, to the same code that reads whole files."""

import copy
import itertools
import queue
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from ..datasets.annotations import Axes
from ..datasets.csv_rows import normalize
from ..runtime.errors import InputError, held_warnings, warn
from .inputs import Input
from .results import Results

Row = TypeVar("Row")
Detect: TypeAlias = Callable[[Iterator[Any]], Iterator[Iterable[Row]]]  # chunks -> results

_END, _ABANDONED = object(), object()


class Stream(Generic[Row]):
    """Searches input as it arrives. A result lags its event by at most `delay` seconds of input."""

    def __init__(
        self, detect: Detect[Row], axes: Axes, delay: float, opened: Sequence[Input]
    ) -> None:
        """Start `detect` on a thread. It adds the input to `opened` once it has opened it."""
        self.delay, self._axes, self._opened, self._is_over = delay, axes, opened, False
        self._chunks, self._answers = queue.SimpleQueue[Any](), queue.SimpleQueue[Any]()
        self._libraries = ThreadpoolController()
        # Extractors pull their input, so they need a thread in which to wait for the next chunk.
        arguments = detect, self._chunks, self._answers
        threading.Thread(target=_run, args=arguments, name="unburst-stream", daemon=True).start()
        weakref.finalize(self, self._chunks.put, _ABANDONED)

    def push(self, chunk: Any) -> Results[Row]:
        """Take the next rows, samples or frames, and return the detections that are now final."""
        return self._hand_over(copy.deepcopy(chunk))  # a caller may fill its buffer again

    def flush(self) -> Results[Row]:
        """End the stream, and return the remaining detections."""
        return self._hand_over(_END)

    def _hand_over(self, chunk: Any) -> Results[Row]:
        if self._is_over:
            raise InputError("this stream has ended; call stream() for a new one")
        # After Ctrl-C the stream stays closed, or this answer would go to the next call.
        self._is_over = True
        # With one thread, BLAS rounds as it does in `predict`.
        with self._libraries.limit(limits=1, user_api="blas"):
            self._chunks.put(chunk)
            found, warnings, error = self._answers.get()
        self._is_over = chunk is _END or error is not None
        for message in warnings:
            warn(message)
        if error:
            raise error
        return Results(found, self._axes, self._opened)


def as_chunk(given: Any, kind: str, channels: tuple[str, ...]) -> Any:
    """Turn a single row, sample or frame into a chunk of one. `channels` are a table's."""
    if isinstance(given, Mapping):
        import pandas as pd

        return pd.DataFrame(given if any(map(np.ndim, given.values())) else [given])
    try:
        shape = np.shape(given)
    except ValueError:  # rows of different lengths, which the reader reports
        return given
    is_series = hasattr(given, "iloc") and len(shape) == 1
    if is_series and given.index.dtype.kind == "O" and {*map(normalize, given.index)} & {*channels}:
        return given.to_frame().T.infer_objects()  # its name, which may be its time, is the index
    is_picture = kind == "video" and (len(shape) == 2 or shape[2:] == (3,))
    is_row = not shape or (len(channels) > 1 and shape == (len(channels),))
    return np.asanyarray(given)[None] if is_picture or is_row else given


def _run(
    detect: Detect[Row], chunks: "queue.SimpleQueue[Any]", answers: "queue.SimpleQueue[Any]"
) -> None:
    """Run the detection on the stream's thread, and answer once for each chunk."""
    found: list[Row] = []

    def answer(error: Exception | None = None) -> None:
        news = found.copy(), warnings.copy(), error
        del found[:], warnings[:]
        answers.put(news)

    def arriving() -> Iterator[Any]:
        while (chunk := chunks.get()) is not _END:
            if chunk is _ABANDONED:
                raise CancelledError
            yield chunk
            answer()  # the detection asks for more input, so it has found all that it can yet

    with held_warnings() as warnings:
        try:
            rest = arriving()
            for first in itertools.islice(rest, 1):  # a stream may end without any chunk
                for final in detect(itertools.chain([first], rest)):
                    found += final
        except Exception as error:
            answer(error)
        else:
            answer()
