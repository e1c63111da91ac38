"""One data set from several, and one recording from all that is said about a file."""

import filecmp
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from .annotations import LABELLED, Dataset, Part, Recording, Split
from .errors import InputError
from .verdicts import add_verdicts, correct_labels


def name_apart(recordings: Iterable[Recording]) -> list[Recording]:
    """Results go by name, so files that two manifests call the same are named by their paths."""
    unique = list({(each.name, each.path.resolve()): each for each in recordings}.values())
    uses = Counter(each.name for each in unique)
    for each in unique:
        each.name = str(each.path) if uses[each.name] > 1 else each.name
    return unique if len(uses) == len(unique) else name_apart(unique)


def join_files(recordings: Iterable[Recording]) -> list[Recording]:
    """Each file once, with the union of its labels and events."""
    files: dict[Path, Recording] = {}
    for each in recordings:
        if (kept := files.setdefault(each.path.resolve(), each)) is not each:
            _add(kept, each)
    return list(files.values())


def merge(datasets: list[Dataset]) -> Dataset:
    first = datasets[0]
    if odd := next((each for each in datasets if each.axes != first.axes), None):
        raise InputError(
            f"{first.name} labels {LABELLED[first.axes]}, but {odd.name} labels "
            f"{LABELLED[odd.axes]}; give data of one kind"
        )
    _follow_copies(datasets)
    recordings = name_apart(join_files(r for each in datasets for r in each.recordings))
    files = {each.path.resolve(): each for each in recordings}
    metrics = {each.metric for each in datasets}
    several = any(len(each.labels) != 1 for each in recordings)
    metric = "ap" if len(metrics) > 1 or (several and metrics == {"accuracy"}) else first.metric
    names = list(dict.fromkeys(each.name for each in datasets))
    name = ", ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1} more"
    problems = [problem for each in datasets for problem in each.problems]
    return Dataset(name, recordings, problems, first.axes, _merged_splits(datasets, files), metric)


def _follow_copies(datasets: list[Dataset]) -> None:
    """After a project was copied, its verdicts still name the originals."""
    earlier = defaultdict[str, set[Path]](set)
    for dataset in datasets:
        for each in (each for each in dataset.recordings if each.has_verdicts):
            if each.path.resolve() not in (namesakes := earlier[each.path.name]):
                copies = (it for it in namesakes if filecmp.cmp(it, each.path, shallow=False))
                each.path = min(copies, default=each.path)
        for each in dataset.recordings:
            earlier[each.path.name].add(each.path.resolve())


def _add(kept: Recording, other: Recording) -> None:
    if kept.has_verdicts or other.has_verdicts:
        correct_labels(kept, other)
        new = add_verdicts(kept, other)
    else:
        known = {(event.label, event.window) for event in kept.events}
        new = [event for event in other.events if (event.label, event.window) not in known]
    kept.events += new
    kept.merged |= {event: other.where(event) for event in new}
    kept.labels = tuple(sorted({*kept.labels, *other.labels}))
    kept.ignored = tuple(sorted({*kept.ignored, *other.ignored} - {*kept.labels}))
    kept.group, kept.lenient = kept.group or other.group, kept.lenient or other.lenient
    kept.points = kept.points or other.points


def _merged_splits(datasets: list[Dataset], files: dict[Path, Recording]) -> list[Split]:
    """Those that every source states."""

    def side(splits: tuple[Split, ...], part: Part) -> list[Recording]:
        listed = {each.path.resolve() for split in splits for each in getattr(split, part)}
        return [recording for path, recording in files.items() if path in listed]

    stated = zip(*(each.splits for each in datasets), strict=False)
    return [Split(same[0].name, side(same, "train"), side(same, "test")) for same in stated]
