"""Resuming a stopped prediction, without repeating the files that it had finished.

Each finished file's result goes into a journal in the cache. There is one journal for each
combination of model, options and code. In it, a file is known by its path, size and times.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..datasets.annotations import Axes, Found, band_of, found_at
from ..features.caching import stands_alone
from ..reference.types import Floats
from ..runtime.cache import Journal, cache_folder, code_fingerprint, file_state
from ..runtime.errors import held_warnings, warn
from ..runtime.progress import Progress
from .inputs import Input

Result = TypeVar("Result")

# Another version of one of these may decode or round differently.
_LIBRARIES = (
    *("numpy", "scipy", "numba", "pandas", "pyarrow", "av", "pillow", "opencv-python-headless"),
    *("torch", "transformers"),
)


# Such a function returns the header and the arrays that a model file would hold.
Packing: TypeAlias = Callable[[], tuple[dict[str, Any], dict[str, Any]]]


class Stored(NamedTuple, Generic[Result]):
    """A model's identity, and the functions that convert its results to and from JSON."""

    model: Packing
    to_json: Callable[[Result], Any]
    from_json: Callable[[Input, Any], Result]


def stored_detections(model: Packing, axes: Axes) -> Stored[list[Found]]:
    return Stored(
        model,
        lambda found: [(each.label, each.window, each.score, band_of(each)) for each in found],
        lambda each, rows: [found_at(axes, each.recording.name, *row) for row in rows],
    )


def stored_scores(model: Packing) -> Stored[Floats]:
    return Stored(model, np.ndarray.tolist, lambda _, scores: np.array(scores))


@dataclass
class _Run:
    folder: Path
    settings: str  # the options, the code and the libraries
    states: dict[Path, str | None]  # of the files, before any was opened
    journals: dict[str, Journal] = field(default_factory=dict)  # by the digest of their model
    reused: set[Path] = field(default_factory=set)


_run: ContextVar[_Run | None] = ContextVar("run", default=None)


@contextmanager
def resuming(paths: Iterable[Path], options: str, progress: Progress) -> Iterator[None]:
    """Make `unless_done` use journals for these files during the block, if the cache is on.

    `options` must hold everything but the model and the file that a result depends on.
    """
    run = None
    if folder := cache_folder():
        settings = repr((options, code_fingerprint(), _library_versions()))
        run = _Run(folder, settings, {path: file_state(path) for path in paths})
    token = _run.set(run)
    try:
        yield
    finally:
        _run.reset(token)
    if run and (count := len(run.reused)):
        progress.note(f"Reused an earlier run's results for {count:,} file{'s' * (count > 1)}.")


def unless_done(
    work: Callable[[list[Input]], Iterator[tuple[int, Result]]],
    inputs: list[Input],
    stored: Stored[Result],
) -> dict[int, Result]:
    """Return dict(work(inputs)), but reuse the results of an earlier run where possible.

    Within `resuming`, `work` gets only the inputs that no earlier run has finished. For the others,
    the journal restores the result, the warnings and the measured length.
    """
    if (run := _run.get()) is None:
        return dict(work(inputs))
    if (model := _digest(*stored.model())) not in run.journals:
        run.journals[model] = Journal(run.folder, run.settings + model)
    journal, keys, results = run.journals[model], [_key(each, run) for each in inputs], {}
    for n, each in enumerate(inputs):
        if earlier := journal.get(keys[n]):
            result, each.media.measurements, warnings = earlier
            run.reused.add(each.recording.path)
            results[n] = stored.from_json(each, result)
            for message in warnings:
                warn(message)
    left = [n for n in range(len(inputs)) if n not in results]
    for (place, result), warnings in _with_warnings(work([inputs[n] for n in left])):
        n = left[place]
        results[n], media = result, inputs[n].media
        if key := keys[n]:
            # The warnings may include those of files that failed just before this one.
            own = [message for message in warnings if message.startswith(f"{media.name}:")]
            journal.add(key, [stored.to_json(result), media.measurements, own])
    return dict(sorted(results.items()))


def _with_warnings(items: Iterator[Result]) -> Iterator[tuple[Result, Sequence[str]]]:
    """Yield each item with the warnings that making it gave, and show those warnings too."""
    while True:
        try:
            with held_warnings() as held:
                item = next(items, None)
        finally:
            for message in held:
                warn(message)
        if item is None:
            return
        yield item, held


def _key(each: Input, run: _Run) -> str:
    """Return what identifies an input in a journal, or "" if its result must not be kept."""
    media, path = each.media, each.recording.path
    if not (state := run.states.get(path)) or not stands_alone(media):
        return ""
    # The first view of a model decides how the file is opened for all of them.
    opened = media.name, media.start, media.rate, media.channels
    return hashlib.sha256(repr((os.path.abspath(path), state, opened)).encode()).hexdigest()[:32]


def _digest(header: dict[str, Any], arrays: dict[str, Any]) -> str:
    text = json.dumps(header, default=lambda array: hashlib.sha256(array.tobytes()).hexdigest())
    digest = hashlib.sha256(text.encode())
    for name, array in arrays.items():
        digest.update(repr((name, array.shape, array.dtype)).encode() + array.tobytes())
    return digest.hexdigest()


def _library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
