"""The cache on disk: arrays that are slow to extract, and journals of the files that are done.

All entries lie in one folder under one size limit. Every record has a checksum. An entry that is
missing, damaged or cannot be written only costs time, because the work is then done again.
"""

import functools
import hashlib
import io
import itertools
import json
import os
import re
import shutil
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import platformdirs
from numpy.typing import NDArray

from .disk import clear_abandoned, temporary_path
from .errors import InputError, held_warnings, warn

Arrays: TypeAlias = Sequence[NDArray[Any]]

_DEFAULT_GB = "10"
_DISK_SHARE = 0.25  # of the space that would be free without the cache
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.unburst-entry")
_BYTES_BETWEEN_CHECKS = 2**25
_HEAD = struct.Struct("<II")  # a record's length and checksum
_SEED = 1  # of checksums, so that the zeros which a power cut leaves are no valid record
_PACKAGES = ("unburst", "unburst.datasets", "unburst.fast", "unburst.reference")

# This holds the bytes that are known to fit, by folder and limit. Listing the folder for every
# small entry would take time that grows with the square of their number.
_spare_bytes: dict[tuple[Path, float], float] = {}


def cached(
    path: Path, settings: str, extract: Callable[[int], Iterator[Arrays | int]], part: int = 0
) -> Iterator[Arrays]:
    """Yield the arrays of extract(part), from the cache where possible.

    They may depend only on the file's bytes and `settings`. `extract` also yields each part's
    number where that part begins. Each part has an entry of its own, so a run can use what another
    kept, wherever that one began or stopped.
    """
    folder, state, done = cache_folder(), file_state(path), 0
    key = folder and _content_key(path, settings)
    if not folder or not key:
        yield from (record for record in extract(part) if not isinstance(record, int))
        return

    def entry(part: int) -> Path:
        return _entry(folder, f"{key} {part}")

    limit = _limit()
    with suppress(OSError):
        while True:
            with suppress(OSError):
                os.utime(entry(part))  # mark it as recently used
            for record in _read_records(entry(part)):
                if isinstance(record, int):
                    part, done = record, 0
                    break
                yield record
                done += 1
            else:
                return
    fresh = _keeping(
        extract(part), part, lambda n: _Draft(entry(n), limit), lambda: file_state(path) == state
    )
    yield from itertools.islice(fresh, done, None)  # an entry may be damaged part of the way


class Journal:
    """An entry to which JSON values are appended, one line at a time and each under a key.

    A line reaches the system at once, so it outlasts a killed process. Several runs may append to
    the same journal. Keys hold no white space.
    """

    def __init__(self, folder: Path, settings: str) -> None:
        self._path, self._limit = _entry(folder, settings), _limit()
        # The offset of each key's last line.
        self._is_writable, self._places = True, dict[bytes, int]()
        with suppress(OSError), self._path.open("rb") as file:
            place = 0
            for line in file:
                self._places[line.partition(b" ")[0]] = place
                place += len(line)
            os.utime(self._path)  # mark it as recently used

    def get(self, key: str) -> Any:
        """Return the value that an earlier run added, or None if it is missing or damaged."""
        if (place := self._places.get(key.encode())) is not None:
            with suppress(OSError), self._path.open("rb") as file:
                file.seek(place)
                content, _, checksum = file.readline().rstrip().rpartition(b" ")
                its_key, _, value = content.partition(b" ")
                if its_key == key.encode() and checksum == _checksum(content):
                    return json.loads(value)
        return None

    def add(self, key: str, value: object) -> None:
        """Append a value. After one fails to fit or to be written, the rest are dropped."""
        content = f"{key} {json.dumps(value)}".encode()
        line = b"\n%b %b" % (content, _checksum(content))  # the line before may have been cut
        try:
            self._is_writable = self._is_writable and self._has_room_for(len(line))
            if self._is_writable:
                with open(self._path, "ab", buffering=0, opener=_privately) as file:
                    file.write(line)
        except OSError:
            self._is_writable = False

    def _has_room_for(self, added: int) -> bool:
        """Check the cache's limit when the journal is new, and now and then as it grows."""
        with suppress(FileNotFoundError):
            if self._path.stat().st_size % _BYTES_BETWEEN_CHECKS + added < _BYTES_BETWEEN_CHECKS:
                return True
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        return _make_room(self._path.parent, self._limit, added) >= 0


def cache_folder() -> Path | None:
    """Return the cache's folder, which may not exist yet, or None if the cache is off."""
    given = os.environ.get("UNBURST_CACHE") or platformdirs.user_cache_dir("unburst", False)
    return None if given == "off" else Path(os.path.expanduser(given))


@contextmanager
def without_cache() -> Iterator[None]:
    """Turn the cache off during the block, for all threads of this process."""
    before = os.environ.get("UNBURST_CACHE", "")
    os.environ["UNBURST_CACHE"] = "off"
    try:
        yield
    finally:
        os.environ["UNBURST_CACHE"] = before


def file_state(path: Path) -> str | None:
    """Return a text that any write to the file changes, or None if the file cannot be found.

    The inode is left out, because a memory card's files get new ones whenever it is mounted.
    """
    with suppress(OSError):
        facts = os.stat(path)
        return f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
    return None


