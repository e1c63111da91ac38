"""What a folder holds for `unburst label`, and reading any stretch of its recordings on demand."""

import functools
import itertools
import math
import os
import threading
import time
import unicodedata
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ..datasets import detect_kind, kind_of
from ..datasets.checking import first_of
from ..datasets.columns import open_manifest
from ..datasets.folders import is_manifest, is_result, tool_of, twins_of, walk
from ..datasets.formats import format_of
from ..datasets.kinds import is_table
from ..datasets.reading import Reading
from ..datasets.text import first_lines, open_text
from ..media.audio import Sound
from ..media.excerpts import Excerpt, Span, cut, gathered, timed_samples
from ..media.image import Image
from ..media.opening import kind_of_file, open_file
from ..media.video import Video
from ..runtime.errors import InputError, warn
from .clips import Clip, Detail, Stretch, describe, drawn, heard, stills, timed_clips
from .encoding import photo

# These are the kinds of media by their word in --kind. On a tie in a folder, the first wins.
KINDS = {"sound": "sound", "tables": "sequence", "video": "video", "photos": "image"}
_KEPT_BYTES, _MOST_OPEN = 400e6, 16  # the bytes are for one file, and again for all others
_MOST_VALUES = 2**23  # of samples × channels in one view
_MEASURING_SECONDS = 0.3  # that one request may spend on finding a file's end
_LEAST_SKIP = 60  # seconds
_FILM_SECONDS, _PLAYED_SECONDS, _PLAYED_SAMPLES = 4, 20, 2**20  # in one clip to play


class Folder:
    """The recordings of one kind, as `files` by their names. Nothing else is ever served.

    `word` names their kind as --kind does. A file to which several links lead is listed once.
    """

    def __init__(self, path: Path, kind: str | None) -> None:
        if not path.is_dir():
            cause = "not a folder" if path.exists() else "no such folder"
            raise InputError(f"{path}: {cause}; give the folder that holds the recordings")
        self.path, self.notes = path.resolve(), list[str]()
        self._all = [self.path / file for file in walk(self.path)]
        by_kind = _by_kind(self._all, KINDS.get(kind or ""))
        word = kind or max(KINDS, key=lambda word: len(by_kind[KINDS[word]]))
        self.word, self.kind = word, KINDS[word]
        if not by_kind[self.kind]:
            raise InputError(
                f"{path}: no {kind or 'sound, tables, video or photos'} in this folder; give the "
                "folder that holds the recordings"
            )
        self.notes += [
            f"The folder also has {other} ({len(by_kind[its]):,}); to label those instead, run "
            f"unburst label with --kind {other}"
            for other, its in KINDS.items()
            if by_kind[its] and not kind and other != word
        ]
        start, distinct = len(os.path.join(self.path, "")), _distinct(by_kind[self.kind])
        named = {str(file)[start:].replace(os.sep, "/"): file for file in distinct.values()}
        self.files = {name: file for name, file in named.items() if _can_be_written(name)}
        if odd := len(named) - len(self.files):
            self.notes.append(f"Left out: {odd} files whose names are not UTF-8; rename them")
        self._names = {_key(file): name for name, file in self.files.items()}
        self._by_target = distinct

    def file(self, name: str) -> Path:
        if name not in self.files:
            raise InputError(f"the folder has no recording {name!r}")
        return self.files[name]

    def name_of(self, path: Path) -> str | None:
        """Return the name of the recording at this absolute path, if it is one of the folder's."""
        if name := self._names.get(_key(path)):
            return name
        file = self._by_target.get(os.path.realpath(path))
        return self._names.get(_key(file)) if file else None

    @cached_property
    def label_sources(self) -> list[Path]:
        """The labels that `train` can read here: a labelling tool's files, and then manifests."""
        recordings = set(self.files.values())
        others = [file for file in self._all if file not in recordings]
        manifests = [file for file in others if file.is_file() and _is_manifest_of_labels(file)]
        of_tools = [file for file in others if tool_of(file) and not is_result(file)]
        if detected := list(filter(_is_from_a_detector, of_tools)):
            warn(
                f"Not shown or learned from: {first_of(detected)}: a model's detections; to use "
                "those that you have checked, save them in a table with a column `verdict`"
            )
        elif len(manifests) < len(others) and format_of(self.path).name != "classes":
            return [self.path, *manifests]
        # Here the folder cannot be read as a whole, so each label file is a source of its own.
        return [*sorted({*of_tools} - {*detected}), *manifests]


