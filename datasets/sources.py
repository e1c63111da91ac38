"""One data set from the files and folders that a user gives, in whatever formats."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from .annotations import Axes, Dataset, Part, Recording, Split
from .checking import tidy
from .errors import InputError, PathLike, check_each, raise_problems, whole_number
from .formats import format_of
from .reading import Reading

_LABELLED: dict[Axes | None, str] = {
    None: "whole files",
    "t": "events in time",
    "xy": "boxes in images",
    "txy": "boxes in time",
}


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
    dataset = datasets[0] if len(datasets) == 1 else _merge(datasets)
    if strict:
        raise_problems(dataset.problems)
    if not (dataset.axes or dataset.problems or any(each.labels for each in dataset.recordings)):
        raise InputError(f"{names}: no labels; give some rows a label")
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
    return dataset._replace(recordings=getattr(chosen, part))


def name_apart(recordings: Iterable[Recording]) -> list[Recording]:
    """Results go by name, so files that two manifests call the same are named by their paths."""
    unique = list({(each.name, each.path.resolve()): each for each in recordings}.values())
    uses = Counter(each.name for each in unique)
    for each in unique:
        each.name = str(each.path) if uses[each.name] > 1 else each.name
    return unique if len(uses) == len(unique) else name_apart(unique)


def _merge(datasets: list[Dataset]) -> Dataset:
    first = datasets[0]
    files: dict[Path, Recording] = {}
    for dataset in datasets:
        if dataset.axes != first.axes:
            raise InputError(
                f"{first.name} labels {_LABELLED[first.axes]}, but {dataset.name} labels "
                f"{_LABELLED[dataset.axes]}; give data of one kind"
            )
        for each in dataset.recordings:
            if (kept := files.setdefault(each.path.resolve(), each)) is not each:
                _add(kept, each, dataset)
    recordings = name_apart(files.values())
    metrics = {each.metric for each in datasets}
    several = any(len(each.labels) != 1 for each in recordings)
    metric = "ap" if len(metrics) > 1 or (several and metrics == {"accuracy"}) else first.metric
    name = ", ".join(dict.fromkeys(each.name for each in datasets))
    problems = [problem for each in datasets for problem in each.problems]
    return Dataset(name, recordings, problems, first.axes, _merged_splits(datasets, files), metric)


def _add(kept: Recording, other: Recording, dataset: Dataset) -> None:
    known = {(event.label, event.window) for event in kept.events}
    new = [event for event in other.events if (event.label, event.window) not in known]
    kept.events += new
    kept.merged |= {event: dataset.where(other, event) for event in new}
    kept.labels = tuple(sorted({*kept.labels, *other.labels}))
    kept.ignored = tuple(sorted({*kept.ignored, *other.ignored} - {*kept.labels}))
    kept.group, kept.lenient = kept.group or other.group, kept.lenient or other.lenient


def _merged_splits(datasets: list[Dataset], files: dict[Path, Recording]) -> list[Split]:
    """Those that every source states."""

    def side(splits: tuple[Split, ...], part: Part) -> list[Recording]:
        listed = {each.path.resolve() for split in splits for each in getattr(split, part)}
        return [recording for path, recording in files.items() if path in listed]

    stated = zip(*(each.splits for each in datasets), strict=False)
    return [Split(same[0].name, side(same, "train"), side(same, "test")) for same in stated]
