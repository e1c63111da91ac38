"""Groups by file, folder, day and hour, and the date and time at which each recording began."""

import itertools
import math
import os
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeAlias

from ..datasets.annotations import Searched
from ..datasets.checking import reported_at
from ..datasets.csv_rows import open_table
from ..datasets.dates import ASK_FOR_ORDER, has_date, readings_of
from ..datasets.reading import DATE_ORDERS
from ..runtime.errors import InputError, PathLike, raise_problems
from ..runtime.extras import require
from .record import SearchRecord, located

GROUP_COLUMNS = ("file", "folder", "day", "hour")
HOUR = 3600

Group: TypeAlias = tuple[str | int, ...]  # a value for each column that is grouped by

# This matches 20230511_060000, 20230511$060000, 20230511T060000 and 2023-05-11 06-00-00.
_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_]?(\d\d)[-_]?(\d\d)[-_T$ ](\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)(?!\d)"
)
_GUANO = re.compile(r"^Timestamp:\s*(\d[-+:.\dTZ ]+)", re.MULTILINE)
_AUDIOMOTH = re.compile(r"Recorded at (\S+) (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([-+])(\d+):?(\d*))?\)")
_EXIF_BLOCK, _EXIF_TAKEN, _EXIF_ZONE = 0x8769, 0x9003, 0x9011
_MOST_CHUNKS, _MOST_CHUNK_BYTES = 64, 2**16


class Grouping:
    """Assigns events to groups, and adds up the time that was searched in each group.

    `origins` are those of a `StartTimes`, or empty if the groups have no day or hour.
    """

    def __init__(
        self, by: Sequence[str], files: Sequence[Searched], origins: Mapping[str, datetime]
    ) -> None:
        self.by, self._files = tuple(by), {str(file.path): file for file in files}
        self._origins = origins

    def of(self, event: Any) -> Group:
        """Return the group of an event or a stretch. Its middle decides its day and hour."""
        file, half = self._files[event.path], len(event.window) // 2
        middle = (event.window[0] + event.window[half]) / 2
        return self._at(event.path, max(min(middle, file.end - 1e-6), file.start))

    def seconds(self) -> dict[Group, float]:
        """Return the seconds searched in each group. A group of photos has 0 seconds."""
        totals = defaultdict[Group, float](float)
        for path, file in self._files.items():
            for start, end in itertools.pairwise(self._cuts(file)):
                lost = sum(max(min(end, b) - max(start, a), 0) for a, b in file.holes)
                if end - start - lost > 1e-6 or file.start == file.end:
                    totals[self._at(path, (start + end) / 2)] += end - start - lost
        return totals

    def _cuts(self, file: Searched) -> Iterator[float]:
        """Yield the file's start, each full hour within it, and its end."""
        yield file.start
        if origin := self._origins.get(str(file.path)):
            began = origin + timedelta(seconds=file.start)
            cut = (began.replace(minute=0, second=0, microsecond=0) - origin).total_seconds()
            while (cut := cut + HOUR) < file.end:
                yield cut
        yield file.end

    def _at(self, path: str, seconds: float) -> Group:
        name = self._files[path].name
        folder = str(PurePosixPath(name.replace("\\", "/")).parent)
        values: dict[str, str | int] = {"file": name, "folder": folder}
        if self._origins:
            moment = self._origins[path] + timedelta(seconds=seconds)
            values |= {"day": moment.date().isoformat(), "hour": moment.hour}
        return tuple(values[column] for column in self.by)


class StartTimes(NamedTuple):
    """When the recordings began. `origins` has the time at each file's second 0, by path."""

    origins: dict[str, datetime]
    undated: list[str]  # the names of the other files
    description: str