@functools.cache
def code_fingerprint() -> str:
    """Return a digest of unburst's source, which may change while its version number does not."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        for file in sorted(Path(str(files(package))).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def pack(arrays: Arrays | int) -> bytes:
    """Return one record of an entry: arrays, or the number of the part that follows.

    An entry ends with an empty record. It is not a zip file, because a zip file's index is held in
    memory and would grow with every frame.
    """
    stream = io.BytesIO()
    for array in [np.array(arrays)] if isinstance(arrays, int) else arrays:
        np.save(stream, array, allow_pickle=False)
    content = stream.getvalue()
    return _HEAD.pack(len(content), zlib.crc32(content, _SEED)) + content


END = pack([])


def _read_records(path: Path) -> Iterator[Arrays | int]:
    """Yield an entry's records, and raise OSError at the first that is damaged or missing."""
    with path.open("rb") as file:
        size = path.stat().st_size
        while (head := file.read(_HEAD.size)) != END:
            length, checksum = _HEAD.unpack(head.ljust(_HEAD.size, b"\0"))
            content = file.read(min(length, size))
            if not content or zlib.crc32(content, _SEED) != checksum:
                raise OSError(f"{path} is damaged")
            stream, arrays = io.BytesIO(content), []
            while stream.tell() < length:
                arrays.append(np.load(stream, allow_pickle=False))
            yield int(arrays[0]) if len(arrays) == 1 and not arrays[0].ndim else arrays


def _keeping(
    records: Iterator[Arrays | int],
    part: int,
    new_draft: Callable[[int], "_Draft"],
    is_unchanged: Callable[[], bool],
) -> Iterator[Arrays]:
    """Yield the arrays among the records, and write those of each part to its cache entry."""
    draft = new_draft(part)
    try:
        while True:
            with held_warnings() as held:
                record = next(records, None)
            for message in held:  # it names the file, but entries are keyed by content
                draft.discard()
                warn(message)
            if record is not None:
                draft.add(pack(record))
            if not isinstance(record, int | None):
                yield record
                continue
            if is_unchanged():
                draft.finish()
            if record is None:
                return
            draft.discard()
            draft = new_draft(record)
    finally:
        draft.discard()


class _Draft:
    """A cache entry that is being written. It is silently dropped if writing fails."""

    def __init__(self, entry: Path, limit: float) -> None:
        self._entry, self._limit, self._unchecked = entry, limit, 0
        self._cleanup, self._is_open = ExitStack(), False
        with suppress(OSError):
            entry.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._path = self._cleanup.enter_context(temporary_path(entry.parent))
            self._file = open(self._path, "wb", opener=_privately)  # noqa: SIM115
            self._cleanup.enter_context(self._file)
            self._is_open = True

    def add(self, record: bytes) -> None:
        if not self._is_open:
            return
        self._unchecked += len(record)
        place = self._entry.parent, self._limit
        _spare_bytes[place] = spare = _spare_bytes.get(place, 0) - len(record)
        try:
            self._file.write(record)
            self._file.flush()
            if (record == END and spare < 0) or self._unchecked > _BYTES_BETWEEN_CHECKS:
                self._unchecked, spare = 0, _make_room(*place, self._file.tell())
                _spare_bytes[place] = min(spare, _BYTES_BETWEEN_CHECKS)  # others may write too
                if spare < 0:
                    self.discard()
        except OSError:
            self.discard()

    def finish(self) -> None:
        self.add(END)
        if self._is_open:
            with suppress(OSError):
                self._file.close()
                self._path.replace(self._entry)

    def discard(self) -> None:
        self._is_open = False
        with suppress(OSError):
            self._cleanup.close()


def _make_room(folder: Path, limit: float, needed: int) -> float:
    """Delete the entries that were used longest ago, until `needed` more bytes fit.

    Return the bytes that are then spare. If `needed` alone is too much, no room is made for it,
    and the result is negative.
    """
    clear_abandoned(folder)
    entries = []
    for file in folder.iterdir():
        if _ENTRY_NAME.fullmatch(file.name):
            with suppress(FileNotFoundError):  # another run was quicker
                facts = file.stat()
                entries.append((facts.st_mtime_ns, facts.st_size, file))
    used = sum(size for _, size, _ in entries)
    allowed = min(limit, _DISK_SHARE * (used + needed + shutil.disk_usage(folder).free))
    fits = needed <= allowed
    used += needed if fits else 0
    for _, size, file in sorted(entries):
        if used > allowed:
            file.unlink(missing_ok=True)
            used -= size
    return allowed - used if fits else -1


def _entry(folder: Path, settings: str) -> Path:
    return folder / f"{hashlib.sha256(settings.encode()).hexdigest()}.unburst-entry"


def _content_key(path: Path, settings: str) -> str | None:
    with suppress(OSError), path.open("rb") as file:  # the extractor will name the cause
        content = hashlib.file_digest(file, "sha256").digest()
        return hashlib.sha256(content + settings.encode()).hexdigest()
    return None


def _checksum(content: bytes) -> bytes:
    return b"%08x" % zlib.crc32(content, _SEED)


def _privately(path: str | Path, flags: int) -> int:
    """Open a file so that, if it is new, only its owner can read it."""
    return os.open(path, flags, 0o600)


def _limit() -> float:
    given = os.environ.get("UNBURST_CACHE_GB") or _DEFAULT_GB
    with suppress(ValueError):
        if float(given) >= 0:
            return 1e9 * float(given)
    raise InputError(f"UNBURST_CACHE_GB is {given!r}; set it to a number of gigabytes, such as 50")
