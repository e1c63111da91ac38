"""A benchmark's lists of files: what they say of each, and where each is."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .annotations import Dataset, Metric, Recording, Split
from .errors import InputError, raise_problems
from .folders import walk
from .kinds import bare_name
from .table import open_text


@dataclass
class _Entry:
    """What a benchmark's lists say about one file."""

    place: str  # where it is first listed
    labels: set[str] = field(default_factory=set)
    ignored: set[str] = field(default_factory=set)
    sides: dict[str, str] = field(default_factory=dict)  # for each split, "train" or "test"


class Listing:
    """Collects a benchmark's lists, and finds their files by (parent folder, file name)."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._entries: dict[tuple[str, str], _Entry] = {}
        self._problems: list[str] = []

    def lines(self, path: Path, form: tuple[re.Pattern[str], str]) -> Iterator[tuple[str, ...]]:
        """The place of each line, and then the fields that its form captures."""
        pattern, example = form
        with open_text(path, "a list of files") as lines:
            filled = [(n, line.strip()) for n, line in enumerate(lines, start=1) if line.strip()]
        matches = [(f"{path}, line {n}", line, pattern.fullmatch(line)) for n, line in filled]
        bad = [f"{place}: {line[:80]!r} is" for place, line, match in matches if not match]
        if bad or not filled:
            cause = f"{bad[0]} not like {example!r}" if bad else f"{path}: empty"
            self._problems.append(f"{cause}; restore the benchmark's own list")
        return ((place, *match.groups()) for place, _, match in matches if match)

    def add(self, parent: str, name: str, place: str, split: str, side: str) -> _Entry:
        entry = self._entries.setdefault((parent, name), _Entry(place))
        if entry.sides.setdefault(split, side) != side:
            self._problems.append(f"{place}: {name} is listed to train and to test; keep one")
        return entry

    def collect(self, root: Path, name: str, classes: int, metric: Metric) -> Dataset:
        """The data set bears the benchmark's name only if it has all of its classes."""
        raise_problems(self._problems)
        files = self._locate(root)
        listed = [(self._item(files[key], self._entries[key]), self._entries[key]) for key in files]
        splits = []
        for split in sorted({split for _, entry in listed for split in entry.sides}):
            train, test = (
                [item for item, entry in listed if entry.sides.get(split) == side]
                for side in ("train", "test")
            )
            splits.append(Split(split, train, test))
        if not splits or not all(split.train and split.test for split in splits):
            raise InputError(f"{root}: nothing to train or to test on; restore the {name} lists")
        items = [item for item, _ in listed]
        return Dataset(_name(name, classes, items, root), items, [], None, splits, metric)

    def _item(self, path: Path, entry: _Entry) -> Recording:
        name = os.path.join(self._folder, path.relative_to(self._folder))
        labels, ignored = tuple(sorted(entry.labels)), tuple(sorted(entry.ignored))
        return Recording(name, path, labels=labels, ignored=ignored)

    def _locate(self, root: Path) -> dict[tuple[str, str], Path]:
        """Each listed file, or else the descriptors that stand in its place."""
        present: dict[tuple[str, str], list[Path]] = {}
        for file in walk(root):
            present.setdefault(_key(file.parent.name, file.name), []).append(root / file)
        files, missing = {}, []
        for (parent, name), entry in sorted(self._entries.items()):
            found = present.get(_key(parent, name), [])
            found = [file for file in found if file.name == name] or found
            if len(found) > 1:
                raise InputError(f"{found[0]} and {found[1]} both match {entry.place}; keep one")
            if found:
                files[parent, name] = found[0]
            else:
                missing.append(f"{parent}/{name} ({entry.place})")
        if missing:
            raise InputError(
                f"{root}: {len(missing)} of {len(self._entries)} listed files are missing, such as "
                f"{missing[0]}; unpack all of the benchmark's archives in this folder"
            )
        return files


def _key(parent: str, name: str) -> tuple[str, str]:
    return unicodedata.normalize("NFC", parent), unicodedata.normalize("NFC", bare_name(name))


def _name(benchmark: str, classes: int, items: list[Recording], root: Path) -> str:
    found = {label for item in items for label in item.labels}
    return benchmark if len(found) == classes else root.resolve().name