def read_clock(record: SearchRecord, starts: PathLike | None, shift: float) -> StartTimes:
    """Read each file's start time from `starts`, its metadata or its name, plus `shift` hours."""
    if not (math.isfinite(shift) and abs(shift) < 10**6):
        raise InputError(f"shift must be a number of hours, got {shift!r}")
    given = _read_starts(Path(starts), record.reading.date_order) if starts else {}
    origins, undated, clocks = {}, [], Counter[str]()
    for file in record.files:
        source, origin = _origin(file, given.get(os.path.realpath(file.path)))
        if origin is None:
            undated.append(file.name)
            continue
        origins[str(file.path)] = origin.replace(tzinfo=None) + timedelta(hours=shift)
        clocks[f"{source} ({origin.tzname() or 'no time zone stated'})"] += 1
    told = [f"{clock} for {n} files" if len(clocks) > 1 else clock for clock, n in clocks.items()]
    description = f"Days and hours come from {', and '.join(told)}"
    if shift:
        description += f", shifted by {shift:+g} h"
    return StartTimes(origins, undated, f"{description}.")


def _origin(file: Searched, given: datetime | None) -> tuple[str, datetime | None]:
    """Return the source of a file's time, and the time at its second 0."""
    if file.origin and not given:
        return "the tables' timestamps", file.origin
    if given:
        source, start = "the list of starts", given
    elif stated := _in_metadata(file):
        source, start = "the files' metadata", stated
    elif named := _in_name(file.path.name):
        source, start = "the files' names", named
    else:
        return "", None
    return source, start - timedelta(seconds=file.start)


def _in_name(name: str) -> datetime | None:
    for found in _IN_NAME.finditer(name):
        with suppress(ValueError):  # other digits, such as a serial number
            return datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*found.groups()))
    return None


def _in_metadata(file: Searched) -> datetime | None:
    with suppress(OSError, ValueError):
        if file.kind == "image":
            return _in_exif(file.path)
        if file.kind == "sound":
            return _in_wav(file.path)
    return None


def _in_wav(path: Path) -> datetime | None:
    """Read GUANO's `Timestamp`, or else the time in an AudioMoth's comment."""
    texts = {}
    with path.open("rb") as file:
        if file.read(12)[8:] != b"WAVE":
            return None
        for _ in range(_MOST_CHUNKS):
            if len(header := file.read(8)) < 8:
                break
            name, size = struct.unpack("<4sI", header)
            end = file.tell() + size + size % 2
            if name in (b"guan", b"LIST"):
                texts[name] = file.read(min(size, _MOST_CHUNK_BYTES)).decode(errors="replace")
            file.seek(end)
    if stamp := _GUANO.search(texts.get(b"guan", "")):
        return datetime.fromisoformat(stamp[1].strip())
    if comment := _AUDIOMOTH.search(texts.get(b"LIST", "")):
        time, day, month, year, sign, hours, minutes = comment.groups("")
        zone = f"{sign or '+'}{hours:0>2}:{minutes:0>2}"
        return datetime.fromisoformat(f"{year}-{month}-{day}T{time}{zone}")
    return None


def _in_exif(path: Path) -> datetime:
    require("vision")
    from PIL import Image

    with Image.open(path) as photo:
        tags = photo.getexif().get_ifd(_EXIF_BLOCK)
    taken, zone = (str(tags.get(tag, "")).strip("\0 :") for tag in (_EXIF_TAKEN, _EXIF_ZONE))
    return datetime.fromisoformat(taken.replace(":", "-", 2) + zone)


def _read_starts(path: Path, date_order: str | None) -> dict[str, datetime]:
    """Read a table `path,start_time`. The keys are the files' real paths."""
    starts, problems = {}, list[str]()
    with open_table(path, "start_time") as table:
        for line, row in table.rows(problems):
            with reported_at(f"{path}, line {line}", problems):
                if not os.path.isfile(file := located(path.parent, row.get("path", ""))):
                    raise InputError(
                        f"no file {row.get('path', '')!r}; give a column `path`, with paths that "
                        "are absolute or relative to this list"
                    )
                starts[os.path.realpath(file)] = _parse_start(row["start_time"], date_order)
    raise_problems(problems)
    return starts


def _parse_start(text: str, date_order: str | None) -> datetime:
    readings = readings_of(text, [date_order] if date_order else DATE_ORDERS)
    moments = {moment for layout, moment in readings.items() if has_date(layout)}
    if not moments or ":" not in text:  # a date alone would pass for midnight
        raise InputError(f"{text!r} is not a date and time; write it as 2027-05-11 06:00:00")
    if len(moments) > 1:
        raise InputError(f"{text!r} {ASK_FOR_ORDER}")
    return moments.pop()
