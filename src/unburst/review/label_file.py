"""The manifest with verdicts in which `unburst label` keeps all its work.

Other programs may edit it. So each change starts from the file as it is now, keeps the text of
every other row, and replaces the file in one step. A hidden copy of what the window saw last shows
which rows another program has removed, also while the window was closed.
"""

import csv
import hashlib
import io
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from ..datasets.annotations import Axes, window_columns
from ..datasets.checking import BAND_COLUMNS, check_window, checked_band, clean_label
from ..datasets.columns import usual_names
from ..datasets.csv_rows import DELIMITERS, escape_cell, normalize, unescape_cell
from ..datasets.verdicts import parse_verdict
from ..runtime.errors import InputError
from ..runtime.output import naming_errors, write_atomically
from .front_end import Item

_EDGES = window_columns("txy")
_NUMBERS = (*_EDGES, *BAND_COLUMNS)
_OWN_COLUMNS = ("path", "label", "verdict", *_NUMBERS)
_BYTE_ORDER_MARK = "\ufeff"


class _Row(NamedTuple):
    text: str
    mark: Item | None  # None for a row that the window does not show
    place: tuple[Any, ...] = ()


class LabelFile:
    """Reads and changes the file. Hold its `lock` while using it.

    `name_of` gives the recording that a path in it means, if any, and `cell_of` is its inverse.
    """

    def __init__(
        self, path: Path, name_of: Callable[[str], str | None], cell_of: Callable[[str], str]
    ) -> None:
        self.path, self.lock = path, threading.RLock()
        self._name_of, self._cell_of = name_of, cell_of
        self._copy = path.with_name(f".{path.name}")
        self.version = ""  # a digest of the content
        self.notes = list[str]()  # on the rows that cannot be shown
        self.dropped = list[Item]()  # marks that another program has removed
        self._content, self._rows = b"", list[_Row]()
        self._header, self._columns, self._delimiter, self._point = "", list[str](), ",", "."
        with suppress(OSError, InputError):
            self._parse(self._copy.read_bytes())

    @property
    def marks(self) -> list[Item]:
        return [row.mark for row in self._rows if row.mark]

    @property
    def has_rows(self) -> bool:
        return any(row.text.strip() for row in self._rows)

    @property
    def axes(self) -> Axes | None:
        """The axes that the file has columns for, or None if it labels whole files."""
        is_timed, is_boxed = "start" in self._columns, "xmin" in self._columns
        return ("txy" if is_boxed else "t") if is_timed else "xy" if is_boxed else None

    def refresh(self) -> None:
        """Read the file again if another program has changed it."""
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            if not self.path.parent.is_dir():
                raise InputError(
                    f"{self.path.parent}: this folder is gone; if you moved it, your labels "
                    "moved with it, so run `unburst label` there"
                ) from None
            content = b""
        if content == self._content and self.version:
            return
        earlier = self.marks
        self._parse(content)
        # Note the marks that are gone, as when an open spreadsheet saves its old rows over them.
        verdicts = {_place(mark): mark["verdict"] for mark in self.marks}
        gone = [mark for mark in earlier if verdicts.get(_place(mark)) != mark["verdict"]]
        self.dropped += gone
        self._adopt(content, backup=bool(gone))

    def find_recordings(self) -> None:
        """Look up each row's recording again, after the folder's recordings have changed."""
        self._parse(self._content)

    def change(self, remove: Sequence[Item], add: Sequence[Item], axes: Axes | None) -> str:
        """Remove and add marks, save the file, and return the version before the change.

        A new mark replaces a row that has its file, label and window, so the latest verdict wins.
        """
        add = [_checked(mark, axes) for mark in add]
        unwanted = {_place(mark) for mark in (*remove, *add)}
        self.refresh()  # a folder that is gone must not be made again for the lock
        with naming_errors(self.path), FileLock(self.path.with_name(f".{self.path.name}.lock")):
            self.refresh()
            header, columns = self._header_for(add, axes)
            rows = [row for row in self._rows if row.place not in unwanted]
            rows += [_Row(self._text_of(mark, columns), mark, _place(mark)) for mark in add]
            content = "".join([header, *(row.text for row in rows)]).encode()
            write_atomically(self.path, content, backup=False)
        self._header, self._columns, self._rows, before = header, columns, rows, self.version
        self._adopt(content)
        return before

    def _adopt(self, content: bytes, *, backup: bool = False) -> None:
        self._content, self.version = content, hashlib.sha1(content).hexdigest()[:12]
        if content or backup:
            with suppress(OSError):  # the answers themselves are safe
                write_atomically(self._copy, content, backup=backup)

    def _parse(self, content: bytes) -> None:
        try:
            lines = list(io.StringIO(content.decode(), newline=""))
        except UnicodeDecodeError:
            raise InputError(f"{self.path}: not UTF-8 text; save it as CSV in UTF-8") from None
        if not lines:
            self._header, self._columns, self._rows, self.notes = "", [], [], []
            self._delimiter, self._point = ",", "."
            return
        lines[-1] += "\n" * (lines[-1][-1] not in "\r\n")
        delimiter, columns = header_of(lines[0])
        if not {"path", "label", "verdict"} <= set(columns):
            raise InputError(
                f"{self.path}: its first line must name the columns path, label and verdict; "
                "correct it, or keep the work in another file with --labels"
            )
        rows, notes, point = [], [], "."
        for line, text, cells in self._records(lines, delimiter):
            row = dict(zip(columns, map(unescape_cell, cells), strict=False))
            point = "," if any("," in row.get(name, "") for name in _NUMBERS) else point
            try:
                mark = self._mark_of(row)
            except InputError as problem:
                notes.append(f"{self.path.name}, line {line} is kept, but not shown: {problem}")
                mark = None
            rows.append(_Row(text, mark, _place(mark) if mark else ()))
        self._header, self._columns, self._rows, self.notes = lines[0], columns, rows, notes
        self._delimiter, self._point = delimiter, point

    def _records(self, lines: list[str], delimiter: str) -> Iterator[tuple[int, str, list[str]]]:
        """Yield each row's line number, text and cells. A quoted cell may span several lines."""
        reader = csv.reader(lines[1:], delimiter=delimiter, skipinitialspace=True, strict=True)
        first = 1
        try:
            for cells in reader:
                yield first + 1, "".join(lines[first : reader.line_num + 1]), cells
                first = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.path}, line {first + 1}: {error}; correct it") from None

    def _mark_of(self, row: dict[str, str]) -> Item | None:
        if not row.get("verdict"):
            return None
        if not (name := self._name_of(row.get("path", ""))):
            raise InputError(f"the folder has no recording {row.get('path', '')!r}")
        numbers = {column: _number(row[column]) for column in _NUMBERS if row.get(column)}
        others = {key: cell for key, cell in row.items() if cell and key not in _OWN_COLUMNS}
        mark = {"path": name, "label": row.get("label", ""), "verdict": row["verdict"]}
        return _checked(mark | numbers | {"others": others}, None)

    def _header_for(self, marks: Iterable[Item], axes: Axes | None) -> tuple[str, list[str]]:
        """Return the first line and its columns, with any that these marks need in addition."""
        if not self.has_rows:
            columns = ["path", "label", *(window_columns(axes) if axes else ()), "verdict"]
            header = self._delimiter.join(columns) + "\n"
        else:
            header, columns = self._header, self._columns
        if any("low" in mark for mark in marks) and "low" not in columns:
            names = header.rstrip("\r\n")
            header = self._delimiter.join([names, *BAND_COLUMNS]) + header[len(names) :]
            columns = [*columns, *BAND_COLUMNS]
        return header, columns

    def _text_of(self, mark: Item, columns: Sequence[str]) -> str:
        """Return a mark as a CSV row, with the file's delimiter, decimal point and line ending."""
        texts = mark.get("others", {}) | {key: mark[key] for key in ("label", "verdict")}
        texts["path"] = self._cell_of(mark["path"])
        cells = {key: escape_cell(text) for key, text in texts.items()}
        cells |= {key: repr(mark[key]).replace(".", self._point) for key in _NUMBERS if key in mark}
        ending = "\r\n" if self._header.endswith("\r\n") else "\n"
        writer = csv.writer(text := io.StringIO(), delimiter=self._delimiter, lineterminator=ending)
        writer.writerow([cells.get(column, "") for column in columns])
        return text.getvalue()