def _distinct(files: list[Path]) -> dict[str, Path]:
    """Return each recording once, under its real path. Links that lead nowhere are left out."""
    distinct, twins = dict[str, Path](), twins_of(files)
    for file in files:
        if file not in twins and os.path.isfile(file):
            distinct.setdefault(os.path.realpath(file), file)
    return distinct


def _by_kind(files: list[Path], wanted: str | None) -> defaultdict[str | None, list[Path]]:
    """Group files by kind. To save time, tables with the same first line are examined once."""
    by_kind, is_log = defaultdict(list), dict[object, bool]()
    for file in files:
        if kind_of(file) != "table":
            is_ambiguous = wanted and kind_of(file) in ("video", "descriptors")
            by_kind[kind_of_file(file, wanted) if is_ambiguous else kind_of(file)].append(file)
            continue
        if (likeness := _first_line(file) or file) not in is_log:
            is_log[likeness] = detect_kind(file) == "table"
        if is_log[likeness]:
            by_kind["sequence"].append(file)
    return by_kind


def _first_line(file: Path) -> str:
    """Return the first line of a CSV or TSV file, and an empty text for any other table."""
    if file.name.lower().removesuffix(".gz").endswith((".csv", ".tsv")):
        with suppress(InputError), open_text(file, "a table") as lines:
            return next(lines, "")
    return ""


def _is_manifest_of_labels(file: Path) -> bool:
    """Return whether it is a manifest of labels, and not of detections, counts or an audit."""
    if not (is_table(file) and is_manifest(file)):
        return False
    with open_manifest(file) as table:
        columns = set(table.columns)
    is_output = {"score", "confidence", "count"} & columns and "verdict" not in columns
    return "label" in columns and not is_output and "audit" not in columns


def _is_from_a_detector(file: Path) -> bool:
    """Return whether a tool's file has a model's detections, such as BirdNET's, and no verdicts."""
    columns = {cell.strip().lower() for line in first_lines(file)[:1] for cell in line.split("\t")}
    is_scored = ".birdnet." in file.name.lower() or bool({"score", "confidence"} & columns)
    return is_scored and "verdict" not in columns


