"""Manifests: CSV files that list files, with their labels or the events and boxes in them."""

import functools
import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

from .annotations import Axes, Dataset, Part, Recording
from .checking import tidy
from .columns import axes_of, check_columns, usual_names, window_columns
from .csv_rows import named_rows
from .errors import InputError, PathLike, collecting, raise_problems, warn
from .kinds import kind_of
from .labels import clean_label
from .manifest_rows import Windows, add_label
from .reading import Reading
from .serial_dates import convert_serial_dates
from .summary import is_summary
from .table import Table, is_table, open_table, open_text
from .tables import holds_samples
from .verdicts import settle_rows

_MANIFEST_WORD = re.compile("path|label", re.IGNORECASE)


def read_manifest(path: Path, _: Part | None, reading: Reading) -> Dataset:
    """Read `path,label`, alone or with `start,end`, `xmin,ymin,xmax,ymax` or both."""
    with open_manifest(Path(path)) as table:
        check_columns(table, axes := axes_of(table), ("path", "label"))
        has_verdicts = "verdict" in table.columns
        if axes:
            windows = Windows(table, axes, reading)
            add = windows.add_verdict if has_verdicts else windows.add_annotation
            return _settled(_read_rows(table, add, axes, has_verdicts), windows)
        dataset = _read_rows(table, add_label, None, has_verdicts)
    counts = {len(recording.labels) for recording in dataset.recordings}
    return dataset._replace(name=Path(path).name, metric="accuracy" if counts == {1} else "ap")


def read_paths(path: Path) -> Dataset:
    """Only a manifest's files, whatever its other columns hold."""
    with open_manifest(path) as table:
        return _read_rows(table, None)


def read_windows(path: PathLike, reading: Reading = Reading()) -> Dataset:  # noqa: B008
    """Read windows that another tool proposed: a manifest whose labels are optional.

    Repeats are kept. Sorting the windows of all recordings by `line` gives the order of the rows.
    """
    if kind_of(path) != "table":
        raise InputError(f"{path}: not a CSV file; list the windows in a manifest")
    with open_manifest(Path(path)) as table:
        check_columns(table, axes := axes_of(table) or "t", ("path",))
        windows = Windows(table, axes, reading)
        dataset = _settled(_read_rows(table, windows.add_window, axes), windows)
    raise_problems(dataset.problems)
    return tidy(dataset, repeats=True)


def is_manifest(path: Path) -> bool:
    """Whether this is a list of files. A table of samples may have a `path` column too."""
    if not is_table(path):
        return False
    try:
        with open_text(path, "a CSV file") as lines:  # spares a long search for the header
            if not any(map(_MANIFEST_WORD.search, itertools.islice(lines, 100))):
                return False
        with open_manifest(path) as table:
            if "path" not in table.columns:
                return False
            if is_summary(table.columns):
                return True
            files = {row["path"] for _, row in itertools.islice(named_rows(table, []), 200)}
    except InputError:
        return False
    # Samples may name the one file that they came from, on every row.
    lists_files = all(map(kind_of, files - {""})) and (len(files) > 1 or bool(axes_of(table)))
    is_labelled = "label" in table.columns and "time" not in table.columns
    return (lists_files and is_labelled) or not holds_samples(path)


@contextmanager
def open_manifest(path: Path) -> Iterator[Table]:
    """Without `path`, the header is known by `label`, and the files may be under another name."""
    key = "path"
    for each in ("path", "label"):
        with suppress(InputError), open_table(path, each):
            key = each
            break
    with open_table(path, key) as table:
        table.columns = usual_names(table.columns)
        yield table


def _read_rows(
    table: Table,
    annotate: Callable[[Recording, str, dict[str, str], int], None] | None,
    axes: Axes | None = None,
    has_verdicts: bool = False,
) -> Dataset:
    """Each file once, in the order of the rows. `annotate` gets every row and its label."""
    recordings: dict[Path, Recording] = {}
    problems: list[str] = []
    # A file may have thousands of rows.
    locate = functools.cache(functools.partial(_follow if has_verdicts else _locate, table.path))
    resolve = functools.cache(Path.resolve)
    line = 0
    for line, row in named_rows(table, problems):
        is_unchecked = has_verdicts and not row["verdict"]
        if is_unchecked and not _lists_only_its_file(row, axes):
            continue
        try:
            file = locate(row["path"])
            group = unicodedata.normalize("NFC", row.get("group", ""))
            new = Recording(row["path"], file, group, source=str(table.path))
            new.has_verdicts = new.partial = has_verdicts
            recording = recordings.setdefault(resolve(file), new)
            if annotate:
                _join_group(recording, group)
            if annotate and not is_unchecked:
                annotate(recording, clean_label(row.get("label", "")), row, line)
        except InputError as problem:
            problems.append(f"{table.path}, line {line}: {problem}")
    table.check_decimal_marks()
    if not line and not problems:
        raise InputError(f"{table.path}: no rows below the header; list at least one file")
    return Dataset(str(table.path), list(recordings.values()), problems, axes)


def _lists_only_its_file(row: dict[str, str], axes: Axes | None) -> bool:
    """Such a row adds an unlabelled recording, in which training looks for events."""
    marks = ("label", *window_columns(axes)) if axes else ()
    return bool(marks and row["path"]) and not any(row.get(name) for name in marks)


def _settled(dataset: Dataset, windows: Windows) -> Dataset:
    """What only all the rows of a file can tell."""
    for recording in dataset.recordings:
        with collecting(dataset.problems):
            convert_serial_dates(recording, windows.samples)
        if recording.has_verdicts:
            settle_rows(recording, dataset.problems)
    return dataset


def _locate(manifest: Path, name: str) -> Path:
    if not name:
        raise InputError("the path is empty; name the file on every row")
    # macOS stores an accent apart from its letter, and a keyboard gives both in one.
    slashed = name.replace("\\", "/")
    for spelling in (name, slashed, *(unicodedata.normalize(f, slashed) for f in ("NFC", "NFD"))):
        if os.path.isfile(manifest.parent / spelling):
            return manifest.parent / spelling
    raise InputError(f"no file {name!r}; give an absolute path, or one relative to the manifest")


def _follow(manifest: Path, name: str) -> Path:
    """The review page saves absolute paths, which end where they did when a project moves."""
    stated = PureWindowsPath(name)
    if not stated.root:
        return _locate(manifest, name)
    with suppress(InputError):
        return _locate(manifest, name)
    for first, folder in itertools.product(range(1, len(stated.parts)), (manifest.parent, Path())):
        if os.path.isfile(file := folder.joinpath(*stated.parts[first:])):
            warn(f"{manifest}: {name} is gone, so its verdicts count for {file}")
            return file
    raise InputError(
        f"no file {name!r}; if the recordings have moved, run this in the folder that holds them"
    )


def _join_group(recording: Recording, group: str) -> None:
    recording.group = recording.group or group
    if group not in ("", recording.group):
        raise InputError(
            f"{recording.name} is in the groups {recording.group!r} and {group!r}; keep one"
        )
