"""The forms in which a user gives recordings, and opening each of them once."""

import numbers
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..datasets import Recording, list_files, settle_axes
from ..datasets.reading import Reading
from ..features import USUAL, Extractor
from ..features.describing import check_fit, saved_extractor
from ..media.base import Media
from ..media.opening import kind_of_file, open_chunks, open_file
from ..media.ready import Ready
from ..runtime.errors import InputError, PathLike, check_each
from ..runtime.progress import Progress
from ..runtime.workers import locally, spread

# Inputs are a path, an array or a DataFrame, or a list of them, or a dict of them by name.
Inputs: TypeAlias = Any

_LEAST_SOUND_RATE = 8000  # of a telephone
_KEPT_BYTES = 10**9  # of parsed tables, for all files together


class Input(NamedTuple):
    recording: Recording
    media: Media


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def is_frame(given: object) -> bool:
    """Return whether it is a DataFrame, without importing pandas."""
    return hasattr(given, "columns") and hasattr(given, "iloc")


def is_table(recording: Recording) -> bool:
    """Return whether it is a DataFrame or a table's file, whose columns can have names."""
    if recording.content is not None:
        return is_frame(recording.content)
    return kind_of_file(recording.path, None) == "sequence"


def is_missing(value: object) -> bool:
    """Return whether it is None, NaN, or pandas' NA or NaT."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


def label_name(value: object) -> str:
    """Return a label as text, with the same text for 1 and 1.0."""
    if isinstance(value, bytes):  # as HDF5 and MATLAB files give text
        return value.decode(errors="surrogateescape")
    return str(int(value) if isinstance(value, float | np.floating) and value % 1 == 0 else value)


def recording_axes(X: Inputs, extractor: Extractor | None, reading: Reading) -> int:
    """Return the most axes that one recording has. An array with more is a stack of them."""
    if letters := (extractor.reading(reading) if extractor else reading).axes:
        return len(letters)
    if not extractor or extractor.kind not in ("image", "video"):
        return 2
    has_colors = getattr(X, "shape", ())[-1:] in ((1,), (3,), (4,))
    return 2 + (extractor.kind == "video") + has_colors


def is_single(X: Inputs, most_axes: int) -> bool:
    """Return whether X is one recording rather than a collection of them."""
    if getattr(getattr(X, "dtype", None), "kind", "O") in "biuf":
        return bool(X.ndim <= most_axes)
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], numbers.Real)
    return is_path(X) or is_frame(X) or not isinstance(X, Iterable)


def by_name(X: Inputs, most_axes: int = 2) -> list[tuple[str, Any]]:
    """Return each input with its name: its key in a dict, its path, or its place in the list."""
    if isinstance(X, Mapping):
        return [(str(name), content) for name, content in X.items()]
    listed = [X] if is_single(X, most_axes) else X
    return [(os.fspath(x) if is_path(x) else f"X[{n}]", x) for n, x in enumerate(listed)]


def in_order_of(names: list[str], y: Any) -> Any:
    """Order y by these names, if it is a dict or has an index of them. Otherwise leave it."""
    if isinstance(y, Mapping):
        y = {str(name): entry for name, entry in y.items()}
        if missing := [name for name in names if name not in y]:
            raise InputError(f"y has no entry for {missing[0]!r}; give X and y the same names")
        return [y[name] for name in names]
    if hasattr(y, "iloc") and len(y) == len(names):
        places = {str(name): n for n, name in enumerate(y.index)}
        if set(places) == set(names):
            return y.iloc[[places[name] for name in names]]
    return y


def as_recording(name: str, content: Any) -> Recording:
    if isinstance(content, Recording):  # a command has listed it already
        return content
    if not is_path(content):
        return Recording(name, Path(name), content=np.empty(0) if content is None else content)
    if not os.path.isfile(content):
        raise InputError(f"{content}: no such file; give files, arrays or DataFrames")
    return Recording(name, Path(content))


def find_recordings(
    X: Inputs, extractor: Extractor, reading: Reading, problems: list[str], *, repeats: bool = False
) -> list[Recording]:
    """List the inputs, expanding folders and manifests to the files that the extractor takes.

    A file that is given twice counts once, unless `repeats` are kept.
    """

    def takes(path: Path) -> bool:
        kind = kind_of_file(path, extractor.kind)
        return kind == extractor.kind or (kind == Ready.kind and saved_extractor(path) == extractor)

    def listed(paths: Sequence[PathLike]) -> list[Recording]:
        return list_files(paths, takes, extractor.kind, problems, reading)

    def expand(name: str, content: Any) -> list[Recording]:
        is_plain = is_path(content) and not isinstance(X, Mapping)
        return listed([content]) if is_plain else [as_recording(name, content)]

    named = by_name(X, recording_axes(X, extractor, reading))
    if not repeats and not isinstance(X, Mapping) and all(is_path(x) for _, x in named):
        return listed([path for _, path in named])
    expanded = check_each(lambda pair: expand(*pair), named, problems)
    return [recording for recordings in expanded for recording in recordings]


def open_inputs(
    recordings: Sequence[Recording],
    kind: str,
    reading: Reading,
    progress: Progress,
    problems: list[str] | None = None,
    *,
    measured: bool = False,
    axes: str | None = None,
    check: Callable[[Media], None] = lambda _: None,
) -> list[Input]:
    """Open the recordings. Errors are appended to `problems`, or raised if that is None.

    `kind` is what the model takes. `axes` are those along which ready descriptors are searched.
    `check` may refuse an input from its header, before it is measured.
    """

    def open_one(recording: Recording) -> Media:
        if (content := recording.content) is None:
            media = open_file(recording.path, kind, reading)
        else:
            media = open_chunks(recording.name, [content], kind, reading)
        if axes:
            media.place_on(axes)
        check(media)
        if measured:
            media.measure(_KEPT_BYTES // len(recordings))
        return media

    names, opened = [recording.name for recording in recordings], []
    with progress.bar("Checking files", len(names)) as bar:
        for n, media in spread(open_one, recordings, names, problems, where=locally):
            opened.append(Input(recordings[n], media))
            bar.reach(n + 1)
    return opened


def usable_inputs(
    inputs: Iterable[Input], extractor: Extractor, problems: list[str] | None = None
) -> list[Input]:
    """Keep the inputs that this extractor can take. Errors are handled as in `open_inputs`."""

    def check(each: Input) -> Input:
        check_fit(extractor, each.media)
        return each

    extractor.prepare()
    return check_each(check, inputs, problems)


def training_kind(
    recordings: Sequence[Recording], chosen: Extractor | None, reading: Reading, axes: str | None
) -> tuple[str, Reading]:
    """Return the recordings' most common kind, and the reading with any axes filled in.

    Plain arrays are sequences if they have a rate, or events in time, and no axes are named.
    In memory and at a rate of sound, they are sound.
    """
    timed = not reading.axes and (axes == "t" or (reading.rate is not None and not axes))
    wanted = "sequence" if timed else None
    if chosen:
        wanted = chosen.kind
    is_audible = timed and not chosen and (reading.rate or 0) >= _LEAST_SOUND_RATE

    def kind_of(recording: Recording) -> str | None:
        if recording.content is None:
            return kind_of_file(recording.path, wanted)
        if is_frame(recording.content):
            return wanted or "sequence"
        return "sound" if is_audible else wanted or Ready.kind

    kinds = list(map(kind_of, recordings))
    counts = Counter(filter(None, kinds))
    kind = max(counts, key=counts.__getitem__, default=wanted or "video")
    if kind != Ready.kind:
        if reading.axes:
            raise InputError(f"axes describe arrays of descriptors, not {kind}s; leave them out")
        return kind, reading
    paths = [
        r.path for r, k in zip(recordings, kinds, strict=True) if k == kind and r.content is None
    ]
    letters = settle_axes(paths, reading.axes)
    if letters and axes and "t" in axes and not reading.axes:  # the annotations have times
        letters = letters.replace("n", "t")
    return kind, replace(reading, axes=letters)


def choose_extractor(
    inputs: Sequence[Input], kind: str, wanted: Sequence[Extractor], chosen: Extractor | None
) -> tuple[Extractor, list[Media]]:
    """Return the extractor to train with, and the media to adapt it to.

    It is the user's `chosen` one, or else one that a preset `wanted`, or else the default for the
    kind. For files from `unburst extract` it is the one that made them, so that the model also
    takes the originals.
    """
    media = [each.media for each in inputs if each.media.kind == kind]
    saved = Counter(saved_extractor(each.path) for each in media if isinstance(each, Ready))
    if saved and (made_with := saved.most_common(1)[0][0]):
        if (asked := [chosen] if chosen else wanted) and made_with not in asked:
            raise InputError(
                f"{media[0].name}: extracted with other settings than those asked for; give the "
                "original files, or the same options to `unburst extract`"
            )
        return made_with, [each.media for each in inputs]
    media += [m for _, m in inputs if m.kind != kind and saved_extractor(m.path)]
    return chosen or next((e for e in wanted if e.kind == kind), None) or USUAL[kind](), media
