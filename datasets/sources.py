"""One data set from the files and folders that a user gives, in whatever formats."""

import os
from collections.abc import Sequence
from pathlib import Path

from .annotations import Dataset, Part
from .checking import tidy
from .errors import InputError, PathLike, check_each, raise_problems, warn, whole_number
from .formats.registry import format_of
from .manifest import is_manifest, open_manifest
from .merging import merge
from .reading import Reading
from .splits import role_of
from .table import is_table
from .verdicts import settle_classes


def read_dataset(
    sources: PathLike | Sequence[PathLike],
    part: Part | None = None,
    *,
    split: int = 1,
    strict: bool = True,
    reading: Reading = Reading(),  # noqa: B008
) -> Dataset:
    """The `part` of data that states a split, and otherwise all of it.

    Bad annotations raise one InputError that lists them all, or with `strict=False` are returned.
    """
    if part not in ("train", "test", None):
        raise ValueError(f'part must be "train" or "test", got {part!r}')
    paths = [Path(s) for s in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    if not paths:
        raise InputError("no data; give a labelled folder, or a manifest")
    datasets = check_each(lambda path: read_source(path, part, reading, split), paths)
    names = ", ".join(map(str, paths))
    if split != 1 and not any(each.splits for each in datasets):
        raise InputError(f"{names}: states no splits; leave the split out")
    dataset = datasets[0] if len(datasets) == 1 else merge(datasets)
    if any(recording.has_verdicts for recording in dataset.recordings):
        _warn_of_detections(paths)
    if strict:
        raise_problems(dataset.problems)
    if not (dataset.recordings or dataset.problems) and all(map(is_table, paths)):
        raise InputError(f"{names}: no row has a verdict; write yes or no, or remove the column")
    dataset = settle_classes(dataset)
    is_labelled = any(dataset.axes or each.labels for each in dataset.recordings)
    if not (is_labelled or dataset.problems):
        raise InputError(f"{names}: no labels; give some rows a label")
    if part == "test":
        for path, each in zip(paths, datasets, strict=True):
            _warn_of_no_split(path, each)
    return tidy(dataset)


def read_annotations(path: PathLike, part: Part, *, strict: bool = True) -> Dataset:
    """As `read_dataset`, for events and boxes only."""
    if not (dataset := read_dataset(path, part, strict=strict)).axes:
        raise InputError(
            f"{path}: labels whole files; give a manifest with start and end or with corners, or "
            "a labelling tool's files"
        )
    return dataset


def read_source(path: Path, part: Part | None, reading: Reading, split: int = 1) -> Dataset:
    """The part of one file or folder, with its annotations as they stand."""
    read = format_of(path).read
    assert read
    dataset = read(path, part, reading)
    if not (part and dataset.splits):
        return dataset
    chosen = dataset.splits[whole_number("split", split, 1, len(dataset.splits)) - 1]
    if not (getattr(chosen, part) or dataset.problems):
        raise InputError(f"{path}: no files to {part} on; list some of their own")
    return dataset._replace(recordings=getattr(chosen, part))


def _warn_of_detections(paths: list[Path]) -> None:
    for path in filter(is_manifest, paths):
        with open_manifest(path) as table:
            if "score" in table.columns and "verdict" not in table.columns:
                warn(
                    f"{path}: has scores but no verdicts, so it counts as listing all events of "
                    "its files; if it does not, add a column `verdict` with yes in each row"
                )


def _warn_of_no_split(path: Path, dataset: Dataset) -> None:
    """A manifest or a label file lists just what its writer meant, and so does test/."""
    real = path.resolve()
    is_named = role_of(real.name, real.parent.name) in ("test", "val")
    if dataset.axes and not (dataset.splits or is_named or is_table(path)):
        warn(
            f"{path}: states no split, so all its {len(dataset.recordings)} files are tested on; "
            "if the model was trained on them, the figures are too high"
        )