def header_of(line: str) -> tuple[str, list[str]]:
    """Return the delimiter of a manifest's first line, and the usual names of its columns."""
    delimiter = max(DELIMITERS, key=line.count)
    [cells] = csv.reader([line.lstrip(_BYTE_ORDER_MARK)], delimiter=delimiter)
    return delimiter, usual_names([normalize(cell) for cell in cells])


def _place(mark: Item) -> tuple[Any, ...]:
    """Return what identifies a mark. `placeOf` in page/marks.js does the same."""
    window = (mark.get(edge) for edge in _EDGES)
    return mark["path"], mark["label"], mark["verdict"] == "complete", *window


def _number(cell: str) -> float:
    """Read a number with a decimal point or comma, or a time such as 1:02.5."""
    try:
        parts = [float(part) for part in cell.replace(",", ".").split(":")]
    except ValueError:
        raise InputError(f"{cell!r} is no number; write one such as 62.5") from None
    return float(sum(part * 60**place for place, part in enumerate(reversed(parts))))


def _checked(mark: Item, axes: Axes | None) -> Item:
    """Check a mark, and return it as it is stored. Only a `complete` one may lack a window."""
    label, verdict = clean_label(mark["label"]), parse_verdict(mark["verdict"])
    numbers = {key: float(mark[key]) for key in _NUMBERS if key in mark}
    for low, high in (("start", "end"), ("xmin", "xmax"), ("ymin", "ymax"), BAND_COLUMNS):
        is_needed = axes and verdict != "complete" and low in window_columns(axes)
        if (low in numbers) != (high in numbers) or (is_needed and low not in numbers):
            raise InputError(f"it needs both {low} and {high}")
    check_window({key: numbers[key] for key in _EDGES if key in numbers}, numbers)
    if "low" in numbers:
        checked_band([numbers[key] for key in BAND_COLUMNS], [mark[key] for key in BAND_COLUMNS])
    if verdict == "yes" and not label:
        raise InputError("an event needs a label")
    others = {str(key): str(cell) for key, cell in dict(mark.get("others", {})).items()}
    stored = {"path": mark["path"], "label": label, "verdict": verdict, **numbers}
    return stored | ({"others": others} if others else {})
