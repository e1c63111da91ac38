"""Writing a file whole or not at all, and never at the cost of another."""

import io
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ..datasets.errors import InputError, PathLike, warn
from ..datasets.formats.activitynet import is_activitynet, load_activitynet
from ..datasets.full_disk import describe_full_disk, is_full_disk
from ..datasets.kinds import kind_of
from ..datasets.summary import is_summary
from ..datasets.table import open_table
from .backups import put_in_place

STANDARD_OUTPUT = "/dev/stdout"
_MEDIA = ("video", "image", "sound")
_ANY_CONTENT = (".dat", ".log", ".txt")
_OTHER_FORMATS = (
    *(".doc", ".docx", ".gz", ".h5", ".hdf5", ".htm", ".html", ".ipynb", ".joblib", ".json"),
    *(".mat", ".onnx", ".pdf", ".pickle", ".pkl", ".pt", ".pth", ".py", ".safetensors", ".srt"),
    *(".svg", ".vtt", ".xls", ".xlsx", ".xml", ".yaml", ".yml"),
)


def check_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Fail now, not after the long work, if `path` cannot be written or is one of the inputs."""
    target = Path(path)
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"{path}: this is a folder; name a file to write")
    if target.exists() and any(os.path.exists(file) and target.samefile(file) for file in inputs):
        raise InputError(f"{path}: this file is also an input; choose another name for the output")
    if target.is_file() and _is_source(target):
        raise InputError(f"{path}: this file holds annotations or samples; choose another name")
    if target.exists() and not os.access(target, os.W_OK):  # a rename would replace it anyway
        raise InputError(f"{path}: this file is read-only; choose another name")
    if not _is_device(target):
        draft = _draft_beside(target)
        try:
            draft.touch()
        except OSError as error:
            raise InputError(f"{path}: cannot write ({error.strerror}); choose another") from None
        draft.unlink()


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
    """Each text to its file, or for None to standard output. One line then counts their content."""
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
    """A failure leaves whatever was at `path` as it was, and success keeps it in a backup.

    `backup=False` is for a caller that knows it can make the earlier content again.
    """
    if _is_device(Path(path)):
        yield (content := io.BytesIO())  # a zip file must be able to seek
        with naming_errors(path), open(path, "ab") as device:
            device.write(content.getvalue())
        return
    target = Path(os.path.realpath(path))  # a symbolic link stays, and leads to the new content
    draft, backups = _draft_beside(target), []
    with naming_errors(path):
        try:
            with draft.open("xb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if backup:
                backups = put_in_place(draft, target)
            else:
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    for kept in backups:
        shown = kept if os.path.islink(path) else Path(path).with_name(kept.name)
        tell(f"Moved the earlier {path} to the backup {shown}")


@contextmanager
def naming_errors(path: PathLike) -> Iterator[None]:
    """The system's errors name the draft, or no file at all."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if is_full_disk(error):
            folder = os.path.dirname(os.path.realpath(path))
            cause = f"{describe_full_disk(error)} in {folder}; free some space, or write elsewhere"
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
        if is_activitynet(path):
            return bool(load_activitynet(path))
        with open_table(path, "path", "time") as table:
            is_result = "score" in table.columns or is_summary(table.columns)
            return "verdict" in table.columns or not is_result
    except InputError:
        return path.suffix.lower() == ".xml"


def _is_device(path: Path) -> bool:
    """Such as /dev/null or a pipe, which must be written to and not replaced."""
    is_stream = str(path).startswith(("/dev/std", "/dev/fd/"))  # a shell may lead it to a file
    try:
        is_regular = stat.S_ISREG(path.stat().st_mode)  # one look: another run may be moving it
    except OSError:
        return False
    return is_stream or not is_regular


def _draft_beside(target: Path) -> Path:
    return Path(os.path.realpath(target)).with_name(f".unburst-{secrets.token_hex(4)}")
