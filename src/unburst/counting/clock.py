"""The date and time at which each recording began, and the clock that tells it."""

import math
import os
import re
import struct
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from ..datasets.annotations import Searched
from ..datasets.csv_rows import named_rows
from ..datasets.table import open_table
from ..runtime.errors import InputError, PathLike, raise_problems
from ..runtime.extras import require

# As in 20230511_060000, 20230511$060000, 20230511T060000 and 2023-05-11 06-00-00.
_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_]?(\d\d)[-_]?(\d\d)[-_T$ ](\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)(?!\d)"
)
_GUANO = re.compile(r"^Timestamp:\s*(\d[-+:.\dTZ ]+)", re.MULTILINE)
_AUDIOMOTH = re.compile(r"Recorded at (\S+) (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([-+])(\d+):?(\d*))?\)")
_EXIF_BLOCK, _EXIF_TAKEN, _EXIF_ZONE = 0x8769, 0x9003, 0x9011
_MOST_CHUNKS, _MOST_CHUNK_BYTES = 64, 2**16


class Clock(NamedTuple):
    """`origins` has the time at second 0 of each file that states one, by its path."""

    origins: dict[str, datetime]
    undated: list[str]  # the names of the other files
    description: str


def read_clock(files: Sequence[Searched], starts: PathLike | None, shift: float) -> Clock:
    """Take each start from `starts`, or else the file's content or name. `shift` adds hours."""
    if not (math.isfinite(shift) and abs(shift) < 10**6):
        raise InputError(f"shift must be a number of hours, got {shift!r}")
    given = _read_starts(Path(starts)) if starts else {}
    origins, undated, clocks = {}, [], Counter[str]()
    for file in files:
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
    return Clock(origins, undated, f"{description}.")


def _origin(file: Searched, given: datetime | None) -> tuple[str, datetime | None]:
    """The source of a file's time, and the time at its second 0."""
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
    if found := _IN_NAME.search(name):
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
    """GUANO's `Timestamp`, or else the time in an AudioMoth's comment."""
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


def _read_starts(path: Path) -> dict[str, datetime]:
    """A table `path,start_time`, by the real path of each file."""
    starts, problems = {}, list[str]()
    with open_table(path, "start_time") as table:
        for line, row in named_rows(table, problems):
            file = path.parent / row.get("path", "").replace("\\", "/")
            if not file.is_file():
                problems.append(
                    f"{path}, line {line}: no file {row.get('path', '')!r}; give a column `path`, "
                    "with paths that are absolute or relative to this list"
                )
            try:
                starts[os.path.realpath(file)] = datetime.fromisoformat(row["start_time"])
            except ValueError:
                problems.append(
                    f"{path}, line {line}: {row['start_time']!r} is not a date and time; write it "
                    "as 2027-05-11 06:00:00"
                )
    raise_problems(problems)
    return starts
