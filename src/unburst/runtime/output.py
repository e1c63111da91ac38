"""Writing a file whole or not at all, and never at the cost of another."""

import filecmp
import functools
import io
import itertools
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ..datasets.columns import is_summary
from ..datasets.formats.activitynet import is_activitynet
from ..datasets.kinds import kind_of
from ..datasets.table import open_table
from .disk import clear_abandoned, full_disk_cause, temporary_path
from .errors import InputError, PathLike, warn

STANDARD_OUTPUT = "/dev/stdout"
_SUFFIX = re.compile(r"(?<=.)(\.\w{1,12})?(\.gz)?\Z", re.ASCII | re.IGNORECASE | re.DOTALL)
_MEDIA = ("video", "image", "sound")
_ANY_CONTENT = (".dat", ".log", ".txt")
_OTHER_FORMATS = (
    *(".doc", ".docx", ".gz", ".h5", ".hdf5", ".htm", ".html", ".ipynb", ".joblib", ".json"),
    *(".mat", ".onnx", ".pdf", ".pickle", ".pkl", ".pt", ".pth", ".py", ".safetensors", ".srt"),
    *(".svg", ".vtt", ".xls", ".xlsx", ".xml", ".yaml", ".yml"),
)


def check_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Fail now, not after the long work, if `path` cannot be written or is one of the inputs."""
    check_outputs([path], inputs)


def check_outputs(paths: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """As `check_output`, for many paths. Each input and each folder is looked at only once."""

    @functools.cache
    def read() -> set[tuple[int, int]]:
        return {_identity(file) for file in inputs if os.path.exists(file)}

    writable = set[Path]()
    for path in paths:
        target, folder = Path(path), Path(os.path.realpath(path)).parent
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise InputError(f"{path}: this is a folder; name a file to write")
        if target.exists() and _identity(target) in read():
            raise InputError(
                f"{path}: this file is also an input; choose another name for the output"
            )
        if target.is_file() and _is_source(target):
            raise InputError(f"{path}: this file holds annotations or samples; choose another name")
        if target.exists() and not os.access(target, os.W_OK):  # a rename would replace it anyway
            raise InputError(f"{path}: this file is read-only; choose another name")
        if folder not in writable and not _is_device(target):
            try:
                with temporary_path(folder):
                    writable.add(folder)
            except OSError as error:
                raise InputError(
                    f"{path}: cannot write ({error.strerror}); choose another"
                ) from None


def check_model_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """As `check_output`. Also, the model must not be named like a file of another format."""
    check_output(path, inputs)
    suffix = Path(path).suffix.lower()
    if suffix in _OTHER_FORMATS or (kind_of(path) and suffix not in _ANY_CONTENT):
        raise InputError(f"{path}: a model is not a {suffix} file; end its name with .unburst")


def check_folder(path: Path, inputs: Iterable[PathLike]) -> None:
    """Fail now if files cannot be written there, or would later be taken for data."""
    for given in inputs:
        if os.path.isdir(given) and path.resolve().is_relative_to(Path(given).resolve()):
            raise InputError(f"{path}: lies in the input {given}; choose a folder outside it")
    existing = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{path}: cannot write in {existing}; choose another folder")


def deliver(texts: Mapping[Path | None, str], count: int, noun: str) -> None:
    """Write each text to its file, or for None to standard output, and say what was saved."""
    files = [path for path in texts if path]
    for path in files:
        with naming_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomically(path, tell=warn if None in texts else print) as file:
            file.write(texts[path].encode(errors="surrogateescape"))
    if None in texts:
        with naming_errors(STANDARD_OUTPUT):
            print(texts[None], end="")
    else:
        print(f"Saved {_in_short(files)}, with {count} {noun}{'s' * (count != 1)}")


def write_atomically(path: PathLike, content: bytes, *, backup: bool = True) -> None:
    with open_atomically(path, backup=backup) as file:
        file.write(content)


@contextmanager
def open_atomically(
    path: PathLike, *, backup: bool = True, tell: Callable[[str], None] = warn
) -> Iterator[IO[bytes]]:
    """Open a draft, which takes the name `path` if the block succeeds.

    Other content of that name is first moved to a numbered backup, and `tell` is told so.
    `backup=False` is for a caller that knows it can make the earlier content again.
    """
    if _is_device(Path(path)):
        yield (content := io.BytesIO())  # a zip file must be able to seek
        with naming_errors(path), open(path, "ab") as device:
            device.write(content.getvalue())
        return
    target = Path(os.path.realpath(path))  # a symbolic link stays, and leads to the new content
    _clear_once(target.parent)
    with naming_errors(path), temporary_path(target.parent) as draft:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        kept = None
        if backup and _would_lose_content(target, draft):
            kept = target.replace(_unused_backup_name(target))
        draft.replace(target)
    if kept:
        shown = kept if os.path.islink(path) else Path(path).with_name(kept.name)
        tell(f"Moved the earlier {path} to the backup {shown}")


@contextmanager
def naming_errors(path: PathLike) -> Iterator[None]:
    """Make an OSError in the block name this path, and not a draft or no file at all."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if full_disk := full_disk_cause(error):
            folder = os.path.dirname(os.path.realpath(path))
            cause = f"{full_disk} in {folder}; free some space, or write elsewhere"
        raise OSError(error.errno, cause, os.fspath(path)) from None


def _in_short(files: list[Path]) -> str:
    if len(files) < 2:
        return str(files[0]) if files else "no files"
    return f"{len(files)} files in {os.path.commonpath(files) or os.curdir}"


def _is_source(path: Path) -> bool:
    """Annotations, a recording or a photo, as opposed to earlier results."""
    if kind_of(path) in _MEDIA or path.suffix.lower() in (".npy", ".parquet", ".pq"):
        with path.open("rb") as file:
            head = file.read(256)
        return bool(head) and b"Software\0Matplotlib" not in head
    try:
        if path.suffix.lower() == ".json":
            return is_activitynet(path)
        with open_table(path, "path", "time") as table:
            is_result = "score" in table.columns or is_summary(table.columns)
            return "verdict" in table.columns or not is_result
    except InputError:
        return path.suffix.lower() == ".xml"


def _is_device(path: Path) -> bool:
    """Whether it is like /dev/null or a pipe, which must be written to and not replaced."""
    is_stream = str(path).startswith(("/dev/std", "/dev/fd/"))  # a shell may lead it to a file
    try:
        is_regular = stat.S_ISREG(path.stat().st_mode)  # one look: another run may be moving it
    except OSError:
        return False
    return is_stream or not is_regular


def _identity(path: PathLike) -> tuple[int, int]:
    """Return what all names of one file have in common."""
    facts = os.stat(path)
    return facts.st_dev, facts.st_ino


@functools.cache
def _clear_once(folder: Path) -> None:
    """Clear a killed run's drafts. A run may write thousands of files to the same folder."""
    clear_abandoned(folder)


def _would_lose_content(target: Path, draft: Path) -> bool:
    try:
        return target.stat().st_size > 0 and not filecmp.cmp(draft, target, shallow=False)
    except OSError:  # there is no such file, or it cannot be read
        return target.exists()


def _unused_backup_name(target: Path) -> Path:
    """Return a name such as found.backup-1.csv. `datasets.folders` passes over such names."""
    stem = _SUFFIX.split(target.name)[0]
    suffix = target.name.removeprefix(stem)
    names = (target.with_name(f"{stem}.backup-{n}{suffix}") for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
