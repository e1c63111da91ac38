"""Reading and opening files that are labelled as a whole: a data set, or scikit-learn's X and y."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..datasets import Dataset, Recording, read_dataset
from ..datasets.annotations import Part
from ..datasets.reading import Reading
from ..features import Extractor
from ..features.network import with_network
from ..learning.inputs import (
    Input,
    Inputs,
    as_recording,
    by_name,
    choose_extractor,
    in_order_of,
    is_frame,
    is_missing,
    is_path,
    label_name,
    open_inputs,
    training_kind,
    usable_inputs,
)
from ..runtime.errors import InputError, check_each, raise_problems
from ..runtime.progress import Progress
from .recipe import ClassRecipe

MOST_FILES = 20_000  # their kernel matrix is held in memory
_MOST_REPEATS = 50  # of a label in one file's entry of y


def read_classes(
    X: Inputs, y: Any, part: Part, split: int, reading: Reading, most_axes: int, progress: Progress
) -> tuple[Dataset, dict[str, Any]]:
    """Read the data set, or a part of one split. Also return each label's original value in `y`."""
    named = by_name(X, most_axes)
    if y is not None and is_path(X):
        raise InputError(f"{X}: has its own labels; leave y out, or give a list of files")
    if isinstance(X, Dataset):  # a command has read it already
        data = X
        raise_problems(data.problems)
    elif y is not None or not named or not all(is_path(x) for _, x in named):
        return _from_lists(named, y)
    else:
        data = read_dataset([x for _, x in named], part, split=split, reading=reading)
    if data.axes:
        raise InputError(f"{data.name}: lists events or boxes; to classify, give path and label")
    if not any(recording.labels for recording in data.recordings):
        raise InputError(f"{data.name}: no file has a label; give some rows one")
    if data.splits:
        count = len(data.splits)
        which = f", {data.splits[split - 1].name} of {count}" if count > 1 else ""
        progress.note(f"{data.name}{which}: using the {len(data.recordings)} files to {part} on")
    return data, {}


def _from_lists(named: list[tuple[str, Any]], y: Any) -> tuple[Dataset, dict[str, Any]]:
    """Pair the inputs with y, whose entries are labels, collections of labels, or 0/1 rows."""
    y = in_order_of([name for name, _ in named], y)
    columns = list(y.columns) if is_frame(y) else None
    if columns:
        y = y.to_numpy()
    elif hasattr(y, "toarray"):  # a sparse matrix
        y = y.toarray()
    elif not _is_collection(y):
        y = [] if y is None else [y]
    rows = list(y)
    values: dict[str, Any] = {}
    if not named or len(rows) != len(named):
        raise InputError(f"y must have labels for each of the {len(named)} inputs, got {len(rows)}")
    ignored: list[list[Any]] = [[] for _ in rows]
    if isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1:
        if not np.isin(y, (-1, 0, 1)).all():
            raise InputError("a matrix y must hold 0 and 1, or −1 and +1; give that, or sets")
        names = np.array(columns or range(y.shape[1]), object)
        rows, values = [names[row == 1] for row in y], {label_name(name): name for name in names}
        if (y == -1).any():  # as in VOC's lists, 0 then counts neither way
            ignored = [list(names[row == 0]) for row in y]
    elif isinstance(y, np.ndarray):
        rows = list(y.ravel())
    elif all(isinstance(r, list | tuple) and len(r) > 1 and set(r) <= {-1, 0, 1} for r in rows):
        raise InputError("y may be a 0/1 matrix or lists of labels; give an array, or sets")
    several = any(map(_is_collection, rows))
    rows = [list(row) if _is_collection(row) else [row] for row in rows]
    if any(is_missing(value) for row in rows for value in row):
        raise InputError("y holds None or NaN; give every input a label")
    if any(map(_holds_events, rows)):
        raise InputError(
            "y holds events, or a label for each row; give one label or a set of them for each "
            "recording, or use a Localizer"
        )
    recordings = [
        replace(recording, labels=_names(row), ignored=_names(unsure))
        for recording, row, unsure in zip(
            check_each(lambda pair: as_recording(*pair), named), rows, ignored, strict=True
        )
    ]
    values |= {label_name(value): value for row in rows for value in row}
    return Dataset("y", recordings, [], metric="ap" if several else "accuracy"), values


def _is_collection(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes)


def _holds_events(labels: list[Any]) -> bool:
    """Return whether one file's entry in y is a list of events, or has a label for each row."""
    return any(map(_is_collection, labels)) or len(labels) > _MOST_REPEATS * len(set(labels))


def _names(values: list[Any]) -> tuple[str, ...]:
    return tuple(sorted(set(map(label_name, values))))


def check_labels(items: Sequence[Recording], name: str) -> tuple[str, ...]:
    """Return the labels to learn, sorted. Refuse a data set that cannot be trained on."""
    labels = tuple(sorted({label for item in items for label in item.labels}))
    if len(items) > MOST_FILES:
        raise InputError(f"{name}: {len(items):,} files are more than {MOST_FILES:,}; give fewer")
    if not labels or len({item.labels for item in items}) < 2:
        raise InputError(
            f"{name}: all files have the same labels; give files of two or more classes"
        )
    return labels


def open_for_training(
    recordings: Sequence[Recording],
    recipe: ClassRecipe,
    reading: Reading,
    progress: Progress,
    problems: list[str] | None = None,
) -> tuple[list[Input], Extractor]:
    """Open the recordings, and return the usable ones with the extractor that suits them.

    Errors are appended to `problems`. If that is None, they are raised together.
    """
    found = [] if problems is None else problems
    kind, reading = training_kind(recordings, recipe.chosen, reading, None)
    inputs = open_inputs(recordings, kind, reading, progress, found, measured=True)
    if not any(each.media.kind == kind for each in inputs):
        raise_problems(found)
    extractor, media = choose_extractor(inputs, kind, recipe.extractors, recipe.chosen)
    extractor = with_network(recipe.network, extractor, media, bool(recipe.chosen))
    extractor = extractor.adapted(media, None)
    inputs = usable_inputs(inputs, extractor, found)
    if problems is None:
        raise_problems(found)
    return inputs, extractor
