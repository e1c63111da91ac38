"""The forms in which a user gives a classifier its inputs and their labels."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..datasets import Collection, Item, list_files, read_collection, task_of
from ..datasets.errors import InputError, PathLike, check_each, whole_number
from ..datasets.items import Metric
from ..runtime.progress import Progress
from .sources import Given, Source

Inputs: TypeAlias = PathLike | Iterable[PathLike | ArrayLike]


class Labelled(NamedTuple):
    name: str
    inputs: list[Given]
    items: list[Item]
    metric: Metric
    values: dict[str, Any]  # what each label was in `y`, where it may be a number


def find_inputs(
    inputs: Inputs, source: Source, problems: list[str], *, repeats: bool = False
) -> list[Given]:
    """Arrays and files as they are, and the files in manifests and in folders.

    A file that is given twice counts once, unless `repeats` are kept.
    """
    listed: list[Any] = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not all(isinstance(each, str | os.PathLike) for each in listed):
        return check_each(lambda pair: _given(*pair), enumerate(listed), problems)
    batches = [[each] for each in listed] if repeats else [listed]
    found = (list_files(paths, source.takes, source.kind, problems) for paths in batches)
    return as_inputs([item for items in found for item in items])


def as_inputs(items: Sequence[Item]) -> list[Given]:
    return [Given(item.name, item.path) for item in items]


def read_classes(data: PathLike) -> Collection:
    if task_of(data) != "classes":
        raise InputError(f"{data}: lists events or boxes; to classify, give only path and label")
    return read_collection(data)


def read_labelled(
    data: Inputs, y: Iterable[Any] | None, split: int, part: str, progress: Progress
) -> Labelled:
    """All of the data or, if it states splits, the "train" or "test" part of one."""
    if not isinstance(data, str | os.PathLike):
        return _from_lists(list(data), y)
    if y is not None:
        raise InputError(f"{data}: has its own labels; leave y out, or give a list of files")
    collection = read_classes(data)
    items, splits = collection.items, collection.splits
    if not splits and split != 1:
        raise InputError(f"{data}: states no splits; leave the split out")
    if splits:
        chosen = splits[whole_number("split", split, 1, len(splits)) - 1]
        items = getattr(chosen, part)
        which = f", {chosen.name} of {len(splits)}" * (len(splits) > 1)
        progress.note(f"{collection.name}{which}: using the {len(items)} files to {part} on")
    if not any(item.labels for item in items):
        raise InputError(f"{data}: no file has a label; give some rows one")
    return Labelled(os.fspath(data), as_inputs(items), items, collection.metric, {})


def _from_lists(inputs: list[Any], y: Any) -> Labelled:
    """Each of y is a label, or a collection of labels, or a row of a 0/1 matrix."""
    y = y.toarray() if hasattr(y, "toarray") else y
    rows, values = [] if y is None else list(y), {}
    if not inputs or len(rows) != len(inputs):
        raise InputError(
            f"y must have labels for each of the {len(inputs)} inputs, got {len(rows)}"
        )
    if isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1:
        rows, values = [np.flatnonzero(row) for row in y], {str(n): n for n in range(y.shape[1])}
    elif isinstance(y, np.ndarray):
        rows = list(y.ravel())
    elif all(isinstance(row, list | tuple) and len(row) > 1 and set(row) <= {0, 1} for row in rows):
        raise InputError("y may be a 0/1 matrix or lists of labels; give an array, or sets")
    several = any(isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in rows)
    rows = [list(row) if several and not np.isscalar(row) else [row] for row in rows]
    if any(value is None or value != value for row in rows for value in row):
        raise InputError("y holds None or NaN; give every input a label")
    given = check_each(lambda pair: _given(*pair), enumerate(inputs))
    items = [
        Item(name, Path(name), tuple(sorted(set(map(_label, row)))))
        for (name, _), row in zip(given, rows, strict=True)
    ]
    values |= {_label(value): value for row in rows for value in row}
    return Labelled("y", given, items, "ap" if several else "accuracy", values)


def _label(value: object) -> str:
    """1 and 1.0 are one label."""
    return str(int(value) if isinstance(value, float | np.floating) and value % 1 == 0 else value)


def _given(number: int, content: Any) -> Given:
    if isinstance(content, Given):  # a command has listed it
        return content
    if not isinstance(content, str | os.PathLike):
        return Given(f"X[{number}]", np.empty(0) if content is None else np.asanyarray(content))
    if not os.path.isfile(content):
        raise InputError(f"{content}: no such file; give files, or arrays of descriptors")
    return Given(os.fspath(content), Path(content))
