"""Descriptors kept on disk between runs. Whatever goes wrong with them, they are extracted anew."""

import hashlib
import itertools
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from ..datasets.errors import InputError, held_warnings, warn
from .cache_entry import END, Arrays, pack, read_entry
from .environment import variable_set

_DEFAULT_GB = "10"
_DISK_SHARE = 0.25  # of the space that would be free without the cache
_ENTRY, _DRAFT = ".unburst-entry", ".unburst-draft"
_OWN_FILE = re.compile(rf"[0-9a-f]{{64}}(\{_ENTRY}|\w+\{_DRAFT})")
_ABANDONED_SECONDS = 600  # a draft that has not grown for so long is a killed run's
_BYTES_BETWEEN_CHECKS = 2**25
# What these files show lies in other files, which may change.
_PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"<")

# By folder and cap, the bytes that are known to fit. Listing the folder for every small entry
# would take time that grows with the square of their number.
_spare_bytes: dict[tuple[Path, float], float] = {}


def cached(
    path: Path, settings: str, extract: Callable[[int], Iterator[Arrays | int]], part: int = 0
) -> Iterator[Arrays]:
    """The arrays of extract(part), which may depend only on the file's content and on `settings`.

    A number among them says that this part begins. Each part has an entry of its own, so it does
    not matter at which one a run began, or stopped.
    """
    folder, state, done = _folder(), _state(path), 0
    key = folder and _key(path, settings)
    if not folder or not key:
        yield from (record for record in extract(part) if not isinstance(record, int))
        return

    def entry(part: int) -> Path:
        return folder / f"{hashlib.sha256(f'{key} {part}'.encode()).hexdigest()}{_ENTRY}"

    cap = _cap()
    with suppress(OSError):
        while True:
            with suppress(OSError):
                os.utime(entry(part))  # the time of its last use
            for record in read_entry(entry(part)):
                if isinstance(record, int):
                    part, done = record, 0
                    break
                yield record
                done += 1
            else:
                return
    fresh = _keeping(
        extract(part), part, lambda n: _Draft(entry(n), cap), lambda: _state(path) == state
    )
    yield from itertools.islice(fresh, done, None)  # an entry may be damaged part of the way


@contextmanager
def without_cache() -> Iterator[None]:
    """For all threads of this process."""
    with variable_set("UNBURST_CACHE", "off"):
        yield


def _keeping(
    records: Iterator[Arrays | int],
    part: int,
    new_draft: Callable[[int], "_Draft"],
    is_unchanged: Callable[[], bool],
) -> Iterator[Arrays]:
    draft = new_draft(part)
    try:
        while True:
            with held_warnings() as held:
                record = next(records, None)
            for message in held:  # it names the file, so it cannot be kept by content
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
    """An entry in the making, which is dropped without a word if it cannot be written."""

    def __init__(self, entry: Path, cap: float) -> None:
        self._entry, self._cap, self._unchecked = entry, cap, 0
        self._path: Path | None = None
        with suppress(OSError):
            entry.parent.mkdir(0o700, parents=True, exist_ok=True)
            handle, name = tempfile.mkstemp(_DRAFT, entry.stem, entry.parent)
            self._file, self._path = os.fdopen(handle, "wb"), Path(name)

    def add(self, record: bytes) -> None:
        if not self._path:
            return
        self._unchecked += len(record)
        place = self._entry.parent, self._cap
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
        if self._path:
            with suppress(OSError):
                self._file.close()
                self._path.replace(self._entry)

    def discard(self) -> None:
        if path := self._path:
            self._path = None
            with suppress(OSError):
                self._file.close()
            with suppress(OSError):
                path.unlink()


def _make_room(folder: Path, cap: float, own: int) -> float:
    """Delete the entries that were used longest ago. Returns the bytes that are then spare.

    That is negative if the drafts do not fit. Room is then made without the one of `own` bytes.
    """
    entries, drafts = [], 0
    for file in folder.iterdir():
        if _OWN_FILE.fullmatch(file.name):
            with suppress(FileNotFoundError):  # another run was quicker
                facts = file.stat()
                if file.suffix == _ENTRY:
                    entries.append((facts.st_mtime_ns, facts.st_size, file))
                elif time.time() - facts.st_mtime > _ABANDONED_SECONDS:
                    file.unlink()
                else:
                    drafts += facts.st_size
    used = drafts + sum(size for _, size, _ in entries)
    allowed = min(cap, _DISK_SHARE * (used + shutil.disk_usage(folder).free))
    fits = drafts <= allowed
    used -= 0 if fits else own
    for _, size, file in sorted(entries):
        if used > allowed:
            file.unlink(missing_ok=True)
            used -= size
    return allowed - used if fits else -1


def _key(path: Path, settings: str) -> str | None:
    with suppress(OSError), path.open("rb") as file:  # the extractor will name the cause
        if not file.peek().startswith(_PLAYLISTS):
            content = hashlib.file_digest(file, "sha256").digest()
            return hashlib.sha256(content + settings.encode()).hexdigest()
    return None


def _state(path: Path) -> tuple[int, ...] | None:
    """What any write to the file changes."""
    with suppress(OSError):
        facts = path.stat()
        return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
    return None


def _folder() -> Path | None:
    given = os.environ.get("UNBURST_CACHE") or platformdirs.user_cache_dir("unburst", False)
    return None if given == "off" else Path(os.path.expanduser(given))


def _cap() -> float:
    given = os.environ.get("UNBURST_CACHE_GB") or _DEFAULT_GB
    with suppress(ValueError):
        if float(given) >= 0:
            return 1e9 * float(given)
    raise InputError(f"UNBURST_CACHE_GB is {given!r}; set it to a number of gigabytes, such as 50")
