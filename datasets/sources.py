"""One data set from the files and folders that a user gives, in whatever formats."""

import filecmp
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..runtime.errors import (
    InputError,
    PathLike,
    check_each,
    collecting,
    held_warnings,
    raise_problems,
    warn,
    whole_number,
)
from .annotations import LABELLED, Dataset, Part, Recording, Split
from .checking import first_of, tidy
from .columns import open_manifest
from .densetrack import is_densetrack
from .folders import data_files, is_manifest, warn_of_skipped
from .formats import FORMATS, format_of
from .kinds import is_table
from .manifest import read_paths, saved_verdicts
from .reading import Reading
from .splits import role_of
from .verdicts import join_files, settle_classes


def read_dataset(
    sources: PathLike | Sequence[PathLike],
    part: Part | None = None,
    *,
    split: int = 1,
    strict: bool = True,
    reading: Reading = Reading(),  # noqa: B008
) -> Dataset:
    """Read the labels of files and folders. If they state a split, read only this `part`.

    Bad annotations raise one InputError that lists them all, or with `strict=False` are returned.
    """
    if part not in ("train", "test", None):
        raise ValueError(f'part must be "train" or "test", got {part!r}')
    paths = [Path(s) for s in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    if not paths:
        raise InputError("no data; give a labelled folder, or a manifest")
    names, paths = ", ".join(map(str, paths)), _with_saved_verdicts(paths)
    datasets = check_each(lambda path: read_source(path, part, reading, split), paths)
    datasets = _within_part(datasets, paths) if part else datasets
    if split != 1 and not any(each.splits for each in datasets):
        raise InputError(f"{names}: states no splits; leave the split out")
    dataset = datasets[0] if len(datasets) == 1 else merge(datasets)
    if any(recording.has_verdicts for recording in dataset.recordings):
        _warn_of_detections(paths)
    if strict:
        raise_problems(dataset.problems)
    if not (dataset.recordings or dataset.problems) and all(map(is_table, paths)):
        raise InputError(f"{names}: no row has a verdict; write yes or no, or remove the column")
    if not dataset.problems:
        _warn_of_unlabelled(datasets, dataset.recordings)
    dataset = settle_classes(dataset)
    is_labelled = any(dataset.axes or each.labels for each in dataset.recordings)
    if not (is_labelled or dataset.problems):
        raise InputError(f"{names}: no labels; give some rows a label")
    if part == "test":
        for path, each in zip(paths, datasets, strict=True):
            _warn_of_no_split(path, each)
    return tidy(dataset)


def read_annotations(path: PathLike, part: Part, *, strict: bool = True) -> Dataset:
    """Read events or boxes as `read_dataset` does, and refuse labels of whole files."""
    if not (dataset := read_dataset(path, part, strict=strict)).axes:
        raise InputError(
            f"{path}: labels whole files; give a manifest with start and end or with corners, or "
            "a labelling tool's files"
        )
    return dataset


def read_source(path: Path, part: Part | None, reading: Reading, split: int = 1) -> Dataset:
    """Read the `part` of one file or folder, without checking its annotations as a whole."""
    read = format_of(path).read
    assert read
    dataset = read(path, part, reading)
    if not (part and dataset.splits):
        return dataset
    chosen = dataset.splits[whole_number("split", split, 1, len(dataset.splits)) - 1]
    if not (getattr(chosen, part) or dataset.problems):
        raise InputError(f"{path}: no files to {part} on; list some of their own")
    return dataset._replace(recordings=getattr(chosen, part))


def _with_saved_verdicts(paths: list[Path]) -> list[Path]:
    """Add each folder's labels.csv after the folder, so that its verdicts correct the labels."""
    given, sources = {path.resolve() for path in paths}, []
    for path in paths:
        verdicts = saved_verdicts(path)
        if not verdicts or format_of(path).name != "classes":
            sources.append(path)
        if verdicts and verdicts.resolve() not in given:
            sources.append(verdicts)
    return sources


def _within_part(datasets: list[Dataset], paths: list[Path]) -> list[Dataset]:
    """Drop the verdicts in a split folder's labels.csv that concern the part not being read."""
    split = {path: each for path, each in zip(paths, datasets, strict=True) if each.splits}
    kept = []
    for path, dataset in zip(paths, datasets, strict=True):
        if (whole := split.get(path.parent)) and path == saved_verdicts(path.parent):
            files = {each.resolve() for each in whole.unlabelled}
            files |= {each.path.resolve() for each in whole.recordings}
            inside = [each for each in dataset.recordings if each.path.resolve() in files]
            dataset = dataset._replace(recordings=inside)
        kept.append(dataset)
    return kept


def _warn_of_unlabelled(datasets: list[Dataset], recordings: list[Recording]) -> None:
    if not (left := [file for each in datasets for file in each.unlabelled]):
        return
    used = {each.path.resolve() for each in recordings}
    cause = "no label file; save an empty NAME.txt"
    if any(each.source.lower().endswith(".xml") for each in recordings):
        cause = "no XML file; save one without objects"
    left = [file for file in left if file.resolve() not in used]
    warn_of_skipped(left, f"{cause} to use it as background")


def _warn_of_detections(paths: list[Path]) -> None:
    for path in filter(is_manifest, paths):
        with open_manifest(path) as table:
            if "score" in table.columns and "verdict" not in table.columns:
                warn(
                    f"{path}: has scores but no verdicts, so it counts as listing all events of "
                    "its files; if it does not, add a column `verdict` with yes in each row"
                )


def _warn_of_no_split(path: Path, dataset: Dataset) -> None:
    """Warn that all files are tested on, unless a manifest or a folder's name chose them."""
    real = path.resolve()
    is_named = role_of(real.name, real.parent.name) in ("test", "val")
    if dataset.axes and not (dataset.splits or is_named or is_table(path)):
        warn(
            f"{path}: states no split, so all its {len(dataset.recordings)} files are tested on; "
            "if the model was trained on them, the figures are too high"
        )


def name_apart(recordings: Iterable[Recording]) -> list[Recording]:
    """Give each file its own name. Files that two manifests call the same get their paths."""
    listed = list(recordings)
    if len({each.name for each in listed}) == len(listed):
        return listed
    unique = list({(each.name, each.path.resolve()): each for each in listed}.values())
    uses = Counter(each.name for each in unique)
    for each in unique:
        each.name = str(each.path) if uses[each.name] > 1 else each.name
    return name_apart(unique)


def merge(datasets: list[Dataset]) -> Dataset:
    """Join data sets of one kind. Later verdicts correct earlier labels."""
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
    name = ", ".join(names) if len(names) < 4 else first_of(names)
    problems = [problem for each in datasets for problem in each.problems]
    return Dataset(name, recordings, problems, first.axes, _merged_splits(datasets, files), metric)


def _follow_copies(datasets: list[Dataset]) -> None:
    """Move verdicts from an original file to its copy, if only an earlier source lists the copy.

    This happens after a project is copied, when absolute paths still point to the old folder.
    """
    earlier = defaultdict[str, set[Path]](set)
    for dataset in datasets:
        listed = {each.path.resolve() for each in dataset.recordings}
        for each in dataset.recordings:
            may_be_stale = each.has_verdicts and os.path.isabs(each.name)
            if may_be_stale and each.path.resolve() not in (namesakes := earlier[each.path.name]):
                copies = (f for f in namesakes - listed if filecmp.cmp(f, each.path, shallow=False))
                each.path = min(copies, default=each.path)
        for each in dataset.recordings:
            earlier[each.path.name].add(each.path.resolve())


def _merged_splits(datasets: list[Dataset], files: dict[Path, Recording]) -> list[Split]:
    """Return the splits that every source states."""

    def side(splits: tuple[Split, ...], part: Part) -> list[Recording]:
        listed = {each.path.resolve() for split in splits for each in getattr(split, part)}
        return [recording for path, recording in files.items() if path in listed]

    stated = zip(*(each.splits for each in datasets), strict=False)
    return [Split(same[0].name, side(same, "train"), side(same, "test")) for same in stated]


def list_files(
    inputs: Iterable[PathLike],
    takes: Callable[[Path], bool] | None = None,
    kind: str = "data",
    problems: list[str] | None = None,
    reading: Reading = Reading(),  # noqa: B008
) -> list[Recording]:
    """List the files to run a model on, with whatever labels can be read for them.

    A folder gives the data files that `takes` accepts, and a file of labels its test files.
    `kind` names the data in messages. Missing inputs join `problems`, or else are raised.
    """
    found, missing = [], [] if problems is None else problems
    for given in inputs:
        with collecting(missing):
            found += _expand(os.fspath(given), takes, kind, missing, reading)
    if problems is None:
        raise_problems(missing)
    return name_apart(found)


def _expand(
    name: str, takes: Callable[[Path], bool] | None, kind: str, problems: list[str], how: Reading
) -> list[Recording]:
    """Return the files that one input stands for."""
    path = Path(name)
    if path.is_dir():
        annotated = format_of(path).name != "classes"
        present = data_files(path, problems if kind == "sequence" else None)
        files = [file for file in present if takes is None or takes(path / file)]
        if found := [Recording(os.path.join(name, file), path / file) for file in files]:
            return _with_truth(found, path, how) if annotated else found
        if not annotated:
            raise InputError(f"{name}: no {kind} files in this folder; name the files themselves")
    elif not path.is_file():
        raise InputError(f"{name}: no such file; give a file, a folder or a manifest")
    elif is_densetrack(path):
        return [Recording(name, path)]
    elif not any(f.recognize and f.recognize(path) for f in FORMATS if f.name != "csv"):
        if not is_manifest(path):
            return [Recording(name, path)]
        problems += (listed := read_paths(path)).problems
        return _with_truth(listed.recordings, path, how)
    problems += (dataset := read_source(path, "test", how)).problems
    with suppress(InputError), held_warnings():
        tidy(dataset)
    return dataset.recordings


def _with_truth(files: list[Recording], source: Path, reading: Reading) -> list[Recording]:
    """Add the files' annotations if they can be read. Prediction does not need them."""
    truth = {}
    with suppress(InputError), held_warnings():
        dataset = read_dataset(source, strict=False, reading=reading)
        truth = {each.path.resolve(): each for each in dataset.recordings}
    unlabelled = (replace(file, source="") for file in files)
    return [replace(truth.get(f.path.resolve(), f), name=f.name, path=f.path) for f in unlabelled]
