"""The files that a user means by a list of files, folders and annotations."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from .activitynet import is_activitynet
from .annotations import Manifest
from .densetrack import is_densetrack
from .errors import InputError, PathLike, collecting, raise_problems
from .folders import data_files, walk
from .formats import read_annotations
from .items import Item
from .kinds import kind_of
from .manifest import is_manifest, read_manifest
from .voc import is_voc


def list_files(
    inputs: Iterable[PathLike],
    takes: Callable[[Path], bool] | None = None,
    kind: str = "data",
    problems: list[str] | None = None,
) -> list[Item]:
    """The files, the files in the manifests, and the folders' data that `takes` accepts.

    VOC and ActivityNet annotations stand for their test part. `kind` names the data in messages.
    What is missing joins `problems` or, without that list, is raised.
    """
    found, missing = [], [] if problems is None else problems
    for given in inputs:
        with collecting(missing):
            found += _expand(os.fspath(given), takes, kind, missing)
    if problems is None:
        raise_problems(missing)
    return _named_apart(found)


def _named_apart(items: list[Item]) -> list[Item]:
    """Results go by name, so files that two manifests call the same are named by their paths."""
    items = list({(item.name, item.path.resolve()): item for item in items}.values())
    uses = Counter(item.name for item in items)
    if len(uses) == len(items):
        return items
    return _named_apart([i._replace(name=str(i.path)) if uses[i.name] > 1 else i for i in items])


def _expand(
    name: str, takes: Callable[[Path], bool] | None, kind: str, problems: list[str]
) -> list[Item]:
    path = Path(name)
    if is_activitynet(path) or _is_voc_without_images(path):
        return _items(read_annotations(path, "test", strict=False), problems)
    if path.is_dir():
        present = data_files(path, problems if kind == "sequence" else None)
        files = [f for f in present if takes is None or takes(path / f)]
        if not files:
            raise InputError(f"{name}: no {kind} files in this folder; name the files themselves")
        return [Item(os.path.join(name, file), path / file, ()) for file in files]
    if not path.is_file():
        raise InputError(f"{name}: no such file; give a file, a folder or a manifest")
    if not is_densetrack(path) and is_manifest(path):
        return _items(read_manifest(path, labelled=False, strict=False), problems)
    return [Item(name, path, ())]


def _is_voc_without_images(path: Path) -> bool:
    return is_voc(path) and not any(kind_of(file) == "image" for file in walk(path))


def _items(manifest: Manifest, problems: list[str]) -> list[Item]:
    problems += manifest.problems
    return [Item(entry.name, entry.path, (), entry.group) for entry in manifest.recordings]
