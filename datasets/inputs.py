"""The files that a user means by a list of files, folders and annotations."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .annotations import Recording
from .checking import tidy
from .densetrack import is_densetrack
from .errors import InputError, PathLike, collecting, held_warnings, raise_problems
from .folders import data_files
from .formats.registry import FORMATS, format_of
from .manifest import is_manifest, read_paths
from .merging import name_apart
from .reading import Reading
from .sources import read_dataset, read_source


def list_files(
    inputs: Iterable[PathLike],
    takes: Callable[[Path], bool] | None = None,
    kind: str = "data",
    problems: list[str] | None = None,
    reading: Reading = Reading(),  # noqa: B008
) -> list[Recording]:
    """The files, the folders' data that `takes` accepts, and the test files of annotations.

    They carry whatever labels and events can be read. `kind` names the data in messages. What is
    missing joins `problems` or, without that list, is raised.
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
    """Prediction needs no annotations, so bad ones are passed over."""
    truth = {}
    with suppress(InputError), held_warnings():
        dataset = read_dataset(source, strict=False, reading=reading)
        truth = {each.path.resolve(): each for each in dataset.recordings}
    unlabelled = (replace(file, source="") for file in files)
    return [replace(truth.get(f.path.resolve(), f), name=f.name, path=f.path) for f in unlabelled]
