"""Finding the recording or picture that a label file means, wherever the tool once saw it."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath

from .errors import InputError
from .folders import detect_kind, readable_entries
from .kinds import Kind, bare_name, kind_of
from .splits import role_of

_DEPTH = 6
_NEIGHBOUR_DEPTH = 3


class Finder:
    """Looks below `root` or, if that holds only labels, in the folders next to it."""

    def __init__(self, root: Path, kinds: tuple[Kind, ...]) -> None:
        self._root, self._kinds = root, kinds  # the likelier kinds first
        self._in_folder = cache(lambda folder: by_name(self._media(folder, 1)))

    def find(self, stated: str, label_file: Path) -> Path | None:
        """The file of this name whose folders are most like the stated ones."""
        wanted, folder = PureWindowsPath(stated.strip()), label_file.parent
        if not wanted.anchor and os.path.isfile(direct := folder / wanted.as_posix()):
            return direct
        found = self._best(self._all.get(name_key(wanted.name), []), wanted, label_file)
        return found or (Path(stated) if os.path.isabs(stated) and os.path.isfile(stated) else None)

    def namesake(self, name: str, label_file: Path) -> Path | None:
        """A label file among recordings belongs to one of these, and to none elsewhere."""
        beside = self._in_folder(label_file.parent)
        is_data = (file for files in beside.values() for file in files if self._is_data(file))
        named = (beside if any(is_data) else self._all).get(name_key(name), [])
        return self._best(named, PureWindowsPath(name), label_file)

    @cached_property
    def files(self) -> list[Path]:
        """All below the root."""
        return list(filter(self._is_data, self._media(self._root, _DEPTH)))

    @cached_property
    def _all(self) -> dict[str, list[Path]]:
        if self.files:
            return by_name(self.files)
        # labels/train goes with sound/train.
        above = parent_of(parent_of(self._root) if role_of(self._root.name) else self._root)
        return by_name(self._media(above, _NEIGHBOUR_DEPTH))

    def _media(self, folder: Path, depth: int) -> Iterator[Path]:
        for entry in readable_entries(folder):
            if kind_of(entry) in self._kinds:
                yield entry
            elif depth > 1 and os.path.isdir(entry):
                yield from self._media(entry, depth - 1)

    def _is_data(self, file: Path) -> bool:
        return kind_of(file) != "table" or detect_kind(file) == "table"

    def _best(self, files: list[Path], wanted: PureWindowsPath, label_file: Path) -> Path | None:
        def fit(file: Path) -> tuple[int, ...]:
            same = (a == b for a, b in zip(file.parts[::-1], wanted.parts[::-1], strict=False))
            return (
                [*same, False].index(False),
                file.parent == label_file.parent,
                len(set(file.parent.parts) & set(label_file.parent.parts)),
                role_of(file.parent.name) == role_of(label_file.stem),
                -self._kinds.index(kind_of(file) or "table"),
            )

        ranked = sorted(filter(self._is_data, files), key=fit, reverse=True)
        if len(ranked) > 1 and fit(ranked[0]) == fit(ranked[1]):
            raise InputError(f"{label_file}: {ranked[0]} and {ranked[1]} both match; keep one")
        return ranked[0] if ranked else None


def name_key(name: str) -> str:
    """What the ways to name one file have in common."""
    return unicodedata.normalize("NFC", bare_name(PureWindowsPath(name).name))


def parent_of(folder: Path) -> Path:
    """Also of "." and ".."."""
    return Path(os.path.normpath(folder / os.pardir))


def by_name(files: Iterable[Path]) -> dict[str, list[Path]]:
    named: dict[str, list[Path]] = {}
    for file in files:
        named.setdefault(name_key(file.name), []).append(file)
    return named