def _key(path: Path) -> str:
    """Return one spelling for a path, since macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", os.path.normpath(path))


def _can_be_written(name: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in name)


class Reader:
    """One open file. Hold its `lock` while using it."""

    def __init__(self, path: Path, kind: str, reading: Reading) -> None:
        self.lock, self.media = threading.Lock(), open_file(path, kind, reading)
        self.kept_bytes = 0
        self._kept = deque[Excerpt]()  # chunks in a row, which `_coming` continues
        self._coming: Iterator[Excerpt] | None = None
        self._kept_from = -math.inf
        if isinstance(self.media, Video):
            self.media.seeks = True
        if isinstance(self.media, Image):
            self._zoomed = functools.lru_cache(2)(self._decode)

    def describe(self) -> dict[str, Any]:
        """Describe the file. While `isGrowing`, each call reads on and gives a later `end`."""
        media = self.media
        if media.end == math.inf and not media.stated:
            deadline = time.monotonic() + _MEASURING_SECONDS
            while self._read_on() and time.monotonic() < deadline:
                pass
        is_known = media.end < math.inf or media.stated > 0
        end = media.end if media.end < math.inf else media.stated or self._reached
        return describe(media, end) | {"isGrowing": not is_known, "longest": self._longest_view}

    def look(self, span: Span, view: float, detail: Detail) -> list[Clip]:
        """Return a list with the clip that shows this span, or [] if there is a gap there."""
        if isinstance(self.media, Video):
            return [stills(self.media, span, view)]
        excerpt = self._excerpt((span[0], min(span[1], span[0] + 2 * self._longest_view)))
        return [drawn(self.media, excerpt, view, detail)] if len(excerpt.times) else []

    def look_at_photo(self, region: Sequence[float]) -> list[Clip]:
        """Return the clip that shows xmin, ymin, xmax, ymax."""
        return [photo(self._zoomed, self.media.size, region, Detail().photo_side)]

    def play(self, moment: float) -> list[Clip]:
        """Return a clip that plays at this moment and for a while after it."""
        media, detail = self.media, Detail()
        if isinstance(media, Video):  # on a fixed grid, so that scrubbing meets the same clips
            length = math.ceil(_FILM_SECONDS * media.rate) / media.rate
            start = length * math.floor(moment / length + 1e-6)
            return timed_clips(media, [Stretch(start, start + length, _FILM_SECONDS)], detail)
        length = min(_PLAYED_SECONDS, _PLAYED_SAMPLES / media.rate)
        if not len((excerpt := self._excerpt((moment - 1 / media.rate, moment + length))).times):
            return []
        if isinstance(media, Sound):
            return [heard(media, excerpt, detail)]
        return [drawn(media, excerpt, length, detail) | {"pace": 1}]

    @property
    def _longest_view(self) -> float:
        if isinstance(self.media, Video | Image):
            return self.media.duration
        return _MOST_VALUES / (self.media.rate * len(self.media.channels))

    @property
    def _reached(self) -> float:
        return float(self._kept[-1].times[-1]) if self._kept else self._kept_from

    def _decode(self, scale: float) -> Any:
        assert isinstance(self.media, Image)
        pixels = self.media.color(scale)
        self.kept_bytes = max(self.kept_bytes, 2 * pixels.nbytes)
        return pixels

    def _excerpt(self, span: Span) -> Excerpt:
        is_far_ahead = span[0] > max(self._reached, 0) + _LEAST_SKIP
        if span[0] < self._kept_from or (is_far_ahead and isinstance(self.media, Sound)):
            self._restart(span[0] - (span[1] - span[0]) / 2)
        chunks = itertools.chain(list(self._kept), iter(self._read_on, None))
        [(_, excerpt)] = gathered(cut(chunks, [span]))
        return excerpt

    def _restart(self, moment: float) -> None:
        """Start reading again: a sound at this moment, and a table at its beginning."""
        self._kept, self.kept_bytes, self._kept_from = deque(), 0, -math.inf
        if isinstance(self.media, Sound) and moment > 0:
            self._kept_from = moment
        if isinstance(self.media, Sound):
            chunks = timed_samples(self.media, moment, seek=True)
        else:
            chunks = self.media.chunks()
        self._coming = (Excerpt(*chunk) for chunk in chunks if len(chunk[0]))

    def _read_on(self) -> Excerpt | None:
        """Keep and return the next chunk, and drop the oldest if there is no room."""
        if self._coming is None:
            self._restart(0)
        assert self._coming
        if (chunk := next(self._coming, None)) is not None:
            self._kept.append(chunk)
            self.kept_bytes += chunk.times.nbytes + chunk.values.nbytes
        while self.kept_bytes > _KEPT_BYTES and len(self._kept) > 1:
            oldest = self._kept.popleft()
            self.kept_bytes -= oldest.times.nbytes + oldest.values.nbytes
            self._kept_from = float(self._kept[0].times[0])
        return chunk


class Readers:
    """Keeps the most recently used files open. One that has changed on disk is opened again."""

    def __init__(self) -> None:
        self._lock, self._open = threading.Lock(), OrderedDict[object, Reader]()

    def get(self, path: Path, kind: str, reading: Reading) -> Reader:
        status = path.stat()
        key = path, kind, reading, status.st_size, status.st_mtime_ns
        with self._lock:
            reader = self._open.pop(key, None) or Reader(path, kind, reading)
            others = self._open.values()
            while len(others) >= _MOST_OPEN or sum(r.kept_bytes for r in others) > _KEPT_BYTES:
                self._open.popitem(last=False)
            self._open[key] = reader
        return reader

    def forget(self) -> None:
        """Close all files, since one that failed while it was read cannot continue."""
        with self._lock:
            self._open.clear()
